package router

import (
	"bytes"
	"context"
	"errors"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// lastLockingPage is the most pairs that a locking scan locks before it yields any.
const lastLockingPage = 4096

// lockingScan is a transaction's scan that locks what it yields. It reads a page at the
// transaction's timestamp, and then locks it. If that shows the page to be out of date, the
// transaction moves on and the page is read again. The locks stay, so each try gets further.
type lockingScan struct {
	locks *txnLocks
	// rest is what has yet to be yielded, and own the transaction's writes when the scan began.
	rest cursor
	own  buffer
	// fresh is set while the transaction's timestamp is no older than the scan.
	fresh bool
}

func (l *txnLocks) scan(ctx context.Context, c cursor, yield func(KeyValue) bool) error {
	if err := l.mayLock(); err != nil {
		return err
	}
	fresh, err := l.start(ctx)
	if err != nil {
		return err
	}
	s := lockingScan{locks: l, rest: c, own: l.tx.copy(), fresh: fresh}
	for size := firstPage; !s.rest.done(); size = min(4*size, lastLockingPage) {
		page, err := s.nextPage(ctx, size)
		if err != nil {
			return l.note(err)
		}
		for _, pair := range page {
			if !yield(pair) {
				return nil
			}
		}
		if err := l.tx.usable(); err != nil {
			return err
		}
	}
	return nil
}

// nextPage locks up to size pairs, and moves past them.
func (s *lockingScan) nextPage(ctx context.Context, size int) ([]KeyValue, error) {
	tx := s.locks.tx
	if s.rest.limited && !s.rest.lock.skipLocked {
		size = min(s.rest.limit, lastLockingPage)
	}
	for {
		readTS := tx.readTS
		page, full, err := s.peek(ctx, size)
		if err != nil {
			return nil, err
		}
		if !s.fresh {
			_, fetched := s.past(page, full)
			if err := s.catchUp(ctx, fetched); err != nil {
				return nil, err
			}
		}
		var (
			locked []KeyValue
			tried  int
		)
		if tx.readTS == readTS {
			locked, tried, err = s.lock(ctx, page)
		}
		if err != nil {
			return nil, err
		}
		if tx.readTS != readTS {
			s.fresh = true
			continue
		}
		rest, passed := s.past(page[:tried], tried < len(page) || full)
		if !rest.lock.phantoms {
			tx.reads.add(passed)
			tx.scanned += tried
		}
		rest.limit -= len(locked)
		s.rest = rest
		return locked, nil
	}
}

// past returns what would be left of the scan after some pairs, and the span passed over.
// Unless more may follow them, that is all of it.
func (s *lockingScan) past(pairs []KeyValue, more bool) (rest cursor, passed kv.Span) {
	var bound []byte
	switch {
	case more && s.rest.reverse:
		bound = bytes.Clone(pairs[len(pairs)-1].Key)
	case more:
		bound = kv.After(pairs[len(pairs)-1].Key)
	}
	rest = s.rest
	passed = rest.advance(bound)
	return rest, passed
}

// peek reads the next pairs without counting them as read.
func (s *lockingScan) peek(ctx context.Context, size int) (page []KeyValue, full bool, err error) {
	pageBytes := 0
	opts := []ScanOption{Limit(size)}
	if s.rest.reverse {
		opts = append(opts, Reverse())
	}
	for pair, err := range uncounted(s.locks.tx.reader, s.own).Scan(ctx, s.rest.span.Start, s.rest.span.End, opts...) {
		if err != nil {
			return nil, false, err
		}
		page = append(page, pair)
		pageBytes += len(pair.Key) + len(pair.Value)
		if pageBytes >= maxBufferedBytes {
			return page, true, nil
		}
	}
	return page, len(page) == size, nil
}

// lock locks the first pairs of a page, and no more than the scan's limit allows. It returns
// those that it has not skipped, and how many it has tried.
func (s *lockingScan) lock(ctx context.Context, page []KeyValue) (locked []KeyValue, tried int, err error) {
	o := s.rest.lock
	for tried < len(page) && (!s.rest.limited || len(locked) < s.rest.limit) {
		batch := page[tried:]
		if s.rest.limited {
			batch = batch[:min(len(batch), s.rest.limit-len(locked))]
		}
		keys := make([][]byte, len(batch))
		for i, pair := range batch {
			keys[i] = pair.Key
			if o.keyOf != nil {
				keys[i] = o.keyOf(pair)
			}
		}
		if err := checkKeys(keys); err != nil {
			return nil, 0, err
		}
		stored, err := s.locks.read(ctx, keys, o)
		if err != nil {
			return nil, 0, err
		}
		for i, key := range keys {
			if _, ok := stored[string(key)]; ok {
				locked = append(locked, batch[i])
			}
		}
		tried += len(batch)
	}
	return locked, tried, nil
}

// catchUp moves the transaction to the present if span has changed. Locks show a change
// only in the keys that were there.
func (s *lockingScan) catchUp(ctx context.Context, span kv.Span) error {
	tx := s.locks.tx
	err := tx.commits.Validate(ctx, api.Validation{ReadTS: tx.readTS, Spans: kv.Union([]kv.Span{span})})
	if errors.Is(err, ErrConflict) {
		return s.locks.advance(ctx)
	}
	return err
}
