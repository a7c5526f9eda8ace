package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/bench"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/router"
)

const (
	queuePrefix = ".queue/"
	// queueBatch is how many items a consumer takes at once.
	queueBatch = 20
	// queueSlowdown is how much longer the head of a used queue may take to read than a new one's.
	queueSlowdown = 3
	// headSamples is how many reads of the head give one median.
	headSamples = 201
)

// queueTimes is what the queue probe measured.
type queueTimes struct {
	Items int `json:"items"`
	// New and Used are the times to read the head, before and after Items have passed.
	New  bench.Millis `json:"new_ms"`
	Used bench.Millis `json:"used_ms"`
	// Waited is the time from the last delete until Used was measured.
	Waited float64 `json:"waited_seconds"`
	// EarlyTake and LateTake are the median times to take a batch, in the first tenth of the
	// items and in the last.
	EarlyTake bench.Millis `json:"early_take_ms"`
	LateTake  bench.Millis `json:"late_take_ms"`
}

// workQueue is a queue of numbered keys. Its consumer keeps no cursor, and always scans from the
// start of the prefix.
type workQueue struct {
	db *router.DB
	// head is the number of the first item.
	head int
}

func queueKey(item int) []byte { return fmt.Appendf(nil, "%s%09d", queuePrefix, item) }

// timeQueue passes items through a queue, and times reads of its head.
func timeQueue(ctx context.Context, db *router.DB, items int) (times queueTimes, err error) {
	q := &workQueue{db: db}
	pairs := make([]router.KeyValue, items+queueBatch) // a batch is left at the end
	for i := range pairs {
		pairs[i] = router.KeyValue{Key: queueKey(i), Value: []byte("item")}
	}
	if err := db.PutMany(ctx, pairs); err != nil {
		return times, err
	}
	times.New, err = q.timeHead(ctx)
	if err != nil {
		return times, err
	}
	var takes []time.Duration
	for q.head < items {
		start := time.Now()
		if err := q.take(ctx); err != nil {
			return times, err
		}
		takes = append(takes, time.Since(start))
	}
	drained := time.Now()
	tenth := max(1, len(takes)/10)
	times.Items = q.head
	times.EarlyTake = medianTime(takes[:tenth])
	times.LateTake = medianTime(takes[len(takes)-tenth:])
	for {
		waited := time.Since(drained)
		times.Waited = waited.Seconds()
		times.Used, err = q.timeHead(ctx)
		if err != nil || times.Used <= queueSlowdown*times.New || waited >= settings.Defaults.History {
			return times, err
		}
	}
}

// peek returns the keys of the first n items, and fails unless they are the right ones.
func (q *workQueue) peek(ctx context.Context, n int) (keys [][]byte, err error) {
	prefix := []byte(queuePrefix)
	for pair, err := range q.db.Scan(ctx, prefix, router.PrefixEnd(prefix), router.Limit(n)) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, pair.Key)
	}
	if len(keys) != n || !slices.Equal(keys[0], queueKey(q.head)) {
		return nil, fmt.Errorf("the queue begins with %q, not with %d items from %q", keys, n, queueKey(q.head))
	}
	return keys, nil
}

// take deletes the first batch of items.
func (q *workQueue) take(ctx context.Context) error {
	keys, err := q.peek(ctx, queueBatch)
	if err != nil {
		return err
	}
	q.head += len(keys)
	return q.db.Update(ctx, func(tx *router.Txn) error {
		for _, key := range keys {
			if err := tx.Delete(key); err != nil {
				return err
			}
		}
		return nil
	})
}

func (q *workQueue) timeHead(ctx context.Context) (bench.Millis, error) {
	took := make([]time.Duration, headSamples)
	for i := range took {
		start := time.Now()
		if _, err := q.peek(ctx, 1); err != nil {
			return 0, err
		}
		took[i] = time.Since(start)
	}
	return medianTime(took), nil
}

func medianTime(times []time.Duration) bench.Millis {
	return bench.Millis(1000 * slices.Sorted(slices.Values(times))[len(times)/2].Seconds())
}
