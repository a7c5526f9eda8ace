package kv

import (
	"fmt"
	"slices"
)

// Role is a replica's part in its group's decisions.
type Role uint8

// A replica joins as a Learner. Voters change through a joint configuration,
// in which both the old set (Voter and Outgoing) and the new (Voter and
// Incoming) must agree. Leaving it, Incoming becomes Voter and Outgoing Learner.
const (
	Voter Role = iota
	Learner
	Incoming
	Outgoing
)

// Known reports whether this build understands the role.
func (r Role) Known() bool { return r == Voter || r == Learner || r == Incoming || r == Outgoing }

// Member is one replica of a group.
type Member struct {
	Replica ReplicaID
	Node    NodeID
	Role    Role
}

// Members is a group's membership, with at most one replica on each node.
// It is never changed in place.
type Members []Member

// On returns the member that lives on node.
func (ms Members) On(node NodeID) (Member, bool) {
	return ms.find(func(m Member) bool { return m.Node == node })
}

// Get returns the member with the given ID.
func (ms Members) Get(id ReplicaID) (Member, bool) {
	return ms.find(func(m Member) bool { return m.Replica == id })
}

func (ms Members) find(match func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(ms, match); i >= 0 {
		return ms[i], true
	}
	return Member{}, false
}

// Joint reports whether the voters are in the middle of a change.
func (ms Members) Joint() bool {
	return slices.ContainsFunc(ms, func(m Member) bool { return m.Role == Incoming || m.Role == Outgoing })
}

// Stable reports whether every member is a plain voter.
func (ms Members) Stable() bool {
	return !slices.ContainsFunc(ms, func(m Member) bool { return m.Role != Voter })
}

// Voters returns, in order, the nodes that vote once any joint change is over.
func (ms Members) Voters() []NodeID {
	nodes := make([]NodeID, 0, len(ms))
	for _, m := range ms {
		if m.Role == Voter || m.Role == Incoming {
			nodes = append(nodes, m.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// Quorum reports whether the members that satisfy ok can decide for the group.
func (ms Members) Quorum(ok func(Member) bool) bool {
	var oldMargin, newMargin int // votes for, less votes against, in the old and the new set of voters
	for _, m := range ms {
		vote := -1
		if ok(m) {
			vote = 1
		}
		if m.Role == Voter || m.Role == Outgoing {
			oldMargin += vote
		}
		if m.Role == Voter || m.Role == Incoming {
			newMargin += vote
		}
	}
	return oldMargin > 0 && newMargin > 0
}

// Descriptor says which keys a range holds and where its replicas are.
// A range's start key never changes. Descriptors are shared, so they are
// replaced and never changed in place.
type Descriptor struct {
	ID          RangeID
	Generation  Generation
	Span        Span // meaningless for the system range
	Members     Members
	NextReplica ReplicaID
	// Manual is set when a user asked for the split at Span.Start.
	Manual bool
}

func (d *Descriptor) String() string {
	if d.ID == SystemRange {
		return "the system range"
	}
	return fmt.Sprintf("range %d %v", d.ID, d.Span)
}

// Size is about how many bytes the descriptor takes in a message.
func (d *Descriptor) Size() int { return len(d.Span.Start) + len(d.Span.End) + 128 }
