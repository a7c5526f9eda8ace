package router

import (
	"context"
	"math"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// claimSpans is the most spans claimed in one range. For more, one covers them all.
	claimSpans = 64
	// rankBits is how many random bits follow the tick in a rank.
	rankBits = 16
)

// claim keeps later writers off the keys of a transaction that has kept failing.
// It lasts over the transaction's attempts.
type claim struct {
	db   *DB
	rank kv.Priority
	// turn keeps a renewal from outlasting the release.
	turn  *sched.Budget
	spans kv.Spans // guarded by turn
	lease *lease
}

// extend adds spans, and waits until no earlier claim is on any of them.
func (c *claim) extend(ctx context.Context, born kv.OracleTS, spans kv.Spans) error {
	return c.send(ctx, c.add(ctx, born, spans), true, false)
}

// add returns all that is now claimed, and tells nobody yet. The rank comes from a
// tick of the transaction's first attempt, so the oldest goes first.
func (c *claim) add(ctx context.Context, born kv.OracleTS, spans kv.Spans) kv.Spans {
	if db := c.db; c.lease == nil {
		c.rank, c.turn = kv.Priority(uint64(born)<<rankBits|db.tasks.Uint64()>>(64-rankBits)|1), sched.NewBudget(db.tasks, 1)
		c.lease = db.leases.hold(&lease{renew: c.renew})
	}
	c.inTurn(ctx, func() {
		c.spans = kv.Union(c.spans, spans)
		spans = c.spans
	})
	return spans
}

// renew lets the claim lapse while the oracle is away: its owner could only wait.
func (c *claim) renew(ctx context.Context) {
	if _, err := c.db.oracle.recent(ctx); err == nil {
		c.inTurn(ctx, func() { _ = c.send(ctx, c.spans, false, false) })
	}
}

// sendWrite is for a write that needs many keys to be free of locks at one moment,
// which may never come by chance. If it keeps waiting, it claims them.
func (c *claim) sendWrite(ctx context.Context, w *kv.Write, keys func() kv.Spans) (api.Response, error) {
	attempts := 0
	return c.db.sendWrite(ctx, w, func(kv.Span) {
		attempts++
		if attempts == 2*hopefulAttempts {
			// It stays behind any claim that it has been waiting for.
			c.add(ctx, max(w.Since.Oracle, c.db.oracle.latest.Load().tick, kv.OracleTS(w.Priority>>rankBits)+1), keys())
			c.db.chores.start(ctx, c.renew)
			w.Priority = c.rank
		}
	})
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
		var within kv.Spans
		if !release {
			within, _ = spans.Within(part, math.MaxInt)
			if len(within) > claimSpans {
				within = kv.Spans{within.Hull()}
			}
		}
		q := api.ClaimRequest{Priority: c.rank, Spans: within.Append(nil), Wait: wait}
		for {
			granted, err := Invoke(ctx, c.db, Target{Key: part.Start}, api.Claim, q)
			if err != nil || granted || !wait {
				return part.End, err
			}
		}
	})
}
