package rpc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// SharedCall is one call whose response serves all who asked for it before it was sent. So the
// node answers it after each of them has asked. Each of them must await it, exactly once.
type SharedCall struct {
	client *Client
	call   call
	// holders counts the callers that have not given it up. Client.mu guards it.
	holders int

	// ended is set, under mu, once the call has its response or error.
	ended   atomic.Bool
	mu      sync.Mutex
	waiters []sched.Signal
}

// sharedKey is the whole request of a SharedCall.
type sharedKey struct {
	op api.Op
	id kv.RangeID
}

// Share queues a request that is only an operation and a range, or joins the same request if
// that is still queued. It does not wait.
func (c *Client) Share(op api.Op, id kv.RangeID) *SharedCall {
	key := sharedKey{op, id}
	c.mu.Lock()
	s := c.queue.shared[key]
	first := false
	if s == nil {
		s = &SharedCall{client: c}
		s.call.request = api.Request{Op: op, Range: id}
		s.call.shared = s
		first = c.enqueue(&s.call)
	}
	s.holders++
	c.mu.Unlock()
	if first {
		c.wake.Notify()
	}
	return s
}

// Ended reports whether Await would return at once.
func (s *SharedCall) Ended() bool { return s.ended.Load() }

// Await returns the call's response, or gives up after timeout.
func (s *SharedCall) Await(ctx context.Context, timeout time.Duration) (api.Response, error) {
	if !s.Ended() && timeout > 0 {
		ended := s.client.tasks.NewSignal()
		s.notifyWhenEnded(ended)
		ended.Wait(ctx, timeout)
	}
	if s.Ended() {
		return s.call.response, s.call.err
	}
	return s.giveUp()
}

// giveUp leaves the call to its other holders, or abandons it if there are none.
func (s *SharedCall) giveUp() (api.Response, error) {
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	s.holders--
	if s.holders > 0 && !s.call.finished {
		return api.Response{}, c.whyUnanswered(&s.call)
	}
	return c.abandon(&s.call)
}

func (s *SharedCall) notifyWhenEnded(waiter sched.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Ended() {
		waiter.Notify()
	} else {
		s.waiters = append(s.waiters, waiter)
	}
}

func (s *SharedCall) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended.Store(true)
	for _, waiter := range s.waiters {
		waiter.Notify()
	}
	s.waiters = nil
}

// awaitWithCompanion is the first part of the wait for a call that has a companion. It reports
// whether the call has ended. After the timeout, the call no longer waits for its companion.
func (c *Client) awaitWithCompanion(ctx context.Context, k *call, timeout time.Duration) bool {
	if k.done.Wait(ctx, timeout) {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	k.companion = nil
	if k.finished {
		// The companion may still notify the old signal, which must not pass for a later call's.
		k.done = c.tasks.NewSignal()
	}
	return k.finished
}
