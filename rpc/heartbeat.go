package rpc

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
)

// heartbeatInterval is how often a node shows that it is alive to a client whose calls
// it has yet to answer. The node sends heartbeats unasked, since one that is overloaded
// has stopped reading, and would not see a ping.
const heartbeatInterval = 200 * time.Millisecond

// heartbeats sends a stream's heartbeats, from a task that runs only while the stream has
// unanswered calls. An idle stream therefore has no timer. It is safe for concurrent use.
type heartbeats struct {
	tasks  *sched.Group
	ctx    context.Context // ends with the stream
	outbox *outbox

	unanswered atomic.Int64
	running    atomic.Bool
}

// expect notes calls that the stream is to answer.
func (h *heartbeats) expect(calls int) {
	h.unanswered.Add(int64(calls))
	wasRunning := h.running.Swap(true)
	if !wasRunning {
		h.tasks.Go(h.run)
	}
}

// answered undoes expect.
func (h *heartbeats) answered(calls int) { h.unanswered.Add(-int64(calls)) }

func (h *heartbeats) run() {
	for sched.Sleep(h.ctx, h.tasks, heartbeatInterval) {
		if h.unanswered.Load() == 0 {
			h.running.Store(false)
			// Calls may have come between those two steps, and have found the task running.
			if h.unanswered.Load() == 0 {
				return
			}
			replaced := h.running.Swap(true)
			if replaced {
				return
			}
		}
		h.outbox.notifyIfIdle(codeWaiting)
	}
}
