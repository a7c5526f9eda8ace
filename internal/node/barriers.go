package node

import (
	"context"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	ranges "github.com/shardd/shardd/range"
)

// Local stamps do not follow real time from one range to another, so a tick alone
// does not cut the writes of several ranges at one moment. A snapshot therefore:
//
//  1. raises a barrier on each range, which from then on stamps its writes from
//     the oracle, and answers once those stamped earlier have applied;
//  2. fetches its tick;
//  3. lowers each barrier, with that tick as the new floor.
//
// If a barrier has expired, or its range or leader has changed, it starts again,
// unless nothing has been written there meanwhile. Among thousands of ranges some
// are always changing, but most are idle.

// maxBarrier bounds what a router that dies can cost a range's writers.
const maxBarrier = 30 * time.Second

type barriers []barrier

type barrier struct {
	id    kv.RequestID
	until time.Time
}

func (bs *barriers) remove(id kv.RequestID) bool {
	before := len(*bs)
	*bs = slices.DeleteFunc(*bs, func(b barrier) bool { return b.id == id })
	return len(*bs) < before
}

func (bs *barriers) tend(now time.Time) {
	*bs = slices.DeleteFunc(*bs, func(b barrier) bool { return now.After(b.until) })
}

func (l *leader) raiseBarrier(_ context.Context, q api.RaiseRequest) (api.Barrier, error) {
	return await(l.env, func(resolve func(api.Barrier, error)) {
		desc, stamp := l.replica.state.Desc, l.replica.state.MaxWriteTS
		l.barriers.remove(q.ID)
		l.barriers = append(l.barriers, barrier{q.ID, l.tasks.Now().Add(min(q.For, maxBarrier))})
		answer := func() {
			var err error
			if l.over {
				err = errNotLeader
			}
			resolve(api.Barrier{ID: q.ID, Span: desc.Span, Range: desc.ID, Generation: desc.Generation, Term: l.term, MaxWriteTS: stamp}, err)
		}
		if !l.writes.await(kv.MaxTimestamp, answer) {
			answer()
		}
	})
}

// lowerBarrier confirms leadership last: a later term's floor is then above the tick.
func (l *leader) lowerBarrier(_ context.Context, q api.LowerRequest) (api.Lowered, error) {
	b := q.Barrier
	stood, err := whileLeading(l, func() bool {
		l.writes.raise(q.ReadTS)
		return l.replica.id == b.Range && l.barriers.remove(b.ID) && l.term == b.Term
	})
	if err != nil || q.ReadTS == 0 {
		return api.Lowered{}, err
	}
	s, err := l.confirm()
	if err != nil || (stood && s.CheckServing(b.Generation) == nil) {
		return api.Lowered{Held: err == nil, End: b.Span.End}, err
	}
	// Every write of a key raises its range's stamp, and no split or merge lowers it.
	return await(l.env, func(resolve func(api.Lowered, error)) {
		l.writes.whenClear(q.ReadTS, func() {
			switch s := &l.replica.state; {
			case l.over:
				resolve(api.Lowered{}, errNotLeader)
			case s.Frozen:
				resolve(api.Lowered{}, ranges.ErrMerging)
			default:
				resolve(api.Lowered{Held: !b.MaxWriteTS.Less(s.MaxWriteTS), End: s.Desc.Span.End}, nil)
			}
		})
	})
}
