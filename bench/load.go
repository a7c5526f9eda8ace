package bench

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/dustin/go-humanize"
)

const (
	loadCalls   = 1024
	loadBatches = 16
	loadBytes   = 16 << 20 // in flight
	batchPairs  = 128
	batchBytes  = 1 << 20
)

// batching returns the fastest way to visit many pairs of a size: on so many goroutines, each with
// batches of so many.
func (d *Driver) batching(pairBytes int) (store Batcher, workers, batch int) {
	if b, ok := d.store.(Batcher); ok {
		return b, loadBatches, min(batchPairs, max(1, batchBytes/pairBytes))
	}
	return singly{d.store}, min(loadCalls, max(1, loadBytes/pairBytes)), 1
}

// singly is a Batcher whose batches have one key.
type singly struct{ Store }

func (s singly) PutBatch(ctx context.Context, keys, values [][]byte) error {
	return s.Put(ctx, keys[0], values[0])
}

func (s singly) GetBatch(ctx context.Context, keys [][]byte) ([][]byte, error) {
	value, err := s.Get(ctx, keys[0])
	return [][]byte{value}, err
}

// Load writes every key of the dataset. It stops at the first error.
func (d *Driver) Load(ctx context.Context) error {
	pairBytes := len(d.data.Prefix) + keyDigits + d.data.ValueSize
	store, workers, batch := d.batching(pairBytes)

	var loaded atomic.Int64
	total := int64(d.data.Keys)
	defer d.progress.watch(func() string {
		return fmt.Sprintf("loading: %s of %s keys", humanize.Comma(loaded.Load()), humanize.Comma(total))
	})()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// Each worker goroutine loads its own run of consecutive keys, so all ranges are loaded at
	// once.
	keysPerWorker := (d.data.Keys + workers - 1) / workers
	runWorkers(ctx, workers, func(calls context.Context, id int) {
		keys, values := make([][]byte, batch), make([][]byte, batch)
		for i, end := id*keysPerWorker, min((id+1)*keysPerWorker, d.data.Keys); i < end && ctx.Err() == nil; i += batch {
			n := min(batch, end-i)
			for j := range n {
				keys[j] = d.data.key(keys[j], i+j)
				values[j] = d.data.value(values[j], i+j, 0)
				d.versions[i+j].Store(0)
			}
			if err := store.PutBatch(calls, keys[:n], values[:n]); err != nil {
				fail(fmt.Errorf("loading key %q: %w", keys[0], err))
				return
			}
			loaded.Add(int64(n))
		}
	})
	return context.Cause(ctx)
}
