package store

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble recycles several old write-ahead logs, each the size of a memtable, since overwriting a
// file makes syncs cheaper. It never deletes them, so they would be most of the disk usage of an
// engine whose data has been deleted.

// walCategory is how Pebble tells a file system that a file is a write-ahead log.
const walCategory vfs.DiskWriteCategory = "pebble-wal"

// walFS is a file system that prefills logs, and can free the space of recycled ones. It is safe
// for concurrent use.
type walFS struct {
	vfs.FS
	dropping atomic.Bool
}

// dropRecycled rotates the log until every recycled log has been replaced by an empty file. It
// runs on the reclaimer's goroutine.
func (fs *walFS) dropRecycled(db *pebble.DB) error {
	fs.dropping.Store(true)
	defer fs.dropping.Store(false)
	for range db.Metrics().WAL.ObsoleteFiles + 2 { // also the current log, which is recycled next
		if err := db.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (fs *walFS) Unwrap() vfs.FS { return fs.FS }

func (fs *walFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	if err != nil || category != walCategory {
		return f, err
	}
	if fs.dropping.Load() {
		f = unreserved{f}
	}
	return newPrefilledLog(f)
}

// ReuseForWrite is allowed to remove the old file and create the new one.
func (fs *walFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !fs.dropping.Load() {
		f, err := fs.FS.ReuseForWrite(oldName, name, category)
		if err != nil {
			return nil, err
		}
		return newPrefilledLog(f)
	}
	if err := fs.Remove(oldName); err != nil {
		return nil, err
	}
	return fs.Create(name, category)
}

// unreserved is a file that ignores preallocation, so it takes space only as it is written.
type unreserved struct{ vfs.File }

func (unreserved) Preallocate(_, _ int64) error { return nil }
