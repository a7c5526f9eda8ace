package sched

import (
	"context"
	"sync"
	"time"
)

// Queue carries items from any task to one consumer, which takes all that are
// waiting at once: that is how every batch in shardd forms. Producers bound it,
// by a Budget or by watching Bytes.
type Queue[T any] struct {
	ready Signal
	mu    sync.Mutex
	items []T
	bytes int
	taken []T // the consumer's last batch, whose memory is reused
}

// NewQueue returns an empty queue.
func NewQueue[T any](rt Runtime) *Queue[T] { return &Queue[T]{ready: rt.NewSignal()} }

// Push adds an item that counts for size bytes.
func (q *Queue[T]) Push(item T, size int) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.bytes += size
	first := len(q.items) == 1
	q.mu.Unlock()
	if first {
		q.ready.Notify()
	}
}

// Bytes returns the size of what is waiting.
func (q *Queue[T]) Bytes() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes
}

// Take returns all waiting items, in order, valid until the next Take. It waits
// for the first one, and returns none only after the timeout or the end of ctx.
func (q *Queue[T]) Take(ctx context.Context, timeout time.Duration) []T {
	clear(q.taken)
	for ctx.Err() == nil {
		q.mu.Lock()
		q.taken, q.items = q.items, q.taken[:0]
		q.bytes = 0
		q.mu.Unlock()
		if len(q.taken) > 0 {
			return q.taken
		}
		if !q.ready.Wait(ctx, timeout) {
			break
		}
	}
	return nil
}
