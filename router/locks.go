package router

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/commit"
)

// LockOption says which lock a call takes, and how it waits. Given to Txn.Scan, any of
// them makes that a locking scan.
type LockOption = ScanOption

type lockOptions struct {
	// mode is zero in a scan that takes no locks.
	mode       kv.LockMode
	noWait     bool
	skipLocked bool
	timeout    time.Duration
	phantoms   bool
	keyOf      func(KeyValue) []byte
}

func lockOption(set func(*lockOptions)) LockOption {
	return func(o *scanOptions) {
		o.lock.mode = cmp.Or(o.lock.mode, kv.LockExclusive)
		set(&o.lock)
	}
}

// ForUpdate takes exclusive locks, as a locking call does unless it is told otherwise.
func ForUpdate() LockOption { return lockOption(func(o *lockOptions) { o.mode = kv.LockExclusive }) }

// ForShare takes shared locks, which keep out writes, and all locks but other shared ones.
func ForShare() LockOption { return lockOption(func(o *lockOptions) { o.mode = kv.LockShared }) }

// ForIntent takes intent locks, which keep out writes, and all locks but other intent locks.
// Those who change parts of a table take one on a key that stands for the table. A shared
// lock on that key then holds the whole table still, and an exclusive one reserves it.
func ForIntent() LockOption { return lockOption(func(o *lockOptions) { o.mode = kv.LockIntent }) }

// NoWait fails with ErrLocked in place of waiting.
func NoWait() LockOption { return lockOption(func(o *lockOptions) { o.noWait = true }) }

// SkipLocked takes a key that it would have to wait for as absent. It implies AllowPhantoms.
func SkipLocked() LockOption {
	return lockOption(func(o *lockOptions) { o.skipLocked, o.phantoms = true, true })
}

// LockTimeout fails with ErrLocked after waiting for d. Without it, a call waits until its
// context's deadline, or else for the DB's timeout.
func LockTimeout(d time.Duration) LockOption {
	return lockOption(func(o *lockOptions) { o.timeout = max(d, 1) })
}

// AllowPhantoms has a locking scan count only the keys that it locks as read. Otherwise its
// transaction conflicts if another adds a key to the span that the scan has passed.
func AllowPhantoms() LockOption { return lockOption(func(o *lockOptions) { o.phantoms = true }) }

// LockVia is for a scan of an index. It locks the key that keyOf returns for each pair, in
// place of the pair's own. The pairs that it yields were current while those locks were held.
func LockVia(keyOf func(KeyValue) []byte) LockOption {
	return lockOption(func(o *lockOptions) { o.keyOf = keyOf })
}

func lockOptionsOf(opts []LockOption) lockOptions {
	o := scanOptions{lock: lockOptions{mode: kv.LockExclusive}}
	for _, opt := range opts {
		opt(&o)
	}
	return o.lock
}

// deadline returns when a wait that begins now ends.
func (o lockOptions) deadline(ctx context.Context, c *client.Client) time.Time {
	if o.timeout == 0 {
		return c.Deadline(ctx)
	}
	return c.Tasks.Now().Add(o.timeout)
}

var errLocksNeedTxn = fmt.Errorf("%w: only a transaction's scan can take locks", ErrInvalid)

func lockedNow(key []byte) error {
	return fmt.Errorf("%w: another holds or awaits key %s", ErrLocked, kv.Quote(key))
}

// TxnOptions configures a transaction. The zero value is that of Begin and Update.
type TxnOptions struct {
	// SnapshotReads has Get, GetMany and Scan read a snapshot, which the first of them takes.
	// They never conflict, and the transaction is not serializable: only its locking reads
	// are current, and only they are validated.
	SnapshotReads bool
	// Ordered is for keys that none but Ordered transactions write. Such a commit always
	// takes its timestamp from the oracle, which costs one within a range a round trip. In
	// return any read timestamp is a snapshot of those keys: SnapshotReads visits no range to
	// take one, and a transaction that only reads has nothing to validate.
	Ordered bool
	// LockTimeout is the default of the option of that name. It also bounds the wait of a
	// commit that writes a key which another has locked.
	LockTimeout time.Duration
	// Label names the transaction in listings of locks.
	Label string
	// Locker, if set, lends the transaction its locks. The two must not make calls at once.
	Locker *Locker
}

