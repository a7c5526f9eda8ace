package commit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
)

// This file is the client's side of async commits, which range/asynccommit.go describes.

// The primary's lock of an async commit lists every key, so there must be few.
const (
	maxAsyncKeys     = 64
	maxAsyncKeyBytes = 8 << 10
)

// asyncKeys returns a span for each written key, or nil if the transaction cannot commit async.
func (t *Txn) asyncKeys(otherReads kv.Spans) kv.Spans {
	if len(otherReads) > 0 || len(t.Mutations) > maxAsyncKeys || t.Bytes > client.RequestBytes {
		return nil
	}
	keys := kv.Union(keysOf(t.Mutations))
	joined := len(keys) < len(t.Mutations) // as a key and the very next one are
	if joined || keys.Size() > maxAsyncKeyBytes {
		return nil
	}
	return keys
}

// sendAsync is send for an async commit. While the outcome is unknown, it tries by turns to rule
// the commit out and to complete it, until the deadline. The wait for each try is at most longest,
// which doubles from try to try.
func (p *prewrites) sendAsync(ctx context.Context, deadline time.Time, longest time.Duration) error {
	for ; ; longest = min(2*longest, lockedTimeout) {
		err := p.send(ctx, min(longest, p.patience(deadline)))
		if !errors.Is(err, kv.ErrUnknownOutcome) {
			return err
		}
		if p.demote(ctx, p.patience(deadline)) {
			return notDone(err)
		}
		sched.Sleep(ctx, p.client.Tasks, min(unlockedPause, p.patience(deadline)/4))
		if ended := p.client.Ended(ctx, deadline.Sub(p.client.Tasks.Now())); ended != nil {
			return client.UnknownOutcome(reason(err), ended)
		}
	}
}

// patience is how long to wait for one step, so as to leave time for the next.
func (p *prewrites) patience(deadline time.Time) time.Duration {
	left := deadline.Sub(p.client.Tasks.Now())
	return min(lockedTimeout, max(left*3/4, min(left, unlockedPause)))
}

// demote reports whether it has made sure that the locks do not commit the transaction. Like any
// write, it cannot take effect once a later one for its key has been answered.
func (p *prewrites) demote(ctx context.Context, patience time.Duration) bool {
	if p.answers.locked == nil {
		return false
	}
	ctx, cancel := p.client.Tasks.WithTimeout(ctx, patience)
	defer cancel()
	w := kv.Write{Kind: kv.DemoteLock, ID: p.locks.Txn, Key: p.answers.locked, Value: new(kv.TxnStep).Encode()}
	return stepError(p.client.Write(ctx, &w, nil)) == nil
}

// committed reports whether the prewrites, which have all succeeded, have made the commit.
func (p *prewrites) committed() bool { return p.asyncKeys != nil && !p.answers.demoted }

// settle ends the locks of an async commit whose caller has been told that its outcome is unknown.
// Left to the leaders, they would hold up others for seconds.
func (p *prewrites) settle(ctx context.Context) {
	defer keepAlive(p.client, p.locks).Stop()
	err := p.sendAsync(ctx, p.client.Deadline(ctx), unlockedPause)
	switch {
	case errors.Is(err, kv.ErrUnknownOutcome):
	case err == nil && p.committed():
		_ = p.resolver.finishAsync(ctx, p.locks, p.answers.commitTS)
	default:
		_ = p.resolver.finish(ctx, p.locks)
	}
}

// finishAsync records an async commit at its primary, and resolves its locks. If the primary says
// that it has no lock and no record, another has done all that already.
func (r *Resolver) finishAsync(ctx context.Context, txn *kv.UnresolvedTxn, commitTS kv.Timestamp) error {
	if err := r.commitPrimary(ctx, txn, commitTS, false); err != nil {
		return err
	}
	return r.finish(ctx, txn)
}

// recoverAsync decides an abandoned transaction whose primary has an async lock, given that lock's keys.
func (r *Resolver) recoverAsync(ctx context.Context, txn *kv.UnresolvedTxn, packedKeys []byte) (committed bool, err error) {
	keys := wire.NewReader(packedKeys)
	txn.Spans = kv.ReadSpans(keys)
	if keys.Err() != nil || len(txn.Spans) == 0 {
		return false, fmt.Errorf("the keys of an async commit: %w", wire.ErrMalformed)
	}
	// A pinned lock stays until every range has answered. Should the coordinator be alive after
	// all, and one range down, it must remain free to release the others.
	if err := r.awaitRanges(ctx, txn.Spans); err != nil {
		return false, err
	}
	commitTS, err := r.pinLocks(ctx, txn)
	switch {
	case errors.Is(err, errAborted):
		return r.resolveByPrimary(ctx, txn, kv.AbortTxn)
	case err != nil:
		return false, err
	default:
		return true, r.finishAsync(ctx, txn, commitTS)
	}
}

// awaitRanges has the range of each key log a write that does nothing.
func (r *Resolver) awaitRanges(ctx context.Context, keys kv.Spans) error {
	return r.client.FanOut(ctx, keys.Seek, func(part kv.Span) (end []byte, err error) {
		w := kv.Write{Kind: kv.DropTxnRecords, ID: r.client.NewRequestID(), Key: part.Start, Value: new(kv.TxnStep).Encode()}
		_, err = r.client.Write(ctx, &w, func(span kv.Span) { end = span.End })
		return end, err
	})
}

// pinLocks returns the commit timestamp, or errAborted if some key has no async lock.
func (r *Resolver) pinLocks(ctx context.Context, txn *kv.UnresolvedTxn) (commitTS kv.Timestamp, err error) {
	var (
		mu      sync.Mutex
		missing bool
	)
	err = r.client.FanOut(ctx, txn.Spans.Seek, func(part kv.Span) (end []byte, err error) {
		w := kv.Write{Kind: kv.PinLocks, ID: txn.Txn, Key: part.Start}
		response, err := r.client.Write(ctx, &w, func(span kv.Span) {
			step := kv.TxnStep{StartTS: txn.StartTS}
			step.Spans, end = txn.Spans.Within(part.Intersect(span), client.RequestBytes)
			w.Value = step.Encode()
		})
		mu.Lock()
		defer mu.Unlock()
		missing = missing || response.Code == api.Aborted
		if err := stepError(response, err); err != nil {
			return nil, err
		}
		highest, err := readCommitTS(response)
		commitTS = commitTS.Max(highest)
		return end, err
	})
	if missing { // whatever has become of the other ranges
		return kv.Timestamp{}, errAborted
	}
	return commitTS, err
}

// reason returns an error's text, without the word on the outcome that it begins with.
func reason(err error) string {
	return strings.TrimPrefix(strings.TrimPrefix(err.Error(), kv.ErrUnknownOutcome.Error()+": "), kv.ErrUnavailable.Error()+": ")
}

// notDone and unknownOutcome say what a failed prewrite means for its whole transaction. Neither
// wraps the cause, which may say otherwise.
func notDone(cause error) error        { return client.Unavailable(reason(cause), nil) }
func unknownOutcome(cause error) error { return client.UnknownOutcome(reason(cause), nil) }
