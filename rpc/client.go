package rpc

import (
	"context"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// redialPause is how long calls fail at once after a dial has failed.
	redialPause = 20 * time.Millisecond
	// deadSilence is how long a stream must have made no progress for a timed-out call to close
	// it.
	deadSilence = 3 * time.Second
	// maxExtension is how far past its timeout a call waits for a node that is answering others.
	maxExtension = 3 * time.Second
	// A call to an unresponsive node polls Wait.GiveUp at intervals that grow from minPoll to
	// maxPoll.
	minPoll, maxPoll = 10 * time.Millisecond, 50 * time.Millisecond
	// companionPatience is the longest that a response is kept from its caller for a companion.
	companionPatience = 10 * time.Millisecond
)

// Client makes calls to one node, over one stream that it reopens as needed.
// Calls that wait at the same moment share a frame. Each caller waits for its
// own call, which is what bounds the queue. It is safe for concurrent use, and the methods in
// this file run on their callers' tasks.
type Client struct {
	tasks   *sched.Group
	open    func(context.Context, SessionID) (Stream, error)
	session SessionID
	wake    sched.Signal // wakes the sender task
	spare   sync.Pool    // of finished calls

	mu       sync.Mutex
	queue    callQueue
	link     *link // nil while there is no stream
	lastTag  uint64
	closed   bool
	liveness liveness
}

// NewClient returns a client that lives as long as tasks, and connects with open.
func NewClient(tasks *sched.Group, open func(context.Context, SessionID) (Stream, error)) *Client {
	c := &Client{tasks: tasks, open: open, session: SessionID(tasks.Uint64()), wake: tasks.NewSignal()}
	tasks.Go(c.send)
	return c
}

// Call sends a request and waits for its response, whose body shares a buffer
// with others. The request's body must not be changed afterwards.
func (c *Client) Call(ctx context.Context, request api.Request, timeout time.Duration) (api.Response, error) {
	return c.CallWithin(ctx, request, Wait{Timeout: timeout, Limit: timeout})
}

// Wait says how long a call waits for its response.
type Wait struct {
	// A call waits for Timeout. While the node is answering other calls it waits longer, up to
	// Limit, since a retry would only add to the overload.
	Timeout, Limit time.Duration
	// GiveUp, if set, is polled once the node has been unresponsive for SuspectAfter, and ends
	// the call early by returning true. That period may have begun before the call did.
	GiveUp       func() bool
	SuspectAfter time.Duration
	// Companion, if set, is a call that the caller will await next. The caller is woken once for
	// both, unless they take longer than a few milliseconds, or this one fails or is redirected.
	Companion *SharedCall
}

// CallWithin is Call with a wait that depends on how the node is doing.
func (c *Client) CallWithin(ctx context.Context, request api.Request, w Wait) (api.Response, error) {
	k, unresponsive := c.start(request, w.Companion)
	ended := false
	if w.Companion != nil {
		patience := max(min(companionPatience, w.Timeout, w.Limit, w.SuspectAfter-unresponsive), 0)
		ended = c.awaitWithCompanion(ctx, k, patience)
		w.Timeout -= patience
		w.Limit -= patience
		unresponsive += patience // an upper bound, which await measures again before it acts
	}
	if !ended && !c.await(ctx, k, w, unresponsive) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.abandon(k)
	}
	response, err := k.response, k.err
	if err == nil { // the sender task no longer refers to k, so it can be reused
		*k = call{key: k.key, done: k.done}
		c.spare.Put(k)
	}
	return response, err
}

// start queues a call. It also returns how long the node has been unresponsive.
func (c *Client) start(request api.Request, companion *SharedCall) (*call, time.Duration) {
	k, _ := c.spare.Get().(*call)
	if k == nil {
		k = &call{done: c.tasks.NewSignal()}
	}
	k.request = request
	k.companion = companion
	if len(request.Key) > 0 {
		k.key = append(k.key[:0], request.Key...)
		k.request.Key = k.key
	}

	now := c.tasks.Now()
	c.mu.Lock()
	first := c.enqueue(k)
	unresponsive := c.unresponsive(now)
	c.mu.Unlock()
	if first {
		c.wake.Notify()
	}
	return k, unresponsive
}

// enqueue reports whether the sender task must be woken. The caller holds c.mu.
func (c *Client) enqueue(k *call) (first bool) {
	if c.closed {
		k.finish(api.Response{}, notSent{ErrStreamClosed})
		return false
	}
	c.lastTag++
	k.request.Tag = c.lastTag
	c.queue.add(k)
	return len(c.queue.calls) == 1
}

