// Package backup copies a cluster's keys to a directory or an object store while the cluster
// serves, and restores them into a cluster of any size.
//
// A backup that [Create] reported as made restores exactly the keys of one moment, or else
// [Restore] fails with a [DamageError] and writes nothing. The client reads and writes the
// files, so nodes need no access to them. Package s3 has the [Store] for object stores.
//
// Each backup is a directory, named by its ID, whose files never change:
//
//  1. INCOMPLETE is written first.
//  2. Data files follow. Each lists all keys of a span, and there is at least one file.
//  3. MANIFEST names the data files, with their spans and hashes.
//  4. INCOMPLETE is deleted, which commits the backup.
//
// So a backup that was interrupted can be told from one that has lost its manifest, and
// backups share no file that two writers could both change.
package backup

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Store keeps the files of backups. A name is a backup's ID, a slash and a file's name.
// It must be safe for concurrent use.
type Store interface {
	// Put writes a file, and returns once it is durable.
	Put(ctx context.Context, name string, data []byte) error
	// Get reads a file. The error for one that is absent matches [io/fs.ErrNotExist].
	Get(ctx context.Context, name string) ([]byte, error)
	// Delete durably removes a file, if it is there.
	Delete(ctx context.Context, name string) error
	// List returns all files, in any order. It may include names of other forms.
	List(ctx context.Context) ([]Object, error)
	// String says where the store is, for messages.
	String() string
}

// Object is a file in a Store.
type Object struct {
	Name     string
	Size     int64
	Modified time.Time
}

// Errors to test for with [errors.Is].
var (
	// ErrNoBackup means that the store has no complete backup, or not the one that was named.
	ErrNoBackup = errors.New("no such backup")
	// ErrNoBase means that the store has no backup on which an incremental one can build.
	ErrNoBase = errors.New("no base for an incremental backup")
	// ErrDamaged matches every DamageError.
	ErrDamaged = errors.New("damaged backup")
	// ErrNewerFormat means that a later release has made the backup.
	ErrNewerFormat = errors.New("the backup has a newer format")
)

// DamageError names a file that is missing or has been altered.
type DamageError struct {
	// Store says where the store is, and File is the name within it.
	Store, File string
	Problem     string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%v: %s/%s %s", ErrDamaged, e.Store, e.File, e.Problem)
}

// Unwrap returns ErrDamaged.
func (*DamageError) Unwrap() error { return ErrDamaged }

func damaged(store Store, name, problem string) error {
	return &DamageError{Store: store.String(), File: name, Problem: problem}
}

// Info describes a backup.
type Info struct {
	// ID is a number that rises with each backup of its store, and a random suffix.
	ID string
	// Size is that of its own files.
	Size int64
	// Incomplete is set if it was interrupted, or is still being made. Err is set if its
	// manifest cannot be used. With either, the remaining fields are unset.
	Incomplete bool
	Err        error

	// Base is the ID of the backup that an incremental one builds on. It is empty for a full one.
	Base string
	// Time is when its snapshot was taken, by the clock of the client that made it.
	Time time.Time
	// Cluster is the ID of the cluster that it was made of.
	Cluster string
	// Prefix starts all of its keys.
	Prefix []byte
	// Values counts the values in its own files: every key's, or in an incremental backup
	// those written since its base.
	Values int64
}

// Stage is a part of a long call.
type Stage string

// The stages.
const (
	Copying   Stage = "copying"   // Create reads the cluster's keys
	Verifying Stage = "verifying" // Verify, and Restore at first, read the files
	Writing   Stage = "writing"   // Restore writes the keys
)

// Progress is how far a stage has got.
type Progress struct {
	Stage Stage
	// Bytes is of files while verifying, and otherwise of keys and values.
	Keys, Bytes int64
	// TotalBytes is about what Bytes will come to, or zero if that is not known.
	TotalBytes int64
}

// tally sums up the progress of a stage, and reports it one call at a time.
type tally struct {
	mu     sync.Mutex
	sum    Progress
	report func(Progress) // may be nil
}

func newTally(stage Stage, totalBytes int64, report func(Progress)) *tally {
	return &tally{sum: Progress{Stage: stage, TotalBytes: totalBytes}, report: report}
}

func (t *tally) add(keys, bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sum.Keys += keys
	t.sum.Bytes += bytes
	if t.report != nil {
		t.report(t.sum)
	}
}
