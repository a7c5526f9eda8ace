package router

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/tidwall/btree"
)

// buffer is the writes of a transaction.
type buffer struct {
	writes *btree.Map[string, kv.Mutation]
	size   int
	// failure is the error of a refused write, without which the rest must not commit.
	failure error
}

// set stores a mutation in place of old, which is zero if its key has none yet.
func (b *buffer) set(m, old kv.Mutation) error {
	size := b.size + len(m.Key) + len(m.Value) - len(old.Key) - len(old.Value)
	if size > MaxTxnSize {
		b.failure = fmt.Errorf("%w: with key %s the transaction would write %d bytes and the limit is %d (64 MiB); use several transactions",
			ErrTooLarge, kv.Quote(m.Key), size, MaxTxnSize)
		return b.failure
	}
	if old.Key == nil && b.writes.Len() == MaxTxnKeys {
		b.failure = fmt.Errorf("%w: with key %s the transaction would pass the limit of %d keys written; use several transactions",
			ErrTooLarge, kv.Quote(m.Key), MaxTxnKeys)
		return b.failure
	}
	b.size = size
	m.Key = bytes.Clone(m.Key)
	m.Value = bytes.Clone(m.Value)
	b.writes.Set(string(m.Key), m)
	return nil
}

func (b buffer) copy() buffer {
	b.writes = b.writes.Copy()
	return b
}

// Put sets the value of key.
func (tx *Txn) Put(key, value []byte, opts ...WriteOption) error {
	return tx.write(kv.Mutation{Key: key, Value: nonNil(value)}, opts...)
}

// Insert sets the value of a key that must be absent, without reading it. If it is
// not absent, the error is ErrExists: from Commit, unless this transaction wrote it.
func (tx *Txn) Insert(key, value []byte, opts ...WriteOption) error {
	return tx.write(kv.Mutation{Key: key, Value: nonNil(value), Op: kv.MutationInsert}, opts...)
}

// Delete removes key. Deleting an absent key succeeds.
func (tx *Txn) Delete(key []byte) error { return tx.write(kv.Mutation{Key: key}) }

// Increment is like DB.Increment, and adds to the value that key has at the commit. It
// reads nothing, so transactions that only increment a key do not conflict on it. If the
// value is not a number, or the total would overflow, the error is ErrInvalid: from
// Commit, unless this transaction wrote the value.
func (tx *Txn) Increment(key []byte, delta int64, opts ...WriteOption) error {
	return tx.write(kv.Mutation{Key: key, Value: strconv.AppendInt(nil, delta, 10), Op: kv.MutationIncrement}, opts...)
}

func nonNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// write buffers a mutation.
func (tx *Txn) write(m kv.Mutation, opts ...WriteOption) (err error) {
	if err := tx.usable(m.Key); err != nil {
		return err
	}
	if tx.readOnly {
		tx.failure = fmt.Errorf("%w: it cannot write key %s; use Update", ErrReadOnly, kv.Quote(m.Key))
		return tx.failure
	}
	m.Expiry, err = expiryOf(opts)
	if err := cmp.Or(err, kv.CheckValue(m.Key, m.Value)); err != nil {
		return err
	}
	old, rewritten := tx.writes.Get(string(m.Key))
	if !rewritten {
		return tx.set(m, old)
	}
	both, err := combine(old, m)
	if err != nil {
		return err
	}
	return tx.set(both, old)
}

// combine returns one mutation with the effect of two on the same key.
func combine(first, second kv.Mutation) (kv.Mutation, error) {
	if second.Op == kv.MutationInsert && first.Value != nil {
		return first, fmt.Errorf("%w: %s", ErrExists, kv.Quote(first.Key))
	}
	// What the stored value has to be, and whether it counts, is up to the first.
	both := first
	both.Expiry = second.Expiry
	if first.Op == kv.MutationIncrement && second.Op != kv.MutationIncrement {
		both.Op = kv.MutationSet
	}
	var err error
	both.Value, err = second.Over(first.Value)
	return both, err
}

// Buffered returns how many keys the transaction has written, and the size of those keys
// and their values. It holds them in memory until it ends.
func (tx *Txn) Buffered() (keys, bytes int) { return tx.writes.Len(), tx.size }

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
