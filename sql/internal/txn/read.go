package txn

import (
	"context"
	"iter"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
)

// pageBytes is the size at which a page ends early.
const pageBytes = 4 << 20

// source is a transaction, a snapshot or the cluster itself.
type source interface {
	GetMany(ctx context.Context, keys [][]byte) ([][]byte, error)
	Scan(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error]
	ScanMany(ctx context.Context, spans []router.Span, opts ...router.ScanOption) ([][]router.KeyValue, error)
}

// Reader reads a table's keys for a statement.
type Reader struct {
	t      *Txn
	source source
	before bool
}

// Now returns a reader that sees all of the transaction's writes.
func (t *Txn) Now(table catalog.TableID) Reader {
	if t.Job.Holds(catalog.Space{Table: table}) { // it was filled after the transaction began, and is ours alone
		return Reader{t: t, source: t.store.db}
	}
	return Reader{t: t, source: t.source}
}

// Before returns a reader that does not see the statement's own writes, so that an
// UPDATE or an INSERT ... SELECT never meets a row that it made. A change of schema
// goes in steps, and does see them.
func (t *Txn) Before(table catalog.TableID) Reader {
	r := t.Now(table)
	r.before = t.Job == nil
	return r
}

// enter readies the transaction for a read, and returns what undoes that.
func (r Reader) enter() (leave func()) {
	t := r.t
	t.mu.Lock()
	if t.used = true; !r.before || len(t.written) == 0 {
		return t.mu.Unlock
	}
	now := t.tx.Savepoint()
	_ = t.Fail(t.tx.RollbackTo(t.start.writes))
	return func() {
		_ = t.Fail(t.tx.RollbackTo(now))
		t.mu.Unlock()
	}
}

// Get returns the values of keys, with nil for one that is absent.
func (r Reader) Get(ctx context.Context, keys ...[]byte) (values [][]byte, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	defer r.enter()()
	if r.t.glance != nil {
		values, err = r.t.getGlancing(ctx, keys)
	} else {
		values, err = r.source.GetMany(ctx, keys)
	}
	return values, r.t.Fail(err)
}

// Span is the keys with From <= key < To.
type Span struct{ From, To []byte }

// SpanOf returns the keys that start with a prefix.
func SpanOf(prefix []byte) Span { return Span{prefix, router.PrefixEnd(prefix)} }

// Page returns up to n pairs from one end of a span, and the rest of the span, or nil.
func (r Reader) Page(ctx context.Context, span Span, reverse bool, n int) (pairs []router.KeyValue, rest *Span, err error) {
	defer r.enter()()
	if r.t.glance != nil {
		if _, err := r.t.stopGlancing(ctx, nil); err != nil {
			return nil, nil, r.t.Fail(err)
		}
	}
	opts := []router.ScanOption{router.Limit(n)}
	if reverse {
		opts = append(opts, router.Reverse())
	}
	size := 0
	for pair, err := range r.source.Scan(ctx, span.From, span.To, opts...) {
		if err != nil {
			return nil, nil, r.t.Fail(err)
		}
		pairs, size = append(pairs, pair), size+len(pair.Value)
		if len(pairs) < n && size < pageBytes {
			continue
		}
		return pairs, span.after(pair.Key, reverse), nil
	}
	return pairs, nil, nil
}
