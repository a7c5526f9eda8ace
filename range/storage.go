package ranges

import (
	"math"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/store"
)

// LoadMetadata reads a replica's metadata, if the replica is on this node.
func LoadMetadata(v *store.View, id kv.RangeID) (m Metadata, ok bool) {
	ok = store.Load(v, store.StateKey(id), &m)
	return m, ok
}

// Load reads a replica's state, if the replica is on this node.
func Load(v *store.View, id kv.RangeID) (s State, ok bool) {
	s.Metadata, ok = LoadMetadata(v, id)
	if !ok {
		return s, false
	}
	key := store.AppliedKey(id)
	value, _ := v.Get(key)
	r := wire.NewReader(value)
	s.AppliedState = AppliedState{
		Applied:      kv.Position{Index: kv.Index(r.Uint()), Term: kv.Term(r.Uint())},
		Bytes:        int64(r.Uint()),
		MaxWriteTS:   kv.ReadTimestamp(r),
		GarbageBytes: int64(r.Uint()),
		Locked:       r.Bool(),
	}
	v.Fail(key, r.Err())
	s.LoadIndexes(v)
	return s, v.Err() == nil
}

// LoadIndexes reads Locks and RangeTombstones from the records of the range's span.
func (s *State) LoadIndexes(v *store.View) {
	if s.Locked {
		s.SetLocks(mvcc.LoadLocks(v, s.Desc.Span))
	}
	if s.Desc.ID != kv.SystemRange { // its span means nothing
		s.RangeTombstones = mvcc.LoadRangeTombstones(v, s.Desc.Span)
	}
}

// Save stores the metadata and the applied state.
func (s *State) Save(b store.Setter) {
	store.Save(b, store.StateKey(s.Desc.ID), &s.Metadata)
	s.saveAppliedState(b)
}

func (s *State) saveAppliedState(b store.Setter) {
	value := make([]byte, 0, 32)
	value = wire.AppendUint(value, s.Applied.Index)
	value = wire.AppendUint(value, s.Applied.Term)
	value = wire.AppendUint(value, uint64(s.Bytes))
	value = s.MaxWriteTS.Append(value)
	value = wire.AppendUint(value, uint64(s.GarbageBytes))
	value = wire.AppendBool(value, s.Locked)
	b.Set(store.AppliedKey(s.Desc.ID), value, nil)
}

// SpanExtents returns where the locks, versions, range tombstones and deadlines of span lie
// in the engine. Snapshots carry them in this order.
func SpanExtents(span kv.Span) []store.Extent {
	return []store.Extent{store.LockExtent(span), store.UserExtent(span), store.RangeTombstoneExtent(span), store.DeadlineExtent(span)}
}

// ClearSpan deletes all the data of span.
func ClearSpan(b store.Batch, span kv.Span) {
	for _, extent := range SpanExtents(span) {
		b.Clear(extent)
	}
}

// Gone is the MinReplicaID of a range that a merge has absorbed, and that so will never
// have a replica again.
const Gone kv.ReplicaID = math.MaxUint64

// MinReplicaID reads a range's replica tombstone: the lowest ID that a new replica of it
// may have on this node. A replica that came back empty would have forgotten its votes.
func MinReplicaID(v *store.View, id kv.RangeID) (lowest kv.ReplicaID) {
	store.Load(v, store.ReplicaTombstoneKey(id), &lowest)
	return lowest
}

// SetMinReplicaID stores a range's replica tombstone.
func SetMinReplicaID(b store.Setter, id kv.RangeID, lowest kv.ReplicaID) {
	store.Save(b, store.ReplicaTombstoneKey(id), &lowest)
}
