package store

import (
	"bufio"
	"cmp"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const tableBufferBytes = 256 << 10

// bufferedFS writes tables in large pieces. Pebble would make a system call for
// every 4 KiB, which costs a node about as much as building the table does.
type bufferedFS struct{ vfs.FS }

func (fs bufferedFS) Unwrap() vfs.FS { return fs.FS }

func (fs bufferedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	if err != nil || !immutable(name) {
		return f, err
	}
	return &bufferedFile{f, bufio.NewWriterSize(f, tableBufferBytes)}, nil
}

// bufferedFile is only ever written from start to end, synced and closed.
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
