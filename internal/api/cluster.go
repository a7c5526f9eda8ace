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
