package router

import (
	"context"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
	"github.com/shardd/shardd/rpc"
)

// claimSpans is the most spans claimed in one range. For more, one covers them all.
const claimSpans = 64

// claim keeps later writers off the keys of a transaction that has kept failing.
// It lasts over the transaction's attempts.
type claim struct {
	db   *DB
	rank kv.Rank
	// turn keeps a renewal from outlasting the release.
	turn  *sched.Budget
	spans kv.Spans // guarded by turn
	lease *lease
}

// extend adds spans, and waits until no earlier claim is on any of them. The rank
// comes from a tick of the transaction's first attempt, so the oldest goes first.
func (c *claim) extend(ctx context.Context, born kv.Tick, spans kv.Spans) error {
	db := c.db
	if c.lease == nil {
		c.rank, c.turn = kv.Rank(uint64(born)<<16|db.tasks.Uint64()>>48|1), sched.NewBudget(db.tasks, 1)
		c.lease = db.leases.hold(&lease{renew: func(ctx context.Context) {
			c.inTurn(ctx, func() { _ = c.send(ctx, c.spans, false, false) })
		}})
	}
	c.inTurn(ctx, func() {
		c.spans = kv.Union(c.spans, spans)
		spans = c.spans
	})
	return c.send(ctx, spans, true, false)
}

func (c *claim) inTurn(ctx context.Context, f func()) {
	if c.turn.Acquire(ctx, 1) == nil {
		defer c.turn.Release(1)
		f()
	}
}

func (c *claim) release(ctx context.Context) {
	if c.lease == nil {
		return
	}
	c.lease.release()
	c.lease = nil
	c.db.chores.start(ctx, func(ctx context.Context) {
		c.inTurn(ctx, func() {
			_ = c.send(ctx, c.spans, false, true)
			c.spans = nil
		})
	})
}

func (c *claim) send(ctx context.Context, spans kv.Spans, wait, release bool) error {
	return c.db.spread(ctx, spans.Seek, func(part kv.Span) ([]byte, error) {
		q := rpc.ClaimRequest{Rank: c.rank, Wait: wait}
		if !release {
			within, _ := spans.Within(part, spans.Size())
			if q.Spans = within; len(within) > claimSpans {
				q.Spans = []kv.Span{within.Hull()}
			}
		}
		for {
			granted, err := Invoke(ctx, c.db, Target{Key: part.Start}, rpc.Claim, q)
			if err != nil || granted || !wait {
				return part.End, err
			}
		}
	})
}
