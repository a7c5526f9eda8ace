package ranges

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// Lock is a write that waits for its transaction's verdict. With a CommitAt it is
// instead the verdict itself, kept at the anchor, and locks nothing.
type Lock struct {
	Key []byte
	Txn kv.RequestID

	// TS is when the lock was taken. Its transaction commits above it.
	TS      kv.Timestamp
	StartTS kv.OracleTS
	Primary []byte
	Value   []byte // nil deletes

	CommitTS kv.OracleTS
	// Spans is where the transaction may still have locks.
	Spans kv.Spans
}

// IsTxnRecord reports whether l is a verdict.
func (l *Lock) IsTxnRecord() bool { return l.CommitTS != 0 }

func (l *Lock) slot() slot {
	if l.IsTxnRecord() {
		return slot{l.Key, l.Txn, l}
	}
	return slot{key: l.Key, lock: l}
}

// append encodes l after b.
func (l *Lock) append(b []byte) []byte {
	b = wire.AppendUint(l.TS.Append(l.Txn.Append(wire.AppendBytes(b, l.Key))), l.StartTS)
	return l.Spans.Append(wire.AppendUint(wire.AppendBytes(wire.AppendBytes(b, l.Primary), l.Value), l.CommitTS))
}

func readLock(r *wire.Reader) *Lock {
	return &Lock{r.Bytes(), kv.ReadRequestID(r), kv.ReadTimestamp(r), kv.OracleTS(r.Uint()), r.Bytes(), r.Bytes(), kv.OracleTS(r.Uint()), kv.ReadSpans(r)}
}

// Locks is a range's locks and verdicts at one index. They are short-lived, so all
// are in memory, and nobody steps over their deleted records on disk. The zero
// value has none. Any task may read it: an entry changes only a copy of its own.
type Locks struct {
	tree  *btree.BTreeG[slot]
	bytes int
}

// Bytes is about how much memory the locks hold.
func (ls Locks) Bytes() int { return ls.bytes }

func (ls *Locks) set(s slot) {
	old, _ := ls.tree.Set(s)
	ls.bytes += s.size() - old.size()
}

func (s slot) size() int {
	if s.lock == nil {
		return 0
	}
	return len(s.key) + len(s.lock.Value) + 208
}

type slot struct {
	key       []byte
	verdictOf kv.RequestID
	lock      *Lock
}

func (a slot) less(b slot) bool {
	if order := bytes.Compare(a.key, b.key); order != 0 {
		return order < 0
	}
	return a.verdictOf.Compare(b.verdictOf) < 0
}

func newLocks() Locks {
	return Locks{tree: btree.NewBTreeGOptions(slot.less, btree.Options{Degree: 8, NoLocks: true})}
}

// On returns the lock on key, if any.
func (ls Locks) On(key []byte) *Lock { return ls.get(slot{key: key}) }

func (ls Locks) verdict(anchor []byte, txn kv.RequestID) *Lock {
	return ls.get(slot{key: anchor, verdictOf: txn})
}

func (ls Locks) get(s slot) *Lock {
	if ls.tree == nil {
		return nil
	}
	s, _ = ls.tree.Get(s)
	return s.lock
}

// Within yields the locks and verdicts in span, in order.
func (ls Locks) Within(span kv.Span) iter.Seq[*Lock] {
	return func(yield func(*Lock) bool) {
		if ls.tree != nil {
			ls.tree.Ascend(slot{key: span.Start}, func(s slot) bool { return span.Contains(s.key) && yield(s.lock) })
		}
	}
}

// Blocks reports whether a read at a timestamp depends on how l ends.
func (l *Lock) Blocks(at kv.Timestamp) bool { return l != nil && !l.IsTxnRecord() && l.TS.Less(at) }

// First returns the first lock that would block a scan of span.
func (ls Locks) First(span kv.Span, at kv.Timestamp, reverse bool) (found *Lock) {
	if ls.tree == nil {
		return nil
	}
	visit := func(s slot) bool {
		if !span.Contains(s.key) {
			return reverse && bytes.Equal(s.key, span.End)
		}
		if s.lock.Blocks(at) {
			found = s.lock
		}
		return found == nil
	}
	switch {
	case !reverse:
		ls.tree.Ascend(slot{key: span.Start}, visit)
	case len(span.End) == 0:
		ls.tree.Reverse(visit)
	default:
		ls.tree.Descend(slot{key: span.End}, visit)
	}
	return found
}

// Foreign returns a lock in spans that blocks at a timestamp, and is not txn's.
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

// loadLocks replaces the locks with those stored for the range's span.
func (s *State) loadLocks(v *store.View) {
	locks := newLocks()
	for key, value := range v.All(store.LockExtent(s.Desc.Span)) {
		r := wire.NewReader(bytes.Clone(value))
		locks.set(readLock(r).slot())
		v.Fail(key, r.Err())
	}
	s.setLocks(locks)
}

// trimLocks keeps only the locks of the range's span.
func (s *State) trimLocks() {
	locks := newLocks()
	for lock := range s.Locks.Within(s.Desc.Span) {
		locks.tree.Load(lock.slot())
		locks.bytes += lock.slot().size()
	}
	s.setLocks(locks)
}

func (s *State) setLocks(locks Locks) {
	s.Locks, s.Locked = locks, locks.tree.Len() > 0
	if !s.Locked {
		s.Locks = Locks{}
	}
}

func (b *batch) editLocks(s *State) Locks {
	locks := s.Locks
	if locks.tree == nil {
		locks = newLocks()
	} else if !b.ownLocks {
		locks.tree = locks.tree.Copy()
	}
	b.ownLocks = true
	return locks
}

// addLock keeps l.
func (b *batch) addLock(s *State, l *Lock) {
	locks, slot := b.editLocks(s), l.slot()
	locks.set(slot)
	s.setLocks(locks)
	b.lockEdits.add(l)
	b.bytes += int64(len(l.Key) + len(l.Value))
}

func (b *batch) dropLock(s *State, l *Lock) {
	locks, slot := b.editLocks(s), l.slot()
	old, _ := locks.tree.Delete(slot)
	locks.bytes -= old.size()
	s.setLocks(locks)
	b.lockEdits.drop(l)
}
