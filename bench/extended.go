package bench

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
)

// The workloads that need an Extended store.
const (
	// PutMany writes PutManyPairs keys, picked uniformly, in each call.
	PutMany Workload = "put-many"
	// Tally is a transaction that writes one of its caller's own keys, and adds to the caller's
	// own counter.
	Tally Workload = "tally"
	// TallyShared is Tally with one counter for all callers.
	TallyShared Workload = "tally-shared"
)

// PutManyPairs is the number of pairs in each call of PutMany.
const PutManyPairs = 10_000

func (d *Driver) checkExtended(_ context.Context, p Phase) error {
	if _, ok := d.store.(Extended); !ok {
		return fmt.Errorf("%s needs calls that only shardd has", p.Workload)
	}
	return nil
}

func (c *caller) putMany(ctx context.Context) error {
	if c.keys == nil {
		c.keys = make([][]byte, PutManyPairs)
		c.values = make([][]byte, PutManyPairs)
	}
	for j := range PutManyPairs {
		i := c.ownKey()
		c.keys[j] = c.data.key(c.keys[j], i)
		c.values[j] = c.data.value(c.values[j], i, c.versions[i].Add(1))
	}
	return c.store.(Extended).PutAll(ctx, c.keys, c.values)
}

// tally is a tally workload. Its value is the most counters that the callers divide among them.
type tally int

// tallyCounts bounds what a phase has added to its counters. A call that failed may have
// committed or not.
type tallyCounts struct{ sent, committed atomic.Int64 }

func (t tally) definition(name Workload) definition {
	return definition{name: name, call: t.add, before: t.reset, after: t.audit}
}

func (t tally) counters(data Dataset, callers int) int { return min(int(t), callers, data.Keys) }

func (t tally) key(buf []byte, data Dataset, counter int) []byte {
	return data.counter(buf, data.scatter(counter))
}

func (t tally) add(c *caller, ctx context.Context) error {
	i := c.ownKey()
	c.key = c.data.key(c.key, i)
	c.value = c.data.value(c.value, i, c.versions[i].Add(1))
	c.end = t.key(c.end, c.data, c.id%t.counters(c.data, c.callers))
	c.tallied.sent.Add(1)
	err := c.store.(Extended).PutAndCount(ctx, c.key, c.value, c.end)
	if err == nil {
		c.tallied.committed.Add(1)
	}
	return err
}

func (t tally) reset(d *Driver, ctx context.Context, p Phase) error {
	if err := d.checkExtended(ctx, p); err != nil {
		return err
	}
	d.tallied = &tallyCounts{}
	for i := range t.counters(d.data, p.Callers) {
		if err := d.store.Put(ctx, t.key(nil, d.data, i), []byte("0")); err != nil {
			return fmt.Errorf("resetting a counter: %w", err)
		}
	}
	return nil
}

// audit checks that the counters add up to the transactions that committed.
func (t tally) audit(d *Driver, ctx context.Context, p Phase) error {
	var total int64
	for i := range t.counters(d.data, p.Callers) {
		value, err := d.store.Get(ctx, t.key(nil, d.data, i))
		if err != nil {
			return fmt.Errorf("reading a counter: %w", err)
		}
		n, err := strconv.ParseInt(string(value), 10, 64)
		if err != nil {
			return fmt.Errorf("reading a counter: %w", err)
		}
		total += n
	}
	if committed := d.tallied.committed.Load(); total < committed || total > d.tallied.sent.Load() {
		return fmt.Errorf("the counters hold %d in all, after %d transactions committed", total, committed)
	}
	return nil
}
