package mvcc

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// Locks is a range's locks and transaction records as of one log index. They are
// short-lived, so all are kept in memory, and no read has to skip their deleted records
// on disk. The zero value has none.
//
// Any goroutine may read it, because a Batch changes only a copy-on-write clone.
type Locks struct {
	tree  *btree.BTreeG[lockItem] // nil if there are none
	bytes int
	// async counts the locks of async commits.
	async int
}

// lockItem is an item of the tree. A key has at most one lock, which sorts first, and may
// have the records of several transactions.
type lockItem struct {
	key      []byte
	recordOf kv.RequestID // zero for a lock
	lock     *Lock
}

// lockOverhead is about how much memory a lock takes beyond its key and value.
const lockOverhead = 208

func itemOf(l *Lock) lockItem {
	if l.IsTxnRecord() {
		return lockItem{key: l.Key, recordOf: l.Txn, lock: l}
	}
	return lockItem{key: l.Key, lock: l}
}

func (item lockItem) size() int {
	if item.lock == nil {
		return 0
	}
	return len(item.key) + len(item.lock.Value) + lockOverhead
}

func (item lockItem) less(other lockItem) bool {
	if order := bytes.Compare(item.key, other.key); order != 0 {
		return order < 0
	}
	return item.recordOf.Compare(other.recordOf) < 0
}

func newLockTree() *btree.BTreeG[lockItem] {
	return btree.NewBTreeGOptions(lockItem.less, btree.Options{Degree: 8, NoLocks: true})
}

// LoadLocks reads the locks and transaction records that are stored for span.
func LoadLocks(v *store.View, span kv.Span) (locks Locks) {
	for key, value := range v.All(store.LockExtent(span)) {
		r := wire.NewReader(bytes.Clone(value))
		locks.add(readLock(r))
		v.Fail(key, r.Err())
	}
	return locks
}

// Clip returns the locks and transaction records that lie in span.
func (ls Locks) Clip(span kv.Span) (clipped Locks) {
	for lock := range ls.Within(span) {
		if clipped.tree == nil {
			clipped.tree = newLockTree()
		}
		item := itemOf(lock)
		clipped.tree.Load(item)
		clipped.account(item, +1)
	}
	return clipped
}

// clone returns locks that can be changed without changing ls. It takes constant time.
func (ls Locks) clone() Locks {
	if ls.tree != nil {
		ls.tree = ls.tree.Copy()
	}
	return ls
}

func (ls *Locks) add(l *Lock) {
	if ls.tree == nil {
		ls.tree = newLockTree()
	}
	item := itemOf(l)
	replaced, _ := ls.tree.Set(item)
	ls.account(item, +1)
	ls.account(replaced, -1)
}

// account adds an item to the totals, or with a sign of -1 takes it off.
func (ls *Locks) account(item lockItem, sign int) {
	ls.bytes += sign * item.size()
	if item.lock.IsAsync() {
		ls.async += sign
	}
}

func (ls *Locks) remove(l *Lock) {
	removed, _ := ls.tree.Delete(itemOf(l))
	ls.account(removed, -1)
	if ls.tree.Len() == 0 {
		*ls = Locks{}
	}
}

// Empty reports whether there is no lock and no transaction record.
func (ls Locks) Empty() bool { return ls.tree == nil }

// Bytes is about how much memory the locks hold.
func (ls Locks) Bytes() int { return ls.bytes }

// On returns the lock on key, if any.
func (ls Locks) On(key []byte) *Lock { return ls.get(lockItem{key: key}) }

// TxnRecord returns the record of a transaction with the given primary key, if any.
func (ls Locks) TxnRecord(primary []byte, txn kv.RequestID) *Lock {
	return ls.get(lockItem{key: primary, recordOf: txn})
}

func (ls Locks) get(item lockItem) *Lock {
	if ls.tree == nil {
		return nil
	}
	found, _ := ls.tree.Get(item)
	return found.lock
}

// Within yields the locks and transaction records in span, in order.
func (ls Locks) Within(span kv.Span) iter.Seq[*Lock] {
	return func(yield func(*Lock) bool) {
		if ls.tree == nil {
			return
		}
		ls.tree.Ascend(lockItem{key: span.Start}, func(item lockItem) bool {
			return span.Contains(item.key) && yield(item.lock)
		})
	}
}

// First returns the first lock, in the direction of the scan, that would block a scan of
// span at a timestamp.
func (ls Locks) First(span kv.Span, at kv.Timestamp, reverse bool) (found *Lock) {
	if ls.tree == nil {
		return nil
	}
	visit := func(item lockItem) (more bool) {
		if !span.Contains(item.key) {
			// A reverse scan starts at the end bound, which is just outside the span.
			return reverse && bytes.Equal(item.key, span.End)
		}
		if item.lock.Blocks(at) {
			found = item.lock
		}
		return found == nil
	}
	switch {
	case !reverse:
		ls.tree.Ascend(lockItem{key: span.Start}, visit)
	case len(span.End) == 0:
		ls.tree.Reverse(visit)
	default:
		ls.tree.Descend(lockItem{key: span.End}, visit)
	}
	return found
}

// Foreign returns a lock in spans that blocks reads at a timestamp and does not belong
// to txn, if there is one.
func (ls Locks) Foreign(spans kv.Spans, at kv.Timestamp, txn kv.RequestID) *Lock {
	for _, span := range spans {
		for lock := range ls.Within(span) {
			if lock.Blocks(at) && lock.Txn != txn {
				return lock
			}
		}
	}
	return nil
}

// Async yields the locks of async commits in span.
func (ls Locks) Async(span kv.Span) iter.Seq[*Lock] {
	return func(yield func(*Lock) bool) {
		if ls.async == 0 {
			return
		}
		for lock := range ls.Within(span) {
			if lock.IsAsync() && !yield(lock) {
				return
			}
		}
	}
}

// maxAsyncSearch is the most locks that BelowAsync goes through.
const maxAsyncSearch = 1 << 14

// BelowAsync lowers a timestamp to beneath every async lock, and so beneath every async commit that
// has yet to be resolved here. Its time is bounded, since among very many locks it answers zero.
func (ls Locks) BelowAsync(ts kv.Timestamp) kv.Timestamp {
	if ls.async > 0 && ls.tree.Len() > maxAsyncSearch {
		return kv.Timestamp{}
	}
	for lock := range ls.Async(kv.Span{}) {
		if !ts.Less(lock.TS) {
			ts = lock.TS.Prev()
		}
	}
	return ts
}
