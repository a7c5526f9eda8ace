package replica

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
)

// Local timestamps do not follow real time from one range to another, so reading several
// ranges at one timestamp need not show a state that ever existed. A snapshot therefore:
//
//  1. raises a barrier on each range. From then on the range's writes take timestamps from
//     the oracle, and the range answers once its earlier writes have applied, and the async commits
//     that have locked keys of the snapshot there have ended;
//  2. fetches its own timestamp;
//  3. lowers each barrier, which raises the range's max timestamp to the snapshot's.
//
// If a barrier has expired, or its range or leader has changed, the snapshot starts again,
// unless nothing has been written there meanwhile. Among thousands of ranges some are
// always changing, but most are idle.

// maxBarrierTime bounds what a client that dies can cost a range's writers.
const maxBarrierTime = 30 * time.Second

// barriers is those that are up on one range.
type barriers struct{ up []barrier }

type barrier struct {
	id      kv.RequestID
	expires time.Time
}

func (bs *barriers) anyUp() bool { return len(bs.up) > 0 }

// raise puts a barrier up, or renews it.
func (bs *barriers) raise(id kv.RequestID, now time.Time, lasting time.Duration) {
	bs.lower(id)
	bs.up = append(bs.up, barrier{id, now.Add(min(lasting, maxBarrierTime))})
}

// lower reports whether the barrier was still up.
func (bs *barriers) lower(id kv.RequestID) bool {
	before := len(bs.up)
	bs.up = slices.DeleteFunc(bs.up, func(b barrier) bool { return b.id == id })
	return len(bs.up) < before
}

func (bs *barriers) expire(now time.Time) {
	bs.up = slices.DeleteFunc(bs.up, func(b barrier) bool { return now.After(b.expires) })
}

// raiseBarrier is step 1, for a snapshot of some keys. If a lock keeps it waiting for long, it
// tells call to try again, and never calls done.
func (l *leader) raiseBarrier(call waiter, q api.RaiseRequest, keys kv.Spans, now time.Time, done func(api.Barrier, error)) {
	desc := l.state.Desc
	raised := api.Barrier{ID: q.ID, Span: desc.Span, Range: desc.ID, Generation: desc.Generation, Term: l.number, MaxWriteTS: l.state.MaxWriteTS}
	l.writes.barriers.raise(q.ID, now, q.For)
	var answer func()
	answer = func() {
		if l.ended {
			done(api.Barrier{}, ErrNotLeader)
			return
		}
		if l.state.Desc.Generation != raised.Generation { // a split may have taken some locks away
			done(api.Barrier{}, ranges.ErrStale)
			return
		}
		for lock := range l.state.Locks.Async(keys.Hull()) {
			if keys.Contains(lock.Key) {
				l.awaitLock(call, lock, answer)
				return
			}
		}
		done(raised, nil)
	}
	l.writes.proposals.afterWritesBelow(kv.MaxTimestamp, answer)
}

// lowerBarrier is step 3. It confirms leadership last, so that any later term starts above
// the snapshot's timestamp.
func (p *writePipeline) lowerBarrier(call *rpc.Call, q api.LowerRequest, done func(api.Lowered, error)) {
	raised := q.Barrier
	p.timestamps.observe(q.ReadTS)
	stayedUp := p.id == raised.Range && p.barriers.lower(raised.ID) && p.number == raised.Term
	// A snapshot that has been given up needs no confirmation. A witnessed call still goes through
	// confirmFor, since its caller would repeat it if the answer had no term.
	if q.ReadTS == 0 && !call.Witnessed {
		done(api.Lowered{}, nil)
		return
	}
	p.confirmFor(call, func(err error) {
		switch {
		case err != nil || q.ReadTS == 0:
			done(api.Lowered{}, err)
		case stayedUp && p.state.CheckServing(raised.Generation) == nil:
			done(api.Lowered{Held: true, End: raised.Span.End}, nil)
		default:
			p.afterVisibleWrites(q.ReadTS, func() { done(p.unwrittenSince(raised)) })
		}
	})
}

// unwrittenSince counts a barrier that did not stay up as held if nothing has been written
// since it was raised. Every write raises its range's MaxWriteTS, and no split or merge lowers it.
func (p *writePipeline) unwrittenSince(raised api.Barrier) (api.Lowered, error) {
	switch {
	case p.ended:
		return api.Lowered{}, ErrNotLeader
	case p.state.Frozen:
		return api.Lowered{}, ranges.ErrMerging
	default:
		return api.Lowered{Held: !raised.MaxWriteTS.Less(p.state.MaxWriteTS), End: p.state.Desc.Span.End}, nil
	}
}
