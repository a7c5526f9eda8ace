// Package router is shardd's client. It sends each call to the leader of the
// range that holds its key, and follows splits, moves and failovers by itself.
//
// A call takes effect at most once, however often it is retried on the way. If it
// returns nil it is done, and synced on a majority. If its error is
// [ErrUnknownOutcome] it may be done, or become so. After any other error it is
// not done, and never will be.
package router

import (
	"context"
	"iter"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/commit"
	"github.com/shardd/shardd/internal/watch"
)

// Limits on keys, on values, and on those that one transaction writes, in bytes.
const (
	MaxKeySize   = kv.MaxKeySize
	MaxValueSize = kv.MaxValueSize
	MaxTxnSize   = kv.MaxTxnSize
)

// DefaultTimeout bounds a call whose context has no deadline. It is 10 seconds.
const DefaultTimeout = client.DefaultTimeout

// Identifiers within a cluster.
type (
	NodeID  = kv.NodeID
	RangeID = kv.RangeID
)

// DB is a connection to a cluster. It is safe for concurrent use, and works best
// shared: calls made at the same moment travel together.
type DB struct {
	handle
	client  *client.Client
	commits *commit.Coordinator
	feed    *watch.Feed
}

// handle lets client.Of reach a DB's client, and exports nothing.
type handle = client.Handle

// Dial connects to the cluster at addrs, and learns its other nodes. It asks all of
// the addresses at once, and keeps trying until one answers or its deadline comes.
// If those that answer belong to different clusters, the error is ErrInvalid. The DB
// stays with its cluster, whatever comes to listen at those addresses later.
func Dial(ctx context.Context, addrs []string, opts ...Option) (*DB, error) {
	c, err := client.Dial(ctx, addrs, configure(opts))
	if err != nil {
		return nil, err
	}
	return &DB{handle: c.Handle(), client: c, commits: commit.NewCoordinator(c), feed: watch.NewFeed(c)}, nil
}

// Close ends the connection. Calls under way fail.
func (db *DB) Close() error {
	return db.client.Close()
}

// Get returns the value of key, or ErrNotFound. It sees every write that was
// acknowledged before it began, unless it is given [Stale].
func (db *DB) Get(ctx context.Context, key []byte, opts ...GetOption) ([]byte, error) {
	return getPresent(ctx, db.client, key, opts)
}

// GetMany returns the values that keys had at one moment, in their order, with nil
// for a key that is absent. Unless one range can answer at once, it is a View.
func (db *DB) GetMany(ctx context.Context, keys [][]byte) (values [][]byte, err error) {
	return getManyPresent(ctx, db, keys)
}

// Scan yields the pairs with from <= key < to, in order, as they were at one moment
// before the first is yielded. A nil or empty bound is an open end. It holds only a
// page at a time, for as long as the caller keeps taking pairs, and makes no writer wait.
// An error is yielded once, last.
func (db *DB) Scan(ctx context.Context, from, to []byte, opts ...ScanOption) iter.Seq2[KeyValue, error] {
	return scanWith(from, to, opts, func(c cursor, yield func(KeyValue) bool) error { return scanPresent(ctx, db.client, c, yield) })
}

// Put sets the value of key.
func (db *DB) Put(ctx context.Context, key, value []byte, opts ...WriteOption) error {
	_, err := write(ctx, db.client, kv.Write{Kind: kv.Put, Key: key, Value: value}, opts...)
	return err
}

// PutMany sets the values of any number of keys, far faster than a Put for each. If a key is
// given twice, its last value counts. If a pair is invalid, none is written.
//
// It is not atomic: every key is written once, at some moment during the call. If it fails,
// some of the keys may be written, and then the error is ErrUnknownOutcome. The default
// timeout bounds each of its requests, not the whole.
func (db *DB) PutMany(ctx context.Context, pairs []KeyValue, opts ...WriteOption) error {
	return putMany(ctx, db.client, db.commits, pairs, opts)
}

// Delete removes key. Deleting an absent key succeeds.
func (db *DB) Delete(ctx context.Context, key []byte) error {
	_, err := write(ctx, db.client, kv.Write{Kind: kv.Delete, Key: key})
	return err
}

// CompareAndSwap sets key to value if it now holds old, and reports whether it
// did. A nil old means that the key must be absent; an empty one, that its value
// must be empty.
func (db *DB) CompareAndSwap(ctx context.Context, key, old, value []byte, opts ...WriteOption) (swapped bool, err error) {
	response, err := write(ctx, db.client, kv.Write{Kind: kv.CompareAndSwap, Key: key, Old: old, Value: value}, opts...)
	return err == nil && response.Code == api.OK, err
}

// Increment adds delta to the number that key holds as decimal text, or to zero
// if it is absent, and returns the total. If the value is not a number, or the
// total would overflow, the error is ErrInvalid and nothing changes.
func (db *DB) Increment(ctx context.Context, key []byte, delta int64, opts ...WriteOption) (total int64, err error) {
	return increment(ctx, db.client, key, delta, opts)
}

