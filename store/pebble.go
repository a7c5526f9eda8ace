package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options configures Open. The zero value is right for production.
type Options struct {
	// CacheBytes is the size of the block cache. The default is DefaultCacheBytes.
	CacheBytes int64
	// ReserveBytes replaces DefaultReserveBytes.
	ReserveBytes int64
	// FS defaults to the operating system's.
	FS     vfs.FS
	Logger *slog.Logger
}

// DefaultCacheBytes is the default size of the block cache.
const DefaultCacheBytes = 512 << 20

// Pebble is the Engine of a data directory.
type Pebble struct {
	db        *pebble.DB
	lock      *pebble.Lock
	options   *pebble.Options
	reserve   int64
	staging   string
	staged    atomic.Uint64
	reclaimer *reclaimer
	brake     brake
}

// Open opens a data directory, or makes one of an empty or missing directory.
func Open(dir string, o Options) (*Pebble, error) {
	onDisk, strict := o.FS == nil, &strictFS{FS: cmp.Or(o.FS, vfs.Default)}
	o.FS = strict
	options := pebbleOptions(o)
	fs := options.FS
	if err := claim(fs, dir); err != nil {
		return nil, err
	}
	path := fs.PathJoin(dir, engineDir)
	if err := fs.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	lock, err := lockDirectory(path, fs, onDisk)
	if pathErr := new(os.PathError); errors.As(err, &pathErr) {
		return nil, fmt.Errorf("cannot lock data directory: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("data directory %s is %w; stop that one, or choose another directory (%w)", dir, ErrInUse, err)
	}
	wals := &walFS{FS: fs}
	options.Lock, options.FS = lock, wals
	p := &Pebble{lock: lock, reserve: o.ReserveBytes, options: options, staging: fs.PathJoin(dir, stagingDir)}
	err = errors.Join(fs.RemoveAll(p.staging), fs.MkdirAll(p.staging, 0o700))
	if err == nil {
		p.db, err = pebble.Open(path, options)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open data directory %s: %w", dir, err), lock.Close())
	}
	strict.armed.Store(true)
	p.brake.measure = func() int32 { return p.db.Metrics().Levels[0].Sublevels }
	p.reclaimer = startReclaimer(p.db, wals, p.Space, options.Logger)
	return p, nil
}

// lockDirectory locks a real directory under its one true name. The operating
// system's lock does not exclude this process, and Pebble's goes by name.
func lockDirectory(path string, fs vfs.FS, onDisk bool) (lock *pebble.Lock, err error) {
	if onDisk {
		if path, err = filepath.Abs(path); err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			return nil, err
		}
	}
	return pebble.LockDirectory(path, fs)
}

// Close closes the engine. Every view must have been closed.
func (p *Pebble) Close() error {
	p.reclaimer.stop()
	return errors.Join(p.db.Close(), p.lock.Close())
}

// Reclaim implements Engine.
func (p *Pebble) Reclaim(e Extent, bytes int64) { p.reclaimer.add(e, bytes) }

// NewBatch implements Engine.
func (p *Pebble) NewBatch() Batch { return pebbleBatch{p.db.NewBatch(), &p.brake} }

// NewIter implements Engine.
func (p *Pebble) NewIter() Iterator {
	it, err := p.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		panic(err) // only options that we do not use can cause one
	}
	return pebbleIter{it}
}

type pebbleIter struct{ *pebble.Iterator }

func (it pebbleIter) Peek() (length int, flags byte) {
	value := it.LazyValue()
	if attribute, elsewhere := value.TryGetShortAttribute(); elsewhere {
		return value.Len(), byte(attribute)
	}
	return value.Len(), Flags(value.ValueOrHandle)
}

// NewTable implements Engine.
func (p *Pebble) NewTable(e Extent) (Table, error) {
	fs := p.options.FS
	path := fs.PathJoin(p.staging, fmt.Sprintf("%d.sst", p.staged.Add(1)))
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
	return p.db.Ingest(context.Background(), paths)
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
