package client

import (
	"bytes"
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
// So an attempt may be given up at any moment. locate.go says when that is done early.

// immediateAttempts is how many failures a stale route explains. Backoff begins after them.
const immediateAttempts = 2

// operation is what send needs to know of a call.
type operation struct {
	target api.Target
	// changes is set if an attempt without an answer leaves the outcome unknown.
	changes bool
	// inDoubt is set if an earlier call for the same write may have taken effect.
	inDoubt bool
	// past is set for a read that need only be true at its ReadTS.
	past bool
	// timeout is how long one attempt may take, if longer than AttemptTimeout.
	timeout time.Duration
	// priority, if set, receives the place among claims that the call earns by waiting.
	priority *kv.Priority
	// waited, if set, runs each time that a leader has kept the call waiting for other callers.
	waited func()
}

// writeHooks has what the caller of a write runs between its attempts. Either may be nil.
type writeHooks struct {
	prepare func(kv.Span)
	waited  func()
}

// Read sends a request that changes nothing to the leader of a range, with retries.
// Build makes each attempt's request, for the route that the attempt takes.
func (c *Client) Read(ctx context.Context, t api.Target, build func(api.Route) api.Request) (api.Response, error) {
	return c.send(ctx, operation{target: t}, func(route api.Route, _ bool) api.Request { return build(route) })
}

// ReadPast is Read for a request that need only be true at its ReadTS. Its response may not say
// that a key has been superseded since.
func (c *Client) ReadPast(ctx context.Context, t api.Target, build func(api.Route) api.Request) (api.Response, error) {
	return c.send(ctx, operation{target: t, past: true}, func(route api.Route, _ bool) api.Request { return build(route) })
}

// Write sends w to the leader of its key's range, with retries. Prepare, if given, runs
// before each attempt, and may adapt w to the span of the range that the attempt goes to.
//
// A write that meets a waiting lock takes its turn in that lock's queue, and so cannot starve.
func (c *Client) Write(ctx context.Context, w *kv.Write, prepare func(kv.Span)) (api.Response, error) {
	return c.write(ctx, w, writeHooks{prepare: prepare})
}

// WriteContended is Write for a caller that acts on contention. Waited runs each time that a
// leader has kept w waiting for another transaction, and not for a retry of any other cause.
func (c *Client) WriteContended(ctx context.Context, w *kv.Write, waited func()) (api.Response, error) {
	return c.write(ctx, w, writeHooks{waited: waited})
}

func (c *Client) write(ctx context.Context, w *kv.Write, hooks writeHooks) (api.Response, error) {
	committer, inTxn := ctx.Value(committerKey{}).(Committer)
	response, err := c.sendWrite(ctx, w, hooks, committer)
	if err != nil || response.Code != api.Locked {
		return response, err
	}
	if inTxn {
		return api.Response{}, &LockedError{bytes.Clone(response.Body)}
	}
	return writeInTurn(ctx, c, w, hooks, response)
}

// sendWrite is Write, short of waiting for locks.
func (c *Client) sendWrite(ctx context.Context, w *kv.Write, hooks writeHooks, by Committer) (api.Response, error) {
	op := operation{
		target:   api.Target{Key: w.Key},
		changes:  w.Kind.DeduplicatesRetries() || w.Kind.MayCommit() || w.Kind == kv.Renew,
		inDoubt:  w.Retry,
		priority: &w.Priority,
		waited:   hooks.waited,
	}
	ordered := w.Kind == kv.LastAgentCommit || (by.Ordered && w.Kind == kv.OnePhaseCommit)
	return c.send(ctx, op, func(route api.Route, inDoubt bool) api.Request {
		w.Retry = inDoubt
		if !inDoubt {
			w.Since = route.MaxWriteTS
		}
		if hooks.prepare != nil {
			hooks.prepare(route.Desc.Span)
		}
		return api.Request{Op: api.OpWrite, Owner: by.owner(), Ordered: ordered, Body: w.Encode()}
	})
}

// send makes attempts until one has a final answer. Build makes each one's
// request, given its route and whether an earlier attempt is in doubt.
func (c *Client) send(ctx context.Context, op operation, build func(route api.Route, inDoubt bool) api.Request) (api.Response, error) {
	p := progress{deadline: c.Deadline(ctx), inDoubt: op.inDoubt}
	timeout := max(op.timeout, AttemptTimeout)
	for ; ; p.attempts++ {
		left := p.deadline.Sub(c.Tasks.Now())
		if ended := c.Ended(ctx, left); ended != nil {
			return api.Response{}, p.explain(op, c.conns, ended)
		}
		r := c.routes.find(op.target)
		if r == nil {
			p.desc = nil
			p.lastErr = c.locate(ctx, op.target, left)
			if isTooManyClients(p.lastErr) && !p.outcomeUnknown(op) {
				return api.Response{}, p.lastErr
			}
			c.pause(ctx, &p)
			continue
		}
		route, reported := r.get()
		request := build(route, p.inDoubt)
		request.Range, request.Generation, request.Term = route.Desc.ID, route.Desc.Generation, route.Term
		response, err := c.attempt(ctx, op, r, route, request, p.unconfirmed, rpc.Wait{
			Timeout: timeout, Limit: left, SuspectAfter: suspectAfter(reported),
			GiveUp: func() bool { return c.shouldLeave(r, op.target, route.Leader) },
		})
		p.desc = route.Desc
		if errors.Is(err, errUnconfirmed) {
			p.unconfirmed = true
			p.noteFailure(route.Leader, err, left)
			p.attempts--
			continue
		}
		if err == nil && response.Code == api.Busy {
			// The node has done the waiting, so this is no failure and needs no backoff.
			p.noteBusy(op, response)
			p.attempts--
			continue
		}
		if errors.Is(err, rpc.ErrOverloaded) {
			p.waitingFor = fmt.Sprintf("node %d: %v", route.Leader, err)
			continue
		}
		if err == nil && response.Code != api.Redirect && response.Code != api.Unknown {
			if !response.MaxWriteTS.IsZero() {
				r.learn(api.Route{MaxWriteTS: response.MaxWriteTS})
			}
			return response, response.Err()
		}

		// If the call's own time ran out, the node may well be the leader still.
		if c.Ended(ctx, p.deadline.Sub(c.Tasks.Now())) == nil {
			r.tryNextAfter(route.Leader)
		}
		if err == nil {
			hint := decodeHint(response)
			c.routes.learn(hint)
			p.inDoubt = p.inDoubt || response.Code == api.Unknown
			err = hint
		} else if !errors.Is(err, rpc.ErrNotSent) {
			// No leader takes a write that names no term.
			p.inDoubt = p.inDoubt || request.Op != api.OpWrite || request.Term != 0
			timeout = max(timeout, min(2*timeout, maxAttemptTimeout))
		}
		p.noteFailure(route.Leader, err, left)
		if refusal := p.noteTooManyClients(op, r, c.conns, err); refusal != nil {
			return api.Response{}, refusal
		}
		if p.attempts >= immediateAttempts {
			c.refresh(r, op.target)
		}
		c.pause(ctx, &p)
	}
}

// attempt sends a request to a route's leader, once. With noWitnesses, the leader confirms a read itself.
func (c *Client) attempt(ctx context.Context, op operation, r *route, route api.Route, request api.Request, noWitnesses bool, wait rpc.Wait) (api.Response, error) {
	if noWitnesses || !request.Op.Info().Witnessable {
		return c.conns.to(route.Leader).CallWithin(ctx, request, wait)
	}
	known := r.confirmed.Load()
	if op.past && known != nil && request.ReadTS <= known.through {
		response, err := c.witnesses.callConfirmed(ctx, route.Leader, known.term, request, wait)
		if errors.Is(err, errUnconfirmed) {
			r.confirmed.Store(nil)
		}
		return response, err
	}
	issued := c.Oracle.Latest()
	response, err := c.witnesses.call(ctx, route, request, wait)
	if response.Term != 0 && (known == nil || known.term != response.Term || known.through < issued) {
		r.confirmed.Store(&confirmation{term: response.Term, through: issued})
	}
	return response, err
}

// pause backs off before a call's next attempt.
func (c *Client) pause(ctx context.Context, p *progress) {
	if n := p.attempts - immediateAttempts; n >= 0 {
		sched.Sleep(ctx, c.Tasks, min(c.Backoff(n), p.deadline.Sub(c.Tasks.Now())))
	}
}

// progress is how far a call has got. Only the call's own goroutine uses it.
type progress struct {
	deadline time.Time
	attempts int
	// inDoubt is set once an attempt may have taken effect. Nothing clears it.
	inDoubt bool
	// unconfirmed is set once witnesses have failed the call. Its leaders then confirm it.
	unconfirmed bool
	// desc is the range of the last attempt, or nil if no route was found.
	desc *kv.Descriptor
	// lastErr is why the attempt at lastNode failed, or why no route was found.
	lastErr  error
	lastNode kv.NodeID
	// waitingFor is what held up the last attempt at a live node, if anything did.
	waitingFor string
	// turnedAway counts the attempts that a node refused because it had too many clients.
	turnedAway int
}

// outcomeUnknown reports whether the call, if it ended now, might have changed something.
func (p *progress) outcomeUnknown(op operation) bool { return op.changes && p.inDoubt }

// noteTooManyClients returns the error with which to end a call that full nodes keep turning
// away, or nil if the call should go on. It goes on until every member has had a chance to
// name another leader, and for as long as its outcome is unknown.
func (p *progress) noteTooManyClients(op operation, r *route, conns *connections, err error) error {
	if !errors.Is(err, rpc.ErrTooManyClients) {
		return nil
	}
	p.turnedAway++
	if p.turnedAway <= len(r.desc.Members) || p.outcomeUnknown(op) {
		return nil
	}
	dial, ok := errors.AsType[*dialError](err)
	if !ok || (!r.ledBy(p.lastNode) && !conns.allAtClientLimit(r.desc)) {
		return nil
	}
	return fmt.Errorf("node %d: %w", p.lastNode, dial.cause)
}

// noteBusy records what a node made the call wait for.
func (p *progress) noteBusy(op operation, response api.Response) {
	var delay api.Delay
	_ = wire.Unmarshal(response.Body, &delay) // it is only advice
	p.waitingFor = delay.Reason
	if op.priority != nil && *op.priority == 0 {
		*op.priority = delay.Priority
	}
	if op.waited != nil && delay.Contended {
		op.waited()
	}
}
