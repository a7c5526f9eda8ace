package rpc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// ErrNotSent marks the failure of a request that never left the client. After any
// other failure the node may have acted on it, or may yet.
var ErrNotSent = errors.New("not sent")

// ErrOverloaded is an ErrNotSent: the node is alive, and had no room for the request in time.
var ErrOverloaded = errors.New("it is overloaded, and has had no room for the request")

// ErrNoAnswer is the failure of a call that was given up, when its node neither was
// silent nor gave a reason.
var ErrNoAnswer = errors.New("no answer in time")

// errBehind is an ErrNoAnswer from a node that went on answering others.
var errBehind = fmt.Errorf("%w, though it answers other calls; it may be overloaded", ErrNoAnswer)

const (
	// redialPause is how long calls fail at once after a dial has failed.
	redialPause = 20 * time.Millisecond
	// A stream is given up when a call times out after this much silence.
	deadSilence = 3 * time.Second
	// overdue is how far past its patience a call waits for a node that is answering others.
	overdue = 3 * time.Second
	// A call to an unresponsive node asks Wait.GiveUp at intervals that grow between these.
	minPoll, maxPoll = 10 * time.Millisecond, 50 * time.Millisecond
)

// Client makes calls to one node, over one stream that it reopens as needed.
// Calls that wait at the same moment share a frame. Each caller waits for its
// own call, which is what bounds the queue.
type Client struct {
	tasks   *sched.Group
	open    func(context.Context, SessionID) (Stream, error)
	session SessionID
	wake    sched.Signal
	spare   sync.Pool

	mu       sync.Mutex
	queue    []*call
	given    int // how many of those have been given up
	link     *link
	lastTag  uint64
	closed   bool
	liveness liveness
}

// link is one stream and the calls sent on it.
type link struct {
	Stream
	pending map[uint64]*call
	// A heartbeat changes neither of these: it shows life, but no progress.
	owed  time.Time // since when a frame has been sent and none received
	heard time.Time
	allowance
}

// call's fields are guarded by Client.mu until it is over.
type call struct {
	request  api.Request
	key      []byte // a copy: a caller that gives up may reuse its own at once
	done     sched.Signal
	link     *link // set when sent
	sentAt   time.Time
	through  int     // what the link had sent, with its frame
	delay    Delayed // what the node has said that it waits for
	over     bool
	response api.Response
	err      error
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
	// A call waits for Timeout, and longer, up to Limit, while the node answers others.
	// To give up one's turn and ask again would only add to an overload.
	Timeout, Limit time.Duration
	// GiveUp, if set, is asked again and again whether to end the call early, while the node
	// has been unresponsive for SuspectAfter. That time may have begun before the call did.
	GiveUp       func() bool
	SuspectAfter time.Duration
}

// CallWithin is Call with a wait that depends on how the node is doing.
func (c *Client) CallWithin(ctx context.Context, request api.Request, w Wait) (api.Response, error) {
	k, _ := c.spare.Get().(*call)
	if k == nil {
		k = &call{done: c.tasks.NewSignal()}
	}
	k.request = request
	if len(request.Key) > 0 {
		k.key = append(k.key[:0], request.Key...)
		k.request.Key = k.key
	}

	now := c.tasks.Now()
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return api.Response{}, notSent{ErrStreamClosed}
	}
	c.lastTag++
	k.request.Tag = c.lastTag
	c.queue = append(c.queue, k)
	first, unresponsive := len(c.queue) == 1, c.unresponsive(now)
	c.mu.Unlock()
	if first {
		c.wake.Notify()
	}

	if !c.await(ctx, k, w, unresponsive) {
		return c.abandon(k)
	}
	response, err := k.response, k.err
	if err == nil { // then the sender has finished with it
		*k = call{key: k.key, done: k.done}
		c.spare.Put(k)
	}
	return response, err
}

// await reports whether the call ended before it was time to give up.
func (c *Client) await(ctx context.Context, k *call, w Wait, unresponsive time.Duration) bool {
	left, due := w.Limit, min(w.Timeout, w.Limit)
	for look, poll := w.SuspectAfter-unresponsive, minPoll; ; {
		wait := due
		if w.GiveUp != nil {
			wait = min(due, max(look, 0))
		}
		if k.done.Wait(ctx, wait) {
			return true
		}
		left, due = left-wait, due-wait
		if due <= 0 {
			due = c.grace(k, w.Timeout, left)
		}
		if due <= 0 || ctx.Err() != nil {
			return false
		}
		c.mu.Lock()
		unresponsive = c.unresponsive(c.tasks.Now())
		c.mu.Unlock()
		switch {
		case w.GiveUp == nil || unresponsive < w.SuspectAfter/2:
			// The node is only busy. Thousands of calls may be waiting, so they look seldom.
			look = 2*SuspectAfter - unresponsive
		case unresponsive < w.SuspectAfter:
			look = w.SuspectAfter - unresponsive
		case w.GiveUp():
			return false
		default:
			look, poll = poll, min(2*poll, maxPoll)
		}
	}
}

// grace returns how much longer a call should wait, of the time that it has left. One that
// is still queued gives up early: sent at the last moment, it would end in doubt.
func (c *Client) grace(k *call, patience, left time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.over || c.link == nil {
		return 0
	}
	now := c.tasks.Now()
	alive := c.link.heard.Add(patience).Sub(now)
	if k.link == nil {
		return min(alive, left-patience)
	}
	due := k.sentAt.Add(patience).Sub(now)
	return min(max(due, min(alive, due+overdue)), left)
}

