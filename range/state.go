// Package ranges is the state machine of a range: what its commands do to its
// descriptor and its data, what a read returns, and what a snapshot holds. It
// knows nothing of Raft's workings or of the network.
//
// Applying an entry depends only on the entry and on replicated state. A command
// that no longer fits is refused, alike on every replica; only a fault of the disk,
// or an entry that this build does not wholly understand, is an error.
package ranges

import (
	"math"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/rowcache"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// State is all of a replica but its data. What it points to is never changed.
type State struct {
	Metadata
	AppliedState
	// Locks and Erasures are stored beside the data, and travel with it.
	Locks           Locks           `codec:"-"`
	RangeTombstones RangeTombstones `codec:"-"`
	// CacheGeneration is of this node's cache, and is set only in the states of effects.
	CacheGeneration rowcache.Generation `codec:"-"`
}

// Metadata is the part of the state that seldom changes.
type Metadata struct {
	Desc *kv.Descriptor
	// Merge is set while the range is trying to absorb its right neighbour.
	Merge *Merge
	// Frozen is set while its left neighbour is trying to absorb it.
	Frozen bool
	// Format1Erasures is nil once Upgrade has run.
	Format1Erasures []RangeTombstone
	// GCThreshold is how far garbage may have been collected.
	GCThreshold AgeMark
	// MinStartTS bars the locks of transactions born below it.
	MinStartTS kv.OracleTS
	// SizeEstimated is set from a split that writes raced until a sweep has counted Bytes anew.
	SizeEstimated bool
}

// AppliedState is the part of the state that changes with every entry. It is written
// in the same batch as that entry's effects.
type AppliedState struct {
	Applied kv.Position
	// Bytes is the size of all versions, unless it is Guessed.
	Bytes int64
	// MaxWriteTS is the highest timestamp written.
	MaxWriteTS kv.Timestamp
	// GarbageBytes is about how many of those bytes may be garbage.
	GarbageBytes int64
	// Locked spares looking for locks where there are none.
	Locked bool
}

// Extents returns where a range's data lies in the engine.
func Extents(desc *kv.Descriptor) []store.Extent {
	if desc.ID == kv.SystemRange {
		return []store.Extent{store.SystemExtent()}
	}
	return spanExtents(desc.Span)
}

func spanExtents(span kv.Span) []store.Extent {
	return []store.Extent{store.LockExtent(span), store.UserExtent(span), store.RangeTombstoneExtent(span)}
}

// LoadMetadata reads a replica's shape, if the replica is here.
func LoadMetadata(v *store.View, id kv.RangeID) (shape Metadata, ok bool) {
	ok = store.Load(v, store.StateKey(id), &shape)
	return shape, ok
}

// Load reads a replica's state, if the replica is here.
func Load(v *store.View, id kv.RangeID) (s State, ok bool) {
	if s.Metadata, ok = LoadMetadata(v, id); !ok {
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
	s.loadIndexes(v)
	return s, v.Err() == nil
}

// loadIndexes reads the parts of the state that are stored beside the data.
func (s *State) loadIndexes(v *store.View) {
	if s.Locked {
		s.loadLocks(v)
	}
	s.loadErasures(v)
}

func (s *State) save(b store.Setter) {
	store.Save(b, store.StateKey(s.Desc.ID), &s.Metadata)
	s.saveProgress(b)
}

func (s *State) saveProgress(b store.Setter) {
	value := wire.AppendUint(wire.AppendUint(make([]byte, 0, 32), s.Applied.Index), s.Applied.Term)
	value = s.MaxWriteTS.Append(wire.AppendUint(value, uint64(s.Bytes)))
	b.Set(store.AppliedKey(s.Desc.ID), wire.AppendBool(wire.AppendUint(value, uint64(s.GarbageBytes)), s.Locked), nil)
}

// Bootstrap writes the first state of a cluster: on its one node, the system range and
// a range that holds every key. It returns the system range's descriptor.
func Bootstrap(b store.Batch, first kv.NodeRecord, settings map[string]string) *kv.Descriptor {
	found := func(id kv.RangeID) *kv.Descriptor {
		desc := &kv.Descriptor{ID: id, Generation: 1, Members: kv.Members{{Replica: 1, Node: first.Address.Node}}, NextReplica: 2}
		s := State{Metadata: Metadata{Desc: desc}, AppliedState: AppliedState{Applied: multiraft.InitialPosition}}
		s.save(b)
		return desc
	}
	foundSystem(b, first, found(kv.SystemRange+1), settings)
	return found(kv.SystemRange)
}

// Gone is the tombstone of a range that will never have a replica again.
const Gone kv.ReplicaID = math.MaxUint64

// MinReplicaID returns the lowest ID that a new replica of the range may have here.
// A replica that came back empty would have forgotten its votes.
func MinReplicaID(v *store.View, id kv.RangeID) (lowest kv.ReplicaID) {
	store.Load(v, store.ReplicaTombstoneKey(id), &lowest)
	return lowest
}

// Destroy deletes a replica that no stage is using, durably, and leaves a tombstone.
// The data of one that a merge has absorbed is its neighbour's, and stays.
func Destroy(e store.Engine, id kv.RangeID, tombstone kv.ReplicaID) error {
	v := store.NewView(e)
	s, exists := Load(v, id)
	old := MinReplicaID(v, id)
	if err := v.Close(); err != nil {
		return err
	}
	b := e.NewBatch()
	if exists && old != Gone {
		for _, extent := range Extents(s.Desc) {
			b.Clear(extent)
		}
		defer e.Reclaim(store.UserExtent(s.Desc.Span), s.Bytes)
	}
	b.Clear(store.ReplicaExtent(id))
	store.Save(b, store.ReplicaTombstoneKey(id), new(max(tombstone, old)))
	return b.Commit(true)
}
