package router

import (
	"bytes"
	"cmp"
	"context"
	"iter"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/commit"
)

// firstPage is how many pairs a transaction's scan fetches before it has seen
// whether the caller wants more.
const firstPage = 128

// Scan is like DB.Scan. It shows the writes that the transaction had made when the
// loop began. A scan that is stopped early conflicts only as far as it got.
//
// With a LockOption it yields current pairs, and locks them until the transaction ends. It
// locks a page at a time, so give it a Limit if you will stop early.
func (tx *Txn) Scan(ctx context.Context, from, to []byte, opts ...ScanOption) iter.Seq2[KeyValue, error] {
	return scanWith(from, to, opts, func(c cursor, yield func(KeyValue) bool) error {
		switch {
		case c.lock.mode != 0:
			return tx.locks.scan(ctx, c, yield)
		case tx.locks.SnapshotReads:
			return tx.snapshot.scan(ctx, tx, c, yield)
		default:
			return tx.scan(ctx, c, yield)
		}
	})
}

func (tx *Txn) scan(ctx context.Context, c cursor, yield func(KeyValue) bool) error {
	if err := tx.usable(); err != nil {
		return err
	}
	if err := tx.start(ctx); err != nil {
		return err
	}
	return newTxnScan(tx, c).run(ctx, yield)
}