// txnLocks is the waiting locks of a transaction, and the reads that take them.
//
// All that a transaction has read is true at its read timestamp. A locking read must also be
// current. If it finds something newer, the transaction moves to a new timestamp, up to
// which it first validates the reads so far. Its commit is then that of any transaction.
type txnLocks struct {
	TxnOptions
	tx *Txn
	// held is nil until a lock is asked for.
	held *client.HeldLocks
	// modes has some of the locks, which saves asking for them again.
	modes map[string]kv.LockMode
	// aborted is the deadlock or the conflict that has ended the transaction's chances.
	aborted error
}

// maxRememberedLocks keeps a scan of many keys from holding them all in memory.
const maxRememberedLocks = 1 << 16

// expect readies the transaction to ask for locks on keys, which are in order.
func (l *txnLocks) expect(keys [][]byte) {
	if l.held == nil {
		l.held = &client.HeldLocks{}
		l.modes = map[string]kv.LockMode{}
		if l.Locker != nil {
			l.held.LockOwner = l.Locker.owner
		} else {
			l.held.LockOwner = client.NewLockOwner(l.tx.client, l.Label)
		}
	}
	l.held.Expect(keys, l.tx.protection)
}

func (l *txnLocks) release() {
	if l.held != nil {
		l.held.Release()
	}
}

// note takes in the error of a locking call, and returns it as the caller is to see it.
func (l *txnLocks) note(err error) error {
	if errors.Is(err, ErrDeadlock) {
		err = deadlock{err}
	}
	if errors.Is(err, ErrConflict) {
		l.aborted = err
		l.release()
	}
	return l.tx.noteReadError(err)
}

// deadlock is an ErrDeadlock that is an ErrConflict too, since it asks the same of its caller.
type deadlock struct{ error }

func (d deadlock) Unwrap() []error { return []error{d.error, ErrConflict} }

func (l *txnLocks) deadline(ctx context.Context, o lockOptions) time.Time {
	o.timeout = cmp.Or(o.timeout, l.LockTimeout)
	return o.deadline(ctx, l.tx.client)
}

// getMany is Txn.GetManyForUpdate.
func (l *txnLocks) getMany(ctx context.Context, keys [][]byte, o lockOptions) ([][]byte, error) {
	if err := l.mayLock(keys...); err != nil {
		return nil, err
	}
	stored, err := l.read(ctx, keys, o)
	if err != nil {
		return nil, l.note(err)
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		value, locked := stored[string(key)]
		if own, written := l.tx.writes.Get(string(key)); locked && written {
			value, err = own.Over(value)
		}
		if err != nil {
			return nil, err
		}
		values[i] = bytes.Clone(value)
	}
	return values, nil
}

func (l *txnLocks) mayLock(keys ...[]byte) error {
	if l.tx.readOnly {
		return fmt.Errorf("%w: it cannot take locks; use Update", ErrReadOnly)
	}
	return l.tx.usable(keys...)
}

// read locks keys, and returns the current stored value of each that it has not skipped.
// It returns nil for one that the transaction has locked and overwritten before.
func (l *txnLocks) read(ctx context.Context, keys [][]byte, o lockOptions) (map[string][]byte, error) {
	tx := l.tx
	stored := make(map[string][]byte, len(keys))
	var wanted [][]byte
	for _, key := range keys {
		own, written := tx.writes.Get(string(key))
		if written && own.Op != kv.MutationIncrement && l.modes[string(key)].Covers(o.mode) {
			stored[string(key)] = nil
		} else {
			wanted = append(wanted, key)
		}
	}
	if len(wanted) == 0 {
		return stored, nil
	}
	slices.SortFunc(wanted, bytes.Compare)
	wanted = slices.CompactFunc(wanted, bytes.Equal)
	if _, err := l.start(ctx); err != nil {
		return nil, err
	}
	l.expect(wanted)
	wanted, err := l.keepFree(ctx, wanted, o)
	for len(wanted) > 0 && err == nil {
		var values [][]byte
		values, err = l.readSome(ctx, wanted, o)
		for i, value := range values {
			stored[string(wanted[i])] = value
		}
		wanted = wanted[len(values):]
	}
	return stored, err
}

