package router

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/watch"
)

// Errors to test for with [errors.Is]. Their text names the key, range or limit.
var (
	// ErrNotFound means that the key has no value.
	ErrNotFound = kv.ErrNotFound
	// ErrExists means that a key given to Txn.Insert has a value.
	ErrExists = kv.ErrExists
	// ErrConflict means that what a transaction read has changed. It wrote nothing,
	// and may succeed if run again.
	ErrConflict = kv.ErrConflict
	// ErrDeadlock means that a wait for a lock was given up, since it was part of a cycle. A
	// transaction has then lost its locks, and its error is an ErrConflict too.
	ErrDeadlock = kv.ErrDeadlock
	// ErrLocked means that another holds a lock, and the call was not to wait, or not for so
	// long. The caller keeps the locks that it has.
	ErrLocked = kv.ErrLocked
	// ErrLockLost means that a Locker has lost a lock by being cut off from the cluster.
	ErrLockLost = errors.New("a lock has been lost")
	// ErrTooOld means that a transaction or snapshot made no call for longer than the
	// reader-timeout setting, or was out of contact with the cluster for so long that the versions
	// it reads have been collected, or that a watch is so far behind.
	ErrTooOld = kv.ErrTooOld
	// ErrBadCursor means that a watch's cursor is altered, is from another cluster or span, lies
	// in the future, or is from before a recovery or a restore. Such an error matches ErrInvalid too.
	ErrBadCursor = watch.ErrBadCursor
	// ErrUnknownOutcome means that a change may have taken effect, or may yet.
	ErrUnknownOutcome = kv.ErrUnknownOutcome
	// ErrUnavailable means that time ran out with nothing changed.
	ErrUnavailable = kv.ErrUnavailable
	// ErrTooLarge means that a key, a value or a transaction is past its limit.
	ErrTooLarge = kv.ErrTooLarge
	// ErrDiskFull means that too many of a range's nodes are nearly out of disk space
	// for it to take new data. Reads and deletes still work.
	ErrDiskFull = kv.ErrDiskFull
	// ErrInvalid means that the call makes no sense, as with an empty key.
	ErrInvalid = kv.ErrInvalid
	// ErrRefused means that the cluster will not do what was asked, and says why.
	ErrRefused = api.ErrRefused
	// ErrReadOnly means a write in a transaction of View.
	ErrReadOnly = errors.New("the transaction is read-only")
	// ErrDone means the use of a transaction or snapshot that has ended.
	ErrDone = errors.New("the transaction or snapshot has ended")
	// ErrClosed means that the DB has been closed.
	ErrClosed = client.ErrClosed
)

// notFound is an ErrNotFound whose text is made only if someone wants it.
type notFound []byte

func (key notFound) Error() string { return fmt.Sprintf("%v: %s", ErrNotFound, kv.Quote(key)) }

func (notFound) Unwrap() error { return ErrNotFound }
