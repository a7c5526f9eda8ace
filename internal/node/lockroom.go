package node

import (
	"cmp"
	"errors"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// smallStep is the size up to which a transaction's locks in a range are always taken.
	smallStep = 32 << 10
	// favourFor is how long a transaction stays the favourite after its last step.
	favourFor = time.Second
)

var errNoLockRoom = errors.New("its memory for locks is taken by other large transactions")

// lockRoom bounds the locks of a node's replicas, which hold their values in memory. Past
// the limit only the oldest large transaction may take more. Every node favours the same
// one, so it ends and makes room. It belongs to the loop.
type lockRoom struct {
	used, limit int

	favourite kv.RequestID
	born      kv.OracleTS
	until     time.Time
}

func (r *lockRoom) admits(w *kv.Write, step *kv.TxnStep, rt sched.Runtime) bool {
	if r.used <= r.limit || len(w.Value) <= smallStep {
		return true
	}
	now := rt.Now()
	if now.Before(r.until) && cmp.Or(cmp.Compare(step.StartTS, r.born), w.ID.Compare(r.favourite)) > 0 {
		return false
	}
	r.favourite, r.born, r.until = w.ID, step.StartTS, now.Add(favourFor)
	return true
}
