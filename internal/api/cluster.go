package api

import "github.com/shardd/shardd/internal/base/kv"

// Roster is all that is needed to reach a cluster.
type Roster struct {
	Cluster   kv.ClusterID
	System    *kv.Descriptor
	Addresses []kv.Address
	// Fenced lists the nodes that a recovery has declared lost.
	Fenced []kv.NodeID
	// Removed lists the nodes that have been decommissioned.
	Removed []kv.NodeID
}

// Description is a node's account of itself. Node is zero while it belongs to
// no cluster.
type Description struct {
	Node   kv.NodeID
	Token  kv.JoinToken
	Roster Roster
	// Bootstrapping is set while the node is answering an Init.
	Bootstrapping bool
	Zone          string
}

// InitRequest is the request of Init.
type InitRequest struct {
	Replicas int
}

// Registration is the response of Register.
type Registration struct {
	Node   kv.NodeID
	Roster Roster
}

// Cluster is the response of Overview.
type Cluster struct {
	Nodes    []NodeOverview
	Settings map[string]string
}

// NodeOverview is a node's record, and what placement makes of it.
type NodeOverview struct {
	Record kv.NodeRecord
	// Dead is set once the node has been silent for so long that its replicas are rebuilt.
	Dead bool
}

// Setting is the request of Set.
type Setting struct {
	Name, Value string
}

// DecommissionRequest is the request of Decommission.
type DecommissionRequest struct {
	Node          kv.NodeID
	Start, Cancel bool
}

// Drain is the response of Decommission.
type Drain struct {
	Membership kv.Membership
	// Replicas counts what the node still holds, of the system range too.
	Replicas int
	// Obstacle is why the drain cannot finish for now, if it cannot.
	Obstacle string
}
