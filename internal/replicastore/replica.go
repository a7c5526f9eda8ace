// Package replicastore is what a node does to the storage of its replicas outside their
// Raft logs: it bootstraps, upgrades, quarantines and destroys them, writes and installs
// their snapshots, and rebuilds them after the loss of a majority.
//
// Nearly everything here waits for the disk. It runs in a background task, or while the
// node starts, and the caller must ensure that no entry is being applied to a replica that
// it changes.
package replicastore

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/system/sysrange"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// firstUserRange is the ID of the range that holds every key of a new cluster.
const firstUserRange = kv.SystemRange + 1

// Extents returns where a range's data lies in the engine.
func Extents(desc *kv.Descriptor) []store.Extent {
	if desc.ID == kv.SystemRange {
		return []store.Extent{store.SystemExtent()}
	}
	return ranges.SpanExtents(desc.Span)
}

// Bootstrap writes the first state of a cluster: on its one node, the system range and
// a range that holds every key. It returns the system range's descriptor.
func Bootstrap(b store.Batch, first kv.NodeRecord, settings map[string]string) *kv.Descriptor {
	user := createRange(b, firstUserRange, first.Address.Node)
	sysrange.Bootstrap(b, first, []*kv.Descriptor{user}, settings)
	return createRange(b, kv.SystemRange, first.Address.Node)
}

// createRange writes the state of an empty range with one replica.
func createRange(b store.Batch, id kv.RangeID, node kv.NodeID) *kv.Descriptor {
	s := ranges.NewState(firstDescriptor(id, node))
	s.Save(b)
	return s.Desc
}

// firstDescriptor returns the descriptor of a new range with one replica and every key.
func firstDescriptor(id kv.RangeID, node kv.NodeID) *kv.Descriptor {
	return &kv.Descriptor{ID: id, Generation: 1, Members: kv.Members{{Replica: 1, Node: node}}, NextReplica: 2}
}

// absorbed reports whether a merge has absorbed the range. Its replica's own records may
// remain, but its keys belong to its left neighbour.
func absorbed(v *store.View, id kv.RangeID) bool { return ranges.MinReplicaID(v, id) == ranges.Gone }

// Destroy durably deletes a stopped replica, and raises the range's MinReplicaID to at least
// minReplica. The data of a range that a merge has absorbed is its neighbour's, and stays.
func Destroy(e store.Engine, id kv.RangeID, minReplica kv.ReplicaID) error {
	v := store.NewView(e)
	s, exists := ranges.Load(v, id)
	oldMinReplica := ranges.MinReplicaID(v, id)
	if err := v.Close(); err != nil {
		return err
	}
	b := e.NewBatch()
	if exists && oldMinReplica != ranges.Gone {
		for _, extent := range Extents(s.Desc) {
			b.Clear(extent)
		}
		defer e.Reclaim(store.UserExtent(s.Desc.Span), s.Bytes)
	}
	b.Clear(store.ReplicaExtent(id))
	ranges.SetMinReplicaID(b, id, max(minReplica, oldMinReplica))
	return b.Commit(true)
}
