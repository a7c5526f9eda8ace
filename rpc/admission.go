package rpc

import (
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// Admission control bounds the memory that calls take on a node. A transport buffers for each
// stream whatever its sender writes, so a node that merely stopped reading would still hold
// megabytes for every client. Instead:
//
//   - A client sends up to freeBytes that the node has not yet admitted. For more it asks for
//     credit, and its calls wait in the client until the node has granted it.
//   - A read is turned away if too many responses are unsent.

const (
	// freeBytes is what a client may send without credit.
	freeBytes = 256 << 10
	// streamCalls bounds the calls of one stream whose responses are not yet sent.
	streamCalls = 32 << 10
	// creditNoticeInterval is how often a client that waits for credit hears that the node is alive.
	creditNoticeInterval = 250 * time.Millisecond
	// creditTimeout is how long credit is kept for a frame that does not come.
	creditTimeout = 10 * time.Second
)

// admission is the limits that all of a node's streams of calls share. It is safe for
// concurrent use.
type admission struct {
	// Each unanswered request draws on one of these budgets. They are separate so that large
	// frames cannot starve small ones, and clients' writes cannot starve the calls between nodes
	// that those writes are waiting for.
	smallFrames, largeFrames, nodes *sched.Budget
	// unsent is the size of the responses that wait on all streams, and responseLimit its bound.
	unsent        atomic.Int64
	responseLimit int64
}

func newAdmission(rt sched.Runtime, queueBytes int) *admission {
	return &admission{
		smallFrames:   sched.NewBudget(rt, queueBytes/2),
		largeFrames:   sched.NewBudget(rt, queueBytes/2),
		nodes:         sched.NewBudget(rt, max(queueBytes/4, api.FrameBytes)),
		responseLimit: int64(queueBytes / 2),
	}
}

// congested reports whether a response of the given size should be withheld from a stream that
// has streamUnsent bytes waiting. The further the node is past its limit, the less each stream
// may have waiting: first about a page of a scan, and then about a row.
func (a *admission) congested(streamUnsent int64, size int) bool {
	total := a.unsent.Load()
	switch {
	case total > 2*a.responseLimit:
		return streamUnsent+int64(size) > 16<<10
	case total > a.responseLimit:
		return streamUnsent+int64(size) > 512<<10
	default:
		return streamUnsent > a.responseLimit/2
	}
}

// credit is a client's account of what it may send on one stream. Client.mu guards it.
type credit struct {
	// sent and admitted are running totals of the bytes in requests' keys and bodies.
	sent, admitted int
	// asked is the credit that the client waits for, and granted what it has yet to use.
	asked, granted int
}

// grant notes that the node has granted what was asked.
func (c *credit) grant() {
	c.granted = c.asked
	c.asked = 0
}

// spend returns how many of the queued calls may go now, or else how much credit to ask for.
func (c *credit) spend(queue []*call) (n, ask int) {
	queue = queue[:frameLen(queue, func(k **call) int { return (*k).request.Size() })]
	size, payload := 0, 0
	for _, k := range queue {
		size += k.request.Size()
		if c.granted > 0 && size > c.granted {
			break
		}
		n++
		payload += k.request.PayloadSize()
	}
	if c.granted == 0 && c.sent-c.admitted+payload > freeBytes {
		c.asked = max(size, api.FrameBytes) // more calls will have come by then
		return 0, c.asked
	}
	c.sent += payload
	if c.granted > 0 {
		c.admitted = c.sent
		c.granted = 0
	}
	return n, 0
}
