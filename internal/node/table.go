package node

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// events is what replicas need from the rest of the node.
type events interface {
	began(*leader)
	reshaped(...*kv.Descriptor)
	ship(*replica, multiraft.SnapshotRequest)
}

// table is the one owner of a node's key spans: no two of its replicas and
// reservations share a key. It belongs to the loop.
type table struct {
	*env
	events  events
	byID    map[kv.RangeID]*replica
	ordered btree.Map[kv.RangeID, *replica]
	byStart btree.Map[string, *replica] // user ranges
	// reserved holds the descriptors of the snapshots being received.
	reserved []*kv.Descriptor
	// version rises with anything that a status report would show.
	version uint64
	// pruned is the version at which a replica was last removed, or the first one.
	pruned uint64
	// stirred holds the replicas that have lately changed, or been asked for something.
	stirred  []*replica
	stopping bool
	lockRoom lockRoom
}

func newTable(e *env, ev events) *table {
	first := uint64(e.self.Incarnation) << 40
	return &table{env: e, events: ev, byID: map[kv.RangeID]*replica{}, version: first, pruned: first}
}

// load starts the stored replicas, and finishes removing any that a crash caught.
func (t *table) load() error {
	if err := replicastore.Upgrade(t.engine); err != nil {
		return err
	}
	var (
		states      []ranges.State
		doomed      []kv.RangeID
		quarantined []kv.RangeID
	)
	v := store.NewView(t.engine)
	for _, id := range v.Replicas() {
		s, ok := ranges.Load(v, id)
		if ok && ranges.MinReplicaID(v, id) != ranges.Gone {
			states = append(states, s)
		} else {
			doomed = append(doomed, id)
			continue
		}
		if self, member := s.Desc.Members.On(t.self.Node); member && replicastore.Quarantined(v, id, self.Replica) {
			quarantined = append(quarantined, id)
		}
	}
	if err := v.Close(); err != nil {
		return err
	}
	for _, id := range doomed {
		if err := replicastore.Destroy(t.engine, id, 0); err != nil {
			return err
		}
	}
	for _, s := range states {
		var err error
		if _, member := s.Desc.Members.On(t.self.Node); member {
			_, err = t.start(s)
		} else {
			err = replicastore.Destroy(t.engine, s.Desc.ID, s.Desc.NextReplica)
		}
		if err != nil {
			return err
		}
	}
	for _, id := range quarantined { // before the loop has let them do anything
		t.quarantine(t.byID[id], func() {})
	}
	return nil
}

// start runs a replica whose state is stored.
func (t *table) start(s ranges.State) (*replica, error) {
	if clash := t.overlapping(s.Desc); len(clash) > 0 {
		return nil, fmt.Errorf("%v overlaps %v on this node", s.Desc, clash[0].state.Desc)
	}
	self, _ := s.Desc.Members.On(t.self.Node)
	r := &replica{table: t, id: s.Desc.ID, self: self.Replica, state: s}
	t.lockRoom.used += s.Locks.Bytes()
	var err error
	if r.group, err = t.host.Add(r.id, s.Desc.Members, s.Applied, r); err != nil {
		return nil, err
	}
	t.byID[r.id] = r
	t.ordered.Set(r.id, r)
	if r.id != kv.SystemRange {
		t.byStart.Set(string(s.Desc.Span.Start), r)
	}
	r.setState(s)
	r.touch()
	return r, nil
}

// remove destroys a replica that is no longer a member. Its span stays taken until
// its data is gone. One that is being rebuilt stays, until placement finds it again.
func (t *table) remove(r *replica, tombstone kv.ReplicaID) {
	if r.leaving || r.rebuilding() {
		return
	}
	r.leaving = true
	t.version++
	t.pruned = t.version
	r.stop(func() {
		t.machine.Epoch.Begin()
		t.tasks.Go(func() {
			if !t.fail(replicastore.Destroy(t.engine, r.id, tombstone)) {
				t.host.Do(func() {
					t.forget(r)
					t.log.Debug("replica removed", "range", r.id, "replica", r.self)
				})
			}
		})
	})
}

func (t *table) forget(r *replica) {
	delete(t.byID, r.id)
	t.ordered.Delete(r.id)
	t.vacate(r)
	t.lockRoom.used -= r.state.Locks.Bytes()
	t.machine.Forget(r.id)
	t.machine.Epoch.End()
}

