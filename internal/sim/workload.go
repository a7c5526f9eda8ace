package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/router"
)

// workload is what all callers share.
type workload struct {
	w       *world
	ledger  *ledger
	history []*operation
	serial  int64 // makes every value and delta unique
	callers int
}

// caller makes one call at a time, and records it.
type caller struct {
	*workload
	id   int
	p    *process
	db   *router.DB
	seen contents // the last values that it saw, from which it swaps
}

func (wl *workload) newCaller(p *process, db *router.DB) *caller {
	wl.callers++
	return &caller{workload: wl, id: wl.callers, p: p, db: db}
}

func isCounter(key int) bool { return strings.HasSuffix(keys[key], "#") }

func (c *caller) unique() int64 {
	c.serial++
	return c.serial
}

// fresh returns a value that has never been written. It is a number, so that any
// key can be incremented, and far from those that increments reach.
func (c *caller) fresh() string { return strconv.FormatInt(c.unique()*1_000_000_000, 10) }

// act makes one call at random.
func (c *caller) act(ctx context.Context) error {
	key := c.w.IntN(len(keys))
	switch roll := c.w.IntN(20); {
	case roll < 6:
		return c.get(ctx, key)
	case roll < 7:
		return c.getMany(ctx)
	case roll < 9:
		return c.scan(ctx)
	case isCounter(key):
		return c.increment(ctx, key)
	case roll < 14:
		return c.put(ctx, key)
	case roll < 16:
		return c.delete(ctx, key)
	default:
		return c.swap(ctx, key)
	}
}

func (c *caller) begin(accesses ...access) *operation {
	op := &operation{client: c.id, began: c.w.now, accesses: accesses}
	c.history = append(c.history, op)
	return op
}

// end records how a call ended, and returns its error.
func (c *caller) end(op *operation, err error) error {
	op.ended = c.w.now
	switch {
	case err == nil:
		op.outcome = done
		c.w.reached["call done"]++
		for _, a := range op.accesses {
			if a.kind == saw || a.kind == wrote {
				c.seen[a.key] = a.value
			}
		}
	case errors.Is(err, router.ErrUnknownOutcome):
		c.w.reached["outcome unknown"]++
	case errors.Is(err, router.ErrUnavailable):
		op.outcome = notDone
		c.w.reached["call unavailable"]++
	default:
		c.w.failf("%v: unexpected error: %v", op, err)
	}
	c.w.logf("%v: %v", op, err)
	c.w.record(fmt.Append(nil, op.accesses, op.outcome))
	return err
}

// write runs a plain write, with the ledger watching for it.
func (c *caller) write(op *operation, i intent, call func(key []byte) error) error {
	i.p = c.p
	c.ledger.open[i] = op
	defer delete(c.ledger.open, i)
	return c.end(op, call([]byte(i.key)))
}

func (c *caller) put(ctx context.Context, key int) error {
	value := c.fresh()
	op := c.begin(access{kind: wrote, key: key, value: value})
	return c.write(op, intent{kind: kv.Put, key: keys[key], value: value}, func(key []byte) error {
		return c.db.Put(ctx, key, []byte(value))
	})
}

func (c *caller) delete(ctx context.Context, key int) error {
	i := intent{p: c.p, kind: kv.Delete, key: keys[key]}
	if c.ledger.open[i] != nil {
		return c.get(ctx, key) // the ledger could not tell the two apart
	}
	return c.write(c.begin(access{kind: wrote, key: key}), i, func(key []byte) error { return c.db.Delete(ctx, key) })
}

func (c *caller) swap(ctx context.Context, key int) error {
	old, value := c.seen[key], c.fresh()
	op := c.begin(access{kind: saw, key: key, value: old}, access{kind: wrote, key: key, value: value})
	return c.write(op, intent{kind: kv.CompareAndSwap, key: keys[key], value: value}, func(k []byte) error {
		var expected []byte
		if old != "" {
			expected = []byte(old)
		}
		swapped, err := c.db.CompareAndSwap(ctx, k, expected, []byte(value))
		if err == nil && !swapped {
			op.accesses = []access{{kind: sawNot, key: key, value: old}}
		}
		return err
	})
}

func (c *caller) increment(ctx context.Context, key int) error {
	delta := c.unique()
	op := c.begin(access{kind: added, key: key, delta: delta})
	return c.write(op, intent{kind: kv.Increment, key: keys[key], delta: delta}, func(k []byte) error {
		total, err := c.db.Increment(ctx, k, delta)
		if err == nil {
			op.accesses = append(op.accesses, access{kind: saw, key: key, value: strconv.FormatInt(total, 10)})
		}
		return err
	})
}

func (c *caller) get(ctx context.Context, key int) error {
	op := c.begin()
	value, err := c.db.Get(ctx, []byte(keys[key]))
	if errors.Is(err, router.ErrNotFound) {
		err = nil
	}
	op.accesses = []access{{kind: saw, key: key, value: string(value)}}
	return c.end(op, err)
}

// endEach records a read of several keys that is atomic only for each.
func (c *caller) endEach(began time.Duration, reads []access, err error) error {
	for _, a := range reads {
		op := c.begin(a)
		op.began = began
		_ = c.end(op, err)
	}
	return err
}

func (c *caller) getMany(ctx context.Context) error {
	began, reads := c.w.now, make([]access, 1+c.w.IntN(3))
	var wanted [][]byte
	for i := range reads {
		reads[i].key = c.w.IntN(len(keys))
		wanted = append(wanted, []byte(keys[reads[i].key]))
	}
	values, err := c.db.GetMany(ctx, wanted)
	for i, value := range values {
		reads[i].value = string(value)
	}
	return c.endEach(began, reads, err)
}

func (c *caller) scan(ctx context.Context) error {
	began := c.w.now
	reads, err := c.scanWith(ctx, c.db.Scan)
	return c.endEach(began, reads, err)
}

type scanFunc func(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error]

// scanWith makes a random scan, and returns what it showed of each key that it
// passed, present or not.
func (c *caller) scanWith(ctx context.Context, scan scanFunc) (reads []access, err error) {
	lo := c.w.IntN(len(keys))
	hi := lo + 1 + c.w.IntN(min(len(keys)-lo, 5))
	var from, to []byte
	if lo > 0 {
		from = []byte(keys[lo])
	}
	if hi < len(keys) {
		to = []byte(keys[hi])
	}
	for key := lo; key < hi; key++ {
		reads = append(reads, access{kind: saw, key: key})
	}
	limit := pick(c.w, 1, 2, 100, 100)
	opts := []router.ScanOption{router.Limit(limit)}
	if c.w.chance(0.5) {
		opts = append(opts, router.Reverse())
		slices.Reverse(reads)
	}
	next := 0
	for pair, err := range scan(ctx, from, to, opts...) {
		if err != nil {
			return reads, err
		}
		for next < len(reads) && keys[reads[next].key] != string(pair.Key) {
			next++
		}
		if limit--; next == len(reads) || limit < 0 {
			c.w.failf("a scan of [%q, %q) yielded %q out of turn", from, to, pair.Key)
			return nil, nil
		}
		reads[next].value = string(pair.Value)
		next++
	}
	if limit == 0 {
		return reads[:next], nil
	}
	return reads, nil
}
