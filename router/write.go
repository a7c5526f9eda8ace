package router

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/commit"
)

// write sends a write of one key, outside any transaction.
func write(ctx context.Context, c *client.Client, w kv.Write, opts ...WriteOption) (_ api.Response, err error) {
	w.Expiry, err = expiryOf(opts)
	if err := cmp.Or(err, w.Check()); err != nil {
		return api.Response{}, err
	}
	w.ID = c.NewRequestID()
	return c.Write(ctx, &w, nil)
}

// putMany checks all pairs, and then writes them in batches.
func putMany(ctx context.Context, c *client.Client, commits *commit.Coordinator, pairs []KeyValue, opts []WriteOption) error {
	expiry, err := expiryOf(opts)
	if err != nil {
		return err
	}
	mutations := make([]kv.Mutation, len(pairs))
	for i, pair := range pairs {
		if err := pair.check(); err != nil {
			return err
		}
		mutations[i] = kv.Mutation{Key: pair.Key, Value: nonNil(pair.Value), Expiry: expiry}
	}
	var progress partialProgress
	w := bulk.Writer{Client: c, Commits: commits, Written: func(_ []kv.Mutation, err error) { progress.note(err) }}
	err = w.Write(ctx, bulk.LastOfEachKey(mutations))
	return progress.explain(ctx, c, err, "only some of the keys were written")
}

// check refuses a pair that cannot be stored.
func (p KeyValue) check() error { return cmp.Or(kv.CheckKey(p.Key), kv.CheckValue(p.Key, p.Value)) }

// partialProgress follows a call that is made of several writes, which may run concurrently.
type partialProgress struct{ begun atomic.Bool }

// note takes the error of one write.
func (p *partialProgress) note(err error) {
	if err == nil || errors.Is(err, ErrUnknownOutcome) {
		p.begun.Store(true)
	}
}

// explain turns the call's error into an ErrUnknownOutcome if some write may have taken effect.
func (p *partialProgress) explain(ctx context.Context, c *client.Client, err error, what string) error {
	if err != nil && p.begun.Load() && !errors.Is(err, ErrUnknownOutcome) {
		return client.UnknownOutcome(fmt.Sprintf("%s: %v", what, err), c.Ended(ctx, sched.Forever))
	}
	return err
}

// maxPointDeletes is how many keys a range deletes one by one. For more it writes a range
// tombstone, which costs every read a little until the keys are collected.
const maxPointDeletes = 256

// deleteRange sends one write to each range that has keys between the bounds.
func deleteRange(ctx context.Context, c *client.Client, from, to []byte) error {
	span := kv.Span{Start: bytes.Clone(from), End: bytes.Clone(to)} // copies, since a claim outlasts the call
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
	var progress partialProgress
	err := c.FanOut(ctx, kv.Union([]kv.Span{span}).Seek, func(part kv.Span) ([]byte, error) {
		part = part.Intersect(span)
		claim := commit.NewClaim(c)
		defer claim.Release(ctx)
		w := kv.Write{Kind: kv.DeleteRange, ID: c.NewRequestID(), Key: part.Start, Value: part.End, Delta: maxPointDeletes}
		response, err := claim.Write(ctx, &w, func() kv.Spans { return kv.Spans{part} })
		progress.note(err)
		return bytes.Clone(response.Body), err
	})
	return progress.explain(ctx, c, err, fmt.Sprintf("only some keys of %v were deleted", span))
}

func increment(ctx context.Context, c *client.Client, key []byte, delta int64, opts []WriteOption) (total int64, err error) {
	response, err := write(ctx, c, kv.Write{Kind: kv.Increment, Key: key, Delta: delta}, opts...)
	if err != nil {
		return 0, err
	}
	total, err = strconv.ParseInt(string(response.Body), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: unreadable total for key %s: %w", ErrUnknownOutcome, kv.Quote(key), err)
	}
	return total, nil
}
