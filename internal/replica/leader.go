package replica

import (
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
)

// term is one Raft term in which a replica serves its range. The parts of a leader share it.
type term struct {
	*member
	number kv.Term
	began  time.Time
	ended  bool
}

// check refuses a request that is not for the range as it is now.
func (t *term) check(q *request) error {
	desc, op := t.state.Desc, q.Op.Info()
	switch {
	case t.ended:
		return ErrNotLeader
	case q.Generation != desc.Generation:
		return ranges.ErrStale
	case desc.ID == kv.SystemRange && op.Scope == api.ScopeUserRange:
		return api.UnknownOp(q.Op)
	case desc.ID == kv.SystemRange:
		return nil
	case !q.target.In(desc.Span):
		return ranges.ErrStale
	case t.state.Frozen && !op.ServedWhileFrozen:
		return ranges.ErrMerging
	default:
		return nil
	}
}

// confirm calls done once the applied state has everything that was acknowledged before
// this call, or with an error if that cannot be shown.
func (t *term) confirm(done func(error)) { t.group.ReadIndex(t.whileServing(done)) }

// confirmFor is confirm for a call, whose witnesses may spare it the round of heartbeats.
func (t *term) confirmFor(call *rpc.Call, done func(error)) {
	if !call.Witnessed {
		t.confirm(done)
		return
	}
	call.ServedIn = t.number
	t.group.AfterCommitted(t.whileServing(done))
}

func (t *term) whileServing(done func(error)) func(ok bool) {
	return func(ok bool) {
		if !ok || t.ended {
			done(ErrNotLeader)
		} else {
			done(nil)
		}
	}
}

// leader is all that a replica keeps in memory for one term of serving. Nothing in it
// outlives the term.
type leader struct {
	*term
	// handle is how tasks reach this leader.
	handle *Handle

	writes      writePipeline
	contention  contention
	leadership  leadership
	operations  operations
	gc          gcScheduler
	comparisons comparisonSchedule
	load        loadStats
	expiry      expiryGate
}

// contention is what keeps transactions out of each other's way, besides the locks
// themselves, which are replicated.
type contention struct {
	claims    claims
	lockWaits lockWaits
	txns      txnMonitor
}

// applied takes in what one entry did.
func (l *leader) applied(e *apply.Effect) {
	if e.Absorbed != 0 { // nothing known of the range so far holds for the keys that it has gained
		l.writes.marks.reset()
		l.gc.reset()
		l.writes.initialize()
	}
	if len(e.Deadlines) > 0 || e.Absorbed != 0 || e.Collected {
		l.expiry.expirer.Applied(l.handle, e)
	}
	l.writes.applied(e, &l.contention.lockWaits)
	l.contention.lockWaits.release(e.State.Locks.On)
}

// awaitLock calls resume once a lock is gone, or has the call tried again.
func (l *leader) awaitLock(call waiter, lock *mvcc.Lock, resume func()) {
	l.contention.lockWaits.addRead(call, lock, resume)
	l.group.WantPropose() // its resolution may be waiting to share a round
}

// end answers every request that is waiting.
func (l *leader) end() {
	l.ended = true
	l.expiry.expirer.Follow(l.handle)
	l.writes.end()
	l.contention.lockWaits.answerAll()
	l.contention.claims.releaseAll()
}

// describe adds the leader's part to a replica's status.
func (l *leader) describe(status *api.ReplicaStatus) {
	status.Leading = true
	status.Lagging = l.leadership.refreshLagging()
	status.UserChoseLeader = l.leadership.chosenByUser()
	status.Target = l.operations.moveTarget
	status.Busy = l.operations.splitsAndMerges > 0 || l.state.Merge != nil || l.state.Frozen || l.comparisons.disputed
	status.Cold = l.load.cold
	status.Load = l.load.rate
}
