package lineage

import (
	"context"
	"sync/atomic"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/store"
)

var syncsKey = store.NodeKey("syncs")

// SyncCounter is an engine that counts its synced batches, and stores the count in each of them.
// Every vote and acknowledgement that a node sends must be synced through it. It is safe for
// concurrent use.
type SyncCounter struct {
	store.Engine
	// commitLock serializes synced commits, so that a lower count never overwrites a higher one.
	commitLock *sched.Budget
	// syncs rises only once the batch that stores it is durable.
	syncs atomic.Uint64
}

func loadSyncCounter(v *store.View, engine store.Engine, rt sched.Runtime) *SyncCounter {
	var syncs uint64
	store.Load(v, syncsKey, &syncs)
	c := &SyncCounter{Engine: engine, commitLock: sched.NewBudget(rt, 1)}
	c.syncs.Store(syncs)
	return c
}

// Syncs returns a count that the directory will still have after any crash.
func (c *SyncCounter) Syncs() uint64 { return c.syncs.Load() }

// NewBatch implements store.Engine.
func (c *SyncCounter) NewBatch() store.Batch { return &countedBatch{c.Engine.NewBatch(), c} }

type countedBatch struct {
	store.Batch
	counter *SyncCounter
}

func (b *countedBatch) Commit(sync bool) error {
	if !sync {
		return b.Batch.Commit(false)
	}
	c := b.counter
	if err := c.commitLock.Acquire(context.Background(), 1); err != nil {
		return err
	}
	defer c.commitLock.Release(1)
	next := c.syncs.Load() + 1
	store.Save(b.Batch, syncsKey, &next)
	if err := b.Batch.Commit(true); err != nil {
		return err
	}
	c.syncs.Store(next)
	return nil
}
