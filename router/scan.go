package router

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
)

// KeyValue is one pair of a scan. The caller may keep and change its bytes.
type KeyValue struct {
	Key, Value []byte
}

// ScanOption configures a scan.
type ScanOption func(*scanOptions)

type scanOptions struct {
	reverse bool
	limited bool
	limit   int
	lock    lockOptions
}

// Reverse makes a scan go from its last key to its first.
func Reverse() ScanOption { return func(o *scanOptions) { o.reverse = true } }

// Limit stops a scan after n pairs. Limit(0) yields none.
func Limit(n int) ScanOption { return func(o *scanOptions) { o.limited, o.limit = true, n } }

// PrefixEnd returns the bound at which a scan of the keys with a prefix ends.
func PrefixEnd(prefix []byte) []byte {
	for n := len(prefix); n > 0; n-- {
		if prefix[n-1] != 0xff {
			return append(bytes.Clone(prefix[:n-1]), prefix[n-1]+1)
		}
	}
	return nil
}

// scanWith makes the iterator of a scan. It checks the arguments, and calls run unless the
// scan is empty.
func scanWith(from, to []byte, opts []ScanOption, run func(cursor, func(KeyValue) bool) error) iter.Seq2[KeyValue, error] {
	c := cursor{span: kv.Span{Start: bytes.Clone(from), End: bytes.Clone(to)}}
	for _, opt := range opts {
		opt(&c.scanOptions)
	}
	return func(yield func(KeyValue, error) bool) {
		err := kv.CheckSpan(c.span)
		if c.limit < 0 {
			err = fmt.Errorf("%w: a scan's limit cannot be negative, as %d is", ErrInvalid, c.limit)
		}
		if err == nil && !c.done() {
			err = run(c, func(pair KeyValue) bool { return yield(pair, nil) })
		}
		if err != nil {
			yield(KeyValue{}, err)
		}
	}
}

// cursor is what is left of a scan.
type cursor struct {
	scanOptions
	span  kv.Span
	ended bool
}

func (c *cursor) done() bool { return c.ended || c.span.Empty() || (c.limited && c.limit <= 0) }

// target names the range that has the next pairs.
func (c *cursor) target() api.Target {
	q := api.ScanRequest{Span: c.span, Reverse: c.reverse}
	return q.Target()
}

// advance moves the cursor to a bound. It returns the span passed over.
func (c *cursor) advance(bound []byte) (passed kv.Span) {
	passed = c.span
	switch {
	case len(bound) == 0:
		c.ended = true
	case c.reverse:
		passed.Start = bound
		c.span.End = bound
	default:
		passed.End = bound
		c.span.Start = bound
	}
	return passed
}

// takeRange moves the cursor past its next range, and returns the part of the scan that lies there.
func (c *cursor) takeRange(ctx context.Context, cl *client.Client) (kv.Span, error) {
	span, err := cl.RangeSpan(ctx, c.target())
	if err != nil {
		return span, err
	}
	part := span.Intersect(c.span)
	if c.reverse {
		c.advance(span.Start)
	} else {
		c.advance(span.End)
	}
	return part, nil
}

func yieldAll(pairs []KeyValue, yield func(KeyValue) bool) {
	for _, pair := range pairs {
		if !yield(pair) {
			return
		}
	}
}

// scanPresent runs a scan outside any transaction. It is a plain read if one page is enough.
// Otherwise it takes a snapshot. A scan with a limit takes one of its first two ranges, and
// doubles their number until they hold enough pairs.
func scanPresent(ctx context.Context, cl *client.Client, c cursor, yield func(KeyValue) bool) error {
	first, err := cl.RangeSpan(ctx, c.target())
	if err != nil {
		return err
	}
	if c.limited || first.Covers(c.span) {
		rest := c
		pairs, err := reader{client: cl}.page(ctx, &rest, c.limit)
		if err != nil || rest.done() {
			yieldAll(pairs, yield)
			return err
		}
	}
	for n := 2; ; n *= 2 {
		part := c
		if c.limited {
			part.span, err = firstRanges(ctx, cl, c, n)
			if err != nil {
				return err
			}
		}
		enough, err := scanSnapshot(ctx, cl, part, part.span.Covers(c.span), yield)
		if enough || err != nil {
			return err
		}
	}
}

// firstRanges returns the part of a scan that lies in its first n ranges.
func firstRanges(ctx context.Context, cl *client.Client, c cursor, n int) (kv.Span, error) {
	var passed []kv.Span
	for ; n > 0 && !c.done(); n-- {
		part, err := c.takeRange(ctx, cl)
		if err != nil {
			return part, err
		}
		passed = append(passed, part)
	}
	return kv.Union(passed).Hull(), nil
}

// maxBufferedBytes is how much a scan keeps while it finds out whether a snapshot holds its limit.
const maxBufferedBytes = 4 << 20

// scanSnapshot scans a snapshot of c's span, which may be the whole scan's or only its start.
// A start that has fewer pairs than the limit is not enough, and then nothing is yielded.
func scanSnapshot(ctx context.Context, cl *client.Client, c cursor, whole bool, yield func(KeyValue) bool) (enough bool, err error) {
	snapshot, err := takeSnapshot(ctx, cl, kv.Spans{c.span})
	if err != nil {
		return false, err
	}
	defer snapshot.Close()
	if !whole {
		var buffered []KeyValue
		size := 0
		trial := c
		err := snapshot.stream(ctx, &trial, func(pair KeyValue) bool {
			size += len(pair.Key) + len(pair.Value) + 48
			if size <= maxBufferedBytes {
				buffered = append(buffered, pair)
			}
			return true
		})
		if err != nil || trial.limit > 0 {
			return false, err
		}
		if size <= maxBufferedBytes {
			yieldAll(buffered, yield)
			return true, nil
		}
	}
	return true, snapshot.stream(ctx, &c, yield)
}
