package replica

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/replicastore"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// storedReplicas is what a starting node finds in its engine.
type storedReplicas struct {
	// members are the replicas that are to run.
	members     []ranges.State
	quarantined []kv.RangeID
	removals    []removal
}

// removal is a replica whose data a crash has left behind.
type removal struct {
	id           kv.RangeID
	minReplicaID kv.ReplicaID
}

// readStoredReplicas brings the engine's records up to today's format, and sorts them.
func readStoredReplicas(engine store.Engine, node kv.NodeID) (stored storedReplicas, err error) {
	if err := replicastore.Upgrade(engine); err != nil {
		return stored, err
	}
	v := store.NewView(engine)
	for _, id := range v.Replicas() {
		state, ok := ranges.Load(v, id)
		if !ok || ranges.MinReplicaID(v, id) == ranges.Gone {
			stored.removals = append(stored.removals, removal{id: id})
			continue
		}
		self, isMember := state.Desc.Members.On(node)
		if !isMember {
			stored.removals = append(stored.removals, removal{id, state.Desc.NextReplica})
			continue
		}
		stored.members = append(stored.members, state)
		if replicastore.Quarantined(v, id, self.Replica) {
			stored.quarantined = append(stored.quarantined, id)
		}
	}
	return stored, v.Close()
}
