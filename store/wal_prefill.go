package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A sync of a file that has grown must also write the file's size and extents, which takes a
// further write to the disk or a commit of the file system's journal. Pebble avoids that only
// once it reuses logs of full size, and a lightly loaded engine takes long to have any. So a log
// that gets small syncs is filled with zeros ahead of its writes. Pebble takes zeros for the end.

const (
	// smallSyncBytes is the most that a sync may carry for the zeros to be worth writing.
	smallSyncBytes = 16 << 10
	prefillBytes   = 256 << 10
	// prefillAfter is how many small syncs a log gets first, so that an idle one stays small.
	prefillAfter = 64
)

// prefilledLog is a write-ahead log that is written from its start, by one goroutine at a time.
type prefilledLog struct {
	vfs.File
	// size is that of the file, which may be more than has been written.
	size, written, synced int64
	smallSyncs            int
}

func newPrefilledLog(f vfs.File) (vfs.File, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &prefilledLog{File: f, size: info.Size()}, nil
}

func (f *prefilledLog) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.written += int64(n)
	return n, err
}

func (f *prefilledLog) SyncData() error {
	if f.written-f.synced <= smallSyncBytes {
		f.smallSyncs++
		if f.smallSyncs > prefillAfter && f.written > f.size {
			n, _ := f.WriteAt(make([]byte, prefillBytes), f.written) // the zeros are optional
			f.size = f.written + int64(n)
		}
	}
	f.synced = f.written
	return f.File.SyncData()
}
