package store

import (
	"encoding/binary"
	"iter"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// HardState is what Raft must remember across a crash, besides its log.
type HardState struct {
	Term   kv.Term
	Vote   kv.ReplicaID
	Commit kv.Index
}

// Entry is a stored Raft entry.
type Entry struct {
	kv.Position
	Type byte
	Data []byte
}

// pointDeleteLimit is the longest run of entries that is deleted key by key.
// Every range deletion slows the next read of its memtable.
const pointDeleteLimit = 32

// LogWriter adds Raft entries to batches. Its zero value is ready for use. It reuses its
// buffers, so it belongs to one goroutine.
type LogWriter struct {
	key, head []byte
}

// Append stores an entry, replacing any entry at the same index.
func (w *LogWriter) Append(b Batch, id kv.RangeID, e Entry) {
	w.key = entryKey(w.key[:0], id, e.Index)
	w.head = append(wire.AppendUint(w.head[:0], e.Term), e.Type)
	b.Set(w.key, w.head, e.Data)
}

// Drop deletes the entries from first to last.
func (w *LogWriter) Drop(b Batch, id kv.RangeID, first, last kv.Index) {
	if last >= first+pointDeleteLimit {
		b.Clear(Extent{entryKey(nil, id, first), entryKey(nil, id, last+1)})
		return
	}
	for i := first; i <= last; i++ {
		w.key = entryKey(w.key[:0], id, i)
		b.Delete(w.key)
	}
}

// SetHardState stores a group's hard state.
func SetHardState(b Setter, id kv.RangeID, hs HardState) {
	Save(b, replicaKey(nil, id, hardStateKind), &hs)
}

// SetTruncated stores the position just before a group's first entry.
func SetTruncated(b Setter, id kv.RangeID, pos kv.Position) {
	Save(b, replicaKey(nil, id, truncatedKind), &pos)
}

// HardState returns a group's hard state, which is zero if none was stored.
func (v *View) HardState(id kv.RangeID) (hs HardState) {
	Load(v, replicaKey(nil, id, hardStateKind), &hs)
	return hs
}

// Truncated returns the position just before a group's first entry, if one was stored.
func (v *View) Truncated(id kv.RangeID) (pos kv.Position, ok bool) {
	ok = Load(v, replicaKey(nil, id, truncatedKind), &pos)
	return pos, ok
}

// LogEnd returns the position of a group's last stored entry, or of the one before
// its first. It is zero if the log has neither been written nor truncated.
func (v *View) LogEnd(id kv.RangeID) kv.Position {
	end, _ := v.Truncated(id)
	entries := Extent{entryKey(nil, id, end.Index+1), replicaKey(nil, id, entryKind+1)}
	v.bound(entries)
	if v.positioned(v.it.SeekLT(entries.Upper)) {
		key := v.it.Key()
		end.Index = kv.Index(binary.BigEndian.Uint64(key[len(key)-8:]))
		end.Term = kv.Term(wire.NewReader(v.value()).Uint())
	}
	return end
}

// Entries yields a group's stored entries from first on.
func (v *View) Entries(id kv.RangeID, first kv.Index) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for key, value := range v.All(Extent{entryKey(nil, id, first), replicaKey(nil, id, entryKind+1)}) {
			r := wire.NewReader(value)
			e := Entry{
				Position: kv.Position{Index: kv.Index(binary.BigEndian.Uint64(key[len(key)-8:])), Term: kv.Term(r.Uint())},
				Type:     r.Byte(),
				Data:     r.Rest(),
			}
			v.Fail(key, r.Err())
			if v.err != nil || !yield(e) {
				return
			}
		}
	}
}
