package store

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/nonblocking"
)

// This file makes failed syncs and failed writes of the write-ahead log end the process. After a
// failed sync the operating system may have dropped the dirty pages, and a second sync would
// report success. After a failed write of the log, Pebble can neither continue nor close. In
// both cases only a restart shows what the disk holds.

// fatal ends the process from any goroutine, so that the failed write is never acknowledged.
func fatal(cause error) {
	advice := "free, repair or replace the disk, and start the node again"
	if outOfDescriptors(cause) {
		advice = errDescriptorLimit.Error()
	}
	nonblocking.Exit(2, fmt.Sprintf("shardd: stopping at once, with the writes under way unacknowledged: %v; %s", cause, advice))
}

// exitNoRestart is the exit status that tells a supervisor not to restart the node.
const exitNoRestart = 78

// exitIfDamaged ends the process if err reports corruption. It handles a failure of the flush
// inside pebble.Open, which reads a table when it replays an ingestion. Pebble would retry that
// flush for ever, and Open would never return.
func exitIfDamaged(err error) {
	if errors.Is(err, ErrDamaged) {
		nonblocking.Exit(exitNoRestart, "shardd: "+err.Error())
	}
}

var errDescriptorLimit = errors.New("the node is out of file descriptors; raise the limit (ulimit -n, LimitNOFILE) and start the node again")

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// strictFS calls fatal when a sync fails, or when a write-ahead log cannot be created or
// written. Until armed is set, which happens once the engine is open, it only returns the error.
// It is safe for concurrent use.
type strictFS struct {
	vfs.FS
	armed atomic.Bool
}

func (fs *strictFS) Unwrap() vfs.FS { return fs.FS }

func (fs *strictFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	return fs.wrap(f, err, name, category)
}

func (fs *strictFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.ReuseForWrite(oldName, name, category)
	return fs.wrap(f, err, name, category)
}

func (fs *strictFS) OpenDir(name string) (vfs.File, error) {
	f, err := fs.FS.OpenDir(name)
	return fs.wrap(f, err, name, vfs.WriteCategoryUnspecified)
}

// wrap takes the results of opening a file, and returns the file as a strictFile.
func (fs *strictFS) wrap(f vfs.File, err error, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	strict := &strictFile{File: f, fs: fs, name: name, isWAL: category == walCategory}
	if strict.isWAL {
		err = strict.check("create", err)
	}
	if err != nil {
		return nil, err
	}
	return strict, nil
}

type strictFile struct {
	vfs.File
	fs   *strictFS
	name string
	// isWAL makes a failed write fatal. Pebble abandons any other file whose write fails,
	// and retries with a new one.
	isWAL bool
}

func (f *strictFile) check(act string, err error) error {
	if err != nil && f.fs.armed.Load() {
		fatal(fmt.Errorf("the disk failed to %s %s (%w)", act, f.name, err))
	}
	return err
}

func (f *strictFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if f.isWAL {
		err = f.check("write", err)
	}
	return n, err
}

func (f *strictFile) Sync() error { return f.check("sync", f.File.Sync()) }

func (f *strictFile) SyncData() error { return f.check("sync", f.File.SyncData()) }

func (f *strictFile) SyncTo(length int64) (fullSync bool, err error) {
	fullSync, err = f.File.SyncTo(length)
	return fullSync, f.check("sync", err)
}
