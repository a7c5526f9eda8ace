package multiraft

import (
	"github.com/shardd/shardd/internal/base/sched"

	"github.com/shardd/shardd/internal/base/kv"
)

// The vocabulary of groups.
type (
	// GroupID names a group on every node.
	GroupID = kv.RangeID
	// NodeID names a host. It must not be zero.
	NodeID = kv.NodeID
	// Incarnation counts a node's starts, so that its peers can tell that it has restarted.
	Incarnation = kv.Incarnation
	// ReplicaID names one replica of a group. It must not be zero, nor be reused in the group.
	ReplicaID = kv.ReplicaID
	// Role is a replica's part in its group's decisions.
	Role = kv.Role
	// Member is one replica of a group: its Replica ID, its Node and its Role.
	Member = kv.Member
	// Members is a group's membership, with at most one replica on each node.
	Members = kv.Members
	// Index is a place in a group's log.
	Index = kv.Index
	// Term is a Raft term.
	Term = kv.Term
	// Position identifies an entry by its Index and Term.
	Position = kv.Position
)

// The roles. A replica joins as a Learner, and voters change through a joint configuration.
const (
	// Voter votes, in both sets if the configuration is joint.
	Voter = kv.Voter
	// Learner receives the log, and does not vote.
	Learner = kv.Learner
	// Incoming votes in the new set of a joint configuration, and then becomes a Voter.
	Incoming = kv.Incoming
	// Outgoing votes in the old set of a joint configuration, and then becomes a Learner.
	Outgoing = kv.Outgoing
)

// What a simulation implements to take the place of goroutines, the clock and randomness.
type (
	// Runtime supplies concurrency, time and randomness.
	Runtime = sched.Runtime
	// Signal wakes the one task that waits on it.
	Signal = sched.Signal
)

// InitialPosition is where a new group's log starts: every member begins having applied it.
var InitialPosition = kv.InitialPosition
