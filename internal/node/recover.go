package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
)

// Package router plans a recovery, and package ranges revives a replica. A node checks
// what it is asked against what it sees itself.

func refusedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", api.ErrRefused, fmt.Sprintf(format, args...))
}

func (n *Node) bar(ctx context.Context, q api.FenceRequest) (none api.None, err error) {
	s := n.server.Load()
	_, err = onLoop(s.env, func() (api.None, error) {
		if i := slices.IndexFunc(q.Nodes, s.host.Live); i >= 0 {
			return none, refusedf("node %d is not lost: node %d still hears from it", q.Nodes[i], s.self.Node)
		}
		return none, nil
	})
	if err != nil || q.DryRun {
		return none, err
	}
	s.book.Learn(api.Roster{Fenced: slices.Concat(q.Nodes, q.Others)})
	s.log.Warn("nodes barred for good", "barred", q.Nodes)
	err = n.identity.saveRoster(ctx)
	s.fail(err)
	return none, err
}

// checkBarred returns why this node must never serve again, if so.
func (id *identity) checkBarred() error {
	record, _ := id.get()
	if err := id.book.CheckFenced(record.Node); err != nil {
		return fmt.Errorf("%w; its data is out of date, so to add this machine again, start it with an empty directory", err)
	}
	return nil
}

func (s *server) adopt(ctx context.Context, q api.UnsafeRecoverRequest) (roster api.Roster, err error) {
	if err := checkAdoption(&q, s.self.Node); err != nil {
		return roster, err
	}
	if len(s.book.Roster().Fenced) == 0 {
		return roster, refusedf("no node has been declared lost")
	}
	s.book.Learn(q.Roster)
	if len(q.Spans) == 0 {
		err = s.adoptSystem(&q)
	} else {
		err = s.adoptSpans(ctx, &q)
	}
	return s.book.Roster(), err
}

func checkAdoption(q *api.UnsafeRecoverRequest, self kv.NodeID) error {
	system := len(q.Spans) == 0
	ok := q.Generation > 0 && (!system || self <= kv.NodeID(len(q.Nodes)))
	for i, record := range q.Nodes {
		ok = ok && record.Address.Node == kv.NodeID(i+1)
	}
	for i, span := range q.Spans {
		ok = ok && !span.Empty() && kv.CheckSpan(span) == nil && (i == 0 || !(kv.Span{Start: span.Start}).Overlaps(q.Spans[i-1]))
	}
	if d := q.Source; d != nil {
		ok = ok && q.Generation > d.Generation && system == (d.ID == kv.SystemRange)
	}
	if !ok {
		return fmt.Errorf("%w: the adoption is malformed", kv.ErrInvalid)
	}
	return nil
}

func (s *server) adoptSystem(q *api.UnsafeRecoverRequest) error {
	// The ID stays, so the replica's must be new too.
	self := kv.Member{Replica: kv.ReplicaID(q.Generation), Node: s.self.Node}
	desc := &kv.Descriptor{ID: kv.SystemRange, Generation: q.Generation, Members: kv.Members{self}, NextReplica: self.Replica + 1}
	set, defaults := map[string]string{}, new(settings.Defaults).List()
	for i, setting := range new(*s.current()).List() {
		if value := setting.Value.String(); value != defaults[i].Value.String() {
			set[setting.Name] = value
		}
	}
	return s.table.revive(q.Source, []*kv.Descriptor{desc}, func() ([]ranges.State, error) {
		state, err := replicastore.UnsafeRecoverSystem(s.engine, desc, q, set)
		return []ranges.State{state}, err
	})
}

