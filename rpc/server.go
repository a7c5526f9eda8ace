package rpc

import (
	"context"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// Sessions is a node's side of its clients' streams.
type Sessions struct {
	tasks       *sched.Group
	handle      func([]Call)
	room        *room
	traffic     trafficCounter
	clientLimit clientLimit

	mu      sync.Mutex
	clients int // streams
	byID    map[SessionID]*session
}

// session lives while any stream of its client does.
type session struct {
	streams int
	seq     uint64
}

// NewSessions returns a server that gives each frame's calls to handle, a
// session's in the order that they were made. Handle must not block. Unanswered
// requests take about queueBytes at most, and so do unsent responses. There are
// descriptors for maxClients streams of clients, or for any number if it is zero.
func NewSessions(tasks *sched.Group, queueBytes, maxClients int, handle func([]Call)) *Sessions {
	s := &Sessions{tasks: tasks, handle: handle, room: newRoom(tasks, queueBytes), byID: map[SessionID]*session{}}
	s.clientLimit = newClientLimit(queueBytes, maxClients)
	s.traffic.began = tasks.Now()
	return s
}

// Call is a request that must be answered, once.
type Call struct {
	api.Request
	conn    *Conn
	budget  *sched.Budget
	arrived time.Duration
}

// Reply answers the call. Any task may call it; it does not block.
func (c *Call) Reply(r api.Response) {
	r.Tag = c.Tag
	c.budget.Release(c.Size())
	c.conn.outbox.push(r, origin{isCall: true, op: c.Op, arrived: c.arrived})
}

// Conn is one stream of a session.
type Conn struct {
	sessions     *Sessions
	id           SessionID
	client       bool
	ctx          context.Context
	cancel       context.CancelCauseFunc
	outbox       *outbox
	slots        *sched.Budget
	small, large *sched.Budget
	heartbeats   heartbeats
}

// Register notes a stream, before its client is told that it may send.
// The caller must Close it.
func (s *Sessions) Register(h Hello) (*Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &Conn{sessions: s, id: h.Session, client: h.From.Node == 0, small: s.room.nodes, large: s.room.nodes}
	if c.client {
		if err := s.clientLimit.check(s.clients, h.Operator); err != nil {
			return nil, err
		}
		s.clients++
		c.small, c.large = s.room.small, s.room.large
	}
	if s.byID[c.id] == nil {
		s.byID[c.id] = &session{}
	}
	s.byID[c.id].streams++
	c.outbox, c.slots = &outbox{nodeUnsent: &s.room.unsent, ready: s.tasks.NewSignal()}, sched.NewBudget(s.tasks, streamCalls)
	c.ctx, c.cancel = s.tasks.WithCancel(s.tasks.Context())
	return c, nil
}

// Close forgets the stream, and with its last stream the session.
func (c *Conn) Close() {
	c.cancel(nil)
	c.outbox.close()
	s := c.sessions
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.client {
		s.clients--
	}
	s.byID[c.id].streams--
	if s.byID[c.id].streams == 0 {
		delete(s.byID, c.id)
	}
}

func (c *Conn) gone() bool { return c.ctx.Err() != nil }

// Serve takes calls from the stream until it fails.
func (c *Conn) Serve(stream Stream) error {
	c.sessions.tasks.Go(func() { c.sendResponses(stream) })
	for {
		var frame RequestFrame
		err := stream.Recv(&frame)
		if err == nil && frame.Asks > 0 {
			err = c.serveAnnounced(stream, frame.Asks)
		} else if err == nil {
			err = c.serveFrame(stream, &frame, c.small, 0)
		}
		if err != nil {
			return err
		}
	}
}

func (c *Conn) serveAnnounced(stream Stream, size int) error {
	if err := c.grant(size); err != nil {
		return err
	}
	c.expect(1) // a large frame may take long to arrive
	defer c.answered(1)
	var frame RequestFrame
	dog := Watch(c.ctx, c.sessions.tasks, stream, roomPatience)
	err := stream.Recv(&frame)
	dog.Stop()
	if err != nil {
		c.large.Release(size)
		return err
	}
	return c.serveFrame(stream, &frame, c.large, size)
}

// serveFrame takes over the room that is held for the frame, if any is.
func (c *Conn) serveFrame(stream Stream, frame *RequestFrame, budget *sched.Budget, held int) (err error) {
	calls, size := make([]Call, len(frame.Requests)), 0
	arrived := c.sessions.tasks.Now().Sub(c.sessions.traffic.began)
	for i, request := range frame.Requests {
		calls[i] = Call{request, c, budget, arrived}
		size += request.Size()
	}
	c.expect(len(calls))
	if held > 0 {
		budget.Release(held - size)
	} else if err := budget.Acquire(c.ctx, size); err != nil {
		return err
	}
	if !c.sessions.admit(c.id, frame.Seq, calls, fromClient(stream)) {
		c.answered(len(calls))
		budget.Release(size)
		return nil
	}
	return c.slots.Acquire(c.ctx, len(calls)) // last, so that no stream waits with shared room in hand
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

// sendFrame sends one frame, and gives back what its responses held.
func (c *Conn) sendFrame(stream Stream, frame replies) error {
	size, calls := 0, 0
	for i := range frame.responses {
		size += frame.responses[i].Size()
		if frame.origins[i].isCall {
			calls++
		}
	}
	c.sessions.traffic.count(frame, c.sessions.tasks.Now())
	if err := stream.Send(&ResponseFrame{frame.responses}); err != nil {
		return err
	}
	// A transport takes one frame of any size without waiting. Once it has taken another,
	// the large one has left.
	if size > freeBytes {
		if err := stream.Send(&ResponseFrame{}); err != nil {
			return err
		}
	}
	c.outbox.sent(size)
	c.answered(calls)
	c.slots.Release(calls)
	clear(frame.responses)
	return nil
}
