package multiraft

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// spacePolicy decides which appends a leader withholds from a follower whose disk is full.
//
// A host whose disk is nearly full says so in every frame. It still votes, answers heartbeats
// and stores whatever it is sent, since only a leader knows whether an entry can commit without
// it. If one can, and Config.Grows says that it takes space, the leader offers snapshots
// instead. The application may refuse those until they are no larger than what they replace.
// While a group has no quorum with space, the application should propose no growth.
type spacePolicy struct {
	peers *peers
	grows func(data []byte) bool // nil if nothing is ever withheld
}

// withholds reports whether an append to a node must not be sent.
func (p *spacePolicy) withholds(m *pb.Message, to NodeID, members Members) bool {
	if p.grows == nil || !p.peers.isFull(to) {
		return false
	}
	othersCanCommit := p.peers.quorumHasSpace(members)
	return slices.ContainsFunc(m.Entries, func(e *pb.Entry) bool {
		committed := e.GetIndex() <= m.GetCommit()
		return (committed || othersCanCommit) && e.GetType() == pb.EntryNormal && p.grows(e.Data)
	})
}
