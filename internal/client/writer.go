package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// Committer says on whose behalf the writes under a context are sent.
type Committer struct {
	// Locks is nil if it has asked for none.
	Locks *HeldLocks
	// Ordered has a commit within one range take its timestamp from the oracle.
	Ordered bool
}

type committerKey struct{}

// WithCommitter returns the context for the steps of a transaction's commit. A step that
// meets another's lock fails with a *LockedError, where any other write would wait.
func WithCommitter(ctx context.Context, c Committer) context.Context {
	return context.WithValue(ctx, committerKey{}, c)
}

// HoldsLocks reports whether a commit is made under waiting locks. It must then not wait for a
// claim, whose transaction may be waiting for those, unseen by the deadlock detector. Nor does it
// make one, which would outlast its locks and fail the commit of their next holder.
func HoldsLocks(ctx context.Context) bool {
	c, _ := ctx.Value(committerKey{}).(Committer)
	return c.Locks != nil
}

// LockIfFree adds to the locks of a commit for which HoldsLocks is true. It takes those of some
// keys, in order, that it need not wait for. If the commit then waits for the rest, the deadlock
// detector sees that wait.
func LockIfFree(ctx context.Context, keys [][]byte) {
	locks := ctx.Value(committerKey{}).(Committer).Locks
	locks.Expect(keys, locks.protection)
	_, _ = locks.Try(ctx, api.LockRequest{Kind: api.LockForTxn, Mode: kv.LockExclusive, Keys: keys}) // the commit is correct without them
}

// LockedError means that a write was not made, since another owner has locked Key.
type LockedError struct{ Key []byte }

func (e *LockedError) Error() string {
	return fmt.Sprintf("key %s is locked by another", kv.Quote(e.Key))
}

// writeInTurn sends a write again each time that it has got the lock that turned it away.
func writeInTurn(ctx context.Context, c *Client, w *kv.Write, hooks writeHooks, response api.Response) (_ api.Response, err error) {
	ctx, cancel := c.WithDefaultTimeout(ctx)
	defer cancel()
	locks := &HeldLocks{LockOwner: NewLockOwner(c, "a write")}
	defer locks.Release()
	for err == nil && response.Code == api.Locked {
		err = locks.AwaitTurn(ctx, response.Body, c.Deadline(ctx))
		if errors.Is(err, kv.ErrDeadlock) { // it has read nothing, so it can start again
			locks.Release()
			err = nil
		}
		if errors.Is(err, kv.ErrLocked) {
			return api.Response{}, OutOfTime(err, context.DeadlineExceeded)
		}
		if err == nil {
			response, err = c.sendWrite(ctx, w, hooks, Committer{Locks: locks})
		}
	}
	return response, err
}

// AwaitTurn takes the lock that has turned a write away.
func (h *HeldLocks) AwaitTurn(ctx context.Context, key []byte, deadline time.Time) error {
	keys := [][]byte{key}
	h.Expect(keys, h.protection)
	return h.Acquire(ctx, api.LockRequest{Kind: api.LockForTxn, Mode: kv.LockExclusive, Keys: keys}, deadline)
}

// owner is zero unless the committer holds locks.
func (c Committer) owner() kv.LockOwner {
	if c.Locks == nil {
		return 0
	}
	return c.Locks.id
}
