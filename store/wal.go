package store

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble keeps several old write-ahead logs to write over, each the size of a
// memtable, since that makes syncs cheaper. It never deletes them, and an engine
// that has been emptied would be little else.

// walCategory is how Pebble tells a file system that a file is a write-ahead log.
const walCategory vfs.DiskWriteCategory = "pebble-wal"

// walFS is a file system that can give those logs' space back.
type walFS struct {
	vfs.FS
	dropping atomic.Bool
}

// dropRecycled starts new logs until every one that is kept has been replaced by an empty file.
func (fs *walFS) dropRecycled(db *pebble.DB) error {
	fs.dropping.Store(true)
	defer fs.dropping.Store(false)
	for range db.Metrics().WAL.ObsoleteFiles + 2 { // the one in use too, which is kept next
		if err := db.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (fs *walFS) Unwrap() vfs.FS { return fs.FS }

func (fs *walFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	if err == nil && category == walCategory && fs.dropping.Load() {
		f = unreserved{f}
	}
	return f, err
}

// ReuseForWrite is allowed to remove the old file and create the new one.
func (fs *walFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !fs.dropping.Load() {
		return fs.FS.ReuseForWrite(oldName, name, category)
	}
	if err := fs.Remove(oldName); err != nil {
		return nil, err
	}
	return fs.Create(name, category)
}

// unreserved is a file that takes space only as it is written.
type unreserved struct{ vfs.File }

func (unreserved) Preallocate(_, _ int64) error { return nil }
