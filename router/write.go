package router

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// Put sets the value of key.
func (db *DB) Put(ctx context.Context, key, value []byte) error {
	_, err := db.write(ctx, kv.Write{Kind: kv.Put, Key: key, Value: value})
	return err
}

// Delete removes key. Deleting an absent key succeeds.
func (db *DB) Delete(ctx context.Context, key []byte) error {
	_, err := db.write(ctx, kv.Write{Kind: kv.Delete, Key: key})
	return err
}

// CompareAndSwap sets key to value if it now holds old, and reports whether it
// did. A nil old means that the key must be absent; an empty one, that its value
// must be empty.
func (db *DB) CompareAndSwap(ctx context.Context, key, old, value []byte) (swapped bool, err error) {
	response, err := db.write(ctx, kv.Write{Kind: kv.CompareAndSwap, Key: key, Old: old, Value: value})
	return err == nil && response.Code == api.OK, err
}

// Increment adds delta to the number that key holds as decimal text, or to zero
// if it is absent, and returns the total. If the value is not a number, or the
// total would overflow, the error is ErrInvalid and nothing changes.
func (db *DB) Increment(ctx context.Context, key []byte, delta int64) (total int64, err error) {
	response, err := db.write(ctx, kv.Write{Kind: kv.Increment, Key: key, Delta: delta})
	if err != nil {
		return 0, err
	}
	if total, err = strconv.ParseInt(string(response.Body), 10, 64); err != nil {
		return 0, fmt.Errorf("%w: unreadable total for key %s: %w", ErrUnknownOutcome, kv.Quote(key), err)
	}
	return total, nil
}

// fewKeys is how many keys a range deletes one by one. It hides more in one stroke,
// at a small cost to every read until they are collected.
const fewKeys = 256

// DeleteRange removes the keys with from <= key < to. A nil or empty bound is an open
// end. Its time depends on how many ranges it covers, not on how many keys.
//
// It is atomic in each range, but not across them: every key is deleted once, at
// some moment during the call. If it fails, some of the keys may be gone, and then
// the error is ErrUnknownOutcome. To delete atomically, use a transaction.
func (db *DB) DeleteRange(ctx context.Context, from, to []byte) error {
	span := kv.Span{Start: bytes.Clone(from), End: bytes.Clone(to)} // a claim is released after the call
	if err := kv.CheckSpan(span); err != nil {
		return err
	}
	// Each write starts at a key that could be stored.
	if len(from) == 0 {
		span.Start = []byte{0}
	} else if len(from) > MaxKeySize {
		span.Start = PrefixEnd(from[:MaxKeySize])
		if span.Start == nil {
			return nil
		}
	}
	var begun atomic.Bool
	err := db.spread(ctx, kv.Union([]kv.Span{span}).Seek, func(part kv.Span) ([]byte, error) {
		part = part.Intersect(span)
		claim := &claim{db: db}
		defer claim.release(ctx)
		w := kv.Write{Kind: kv.DeleteRange, ID: db.newID(), Key: part.Start, Value: part.End, Delta: fewKeys}
		response, err := claim.sendWrite(ctx, &w, func() kv.Spans { return kv.Spans{part} })
		if err == nil || errors.Is(err, ErrUnknownOutcome) {
			begun.Store(true)
		}
		return bytes.Clone(response.Body), err
	})
	if err != nil && begun.Load() && !errors.Is(err, ErrUnknownOutcome) {
		return &stalledError{ErrUnknownOutcome, fmt.Sprintf("only some keys of %v were deleted: %v", span, err), db.ended(ctx, sched.Forever)}
	}
	return err
}

func (db *DB) write(ctx context.Context, w kv.Write) (api.Response, error) {
	if err := w.Check(); err != nil {
		return api.Response{}, err
	}
	w.ID = db.newID()
	return db.sendWrite(ctx, &w, nil)
}

// sendWrite makes attempts at w. Fit, if given, first suits it to each one's range.
func (db *DB) sendWrite(ctx context.Context, w *kv.Write, fit func(kv.Span)) (api.Response, error) {
	c := call{Target: Target{Key: w.Key}, changes: w.Kind.DeduplicatesRetries() || w.Kind == kv.Commit, rank: &w.Priority, resumed: w.Retry}
	return db.send(ctx, c, func(route api.Route, doubt bool) api.Request {
		w.Retry = doubt
		if !doubt {
			w.Since = route.MaxWriteTS
		}
		if fit != nil {
			fit(route.Desc.Span)
		}
		return api.Request{Op: api.OpWrite, Body: w.Encode()}
	})
}
