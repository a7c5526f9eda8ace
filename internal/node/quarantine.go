package node

import (
	"context"
	"errors"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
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
// Its data stays until then, as the last resort of a recovery.

var errQuarantined = errors.New("its replica differs from the others, and is waiting to be rebuilt")

// quarantine is the state of such a replica. It belongs to the loop.
type quarantine struct {
	group *multiraft.Withdrawn
	phase quarantinePhase
	// removal is a stop of the replica that waits for the mark to be written.
	removal func()
}

type quarantinePhase uint8

const (
	marking quarantinePhase = iota
	awaitingSnapshot
	installingSnapshot
)

// quarantine acts on a comparison that found this node's replica wrong.
func (s *server) quarantine(ctx context.Context, q api.ChecksumStarted) (none api.None, err error) {
	if q.Desc == nil {
		return none, malformed(errors.New("no range is named"))
	}
	t := s.table
	heirs, err := await(s.env, func(resolve func([]*kv.Descriptor, error)) {
		findHeirs := func() {
			var heirs []*kv.Descriptor
			for _, other := range t.overlapping(q.Desc) {
				heirs = append(heirs, other.state.Desc)
			}
			resolve(heirs, nil)
		}
		if r := t.byID[q.Desc.ID]; r != nil && r.digests.at(q.Index) != nil && r.digests.at(q.Index).of == r {
			t.quarantine(r, findHeirs)
		} else {
			findHeirs()
		}
	})
	// A split or a merge since the comparison may have passed the wrong keys on.
	for _, heir := range heirs {
		_, _ = invokeAt(ctx, s.env, heir.Span.Start, api.Checksum, api.None{}) // or its turn will come
	}
	return none, err
}

// quarantine withdraws a replica, and calls done once that is durable. One that has
// become its range's only voter stays, since nothing could rebuild it.
func (t *table) quarantine(r *replica, done func()) {
	members := r.state.Desc.Members
	alone := members.Quorum(func(m kv.Member) bool { return m.Replica == r.self })
	if r.leaving || r.quarantine != nil || alone {
		done()
		return
	}
	q := &quarantine{}
	r.quarantine = q
	r.touch()
	q.group = r.group.Withdraw(func() {
		t.tasks.Go(func() {
			if t.fail(replicastore.Quarantine(t.engine, r.id, r.self)) {
				return
			}
			t.log.Warn("replica quarantined until it has been rebuilt", "range", r.id)
			t.host.Do(func() {
				q.phase = awaitingSnapshot
				if q.removal != nil {
					q.removal()
				}
				done()
			})
		})
	})
}

// stop is Group.Stop for a replica that may be in quarantine.
func (r *replica) stop(drained func()) {
	switch q := r.quarantine; {
	case q == nil:
		r.group.Stop(drained)
	case q.phase == marking:
		q.removal = drained
	default:
		drained()
	}
}

// rebuilding reports whether a snapshot is being written over the replica.
func (r *replica) rebuilding() bool {
	return r.quarantine != nil && r.quarantine.phase == installingSnapshot
}

// tendQuarantine keeps asking for a snapshot.
func (r *replica) tendQuarantine() {
	if q := r.quarantine; q != nil && q.phase == awaitingSnapshot && !r.leaving {
		q.group.WakeOthers()
		r.stir()
	}
}

// refuseRebuild says why a snapshot cannot rebuild a quarantined replica, if it cannot.
func (r *replica) refuseRebuild(s *ranges.State) error {
	switch q := r.quarantine; {
	case r.leaving || q.phase != awaitingSnapshot:
		return errors.New("the replica is busy")
	case !q.group.CoveredBy(s.Applied):
		return errors.New("the snapshot lacks entries that the replica has acknowledged")
	case r.state.FrozenAs(s.Desc):
		return errors.New("the replica's keys may be its neighbour's by now")
	default:
		return nil
	}
}

// rebuild waits while it replaces a quarantined replica with a staged snapshot.
func (t *table) rebuild(in *replicastore.Incoming, old *replica, snapshot *multiraft.Snapshot) error {
	q, err := onLoop(t.env, func() (*quarantine, error) {
		if err := old.refuseRebuild(&in.State); err != nil {
			return nil, err
		}
		old.quarantine.phase = installingSnapshot
		return old.quarantine, nil
	})
	if err != nil {
		return err
	}
	t.machine.Epoch.Begin() // forget ends it
	snapshot.Install = in.Install
	if err := q.group.Rebuild(snapshot); t.fail(err) {
		return err
	}
	_, err = onLoop(t.env, func() (none api.None, err error) {
		t.engine.Reclaim(store.UserExtent(old.state.Desc.Span), old.state.Bytes)
		t.forget(old)
		t.absorbed(in.Absorbed)
		r, err := t.start(in.State)
		if !t.fail(err) {
			r.digests = old.digests // a check may still be collecting them
			t.log.Info("replica rebuilt", "range", r.id, "index", in.Applied.Index, "bytes", in.Bytes)
		}
		return none, err
	})
	return err
}
