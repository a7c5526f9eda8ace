package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Opening Pebble for writing destroys the evidence of damage: it deletes the tables that the
// MANIFEST does not name, and the logs that it has replayed. So an existing directory is first
// checked against its inventory and opened read-only, and only then reopened for writing. Each
// step runs on the goroutine that calls Open or EnableWrites.

// Options configures Open. The zero value is right for production.
type Options struct {
	// CacheBytes is the size of the block cache. The default is DefaultCacheBytes.
	CacheBytes int64
	// ReserveBytes replaces DefaultReserveBytes.
	ReserveBytes int64
	// MaxOpenFiles limits the engine's file descriptors. The default is Pebble's.
	MaxOpenFiles int
	// ReadOnly leaves every file of an existing directory as it is until EnableWrites.
	ReadOnly bool
	// FS defaults to the operating system's.
	FS     vfs.FS
	Logger *slog.Logger
}

// DefaultCacheBytes is the default size of the block cache.
const DefaultCacheBytes = 512 << 20

// Open opens a data directory, or makes one of an empty or missing directory.
func Open(dir string, o Options) (*Pebble, error) {
	p := newPebble(dir, o)
	if err := p.open(); err != nil {
		return nil, errors.Join(explain(p.dir, err), p.Close())
	}
	return p, nil
}

func newPebble(dir string, o Options) *Pebble { return &Pebble{engineSetup: newEngineSetup(dir, o)} }

func (p *Pebble) open() (err error) {
	if err := p.dir.initialize(); err != nil {
		return err
	}
	if err := checkSalvage(p.dir); err != nil {
		return err
	}
	if _, err := p.dir.format(); err != nil { // first, since locking creates a file
		return err
	}
	p.lock, err = p.dir.lock(p.config.FS == nil)
	if err != nil {
		return err
	}
	p.format, err = p.dir.format()
	if err != nil {
		return err
	}
	if p.format != unfinished {
		err = p.openReadOnly()
		if err != nil || p.config.ReadOnly {
			return err
		}
	}
	return p.EnableWrites()
}

func (p *Pebble) openReadOnly() (err error) {
	p.found, err = p.dir.inventoryOf(p.format)
	if err != nil {
		return err
	}
	if err := p.dir.check(p.found); err != nil {
		return err
	}
	p.found.damages = nil
	p.copied.Store(p.found.copied)
	options := p.pebbleOptions(p.dir.fs)
	options.ReadOnly = true
	options.DisableConsistencyCheck = true // it skips blob files, so checkSize replaces it
	p.db, err = pebble.Open(p.dir.join(engineDir), options)
	if err != nil {
		return asDamage(engineDir, err)
	}
	for _, f := range liveFiles(p.db) {
		if err := checkSize(p.dir, f); err != nil {
			return err
		}
	}
	return nil
}

// EnableWrites ends Options.ReadOnly. It waits for open iterators, and other reads wait
// for it. If it fails, the engine can only be closed.
func (p *Pebble) EnableWrites() error {
	p.reopening.Lock()
	defer p.reopening.Unlock()
	if p.writable.Load() || p.reopenErr != nil {
		return p.reopenErr
	}
	if err := p.openWritable(); err != nil {
		p.reopenErr = explain(p.dir, fmt.Errorf("cannot open data directory %s: %w", p.dir.path, asCorruption(err)))
		return p.reopenErr
	}
	p.strict.armed.Store(true)
	db := p.db
	p.throttle.measure = func() int32 { return db.Metrics().Levels[0].Sublevels }
	p.reclaimer = startReclaimer(p.db, p.wals, p.Space, p.options.Logger)
	p.stopScrubber = startScrubber(p.db, p.dir, p.options.MakeReaderOptions(), p.monitor)
	p.writable.Store(true)
	return nil
}

func (p *Pebble) openWritable() error {
	if err := cmp.Or(p.closeEngine(), p.monitor.first()); err != nil {
		return err
	}
	if err := p.startRecorder(); err != nil {
		return err
	}
	staging, engine := p.dir.join(stagingDir), p.dir.join(engineDir)
	if err := errors.Join(p.dir.fs.RemoveAll(staging), p.dir.fs.MkdirAll(staging, 0o700)); err != nil {
		return err
	}
	p.wals = &walFS{FS: bufferedFS{recordingFS{spareFS{p.dir.fs}, engine, p.recorder}}}
	p.options = p.pebbleOptions(p.wals)
	p.options.ErrorIfNotExists = p.format != unfinished
	p.options.ErrorIfNotPristine = p.format == unfinished
	db, err := pebble.Open(engine, p.options)
	if errors.Is(err, pebble.ErrDBNotPristine) {
		return missing(formatFile)
	}
	if err != nil {
		return err
	}
	p.db = db
	if p.format == unfinished {
		// The directory's creator may not have synced its parent. Try to, but the parent may be
		// unreadable, so a failure is ignored.
		_ = p.dir.parent().sync()
		if err := p.dir.rename(formatTemp, formatFile); err != nil {
			return err
		}
	}
	changed, err := formatChangedAt(p.dir)
	if err != nil {
		return err
	}
	return p.recorder.updateDurably(func(inv *inventory) { inv.formatChanged = changed })
}

// startRecorder rewrites the inventory and starts recording syncs in it. That also migrates a
// directory of format 1, which lacks only the inventory.
func (p *Pebble) startRecorder() error {
	r := &recorder{inventory: p.found}
	file, err := p.dir.createInventory(&r.inventory)
	if err != nil {
		return err
	}
	r.file = file
	p.recorder = r
	p.monitor.recordIn(r)
	if p.format == 1 {
		return p.dir.writeFormat()
	}
	return nil
}

// Copied reports whether the directory is a copy, or has been restored from one, and has not
// been marked as the original since. A renamed directory does not count as a copy.
func (p *Pebble) Copied() bool { return p.copied.Load() }

// MarkOriginal enables writes and durably clears the flag that Copied reports.
func (p *Pebble) MarkOriginal() error {
	if err := p.EnableWrites(); err != nil || !p.Copied() {
		return err
	}
	if err := p.recorder.updateDurably(func(inv *inventory) { inv.copied = false }); err != nil {
		return err
	}
	p.copied.Store(false)
	return nil
}

// Close closes the engine. Every view must have been closed.
func (p *Pebble) Close() error {
	if p.reclaimer != nil {
		p.reclaimer.stop()
		p.stopScrubber()
	}
	err := p.closeEngine()
	if p.recorder != nil {
		err = errors.Join(err, p.stopRecorder())
	}
	if p.lock != nil {
		err = errors.Join(err, p.lock.Close())
	}
	return err
}

func (p *Pebble) closeEngine() error {
	db := p.db
	if db == nil {
		return nil
	}
	p.db = nil
	return db.Close()
}

// stopRecorder rewrites the inventory as a new file. A copy taken while the engine was open is
// then recognized as a copy even if it is restored in place, over these files.
func (p *Pebble) stopRecorder() error {
	if err := errors.Join(p.recorder.file.SyncData(), p.recorder.file.Close()); err != nil {
		return err
	}
	file, err := p.dir.createInventory(&p.recorder.inventory)
	if err != nil {
		return err
	}
	return file.Close()
}
