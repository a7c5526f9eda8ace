package txn

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// pageBytes is the size at which a page ends early.
const pageBytes = 4 << 20

// source is a transaction, a snapshot or the cluster itself.
type source interface {
	GetMany(ctx context.Context, keys [][]byte) ([][]byte, error)
	Scan(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error]
	ScanMany(ctx context.Context, spans []router.Span, opts ...router.ScanOption) ([][]router.KeyValue, error)
}

// LockMode is the lock that a read takes on each row.
type LockMode int

// The modes.
const (
	Unlocked LockMode = iota
	Shared
	Exclusive
)

// Lock is how a read locks rows. A read that locks finds them as they are now.
type Lock struct {
	Mode               LockMode
	NoWait, SkipLocked bool
	// phantoms lets others add rows to the spans that it has read.
	phantoms bool
}

// Reader reads a table's keys for a statement.
type Reader struct {
	t      *Txn
	source source
	before bool
	// table is nil if no other transaction can use the keys as a table's.
	table *catalog.Table
	lock  Lock
	// still is set if a change of schema needs the table to have no writers.
	still bool
}

// Shared returns a reader whose locks, if it takes any, are shared.
func (r Reader) Shared() Reader {
	r.lock.Mode = min(r.lock.Mode, Shared)
	return r
}

// Locks reports whether the reader takes locks.
func (r Reader) Locks() bool { return r.lock.Mode != Unlocked }

// MayFindOldEntries reports whether an index may have entries that are not those of the
// rows that the reader finds, since the transaction has rewritten later versions of the rows.
func (r Reader) MayFindOldEntries() bool { return !r.Locks() && r.t.AheadOfSnapshot() }

func (r Reader) lockOptions() []router.LockOption {
	opts := append(make([]router.LockOption, 0, 8), router.ForUpdate())
	if r.lock.Mode == Shared {
		opts[0] = router.ForShare()
	}
	if r.lock.NoWait {
		opts = append(opts, router.NoWait())
	}
	if r.lock.SkipLocked {
		opts = append(opts, router.SkipLocked())
	}
	if r.lock.phantoms {
		opts = append(opts, router.AllowPhantoms())
	}
	return withTimeout(opts, r.t.RowWait)
}

func withTimeout(opts []router.LockOption, timeout time.Duration) []router.LockOption {
	if timeout == 0 {
		return opts
	}
	return append(opts, router.LockTimeout(timeout))
}

// fail is Txn.Fail for the error of a read of rows.
func (r Reader) fail(err error) error {
	if r.lock.NoWait && errors.Is(err, router.ErrLocked) {
		err = sqlerr.LockedNoWait.New()
	}
	return r.t.Fail(err)
}

// prepare comes before each read, within enter. Unless that is a plain one of single keys, it ends a point read.
func (r Reader) prepare(ctx context.Context, ofKeys bool) (err error) {
	d := &r.t.definitions
	if d.point != nil && (!ofKeys || r.Locks()) {
		_, err = d.leavePointRead(ctx, nil)
	}
	switch {
	case err != nil || r.table == nil:
	case r.still:
		err = d.holdStill(ctx, r.table)
	default:
		err = d.dependOn(ctx, r.table, r.lock)
	}
	return r.t.Fail(err)
}

// enter readies the transaction for a read, and returns what undoes that.
func (r Reader) enter() (leave func()) {
	t := r.t
	t.used = true
	if !r.before || len(t.written) == 0 {
		return func() {}
	}
	now := t.tx.Savepoint()
	_ = t.Fail(t.tx.RollbackTo(t.start.writes))
	return func() { _ = t.Fail(t.tx.RollbackTo(now)) }
}

// Get returns the values of keys, with nil for one that is absent or skipped. Even with no keys,
// it makes the transaction depend on the table's definition.
func (r Reader) Get(ctx context.Context, keys ...[]byte) (values [][]byte, err error) {
	defer r.enter()()
	if err := r.prepare(ctx, true); err != nil || len(keys) == 0 {
		return nil, err
	}
	switch d := &r.t.definitions; {
	case r.Locks():
		values, err = r.t.tx.GetManyForUpdate(ctx, keys, r.lockOptions()...)
	case d.point != nil && d.point.canGet(keys):
		values, err = d.point.get(ctx, r.t.store, keys[0])
	case d.point != nil:
		values, err = d.leavePointRead(ctx, keys)
	default:
		values, err = r.source.GetMany(ctx, keys)
	}
	return values, r.fail(err)
}

// Span is the keys with From <= key < To.
type Span struct{ From, To []byte }

// SpanOf returns the keys that start with a prefix.
func SpanOf(prefix []byte) Span { return Span{prefix, router.PrefixEnd(prefix)} }

// Page returns up to n pairs from one end of a span, and the rest of the span, or nil.
func (r Reader) Page(ctx context.Context, span Span, reverse bool, n int) (pairs []router.KeyValue, rest *Span, err error) {
	return r.IndexPage(ctx, span, reverse, n, nil)
}

// IndexPage is Page for the entries of an index. What it locks is their rows, whose keys rowKey
// gives. With a nil rowKey, it is Page.
func (r Reader) IndexPage(ctx context.Context, span Span, reverse bool, n int, rowKey func(router.KeyValue) []byte) (pairs []router.KeyValue, rest *Span, err error) {
	defer r.enter()()
	if err := r.prepare(ctx, false); err != nil {
		return nil, nil, err
	}
	var opts []router.ScanOption
	if r.Locks() {
		opts = append(r.lockOptions(), router.LockVia(rowKey))
	}
	opts = append(opts, router.Limit(n))
	if reverse {
		opts = append(opts, router.Reverse())
	}
	size := 0
	for pair, err := range r.source.Scan(ctx, span.From, span.To, opts...) {
		if err != nil {
			return nil, nil, r.fail(err)
		}
		pairs, size = append(pairs, pair), size+len(pair.Value)
		if len(pairs) < n && size < pageBytes {
			continue
		}
		return pairs, span.after(pair.Key, reverse), nil
	}
	return pairs, nil, nil
}
