package node

import (
	"context"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/kv"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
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

func (l *leader) raiseBarrier(_ context.Context, q rpc.RaiseRequest) (rpc.Barrier, error) {
	return await(l.env, func(resolve func(rpc.Barrier, error)) {
		desc, stamp := l.replica.state.Desc, l.replica.state.Stamp
		l.barriers.remove(q.ID)
		l.barriers = append(l.barriers, barrier{q.ID, l.tasks.Now().Add(min(q.For, maxBarrier))})
		answer := func() {
			var err error
			if l.over {
				err = errNotLeader
			}
			resolve(rpc.Barrier{ID: q.ID, Span: desc.Span, Range: desc.ID, Generation: desc.Generation, Term: l.term, Stamp: stamp}, err)
		}
		if !l.writes.await(kv.Newest, answer) {
			answer()
		}
	})
}

// lowerBarrier confirms leadership last: a later term's floor is then above the tick.
func (l *leader) lowerBarrier(_ context.Context, q rpc.LowerRequest) (rpc.Lowered, error) {
	b := q.Barrier
	stood, err := whileLeading(l, func() bool {
		l.writes.raise(q.Floor)
		return l.replica.id == b.Range && l.barriers.remove(b.ID) && l.term == b.Term
	})
	if err != nil || q.Floor == 0 {
		return rpc.Lowered{}, err
	}
	s, err := l.confirm()
	if err != nil || (stood && s.Open(b.Generation) == nil) {
		return rpc.Lowered{Held: err == nil, End: b.Span.End}, err
	}
	// Every write of a key raises its range's stamp, and no split or merge lowers it.
	return await(l.env, func(resolve func(rpc.Lowered, error)) {
		l.writes.whenClear(q.Floor, func() {
			switch s := &l.replica.state; {
			case l.over:
				resolve(rpc.Lowered{}, errNotLeader)
			case s.Frozen:
				resolve(rpc.Lowered{}, ranges.ErrMerging)
			default:
				resolve(rpc.Lowered{Held: !b.Stamp.Less(s.Stamp), End: s.Desc.Span.End}, nil)
			}
		})
	})
}
