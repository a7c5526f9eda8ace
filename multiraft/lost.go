package multiraft

import (
	"errors"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/kv"
)

// Raft assumes that a replica keeps what it has synced. This file is what a host does
// where one may not have.

// ErrInconsistent stops a host whose log contradicts another replica's, which can only
// be if one of the two has lost what it had synced.
var ErrInconsistent = errors.New("the Raft log contradicts another node's")

// inconsistency is what raft panics with, through raftLogger.
type inconsistency struct{ error }

// asInconsistency returns the error of a panic of raft's, and lets any other go on.
func asInconsistency(cause any) error {
	broken, ok := cause.(inconsistency)
	if !ok {
		panic(cause)
	}
	return broken.error
}

// belowFloor reports whether the replica would have turned a message down, had its log
// still reached its vote floor.
func (g *Group) belowFloor(m *pb.Message) bool {
	if m.GetType() == pb.MsgVote || m.GetType() == pb.MsgPreVote {
		candidate := Position{Index: kv.Index(m.GetIndex()), Term: kv.Term(m.GetLogTerm())}
		return candidate.Before(g.floor)
	}
	return kv.Term(m.GetTerm()) < g.floor.Term
}

// beyondLog reports whether a follower acknowledges entries that its leader does not have.
// They were committed by an earlier leader and lost by a voter. Raft would count them as
// matching.
func (g *Group) beyondLog(m *pb.Message) bool {
	acknowledges := m.GetType() == pb.MsgAppResp && !m.GetReject() && kv.Term(m.GetTerm()) == g.status.Term
	return acknowledges && g.leading && kv.Index(m.GetIndex()) > g.proposed
}
