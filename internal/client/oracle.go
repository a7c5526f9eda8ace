package client

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// Oracle fetches timestamps from the system range, on one background task. Callers that
// wait together share a request and its timestamp. None joins a request that has been
// sent, because its timestamp must be issued after it asked.
type Oracle struct {
	scope   Scope
	fetch   func(context.Context) (kv.OracleTS, error)
	waiting *sched.Queue[func(kv.OracleTS, error)]
	latest  atomic.Pointer[fetched]
	// written is at least the oracle's part of the timestamp of each of the client's local writes.
	written atomic.Uint64
}

// fetched is a timestamp, and when it arrived.
type fetched struct {
	ts kv.OracleTS
	at time.Time
}

func startOracle(scope Scope, fetch func(context.Context) (kv.OracleTS, error)) *Oracle {
	o := &Oracle{scope: scope, fetch: fetch, waiting: sched.NewQueue[func(kv.OracleTS, error)](scope.Tasks)}
	o.latest.Store(&fetched{})
	scope.Tasks.Go(o.run)
	return o
}

func (o *Oracle) run() {
	tasks := o.scope.Tasks
	for ctx := tasks.Context(); ctx.Err() == nil; {
		batch := slices.Clone(o.waiting.Take(ctx, sched.Forever))
		brief, cancel := tasks.WithTimeout(ctx, BriefTimeout)
		ts, err := o.fetch(brief)
		cancel()
		if err == nil {
			o.latest.Store(&fetched{ts: ts, at: tasks.Now()})
		}
		for _, done := range batch {
			done(ts, err)
		}
	}
}

// NextAsync asks for a timestamp above all that were issued before the call, and does not
// block. The oracle's task calls done with it, or with the error of one try of BriefTimeout.
// Done must not block. It may never be called once the client has been closed.
func (o *Oracle) NextAsync(done func(kv.OracleTS, error)) { o.waiting.Push(done, 0) }

// Next returns a timestamp above all that were issued before the call.
func (o *Oracle) Next(ctx context.Context) (kv.OracleTS, error) {
	tasks := o.scope.Tasks
	deadline := o.scope.Deadline(ctx)
	why := "the system range did not answer"
	for {
		left := deadline.Sub(tasks.Now())
		if ended := o.scope.Ended(ctx, left); ended != nil {
			return 0, Unavailable("transactions and snapshots need the oracle: "+why, ended)
		}
		var result struct {
			ts  kv.OracleTS
			err error
		}
		done := tasks.NewSignal()
		o.NextAsync(func(ts kv.OracleTS, err error) {
			result.ts, result.err = ts, err
			done.Notify()
		})
		// A client that closes answers nobody, so the wait is bounded even with time left.
		if !done.Wait(ctx, min(left, 3*AttemptTimeout)) {
			continue
		}
		if result.err == nil || isTooManyClients(result.err) {
			return result.ts, result.err
		}
		why = result.err.Error()
	}
}

// Recent returns a timestamp that was issued within the last second or so. Its success shows
// that the oracle is up, so callers ask for it before they take locks or raise barriers,
// which would hold up plain calls for as long as the oracle was away.
func (o *Oracle) Recent(ctx context.Context) (kv.OracleTS, error) {
	if latest := o.latest.Load(); o.scope.Tasks.Now().Sub(latest.at) <= AttemptTimeout {
		return latest.ts, nil
	}
	return o.Next(ctx)
}

// reusableFor is well within the least history that a range keeps.
const reusableFor = time.Second

// Reusable returns the last timestamp that was fetched, if it is young, and above all that this
// client has written. It does not block.
func (o *Oracle) Reusable() (kv.OracleTS, bool) {
	latest := o.latest.Load()
	return latest.ts, uint64(latest.ts) > o.written.Load() && o.scope.Tasks.Now().Sub(latest.at) <= reusableFor
}

// noteWrite takes in a timestamp that is at least that of a local write of this client.
func (o *Oracle) noteWrite(ts kv.Timestamp) {
	for {
		old := o.written.Load()
		if uint64(ts.Oracle) <= old || o.written.CompareAndSwap(old, uint64(ts.Oracle)) {
			return
		}
	}
}

// Latest returns the last timestamp that was fetched, or zero. It does not block.
func (o *Oracle) Latest() kv.OracleTS { return o.latest.Load().ts }
