package multiraft

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/shardd/shardd/internal/base/kv"
)

// The state machine owns a group's membership. A change is a command like any
// other; if applying it changes the members, the state machine says so with
// SetMembers, and if it is refused, raft never hears of it.
//
// One step adds or removes one learner, enters a joint configuration, or leaves it.

// ProposeMembers is Propose for a command that takes the group one step, to next.
// While another such command is unapplied, it applies as an entry with no data.
func (g *Group) ProposeMembers(next Members, data []byte) (Position, error) {
	change := confChange(g.log.members, next)
	change.Context = data
	if !g.status.Serving || g.raft.ProposeConfChange(change) != nil {
		return Position{}, ErrDropped
	}
	return g.appended(true), nil
}

// SetMembers reports an applied step. Call it from the done function of the Apply
// that made it.
func (g *Group) SetMembers(next Members) {
	if g.stopped || slices.Equal(next, g.log.members) {
		return
	}
	g.raft.ApplyConfChange(confChange(g.log.members, next))
	previous := g.log.members
	g.log.members = next
	g.reads.askAgain() // a lone voter would get no more answers
	g.contacts.reset(g.host.peers, next, kv.ReplicaID(g.raft.BasicStatus().Lead))
	for _, m := range next {
		if _, known := previous.Get(m.Replica); !known && g.status.Serving {
			g.ship(m.Replica) // or it would take some ticks to be found missing
		}
	}
	g.wake()
	g.host.dirty.add(g)
}

// A voter that has been made a learner may have the longest log, while the others do not
// know that the joint configuration has ended. They then need its vote and cannot get it,
// and it never stands itself. So a learner that refuses a vote says what it has applied.

func (g *Group) explainRefusal(m *pb.Message) {
	if self, _ := g.log.members.Get(g.self); m.GetReject() && self.Role == kv.Learner {
		m.Index, m.LogTerm = new(uint64(g.log.applied.Index)), new(uint64(g.log.applied.Term))
	}
}

// heedRefusal commits through the entry that a refusal names, if this log has it. Raft takes
// a commit index only from a leader, so the learner stands in for one, and is forgotten.
func (g *Group) heedRefusal(m *pb.Message) {
	s := g.raft.BasicStatus()
	if term, err := g.log.Term(m.GetIndex()); err == nil && term == m.GetLogTerm() && m.GetIndex() > s.GetCommit() && s.Lead == raft.None {
		g.step(&pb.Message{Type: pb.MsgApp.Enum(), From: m.From, To: m.To, Term: new(s.GetTerm()), Index: m.Index, LogTerm: m.LogTerm, Commit: m.Index})
		g.forgetLeader()
	}
}

// Lagging returns the nodes whose members a leader cannot count on just now:
// those that are down, or not following its appends.
func (g *Group) Lagging() (nodes []NodeID) {
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, pr tracker.Progress) {
		c := g.contacts.get(kv.ReplicaID(id))
		if c == nil {
			return
		}
		behind := g.log.bytes(kv.Index(pr.Match), g.log.applied.Index) > g.host.limits.LogBytes/4
		if behind || pr.State != tracker.StateReplicate || !g.host.peers.live(c.node) {
			nodes = append(nodes, c.node)
		}
	})
	return nodes
}

func confChange(from, to Members) *pb.ConfChangeV2 {
	change := &pb.ConfChangeV2{}
	if from.Joint() {
		return change // an empty change leaves
	}
	add := func(t pb.ConfChangeType, m Member) {
		change.Changes = append(change.Changes, &pb.ConfChangeSingle{Type: &t, NodeId: new(uint64(m.Replica))})
	}
	for _, m := range to {
		if old, _ := from.Get(m.Replica); old == m {
			continue
		}
		if m.Role == kv.Incoming {
			add(pb.ConfChangeAddNode, m)
		} else {
			add(pb.ConfChangeAddLearnerNode, m)
		}
	}
	for _, m := range from {
		if _, ok := to.Get(m.Replica); !ok {
			add(pb.ConfChangeRemoveNode, m)
		}
	}
	if to.Joint() {
		change.Transition = pb.ConfChangeTransitionJointExplicit.Enum()
	}
	return change
}

func confState(members Members) *pb.ConfState {
	cs := &pb.ConfState{AutoLeave: new(false)}
	joint := members.Joint()
	for _, m := range members {
		id := uint64(m.Replica)
		switch m.Role {
		case kv.Voter, kv.Incoming:
			cs.Voters = append(cs.Voters, id)
		case kv.Learner:
			cs.Learners = append(cs.Learners, id)
		case kv.Outgoing:
			cs.LearnersNext = append(cs.LearnersNext, id)
		}
		if joint && (m.Role == kv.Voter || m.Role == kv.Outgoing) {
			cs.VotersOutgoing = append(cs.VotersOutgoing, id)
		}
	}
	return cs
}
