// Package kv holds the vocabulary that every layer shares: identifiers,
// timestamps, spans, descriptors, writes, limits and errors. It does no I/O.
//
// Structs here are stored and sent as msgpack arrays, so they evolve only by
// appending fields.
package kv

import (
	"cmp"
	"fmt"
	"math"
)

// ClusterID is drawn at random when a cluster is bootstrapped. Zero means none.
type ClusterID uint64

// NewClusterID turns a random number into an ID that is not zero.
func NewClusterID(random uint64) ClusterID { return ClusterID(max(random, 1)) }

func (c ClusterID) String() string { return fmt.Sprintf("%016x", uint64(c)) }

// NodeID names a data directory within its cluster. It is never reused.
type NodeID uint64

// Incarnation counts a node's starts, so peers can tell that it restarted.
type Incarnation uint64

// RangeID names a range and its Raft group. It is never reused.
type RangeID uint64

// SystemRange holds the cluster's own records and no user keys.
const SystemRange RangeID = 1

// ReplicaID names one copy of a range, and is its Raft ID. It is never reused
// within the range.
type ReplicaID uint64

// Generation rises with every change of a descriptor. Of two descriptors that
// share a key, the one with the higher generation is the later.
type Generation uint64

// Term is a Raft term.
type Term uint64

// Index numbers the entries of a Raft log.
type Index uint64

// Position identifies a Raft entry.
type Position struct {
	Index Index
	Term  Term
}

// InitialPosition is where a new group's log starts: every member begins having applied it.
var InitialPosition = Position{Index: 1, Term: 1}

// Before reports whether a log that ends at p is less up to date, in Raft's sense,
// than one that ends at q.
func (p Position) Before(q Position) bool {
	return p.Term < q.Term || (p.Term == q.Term && p.Index < q.Index)
}

// ClientID is drawn at random by each client.
type ClientID uint64

// RequestID names one call, across all of its attempts.
type RequestID struct {
	Client ClientID
	Seq    uint64
}

// Compare orders IDs as [cmp.Compare] does.
func (id RequestID) Compare(other RequestID) int {
	return cmp.Or(cmp.Compare(id.Client, other.Client), cmp.Compare(id.Seq, other.Seq))
}

// OracleTS is a timestamp handed out by the oracle. It has no relation to any clock.
type OracleTS uint64

// Timestamp returns the timestamp of a transaction that reads or commits at t.
func (t OracleTS) Timestamp() Timestamp { return Timestamp{Oracle: t} }

// Timestamp orders the versions of a key. A range's leader counts Logical up from an
// oracle timestamp, which lets it give timestamps to writes without asking the oracle.
type Timestamp struct {
	Oracle  OracleTS
	Logical uint64
}

// MaxTimestamp is above every timestamp in use.
var MaxTimestamp = Timestamp{math.MaxUint64, math.MaxUint64}

// Compare orders timestamps as [cmp.Compare] does.
func (t Timestamp) Compare(u Timestamp) int {
	return cmp.Or(cmp.Compare(t.Oracle, u.Oracle), cmp.Compare(t.Logical, u.Logical))
}

// Less reports whether t is before u.
func (t Timestamp) Less(u Timestamp) bool { return t.Compare(u) < 0 }

// Max returns the later of t and u.
func (t Timestamp) Max(u Timestamp) Timestamp {
	if t.Less(u) {
		return u
	}
	return t
}

// Next returns the timestamp just above t.
func (t Timestamp) Next() Timestamp { return Timestamp{t.Oracle, t.Logical + 1} }

// AssignedByLeader reports whether a range's leader counted up to t, as it does for a local write.
// Unlike the oracle's timestamps, such a one says nothing of real time.
func (t Timestamp) AssignedByLeader() bool { return t.Logical != 0 }

// IsZero reports whether t is unset.
func (t Timestamp) IsZero() bool { return t == Timestamp{} }

func (t Timestamp) String() string { return fmt.Sprintf("%d.%d", t.Oracle, t.Logical) }

// Address tells where a node listens. Of two for one node, the one with the
// higher incarnation is current.
type Address struct {
	Node        NodeID
	Incarnation Incarnation
	Addr        string
}
