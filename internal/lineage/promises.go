package lineage

import (
	"context"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// Promises makes and witnesses the promises that no Raft log records. A sync keeps such a promise
// through a crash. Witnesses keep it through a restore, by refusing any earlier copy of the data
// directory. So nobody may act on one until they have stored it. Any task may call these methods.
type Promises struct {
	Self    kv.NodeID
	Tracker *Tracker
}

// Make syncs all that the node has written, and promises never to go back to before that.
func (p Promises) Make() (api.Promise, error) {
	counter := p.Tracker.Counter()
	if err := counter.NewBatch().Commit(true); err != nil {
		return api.Promise{}, err
	}
	return api.Promise{Node: p.Self, Lineage: p.Tracker.own(), Syncs: counter.Syncs()}, nil
}

// Store answers api.StorePromises. It fails if one of the nodes is known to have started again.
func (p Promises) Store(_ context.Context, promises []api.Promise) (api.None, error) {
	for _, promise := range promises {
		if promise.Node == p.Self {
			continue
		}
		// Two followers may never have shaken hands.
		if err := p.Tracker.admit(promise.Node, api.Credentials{Lineage: promise.Lineage}); err != nil {
			return api.None{}, err
		}
		from := kv.Address{Node: promise.Node, Incarnation: promise.Lineage.Last().Incarnation}
		if err := p.Tracker.Observe(from, promise.Syncs); err != nil {
			return api.None{}, err
		}
	}
	return api.None{}, p.Tracker.Save()
}
