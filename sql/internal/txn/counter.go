package txn

import (
	"context"
	"errors"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/supported"
)

// Counter is a statement's use of a table's AUTO_INCREMENT counter. That is kept
// outside transactions, so inserts never conflict over it, and rollbacks leave gaps.
// No values are kept between statements, so they rise whichever frontend asks.
type Counter struct {
	t   *Txn
	key []byte
	// table is nil in a change of schema.
	table *catalog.Table
	// last is the greatest value that a row has been given. The stored counter is known
	// to be at least reserved.
	last, reserved int64
}

// Reserve takes the next n values, and returns the first.
func (c *Counter) Reserve(ctx context.Context, n uint64) (uint64, error) {
	if err := c.publish(ctx); err != nil {
		return 0, err
	}
	total, err := c.t.store.db.Increment(ctx, c.key, int64(n))
	if errors.Is(err, router.ErrInvalid) {
		err = supported.Refusal("generating an AUTO_INCREMENT value above 2^63-1")
	}
	if err != nil {
		return 0, c.t.Fail(err)
	}
	c.reserved = total
	return uint64(total) - n + 1, nil
}

// Observe keeps later values above one that a row has been given.
func (c *Counter) Observe(value uint64) { c.last = max(c.last, int64(min(value, math.MaxInt64))) }

// Last returns the greatest value that has been handed out or observed.
func (c *Counter) Last(ctx context.Context) (uint64, error) {
	_, stored, err := c.read(ctx)
	return uint64(max(stored, c.last)), err
}

// Reset makes last the latest value, even if that lowers the counter.
func (c *Counter) Reset(ctx context.Context, last uint64) error {
	c.last, c.reserved = 0, 0
	return c.t.Fail(c.t.store.db.Put(ctx, c.key, strconv.AppendUint(nil, min(last, math.MaxInt64), 10)))
}

func (c *Counter) read(ctx context.Context) (text []byte, value int64, err error) {
	if text, err = c.t.store.db.Get(ctx, c.key); errors.Is(err, router.ErrNotFound) {
		return nil, 0, nil
	} else if err == nil {
		value, err = strconv.ParseInt(string(text), 10, 64)
	}
	return text, value, c.t.Fail(err)
}

func (c *Counter) publish(ctx context.Context) error {
	for done := c.last <= c.reserved; !done; {
		text, stored, err := c.read(ctx)
		done = stored >= c.last
		if err == nil && !done {
			done, err = c.t.store.db.CompareAndSwap(ctx, c.key, text, strconv.AppendInt(nil, c.last, 10))
		}
		if err != nil {
			return c.t.Fail(err)
		}
		c.t.store.floors.set(c.table, stored)
	}
	c.reserved = max(c.reserved, c.last)
	return nil
}

// floorLasts is far less than it takes to restore a backup, which lowers counters under the same definitions.
const floorLasts = time.Second

// counterFloors remembers values that counters have reached, so that a row which is given a lower
// one costs no read. Only a change of schema lowers a counter, and its table is then a new object.
// It is safe for concurrent use.
type counterFloors struct {
	mu      sync.Mutex
	expires time.Time
	reached map[*catalog.Table]int64
}

func (f *counterFloors) get(table *catalog.Table) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now := time.Now(); now.After(f.expires) {
		f.reached, f.expires = map[*catalog.Table]int64{}, now.Add(floorLasts)
	}
	return f.reached[table]
}

// set follows a get, unless table is nil.
func (f *counterFloors) set(table *catalog.Table, value int64) {
	if table != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.reached[table] = value
	}
}
