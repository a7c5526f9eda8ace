package replica

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
)

// Recovery replaces a replica whose majority is gone for good with new ranges.
type Recovery struct {
	// Source describes the replica whose data is kept. Without one, the ranges start empty.
	Source *kv.Descriptor
	Ranges []*kv.Descriptor
	// Write stores the new ranges, and returns their states. It runs on the caller's task, once
	// the source has stopped. It is given the source's own descriptor and unapplied entries.
	Write func(source *kv.Descriptor, unapplied []multiraft.Entry) ([]ranges.State, error)
}

// stoppedSource is the replica that a recovery replaces. It is zero if there is none.
type stoppedSource struct {
	replica   *replica
	desc      *kv.Descriptor
	unapplied []multiraft.Entry
}

// run blocks until the new ranges have started.
func (rec *Recovery) run(t *table) error {
	source, err := call(t.exec, func() (stoppedSource, error) { return rec.stopSource(t) })
	if err != nil {
		return err
	}
	states, err := rec.Write(source.desc, source.unapplied)
	if t.exec.tasks.CancelOn(err) {
		return err
	}
	return t.exec.run(func() error {
		t.index.unreserve(rec.Ranges...)
		if source.replica != nil {
			t.forget(source.replica)
		}
		for _, state := range states {
			if _, err := t.start(state); t.exec.tasks.CancelOn(err) {
				return err
			}
			t.tracer.Log.Warn("range recovered, perhaps without its last writes", "range", state.Desc.ID, "empty", source.replica == nil)
		}
		return nil
	})
}

// stopSource runs on the loop. It also reserves the new ranges' spans.
func (rec *Recovery) stopSource(t *table) (source stoppedSource, err error) {
	old, err := rec.findSource(t)
	if err != nil {
		return source, err
	}
	if err := rec.checkSpans(t.index, old); err != nil {
		return source, err
	}
	if old != nil {
		unapplied, err := old.group.Unapplied()
		if err != nil {
			return source, err
		}
		source = stoppedSource{old, old.state.Desc, unapplied}
		old.removing = true
		old.group.Stop(t.machine.Epoch.Begin) // that is called at once, since no stage is using the group
	}
	t.index.reserve(rec.Ranges...)
	return source, nil
}

// findSource checks the plan against what this node sees itself.
func (rec *Recovery) findSource(t *table) (*replica, error) {
	if rec.Source == nil {
		return nil, nil
	}
	old := t.index.byID[rec.Source.ID]
	if old == nil || old.removing || old.state.Desc.Generation != rec.Source.Generation || t.index.isReserved(old.state.Desc) {
		return nil, fmt.Errorf("%w: %v", ranges.ErrStale, rec.Source)
	}
	notFenced := func(m kv.Member) bool { return t.nodes.CheckFenced(m.Node) == nil }
	if old.group.Status().Leader != 0 && old.state.Desc.Members.Quorum(notFenced) {
		return nil, fmt.Errorf("%w: %v has a leader and a majority", api.ErrRefused, rec.Source)
	}
	return old, nil
}

// checkSpans refuses new ranges whose keys are not the source's, or are another replica's.
func (rec *Recovery) checkSpans(x *index, old *replica) error {
	isOther := func(r *replica) bool { return r != nil && r != old }
	for _, desc := range rec.Ranges {
		taken := isOther(x.byID[desc.ID]) || slices.ContainsFunc(x.overlapping(desc), isOther) || x.isReserved(desc)
		if taken || (old != nil && !old.state.Desc.Span.Covers(desc.Span)) {
			return fmt.Errorf("%w: the keys in %v are not as planned", ranges.ErrStale, desc.Span)
		}
	}
	return nil
}