func (c *Client) abandon(k *call) (api.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.over {
		return k.response, k.err
	}
	k.over = true
	if l := c.link; l != nil && !l.owed.IsZero() && c.tasks.Now().Sub(l.owed) > deadSilence {
		l.Close()
	}
	if k.link == nil {
		k.request = api.Request{}
		c.given++
		if 2*c.given > len(c.queue) {
			c.prune()
		}
		if l := c.link; l != nil && l.asked > 0 && c.tasks.Now().Sub(l.heard) < 4*roomNotice {
			return api.Response{}, notSent{ErrOverloaded}
		}
		return api.Response{}, notSent{c.whyUnanswered(k)}
	}
	delete(k.link.pending, k.request.Tag)
	return api.Response{}, c.whyUnanswered(k)
}

func (c *Client) whyUnanswered(k *call) error {
	switch silence := c.liveness.silence(c.tasks.Now()); {
	case silence >= SuspectAfter:
		return silentFor(silence)
	case k.delay != "":
		return k.delay
	case k.link != nil && k.link.heard.Sub(k.sentAt) >= heartbeatInterval:
		return errBehind
	default:
		return ErrNoAnswer
	}
}

func (c *Client) prune() {
	if c.given > 0 {
		c.queue, c.given = slices.DeleteFunc(c.queue, func(k *call) bool { return k.over }), 0
	}
}

func (k *call) finish(response api.Response, err error) {
	if !k.over {
		k.over, k.response, k.err = true, response, err
		k.done.Notify()
	}
}

func (c *Client) send() {
	ctx := c.tasks.Context()
	defer c.failQueue(ErrStreamClosed, true)
	var (
		frame    RequestFrame
		dialErr  error
		dialedAt time.Time
	)
	for c.wake.Wait(ctx, sched.Forever) {
		c.mu.Lock()
		l, busy := c.link, c.link != nil && len(c.link.pending) > 0
		c.mu.Unlock()
		if l == nil {
			if dialErr == nil || c.tasks.Now().Sub(dialedAt) >= pauseAfter(dialErr) {
				l, dialErr = c.connect(ctx)
				dialedAt = c.tasks.Now()
			}
			if dialErr != nil {
				c.failQueue(dialErr, false)
				continue
			}
		}
		if busy {
			c.tasks.Yield() // callers woken by one frame of responses are about to call again
		}
		if c.take(l, &frame) {
			frame.Seq++
			if l.Send(&frame) != nil {
				l.Close()
			}
			clear(frame.Requests)
		}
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

// take moves a frame's worth of calls from the queue to the link, or has the frame ask
// for room. It reports whether there is anything to send.
func (c *Client) take(l *link, frame *RequestFrame) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prune()
	// Room that has been granted is used or given back, if need be by an empty frame.
	send := c.link == l && l.asked == 0 && (len(c.queue) > 0 || l.granted > 0)
	if send {
		now := c.tasks.Now()
		if len(c.queue) > 0 {
			c.liveness.expect(now)
			if l.owed.IsZero() {
				l.owed = now
			}
		}
		var n int
		n, frame.Asks = l.fit(c.queue)
		frame.Requests = frame.Requests[:0]
		for _, k := range c.queue[:n] {
			k.link, k.sentAt, k.through, l.pending[k.request.Tag] = l, now, l.sent, k
			frame.Requests = append(frame.Requests, k.request)
		}
		c.queue = slices.Delete(c.queue, 0, n)
	}
	if len(c.queue) > 0 && (c.link != l || l.asked == 0) {
		c.wake.Notify()
	}
	return send
}

func (c *Client) failQueue(err error, closed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.queue {
		k.finish(api.Response{}, notSent{err})
	}
	c.queue, c.given, c.closed = nil, 0, closed
}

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

func (c *Client) deliver(l *link, responses []api.Response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, response := range responses {
		switch k := l.pending[response.Tag]; {
		case response.Code == codeCreditGranted:
			l.granted, l.asked = l.asked, 0
			c.wake.Notify()
		case k == nil:
		case response.Code == codeWaiting:
			k.delay = Delayed(response.Body)
		default:
			delete(l.pending, response.Tag)
			l.admitted = max(l.admitted, k.through)
			k.finish(response, nil)
		}
	}
	now := c.tasks.Now()
	c.liveness.heard(now, len(l.pending) > 0 || l.asked > 0)
	if len(responses) == 1 && responses[0].Code == codeWaiting && responses[0].Tag == 0 {
		return
	}
	l.owed, l.heard = time.Time{}, now
	if l.asked > 0 {
		l.owed = now
	}
}

func (c *Client) drop(l *link, cause error) {
	l.Close()
	err := fmt.Errorf("connection lost: %w", cause)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = nil
	c.liveness.lost(c.tasks.Now())
	if len(c.queue) > 0 {
		c.wake.Notify()
	}
	for _, tag := range slices.Sorted(maps.Keys(l.pending)) {
		l.pending[tag].finish(api.Response{}, err)
	}
}

// notSent is an ErrNotSent that reads as its cause.
type notSent struct{ cause error }

func (e notSent) Error() string { return e.cause.Error() }

func (e notSent) Unwrap() []error { return []error{ErrNotSent, e.cause} }
