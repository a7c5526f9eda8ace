package multiraft

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// Withdrawn is a replica that has been stopped because its applied state is wrong. It
// is still a member, and the others find it missing and send it snapshots. One of those
// rebuilds it under the same ID, so it must keep every promise that it has made: its
// term, its vote, and the entries that it has acknowledged.
type Withdrawn struct {
	host    *Host
	id      GroupID
	self    kv.ReplicaID
	members Members
	hard    store.HardState
	last    Position
}

// Withdraw is Stop for a replica that is to be rebuilt.
func (g *Group) Withdraw(drained func()) *Withdrawn {
	w := &Withdrawn{host: g.host, id: g.id, self: g.self, members: g.log.members, hard: g.log.hard, last: g.Last()}
	g.Stop(drained)
	return w
}

// WakeOthers wakes the other members, who would not miss the replica in their sleep.
// The message may be lost, so call it until the replica has been rebuilt.
func (w *Withdrawn) WakeOthers() {
	for _, m := range w.members {
		if m.Replica != w.self {
			w.host.peers.send(m.Node, kindPoke, w.id, 0, &pb.Message{From: new(uint64(w.self)), To: new(uint64(m.Replica))})
		}
	}
}

// CoveredBy reports whether a snapshot at a position holds every entry of the replica's
// log that can ever commit. Once an entry of a later term has committed, no entry of an
// earlier term can follow it.
func (w *Withdrawn) CoveredBy(snapshot Position) bool {
	return snapshot.Index >= w.last.Index || snapshot.Term > w.last.Term
}

// Rebuild installs a snapshot that covers the replica, which can then be added again.
// It runs off the loop, once the stages have drained.
func (w *Withdrawn) Rebuild(s *Snapshot) error {
	return s.install(w.id, store.HardState{Term: w.hard.Term, Vote: w.hard.Vote})
}
