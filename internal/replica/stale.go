package replica

import (
	"context"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// StaleReader reads keys from a node's replicas as they are, with no leader and no majority. All
// that a replica has applied is committed, so a value may be old but is never wrong.
type StaleReader struct {
	Loop   *Loop
	Engine store.Engine
	Nodes  *rpc.NodeDirectory
}

// Get answers api.GetStale. It runs on a task.
func (s StaleReader) Get(_ context.Context, q api.StaleRequest) (api.Packed, error) {
	if err := kv.CheckKey(q.Key); err != nil {
		return nil, err
	}
	route, err := call(s.Loop.exec, func() (api.Route, error) {
		switch r := s.Loop.table.index.holder(api.Target{Key: q.Key}); {
		case r == nil || r.removing:
			return api.Route{}, ErrNoReplica
		case r.quarantine != nil:
			return api.Route{}, ErrQuarantined
		default:
			return r.route(), nil
		}
	})
	if err != nil {
		return nil, err
	}
	var response api.StaleValue
	v := store.NewView(s.Engine)
	response.Value, err = ranges.GetApplied(v, route.Desc.ID, q.Key)
	if s.Loop.exec.tasks.CancelOn(v.Close()) {
		return nil, ErrStopped
	}
	if q.Generation < route.Desc.Generation {
		hint := api.Hint{Routes: []api.Route{route}}
		hint.Addresses = s.Nodes.Addresses(hint.Routes)
		response.Hint = wire.Marshal(&hint)
	}
	return response.Encode(), err
}
