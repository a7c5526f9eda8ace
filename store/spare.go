package store

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Only the MANIFEST says which blob file holds a table's values, so losing it loses every such
// value. Since it is small, it is written twice. Only a salvage reads the spare copy.

const sparePrefix = "spare."

// spareFS keeps a spare copy of each MANIFEST. It has no state, and Pebble's goroutines call it.
type spareFS struct{ vfs.FS }

func (fs spareFS) Unwrap() vfs.FS { return fs.FS }

func (fs spareFS) spareOf(path string) (spare string, ok bool) {
	name := fs.PathBase(path)
	return fs.PathJoin(fs.PathDir(path), sparePrefix+name), strings.HasPrefix(name, manifestPrefix)
}

func (fs spareFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(path, category)
	sparePath, ok := fs.spareOf(path)
	if err != nil || !ok {
		return f, err
	}
	spare, err := fs.FS.Create(sparePath, category)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	// Pebble syncs the directory only after creating the marker file that points to this
	// MANIFEST. Sync it now, or a power loss could keep the marker and lose the spare.
	both := mirroredFile{f, spare}
	if err := (directory{fs.FS, fs.PathDir(path)}).sync(); err != nil {
		return nil, errors.Join(err, both.Close())
	}
	return both, nil
}

func (fs spareFS) Remove(path string) error {
	if spare, ok := fs.spareOf(path); ok {
		if err := fs.FS.Remove(spare); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return fs.FS.Remove(path)
}

// mirroredFile repeats each write in the spare copy. It supports only sequential writes, Sync
// and Close, which is all that Pebble does to a MANIFEST.
type mirroredFile struct {
	vfs.File
	spare vfs.File
}

func (f mirroredFile) Write(p []byte) (int, error) {
	if _, err := f.spare.Write(slices.Clone(p)); err != nil { // Write may change p
		return 0, err
	}
	return f.File.Write(p)
}

func (f mirroredFile) Sync() error { return errors.Join(f.File.Sync(), f.spare.Sync()) }

func (f mirroredFile) Close() error { return errors.Join(f.File.Close(), f.spare.Close()) }
