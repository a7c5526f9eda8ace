package node

import (
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
)

// replica joins a range's state to its Raft group. It belongs to the loop.
type replica struct {
	table *table
	id    kv.RangeID
	self  kv.ReplicaID
	group *multiraft.Group
	// state may be a batch behind what is stored.
	state ranges.State
	// leader is set while this replica serves.
	leader     *leader
	succession succession
	// heirloom is the floor of the leader that split this range off.
	heirloom kv.Timestamp
	digests  digests
	// quarantine is set once its data is known to be wrong. Its group is then stopped.
	quarantine *quarantine
	// indivisible is a size at which the range was found to be one key.
	indivisible int64
	leaving     bool
	changed     uint64 // the table's version when its status last did
	stirred     int    // how many more of the janitor's rounds it gets, each one
}

func (r *replica) setState(s ranges.State) {
	r.table.lockRoom.used += s.Locks.Bytes() - r.state.Locks.Bytes()
	// A follower's progress is not worth a report: a census goes by the leader's.
	if r.leader != nil || s.Desc != r.state.Desc {
		r.touch()
	}
	r.state = s
	if r.id == kv.SystemRange {
		r.table.book.Learn(api.Roster{System: s.Desc})
	}
}

func (r *replica) route() api.Route {
	route := api.Route{Desc: r.state.Desc, MaxWriteTS: r.state.MaxWriteTS}
	if s := r.group.Status(); s.Leader != 0 {
		route.Leader, route.Term = s.Leader, s.Term
	}
	return route
}

// inherit makes the right half of a split ready at once, under the same leader.
func (r *replica) inherit(parent *leader) {
	if parent.writes.grounded {
		r.heirloom = parent.writes.floor
	}
	r.group.Campaign()
}

// StatusChanged implements multiraft.Handler.
func (r *replica) StatusChanged() {
	r.touch()
	if l := r.leader; l != nil {
		r.leader = nil
		l.end()
	}
	s := r.group.Status()
	// A new leader needs the system range before it can write, which the old one may have led too.
	if last := r.succession.last; s.Serving && last != 0 && !r.table.host.Live(last) {
		r.table.db.Suspect(last)
	}
	r.noteSuccession(s)
	if !s.Serving {
		return
	}
	r.leader = newLeader(r, s.Term)
	if s.Term == multiraft.InitialPosition.Term+1 && !r.heirloom.IsZero() { // then nobody else has led these keys since
		r.leader.writes.floor, r.leader.writes.grounded = r.heirloom, true
	}
	r.table.events.began(r.leader)
}

// Propose implements multiraft.Handler.
func (r *replica) Propose() {
	if r.leader != nil {
		r.leader.writes.flush()
	}
}

// SendSnapshot implements multiraft.Handler.
func (r *replica) SendSnapshot(s multiraft.SnapshotRequest) { r.table.events.ship(r, s) }
