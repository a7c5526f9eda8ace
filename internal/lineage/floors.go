package lineage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// A copied directory may pass every peer's check and still lack its last acknowledgements, if
// the peers that received them crashed before saving its sync count. However, any entry that was
// committed with those acknowledgements is in another voter's log. Each replica in the copy
// therefore gets a vote floor: the end of the longest log that a peer reported. It votes as if
// its own log ended there, until its log has caught up.

var floorsKey = store.NodeKey("floors")

// Floors has the vote floor of each replica that needs one.
type Floors map[replicaID]kv.Position

type replicaID struct {
	group   kv.RangeID
	replica kv.ReplicaID
}

// At returns a replica's floor, which is zero if it has none.
func (f Floors) At(group kv.RangeID, replica kv.ReplicaID) kv.Position {
	return f[replicaID{group, replica}]
}

// RaiseFloors adds log ends to the stored floors, drops those that the node's own logs
// have reached, and stores the result.
func RaiseFloors(engine store.Engine, ends []api.LogEnd) (Floors, error) {
	var stored []api.LogEnd
	v := store.NewView(engine)
	store.Load(v, floorsKey, &stored)
	floors := Floors{}
	for _, end := range slices.Concat(stored, ends) {
		id := replicaID{end.Range, end.Replica}
		removed := end.Replica < ranges.MinReplicaID(v, end.Range)
		if !removed && floors[id].Before(end.Position) && v.LogEnd(end.Range).Before(end.Position) {
			floors[id] = end.Position
		}
	}
	if err := v.Close(); err != nil || len(stored)+len(floors) == 0 {
		return floors, err
	}
	stored = nil
	for _, id := range slices.SortedFunc(maps.Keys(floors), compareReplicas) {
		stored = append(stored, api.LogEnd{Range: id.group, Replica: id.replica, Position: floors[id]})
	}
	b := engine.NewBatch()
	store.Save(b, floorsKey, &stored)
	return floors, b.Commit(true)
}

func compareReplicas(a, b replicaID) int {
	return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.replica, b.replica))
}

// SharedLogs returns the ends of this node's logs of the ranges that it shares with a peer. It
// leaves out a range in which this node is a learner: a learner cannot be elected, so the peer's
// log might never reach that position. Any goroutine may call it.
func SharedLogs(engine store.Engine, self, peer kv.NodeID) ([]api.LogEnd, error) {
	var ends []api.LogEnd
	v := store.NewView(engine)
	for _, id := range v.Replicas() {
		meta, ok := ranges.LoadMetadata(v, id)
		if !ok {
			continue
		}
		own, isMember := meta.Desc.Members.On(self)
		other, isShared := meta.Desc.Members.On(peer)
		if isMember && isShared && own.Role != kv.Learner {
			ends = append(ends, api.LogEnd{Range: id, Replica: other.Replica, Position: v.LogEnd(id)})
		}
	}
	return ends, v.Close()
}
