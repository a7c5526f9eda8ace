package rpc

import (
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// A transport buffers for each stream whatever its sender writes, so a node that merely
// stopped reading would still hold megabytes for every client. Instead:
//
//   - A client sends up to freeBytes that the node has not yet admitted. For more it
//     asks, and its calls wait at home until the node has made room.
//   - A read is turned away if its response would be one too many among the unsent.

const (
	freeBytes = 256 << 10
	// streamCalls bounds the calls of one stream whose responses are not yet sent.
	streamCalls = 32 << 10
	// roomNotice is how often a client that waits for room hears that the node is alive.
	roomNotice = 250 * time.Millisecond
	// roomPatience is how long room is kept for a frame that does not come.
	roomPatience = 10 * time.Second
)

// room is what all of a node's streams of calls share.
type room struct {
	// Unanswered requests draw on one of these. Large frames leave room for small ones, and
	// clients' writes cannot keep out the calls between nodes that they are waiting for.
	small, large, nodes *sched.Budget
	responseLimit       int64
	unsent              atomic.Int64
}

func newRoom(rt sched.Runtime, queueBytes int) *room {
	return &room{
		small: sched.NewBudget(rt, queueBytes/2), large: sched.NewBudget(rt, queueBytes/2), nodes: sched.NewBudget(rt, max(queueBytes/4, api.FrameBytes)),
		responseLimit: int64(queueBytes / 2),
	}
}

// Congested reports that a response of some size had better not be given now. As clients
// leave more and more untaken, each of the others may first have a page, and then a row.
func (c *Call) Congested(size int) bool {
	out := c.conn.outbox
	own, total, limit := out.bytes(), out.nodeUnsent.Load(), c.conn.sessions.room.responseLimit
	switch {
	case total > 2*limit:
		return own+int64(size) > 16<<10
	case total > limit:
		return own+int64(size) > 512<<10
	default:
		return own > limit/2
	}
}

// grant waits until there is room for the frame that a client has announced, and tells it.
func (c *Conn) grant(size int) error {
	tasks := c.sessions.tasks
	over := tasks.NewSignal()
	defer over.Notify()
	tasks.Go(func() {
		for !over.Wait(c.ctx, roomNotice) && !c.gone() {
			c.outbox.notifyIfIdle(codeCreditPending)
		}
	})
	err := c.large.Acquire(c.ctx, size)
	if err == nil {
		c.outbox.notify(api.Response{Code: codeCreditGranted})
	}
	return err
}

// allowance is a client's account of the room that a node has for it.
type allowance struct {
	// sent and admitted are running totals of keys and bodies.
	sent, admitted int
	asked, granted int
}

// fit returns how many of the queued calls may go now, or else for how much room to ask.
func (a *allowance) fit(queue []*call) (n, ask int) {
	queue = queue[:frameLen(queue, func(k **call) int { return (*k).request.Size() })]
	size, payload := 0, 0
	for _, k := range queue {
		size += k.request.Size()
		if a.granted > 0 && size > a.granted {
			break
		}
		n, payload = n+1, payload+k.request.PayloadSize()
	}
	if a.granted == 0 && a.sent-a.admitted+payload > freeBytes {
		a.asked = max(size, api.FrameBytes) // more calls will have come by then
		return 0, a.asked
	}
	a.sent += payload
	if a.granted > 0 {
		a.admitted, a.granted = a.sent, 0
	}
	return n, 0
}
