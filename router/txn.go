package router

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/base/kv"
)

// MaxTxnKeys is how many keys a transaction may write. Each is a lock in the memory
// of its replicas while the transaction commits.
const MaxTxnKeys = 2_000_000

// Txn is a strictly serializable transaction. It reads the keys as they were at its
// first read, with its own writes on top, and keeps those writes to itself until it
// commits. Only one goroutine at a time may use it.
type Txn struct {
	reader // its tick is zero until the first read
	claim  *claim
	// covered is the keys that it reads behind a barrier.
	covered kv.Spans
	// unsure is set once it has read, elsewhere, what may be younger than its tick.
	unsure  atomic.Bool
	reads   readSet
	scanned int // about how many keys its scans have passed
	// expired is set once a read has found its tick too old.
	expired bool

	buffer
	readOnly, managed, done bool
}

// buffer is the writes of a transaction.
type buffer struct {
	writes *btree.Map[string, kv.Mutation]
	size   int
	// spoiled is a refused write without which the rest must not commit.
	spoiled error
}

// Begin starts a transaction that the caller must end with Commit or Rollback, and
// run again after ErrConflict. Update does all that, and cannot starve.
func (db *DB) Begin(ctx context.Context) (*Txn, error) {
	if ended := db.ended(ctx, db.timeout); ended != nil {
		return nil, ended
	}
	return db.begin(&claim{db: db}), nil
}

func (db *DB) begin(c *claim) *Txn {
	tx := &Txn{reader: reader{db: db}, claim: c, buffer: buffer{writes: &btree.Map[string, kv.Mutation]{}}}
	tx.recent = func(span kv.Span) {
		if !tx.covered.Covers(span) {
			tx.unsure.Store(true)
		}
	}
	return tx
}

// start gives the transaction its tick, if it has none.
func (tx *Txn) start(ctx context.Context) (err error) {
	if tx.at == 0 {
		if tx.at, err = tx.db.oracle.tick(ctx); err == nil {
			tx.lease = tx.db.leases.readers.hold(tx.at)
		}
	}
	return err
}

// noted returns the error of a read.
func (tx *Txn) noted(err error) error {
	tx.expired = tx.expired || errors.Is(err, ErrTooOld)
	return err
}

func (tx *Txn) usable(keys ...[]byte) error {
	if tx.done {
		return ErrDone
	}
	return cmp.Or(tx.lease.use(), checkKeys(keys))
}

// Get returns the value of key, or ErrNotFound.
func (tx *Txn) Get(ctx context.Context, key []byte) ([]byte, error) {
	if err := tx.usable(key); err != nil {
		return nil, err
	}
	if m, ok := tx.writes.Get(string(key)); ok {
		if m.Value == nil {
			return nil, notFound(m.Key)
		}
		return bytes.Clone(m.Value), nil
	}
	if err := tx.start(ctx); err != nil {
		return nil, err
	}
	tx.reads.add(kv.Point(key))
	value, err := tx.get(ctx, key)
	return value, tx.noted(err)
}

// GetMany returns the values of keys, in their order, with nil for a key that is
// absent. It asks their ranges in parallel.
func (tx *Txn) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if err := tx.usable(keys...); err != nil {
		return nil, err
	}
	var (
		values = make([][]byte, len(keys))
		wanted [][]byte
		places []int
	)
	for i, key := range keys {
		if m, ok := tx.writes.Get(string(key)); ok {
			values[i] = bytes.Clone(m.Value)
		} else {
			wanted, places = append(wanted, key), append(places, i)
		}
	}
	if len(wanted) == 0 {
		return values, nil
	}
	if err := tx.start(ctx); err != nil {
		return nil, err
	}
	found, err := tx.getMany(ctx, wanted)
	if err != nil {
		return nil, tx.noted(err)
	}
	for n, i := range places {
		values[i] = found[n]
		tx.reads.add(kv.Point(keys[i]))
	}
	return values, nil
}

// Put sets the value of key.
func (tx *Txn) Put(key, value []byte) error { return tx.write(key, nonNil(value), false) }

// Insert sets the value of a key that must be absent, without reading it. If it is
// not absent, the error is ErrExists: from Commit, unless this transaction wrote it.
func (tx *Txn) Insert(key, value []byte) error { return tx.write(key, nonNil(value), true) }

// Delete removes key. Deleting an absent key succeeds.
func (tx *Txn) Delete(key []byte) error { return tx.write(key, nil, false) }

func nonNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

func (tx *Txn) write(key, value []byte, insert bool) error {
	if err := tx.usable(key); err != nil {
		return err
	}
	if tx.readOnly {
		tx.spoiled = fmt.Errorf("%w: it cannot write key %s; use Update", ErrReadOnly, kv.Quote(key))
		return tx.spoiled
	}
	if err := kv.CheckValue(key, value); err != nil {
		return err
	}
	old, rewritten := tx.writes.Get(string(key))
	if insert && old.Value != nil {
		return keyError(ErrExists, key)
	}
	size := tx.size + len(key) + len(value) - len(old.Key) - len(old.Value)
	if size > MaxTxnSize {
		tx.spoiled = fmt.Errorf("%w: with key %s the transaction would write %d bytes and the limit is %d (64 MiB); use several transactions",
			ErrTooLarge, kv.Quote(key), size, MaxTxnSize)
		return tx.spoiled
	}
	if !rewritten && tx.writes.Len() == MaxTxnKeys {
		tx.spoiled = fmt.Errorf("%w: with key %s the transaction would pass the limit of %d keys written; use several transactions",
			ErrTooLarge, kv.Quote(key), MaxTxnKeys)
		return tx.spoiled
	}
	tx.size = size
	tx.writes.Set(string(key), kv.Mutation{Key: bytes.Clone(key), Value: bytes.Clone(value), Insert: old.Insert || (insert && !rewritten)})
	return nil
}

func keyError(err error, key []byte) error { return fmt.Errorf("%w: %s", err, kv.Quote(key)) }

// Savepoint is the writes of a transaction at some moment.
type Savepoint struct {
	tx *Txn
	buffer
}

// Savepoint notes the writes so far. Its cost does not depend on how many there are.
func (tx *Txn) Savepoint() Savepoint { return Savepoint{tx, tx.copy()} }

// RollbackTo restores the writes of a savepoint, which stays usable. What has been
// read since still counts as read.
func (tx *Txn) RollbackTo(s Savepoint) error {
	if s.tx != tx {
		return fmt.Errorf("%w: the savepoint is not of this transaction", ErrInvalid)
	}
	if tx.done {
		return ErrDone
	}
	tx.buffer = s.copy()
	return nil
}

func (b buffer) copy() buffer {
	b.writes = b.writes.Copy()
	return b
}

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
	defer tx.claim.release(ctx)
	defer tx.end()
	return tx.commit(ctx)
}

// Rollback ends the transaction, if it has not ended, and drops its writes.
func (tx *Txn) Rollback() error {
	tx.end()
	return nil
}

func (tx *Txn) end() {
	tx.done = true
	tx.lease.release()
}
