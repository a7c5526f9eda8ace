package api

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

// Method is a control operation, whose request and response bodies are a Q and an
// R in msgpack. Every method is safe to repeat.
type Method[Q, R any] struct {
	Op Op
	// Changes is set if the method alters something that a user can see, so that
	// an attempt without an answer leaves the outcome unknown.
	Changes bool
	// Timeout is how long one attempt may take, if more than usual.
	Timeout time.Duration
}

// None is the body of a method that needs none.
type None struct{}

// Methods of a node.
var (
	// Describe asks who a node is. It needs no cluster.
	Describe = Method[None, Description]{Op: FirstMethod}
	// Init founds a cluster on a node that belongs to none.
	Init = Method[InitRequest, None]{Op: FirstMethod + 1, Changes: true, Timeout: 10 * time.Second}
	// Status lists a node's replicas.
	Status = Method[StatusRequest, NodeStatus]{Op: FirstMethod + 2}
	// Digest waits a little for a replica's answer to a Checksum.
	Digest = Method[DigestRequest, DigestResponse]{Op: FirstMethod + 3, Timeout: 5 * time.Second}
	// Quarantine tells a node that a Checksum has shown its replica to be wrong.
	Quarantine = Method[ChecksumStarted, None]{Op: FirstMethod + 70, Timeout: 5 * time.Second}
	// Instruct is placement's regular visit to a node.
	Instruct = Method[Instructions, None]{Op: FirstMethod + 4}
	// AwaitFreeze returns once the node has, on disk, all that it needs to apply
	// the merge of a range with the given descriptor.
	AwaitFreeze = Method[kv.Descriptor, None]{Op: FirstMethod + 64}
)

// Methods of the system range.
var (
	// Register gives a new node its ID, or records a known node's address and zone.
	Register = Method[kv.NodeRecord, Registration]{Op: FirstMethod + 16}
	// Lookup reads the directory.
	Lookup = Method[LookupRequest, Hint]{Op: FirstMethod + 17}
	// Publish offers descriptors to the directory.
	Publish = Method[[]*kv.Descriptor, None]{Op: FirstMethod + 18}
	// GetTimestamp asks the oracle for a tick above every one given out before the call.
	GetTimestamp = Method[None, kv.OracleTS]{Op: FirstMethod + 19}
	// NewRangeID allots a range ID.
	NewRangeID = Method[None, kv.RangeID]{Op: FirstMethod + 20}
	// Overview reads the cluster's nodes and settings.
	Overview = Method[None, Cluster]{Op: FirstMethod + 21}
	// Set changes a setting.
	Set = Method[Setting, None]{Op: FirstMethod + 22, Changes: true}
	// Decommission starts or stops draining a node, or only says how that is going.
	Decommission = Method[DecommissionRequest, Drain]{Op: FirstMethod + 23, Changes: true, Timeout: 5 * time.Second}
	// ProtectTimestamp keeps, for a while, the versions that a router's oldest reader needs. It returns
	// how long a reader may be idle, or zero if that is not yet known.
	ProtectTimestamp = Method[ProtectRequest, time.Duration]{Op: FirstMethod + 24}
	// OldestProtected returns the highest tick that no pinned reader is below.
	OldestProtected = Method[None, kv.OracleTS]{Op: FirstMethod + 72}
)

// Methods of any range.
var (
	// Split cuts a user range.
	Split = Method[SplitRequest, None]{Op: FirstMethod + 32, Changes: true, Timeout: time.Minute}
	// Transfer is answered by the node that it names, once that one leads.
	Transfer = Method[TransferRequest, None]{Op: FirstMethod + 33, Changes: true}
	// Checksum has every replica digest its contents at one index.
	Checksum = Method[None, ChecksumStarted]{Op: FirstMethod + 34}
	// Merge has the range that ends at a key absorb the one that starts there.
	Merge = Method[[]byte, None]{Op: FirstMethod + 35, Changes: true, Timeout: time.Minute}
	// RaiseBarrier has plain writes stamped by the oracle, until Lower or for a while.
	RaiseBarrier = Method[RaiseRequest, Barrier]{Op: FirstMethod + 36}
	// LowerBarrier ends a barrier.
	LowerBarrier = Method[LowerRequest, Lowered]{Op: FirstMethod + 37}
	// Claim makes others wait to write some keys, for a while. It reports whether
	// the claim's turn has come.
	Claim = Method[ClaimRequest, bool]{Op: FirstMethod + 38}
	// TxnKeepalive tells a transaction's anchor that its router is still at work.
	TxnKeepalive = Method[kv.RequestID, None]{Op: FirstMethod + 39}
	// Colocate starts moving a range to the given nodes, and returns its descriptor.
	Colocate = Method[[]kv.NodeID, kv.Descriptor]{Op: FirstMethod + 80}
	// Freeze stops a range from serving, if it still has the given descriptor.
	Freeze = Method[kv.Descriptor, None]{Op: FirstMethod + 81}
	// Unfreeze undoes a Freeze, and bars it if it has yet to come.
	Unfreeze = Method[kv.Descriptor, None]{Op: FirstMethod + 82}
)

