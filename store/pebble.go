package store

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble is the Engine of a data directory. Its methods run on their callers' goroutines.
// Besides those of the Pebble library, it has one goroutine that reclaims disk space and one
// that scrubs.
type Pebble struct {
	engineSetup
	// format and found are the directory's format and inventory, as Open found them.
	format int
	found  inventory
	copied atomic.Bool

	// Until writable is set, reopening guards the fields below it. Then they never change.
	writable     atomic.Bool
	reopening    sync.RWMutex
	reopenErr    error
	db           *pebble.DB
	options      *pebble.Options
	wals         *walFS
	recorder     *recorder
	reclaimer    *reclaimer
	stopScrubber func()

	staged   atomic.Uint64 // numbers the files in the staging directory
	throttle writeThrottle
}

// OnFailure arranges for stop to be called once, on a goroutine of its own, if a compaction or
// the scrubber finds damage. No caller would otherwise see that error, and the engine cannot
// continue for long. Damage that a read finds is only returned to the reader.
func (p *Pebble) OnFailure(stop func(error)) {
	context.AfterFunc(p.monitor.failed, func() { stop(context.Cause(p.monitor.failed)) })
}

// Reclaim implements Engine.
func (p *Pebble) Reclaim(e Extent, bytes int64) {
	if p.writable.Load() {
		p.reclaimer.add(e, bytes)
	}
}

// NewBatch implements Engine.
func (p *Pebble) NewBatch() Batch {
	if !p.writable.Load() {
		return readOnlyBatch{}
	}
	return &pebbleBatch{uncheckedBatch: uncheckedBatch{p.newPebbleBatch(), &p.throttle}}
}

// newUncheckedBatch is for a salvage, which must keep whatever keys a directory holds.
func (p *Pebble) newUncheckedBatch() Batch { return &uncheckedBatch{p.newPebbleBatch(), &p.throttle} }

// reusedBatchBytes is the largest buffer that one batch leaves to the next. It covers a round of
// large values, which would otherwise grow a new buffer each time.
const reusedBatchBytes = 8 << 20

func (p *Pebble) newPebbleBatch() *pebble.Batch {
	return p.db.NewBatch(pebble.WithMaxRetainedSizeBytes(reusedBatchBytes))
}

// NewIter implements Engine.
func (p *Pebble) NewIter() Iterator {
	if p.writable.Load() {
		return p.newIter()
	}
	p.reopening.RLock()
	if p.reopenErr != nil {
		p.reopening.RUnlock()
		return failedIter{p.reopenErr}
	}
	return lockedIter{p.newIter(), p.reopening.RUnlock}
}

func (p *Pebble) newIter() Iterator {
	it, err := p.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return failedIter{err}
	}
	return &pebbleIter{it, p.monitor}
}

// NewTable implements Engine.
func (p *Pebble) NewTable(e Extent) (Table, error) {
	if !p.writable.Load() {
		return nil, pebble.ErrReadOnly
	}
	if err := checkExtent(e); err != nil {
		return nil, err
	}
	fs := p.options.FS
	path := fs.PathJoin(p.dir.join(stagingDir), fmt.Sprintf("%d.sst", p.staged.Add(1)))
	f, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	f = vfs.NewSyncingFile(f, vfs.SyncingFileOptions{BytesPerSync: p.options.BytesPerSync})
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(f), p.options.MakeWriterOptions(0, p.db.TableFormat()))
	t := &pebbleTable{Writer: w, fs: fs, path: path}
	// A table's range deletion hides older keys, but not the keys in the table itself.
	if err := w.DeleteRange(e.Lower, e.Upper); err != nil {
		t.Discard()
		return nil, err
	}
	return t, nil
}

// Ingest implements Engine.
func (p *Pebble) Ingest(tables []Table) error {
	paths := make([]string, len(tables))
	for i, t := range tables {
		paths[i] = t.(*pebbleTable).path
	}
	return p.monitor.observe(p.db.Ingest(context.Background(), paths))
}

// Stats returns the engine's figures. It must not be called after Close.
func (p *Pebble) Stats() Stats {
	p.reopening.RLock()
	defer p.reopening.RUnlock()
	if p.reopenErr != nil {
		return Stats{}
	}
	m := p.db.Metrics()
	return Stats{
		DiskBytes: m.DiskSpaceUsage(), CompactionDebtBytes: m.Compact.EstimatedDebt, Sublevels: int(m.Levels[0].Sublevels),
		CacheHits: m.BlockCache.Hits, CacheMisses: m.BlockCache.Misses,
	}
}

// Space measures the free space of the disk, which other programs may share.
func (p *Pebble) Space() (Space, error) { return measureSpace(p.dir, p.config.ReserveBytes) }
