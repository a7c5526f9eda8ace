package rpc

import (
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// Sessions is a node's side of its clients' streams. It is safe for concurrent use.
type Sessions struct {
	tasks     *sched.Group
	table     sessionTable
	admission *admission
	traffic   trafficCounter
	callers   callerDirectory
}

// NewSessions returns a server that passes each frame's calls to handle, which must not block. A
// session's calls arrive in the order that they were made. Unanswered requests take about
// queueBytes at most, and so do unsent responses. maxClients is how many clients' streams the
// file descriptors allow, or zero for no limit.
func NewSessions(tasks *sched.Group, queueBytes, maxClients int, handle func([]Call)) *Sessions {
	return &Sessions{
		tasks:     tasks,
		table:     sessionTable{handle: handle, limit: newClientLimit(queueBytes, maxClients), byID: map[SessionID]*session{}},
		admission: newAdmission(tasks, queueBytes),
		traffic:   trafficCounter{began: tasks.Now()},
	}
}

// Register notes a stream, before its client is told that it may send.
// The caller must Close it.
func (s *Sessions) Register(h Hello) (*Conn, error) {
	isClient := h.From.Node == 0
	if err := s.table.addStream(h.Session, isClient, h.Operator); err != nil {
		return nil, err
	}
	c := &Conn{
		session: h.Session, isClient: isClient, caller: newCaller(h), callers: &s.callers,
		tasks: s.tasks, sessions: &s.table, admission: s.admission, traffic: &s.traffic,
		smallFrames: s.admission.nodes, largeFrames: s.admission.nodes,
		outbox: &outbox{nodeUnsent: &s.admission.unsent, ready: s.tasks.NewSignal()},
		slots:  sched.NewBudget(s.tasks, streamCalls),
	}
	if isClient {
		c.smallFrames = s.admission.smallFrames
		c.largeFrames = s.admission.largeFrames
	}
	c.ctx, c.cancel = s.tasks.WithCancel(s.tasks.Context())
	c.heartbeats = heartbeats{tasks: s.tasks, ctx: c.ctx, outbox: c.outbox}
	return c, nil
}

// Traffic returns what has been answered so far.
func (s *Sessions) Traffic() api.Traffic { return s.traffic.totals() }

// Call is a request that must be answered, once. Any task may call its methods, and none blocks.
type Call struct {
	api.Request
	// ServedIn becomes the Term of the response.
	ServedIn kv.Term
	conn     *Conn
	budget   *sched.Budget // from which the request's size was taken
	arrived  time.Duration // since the traffic counter began
	waited   bool          // set by Waiting
	onReply  func(api.Response)
}

// OnReply has Reply call f first, which must not block. It must be called before the call is
// shared with other tasks.
func (c *Call) OnReply(f func(api.Response)) { c.onReply = f }

// Reply answers the call.
func (c *Call) Reply(r api.Response) {
	if c.onReply != nil {
		c.onReply(r)
	}
	r.Tag = c.Tag
	r.Term = c.ServedIn
	c.budget.Release(c.Size())
	c.conn.outbox.push(r, origin{isCall: true, op: c.Op, waited: c.waited, arrived: c.arrived})
}

// Waiting tells the caller what the call waits for, so that it can say so if its
// deadline comes before the answer. It is for waits on other transactions, which the traffic
// counts, and must not be concurrent with Reply.
func (c *Call) Waiting(reason string) {
	c.waited = true
	c.conn.outbox.notify(api.Response{Tag: c.Tag, Code: codeWaiting, Body: []byte(reason)})
}

// Congested reports whether a response of the given size should be withheld for now, because
// clients have left too many responses unread.
func (c *Call) Congested(size int) bool {
	return c.conn.admission.congested(c.conn.outbox.bytes(), size)
}
