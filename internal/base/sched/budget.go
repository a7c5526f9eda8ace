package sched

import (
	"context"
	"slices"
	"sync"
)

// Budget bounds the use of something, bytes or slots, by making tasks wait
// their turn. It admits whenever any room is left, so one large claim can
// overdraw it but never starves.
type Budget struct {
	rt      Runtime
	mu      sync.Mutex
	room    int
	waiting []*claim
}

type claim struct {
	size    int
	granted Signal
}

// NewBudget returns a budget with the given room.
func NewBudget(rt Runtime, room int) *Budget { return &Budget{rt: rt, room: room} }

// Acquire takes size from the budget, or fails when ctx ends.
func (b *Budget) Acquire(ctx context.Context, size int) error {
	b.mu.Lock()
	if b.room > 0 { // then nobody waits
		b.room -= size
		b.mu.Unlock()
		return nil
	}
	c := &claim{size, b.rt.NewSignal()}
	b.waiting = append(b.waiting, c)
	b.mu.Unlock()
	if c.granted.Wait(ctx, Forever) {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiting, c); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
		return ctx.Err()
	}
	return nil
}

// Release gives size back.
func (b *Budget) Release(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.room += size
	for b.room > 0 && len(b.waiting) > 0 {
		c := b.waiting[0]
		b.waiting = b.waiting[1:]
		b.room -= c.size
		c.granted.Notify()
	}
}
