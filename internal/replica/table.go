package replica

import (
	"fmt"
	"log/slog"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replicastore"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// table starts and removes a node's replicas, and keeps them in step with what the apply
// stage has done.
type table struct {
	self     kv.NodeID
	exec     executor
	engine   store.Engine
	machine  *apply.Machine
	nodes    *rpc.NodeDirectory
	index    *index
	activity *activity
	locks    *lockMemory
	terms    *termManager
	system   SystemClient
	tracer   events.Tracer
	changes  *changeLogs

	saveWitnessed func() error
}

// load starts the stored replicas, and finishes removing any that a crash interrupted.
// It blocks, and runs before the loop does.
func (t *table) load() error {
	stored, err := readStoredReplicas(t.engine, t.self)
	if err != nil {
		return err
	}
	for _, removal := range stored.removals {
		if err := replicastore.Destroy(t.engine, removal.id, removal.minReplicaID); err != nil {
			return err
		}
	}
	for _, state := range stored.members {
		if _, err := t.start(state); err != nil {
			return err
		}
	}
	for _, id := range stored.quarantined {
		t.quarantine(t.index.byID[id], func() {})
	}
	return nil
}

// start runs a replica whose state is stored.
func (t *table) start(state ranges.State) (*replica, error) {
	desc := state.Desc
	if others := t.index.overlapping(desc); len(others) > 0 {
		return nil, fmt.Errorf("%v overlaps %v on this node", desc, others[0].state.Desc)
	}
	self, _ := desc.Members.On(t.self)
	r := &replica{member: member{id: desc.ID, self: self.Replica, state: state}}
	group, err := t.exec.host.Add(r.id, desc.Members, state.Applied, groupHandler{r, t.terms})
	if err != nil {
		return nil, err
	}
	r.group = group
	t.locks.used += state.Locks.Bytes()
	t.index.add(r)
	t.setState(r, state)
	t.activity.markChanged(&r.member)
	return r, nil
}

func (t *table) setState(r *replica, state ranges.State) {
	t.locks.used += state.Locks.Bytes() - r.state.Locks.Bytes()
	if r.worthReporting(&state) {
		t.activity.markChanged(&r.member)
	} else if r.leader != nil {
		t.activity.markActive(&r.member)
	}
	r.state = state
	if r.id == kv.SystemRange {
		t.nodes.Learn(api.Roster{System: state.Desc})
	}
}

// applied takes in what one entry did.
func (t *table) applied(e *apply.Effect) {
	r := t.index.byID[e.Range]
	before, desc := r.state.Desc, e.State.Desc
	absorbed := t.index.byID[e.Absorbed]
	absorbedWrongData := absorbed != nil && absorbed.quarantine != nil
	if absorbed != nil {
		t.terms.locks.merged(r, absorbed)
	}
	t.setState(r, e.State)
	if desc.Generation != before.Generation {
		if before.Members.Joint() && !desc.Members.Joint() {
			t.tracer.Debug(events.VotersChanged, r.id)
		}
		t.removeAbsorbed(e.Absorbed)
		t.descriptorChanged(r, e)
	}
	if e.MetadataChanged {
		t.machine.Epoch.End()
	}
	if r.leader != nil {
		r.leader.applied(e)
		t.changes.applied(r.leader, e)
	}
	if _, isMember := desc.Members.Get(r.self); !isMember {
		t.remove(r, r.self+1)
	}
	if absorbedWrongData {
		t.quarantine(r, func() {})
	}
}

// descriptorChanged tells Raft and the range directory of a new descriptor, and starts
// the right half of a split.
func (t *table) descriptorChanged(r *replica, e *apply.Effect) {
	r.group.SetMembers(e.State.Desc.Members)
	descs := []*kv.Descriptor{e.State.Desc}
	if e.Sibling != nil {
		right, err := t.start(*e.Sibling)
		if t.exec.tasks.CancelOn(err) {
			return
		}
		if r.leader != nil { // the same node leads the right half, with no wait for a timeout or the oracle
			right.inheritedTS = r.leader.writes.timestamps.inheritance()
			right.group.Campaign()
			r.leader.load.resetAfterSplit(t.exec.tasks.Now())
		}
		descs = append(descs, e.Sibling.Desc)
	}
	if r.leader != nil && r.id != kv.SystemRange {
		t.system.Publish(descs...)
	}
}

// remove destroys a replica that is no longer a member, and refuses any new one with a
// lower ID than minReplicaID. Its span stays taken until its data is gone. One that is
// being rebuilt stays, until placement finds it again.
func (t *table) remove(r *replica, minReplicaID kv.ReplicaID) {
	if r.removing || r.rebuilding() {
		return
	}
	r.removing = true
	t.activity.markRemoval()
	r.stop(func() {
		t.machine.Epoch.Begin()
		t.exec.writeThen(func() error { return t.destroy(r.id, minReplicaID) }, func() {
			t.forget(r)
			t.tracer.Emit(slog.LevelDebug, events.Trace{Step: events.ReplicaRemoved, Range: r.id, Replica: r.self})
		})
	})
}

// destroy runs off the loop. The replica's log may be the only other record of what its
// successor has acknowledged, so an earlier copy of that node must be refused from now on.
func (t *table) destroy(id kv.RangeID, minReplicaID kv.ReplicaID) error {
	if err := t.saveWitnessed(); err != nil {
		return err
	}
	return replicastore.Destroy(t.engine, id, minReplicaID)
}

// forget drops a replica whose stored state has been deleted or replaced, and ends the
// change of epoch that was begun for that.
func (t *table) forget(r *replica) {
	t.index.delete(r)
	t.locks.used -= r.state.Locks.Bytes()
	t.machine.Forget(r.id)
	t.machine.Epoch.End()
}

// removeAbsorbed removes the replica of a range, if one is named, whose keys a merge has
// given to its left neighbour.
func (t *table) removeAbsorbed(id kv.RangeID) {
	if r := t.index.byID[id]; r != nil {
		t.index.releaseSpan(r)
		t.remove(r, ranges.Gone)
	}
}

// removeStale removes the replicas that a later descriptor shows to be dead: one that its
// range has left out, and any whose first key has passed to another range.
func (t *table) removeStale(desc *kv.Descriptor) {
	if r := t.index.byID[desc.ID]; r != nil && desc.Generation > r.state.Desc.Generation {
		if _, isMember := desc.Members.Get(r.self); !isMember {
			t.remove(r, r.self+1)
		}
	}
	for _, r := range t.index.overlapping(desc) {
		own := r.state.Desc
		if desc.Generation > own.Generation && desc.Span.Contains(own.Span.Start) && !t.index.beingAbsorbed(r) {
			t.remove(r, ranges.Gone)
		}
	}
}
