package ranges

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/raftcmd"
)

// Replicas move in steps, each of which leaves a working group:
//
//  1. Every new node gets a learner, which a snapshot fills.
//  2. Once they have caught up, a joint configuration makes them voters, and the
//     voters that are leaving become learners again as it ends.
//  3. Those learners are removed.
//
// The next step follows from the descriptor and the goal alone, so any leader can
// finish or undo what another began.

// ChangeMembers replaces a range's members. It is one step of a move.
type ChangeMembers struct {
	Generation kv.Generation
	Members    kv.Members
}

// Kind implements raftcmd.Command.
func (ChangeMembers) Kind() raftcmd.Kind { return raftcmd.ChangeMembers }

// Validate returns an error if this build does not know a member's role.
func (c ChangeMembers) Validate() error {
	for _, m := range c.Members {
		if !m.Role.Known() {
			return fmt.Errorf("unknown role %d", m.Role)
		}
	}
	return nil
}

func (c ChangeMembers) apply(_ *Batch, s *State, out *Outcome) error {
	if err := s.checkReconfigurable(c.Generation); err != nil {
		return err
	}
	desc := s.nextDescriptor(out)
	desc.Members = c.Members
	for _, m := range c.Members {
		desc.NextReplica = max(desc.NextReplica, m.Replica+1)
	}
	return nil
}

// NextStep returns the membership one step nearer to having exactly the given
// voters, or nil if there is nothing left to do.
func NextStep(desc *kv.Descriptor, voters []kv.NodeID) kv.Members {
	next := slices.Clone(desc.Members)
	// Leave a joint configuration before anything else.
	if next.Joint() {
		for i, m := range next {
			switch m.Role {
			case kv.Incoming:
				next[i].Role = kv.Voter
			case kv.Outgoing:
				next[i].Role = kv.Learner
			case kv.Voter, kv.Learner:
			}
		}
		return next
	}
	// Remove a learner that is not wanted.
	for i, m := range next {
		if m.Role == kv.Learner && !slices.Contains(voters, m.Node) {
			return slices.Delete(next, i, i+1)
		}
	}
	// Add a learner on a node that has no replica.
	for _, node := range voters {
		if _, ok := next.On(node); !ok {
			return append(next, kv.Member{Replica: desc.NextReplica, Node: node, Role: kv.Learner})
		}
	}
	// Enter a joint configuration that promotes the learners and demotes unwanted voters.
	for i, m := range next {
		if m.Role == kv.Learner {
			next[i].Role = kv.Incoming
		} else if !slices.Contains(voters, m.Node) {
			next[i].Role = kv.Outgoing
		}
	}
	if next.Joint() {
		return next
	}
	return nil
}
