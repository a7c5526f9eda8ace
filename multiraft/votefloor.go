package multiraft

import (
	pb "go.etcd.io/raft/v3/raftpb"
)

// voteFloor is the most that a replica may have acknowledged and then lost: its
// Config.VoteFloor. Raft assumes that a replica keeps what it has synced, so one that may not
// have must act in elections as if its log still ended there.
type voteFloor Position

// allowsCampaign reports whether a replica whose log ends at last has caught up with its floor.
func (f voteFloor) allowsCampaign(last Position) bool { return !last.Before(Position(f)) }

// refuses reports whether the replica would have turned a message down, had its log still
// reached the floor.
func (f voteFloor) refuses(m *pb.Message) bool {
	if m.GetType() == pb.MsgVote || m.GetType() == pb.MsgPreVote {
		candidate := Position{Index: Index(m.GetIndex()), Term: Term(m.GetLogTerm())}
		return candidate.Before(Position(f))
	}
	return Term(m.GetTerm()) < f.Term
}
