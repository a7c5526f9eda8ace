// Package ranges is the state machine of a range: what its commands do to its
// descriptor and its data, what a read returns, and what a snapshot holds. It
// knows nothing of Raft's workings or of the network.
//
// Applying an entry depends only on the entry and on replicated state. A command
// that no longer fits is refused, alike on every replica; only a fault of the disk
// is an error.
package ranges

import (
	"math"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// State is all of a replica but its data. What it points to is never changed.
type State struct {
	Shape
	Progress
}

// Shape is the part of the state that seldom changes.
type Shape struct {
	Desc *kv.Descriptor
}

// Progress is the part of the state that changes with every entry. It is written
// in the same batch as that entry's effects.
type Progress struct {
	Applied kv.Position
	// Bytes is about the size of all versions.
	Bytes int64
	// Stamp is the highest timestamp written.
	Stamp kv.Timestamp
}

// Extents returns where a range's data lies in the engine.
func Extents(desc *kv.Descriptor) []store.Extent {
	if desc.ID == kv.SystemRange {
		return []store.Extent{store.SystemExtent()}
	}
	return spanExtents(desc.Span)
}

func spanExtents(span kv.Span) []store.Extent { return []store.Extent{store.UserExtent(span)} }

// LoadShape reads a replica's shape, if the replica is here.
func LoadShape(v *store.View, id kv.RangeID) (shape Shape, ok bool) {
	ok = store.Load(v, store.StateKey(id), &shape)
	return shape, ok
}

// Load reads a replica's state, if the replica is here.
func Load(v *store.View, id kv.RangeID) (s State, ok bool) {
	if s.Shape, ok = LoadShape(v, id); !ok {
		return s, false
	}
	key := store.AppliedKey(id)
	value, _ := v.Get(key)
	r := wire.NewReader(value)
	s.Progress = Progress{
		Applied: kv.Position{Index: kv.Index(r.Uint()), Term: kv.Term(r.Uint())},
		Bytes:   int64(r.Uint()),
		Stamp:   kv.ReadTimestamp(r),
	}
	v.Fail(key, r.Err())
	return s, v.Err() == nil
}

func (s *State) save(b store.Setter) {
	store.Save(b, store.StateKey(s.Desc.ID), &s.Shape)
	s.saveProgress(b)
}

func (s *State) saveProgress(b store.Setter) {
	value := wire.AppendUint(wire.AppendUint(make([]byte, 0, 32), s.Applied.Index), s.Applied.Term)
	b.Set(store.AppliedKey(s.Desc.ID), s.Stamp.Append(wire.AppendUint(value, uint64(s.Bytes))), nil)
}

// Found writes the first state of a cluster: on its one node, the system range and
// a range that holds every key. It returns the system range's descriptor.
func Found(b store.Batch, first kv.NodeRecord, settings map[string]string) *kv.Descriptor {
	found := func(id kv.RangeID) *kv.Descriptor {
		desc := &kv.Descriptor{ID: id, Generation: 1, Members: kv.Members{{Replica: 1, Node: first.Address.Node}}, NextReplica: 2}
		s := State{Shape{Desc: desc}, Progress{Applied: multiraft.Origin}}
		s.save(b)
		return desc
	}
	foundSystem(b, first, found(kv.SystemRange+1), settings)
	return found(kv.SystemRange)
}

// Gone is the tombstone of a range that will never have a replica again.
const Gone kv.ReplicaID = math.MaxUint64

// Tombstone returns the lowest ID that a new replica of the range may have here.
// A replica that came back empty would have forgotten its votes.
func Tombstone(v *store.View, id kv.RangeID) (lowest kv.ReplicaID) {
	store.Load(v, store.TombstoneKey(id), &lowest)
	return lowest
}

// Destroy deletes a replica that no stage is using, durably, and leaves a tombstone.
func Destroy(e store.Engine, id kv.RangeID, tombstone kv.ReplicaID) error {
	v := store.NewView(e)
	shape, exists := LoadShape(v, id)
	tombstone = max(tombstone, Tombstone(v, id))
	if err := v.Close(); err != nil {
		return err
	}
	b := e.NewBatch()
	if exists {
		for _, extent := range Extents(shape.Desc) {
			b.Clear(extent)
		}
	}
	b.Clear(store.ReplicaExtent(id))
	store.Save(b, store.TombstoneKey(id), &tombstone)
	return b.Commit(true)
}
