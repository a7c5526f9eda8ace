package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/router"
)

const mergeWidth = 16

// ErrUneven means that ranges did not spread evenly in the time allowed.
var ErrUneven = errors.New("ranges are not spread evenly")

// Shardd is a shardd cluster as a Store.
type Shardd struct{ *router.DB }

// Get implements Store.
func (s Shardd) Get(ctx context.Context, key []byte) ([]byte, error) { return s.DB.Get(ctx, key) }

// Scan implements Store.
func (s Shardd) Scan(ctx context.Context, from, to []byte) (pairs int, err error) {
	for _, err := range s.DB.Scan(ctx, from, to) {
		if err != nil {
			return pairs, err
		}
		pairs++
	}
	return pairs, nil
}

// Put implements Store.
func (s Shardd) Put(ctx context.Context, key, value []byte) error { return s.DB.Put(ctx, key, value) }

// CompareAndSwap implements Store.
func (s Shardd) CompareAndSwap(ctx context.Context, key, old, value []byte) (bool, error) {
	return s.DB.CompareAndSwap(ctx, key, old, value)
}

// Increment implements Store.
func (s Shardd) Increment(ctx context.Context, key []byte, delta int64) (int64, error) {
	return s.DB.Increment(ctx, key, delta)
}

// Modify implements Store.
func (s Shardd) Modify(ctx context.Context, keys [][]byte, change func(values [][]byte) error) error {
	return s.Update(ctx, func(tx *router.Txn) error {
		values, err := tx.GetMany(ctx, keys)
		if err == nil {
			err = change(values)
		}
		for i := 0; i < len(keys) && err == nil; i++ {
			err = tx.Put(keys[i], values[i])
		}
		return err
	})
}

// PutAll implements Extended.
func (s Shardd) PutAll(ctx context.Context, keys, values [][]byte) error {
	pairs := make([]router.KeyValue, len(keys))
	for i, key := range keys {
		pairs[i] = router.KeyValue{Key: key, Value: values[i]}
	}
	return s.PutMany(ctx, pairs)
}

// PutAndCount implements Extended.
func (s Shardd) PutAndCount(ctx context.Context, key, value, counter []byte) error {
	return s.Update(ctx, func(tx *router.Txn) error {
		return errors.Join(tx.Put(key, value), tx.Increment(counter, 1))
	})
}

// PutBatch implements Batcher.
func (s Shardd) PutBatch(ctx context.Context, keys, values [][]byte) error {
	return s.PutAll(ctx, keys, values)
}

// GetBatch implements Batcher.
func (s Shardd) GetBatch(ctx context.Context, keys [][]byte) ([][]byte, error) {
	return s.GetMany(ctx, keys)
}

// AwaitSpread waits until every range has a leader, and the live nodes have as even
// numbers of leaders and of replicas as placement will give them.
func (s Shardd) AwaitSpread(ctx context.Context, timeout time.Duration) error {
	for limit := time.Now().Add(timeout); ; time.Sleep(100 * time.Millisecond) {
		ranges, err := s.Ranges(ctx)
		if err != nil {
			return err
		}
		nodes, err := s.Nodes(ctx)
		if err != nil {
			return err
		}
		var leads, holds []int
		led, held := 0, 0
		for _, n := range nodes {
			if n.State == router.NodeLive {
				leads = append(leads, n.Leaders)
				led += n.Leaders
				holds = append(holds, n.Replicas)
				held += n.Replicas
			}
		}
		if len(leads) > 0 && led == len(ranges) && slices.Max(leads)-slices.Min(leads) <= 1 &&
			slices.Max(holds)-slices.Min(holds) <= max(1, held/len(holds)/20) {
			return nil
		}
		if time.Now().After(limit) {
			return fmt.Errorf("%w after %v: the live nodes lead %v of %d ranges, and hold %v replicas", ErrUneven, timeout, leads, len(ranges), holds)
		}
	}
}

// Occupied reports whether any key starts with the dataset's prefix.
func (s Shardd) Occupied(ctx context.Context, data Dataset) (bool, error) {
	prefix := []byte(data.Prefix)
	for _, err := range s.DB.Scan(ctx, prefix, router.PrefixEnd(prefix), router.Limit(1)) {
		return err == nil, err
	}
	return false, nil
}

// Clean deletes every key that starts with the dataset's prefix.
func (s Shardd) Clean(ctx context.Context, data Dataset) error {
	if err := data.check(); err != nil {
		return err
	}
	prefix := []byte(data.Prefix)
	return s.DeleteRange(ctx, prefix, router.PrefixEnd(prefix))
}

// Uncut returns those of keys at which no range starts.
func (s Shardd) Uncut(ctx context.Context, keys []string) ([]string, error) {
	ranges, err := s.Ranges(ctx)
	starts := map[string]bool{}
	for _, r := range ranges {
		starts[string(r.Start)] = true
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return starts[key] }), err
}

// MergeAll merges the ranges at the sorted keys in cuts. Each round takes every second key that
// is left, so that no two concurrent merges involve the same range.
func (s Shardd) MergeAll(ctx context.Context, cuts []string, progress *Progress) error {
	if len(cuts) == 0 {
		return nil
	}
	defer progress.watch(func() string { return fmt.Sprintf("removing %d cuts", len(cuts)) })()
	for step := 1; step <= len(cuts); step *= 2 {
		merges, ctx := errgroup.WithContext(ctx)
		merges.SetLimit(mergeWidth)
		for i := step - 1; i < len(cuts); i += 2 * step {
			merges.Go(func() error { return s.Merge(ctx, []byte(cuts[i])) })
		}
		if err := merges.Wait(); err != nil {
			return err
		}
	}
	return nil
}
