package rpc

import (
	"context"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// This file is a Client's own tasks: one that sends, and one for each stream that receives.

// send is the client's sender task. It dials when there is no stream, and sends the queued calls.
func (c *Client) send() {
	ctx := c.tasks.Context()
	defer c.close()
	var (
		frame    RequestFrame
		dialErr  error
		dialedAt time.Time
	)
	for c.wake.Wait(ctx, sched.Forever) {
		c.mu.Lock()
		l := c.link
		busy := l != nil && len(l.pending) > 0
		c.mu.Unlock()
		if l == nil {
			if dialErr == nil || c.tasks.Now().Sub(dialedAt) >= pauseAfter(dialErr) {
				l, dialErr = c.connect(ctx)
				dialedAt = c.tasks.Now()
			}
			if dialErr != nil {
				c.failQueue(dialErr)
				continue
			}
		}
		if busy {
			c.tasks.Yield() // callers woken by one frame of responses are about to call again
		}
		filled := c.nextFrame(l, &frame)
		if !filled {
			continue
		}
		frame.Seq++
		if err := l.Send(&frame); err != nil {
			l.Close() // the receiver task then fails its calls
		}
		clear(frame.Requests)
	}
}

func (c *Client) connect(ctx context.Context) (*link, error) {
	began := c.tasks.Now()
	c.mu.Lock()
	c.liveness.dialing(began)
	c.mu.Unlock()
	s, err := c.open(ctx, c.session)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.liveness.dialed(began, c.tasks.Now(), err)
	if err != nil {
		return nil, err
	}
	l := &link{Stream: s, pending: map[uint64]*call{}}
	c.link = l
	c.tasks.Go(func() { c.receive(l) })
	return l, nil
}

// receive is a link's receiver task.
func (c *Client) receive(l *link) {
	defer Watch(c.tasks.Context(), c.tasks, l, sched.Forever).Stop()
	for {
		var frame ResponseFrame
		if err := l.Recv(&frame); err != nil {
			c.drop(l, err)
			return
		}
		c.deliver(l, frame.Responses)
	}
}

// nextFrame fills the frame that is to be sent on l, and reports whether there is one.
func (c *Client) nextFrame(l *link, frame *RequestFrame) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue.dropAbandoned()
	haveCalls := len(c.queue.calls) > 0
	// Granted credit must be used or returned. An empty frame returns it.
	send := c.link == l && !l.awaitsCredit() && (haveCalls || l.credit.granted > 0)
	if send {
		now := c.tasks.Now()
		if haveCalls {
			c.liveness.expect(now)
		}
		l.fill(frame, &c.queue, now)
	}
	if len(c.queue.calls) > 0 && (c.link != l || !l.awaitsCredit()) {
		c.wake.Notify()
	}
	return send
}

func (c *Client) failQueue(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue.fail(cause)
}

// close fails the queued calls, and all later ones.
func (c *Client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.queue.fail(ErrStreamClosed)
}

func (c *Client) deliver(l *link, responses []api.Response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.tasks.Now()
	granted := l.deliver(responses, now)
	if granted {
		c.wake.Notify()
	}
	c.liveness.heard(now, len(l.pending) > 0 || l.awaitsCredit())
}

// drop gives up a link whose stream has failed.
func (c *Client) drop(l *link, cause error) {
	l.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = nil
	c.liveness.lost(c.tasks.Now())
	if len(c.queue.calls) > 0 {
		c.wake.Notify()
	}
	l.fail(fmt.Errorf("connection lost: %w", cause))
}
