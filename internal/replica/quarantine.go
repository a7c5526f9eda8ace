package replica

import (
	"errors"
	"log/slog"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// A replica that differs from a majority is rebuilt where it is, with no change of members:
//
//  1. Its group is withdrawn, so it neither serves, votes, leads nor sends snapshots.
//  2. It is marked on disk, and so withdraws again at every start.
//  3. It wakes the other members, which find it missing and offer snapshots.
//  4. One that covers its log replaces its data and the mark in one ingestion, and keeps
//     its term and vote.
//
// Its data stays until then, as the last resort of an unsafe recovery.

// quarantine is the state of such a replica.
type quarantine struct {
	group *multiraft.Withdrawn
	phase quarantinePhase
	// onMarked is a removal of the replica that waits for the mark to be written.
	onMarked func()
}

type quarantinePhase uint8

const (
	writingMark quarantinePhase = iota
	awaitingSnapshot
	installingSnapshot
)

// afterMark calls f once the mark is on disk, which may be at once.
func (q *quarantine) afterMark(f func()) {
	if q.phase == writingMark {
		q.onMarked = f
	} else {
		f()
	}
}

// askForSnapshot is step 3. It reports whether the replica is at that step.
func (q *quarantine) askForSnapshot() bool {
	if q.phase == awaitingSnapshot {
		q.group.WakeOthers()
	}
	return q.phase == awaitingSnapshot
}

// checkRebuild says why a snapshot cannot rebuild a quarantined replica, if it cannot.
func (r *replica) checkRebuild(snapshot *ranges.State) error {
	switch q := r.quarantine; {
	case r.removing || q.phase != awaitingSnapshot:
		return errors.New("the replica is busy")
	case !q.group.CoveredBy(snapshot.Applied):
		return errors.New("the snapshot lacks entries that the replica has acknowledged")
	case r.state.FrozenAs(snapshot.Desc):
		return errors.New("the replica's keys may be its neighbour's by now")
	default:
		return nil
	}
}

// quarantine is steps 1 and 2, after which it calls done. A replica that has become its
// range's only voter stays as it is, since nothing could rebuild it.
func (t *table) quarantine(r *replica, done func()) {
	onlyVoter := r.state.Desc.Members.Quorum(func(m kv.Member) bool { return m.Replica == r.self })
	if r.removing || r.quarantine != nil || onlyVoter {
		done()
		return
	}
	q := &quarantine{}
	r.quarantine = q
	t.activity.markChanged(&r.member)
	q.group = r.group.Withdraw(func() {
		t.exec.writeThen(func() error { return replicastore.Quarantine(t.engine, r.id, r.self) }, func() {
			t.tracer.Emit(slog.LevelWarn, events.Trace{Step: events.ReplicaQuarantined, Range: r.id, Replica: r.self})
			q.phase = awaitingSnapshot
			if q.onMarked != nil {
				q.onMarked()
			}
			done()
		})
	})
}

// quarantineCompared quarantines the replica whose digest a comparison found wrong, if it
// is still here. It tells done of the other ranges here that now hold any of its keys.
func (t *table) quarantineCompared(compared api.ChecksumStarted, done func(successors []*kv.Descriptor)) {
	finish := func() {
		var successors []*kv.Descriptor
		for _, other := range t.index.overlapping(compared.Desc) {
			successors = append(successors, other.state.Desc)
		}
		done(successors)
	}
	r := t.index.byID[compared.Desc.ID]
	if r == nil {
		finish()
		return
	}
	if d := r.digests.at(compared.Index); d == nil || d.predatesRebuild {
		finish()
		return
	}
	t.quarantine(r, finish)
}

// restartRebuilt ends step 4, once the snapshot has been installed.
func (t *table) restartRebuilt(old *replica, in *replicastore.Incoming) error {
	t.engine.Reclaim(store.UserExtent(old.state.Desc.Span), old.state.Bytes)
	t.forget(old)
	t.removeAbsorbed(in.Absorbed)
	r, err := t.start(in.State)
	if err != nil {
		return err
	}
	r.digests = old.digests // a check may still be collecting them
	for _, d := range r.digests {
		d.predatesRebuild = true
	}
	t.tracer.Info(events.ReplicaRebuilt, r.id, slog.Uint64("index", uint64(in.Applied.Index)), slog.Int64("bytes", in.Bytes))
	return nil
}
