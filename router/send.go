package router

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/rpc"
)

// A call is a series of attempts, and only its latest attempt is believed. That
// is sound because an earlier one can no longer take effect once a later one has
// been answered:
//
//   - If both went to one node, the session kept them in order, or dropped the first.
//   - Otherwise the range's term or generation has changed in between, and the
//     earlier attempt names the old one. It is in the log already, or is refused.
//
// So an attempt may be given up at any moment. failover.go says when that is done early.

const (
	// firstPatience is how long an attempt waits before another is made. It doubles
	// each time, so that retries do not feed an overload.
	firstPatience = time.Second
	maxPatience   = 4 * time.Second
	maxPause      = 100 * time.Millisecond
)

// call is what send needs to know of an operation.
type call struct {
	Target
	changes bool
	// resumed is set if an earlier call for the same write ended in doubt.
	resumed  bool
	patience time.Duration
	// rank, if set, is given the place among claims that the call earns by waiting.
	rank *kv.Priority
}

// progress is how far a call has got.
type progress struct {
	deadline time.Time
	attempts int
	// doubt is set once an attempt may have taken effect. Nothing clears it.
	doubt bool
	where *kv.Descriptor
	node  NodeID // of the attempt that why is about
	why   error
	busy  string // what the last attempt waited for
}

func (p *progress) delayed(c call, response api.Response) {
	var delay api.Delay
	_ = wire.Unmarshal(response.Body, &delay) // it is only advice
	p.busy = delay.Reason
	if c.rank != nil && *c.rank == 0 {
		*c.rank = delay.Priority
	}
}

// send makes attempts until one has a final answer. Build makes each one's
// request, given its route and whether an earlier attempt is in doubt.
func (db *DB) send(ctx context.Context, c call, build func(route api.Route, doubt bool) api.Request) (api.Response, error) {
	deadline := db.deadline(ctx)
	p := progress{deadline: deadline, doubt: c.resumed}
	for patience := max(c.patience, firstPatience); ; p.attempts++ {
		left := deadline.Sub(db.tasks.Now())
		if ended := db.ended(ctx, left); ended != nil {
			return api.Response{}, p.failure(c, db.links, ended)
		}
		r := db.routes.find(c.Target)
		if r == nil {
			p.where, p.why = nil, db.locate(ctx, c.Target, left)
			db.pause(ctx, &p)
			continue
		}
		route, reported := r.get()
		request := build(route, p.doubt)
		request.Range, request.Generation, request.Term = route.Desc.ID, route.Desc.Generation, route.Term
		response, err := db.links.client(route.Leader).CallWithin(ctx, request, rpc.Wait{
			Timeout: patience, Limit: left, SuspectAfter: suspectAfter(reported),
			GiveUp: func() bool { return db.superseded(r, c.Target, route.Leader) },
		})
		p.where = route.Desc
		if err == nil && response.Code == api.Busy { // the node has done the waiting
			p.delayed(c, response)
			p.attempts--
			continue
		}
		if errors.Is(err, rpc.ErrOverloaded) {
			p.busy = fmt.Sprintf("node %d: %v", route.Leader, err)
			continue
		}
		if err == nil && response.Code != api.Redirect && response.Code != api.Unknown {
			if !response.MaxWriteTS.IsZero() {
				r.learn(api.Route{MaxWriteTS: response.MaxWriteTS})
			}
			return response, response.Err()
		}

		if db.ended(ctx, deadline.Sub(db.tasks.Now())) == nil { // or the node may only have needed more time
			r.passOver(route.Leader)
		}
		if err == nil {
			hint := decodeHint(response)
			db.routes.learn(hint)
			p.doubt, err = p.doubt || response.Code == api.Unknown, hint
		} else if !errors.Is(err, rpc.ErrNotSent) {
			// No leader takes a write that names no term.
			p.doubt = p.doubt || request.Op != api.OpWrite || request.Term != 0
			patience = max(patience, min(2*patience, maxPatience))
		}
		p.failed(route.Leader, err, left)
		if p.attempts >= 2 {
			db.refresh(r, c.Target)
		}
		db.pause(ctx, &p)
	}
}

// deadline returns when a call that begins now must end.
func (db *DB) deadline(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline
	}
	return db.tasks.Now().Add(db.timeout)
}

func (db *DB) ended(ctx context.Context, left time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if db.tasks.Context().Err() != nil {
		return ErrClosed
	}
	if left <= 0 {
		return context.DeadlineExceeded
	}
	return nil
}

// pause backs off, except after the first attempts, which a stale route explains.
func (db *DB) pause(ctx context.Context, p *progress) {
	if n := p.attempts - 2; n >= 0 {
		sched.Sleep(ctx, db.tasks, min(db.backoff(n), p.deadline.Sub(db.tasks.Now())))
	}
}

// backoff returns how long to wait after n+1 failures in a row.
func (db *DB) backoff(n int) time.Duration {
	d := min(time.Millisecond<<min(n, 10), maxPause)
	return d/2 + time.Duration(db.tasks.Uint64()%uint64(d/2))
}

// locate finds a route for a target that has none.
func (db *DB) locate(ctx context.Context, t Target, left time.Duration) error {
	ctx, cancel := db.tasks.WithTimeout(ctx, left)
	defer cancel()
	if t.System {
		db.links.rediscover(ctx)
		return errors.New("no node has said where the system range is")
	}
	if err := db.routes.lookups.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("the system range did not answer: %w", err)
	}
	defer db.routes.lookups.Release(1)
	if db.routes.find(t) != nil {
		return nil
	}
	return db.lookup(ctx, t)
}

func (db *DB) lookup(ctx context.Context, t Target) error {
	hint, err := Invoke(ctx, db, Target{System: true}, api.Lookup, api.LookupRequest{Key: t.Key, Before: t.Before})
	db.routes.learn(&hint)
	return err
}

// refresh asks the directory about a route that keeps failing. It does so in the
// background, since the route may be right and the system range down.
func (db *DB) refresh(r *route, t Target) {
	if r.refreshing.Swap(true) {
		return
	}
	t.Key = append([]byte(nil), t.Key...)
	db.tasks.Go(func() {
		defer r.refreshing.Store(false)
		ctx, cancel := db.tasks.WithTimeout(db.tasks.Context(), 2*firstPatience)
		defer cancel()
		if t.System {
			db.links.rediscover(ctx)
		} else {
			_ = db.lookup(ctx, t) // the caller's retries lead here again
		}
		sched.Sleep(ctx, db.tasks, maxPause)
	})
}

// Invoke calls a method of a range, with retries. It is for shardd's own nodes.
func Invoke[Q, R any](ctx context.Context, db *DB, t Target, m api.Method[Q, R], q Q) (r R, err error) {
	request := api.Request{Op: m.Op, Key: t.Key, Body: wire.Marshal(&q)}
	response, err := db.send(ctx, call{Target: t, changes: m.Changes, patience: m.Timeout}, func(api.Route, bool) api.Request { return request })
	if err == nil {
		err = wire.Unmarshal(response.Body, &r)
	}
	return r, err
}
