package router

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/rpc"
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

// Scan yields the pairs with from <= key < to, in order. A nil or empty bound is
// an open end. It fetches a page at a time, and each page is linearizable by
// itself. An error is yielded once, last.
func (db *DB) Scan(ctx context.Context, from, to []byte, opts ...ScanOption) iter.Seq2[KeyValue, error] {
	var o scanOptions
	for _, opt := range opts {
		opt(&o)
	}
	span := kv.Span{Start: bytes.Clone(from), End: bytes.Clone(to)}
	return func(yield func(KeyValue, error) bool) {
		if err := db.scan(ctx, span, o, yield); err != nil {
			yield(KeyValue{}, err)
		}
	}
}

func (db *DB) scan(ctx context.Context, span kv.Span, o scanOptions, yield func(KeyValue, error) bool) error {
	if o.limit < 0 {
		return fmt.Errorf("%w: a scan's limit cannot be negative, as %d is", ErrInvalid, o.limit)
	}
	if err := kv.CheckSpan(span); err != nil {
		return err
	}
	for !span.Empty() && (!o.limited || o.limit > 0) {
		page, err := db.page(ctx, rpc.ScanRequest{Span: span, Reverse: o.reverse, Limit: o.limit})
		if err != nil {
			return err
		}
		r := wire.NewReader(page.Pairs)
		for r.More() {
			pair := KeyValue{r.Bytes(), r.Bytes()}
			if pair.Value == nil {
				return wire.ErrMalformed
			}
			if !yield(pair, nil) {
				return nil
			}
			o.limit = max(o.limit-1, 0)
		}
		switch {
		case page.Resume == nil:
			return nil
		case o.reverse:
			span.End = page.Resume
		default:
			span.Start = page.Resume
		}
	}
	return nil
}

// ScanTarget names the range in which a scan begins. It is for shardd's own nodes.
func ScanTarget(q *rpc.ScanRequest) Target {
	if q.Reverse {
		return Target{Key: q.Span.End, Before: true}
	}
	return Target{Key: q.Span.Start}
}

func (db *DB) page(ctx context.Context, q rpc.ScanRequest) (rpc.Page, error) {
	request := rpc.Request{Op: rpc.OpScan, Body: wire.Marshal(&q)}
	response, err := db.send(ctx, call{Target: ScanTarget(&q)}, func(rpc.Route, bool) rpc.Request { return request })
	if err != nil {
		return rpc.Page{}, err
	}
	return rpc.DecodePage(bytes.Clone(response.Body))
}
