package bench

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
)

// Workloads shaped like YCSB's core set. Their keys are Zipfian, with the popular
// ones scattered over the ranges, and a record is one value.
const (
	YCSBA Workload = "ycsb-a" // half reads, half updates
	YCSBB Workload = "ycsb-b" // 95% reads, 5% updates
	YCSBC Workload = "ycsb-c" // reads
	YCSBD Workload = "ycsb-d" // 95% reads that favour the newest records, 5% inserts
	YCSBE Workload = "ycsb-e" // 95% scans over 1 to 100 loaded keys, 5% inserts
	YCSBF Workload = "ycsb-f" // half reads, half reads followed by an update
)

// mix makes the first call percent times in a hundred, and otherwise the second.
func mix(percent int, first, second call) call {
	return func(c *caller, ctx context.Context) error {
		if c.random.IntN(100) < percent {
			return first(c, ctx)
		}
		return second(c, ctx)
	}
}

func (c *caller) popular() int { return c.data.scatter(c.popularity.rank(c.random)) }

func (c *caller) readPopular(ctx context.Context) error {
	c.key = c.data.key(c.key, c.popular())
	return c.read(ctx)
}

func (c *caller) updatePopular(ctx context.Context) error { return c.write(ctx, c.popular()) }

// readAndUpdate is two calls, and as in YCSB they are not atomic.
func (c *caller) readAndUpdate(ctx context.Context) error {
	i := c.popular()
	c.key = c.data.key(c.key, i)
	if err := c.read(ctx); err != nil {
		return err
	}
	return c.write(ctx, i)
}

func (c *caller) scanPopular(ctx context.Context) error {
	i := c.popular()
	length := min(1+c.random.IntN(scanLength), c.data.Keys-i)
	c.key = c.data.key(c.key, i)
	c.end = c.data.key(c.end, i+length)
	pairs, err := c.store.Scan(ctx, c.key, c.end)
	if err == nil && pairs < length { // inserted records add to it
		return fmt.Errorf("the scan from %q found %d keys, not %d or more", c.key, pairs, length)
	}
	return err
}

// insertions numbers new records, and lists the acknowledged ones, which a read must find. The
// callers' goroutines share it.
type insertions struct {
	next  atomic.Uint32
	mu    sync.RWMutex
	acked []uint32
}

func (c *caller) insert(ctx context.Context) error {
	n := c.inserts.next.Add(1)
	c.key = c.data.inserted(c.key, n)
	c.value = c.data.value(c.value, c.data.Keys+int(n), 0)
	if err := c.store.Put(ctx, c.key, c.value); err != nil {
		return err
	}
	c.inserts.mu.Lock()
	defer c.inserts.mu.Unlock()
	c.inserts.acked = append(c.inserts.acked, n)
	return nil
}

// readLatest ranks records by age. The loaded ones are older than any inserted.
func (c *caller) readLatest(ctx context.Context) error {
	c.inserts.mu.RLock()
	acked := c.inserts.acked
	c.inserts.mu.RUnlock()
	if age := c.popularity.rank(c.random); age < len(acked) {
		c.key = c.data.inserted(c.key, acked[len(acked)-1-age])
	} else {
		c.key = c.data.key(c.key, c.data.scatter(age-len(acked)))
	}
	return c.read(ctx)
}
