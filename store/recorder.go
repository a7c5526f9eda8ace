package store

import (
	"cmp"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// recorder maintains the inventory of an engine that is open for writing. The stored inventory
// never claims more than a power loss would leave: a file is added only once its directory entry
// is durable, and is durably removed before the file is deleted or reused. It is safe for
// concurrent use, and runs on whichever goroutines write and sync the files.
type recorder struct {
	file vfs.File

	// syncing is held during a durable change. It is taken before mu.
	syncing     sync.Mutex
	durableSlot int64

	mu        sync.Mutex
	inventory inventory
	// unlinked holds the files that are new since their directory was last synced.
	unlinked []*syncedFile
	buffer   []byte
}

// write stores the inventory in some slots. The caller holds mu.
func (r *recorder) write(slots ...int64) error {
	r.inventory.sequence++
	r.buffer = r.inventory.appendSlot(r.buffer[:0])
	for _, slot := range slots {
		if _, err := r.file.WriteAt(r.buffer, slot*slotBytes); err != nil {
			return err
		}
	}
	return nil
}

// updateDurably changes the inventory and syncs it. Syncs of the engine do not wait for it.
func (r *recorder) updateDurably(change func(*inventory)) error {
	r.syncing.Lock()
	defer r.syncing.Unlock()
	r.durableSlot ^= 1
	r.mu.Lock()
	change(&r.inventory)
	err := r.write(r.durableSlot, volatileSlot)
	r.mu.Unlock()
	return cmp.Or(err, r.file.SyncData())
}

// find returns the entry of a file, or nil, and whether the entry is in the inventory yet. The
// caller holds mu.
func (r *recorder) find(name string) (f *syncedFile, linked bool) {
	for i := range r.inventory.files {
		if r.inventory.files[i].name == name {
			return &r.inventory.files[i], true
		}
	}
	for _, f := range r.unlinked {
		if f.name == name {
			return f, false
		}
	}
	return nil, false
}

func (r *recorder) created(f syncedFile) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unlinked = append(r.unlinked, &f)
}

func (r *recorder) synced(prefix syncedFile) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f, _ := r.find(prefix.name); f != nil {
		*f = prefix
	}
	return r.write(volatileSlot)
}

// syncDirectory calls sync, and then adds the files that were created before it to the
// inventory.
func (r *recorder) syncDirectory(sync func() error) error {
	r.mu.Lock()
	before := slices.Clone(r.unlinked)
	r.mu.Unlock()
	if err := sync(); err != nil || len(before) == 0 {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range before {
		if i := slices.Index(r.unlinked, f); i >= 0 {
			r.unlinked = slices.Delete(r.unlinked, i, i+1)
			r.inventory.files = append(r.inventory.files, *f)
		}
	}
	return r.write(volatileSlot)
}

// forget takes a file out of the inventory, and returns its entry if it had one.
func (r *recorder) forget(name string) (entry syncedFile, err error) {
	r.mu.Lock()
	f, linked := r.find(name)
	if f != nil {
		entry = *f
	}
	r.unlinked = slices.DeleteFunc(r.unlinked, func(other *syncedFile) bool { return other == f })
	r.mu.Unlock()
	if !linked {
		return entry, nil
	}
	return entry, r.updateDurably(func(inv *inventory) {
		inv.files = slices.DeleteFunc(inv.files, func(f syncedFile) bool { return f.name == name })
	})
}

// recordingFS tells a recorder what Pebble does in its directory. Tables and blob files
// are left out: the MANIFEST lists them, and they have checksums of their own.
type recordingFS struct {
	vfs.FS
	dir      string
	recorder *recorder
}

func (fs recordingFS) Unwrap() vfs.FS { return fs.FS }

func (fs recordingFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if immutable(path) {
		return fs.FS.Create(path, category)
	}
	if _, err := fs.recorder.forget(fs.PathBase(path)); err != nil {
		return nil, err
	}
	f, err := fs.FS.Create(path, category)
	if err != nil {
		return nil, err
	}
	return fs.record(f, path), nil
}

func (fs recordingFS) ReuseForWrite(oldPath, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if _, err := fs.recorder.forget(fs.PathBase(oldPath)); err != nil {
		return nil, err
	}
	f, err := fs.FS.ReuseForWrite(oldPath, path, category)
	if err != nil {
		return nil, err
	}
	return fs.record(f, path), nil
}

func (fs recordingFS) record(f vfs.File, path string) vfs.File {
	empty := syncedFile{name: fs.PathBase(path)}
	fs.recorder.created(empty)
	return &recordedFile{File: f, recorder: fs.recorder, written: empty}
}

func (fs recordingFS) Remove(path string) error {
	if _, err := fs.recorder.forget(fs.PathBase(path)); err != nil {
		return err
	}
	return fs.FS.Remove(path)
}

func (fs recordingFS) Rename(oldPath, path string) error {
	entry, err := fs.recorder.forget(fs.PathBase(oldPath))
	if err != nil {
		return err
	}
	if err := fs.FS.Rename(oldPath, path); err != nil || entry.name == "" {
		return err
	}
	entry.name = fs.PathBase(path)
	fs.recorder.created(entry)
	return nil
}

func (fs recordingFS) OpenDir(path string) (vfs.File, error) {
	f, err := fs.FS.OpenDir(path)
	if err != nil || path != fs.dir {
		return f, err
	}
	return recordedDirectory{f, fs.recorder}, nil
}

type recordedDirectory struct {
	vfs.File
	recorder *recorder
}

func (d recordedDirectory) Sync() error { return d.recorder.syncDirectory(d.File.Sync) }

// recordedFile is written from its start, and by one goroutine at a time.
type recordedFile struct {
	vfs.File
	recorder *recorder
	written  syncedFile
}

func (f *recordedFile) Write(p []byte) (int, error) {
	checksum := crc32.Update(f.written.checksum, castagnoli, p) // first, since Write may change p
	n, err := f.File.Write(p)
	if err == nil {
		f.written.length += uint64(n)
		f.written.checksum = checksum
	}
	return n, err
}

func (f *recordedFile) Sync() error { return f.record(f.File.Sync()) }

func (f *recordedFile) SyncData() error { return f.record(f.File.SyncData()) }

// record stores the synced length, unless the sync failed. It runs before the sync returns, so
// the inventory covers every acknowledged write.
func (f *recordedFile) record(err error) error {
	if err != nil {
		return err
	}
	return f.recorder.synced(f.written)
}