// start sees to it that the transaction has a timestamp, and reports whether it has just fetched
// that. It starts from that of its snapshot, if it has one.
func (l *txnLocks) start(ctx context.Context) (fresh bool, err error) {
	tx := l.tx
	if at := tx.snapshot.reader.readTS; tx.readTS == 0 && at != 0 {
		tx.readAt(at)
	}
	fresh = tx.readTS == 0
	return fresh, tx.start(ctx)
}

// refresh is Txn.Refresh.
func (l *txnLocks) refresh(ctx context.Context) error {
	if err := l.tx.usable(); err != nil {
		return err
	}
	fresh, err := l.start(ctx)
	if err == nil && !fresh {
		err = l.advance(ctx)
	}
	return l.note(err)
}

// keepFree takes, for a call that does not wait, the locks that are free, and returns their keys.
func (l *txnLocks) keepFree(ctx context.Context, keys [][]byte, o lockOptions) (free [][]byte, err error) {
	if !o.noWait && !o.skipLocked {
		return keys, nil
	}
	granted, err := l.held.Try(ctx, api.LockRequest{Kind: api.LockForTxn, Mode: o.mode, Keys: keys})
	for i, ok := range granted {
		if ok {
			free = append(free, keys[i])
		} else if !o.skipLocked {
			return nil, lockedNow(keys[i])
		}
	}
	return free, err
}

// readSome locks and reads some of the first keys, or else moves the transaction to a
// timestamp at which it can.
func (l *txnLocks) readSome(ctx context.Context, keys [][]byte, o lockOptions) ([][]byte, error) {
	tx := l.tx
	tx.protection.BeginCall()
	read, err := l.held.Read(ctx, o.mode, keys, tx.readTS, l.deadline(ctx, o))
	tx.protection.EndCall()
	if err != nil {
		return nil, err
	}
	if len(read.Values) == 0 {
		return nil, l.advance(ctx)
	}
	tx.rangesRead.several.Store(true) // the routes of locking reads are not tracked
	for _, key := range keys[:len(read.Values)] {
		span := kv.Point(key)
		tx.reads.add(span)
		if len(l.modes) < maxRememberedLocks {
			l.modes[string(key)] = l.modes[string(key)].Join(o.mode)
		}
		if read.Recent && tx.onRecent != nil {
			tx.onRecent(span)
		}
	}
	return read.Values, nil
}

// advance moves the transaction to the present, if all that it has read still holds.
func (l *txnLocks) advance(ctx context.Context) error {
	tx := l.tx
	now, err := tx.client.Oracle.Next(ctx)
	if err != nil {
		return err
	}
	if err := tx.commits.ValidateUpTo(ctx, api.Validation{ReadTS: tx.readTS, Spans: tx.reads.all()}, now); err != nil {
		return err
	}
	tx.protection.Release()
	tx.readAt(now)
	tx.covered = nil
	if l.held != nil {
		l.expect(nil)
	}
	return nil
}

// commit commits the transaction's writes. If it meets a lock, it waits for that with no
// prewrite left standing, and tries again.
func (l *txnLocks) commit(ctx context.Context, txn commit.Txn) error {
	if l.Locker != nil { // so that the Locker's locks do not keep it out
		l.expect(nil)
	}
	for {
		committing := client.WithCommitter(ctx, client.Committer{Locks: l.held, Ordered: l.Ordered})
		err := l.tx.commits.Commit(committing, new(txn))
		locked, met := errors.AsType[*client.LockedError](err)
		if !met {
			return err
		}
		l.expect(nil)
		if err := l.held.AwaitTurn(ctx, locked.Key, l.deadline(ctx, lockOptions{})); err != nil {
			return l.note(err)
		}
	}
}
