package client

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// LockOwner sends one owner's requests for waiting locks. Keys are given in order and
// without repeats, and are taken one range after another, so that two callers who want the
// same keys cannot deadlock.
type LockOwner struct {
	client *Client
	id     kv.LockOwner
	label  string
}

// NewLockOwner returns an owner that is unlike any other. Its label is for listings.
func NewLockOwner(c *Client, label string) LockOwner {
	return LockOwner{client: c, id: kv.LockOwner(c.Tasks.Uint64() | 1), label: label[:min(len(label), api.MaxLockLabel)]}
}

// send asks for as many of q's first keys as one range and one request hold, and returns
// how many those are. It waits for them until deadline, or not at all if that is zero.
func (o LockOwner) send(ctx context.Context, q api.LockRequest, readTS kv.OracleTS, deadline time.Time) (n int, response api.Response, err error) {
	c := o.client
	keys := Sorted[[]byte]{Items: q.Keys[:min(len(q.Keys), api.MaxLockKeys)], Key: func(key []byte) []byte { return key }}
	q.Label = o.label
	for {
		response, err = c.Read(ctx, api.Target{Key: keys.Items[0]}, func(route api.Route) api.Request {
			q.Keys, _ = keys.Within(kv.Span{Start: keys.Items[0], End: route.Desc.Span.End}, func(key []byte) int { return len(key) })
			if len(q.Keys) == 0 { // the route is stale, and its range will say so
				q.Keys = keys.Items[:1]
			}
			if !deadline.IsZero() {
				q.Wait = max(deadline.Sub(c.Tasks.Now()), 1)
			}
			return api.Request{Op: api.OpLock, Owner: o.id, ReadTS: readTS, Key: q.Keys[0], Body: q.Encode()}
		})
		if err != nil || response.Code != api.Locked {
			return len(q.Keys), response, err
		}
		if len(response.Body) > 0 { // only the leader ends a wait, so that none outlasts its call
			return 0, response, fmt.Errorf("%w: the wait for key %s timed out", kv.ErrLocked, kv.Quote(response.Body))
		}
	}
}

// Acquire takes locks, and waits for them until deadline.
func (o LockOwner) Acquire(ctx context.Context, q api.LockRequest, deadline time.Time) error {
	for len(q.Keys) > 0 {
		n, _, err := o.send(ctx, q, 0, deadline)
		if err != nil {
			return err
		}
		q.Keys = q.Keys[n:]
	}
	return nil
}

// Try takes those of some locks that are free, and reports which they are.
func (o LockOwner) Try(ctx context.Context, q api.LockRequest) (granted []bool, err error) {
	for len(q.Keys) > 0 {
		n, response, err := o.send(ctx, q, 0, time.Time{})
		if err != nil {
			return nil, err
		}
		r := wire.NewReader(response.Body)
		for range n {
			granted = append(granted, r.Bool())
		}
		if err := r.Err(); err != nil {
			return nil, err
		}
		q.Keys = q.Keys[n:]
	}
	return granted, nil
}

// LockedRead is the answer to a request that locks and reads.
type LockedRead struct {
	// Values has those of the first keys. It is empty if a key is newer than the read's timestamp.
	Values [][]byte
	// Recent is as in api.Response.
	Recent bool
}

// Read locks some of the first keys, and reads them at readTS.
func (o LockOwner) Read(ctx context.Context, mode kv.LockMode, keys [][]byte, readTS kv.OracleTS, deadline time.Time) (LockedRead, error) {
	n, response, err := o.send(ctx, api.LockRequest{Kind: api.LockAndRead, Mode: mode, Keys: keys}, readTS, deadline)
	if err != nil || response.Code == api.Conflict {
		return LockedRead{}, err
	}
	read := LockedRead{Recent: response.Recent}
	r := wire.NewReader(bytes.Clone(response.Body))
	for len(read.Values) == 0 || (len(read.Values) < n && r.More()) {
		read.Values = append(read.Values, r.Bytes())
	}
	return read, r.Err()
}

// Unlock releases one lock, or ends the wait for it.
func (o LockOwner) Unlock(ctx context.Context, key []byte) error {
	_, err := Invoke(ctx, o.client, api.Target{Key: key}, api.Unlock, o.id)
	return err
}

// HeldLocks is the locks of one transaction or write. It renews them in the background,
// until they are released together. Only one goroutine at a time calls its methods.
type HeldLocks struct {
	LockOwner
	// keepalive is nil until a lock is asked for.
	keepalive *Keepalive

	mu sync.Mutex
	// spans covers every key that has been asked for. Merged is its length after the last union.
	spans  []kv.Span
	merged int
	// protection is that of the transaction, whose locks lapse if it expires.
	protection *Protection
}

// Expect must be called with keys, in order, before their locks are asked for.
func (h *HeldLocks) Expect(keys [][]byte, protection *Protection) {
	if h.keepalive == nil {
		h.keepalive = h.client.Keepalives.Start(h.renew)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.protection = protection
	for _, key := range keys {
		h.spans = append(h.spans, kv.Point(key))
	}
	if len(h.spans) > 2*h.merged+64 {
		h.spans = h.onePerRange(kv.Union(h.spans))
		h.merged = len(h.spans)
	}
}

// onePerRange joins the spans that lie in one range, as far as routes are known.
func (h *HeldLocks) onePerRange(spans kv.Spans) (joined []kv.Span) {
	var holder kv.Span
	for i, span := range spans {
		if i > 0 && holder.Covers(span) {
			joined[len(joined)-1].End = span.End
			continue
		}
		joined = append(joined, span)
		holder = span
		if r := h.client.routes.find(api.Target{Key: span.Start}); r != nil {
			holder = r.desc.Span
		}
	}
	return joined
}

func (h *HeldLocks) renew(ctx context.Context) {
	h.mu.Lock()
	expired := h.protection != nil && h.protection.expired.Load() != nil
	h.mu.Unlock()
	if !expired {
		h.tellRanges(ctx, api.RenewLocks)
	}
}

// Release gives up the locks, and waits a moment for that, so that whoever the caller tells
// of it next finds them free. A lock that it does not reach lapses.
func (h *HeldLocks) Release() {
	if h.keepalive == nil {
		return
	}
	h.keepalive.Stop()
	h.keepalive = nil
	tasks := h.client.Tasks
	ctx, cancel := tasks.WithTimeout(tasks.Context(), AttemptTimeout)
	defer cancel()
	h.tellRanges(ctx, api.ReleaseLocks)
}

// tellRanges calls a method of each range that may have a lock. One that fails holds up no other.
func (h *HeldLocks) tellRanges(ctx context.Context, method api.Method[kv.LockOwner, []byte]) {
	h.mu.Lock()
	spans := kv.Union(h.spans)
	h.mu.Unlock()
	_ = h.client.FanOut(ctx, spans.Seek, func(part kv.Span) ([]byte, error) {
		end, _ := Invoke(ctx, h.client, api.Target{Key: part.Start}, method, h.id)
		return end, nil
	})
}
