package store

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble is the Engine of a data directory.
type Pebble struct {
	config  Options
	strict  *strictFS
	dir     directory
	lock    *pebble.Lock
	monitor *monitor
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

	staged atomic.Uint64
	brake  brake
}

// OnFailure has stop called once, on a goroutine of its own, if a compaction or the
// background verification finds damage. Nobody else hears of that, and the engine cannot
// go on for long. Damage that a read finds is only returned to its reader.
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
	return pebbleBatch{p.db.NewBatch(), &p.brake}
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

type pebbleIter struct {
	*pebble.Iterator
	monitor *monitor
}

func (it *pebbleIter) ValueAndErr() ([]byte, error) {
	value, err := it.Iterator.ValueAndErr()
	return value, it.monitor.observe(err)
}

func (it *pebbleIter) Error() error { return it.monitor.observe(it.Iterator.Error()) }

func (it *pebbleIter) Close() error { return it.monitor.observe(it.Iterator.Close()) }

func (it *pebbleIter) Peek() (length int, flags byte) {
	value := it.LazyValue()
	if attribute, elsewhere := value.TryGetShortAttribute(); elsewhere {
		return value.Len(), byte(attribute)
	}
	return value.Len(), Flags(value.ValueOrHandle)
}

// NewTable implements Engine.
func (p *Pebble) NewTable(e Extent) (Table, error) {
	if !p.writable.Load() {
		return nil, pebble.ErrReadOnly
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
	// A table's range deletion hides older keys and spares the table's own.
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

// pebbleBatch is unindexed, and such a batch's writes cannot fail.
type pebbleBatch struct {
	b     *pebble.Batch
	brake *brake
}

func (b pebbleBatch) Set(key, head, tail []byte) {
	op := b.b.SetDeferred(len(key), len(head)+len(tail))
	copy(op.Key, key)
	copy(op.Value[copy(op.Value, head):], tail)
	_ = op.Finish()
}

func (b pebbleBatch) Delete(key []byte) { _ = b.b.Delete(key, nil) }

func (b pebbleBatch) Clear(e Extent) { _ = b.b.DeleteRange(e.Lower, e.Upper, nil) }

func (b pebbleBatch) Commit(sync bool) error {
	time.Sleep(b.brake.delay(b.b.Len()))
	options := pebble.NoSync
	if sync {
		options = pebble.Sync
		if b.b.Empty() { // Pebble would skip it, and the sync with it
			_ = b.b.LogData(nil, nil)
		}
	}
	return cmp.Or(b.b.Commit(options), b.b.Close())
}

type pebbleTable struct {
	*sstable.Writer
	fs       vfs.FS
	path     string
	finished bool
}

func (t *pebbleTable) Finish() error {
	t.finished = true
	return t.Close()
}

// Discard ignores errors: Ingest has removed the file, or the next Open will.
func (t *pebbleTable) Discard() {
	if !t.finished {
		_ = t.Finish()
	}
	_ = t.fs.Remove(t.path)
}
