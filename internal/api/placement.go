package api

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

// StatusRequest asks for a page of a node's replicas, in order of range ID.
type StatusRequest struct {
	After kv.RangeID
	// Seen is the Version of a report that the caller has, if any.
	Seen uint64
}

// NodeStatus is the response of Status.
type NodeStatus struct {
	// Version changes whenever the replicas' status may have, except for a user range's Applied, Last
	// and Route.MaxWriteTS.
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
	// for that. Version does not change with these two.
	Lag  time.Duration
	Slow bool
	// Settings is the settings.Digest of the last Instructions that it followed, or zero. Version
	// does not change with it either.
	Settings uint32
}

// ReplicaStatus is one replica's account of itself.
type ReplicaStatus struct {
	Route   Route
	Applied kv.Index
	Bytes   int64
	// Leading is set by a serving leader, and the rest only then.
	Leading bool
	// Lagging has the members that the leader cannot count on, and Target those of a move under way.
	Lagging         []kv.NodeID
	Target          []kv.NodeID
	Busy            bool
	UserChoseLeader bool
	Cold            bool
	Load            float64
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

// OperatorKind says what an Operator asks for.
type OperatorKind uint8

// The kinds of operator.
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
	// UserChoseLeader is set if the placement driver knew that a user had chosen the leader.
	UserChoseLeader bool
}

// ReasonUser is the reason in the event of a split, merge or transfer that a user has asked for.
const ReasonUser = "asked for by a user"

// SplitRequest is the request of Split.
type SplitRequest struct {
	Key []byte
	// Release makes no cut. If there is one at Key, it no longer counts as a user's.
	Release bool
}

// TransferRequest is the request of Transfer.
type TransferRequest struct {
	To kv.NodeID
}
