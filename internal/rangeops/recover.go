package rangeops

import (
	"context"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// Recoverer is a node's part in an unsafe recovery, which package admin plans. It starts
// ranges of one replica each, in place of ones whose majority is gone for good.
type Recoverer struct {
	Self     kv.NodeID
	Engine   store.Engine
	Loop     *replica.Loop
	Client   *client.Client
	Nodes    *rpc.NodeDirectory
	Settings *settings.Current
}

// Recover returns the roster, which has the new descriptor if it is the system range that was recovered.
func (r Recoverer) Recover(ctx context.Context, q api.UnsafeRecoverRequest) (api.Roster, error) {
	if !wellFormed(&q, r.Self) {
		return api.Roster{}, fmt.Errorf("%w: the request for a recovery is malformed", kv.ErrInvalid)
	}
	if len(r.Nodes.Roster().Fenced) == 0 {
		return api.Roster{}, fmt.Errorf("%w: no node has been declared lost", api.ErrRefused)
	}
	r.Nodes.Learn(q.Roster)
	var err error
	if len(q.Spans) == 0 {
		err = r.recoverSystemRange(&q)
	} else {
		err = r.recoverUserRanges(ctx, &q)
	}
	return r.Nodes.Roster(), err
}

func wellFormed(q *api.UnsafeRecoverRequest, self kv.NodeID) bool {
	isSystem := len(q.Spans) == 0
	if q.Generation == 0 || (isSystem && self > kv.NodeID(len(q.Nodes))) {
		return false
	}
	for i, record := range q.Nodes {
		if record.Address.Node != kv.NodeID(i+1) {
			return false
		}
	}
	for i, span := range q.Spans {
		outOfOrder := i > 0 && (kv.Span{Start: span.Start}).Overlaps(q.Spans[i-1])
		if span.Empty() || kv.CheckSpan(span) != nil || outOfOrder {
			return false
		}
	}
	return q.Source == nil || (q.Generation > q.Source.Generation && isSystem == (q.Source.ID == kv.SystemRange))
}

func (r Recoverer) recoverSystemRange(q *api.UnsafeRecoverRequest) error {
	// The range keeps its ID, so the replica's must be one that it has never had.
	self := kv.Member{Replica: kv.ReplicaID(q.Generation), Node: r.Self}
	desc := &kv.Descriptor{ID: kv.SystemRange, Generation: q.Generation, Members: kv.Members{self}, NextReplica: self.Replica + 1}
	changed := changedSettings(*r.Settings.Get())
	return r.replace(q.Source, []*kv.Descriptor{desc}, func(*kv.Descriptor) ([]ranges.State, error) {
		state, err := replicastore.UnsafeRecoverSystem(r.Engine, desc, q, changed)
		return []ranges.State{state}, err
	})
}

// changedSettings returns the values that are not the defaults.
func changedSettings(current settings.Settings) map[string]string {
	changed, defaults := map[string]string{}, new(settings.Defaults).List()
	for i, setting := range current.List() {
		if value := setting.Value.String(); value != defaults[i].Value.String() {
			changed[setting.Name] = value
		}
	}
	return changed
}

func (r Recoverer) recoverUserRanges(ctx context.Context, q *api.UnsafeRecoverRequest) error {
	now, err := client.Invoke(ctx, r.Client, client.SystemRange, api.GetTimestamp, api.None{})
	if err != nil {
		return err
	}
	var descs []*kv.Descriptor
	for _, span := range q.Spans {
		id, err := client.Invoke(ctx, r.Client, client.SystemRange, api.NewRangeID, api.None{})
		if err != nil {
			return err
		}
		descs = append(descs, &kv.Descriptor{
			ID: id, Generation: q.Generation, Span: span, Members: kv.Members{{Replica: 1, Node: r.Self}}, NextReplica: 2,
			Manual: q.Source != nil && q.Source.Manual && span.Contains(q.Source.Span.Start),
		})
	}
	return r.replace(q.Source, descs, func(source *kv.Descriptor) ([]ranges.State, error) {
		return replicastore.UnsafeRecover(r.Engine, source, descs, now)
	})
}

// replace stops the source, applies the rest of its log, and starts what write stores in its place.
func (r Recoverer) replace(source *kv.Descriptor, descs []*kv.Descriptor, write func(source *kv.Descriptor) ([]ranges.State, error)) error {
	recovery := &replica.Recovery{Source: source, Ranges: descs}
	recovery.Write = func(source *kv.Descriptor, unapplied []multiraft.Entry) ([]ranges.State, error) {
		if source != nil {
			if err := replicastore.CatchUp(r.Engine, r.Self, source.ID, unapplied); err != nil {
				return nil, err
			}
		}
		return write(source)
	}
	return r.Loop.Recover(recovery)
}
