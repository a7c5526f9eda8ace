package store

import "github.com/cockroachdb/pebble/v2/vfs"

// fileID is what a file keeps when it is renamed, and what a copy of it cannot be given.
// A field is zero where the file system does not report it.
type fileID struct {
	inode uint64
	birth uint64 // nanoseconds since 1970
}

// origin identifies the inventory's file and the engine's directory. The first shows a
// copy that was written over the old files, and the second one made of hard links.
type origin [2]fileID

func (o origin) matches(other origin) bool {
	for i, a := range o {
		b := other[i]
		if a.inode != b.inode || (a.birth != b.birth && a.birth != 0 && b.birth != 0) {
			return false
		}
	}
	return true
}

func (d directory) originOf(inventory vfs.File) (o origin, err error) {
	engine, err := d.fs.OpenDir(d.join(engineDir))
	if err != nil {
		return o, err
	}
	defer func() { _ = engine.Close() }()
	for i, f := range []vfs.File{inventory, engine} {
		if f.Fd() == vfs.InvalidFd { // it is in memory
			continue
		}
		o[i], err = identify(f.Fd())
		if err != nil {
			return o, err
		}
	}
	return o, nil
}
