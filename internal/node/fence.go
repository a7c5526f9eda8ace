package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/replica"
)

// An unsafe recovery fences the nodes that it goes on without. Every other node refuses
// them for good, and one that learns that it is fenced never serves again.

// fencer is a surviving node's part in that.
type fencer struct {
	identity *identity
	loop     *replica.Loop
	log      *slog.Logger
}

// fence refuses to fence a node that this one still hears from.
func (f fencer) fence(ctx context.Context, q api.FenceRequest) (api.None, error) {
	id := f.identity
	live, err := f.loop.Live(ctx, q.Nodes...)
	if err != nil {
		return api.None{}, err
	}
	if len(live) > 0 {
		return api.None{}, fmt.Errorf("%w: node %d is not lost: node %d still hears from it", api.ErrRefused, live[0], id.current().Node)
	}
	if q.DryRun {
		return api.None{}, nil
	}
	id.nodes.Learn(api.Roster{Fenced: slices.Concat(q.Nodes, q.Others)})
	f.log.Warn("nodes fenced for good", "fenced", q.Nodes)
	err = id.saveRoster(ctx)
	id.tasks.CancelOn(err)
	return api.None{}, err
}

// checkFenced returns why this node must never serve again, if it is fenced.
func (id *identity) checkFenced() error {
	if err := id.nodes.CheckFenced(id.current().Node); err != nil {
		return fmt.Errorf("%w; its data is out of date, so to add this machine again, start it with an empty directory", err)
	}
	return nil
}

// saveFenced stores that this node is fenced, and returns that as an error. Otherwise the
// lost nodes could form a majority again while the survivors were away.
func (id *identity) saveFenced(ctx context.Context) error {
	id.nodes.Learn(api.Roster{Fenced: []kv.NodeID{id.current().Node}})
	if err := id.directory.EnableWrites(); err != nil {
		return err
	}
	return cmp.Or(id.saveRoster(ctx), id.checkFenced())
}
