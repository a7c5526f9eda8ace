package rpc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// outbox is one stream's unsent responses. Any task may add to it, and the stream's sender
// task takes from it.
type outbox struct {
	// nodeUnsent is the total of unsent over all of the node's streams.
	nodeUnsent *atomic.Int64
	ready      sched.Signal

	mu     sync.Mutex
	queued replies
	// unsent is the size of the responses that are queued, or taken and not yet sent.
	unsent int64
	closed bool
}

// replies is a list of responses, with their origins at the same indexes. They are separate
// slices so that a run of responses can be sent as a frame without copying.
type replies struct {
	responses []api.Response
	origins   []origin
}

// origin is what a node remembers of the call that a response answers. It is zero for a
// notice of the transport's own.
type origin struct {
	isCall  bool
	op      api.Op
	waited  bool          // for another transaction
	arrived time.Duration // since the traffic counter began
}

// notify queues a notice of the transport's own.
func (o *outbox) notify(notice api.Response) { o.push(notice, origin{}) }

// notifyIfIdle queues a notice, unless other responses will show that the node is alive.
func (o *outbox) notifyIfIdle(code api.Code) {
	if o.bytes() == 0 {
		o.notify(api.Response{Code: code})
	}
}

func (o *outbox) push(r api.Response, from origin) {
	o.mu.Lock()
	if o.closed {
		o.mu.Unlock()
		return
	}
	o.addUnsent(r.Size())
	o.queued.responses = append(o.queued.responses, r)
	o.queued.origins = append(o.queued.origins, from)
	first := len(o.queued.responses) == 1
	o.mu.Unlock()
	if first {
		o.ready.Notify()
	}
}

// take waits for responses and returns them all, or none once ctx has ended. It reuses the
// memory of the batch that it returned last.
func (o *outbox) take(ctx context.Context, previous replies) replies {
	clear(previous.responses)
	batch := replies{previous.responses[:0], previous.origins[:0]}
	for {
		o.mu.Lock()
		batch, o.queued = o.queued, batch
		o.mu.Unlock()
		if len(batch.responses) > 0 || !o.ready.Wait(ctx, sched.Forever) {
			return batch
		}
	}
}

// sent notes that responses of some size have left the node.
func (o *outbox) sent(size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.addUnsent(-size)
	}
}

// addUnsent is called with o.mu held.
func (o *outbox) addUnsent(size int) {
	o.unsent += int64(size)
	o.nodeUnsent.Add(int64(size))
}

func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.nodeUnsent.Add(-o.unsent)
	o.unsent = 0
	o.closed = true
}

func (o *outbox) bytes() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unsent
}
