package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

// heraldPatience bounds one try at another range.
const heraldPatience = 1500 * time.Millisecond

// herald does what this node's leaders need of the system range, for all of them
// at once: it fetches their ticks, and keeps their routes in the directory.
type herald struct {
	*env
	news *sched.Queue[*kv.Descriptor]
}

func newHerald(e *env) *herald {
	h := &herald{e, sched.NewQueue[*kv.Descriptor](e.tasks)}
	e.tasks.Go(h.fetchTicks)
	e.tasks.Go(h.keepDirectory)
	return h
}

func (h *herald) publish(descs ...*kv.Descriptor) {
	for _, desc := range descs {
		h.news.Push(desc, 0)
	}
}

// askTick has the loop call done with a tick that was handed out after this call.
func (e *env) askTick(done func(kv.OracleTS, error)) { e.tickWanted.Push(done, 0) }

func (h *herald) fetchTicks() {
	for ctx := h.tasks.Context(); ctx.Err() == nil; {
		waiting := slices.Clone(h.tickWanted.Take(ctx, sched.Forever))
		tick, err := invokeBriefly(ctx, h.env, api.GetTimestamp, api.None{})
		h.host.Do(func() {
			for _, done := range waiting {
				done(tick, err)
			}
		})
	}
}

func (h *herald) keepDirectory() {
	var backlog []*kv.Descriptor
	for ctx := h.tasks.Context(); ctx.Err() == nil; {
		wait := sched.Forever
		if len(backlog) > 0 {
			wait = 0
		}
		backlog = newestOnly(append(backlog, h.news.Take(ctx, wait)...))
		n, size := 0, 0
		for ; n < len(backlog) && size < api.FrameBytes; n++ {
			size += descriptorBytes(backlog[n])
		}
		if _, err := invokeBriefly(ctx, h.env, api.Publish, backlog[:n]); err == nil {
			backlog = backlog[n:]
		}
	}
}

// newestOnly keeps one descriptor of each range, which bounds the backlog.
func newestOnly(descs []*kv.Descriptor) []*kv.Descriptor {
	slices.SortFunc(descs, func(a, b *kv.Descriptor) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.Generation, a.Generation))
	})
	return slices.CompactFunc(descs, func(a, b *kv.Descriptor) bool { return a.ID == b.ID })
}

// descriptorBytes is about the size of a descriptor in a message.
func descriptorBytes(d *kv.Descriptor) int { return len(d.Span.Start) + len(d.Span.End) + 128 }

func invokeBriefly[Q, R any](ctx context.Context, e *env, m api.Method[Q, R], q Q) (R, error) {
	ctx, cancel := e.tasks.WithTimeout(ctx, heraldPatience)
	defer cancel()
	return client.Invoke(ctx, e.db, systemRange, m, q)
}

// invokeAt is invokeBriefly for the range that holds key.
func invokeAt[Q, R any](ctx context.Context, e *env, key []byte, m api.Method[Q, R], q Q) (R, error) {
	ctx, cancel := e.tasks.WithTimeout(ctx, heraldPatience)
	defer cancel()
	return client.Invoke(ctx, e.db, api.Target{Key: key}, m, q)
}