func (s *server) adoptSpans(ctx context.Context, q *api.UnsafeRecoverRequest) error {
	fresh, err := client.Invoke(ctx, s.db, systemRange, api.GetTimestamp, api.None{})
	if err != nil {
		return err
	}
	var descs []*kv.Descriptor
	for _, span := range q.Spans {
		desc := &kv.Descriptor{Generation: q.Generation, Span: span, Members: kv.Members{{Replica: 1, Node: s.self.Node}}, NextReplica: 2}
		desc.Manual = q.Source != nil && q.Source.Manual && span.Contains(q.Source.Span.Start)
		if desc.ID, err = client.Invoke(ctx, s.db, systemRange, api.NewRangeID, api.None{}); err != nil {
			return err
		}
		descs = append(descs, desc)
	}
	return s.table.revive(q.Source, descs, func() ([]ranges.State, error) { return replicastore.UnsafeRecover(s.engine, q.Source, descs, fresh) })
}

// revive waits while it stops the source, if there is one, and starts what write stores in its place.
func (t *table) revive(source *kv.Descriptor, descs []*kv.Descriptor, write func() ([]ranges.State, error)) error {
	var old *replica
	tail, err := onLoop(t.env, func() (tail []multiraft.Entry, err error) {
		if old, err = t.forsaken(source, descs); err == nil && old != nil {
			if tail, err = old.group.Unapplied(); err == nil {
				*source, old.leaving = *old.state.Desc, true
				old.group.Stop(t.machine.Epoch.Begin) // at once, since no stage has it
			}
		}
		if err == nil {
			t.reserved = append(t.reserved, descs...)
		}
		return tail, err
	})
	if err != nil {
		return err
	}
	if old != nil {
		err = replicastore.CatchUp(t.engine, t.self.Node, old.id, tail)
	}
	var states []ranges.State
	if err == nil {
		states, err = write()
	}
	if t.fail(err) {
		return err
	}
	_, err = onLoop(t.env, func() (none api.None, err error) {
		t.reserved = slices.DeleteFunc(t.reserved, func(d *kv.Descriptor) bool { return slices.Contains(descs, d) })
		if old != nil {
			t.forget(old)
		}
		for _, state := range states {
			if _, err := t.start(state); t.fail(err) {
				return none, err
			}
			t.log.Warn("range recovered, perhaps without its last writes", "range", state.Desc.ID, "empty", old == nil)
		}
		return none, nil
	})
	return err
}

// forsaken returns the replica that source describes, if new ranges may take its place.
func (t *table) forsaken(source *kv.Descriptor, descs []*kv.Descriptor) (old *replica, err error) {
	if source != nil {
		old = t.byID[source.ID]
		if old == nil || old.leaving || old.state.Desc.Generation != source.Generation || t.clashes(old.state.Desc) {
			return nil, fmt.Errorf("%w: %v", ranges.ErrStale, source)
		}
		unbarred := func(m kv.Member) bool { return t.book.CheckFenced(m.Node) == nil }
		if old.group.Status().Leader != 0 && old.state.Desc.Members.Quorum(unbarred) {
			return nil, refusedf("%v has a leader and a majority", source)
		}
	}
	for _, desc := range descs {
		taken := slices.ContainsFunc(append(t.overlapping(desc), t.byID[desc.ID]), func(r *replica) bool { return r != nil && r != old })
		if taken || t.clashes(desc) || (old != nil && !old.state.Desc.Span.Covers(desc.Span)) {
			return nil, fmt.Errorf("%w: the keys in %v are not as planned", ranges.ErrStale, desc.Span)
		}
	}
	return old, nil
}

// mend finishes recoveries, whether or not their commands lived to. It records the barred
// nodes as removed, and once in each term restores a directory that may have gone back.
func (p *placer) mend(c *admin.View) {
	barred := p.book.Roster().Fenced
	for _, n := range p.nodes {
		if id := n.record.Address.Node; n.record.Membership != kv.Removed && slices.Contains(barred, id) {
			_ = p.setStanding(id, n.record.Membership, kv.Removed) // or the next plan will
		}
	}
	if len(barred) == 0 || p.mended {
		return
	}
	p.mended = c.Complete() == nil
	for _, r := range c.Ranges {
		if desc := r.Route.Desc; r.Leading && !p.machine.System().Knows(desc) {
			p.leader.replica.table.events.reshaped(desc)
		}
	}
}
