package multiraft

import (
	"github.com/shardd/shardd/store"
)

// Withdrawn is a replica that has been stopped because its applied state is wrong. It
// is still a member, and the others find it missing and send it snapshots. One of those
// rebuilds it under the same ID, so it must keep every promise that it has made: its
// term, its vote, and the entries that it has acknowledged.
type Withdrawn struct {
	peers   *peers
	id      GroupID
	self    ReplicaID
	members Members
	hard    store.HardState
	last    Position
}

// WakeOthers wakes the other members, which would not miss the replica while quiesced.
// The message may be lost, so call it until the replica has been rebuilt.
func (w *Withdrawn) WakeOthers() {
	for _, m := range w.members {
		if m.Replica != w.self {
			w.peers.sendWake(m.Node, w.id, w.self, m.Replica)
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
