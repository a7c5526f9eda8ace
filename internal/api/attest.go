package api

import "github.com/shardd/shardd/internal/base/kv"

// AttestRequest is the request of Attest.
type AttestRequest struct {
	Node kv.NodeID
	// WantLogs asks for Attestation.Logs.
	WantLogs bool
	// Takeover, if set, makes the node ignore every earlier incarnation of the one that asks.
	Takeover *Takeover
}

// Takeover has the credentials of an incarnation that has begun on a copied directory.
type Takeover struct {
	Cluster kv.ClusterID
	Lineage kv.Lineage
}

// Attestation is the response of Attest. It is zero from a node that has no cluster.
type Attestation struct {
	// Address has the incarnation that the node is running, or is about to begin.
	Address kv.Address
	Roster  Roster
	// Parent is the cluster of which this one began as a copy, if it did.
	Parent      kv.ClusterID
	Credentials Credentials
	// Serving is unset while the node waits for its peers to attest to it.
	Serving bool
	// Copied is set while it waits, if its directory is a copy.
	Copied bool
	// Relocated is set while it waits, if its directory is a copy and its address is new.
	Relocated bool
	// Hearing is set if the node still gets heartbeats in the name of the one that asks.
	Hearing bool
	// Logs has the end of each log in which both nodes have a part, and this one votes.
	Logs []LogEnd
}

// LogEnd is where one node's log of a range ends. Replica is the other node's.
type LogEnd struct {
	Range    kv.RangeID
	Replica  kv.ReplicaID
	Position kv.Position
}

// Promise says how far a node's data directory had got when the node promised something that no
// Raft log records.
type Promise struct {
	Node    kv.NodeID
	Lineage kv.Lineage
	Syncs   uint64
}

// Credentials let two nodes check that neither has gone back in time.
type Credentials struct {
	// Lineage is the sender's own.
	Lineage kv.Lineage
	// Witnessed is the latest point at which the sender has seen the receiver.
	Witnessed kv.SyncPoint
}