// DeleteRange removes the keys with from <= key < to. A nil or empty bound is an open
// end. Its time depends on how many ranges it covers, not on how many keys.
//
// It is atomic in each range, but not across them: every key is deleted once, at
// some moment during the call. If it fails, some of the keys may be gone, and then
// the error is ErrUnknownOutcome. To delete atomically, use a transaction.
func (db *DB) DeleteRange(ctx context.Context, from, to []byte) error {
	return deleteRange(ctx, db.client, from, to)
}

// Snapshot returns the keys as they are at some moment during the call, which takes
// two round trips to every range. The cluster keeps what the snapshot shows until it
// is closed, or unused for the reader-timeout setting, whatever becomes of ctx.
// For a few keys, View costs much less.
func (db *DB) Snapshot(ctx context.Context) (*Snapshot, error) {
	return takeSnapshot(ctx, db.client, kv.Spans{{}})
}

// Begin starts a transaction that the caller must end with Commit or Rollback, and
// run again after ErrConflict. Update does all that, and cannot starve.
func (db *DB) Begin(ctx context.Context) (*Txn, error) {
	return db.BeginWith(ctx, TxnOptions{})
}

// BeginWith is Begin with options.
func (db *DB) BeginWith(ctx context.Context, o TxnOptions) (*Txn, error) {
	return begin(ctx, db, o)
}

// Update runs f in a transaction, and commits it if f returns nil. After a conflict
// it runs f again, until ctx ends, so f must have no other effects that matter.
// An error of f's own is returned only if what f read was current.
//
// A function that keeps conflicting is given its keys: their other writers then wait
// until it is done, for up to the claim-timeout setting. So it must not write them through
// db, or wait for anyone who does.
func (db *DB) Update(ctx context.Context, f func(tx *Txn) error) error {
	return db.UpdateWith(ctx, TxnOptions{}, f)
}

// UpdateWith is Update with options.
func (db *DB) UpdateWith(ctx context.Context, o TxnOptions, f func(tx *Txn) error) error {
	return runTxn(ctx, db.client, db.commits, o, f, false)
}

// View is Update for a function that only reads. It makes no writer wait.
func (db *DB) View(ctx context.Context, f func(tx *Txn) error) error {
	return runTxn(ctx, db.client, db.commits, TxnOptions{}, f, true)
}

// NewLocker returns a Locker that the caller must close. Its label names it in listings of locks.
func (db *DB) NewLocker(label string) *Locker {
	return &Locker{client: db.client, owner: client.NewLockOwner(db.client, label), held: map[string]*namedLock{}}
}

// Import is PutMany for more pairs than fit in memory, such as those of another DB's Scan.
// They may come in any order, and the iterator may reuse their bytes.
//
// It first takes all pairs, and keeps them in a file in [os.TempDir] if they exceed a few
// megabytes. So if one is invalid, or the iterator yields an error, none is written. It
// then cuts and spreads ranges for them, and writes. After ErrUnknownOutcome some may be
// written, and importing the same pairs again finishes the job.
func (db *DB) Import(ctx context.Context, pairs iter.Seq2[KeyValue, error], opts ...ImportOption) error {
	return importPairs(ctx, db, pairs, opts)
}

// Lease waits until key is absent, and then holds it with a time to live of d, until the lease
// is released or lost. Waiters poll, and are served in no order. If ctx ends while another holds
// the key, the error is ErrLeaseHeld. The default timeout bounds each request, not the wait.
func (db *DB) Lease(ctx context.Context, key []byte, d time.Duration) (*Lease, error) {
	return acquireLease(ctx, db, key, d)
}

// Renew has a key that was written with a TTL expire once d has passed from now, be that
// sooner or later than before. It is no write of the key, so no transaction conflicts with it and
// no watcher sees it. The error is ErrNotFound if the key is gone, and ErrInvalid if it is permanent.
func (db *DB) Renew(ctx context.Context, key []byte, d time.Duration) error {
	return renew(ctx, db.client, key, d)
}

// TTL returns how long key has left, or ErrNotFound. It is zero only for a key that does not
// expire: one that is about to has a millisecond.
func (db *DB) TTL(ctx context.Context, key []byte) (time.Duration, error) {
	return timeLeft(ctx, db.client, key)
}

// Watch yields every committed change of the keys with from <= key < to, exactly once, in each
// key's order, and with each transaction in one event. A nil or empty bound is an open end.
//
// Unless it starts with [Initial], its first event has no changes, and every write that begins
// after that event is delivered. Once begun, it waits out any outage. It ends with one error:
// that of ctx, [ErrTooOld] if changes that it needs have been collected, or [ErrBadCursor].
func (db *DB) Watch(ctx context.Context, from, to []byte, opts ...WatchOption) iter.Seq2[Event, error] {
	return watchSpan(ctx, db, from, to, opts)
}

// ScanMany returns what Scan gives for each of some spans, which it reads side by side. It is
// for many short scans, such as the lookups of a join, and needs a Limit, which applies to each
// span. Each is read as of a moment of its own; a Txn or a Snapshot reads all as of one.
func (db *DB) ScanMany(ctx context.Context, spans []Span, opts ...ScanOption) ([][]KeyValue, error) {
	return scanSideBySide(db.client.Tasks, spans, opts, func(s Span) iter.Seq2[KeyValue, error] { return db.Scan(ctx, s.From, s.To, opts...) })
}
