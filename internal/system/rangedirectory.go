package system

import (
	"context"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/rpc"
)

// lookupAhead is how many following routes come with the one that was asked for.
const lookupAhead = 63

// RangeDirectory says which range holds a key, and gives out range IDs. Its answers are
// only hints: each range's own descriptor is the truth.
type RangeDirectory struct {
	leader   *replica.Handle
	contents *sysrange.State
	nodes    *rpc.NodeDirectory
	// changed brings the next round of placement forward.
	changed func()
}

// Lookup does not confirm leadership, since a hint may be stale anyway.
func (d *RangeDirectory) Lookup(_ context.Context, q api.LookupRequest) (api.Hint, error) {
	var hint api.Hint
	for _, desc := range d.contents.Lookup(q.Key, q.Before, lookupAhead) {
		hint.Routes = append(hint.Routes, api.Route{Desc: desc})
	}
	hint.Addresses = d.nodes.Addresses(hint.Routes)
	return hint, nil
}

// Publish logs the descriptors that are newer than the directory's.
func (d *RangeDirectory) Publish(_ context.Context, descs []*kv.Descriptor) (api.None, error) {
	for _, desc := range descs {
		if desc == nil || desc.ID == kv.SystemRange || desc.Span.Empty() {
			return api.None{}, fmt.Errorf("%w: not the descriptor of a user range", kv.ErrInvalid)
		}
	}
	descs = slices.DeleteFunc(descs, d.contents.Knows)
	if len(descs) == 0 {
		return api.None{}, nil
	}
	defer d.changed()
	_, err := replica.Propose(d.leader, sysrange.Publish{Descs: descs})
	return api.None{}, err
}

// NewRangeID returns an ID that no range has had.
func (d *RangeDirectory) NewRangeID(context.Context, api.None) (kv.RangeID, error) {
	effect, err := replica.Propose(d.leader, sysrange.Allocate{Counter: sysrange.RangeIDs, Count: 1})
	if err != nil {
		return 0, err
	}
	return kv.RangeID(effect.Number), nil
}
