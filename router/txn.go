package router

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/commit"
)

// MaxTxnKeys is how many keys a transaction may write. Each is a lock in the memory
// of its replicas while the transaction commits.
const MaxTxnKeys = 2_000_000

// Txn is a strictly serializable transaction. It reads the keys as they were at its
// first read, with its own writes on top, and keeps those writes to itself until it
// commits. Only one goroutine at a time may use it.
type Txn struct {
	txnReads
	claim    *commit.Claim
	locks    txnLocks
	snapshot snapshotReads

	buffer
	// unguarded is why a Lease.Guard failed. No savepoint undoes it.
	unguarded error
	readOnly  bool
	managed   bool // it belongs to Update or View
	done      bool
}

func newTxn(c *client.Client, commits *commit.Coordinator, claim *commit.Claim) *Txn {
	tx := &Txn{txnReads: txnReads{reader: reader{client: c}, commits: commits}, claim: claim, buffer: buffer{writes: &btree.Map[string, kv.Mutation]{}}}
	tx.locks.tx = tx
	tx.asked = &tx.rangesRead
	tx.reusing = &tx.reuse
	tx.onRecent = func(span kv.Span) {
		if !tx.locks.Ordered && !tx.covered.Covers(span) {
			tx.sawRecent.Store(true)
		}
	}
	return tx
}

// usable returns why a call on the given keys cannot go ahead, if it cannot.
func (tx *Txn) usable(keys ...[]byte) error {
	if tx.done {
		return ErrDone
	}
	return cmp.Or(tx.locks.aborted, tx.protection.Use(), checkKeys(keys))
}

// Get returns the value of key, or ErrNotFound.
func (tx *Txn) Get(ctx context.Context, key []byte) ([]byte, error) {
	if tx.locks.SnapshotReads {
		return only(key)(tx.GetMany(ctx, [][]byte{key}))
	}
	if err := tx.usable(key); err != nil {
		return nil, err
	}
	own, written := tx.writes.Get(string(key))
	if written && own.Op != kv.MutationIncrement {
		if own.Value == nil {
			return nil, notFound(own.Key)
		}
		return bytes.Clone(own.Value), nil
	}
	var value []byte
	err := tx.getCurrent(ctx, func() (err error) {
		value, err = tx.get(ctx, key)
		return err
	})
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	tx.reads.add(kv.Point(key))
	if written {
		return own.Over(value)
	}
	return value, err
}

// GetMany returns the values of keys, in their order, with nil for a key that is
// absent. It asks their ranges in parallel.
func (tx *Txn) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if tx.locks.SnapshotReads {
		return tx.snapshot.getMany(ctx, tx, keys)
	}
	if err := tx.usable(keys...); err != nil {
		return nil, err
	}
	var (
		values = make([][]byte, len(keys))
		wanted [][]byte
		places []int
	)
	for i, key := range keys {
		if m, ok := tx.writes.Get(string(key)); ok && m.Op != kv.MutationIncrement {
			values[i] = bytes.Clone(m.Value)
		} else {
			wanted = append(wanted, key)
			places = append(places, i)
		}
	}
	if len(wanted) == 0 {
		return values, nil
	}
	var found [][]byte
	err := tx.getCurrent(ctx, func() (err error) {
		found, err = tx.getMany(ctx, wanted)
		return err
	})
	if err != nil {
		return nil, err
	}
	for n, i := range places {
		values[i] = found[n]
		tx.reads.add(kv.Point(keys[i]))
		if increment, ok := tx.writes.Get(string(keys[i])); ok {
			values[i], err = increment.Over(found[n])
			if err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

// GetForUpdate locks key until the transaction ends, and returns its current value, or
// ErrNotFound. An absent key is locked too. If another holds the lock, it waits its turn.
//
// It fails with ErrConflict if that value is newer than something else that the transaction
// has read and that has changed since. After that, or ErrDeadlock, it must be run again.
func (tx *Txn) GetForUpdate(ctx context.Context, key []byte, opts ...LockOption) ([]byte, error) {
	return only(key)(tx.GetManyForUpdate(ctx, [][]byte{key}, opts...))
}

// GetManyForUpdate is GetForUpdate for several keys, with nil for one that is absent. It locks
// them in the order of the keys, so that two such calls cannot deadlock with each other.
func (tx *Txn) GetManyForUpdate(ctx context.Context, keys [][]byte, opts ...LockOption) ([][]byte, error) {
	return tx.locks.getMany(ctx, keys, lockOptionsOf(opts))
}

// only turns the result of reading a list of one key into that of reading the key.
func only(key []byte) func([][]byte, error) ([]byte, error) {
	return func(values [][]byte, err error) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		if values[0] == nil {
			return nil, notFound(bytes.Clone(key))
		}
		return values[0], nil
	}
}

// Refresh has the transaction's later reads see all that was written before the call, as a
// locking read does when it finds a newer value. It fails with ErrConflict if an earlier read has changed.
func (tx *Txn) Refresh(ctx context.Context) error { return tx.locks.refresh(ctx) }

// AheadOfSnapshot reports whether a locking read may have returned something newer than the
// snapshot of a transaction with SnapshotReads. Its writes need then not fit that snapshot.
func (tx *Txn) AheadOfSnapshot() bool {
	at := tx.snapshot.reader.readTS
	return at != 0 && tx.readTS > at
}

// RenewSnapshot has the next plain read of a transaction with SnapshotReads take a new snapshot.
// No scan may be under way.
func (tx *Txn) RenewSnapshot() { tx.snapshot.drop() }

// Commit makes all of the transaction's writes take effect at one moment, or none,
// and ends it. Even with no writes it can fail with ErrConflict, and only its success
// shows that what was read was current.
func (tx *Txn) Commit(ctx context.Context) error {
	if tx.managed {
		return fmt.Errorf("%w: Update and View commit by themselves when their function returns nil", ErrInvalid)
	}
	if tx.done {
		return ErrDone
	}
	defer tx.claim.Release(ctx)
	defer tx.end()
	return tx.commit(ctx)
}

// Validate shows that what has been read so far respects real time, as Commit would, and
// leaves the transaction open. It is for a caller that acts on its reads and may never commit.
// After ErrConflict, the transaction must be run again.
//
// It costs a round trip only if a read has found a recent write.
func (tx *Txn) Validate(ctx context.Context) error {
	if err := tx.usable(); err != nil {
		return err
	}
	tx.protection.BeginCall()
	defer tx.protection.EndCall()
	return tx.noteReadError(tx.validateReads(ctx))
}

// Rollback ends the transaction, if it has not ended, drops its writes and releases its locks.
func (tx *Txn) Rollback() error {
	tx.end()
	return nil
}

func (tx *Txn) end() {
	tx.done = true
	tx.locks.release()
	tx.snapshot.drop()
	tx.protection.Release()
}

func (tx *Txn) commit(ctx context.Context) error {
	if err := cmp.Or(tx.reuse.conflict, tx.locks.aborted, tx.unguarded, tx.failure, tx.protection.Use()); err != nil {
		return err
	}
	tx.protection.BeginCall()
	defer tx.protection.EndCall()
	if tx.writes.Len() == 0 {
		return tx.validateReads(ctx)
	}
	return tx.locks.commit(ctx, commit.Txn{
		ReadTS: tx.readTS, Reads: tx.reads.all(), Scanned: tx.scanned,
		Mutations: tx.writes.Values(), Bytes: tx.size, Claim: tx.claim, Ordered: tx.locks.Ordered,
	})
}
