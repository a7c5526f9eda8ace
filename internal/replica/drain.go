package replica

import "github.com/shardd/shardd/internal/base/kv"

// drain hands a stopping node's leaderships to others, so that stopping delays no call.
type drain struct {
	self     kv.NodeID
	index    *index
	activity *activity
	started  bool
	// offered has the term in which each range was first offered to another node. One that
	// has come back in a later term has found its other nodes stopping too, and stays.
	offered map[kv.RangeID]kv.Term
}

// step starts or repeats the transfers, and reports whether none is left under way.
func (d *drain) step() (done bool) {
	d.started = true
	d.activity.markNodeChanged()
	done = true
	for r := range d.index.all {
		if r.leader == nil {
			continue
		}
		if term, offered := d.offered[r.id]; offered && term != r.leader.number {
			continue
		}
		if successor, ok := r.pickSuccessor([]kv.NodeID{d.self}); ok {
			d.offered[r.id] = r.leader.number
			r.leader.leadership.transfer(successor, "the node is stopping")
			done = false
		}
	}
	return done
}
