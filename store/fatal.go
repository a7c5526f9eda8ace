package store

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/nonblocking"
)

// After a failed sync the operating system may have dropped the pages, and a second
// sync would report success. After a failed write of the write-ahead log, Pebble can
// neither go on nor close. Either way only a restart shows what the disk holds.

// fatal ends the process, so that whoever waits for the write is never answered.
func fatal(cause error) {
	advice := "free, repair or replace the disk, and start the node again"
	if outOfDescriptors(cause) {
		advice = errDescriptorLimit.Error()
	}
	nonblocking.Exit(2, fmt.Sprintf("shardd: stopping at once, with the writes under way unacknowledged: %v; %s", cause, advice))
}

// exitNoRestart is the status of a node that must not be started again.
const exitNoRestart = 78

// exitIfDamaged is for the flush that opens an engine, which reads a table if it has an
// ingestion to place. Pebble would try that flush for ever, and never return from Open.
func exitIfDamaged(err error) {
	if errors.Is(err, ErrDamaged) {
		nonblocking.Exit(exitNoRestart, "shardd: "+err.Error())
	}
}

var errDescriptorLimit = errors.New("the node is out of file descriptors; raise the limit (ulimit -n, LimitNOFILE) and start the node again")

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// strictFS makes those faults fatal. Until it is armed they only fail Open.
type strictFS struct {
	vfs.FS
	armed atomic.Bool
}

func (fs *strictFS) Unwrap() vfs.FS { return fs.FS }

func (fs *strictFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	return fs.watch(f, err, name, category)
}

func (fs *strictFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.ReuseForWrite(oldName, name, category)
	return fs.watch(f, err, name, category)
}

func (fs *strictFS) OpenDir(name string) (vfs.File, error) {
	f, err := fs.FS.OpenDir(name)
	return fs.watch(f, err, name, vfs.WriteCategoryUnspecified)
}

func (fs *strictFS) watch(f vfs.File, err error, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	strict := &strictFile{File: f, fs: fs, name: name, log: category == walCategory}
	if strict.log {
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
	log  bool // any other file that cannot be written is given up, and tried afresh
}

func (f *strictFile) check(act string, err error) error {
	if err != nil && f.fs.armed.Load() {
		fatal(fmt.Errorf("the disk failed to %s %s (%w)", act, f.name, err))
	}
	return err
}

func (f *strictFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if f.log {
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