// vacate gives up a replica's span.
func (t *table) vacate(r *replica) {
	start := string(r.state.Desc.Span.Start)
	if holder, _ := t.byStart.Get(start); holder == r {
		t.byStart.Delete(start)
	}
}

// absorbed removes a replica, if one is named, whose keys are its left neighbour's now.
func (t *table) absorbed(id kv.RangeID) {
	if r := t.byID[id]; r != nil {
		t.vacate(r)
		t.remove(r, ranges.Gone)
	}
}

// awaited reports whether r's left neighbour here may yet absorb it, and so needs its data.
func (t *table) awaited(r *replica) bool {
	if start := r.state.Desc.Span.Start; len(start) > 0 {
		left := t.holder(api.Target{Key: start, Before: true})
		return left != nil && left.state.Awaits(r.state.Desc)
	}
	return false
}

// evict removes the replicas that a later descriptor shows to be dead: one that its
// range has left out, and any whose first key has passed to another range.
func (t *table) evict(desc *kv.Descriptor) {
	if r := t.byID[desc.ID]; r != nil && desc.Generation > r.state.Desc.Generation {
		if _, member := desc.Members.Get(r.self); !member {
			t.remove(r, r.self+1)
		}
	}
	for _, r := range t.overlapping(desc) {
		if own := r.state.Desc; desc.Generation > own.Generation && desc.Span.Contains(own.Span.Start) && !t.awaited(r) {
			t.remove(r, ranges.Gone)
		}
	}
}

// applied takes in what an entry did.
func (t *table) applied(e *apply.Effect) {
	r := t.byID[e.Range]
	before := r.state.Desc
	r.setState(e.State)
	if e.State.Desc.Generation != before.Generation {
		if before.Members.Joint() && !e.State.Desc.Members.Joint() {
			t.log.Debug("voters changed", "range", r.id)
		}
		if right := t.byID[e.Absorbed]; right != nil && right.quarantine != nil {
			defer t.quarantine(r, func() {}) // it has taken over wrong data
		}
		t.absorbed(e.Absorbed)
		t.reshaped(r, e)
	}
	if e.MetadataChanged {
		t.machine.Epoch.End()
	}
	if r.leader != nil {
		r.leader.applied(e)
	}
	if _, member := e.State.Desc.Members.Get(r.self); !member {
		t.remove(r, r.self+1)
	}
}

func (t *table) reshaped(r *replica, e *apply.Effect) {
	r.group.SetMembers(e.State.Desc.Members)
	descs := []*kv.Descriptor{e.State.Desc}
	if e.Sibling != nil {
		right, err := t.start(*e.Sibling)
		if t.fail(err) {
			return
		}
		if r.leader != nil {
			right.inherit(r.leader)
		}
		descs = append(descs, e.Sibling.Desc)
	}
	if r.leader != nil && r.id != kv.SystemRange {
		t.events.reshaped(descs...)
	}
}

// holder returns the replica that holds a key, if one is here.
func (t *table) holder(where api.Target) (found *replica) {
	visit := func(_ string, r *replica) bool {
		if holds(r.state.Desc.Span, where) {
			found = r
		}
		return where.Before && bytes.Equal(r.state.Desc.Span.Start, where.Key)
	}
	if where.Before && len(where.Key) == 0 {
		t.byStart.Reverse(visit)
	} else {
		t.byStart.Descend(string(where.Key), visit)
	}
	return found
}

// overlapping returns the replicas of other ranges that hold any of desc's keys.
func (t *table) overlapping(desc *kv.Descriptor) (found []*replica) {
	if desc.ID == kv.SystemRange {
		return nil
	}
	from := desc.Span.Start
	if r := t.holder(api.Target{Key: from}); r != nil {
		from = r.state.Desc.Span.Start
	}
	t.byStart.Ascend(string(from), func(_ string, r *replica) bool {
		overlaps := r.state.Desc.Span.Overlaps(desc.Span)
		if overlaps && r.id != desc.ID {
			found = append(found, r)
		}
		return overlaps
	})
	return found
}

// clashes reports whether a snapshot being received shares a range or a key with desc.
func (t *table) clashes(desc *kv.Descriptor) bool {
	return slices.ContainsFunc(t.reserved, func(d *kv.Descriptor) bool {
		users := d.ID != kv.SystemRange && desc.ID != kv.SystemRange
		return d.ID == desc.ID || (users && d.Span.Overlaps(desc.Span))
	})
}
