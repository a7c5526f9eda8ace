// Package router is shardd's client. It sends each call to the leader of the
// range that holds its key, and follows splits, moves and failovers by itself.
//
// A call takes effect at most once, however often it is retried on the way. If it
// returns nil it is done, and synced on a majority. If its error is
// [ErrUnknownOutcome] it may be done, or become so. After any other error it is
// not done, and never will be.
package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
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
	// ErrTooOld means that a transaction or snapshot made no call for longer than the
	// reader-timeout setting, or lost touch with the cluster for so long that the versions
	// it reads have been collected.
	ErrTooOld = kv.ErrTooOld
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
	ErrClosed = errors.New("the router is closed")
)

// Limits on keys, on values, and on those that one transaction writes, in bytes.
const (
	MaxKeySize   = kv.MaxKeySize
	MaxValueSize = kv.MaxValueSize
	MaxTxnSize   = kv.MaxTxnSize
)

// DefaultTimeout bounds a call whose context has no deadline.
const DefaultTimeout = 10 * time.Second

// Identifiers within a cluster.
type (
	NodeID  = kv.NodeID
	RangeID = kv.RangeID
)

// DB is a connection to a cluster. It is safe for concurrent use, and works best
// shared: calls made at the same moment travel together.
type DB struct {
	tasks   *sched.Group
	timeout time.Duration
	id      kv.ClientID
	lastSeq atomic.Uint64
	links   *links
	routes  *routes
	oracle  *oracle
	leases  *leases
	chores  *chores
	spent   spent
	onClose func() error
}

// Option configures Dial.
type Option func(*options)

type options struct {
	timeout time.Duration
	network rpc.Network
	runtime sched.Runtime
	onClose func() error
}

// WithTimeout replaces DefaultTimeout.
func WithTimeout(d time.Duration) Option { return func(o *options) { o.timeout = d } }

// WithNetwork replaces gRPC over TCP.
func WithNetwork(n rpc.Network) Option { return func(o *options) { o.network = n } }

// WithRuntime replaces goroutines and the clock. It is for shardd's simulator.
func WithRuntime(rt sched.Runtime) Option { return func(o *options) { o.runtime = rt } }

// OnClose has Close call f last, and return its error.
func OnClose(f func() error) Option { return func(o *options) { o.onClose = f } }

// Dial connects to the cluster at addrs, and learns its other nodes. It asks all of
// the addresses at once, and keeps trying until one answers or its deadline comes.
// If those that answer belong to different clusters, the error is ErrInvalid. The DB
// stays with its cluster, whatever comes to listen at those addresses later.
func Dial(ctx context.Context, addrs []string, opts ...Option) (*DB, error) {
	db, err := unconnected(addrs, opts)
	if err != nil {
		return nil, err
	}
	if err := db.connect(ctx); err != nil {
		db.stop()
		return nil, err
	}
	return db, nil
}

func unconnected(addrs []string, opts []Option) (*DB, error) {
	seeds, err := rpc.ParseAddrs(addrs...)
	if err != nil {
		return nil, err
	}
	if len(seeds) == 0 {
		return nil, fmt.Errorf("%w: no address was given; name at least one node, as in %s", ErrInvalid, rpc.DefaultAddr)
	}
	return Attach(&rpc.NodeDirectory{}, seeds, opts...), nil
}

// Attach is Dial for shardd's own nodes, which know their cluster already.
func Attach(book *rpc.NodeDirectory, seeds []string, opts ...Option) *DB {
	o := options{network: rpc.GRPC{}, runtime: sched.Real{}}
	for _, opt := range opts {
		opt(&o)
	}
	tasks := sched.NewGroup(context.Background(), o.runtime)
	db := &DB{
		tasks:   tasks,
		timeout: cmp.Or(o.timeout, DefaultTimeout),
		id:      kv.ClientID(tasks.Uint64()),
		links:   &links{tasks: tasks, network: o.network, book: book, seeds: seeds, clients: map[NodeID]*rpc.Client{}},
		routes:  &routes{book: book, lookups: sched.NewBudget(tasks, 1)},
		onClose: o.onClose,
	}
	db.oracle, db.leases, db.chores = startOracle(db), startLeases(db), newChores(tasks)
	return db
}

func (db *DB) newID() kv.RequestID {
	return kv.RequestID{Client: db.id, Seq: db.lastSeq.Add(1)}
}

// Close ends the connection. Calls under way fail.
func (db *DB) Close() error {
	db.chores.finish()
	if db.stop() && db.onClose != nil {
		return db.onClose()
	}
	return nil
}

// stop reports whether this call was the one that closed the DB.
func (db *DB) stop() bool {
	cause := fmt.Errorf("%w", ErrClosed)
	db.tasks.Cancel(cause)
	db.tasks.Wait()
	return errors.Is(context.Cause(db.tasks.Context()), cause)
}

// bounded gives ctx the default deadline if it has none.
func (db *DB) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return db.tasks.WithTimeout(ctx, db.timeout)
}

// persist repeats try until it succeeds, fails for good, or runs out of time.
func (db *DB) persist(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	var last error
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := try(ctx)
		if err == nil || final(err) {
			return err
		}
		if last == nil || ctx.Err() == nil { // a try cut short says little
			last = err
		}
		if !sched.Sleep(ctx, db.tasks, pause) {
			if errors.Is(last, ErrUnavailable) {
				return last
			}
			return &stalledError{ErrUnavailable, last.Error(), ctx.Err()}
		}
	}
}

func final(err error) bool {
	return errors.Is(err, ErrRefused) || errors.Is(err, ErrInvalid) || errors.Is(err, ErrClosed) ||
		errors.Is(err, ErrUnknownOutcome)
}

// stalledError is how a call ends without an answer. It matches both its outcome
// and what ended it, such as context.DeadlineExceeded.
type stalledError struct {
	outcome error
	text    string
	ended   error
}

func (e *stalledError) Error() string { return e.outcome.Error() + ": " + e.text }

func (e *stalledError) Unwrap() []error {
	if e.ended == nil {
		return []error{e.outcome}
	}
	return []error{e.outcome, e.ended}
}
