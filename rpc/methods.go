package rpc

import (
	"time"

	"github.com/shardd/shardd/internal/kv"
)

// Method is a control operation, whose request and response bodies are a Q and an
// R in msgpack. Every method is safe to repeat.
type Method[Q, R any] struct {
	Op Op
	// Changes is set if the method alters something that a user can see, so that
	// an attempt without an answer leaves the outcome unknown.
	Changes bool
	// Patience is how long one attempt may take, if more than usual.
	Patience time.Duration
}

// None is the body of a method that needs none.
type None struct{}

// Methods of a node.
var (
	// Describe asks who a node is. It needs no cluster.
	Describe = Method[None, Description]{Op: firstMethod}
	// Init founds a cluster on a node that belongs to none.
	Init = Method[InitRequest, None]{Op: firstMethod + 1, Changes: true, Patience: 10 * time.Second}
	// Status lists a node's replicas.
	Status = Method[StatusRequest, NodeStatus]{Op: firstMethod + 2}
	// Digest waits for a replica's answer to a Checksum.
	Digest = Method[DigestRequest, ReplicaDigest]{Op: firstMethod + 3, Patience: 5 * time.Minute}
	// Brief is placement's regular visit to a node.
	Brief = Method[Briefing, None]{Op: firstMethod + 4}
)

// Methods of the system range.
var (
	// Register gives a new node its ID, or records a known node's address and zone.
	Register = Method[kv.NodeRecord, Registration]{Op: firstMethod + 16}
	// Lookup reads the directory.
	Lookup = Method[LookupRequest, Hint]{Op: firstMethod + 17}
	// Publish offers descriptors to the directory.
	Publish = Method[[]*kv.Descriptor, None]{Op: firstMethod + 18}
	// Tick asks the oracle for a tick above every one given out before the call.
	Tick = Method[None, kv.Tick]{Op: firstMethod + 19}
	// NewRangeID allots a range ID.
	NewRangeID = Method[None, kv.RangeID]{Op: firstMethod + 20}
	// Overview reads the cluster's nodes and settings.
	Overview = Method[None, Cluster]{Op: firstMethod + 21}
)

// Methods of any range.
var (
	// Split cuts a user range.
	Split = Method[SplitRequest, None]{Op: firstMethod + 32, Changes: true, Patience: time.Minute}
	// Transfer is answered by the node that it names, once that one leads.
	Transfer = Method[TransferRequest, None]{Op: firstMethod + 33, Changes: true}
	// Checksum has every replica digest its contents at one index.
	Checksum = Method[None, ChecksumStarted]{Op: firstMethod + 34}
)

// Description is a node's account of itself. Node is zero while it belongs to
// no cluster.
type Description struct {
	Node   kv.NodeID
	Token  kv.JoinToken
	Roster Roster
	// Founding is set while the node is answering an Init.
	Founding bool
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

// LookupRequest asks for the route of Key, or of the keys just before it, and for
// some of the routes that follow.
type LookupRequest struct {
	Key    []byte
	Before bool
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

// StatusRequest asks for a page of a node's replicas, in order of range ID.
type StatusRequest struct {
	After kv.RangeID
	// If Seen is the node's current Version, no replicas are listed.
	Seen uint64
}

// NodeStatus is the response of Status.
type NodeStatus struct {
	// Version changes whenever the replicas' status may have.
	Version  uint64
	Replicas []ReplicaStatus
	More     bool
	// Stopping is set once the node has begun to hand over and exit.
	Stopping bool
}

// ReplicaStatus is one replica's account of itself.
type ReplicaStatus struct {
	Route   Route
	Applied kv.Index
	Bytes   int64
	// Leading is set by a serving leader, and the rest only then.
	Leading bool
	Lagging []kv.NodeID
	Target  []kv.NodeID
	Busy    bool
	Pinned  bool
	Cold    bool
	Load    float64
}

// Briefing tells a node what the system range knows, and what to do.
type Briefing struct {
	Roster   Roster
	Settings map[string]string
	Orders   []Order
}

// OrderKind says what an Order asks for.
type OrderKind uint8

// The kinds of order.
const (
	OrderTransfer OrderKind = iota + 1 // make Nodes[0] the leader
	OrderRelocate                      // make Nodes the only replicas
	OrderMerge                         // absorb the right neighbour
	OrderEvict                         // Desc is the range's latest, and may not include you
)

// Order is one step of placement. It is advice: a node that finds it outdated
// ignores it, and placement looks again.
type Order struct {
	Kind   OrderKind
	Desc   *kv.Descriptor
	Nodes  []kv.NodeID
	Reason string
}

// SplitRequest is the request of Split.
type SplitRequest struct {
	Key []byte
}

// TransferRequest is the request of Transfer.
type TransferRequest struct {
	To kv.NodeID
}

// ChecksumStarted is the response of Checksum.
type ChecksumStarted struct {
	Desc  *kv.Descriptor
	Index kv.Index
}

// DigestRequest is the request of Digest.
type DigestRequest struct {
	Range kv.RangeID
	Index kv.Index
}

// ReplicaDigest is a SHA-256 of all that a replica held at an index.
type ReplicaDigest [32]byte

// SnapshotOffer opens a snapshot. If the Verdict allows, Chunks of packed engine
// keys and values follow, in order; an empty one ends each of the range's
// extents, and a second Verdict says whether the snapshot was installed.
type SnapshotOffer struct {
	From, To kv.ReplicaID
	// Term is zero if the sender does not lead.
	Term kv.Term
	// State is the range's encoded state.
	State []byte
}
