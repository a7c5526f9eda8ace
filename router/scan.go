package router

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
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

// Scan yields the pairs with from <= key < to, in order, as they were at one moment
// before the first is yielded. A nil or empty bound is an open end. It holds only a
// page at a time, for as long as the caller keeps taking pairs, and makes no writer wait.
// An error is yielded once, last.
func (db *DB) Scan(ctx context.Context, from, to []byte, opts ...ScanOption) iter.Seq2[KeyValue, error] {
	return scanWith(from, to, opts, func(c cursor, yield func(KeyValue) bool) error { return db.scan(ctx, c, yield) })
}

// scanWith checks a scan's arguments, and leaves to run any that can yield something.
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

func (c *cursor) target() Target {
	return ScanTarget(&api.ScanRequest{Span: c.span, Reverse: c.reverse})
}

// ScanTarget names the range in which a scan begins. It is for shardd's own nodes.
func ScanTarget(q *api.ScanRequest) Target {
	if q.Reverse {
		return Target{Key: q.Span.End, Before: true}
	}
	return Target{Key: q.Span.Start}
}

// advance moves the cursor to a bound. It returns the span passed over.
func (c *cursor) advance(bound []byte) (passed kv.Span) {
	passed = c.span
	switch {
	case len(bound) == 0:
		c.ended = true
	case c.reverse:
		passed.Start, c.span.End = bound, bound
	default:
		passed.End, c.span.Start = bound, bound
	}
	return passed
}

// page fetches up to most pairs, or as many as fit if most is zero, and moves past them.
func (rd reader) page(ctx context.Context, c *cursor, most int) (pairs []KeyValue, err error) {
	rd.lease.beginWait()
	defer rd.lease.endWait()
	request := api.Request{Op: api.OpScan, ReadTS: rd.at, Body: api.ScanRequest{Span: c.span, Reverse: c.reverse, Limit: most}.Encode()}
	response, err := rd.db.send(ctx, call{Target: c.target()}, func(api.Route, bool) api.Request { return request })
	if err != nil {
		return nil, err
	}
	page, err := api.DecodePage(bytes.Clone(response.Body))
	if err != nil {
		return nil, err
	}
	pairs = make([]KeyValue, 0, min(most, 128))
	for r := wire.NewReader(page.Pairs); r.More(); {
		pairs = append(pairs, KeyValue{r.Bytes(), r.Bytes()})
		if pairs[len(pairs)-1].Value == nil {
			return nil, wire.ErrMalformed
		}
	}
	passed := c.advance(bytes.Clone(page.Resume))
	rd.saw(&response, func() kv.Span { return passed })
	if c.limited {
		c.limit -= len(pairs)
	}
	return pairs, nil
}

// stream yields the rest of a scan.
func (rd reader) stream(ctx context.Context, c *cursor, yield func(KeyValue) bool) error {
	for !c.done() {
		pairs, err := rd.page(ctx, c, c.limit)
		if err != nil {
			return err
		}
		for _, pair := range pairs {
			if err := rd.lease.use(); err != nil || !yield(pair) {
				return err
			}
		}
	}
	return nil
}

func yieldAll(pairs []KeyValue, yield func(KeyValue) bool) {
	for _, pair := range pairs {
		if !yield(pair) {
			return
		}
	}
}

// scan is a plain read if one page is enough. Otherwise it takes a snapshot, of
// no more ranges than it finds that its limit needs.
func (db *DB) scan(ctx context.Context, c cursor, yield func(KeyValue) bool) error {
	first, err := db.rangeOf(ctx, c.target())
	if err != nil {
		return err
	}
	if c.limited || first.Covers(c.span) {
		rest := c
		pairs, err := reader{db: db}.page(ctx, &rest, c.limit)
		if err != nil || rest.done() {
			yieldAll(pairs, yield)
			return err
		}
	}
	for n := 2; ; n *= 2 {
		part := c
		if c.limited {
			if part.span, err = db.reach(ctx, c, n); err != nil {
				return err
			}
		}
		if enough, err := db.scanSnapshot(ctx, part, part.span.Covers(c.span), yield); enough || err != nil {
			return err
		}
	}
}

// reach returns the part of a scan that lies in its first n ranges.
func (db *DB) reach(ctx context.Context, c cursor, n int) (kv.Span, error) {
	var passed []kv.Span
	for ; n > 0 && !c.done(); n-- {
		span, err := db.rangeOf(ctx, c.target())
		if err != nil {
			return span, err
		}
		passed = append(passed, span.Intersect(c.span))
		if c.reverse {
			c.advance(span.Start)
		} else {
			c.advance(span.End)
		}
	}
	return kv.Union(passed).Hull(), nil
}

// heldBytes is how much a scan keeps while it finds out whether a snapshot holds its limit.
const heldBytes = 4 << 20

// scanSnapshot yields nothing unless c's span is the whole scan's, or holds its limit.
func (db *DB) scanSnapshot(ctx context.Context, c cursor, whole bool, yield func(KeyValue) bool) (enough bool, err error) {
	snapshot, err := db.snapshot(ctx, kv.Spans{c.span})
	if err != nil {
		return false, err
	}
	defer snapshot.Close()
	if !whole {
		var held []KeyValue
		size, trial := 0, c
		err := snapshot.stream(ctx, &trial, func(pair KeyValue) bool {
			size += len(pair.Key) + len(pair.Value) + 48
			if size <= heldBytes {
				held = append(held, pair)
			}
			return true
		})
		if err != nil || trial.limit > 0 {
			return false, err
		}
		if size <= heldBytes {
			yieldAll(held, yield)
			return true, nil
		}
	}
	return true, snapshot.stream(ctx, &c, yield)
}
