package rpc

import (
	"context"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// Conn is a node's end of one stream of calls. Serve receives on its caller's task, and starts
// another that sends the responses.
type Conn struct {
	session SessionID
	// isClient is unset if the stream is from a node of the cluster.
	isClient bool
	caller   *Caller
	ctx      context.Context
	cancel   context.CancelCauseFunc

	// These are shared by all streams of the node. A frame that comes with credit draws on
	// largeFrames, and any other on smallFrames.
	tasks                    *sched.Group
	sessions                 *sessionTable
	callers                  *callerDirectory
	admission                *admission
	traffic                  *trafficCounter
	smallFrames, largeFrames *sched.Budget

	outbox     *outbox
	slots      *sched.Budget // one for each call whose response is not yet sent
	heartbeats heartbeats
}

// Close unregisters the stream. A session ends when its last stream is closed.
func (c *Conn) Close() {
	c.cancel(nil)
	c.outbox.close()
	c.sessions.removeStream(c.session, c.isClient)
}

// Serve takes calls from the stream until it fails.
func (c *Conn) Serve(stream Stream) error {
	c.caller.identify(stream)
	unlist := c.callers.add(c.caller)
	defer unlist()
	c.tasks.Go(func() { c.sendResponses(stream) })
	for {
		var frame RequestFrame
		err := stream.Recv(&frame)
		if err != nil {
			return err
		}
		if frame.Asks > 0 {
			err = c.serveWithCredit(stream, frame.Asks)
		} else {
			err = c.serveFrame(stream, &frame, c.smallFrames, 0)
		}
		if err != nil {
			return err
		}
	}
}

// serveWithCredit grants the credit that a client has asked for, and serves the frame that uses it.
func (c *Conn) serveWithCredit(stream Stream, size int) error {
	if err := c.grantCredit(size); err != nil {
		return err
	}
	c.heartbeats.expect(1) // a large frame may take long to arrive
	defer c.heartbeats.answered(1)
	var frame RequestFrame
	watchdog := Watch(c.ctx, c.tasks, stream, creditTimeout)
	err := stream.Recv(&frame)
	watchdog.Stop()
	if err != nil {
		c.largeFrames.Release(size)
		return err
	}
	return c.serveFrame(stream, &frame, c.largeFrames, size)
}

// grantCredit waits until the node can take a frame of some size, and tells the client.
func (c *Conn) grantCredit(size int) error {
	done := c.tasks.NewSignal()
	defer done.Notify()
	c.tasks.Go(func() {
		for !done.Wait(c.ctx, creditNoticeInterval) && c.ctx.Err() == nil {
			c.outbox.notifyIfIdle(codeCreditPending)
		}
	})
	if err := c.largeFrames.Acquire(c.ctx, size); err != nil {
		return err
	}
	c.outbox.notify(api.Response{Code: codeCreditGranted})
	return nil
}

// serveFrame admits a frame's calls and dispatches them. The credit argument is how much has
// already been taken from the budget for this frame.
func (c *Conn) serveFrame(stream Stream, frame *RequestFrame, budget *sched.Budget, credit int) error {
	arrived := c.tasks.Now().Sub(c.traffic.began)
	calls := make([]Call, len(frame.Requests))
	size := 0
	for i, request := range frame.Requests {
		calls[i] = Call{Request: request, conn: c, budget: budget, arrived: arrived}
		size += request.Size()
	}
	c.heartbeats.expect(len(calls))
	if credit > 0 {
		budget.Release(credit - size)
	} else if err := budget.Acquire(c.ctx, size); err != nil {
		return err
	}
	handled := c.sessions.dispatch(c.session, frame.Seq, calls, fromClient(stream))
	if !handled {
		c.heartbeats.answered(len(calls))
		budget.Release(size)
		return nil
	}
	// This wait comes last, so that no stream waits while it holds a part of a shared budget.
	return c.slots.Acquire(c.ctx, len(calls))
}

// sendResponses is the stream's sender task.
func (c *Conn) sendResponses(stream Stream) {
	defer c.cancel(nil)
	defer stream.Close()
	var batch replies
	for c.ctx.Err() == nil {
		batch = c.outbox.take(c.ctx, batch)
		for first := 0; first < len(batch.responses); {
			end := first + frameLen(batch.responses[first:], (*api.Response).Size)
			if c.sendFrame(stream, replies{batch.responses[first:end], batch.origins[first:end]}) != nil {
				return
			}
			first = end
		}
	}
}

// sendFrame sends one frame, and releases the memory and the call slots of its responses.
func (c *Conn) sendFrame(stream Stream, frame replies) error {
	size, calls := 0, 0
	for i := range frame.responses {
		size += frame.responses[i].Size()
		if frame.origins[i].isCall {
			calls++
		}
	}
	c.traffic.count(frame, c.tasks.Now())
	if err := stream.Send(&ResponseFrame{frame.responses}); err != nil {
		return err
	}
	// The transport buffers one frame of any size without blocking. An empty frame after a large
	// one blocks until the large one has left, so its memory is not counted as free too soon.
	if size > freeBytes {
		if err := stream.Send(&ResponseFrame{}); err != nil {
			return err
		}
	}
	c.outbox.sent(size)
	c.heartbeats.answered(calls)
	c.slots.Release(calls)
	clear(frame.responses)
	return nil
}
