package mvcc

import (
	"iter"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/store"
)

// A version only says whether it expires. Its deadline is a record of its own, one for each
// key, so that a renewal can change it without writing a version.
//
// Every write of an expiring version sets the record, so the record counts exactly if the key's
// newest version expires. Other writes neither read nor change it. It is dropped once it is due,
// or once no stored version of the key expires. Until then a snapshot may still want it.

// Deadline returns a key's stored deadline, or zero if it has none.
func Deadline(v *store.View, key []byte) kv.WallTime {
	engineKey := store.AppendDeadlineKey(make([]byte, 0, len(key)+8), key)
	value, ok := v.Get(engineKey)
	if !ok {
		return 0
	}
	return decodeDeadline(v, engineKey, value)
}

func decodeDeadline(v *store.View, engineKey, value []byte) kv.WallTime {
	r := wire.NewReader(value)
	deadline := kv.WallTime(r.Uint())
	v.Fail(engineKey, r.Err())
	return deadline
}

// Deadlines yields the stored deadlines of span, in key order. A key is valid until the next
// is yielded, and the loop's body must not use the view.
func Deadlines(v *store.View, span kv.Span) iter.Seq[kv.KeyDeadline] {
	return func(yield func(kv.KeyDeadline) bool) {
		var key []byte
		for engineKey, value := range v.All(store.DeadlineExtent(span)) {
			var ok bool
			key, ok = store.DecodeDeadlineKey(key[:0], engineKey)
			if !ok {
				v.Fail(engineKey, wire.ErrMalformed)
			}
			if !ok || !yield(kv.KeyDeadline{Key: key, Deadline: decodeDeadline(v, engineKey, value)}) {
				return
			}
		}
	}
}

// AnyExpires reports whether any of a key's versions expires, so that its deadline is of use.
func AnyExpires(versions iter.Seq[store.Version]) bool {
	for ver := range versions {
		if ver.Expires {
			return true
		}
	}
	return false
}

// deadlineOf returns the deadline of a version that a reader has found. If the record is gone,
// it has come due since the reader's timestamp.
func deadlineOf(v *store.View, key []byte) kv.WallTime { return max(Deadline(v, key), 1) }

// Expiring reports whether a key has a value, and whether that expires.
func (b *Batch) Expiring(gen rowcache.Generation, tombstones RangeTombstones, key []byte) (exists, expires bool) {
	ver, exists := b.current(gen, tombstones, key)
	return exists, exists && ver.Expires
}

// Deadline returns a key's deadline, or zero if it has none.
func (b *Batch) Deadline(key []byte) kv.WallTime {
	if deadline, staged := b.deadlines[string(key)]; staged {
		return deadline
	}
	return Deadline(b.View().View, key)
}

// SetDeadline stores a key's deadline, or with zero drops it.
func (b *Batch) SetDeadline(key []byte, deadline kv.WallTime) {
	if b.deadlines == nil {
		b.deadlines = map[string]kv.WallTime{}
	}
	b.deadlines[string(key)] = deadline
	b.size += int64(len(key))
	b.scratch = store.AppendDeadlineKey(b.scratch[:0], key)
	if deadline == 0 {
		b.Writer().Delete(b.scratch)
		return
	}
	keyLen := len(b.scratch)
	b.scratch = wire.AppendUint(b.scratch, deadline)
	b.Writer().Set(b.scratch[:keyLen], b.scratch[keyLen:], nil)
}