// Description is a node's account of itself. Node is zero while it belongs to
// no cluster.
type Description struct {
	Node   kv.NodeID
	Token  kv.JoinToken
	Roster Roster
	// Founding is set while the node is answering an Init.
	Founding bool
	Zone     string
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
	// Seen is the Version of a report that the caller has, if any.
	Seen uint64
}

// NodeStatus is the response of Status.
type NodeStatus struct {
	// Version changes whenever the replicas' status may have.
	Version  uint64
	Replicas []ReplicaStatus
	More     bool
	// Partial is set if only what has changed since Seen is listed. No replica has gone.
	Partial bool
	// Stopping is set once the node has begun to hand over and exit.
	Stopping bool
	// Full is set while its free disk space is under the reserve, and Tight while that is near.
	Full, Tight bool
	// Lag is how long its machine keeps it waiting, and Slow is set while it is on probation
	// for that. Version covers neither.
	Lag  time.Duration
	Slow bool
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
	// Last is the end of its log.
	Last kv.Position
	// Quarantined is set while its data is known to be wrong. It then has no Last.
	Quarantined bool
}

// Instructions tells a node what the system range knows, and what to do.
type Instructions struct {
	Roster    Roster
	Settings  map[string]string
	Operators []Operator
	// Decommissioned is set once the node has been decommissioned.
	Decommissioned bool
	// Slow is set while the node lags far more than the others do.
	Slow bool
}

// OperatorKind says what an Order asks for.
type OperatorKind uint8

// The kinds of order.
const (
	TransferLeader     OperatorKind = iota + 1 // make Nodes[0] the leader
	MoveReplicas                               // make Nodes the only replicas
	MergeRight                                 // absorb the right neighbour
	RemoveStaleReplica                         // Desc is recent, and shows that a replica has been removed or merged away
)

// Operator is one step of placement. It is advice: a node that finds it outdated
// ignores it, and placement looks again.
type Operator struct {
	Kind   OperatorKind
	Desc   *kv.Descriptor
	Nodes  []kv.NodeID
	Reason string
	// Pinned says that placement knew that a user had chosen the leader.
	Pinned bool
}

// SplitRequest is the request of Split.
type SplitRequest struct {
	Key []byte
}

// TransferRequest is the request of Transfer.
type TransferRequest struct {
	To kv.NodeID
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

// ProtectRequest is the request of Pin.
type ProtectRequest struct {
	Client kv.ClientID
	Oldest kv.OracleTS
	// Expired is set if readers have just lost their hold by being idle.
	Expired *ExpiredReaders
}

// ExpiredReaders describes them for the log.
type ExpiredReaders struct {
	// Program is the client's program, process ID and host.
	Program string
	Count   int
	// Age is how long the oldest had been open.
	Age time.Duration
}

// RaiseRequest is the request of Raise.
type RaiseRequest struct {
	ID  kv.RequestID
	For time.Duration
}

// Barrier is the response of Raise.
type Barrier struct {
	ID         kv.RequestID
	Span       kv.Span
	Range      kv.RangeID
	Generation kv.Generation
	Term       kv.Term
	// MaxWriteTS is the highest that the range had written.
	MaxWriteTS kv.Timestamp
}

// Lowered is the response of Lower.
type Lowered struct {
	// Held is set if a barrier's keys below End are cut at the floor.
	Held bool
	End  []byte
}

// LowerRequest is the request of Lower. Later writes are stamped above Floor.
type LowerRequest struct {
	Barrier Barrier
	ReadTS  kv.OracleTS
}

// ClaimRequest is the request of Claim. It replaces the claim of the same rank,
// and with no spans ends it.
type ClaimRequest struct {
	Priority kv.Priority
	// Spans is a packed kv.Spans. In msgpack, one byte could stand for a whole span.
	Spans []byte
	// Wait holds back the answer for a while, unless the claim's turn has come.
	Wait bool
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

// DigestState says how far a replica is with a digest.
type DigestState uint8

// The states of a digest.
const (
	DigestDone    DigestState = iota
	DigestRunning             // the replica is reading its data
	DigestBehind              // it has yet to apply the Checksum
)

// DigestResponse is the response of Digest.
type DigestResponse struct {
	State  DigestState
	Digest ReplicaDigest
	// Damage, in place of a digest, is why the replica cannot read its data.
	Damage string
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
