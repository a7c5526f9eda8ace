package rpc

import (
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// heartbeatInterval is how often a node shows that it is alive to a client whose calls
// it has yet to answer. The node sends heartbeats unasked, since one that is overloaded
// has stopped reading, and would not see a ping.
const heartbeatInterval = 200 * time.Millisecond

// heartbeats runs a task for a stream while it has unanswered calls. An idle stream has no timer.
type heartbeats struct {
	unanswered atomic.Int64
	running    atomic.Bool
}

// expect notes calls that the stream is to answer.
func (c *Conn) expect(calls int) {
	c.heartbeats.unanswered.Add(int64(calls))
	if !c.heartbeats.running.Swap(true) {
		c.sessions.tasks.Go(c.sendHeartbeats)
	}
}

// answered undoes expect.
func (c *Conn) answered(calls int) { c.heartbeats.unanswered.Add(-int64(calls)) }

func (c *Conn) sendHeartbeats() {
	h := &c.heartbeats
	for sched.Sleep(c.ctx, c.sessions.tasks, heartbeatInterval) {
		if h.unanswered.Load() == 0 {
			h.running.Store(false)
			// Calls may have come between the two steps, and have found the task running.
			if h.unanswered.Load() == 0 || h.running.Swap(true) {
				return
			}
		}
		if c.outbox.bytes() == 0 {
			c.outbox.notify(api.Response{Code: codeWaiting})
		}
	}
}

// Waiting tells the caller what the call waits for, so that it can say so if its
// deadline comes before the answer. Any task may call it; it does not block.
func (c *Call) Waiting(reason string) {
	c.conn.outbox.notify(api.Response{Tag: c.Tag, Code: codeWaiting, Body: []byte(reason)})
}