// ScanMany is like DB.ScanMany. Only the first pages are fetched side by side, since the
// transaction's own state belongs to one goroutine.
func (tx *Txn) ScanMany(ctx context.Context, spans []Span, opts ...ScanOption) ([][]KeyValue, error) {
	options, err := limitedOptions(opts)
	if err := cmp.Or(err, tx.usable()); err != nil {
		return nil, err
	}
	if tx.locks.SnapshotReads {
		view, err := tx.snapshot.view(ctx, tx)
		if err != nil {
			return nil, err
		}
		found, err := view.ScanMany(ctx, spans, opts...)
		return found, tx.noteReadError(err)
	}
	if err := tx.start(ctx); err != nil {
		return nil, err
	}
	scans := make([]*txnScan, len(spans))
	for i, span := range spans {
		c := cursor{scanOptions: options, span: kv.Span{Start: bytes.Clone(span.From), End: bytes.Clone(span.To)}}
		if err := kv.CheckSpan(c.span); err != nil {
			return nil, err
		}
		scans[i] = newTxnScan(tx, c)
	}
	err = sched.Each(tx.client.Tasks, len(scans), scansAtOnce, func(i int) (err error) {
		if s := scans[i]; !s.whole.done() {
			s.page, err = tx.page(ctx, &s.stored, options.limit)
		}
		return err
	})
	if err != nil {
		return nil, tx.noteReadError(err)
	}
	found := make([][]KeyValue, len(spans))
	for i, s := range scans {
		if s.whole.done() {
			continue
		}
		s.noteShortPage(options.limit)
		err := s.run(ctx, func(pair KeyValue) bool {
			found[i] = append(found[i], pair)
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// txnScan merges stored pairs with a transaction's own writes.
type txnScan struct {
	tx *Txn
	// whole is the scan as it was asked for, and stored is what has yet to be fetched.
	whole, stored cursor
	// page holds the stored pairs that have been fetched and not yet yielded.
	page     []KeyValue
	pageSize int
	// readTS is the timestamp at which page was read.
	readTS kv.OracleTS
	// own returns the transaction's next write in the span.
	own func() (kv.Mutation, bool)
	// left is how many more pairs the limit allows.
	left int
	// read is the span covered so far. Once begun is set, it is in the transaction's read set.
	read  kv.Span
	begun bool
}

func newTxnScan(tx *Txn, c cursor) *txnScan {
	s := &txnScan{tx: tx, whole: c, stored: c, readTS: tx.readTS, own: ownWrites(tx.writes, c), left: c.limit, pageSize: firstPage}
	s.stored.limited = false // its own deletes may hide any number of pairs
	return s
}

func (s *txnScan) run(ctx context.Context, yield func(KeyValue) bool) error {
	defer s.tx.reads.close(&s.read)
	own, more := s.own()
	for !s.whole.limited || s.left > 0 {
		if err := s.fill(ctx); err != nil {
			return err
		}
		var next KeyValue
		switch {
		case more && (len(s.page) == 0 || !s.before(s.page[0].Key, own.Key)):
			value, err := own.Over(s.takeStored(own.Key))
			if err != nil {
				s.coverThrough(own.Key)
				return err
			}
			next = KeyValue{bytes.Clone(own.Key), bytes.Clone(value)}
			own, more = s.own()
		case len(s.page) > 0:
			next, s.page = s.page[0], s.page[1:]
		default:
			s.cover(s.whole.span)
			return nil
		}
		if next.Value != nil {
			s.coverThrough(next.Key)
			s.tx.scanned++
			s.left--
			if !yield(next) {
				return nil
			}
		}
	}
	return nil
}

// takeStored passes over the next stored pair if it has the given key, and returns its value.
func (s *txnScan) takeStored(key []byte) []byte {
	if len(s.page) == 0 || !bytes.Equal(s.page[0].Key, key) {
		return nil
	}
	value := s.page[0].Value
	s.page = s.page[1:]
	return value
}

// before compares keys in the scan's direction.
func (s *txnScan) before(a, b []byte) bool {
	if s.whole.reverse {
		a, b = b, a
	}
	return bytes.Compare(a, b) < 0
}

// fill fetches the next page if the last is used up. Pages grow as the scan goes on.
func (s *txnScan) fill(ctx context.Context) (err error) {
	if err := s.tx.usable(); err != nil {
		return err
	}
	if s.readTS != s.tx.readTS {
		s.refetch()
	}
	for len(s.page) == 0 && !s.stored.done() && err == nil {
		if s.whole.limited && s.pageSize == firstPage {
			s.pageSize = s.left
		}
		s.page, err = s.tx.page(ctx, &s.stored, s.pageSize)
		s.noteShortPage(s.pageSize)
		s.pageSize = min(s.pageSize, 1<<20)*4 + 1
	}
	return s.tx.noteReadError(err)
}

// refetch drops what was fetched before a locking read in the caller's loop moved the
// transaction's timestamp. That validated only the pairs that had been yielded.
func (s *txnScan) refetch() {
	s.readTS = s.tx.readTS
	s.page = nil
	s.pageSize = firstPage
	s.stored = s.whole
	s.stored.limited = false
	if s.whole.reverse {
		s.stored.advance(s.read.Start)
	} else {
		s.stored.advance(s.read.End)
	}
}

// noteShortPage counts a page that ended early as long, since it may have passed any number of deleted keys.
func (s *txnScan) noteShortPage(asked int) {
	if len(s.page) < asked && !s.stored.done() {
		s.tx.scanned += commit.MaxOnePhaseReads
	}
}

// coverThrough counts the scan as read from its start up to and including key.
func (s *txnScan) coverThrough(key []byte) {
	span := s.whole.span
	if s.whole.reverse {
		span.Start = bytes.Clone(key)
	} else {
		span.End = kv.After(key)
	}
	s.cover(span)
}

func (s *txnScan) cover(span kv.Span) {
	s.read = span
	if !s.begun {
		s.begun = true
		s.tx.reads.open(&s.read)
	}
}

// ownWrites returns a function that gives the writes in a scan's span, in its order.
func ownWrites(writes *btree.Map[string, kv.Mutation], c cursor) func() (kv.Mutation, bool) {
	it := writes.Copy().Iter()
	valid := it.Seek(string(c.span.Start))
	step := it.Next
	if c.reverse {
		step = it.Prev
		if len(c.span.End) > 0 && it.Seek(string(c.span.End)) {
			valid = it.Prev()
		} else {
			valid = it.Last()
		}
	}
	return func() (m kv.Mutation, ok bool) {
		if valid {
			m = it.Value()
			ok = c.span.Contains(m.Key)
			valid = step()
		}
		return m, ok
	}
}