// await waits for a call, and reports whether it finished before it had to be given up. The last
// argument is how long the node had been unresponsive when the call was made.
func (c *Client) await(ctx context.Context, k *call, w Wait, unresponsive time.Duration) bool {
	untilLimit := w.Limit
	untilTimeout := min(w.Timeout, w.Limit)
	untilCheck := w.SuspectAfter - unresponsive // when to consider polling w.GiveUp
	poll := minPoll
	for {
		wait := untilTimeout
		if w.GiveUp != nil {
			wait = min(untilTimeout, max(untilCheck, 0))
		}
		if k.done.Wait(ctx, wait) {
			return true
		}
		untilLimit -= wait
		untilTimeout -= wait
		if untilTimeout <= 0 {
			untilTimeout = c.extension(k, w.Timeout, untilLimit)
		}
		if untilTimeout <= 0 || ctx.Err() != nil {
			return false
		}
		c.mu.Lock()
		unresponsive = c.unresponsive(c.tasks.Now())
		c.mu.Unlock()
		switch {
		case w.GiveUp == nil || unresponsive < w.SuspectAfter/2:
			// The node is only busy. Thousands of calls may be waiting, so they check seldom.
			untilCheck = 2*SuspectAfter - unresponsive
		case unresponsive < w.SuspectAfter:
			untilCheck = w.SuspectAfter - unresponsive
		default:
			if w.GiveUp() {
				return false
			}
			untilCheck = poll
			poll = min(2*poll, maxPoll)
		}
	}
}

// extension returns how much longer a call that has timed out should wait, up to left. A call is
// extended only while the node is answering others.
func (c *Client) extension(k *call, timeout, left time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.finished || c.link == nil {
		return 0
	}
	now := c.tasks.Now()
	untilNodeIsSilent := c.link.lastReceived.Add(timeout).Sub(now)
	if k.link == nil {
		// A queued call gives up one timeout early. If it were sent at the last moment, its
		// outcome would be unknown.
		return min(untilNodeIsSilent, left-timeout)
	}
	untilDue := k.sentAt.Add(timeout).Sub(now)
	return min(max(untilDue, min(untilNodeIsSilent, untilDue+maxExtension)), left)
}

// abandon gives up a call, and returns its response if that has come meanwhile. The caller
// holds c.mu.
func (c *Client) abandon(k *call) (api.Response, error) {
	if k.finished {
		return k.response, k.err
	}
	k.finished = true
	now := c.tasks.Now()
	current := c.link
	if current != nil && since(current.waitingSince, now) > deadSilence {
		current.Close()
	}
	if k.link != nil {
		delete(k.link.pending, k.request.Tag)
		return api.Response{}, c.whyUnanswered(k)
	}
	c.queue.abandon(k)
	if current != nil && current.awaitsCredit() && now.Sub(current.lastReceived) < 4*creditNoticeInterval {
		return api.Response{}, notSent{ErrOverloaded}
	}
	return api.Response{}, notSent{c.whyUnanswered(k)}
}

// whyUnanswered returns the error of a call that is given up. The caller holds c.mu.
func (c *Client) whyUnanswered(k *call) error {
	silence := c.liveness.silence(c.tasks.Now())
	switch {
	case silence >= SuspectAfter:
		return silentFor(silence)
	case k.delay != "":
		return k.delay
	case k.link != nil && k.link.lastReceived.Sub(k.sentAt) >= heartbeatInterval:
		return errBehind
	default:
		return ErrNoAnswer
	}
}

// Suspect records that the node has been silent on some other stream. The next frame from the
// node clears the suspicion.
func (c *Client) Suspect(silence time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.liveness.suspect(c.tasks.Now(), silence)
}

// Down reports whether the node has been silent for longer than limit. Callers must poll it: it
// returns true only if an earlier call saw the same silence, at least confirmAfter ago.
func (c *Client) Down(limit time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.liveness.down(c.tasks.Now(), limit)
}

// Unreachable returns the evidence, if there is any, that the node cannot be reached now.
func (c *Client) Unreachable() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.liveness.unreachable(c.tasks.Now(), c.link != nil)
}

// unresponsive returns for how long the node has been silent, or has answered none of
// its calls, whichever is longer. The caller holds c.mu.
func (c *Client) unresponsive(now time.Time) time.Duration {
	if c.link == nil {
		return c.liveness.silence(now)
	}
	return max(c.liveness.silence(now), since(c.link.waitingSince, now))
}
