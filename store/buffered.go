package store

import (
	"bufio"
	"cmp"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const tableBufferBytes = 256 << 10

// bufferedFS buffers the writes to tables and blob files. Without it, Pebble makes a system call
// for every 4 KiB, which costs about as much CPU as building the table.
type bufferedFS struct{ vfs.FS }

func (fs bufferedFS) Unwrap() vfs.FS { return fs.FS }

func (fs bufferedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	if err != nil || !immutable(name) {
		return f, err
	}
	return &bufferedFile{f, bufio.NewWriterSize(f, tableBufferBytes)}, nil
}

// bufferedFile supports only sequential writes, syncs and Close, which is all that Pebble does
// to a new table. It belongs to the goroutine that writes the table.
type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func (f *bufferedFile) Write(p []byte) (int, error) { return f.buffer.Write(p) }

func (f *bufferedFile) Sync() error { return cmp.Or(f.buffer.Flush(), f.File.Sync()) }

func (f *bufferedFile) SyncData() error { return cmp.Or(f.buffer.Flush(), f.File.SyncData()) }

func (f *bufferedFile) SyncTo(length int64) (fullSync bool, err error) {
	if err := f.buffer.Flush(); err != nil {
		return false, err
	}
	return f.File.SyncTo(length)
}

func (f *bufferedFile) Close() error { return cmp.Or(f.buffer.Flush(), f.File.Close()) }
