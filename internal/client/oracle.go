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
	// reuseCredit rises with each call of Reusable, and falls with each reuse that has failed.
	reuseCredit atomic.Int64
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

const (
	// reusableFor is well within the least history that a range keeps.
	reusableFor = time.Second
	// A reuse that fails wastes more than one that works saves, so it costs as much credit as
	// several transactions earn. The bound on credit lets a change of workload show soon.
	failedReuseCost = 4
	maxReuseCredit  = 32
)

// Reusable returns the last timestamp that was fetched, if it is young, and reuse has mostly
// worked of late. It does not block.
func (o *Oracle) Reusable() (kv.OracleTS, bool) {
	latest := o.latest.Load()
	return latest.ts, o.addReuseCredit(1) > 0 && o.scope.Tasks.Now().Sub(latest.at) <= reusableFor
}

// NoteFailedReuse says that a read at a reused timestamp had to be made again.
func (o *Oracle) NoteFailedReuse() { o.addReuseCredit(-failedReuseCost) }

// addReuseCredit may lose a concurrent change, which a heuristic can bear.
func (o *Oracle) addReuseCredit(change int64) int64 {
	credit := min(max(o.reuseCredit.Load()+change, -maxReuseCredit), maxReuseCredit)
	o.reuseCredit.Store(credit)
	return credit
}

// Latest returns the last timestamp that was fetched, or zero. It does not block.
func (o *Oracle) Latest() kv.OracleTS { return o.latest.Load().ts }
