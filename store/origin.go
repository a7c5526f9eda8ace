package store

import "github.com/cockroachdb/pebble/v2/vfs"

// fileID identifies a file. A rename keeps it, and a copy cannot reproduce it. A field is zero
// where the file system does not report it.
type fileID struct {
	inode uint64
	birth uint64 // nanoseconds since 1970
	// changed is the ctime: when the file's contents or attributes last changed. No program can
	// set it. It is not part of an origin.
	changed uint64
}

// origin identifies the inventory's file and the engine's directory, in order to detect a copied
// data directory. The file's ID reveals a copy that was written over the old files, and the
// directory's ID reveals a copy made of hard links.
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

func originOf(d directory, inventory vfs.File) (o origin, err error) {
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

// formatChangedAt returns when the FORMAT file last changed. A node never changes it, so a new
// time shows that a backup has been written over the files in place, or else a chown,
// a chmod or a hard link. Comparing owners, modes or link counts could not rule out the first,
// since a restore may change those too. It is zero if the file system does not say.
func formatChangedAt(d directory) (uint64, error) {
	f, err := d.fs.Open(d.join(formatFile))
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	if f.Fd() == vfs.InvalidFd {
		return 0, nil
	}
	id, err := identify(f.Fd())
	return id.changed, err
}
