package store

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Only the MANIFEST says which blob file a table's values are in, so without it they are
// all lost, though every byte of them is there. It is small, and is written twice. Nothing
// reads the spare copy but a salvage.

const sparePrefix = "spare."

// spareFS keeps a spare copy of each MANIFEST.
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
	// Pebble syncs the directory only once it has made the marker that points here, and a
	// power loss could keep that name without this one.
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

// mirroredFile is only ever written from start to end, synced and closed.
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
