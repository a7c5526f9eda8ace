package router

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/commit"
)

// write sends a write of one key, outside any transaction.
func write(ctx context.Context, c *client.Client, w kv.Write) (api.Response, error) {
	if err := w.Check(); err != nil {
		return api.Response{}, err
	}
	w.ID = c.NewRequestID()
	return c.Write(ctx, &w, nil)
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
	var begun atomic.Bool
	err := c.FanOut(ctx, kv.Union([]kv.Span{span}).Seek, func(part kv.Span) ([]byte, error) {
		part = part.Intersect(span)
		claim := commit.NewClaim(c)
		defer claim.Release(ctx)
		w := kv.Write{Kind: kv.DeleteRange, ID: c.NewRequestID(), Key: part.Start, Value: part.End, Delta: maxPointDeletes}
		response, err := claim.Write(ctx, &w, func() kv.Spans { return kv.Spans{part} })
		if err == nil || errors.Is(err, ErrUnknownOutcome) {
			begun.Store(true)
		}
		return bytes.Clone(response.Body), err
	})
	if err != nil && begun.Load() && !errors.Is(err, ErrUnknownOutcome) {
		return client.UnknownOutcome(fmt.Sprintf("only some keys of %v were deleted: %v", span, err), c.Ended(ctx, sched.Forever))
	}
	return err
}
