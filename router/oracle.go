package router

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// oracle fetches ticks. Callers that wait together share one, but none joins a
// request that has been sent: its tick must be handed out after it asked.
type oracle struct {
	db      *DB
	waiting *sched.Queue[func(ticked)]
	latest  atomic.Pointer[ticked]
}

type ticked struct {
	tick kv.OracleTS
	at   time.Time
	err  error
}

func startOracle(db *DB) *oracle {
	o := &oracle{db: db, waiting: sched.NewQueue[func(ticked)](db.tasks)}
	o.latest.Store(&ticked{})
	db.tasks.Go(o.run)
	return o
}

func (o *oracle) run() {
	tasks := o.db.tasks
	for ctx := tasks.Context(); ctx.Err() == nil; {
		waiting := slices.Clone(o.waiting.Take(ctx, sched.Forever))
		brief, cancel := tasks.WithTimeout(ctx, 2*firstPatience)
		tick, err := Invoke(brief, o.db, Target{System: true}, api.GetTimestamp, api.None{})
		cancel()
		result := ticked{tick, tasks.Now(), err}
		if err == nil {
			o.latest.Store(&result)
		}
		for _, resolve := range waiting {
			resolve(result)
		}
	}
}

// recent returns a tick that was handed out lately. It goes before whatever would
// hold up plain calls if the oracle were away.
func (o *oracle) recent(ctx context.Context) (kv.OracleTS, error) {
	if latest := o.latest.Load(); o.db.tasks.Now().Sub(latest.at) <= firstPatience {
		return latest.tick, nil
	}
	return o.tick(ctx)
}

// tick returns a tick above all that were handed out before the call.
func (o *oracle) tick(ctx context.Context) (kv.OracleTS, error) {
	tasks := o.db.tasks
	deadline := o.db.deadline(ctx)
	for why := "the system range did not answer"; ; {
		left := deadline.Sub(tasks.Now())
		if ended := o.db.ended(ctx, left); ended != nil {
			return 0, &stalledError{ErrUnavailable, "transactions and snapshots need the oracle: " + why, ended}
		}
		var result ticked
		done := tasks.NewSignal()
		o.waiting.Push(func(t ticked) {
			result = t
			done.Notify()
		}, 0)
		// A router that closes answers nobody, so look up now and then.
		if !done.Wait(ctx, min(left, 3*firstPatience)) {
			continue
		}
		if result.err == nil {
			return result.tick, nil
		}
		why = result.err.Error()
	}
}
