package sched

import (
	"context"
	"slices"
	"sync"
)

// Budget is a weighted semaphore, for bytes or slots, whose waiters are served in order. It
// admits a request whenever any budget is left, so a large request can overdraw it but never
// starves. It is safe for concurrent use.
type Budget struct {
	rt        Runtime
	mu        sync.Mutex
	available int
	waiting   []*waiter
}

type waiter struct {
	size    int
	granted Signal
}

// NewBudget returns a budget of the given size.
func NewBudget(rt Runtime, size int) *Budget { return &Budget{rt: rt, available: size} }

// Acquire takes size from the budget, or fails when ctx ends.
func (b *Budget) Acquire(ctx context.Context, size int) error {
	b.mu.Lock()
	if b.available > 0 { // then nobody waits
		b.available -= size
		b.mu.Unlock()
		return nil
	}
	w := &waiter{size, b.rt.NewSignal()}
	b.waiting = append(b.waiting, w)
	b.mu.Unlock()
	if w.granted.Wait(ctx, Forever) {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiting, w); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
		return ctx.Err()
	}
	return nil
}

// Release gives size back.
func (b *Budget) Release(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.available += size
	for b.available > 0 && len(b.waiting) > 0 {
		w := b.waiting[0]
		b.waiting = b.waiting[1:]
		b.available -= w.size
		w.granted.Notify()
	}
}
