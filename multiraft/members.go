package multiraft

import (
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
)

// checkMembers refuses a membership that raft would panic on, or that a host could not serve.
func checkMembers(members Members) error {
	for i, m := range members {
		if m.Replica == 0 || m.Node == 0 {
			return fmt.Errorf("member %+v has an ID of zero", m)
		}
		_, sameID := members[:i].Get(m.Replica)
		_, sameNode := members[:i].On(m.Node)
		if sameID || sameNode {
			return fmt.Errorf("member %+v has the replica ID or the node of another", m)
		}
	}
	return nil
}

// confChange returns raft's form of one step between two memberships.
func confChange(from, to Members) *pb.ConfChangeV2 {
	change := &pb.ConfChangeV2{}
	if from.Joint() {
		return change // an empty change leaves the joint configuration
	}
	add := func(t pb.ConfChangeType, m Member) {
		change.Changes = append(change.Changes, &pb.ConfChangeSingle{Type: &t, NodeId: new(uint64(m.Replica))})
	}
	for _, m := range to {
		if old, _ := from.Get(m.Replica); old == m {
			continue
		}
		if m.Role == Incoming {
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

// confState returns raft's form of a membership.
func confState(members Members) *pb.ConfState {
	cs := &pb.ConfState{AutoLeave: new(false)}
	joint := members.Joint()
	for _, m := range members {
		id := uint64(m.Replica)
		switch m.Role {
		case Voter, Incoming:
			cs.Voters = append(cs.Voters, id)
		case Learner:
			cs.Learners = append(cs.Learners, id)
		case Outgoing:
			cs.LearnersNext = append(cs.LearnersNext, id)
		}
		if joint && (m.Role == Voter || m.Role == Outgoing) {
			cs.VotersOutgoing = append(cs.VotersOutgoing, id)
		}
	}
	return cs
}
