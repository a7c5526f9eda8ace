package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// This file fills the route cache and corrects it: from the system range's directory, and
// from a range's other members when its leader stops answering.
//
// A node that has frozen closes no connection, so its calls get neither an answer nor an
// error. Each connection tracks how long its node has been unresponsive, over all calls.
// Past a threshold, a call that waits there has the range's other members asked who
// leads, and leaves as soon as one names another node.
//
// Until then it keeps its place. Suspicion alone repeats no request and puts no write in
// doubt, so a node that is only overloaded, or far away, loses nothing by it.

const (
	// suspectGuessAfter replaces rpc.SuspectAfter for a node that nobody has said leads.
	suspectGuessAfter = 50 * time.Millisecond
	probeInterval     = 50 * time.Millisecond
)

func suspectAfter(leaderReported bool) time.Duration {
	if leaderReported {
		return rpc.SuspectAfter
	}
	return suspectGuessAfter
}

// RangeSpan returns the span of a target's range, as far as it is known.
func (c *Client) RangeSpan(ctx context.Context, t api.Target) (kv.Span, error) {
	if r := c.routes.find(t); r != nil {
		return r.desc.Span, nil
	}
	var span kv.Span
	err := c.Retry(ctx, func(ctx context.Context) error {
		if err := c.locate(ctx, t, c.Timeout); err != nil {
			return err
		}
		r := c.routes.find(t)
		if r == nil {
			return &api.Hint{Reason: "the directory has no range for key " + kv.Quote(t.Key)}
		}
		span = r.desc.Span
		return nil
	})
	return span, err
}

// locate tries once to find a route for a target that has none.
func (c *Client) locate(ctx context.Context, t api.Target, left time.Duration) error {
	ctx, cancel := c.Tasks.WithTimeout(ctx, left)
	defer cancel()
	if t.System {
		c.conns.rediscover(ctx)
		return errors.New("no node has said where the system range is")
	}
	if err := c.lookupTurn.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("the system range did not answer: %w", err)
	}
	defer c.lookupTurn.Release(1)
	if c.routes.find(t) != nil {
		return nil
	}
	return c.lookup(ctx, t)
}

// lookup reads the directory into the cache, from a target's range on.
func (c *Client) lookup(ctx context.Context, t api.Target) error {
	hint, err := Invoke(ctx, c, SystemRange, api.Lookup, api.LookupRequest{Key: t.Key, Before: t.Before})
	c.routes.learn(&hint)
	return err
}

// refresh asks the directory about a route that keeps failing. It does so in the
// background, since the route may be right and the system range down.
func (c *Client) refresh(r *route, t api.Target) {
	if !r.refreshing.CompareAndSwap(false, true) {
		return
	}
	t.Key = bytes.Clone(t.Key)
	c.Background(BriefTimeout, func(ctx context.Context) {
		defer r.refreshing.Store(false)
		if t.System {
			c.conns.rediscover(ctx)
		} else {
			_ = c.lookup(ctx, t) // the caller's retries lead here again
		}
		sched.Sleep(ctx, c.Tasks, maxBackoff)
	})
}

// Suspect spares calls the wait for a node that is known to have fallen silent. It does not block.
func (c *Client) Suspect(node kv.NodeID) { c.conns.to(node).Suspect(rpc.SuspectAfter) }

// shouldLeave reports whether an attempt at an unresponsive node should go elsewhere.
// If that is not known, it starts finding out.
func (c *Client) shouldLeave(r *route, t api.Target, suspect kv.NodeID) bool {
	if r.ledByOther(suspect) || c.routes.find(t) != r {
		return true
	}
	c.probe(r, t, suspect)
	return false
}

// probe asks a range's other members who leads it, or if none has the range, the directory.
// It runs in the background, so that what it learns outlasts a call with a short deadline.
func (c *Client) probe(r *route, t api.Target, suspect kv.NodeID) {
	if !r.probing.CompareAndSwap(false, true) {
		return
	}
	t.Key = bytes.Clone(t.Key)
	c.Tasks.Go(func() {
		defer r.probing.Store(false)
		ctx := c.Tasks.Context()
		members := r.desc.Members
		present := make([]bool, len(members))
		_ = sched.Each(c.Tasks, len(members), len(members), func(i int) error {
			if members[i].Node == suspect {
				return nil
			}
			// A member that fails to answer reads as one without the range.
			view, _ := InvokeNode(ctx, c, members[i].Node, api.Inspect, r.desc.ID)
			present[i] = view.Present
			r.learnLeader(view.Leader, view.Term)
			return nil
		})
		if !slices.Contains(present, true) {
			c.refresh(r, t)
		}
		sched.Sleep(ctx, c.Tasks, probeInterval)
	})
}
