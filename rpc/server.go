package rpc

import (
	"context"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/sched"
)

const (
	// requestBytes bounds the unanswered requests of a node, and streamCalls those
	// of one stream together with its unsent responses. Past either, the node
	// stops reading, and the senders wait.
	requestBytes = 128 << 20
	streamCalls  = 32 << 10
	// responseBytes is how much a stream may have unsent before it is Congested.
	responseBytes = 16 << 20
)

// Sessions is a node's side of its clients' streams.
type Sessions struct {
	tasks   *sched.Group
	handle  func([]Call)
	budget  *sched.Budget
	traffic trafficCounter

	mu   sync.Mutex
	byID map[SessionID]*session
}

// session lives while any stream of its client does.
type session struct {
	streams int
	seq     uint64
}

// NewSessions returns a server that gives each frame's calls to handle, a
// session's in the order that they were made. Handle must not block.
func NewSessions(tasks *sched.Group, handle func([]Call)) *Sessions {
	s := &Sessions{tasks: tasks, handle: handle, budget: sched.NewBudget(tasks, requestBytes), byID: map[SessionID]*session{}}
	s.traffic.began = tasks.Now()
	return s
}

// Call is a request that must be answered, once.
type Call struct {
	Request
	conn    *Conn
	arrived time.Duration
}

// Reply answers the call. Any task may call it; it does not block.
func (c *Call) Reply(r Response) {
	r.Tag, r.origin = c.Tag, origin{c.Op, c.arrived}
	c.conn.sessions.budget.Release(c.Size())
	if !c.conn.gone() {
		c.conn.responses.Push(r, r.Size())
	}
}

// Congested reports that the caller is not taking its responses, and should be
// given no more large ones.
func (c *Call) Congested() bool { return c.conn.responses.Bytes() > responseBytes }

// Conn is one stream of a session.
type Conn struct {
	sessions  *Sessions
	id        SessionID
	ctx       context.Context
	cancel    context.CancelCauseFunc
	responses *sched.Queue[Response]
	slots     *sched.Budget
}

// Register notes a stream, before its client is told that it may send.
// The caller must Close it.
func (s *Sessions) Register(id SessionID) *Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID[id] == nil {
		s.byID[id] = &session{}
	}
	s.byID[id].streams++
	c := &Conn{sessions: s, id: id, responses: sched.NewQueue[Response](s.tasks), slots: sched.NewBudget(s.tasks, streamCalls)}
	c.ctx, c.cancel = s.tasks.WithCancel(s.tasks.Context())
	return c
}

// Close forgets the stream, and with its last stream the session.
func (c *Conn) Close() {
	c.cancel(nil)
	s := c.sessions
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID[c.id].streams--; s.byID[c.id].streams == 0 {
		delete(s.byID, c.id)
	}
}

func (c *Conn) gone() bool { return c.ctx.Err() != nil }

// Serve takes calls from the stream until it fails.
func (c *Conn) Serve(stream Stream) error {
	c.sessions.tasks.Go(func() { c.respond(stream) })
	for {
		var frame RequestFrame
		if err := stream.Recv(&frame); err != nil {
			return err
		}
		calls, size := make([]Call, len(frame.Requests)), 0
		arrived := c.sessions.tasks.Now().Sub(c.sessions.traffic.began)
		for i, request := range frame.Requests {
			calls[i] = Call{request, c, arrived}
			size += request.Size()
		}
		if err := c.slots.Acquire(c.ctx, len(calls)); err != nil {
			return err
		}
		if err := c.sessions.budget.Acquire(c.ctx, size); err != nil {
			return err
		}
		if !c.sessions.admit(c.id, frame.Seq, calls, fromClient(stream)) {
			c.slots.Release(len(calls))
			c.sessions.budget.Release(size)
		}
	}
}

func (s *Sessions) admit(id SessionID, seq uint64, calls []Call, fromClient bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seq <= s.byID[id].seq {
		return false
	}
	s.byID[id].seq = seq
	if fromClient {
		calls = refuseNodeOnly(calls)
	}
	s.handle(calls) // under the lock, or another stream's later frame could pass
	return true
}

func (c *Conn) respond(stream Stream) {
	defer c.cancel(nil)
	defer stream.Close()
	for !c.gone() {
		for rest := c.responses.Take(c.ctx, sched.Forever); len(rest) > 0; {
			n := frameLen(rest, (*Response).Size)
			c.sessions.traffic.count(rest[:n], c.sessions.tasks.Now())
			if stream.Send(&ResponseFrame{rest[:n]}) != nil {
				return
			}
			c.slots.Release(n)
			rest = rest[n:]
		}
	}
}
