package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// workload is what all callers share.
type workload struct {
	w       *world
	writes  *writeTracker
	history []*operation
	serial  int64 // makes every value and delta unique
	callers int
	calls   []func(*caller, context.Context) error
	// lockChance is the share of transactions' reads that take locks.
	lockChance float64
	// ordered is set if only Ordered transactions write.
	ordered bool
	// onReaderPause, if set, is told of each reader that is between two reads.
	onReaderPause func(*process)
}

// newWorkload gives each seed its own mix of calls.
func newWorkload(w *world, l *writeTracker) *workload {
	wl := &workload{w: w, writes: l}
	add := func(act func(*caller, context.Context) error, weights ...int) {
		for range pick(w, weights...) {
			wl.calls = append(wl.calls, act)
		}
	}
	add((*caller).plain, 2, 8, 16)
	add((*caller).getMany, 0, 1, 4)
	add((*caller).scan, 0, 2, 4)
	add((*caller).deleteRange, 0, 1)
	add((*caller).putMany, 0, 1)
	add((*caller).getStale, 0, 0, 1)
	add((*caller).snapshot, 0, 1)
	add((*caller).update, 0, 3, 8)
	add((*caller).readModifyWrite, 0, 2, 6)
	add((*caller).view, 0, 2, 6)
	add((*caller).explicitTxn, 0, 2)
	add((*caller).snapshotTxn, 0, 0, 2)
	wl.lockChance = pick(w, 0, 0, 0.3, 0.9)
	return wl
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

// uniqueValue returns a value that has never been written. It is a number, so that any
// key can be incremented, and far from those that increments reach.
func (c *caller) uniqueValue() string { return strconv.FormatInt(c.unique()*1_000_000_000, 10) }

// randomCall makes one call at random.
func (c *caller) randomCall(ctx context.Context) error { return pick(c.w, c.calls...)(c, ctx) }

func (c *caller) plain(ctx context.Context) error {
	key := c.w.IntN(len(keys))
	switch roll := c.w.IntN(17); {
	case roll == 0 && c.writes.expiries.share > 0:
		return c.writes.expiries.renew(ctx, c, key)
	case roll < 6:
		return c.get(ctx, key)
	case isCounter(key):
		return c.increment(ctx, key)
	case roll < 11:
		return c.put(ctx, key)
	case roll < 13:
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
	case errors.Is(err, router.ErrDeadlock):
		op.outcome = notDone
		c.w.reached["deadlock"]++
	case errors.Is(err, router.ErrLocked):
		op.outcome = notDone
		c.w.reached["lock refused"]++
	case errors.Is(err, router.ErrConflict):
		op.outcome = notDone
		c.w.reached["conflict"]++
	case errors.Is(err, router.ErrDiskFull):
		op.outcome = notDone
		c.w.reached["growth refused"]++
	case errors.Is(err, router.ErrTooOld):
		op.outcome = notDone
		c.w.reached["call too old"]++
	default:
		c.w.failf("%v: unexpected error: %v", op, err)
	}
	c.w.logf("%v: %v", op, err)
	c.w.record([]byte{byte(op.outcome)})
	return err
}

// write runs a plain write, with the write tracker watching for it.
func (c *caller) write(op *operation, i writeIdentity, call func(key []byte) error) error {
	i.p = c.p
	c.writes.open[i] = []*operation{op}
	defer delete(c.writes.open, i)
	return c.end(op, call([]byte(i.key)))
}

func (c *caller) put(ctx context.Context, key int) error {
	value := c.uniqueValue()
	op := c.begin(access{kind: wrote, key: key, value: value})
	return c.write(op, writeIdentity{kind: kv.Put, key: keys[key], value: value}, func(key []byte) error {
		return c.db.Put(ctx, key, []byte(value), c.writes.expiries.someTTL(value)...)
	})
}

func (c *caller) delete(ctx context.Context, key int) error {
	i := writeIdentity{p: c.p, kind: kv.Delete, key: keys[key]}
	if c.writes.open[i] != nil {
		return c.get(ctx, key) // the write tracker could not tell the two apart
	}
	return c.write(c.begin(access{kind: wrote, key: key}), i, func(key []byte) error { return c.db.Delete(ctx, key) })
}

func (c *caller) swap(ctx context.Context, key int) error {
	old, value := c.seen[key], c.uniqueValue()
	op := c.begin(access{kind: saw, key: key, value: old}, access{kind: wrote, key: key, value: value})
	return c.write(op, writeIdentity{kind: kv.CompareAndSwap, key: keys[key], value: value}, func(k []byte) error {
		var expected []byte
		if old != "" {
			expected = []byte(old)
		}
		swapped, err := c.db.CompareAndSwap(ctx, k, expected, []byte(value), c.writes.expiries.someTTL(value)...)
		if err == nil && !swapped {
			op.accesses = []access{{kind: sawNot, key: key, value: old}}
		}
		return err
	})
}

func (c *caller) increment(ctx context.Context, key int) error {
	delta := c.unique()
	op := c.begin(access{kind: added, key: key, delta: delta})
	return c.write(op, writeIdentity{kind: kv.Increment, key: keys[key], delta: delta}, func(k []byte) error {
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

// putMany is atomic only for each key.
func (c *caller) putMany(ctx context.Context) error {
	var (
		pairs []router.KeyValue
		ops   []*operation
	)
	for _, key := range c.w.Perm(len(keys))[:1+c.w.IntN(3)] {
		value := c.uniqueValue()
		op := c.begin(access{kind: wrote, key: key, value: value})
		c.writes.open[writeIdentity{p: c.p, kind: kv.OnePhaseCommit, value: value}] = []*operation{op}
		pairs = append(pairs, router.KeyValue{Key: []byte(keys[key]), Value: []byte(value)})
		ops = append(ops, op)
	}
	return c.endAll(ops, c.db.PutMany(ctx, pairs))
}

// endAll is end for a call that stands for several operations.
func (c *caller) endAll(ops []*operation, err error) error {
	for _, op := range ops {
		_ = c.end(op, err)
	}
	return err
}

// deleteRange is atomic only for each key.
func (c *caller) deleteRange(ctx context.Context) error {
	i := writeIdentity{p: c.p, kind: kv.DeleteRange}
	if c.writes.open[i] != nil {
		return c.plain(ctx)
	}
	lo, hi, from, to := c.anySpan(3)
	var ops []*operation
	for key := lo; key < hi; key++ {
		ops = append(ops, c.begin(access{kind: wrote, key: key}))
	}
	c.writes.open[i] = ops
	defer delete(c.writes.open, i)
	return c.endAll(ops, c.db.DeleteRange(ctx, from, to))
}

func (c *caller) getMany(ctx context.Context) (err error) {
	op := c.begin()
	op.accesses, err = c.getManyWith(ctx, c.db.GetMany)
	return c.end(op, err)
}

func (c *caller) getManyWith(ctx context.Context, getMany func(context.Context, [][]byte) ([][]byte, error)) ([]access, error) {
	reads := make([]access, 1+c.w.IntN(4))
	var wanted [][]byte
	for i := range reads {
		reads[i].key = c.w.IntN(len(keys))
		wanted = append(wanted, []byte(keys[reads[i].key]))
	}
	values, err := getMany(ctx, wanted)
	for i, value := range values {
		reads[i].value = string(value)
	}
	return reads, err
}

func (c *caller) scan(ctx context.Context) (err error) {
	op := c.begin()
	op.accesses, err = c.scanWith(ctx, c.db.Scan)
	return c.end(op, err)
}

func (c *caller) scanAll(ctx context.Context) error {
	op := c.begin()
	for key := range keys {
		op.accesses = append(op.accesses, access{kind: saw, key: key})
	}
	for pair, err := range c.db.Scan(ctx, nil, nil) {
		if err != nil {
			return c.end(op, err)
		}
		op.accesses[keyIndex(pair.Key)].value = string(pair.Value)
	}
	return c.end(op, nil)
}

// anySpan picks up to so many neighbouring keys.
func (c *caller) anySpan(most int) (lo, hi int, from, to []byte) {
	lo = c.w.IntN(len(keys))
	hi = lo + 1 + c.w.IntN(min(len(keys)-lo, most))
	if lo > 0 {
		from = []byte(keys[lo])
	}
	if hi < len(keys) {
		to = []byte(keys[hi])
	}
	return lo, hi, from, to
}

type scanFunc func(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error]

// scanWith makes a random scan, and returns what it showed of each key that it
// passed, present or not.
func (c *caller) scanWith(ctx context.Context, scan scanFunc) (reads []access, err error) {
	lo, hi, from, to := c.anySpan(pick(c.w, 4, len(keys)))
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
		limit--
		if next == len(reads) || limit < 0 {
			c.w.failf("a scan of [%q, %q) yielded %q out of turn", from, to, pair.Key)
			return nil, nil
		}
		reads[next].value = string(pair.Value)
		next++
		if c.w.chance(0.1) {
			return reads[:next], nil
		}
	}
	if limit == 0 {
		return reads[:next], nil
	}
	return reads, nil
}
