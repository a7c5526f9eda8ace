package write

import (
	"reflect"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/txn"
)

// Sequence hands out a statement's AUTO_INCREMENT values. It reserves them as InnoDB does,
// so that a lone client sees the same values and the same gaps.
type Sequence struct {
	counter           *txn.Counter
	increment, offset uint64
	// rows is how many rows the statement has, or zero if that is not known.
	rows uint64
	// The values from next, and below end, are reserved.
	next, end uint64
	// start is the first value of the last reservation.
	start        uint64
	reservations int
	// remaining is how many of the rows that the last reservation was for have yet to be tried.
	remaining uint64
}

// NewSequence returns a sequence for a statement with so many rows, or zero if that is not known.
func NewSequence(s sql.Session, counter *txn.Counter, rows int) *Sequence {
	q := &Sequence{
		counter: counter, rows: uint64(rows),
		increment: settings.Number(s, "auto_increment_increment"), offset: settings.Number(s, "auto_increment_offset"),
	}
	if q.offset > q.increment {
		q.offset = 0
	}
	return q
}

// from returns the first value of the series that is at least n.
func (q *Sequence) from(n uint64) uint64 {
	return n + (q.offset%q.increment+q.increment-n%q.increment)%q.increment
}

// exhausted reports whether Next will have to reserve more values.
func (q *Sequence) exhausted() bool { return q.next >= q.end }

// Next returns the value for a row.
func (q *Sequence) Next(ctx *sql.Context) (uint64, error) {
	const mostAtOnce = 1<<16 - 1
	if q.exhausted() {
		switch {
		case q.remaining > 0:
		case q.reservations == 0 && q.rows > 0:
			q.remaining = q.rows
		default:
			q.remaining = min(uint64(1)<<min(q.reservations, 16), mostAtOnce)
		}
		q.counter.Observe(max(q.next, 1) - 1)
		first, err := q.counter.Reserve(ctx, q.remaining*q.increment)
		if err != nil {
			return 0, err
		}
		q.next, q.end = q.from(first), first+q.remaining*q.increment
		q.start = q.next
		q.reservations++
	}
	n := q.next
	q.next += q.increment
	q.remaining = max(q.remaining, 1) - 1
	return n, nil
}

// Skip takes the place of Next for a row that has a value of its own.
func (q *Sequence) Skip(given uint64) {
	if q.reservations > 0 && given >= q.next {
		q.next = q.from(min(given, 1<<63) + 1)
	}
	q.remaining = max(q.remaining, 1) - 1
}

// reserves reports whether a value is among those of the last reservation.
func (q *Sequence) reserves(n uint64) bool { return n >= q.start && n < q.end }

// restore makes the next value what it was before a row that was not inserted, which got generated, or zero.
func (q *Sequence) restore(before, generated uint64) {
	q.next = before
	if before == 0 {
		q.next = generated
	}
}

// Count returns an integer as a counter takes it, with 0 for NULL or a negative one.
func Count(integer any) uint64 {
	switch v := reflect.ValueOf(integer); {
	case v.CanUint():
		return v.Uint()
	case v.CanInt():
		return uint64(max(v.Int(), 0))
	case v.CanFloat():
		return uint64(max(v.Float(), 0))
	}
	return 0
}
