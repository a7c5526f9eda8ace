package replicastore

import (
	"bytes"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// Unsafe recovery restarts a range whose majority is gone for good. It works on a surviving
// replica that has been stopped, outside any log:
//
//  1. CatchUp applies the rest of the replica's log, committed or not. A follower hears of a
//     commit late, so that is where the last acknowledged writes are.
//  2. One batch replaces the replica with new groups of one replica each, which keep its data.
//
// A crash in between leaves a replica that has only applied more. The new descriptors are
// far ahead in generation, so they displace whatever else is left of the old range.

// CatchUp applies entries to a stopped replica. It stops before any step of a split, a merge
// or a change of members, because the nodes that would share that change are gone.
func CatchUp(e store.Engine, node kv.NodeID, id kv.RangeID, tail []multiraft.Entry) error {
	for i, entry := range tail {
		kind := raftcmd.KindOf(entry.Data)
		if kind.Reconfigures() {
			tail = tail[:i]
			break
		}
		if kind == raftcmd.Checksum {
			tail[i].Data = nil // nobody would close its view
		}
	}
	if len(tail) == 0 {
		return nil
	}
	// The node's own row cache need not be updated: a replica that starts takes a new generation.
	rows, err := rowcache.New(0)
	if err != nil {
		return err
	}
	defer rows.Close()
	_, err = apply.NewMachine(e, rows, node).Apply([]multiraft.Committed{{Group: id, Entries: tail}})
	return err
}

// UnsafeRecover creates the user ranges descs, which are in key order, and returns their
// states. They take over the data of source, which covers them, and replace it. With a nil
// source they are empty. fresh is a timestamp from after the loss.
func UnsafeRecover(e store.Engine, source *kv.Descriptor, descs []*kv.Descriptor, fresh kv.OracleTS) (states []ranges.State, err error) {
	v := store.NewView(e)
	var old ranges.State
	if source != nil {
		old, _ = ranges.Load(v, source.ID)
	}
	for _, desc := range descs {
		s := ranges.NewState(desc)
		forgetHistory(&s, fresh)
		s.SetLocks(mvcc.LoadLocks(v, desc.Span))
		s.RangeTombstones = old.RangeTombstones.Clip(desc.Span)
		s.SizeEstimated = old.SizeEstimated
		s.Bytes = old.Bytes
		s.GarbageBytes = old.GarbageBytes
		if source != nil && !desc.Span.Covers(source.Span) {
			s.Bytes = mvcc.Measure(v, desc.Span)
			s.GarbageBytes = min(s.GarbageBytes, s.Bytes)
		}
		if old.Merge != nil && bytes.Equal(desc.Span.End, source.Span.End) {
			// The right neighbour may be frozen. This makes the new leader unfreeze it.
			s.Merge = &ranges.Merge{Right: old.Merge.Right, Aborted: true}
		}
		states = append(states, s)
	}
	if err := v.Close(); err != nil {
		return nil, err
	}

	b := e.NewBatch()
	if source != nil {
		self, _ := source.Members.On(descs[0].Members[0].Node)
		b.Clear(store.ReplicaExtent(source.ID))
		ranges.SetMinReplicaID(b, source.ID, self.Replica+1)
		clearGaps(b, source.Span, descs)
	}
	old.RangeTombstones.Delete(b)
	for i := range states {
		states[i].RangeTombstones.Save(b)
		states[i].Save(b)
	}
	return states, b.Commit(true)
}

// forgetHistory makes a range refuse every read and transaction from before fresh, as if all
// history up to there had been collected. They may have seen writes that are now lost.
func forgetHistory(s *ranges.State, fresh kv.OracleTS) {
	s.MaxWriteTS = fresh.Timestamp()
	s.GCThreshold = ranges.AgeMark{MaxWriteTS: fresh.Timestamp(), OracleTS: fresh}
	s.MinStartTS = fresh
}

// clearGaps deletes the keys of span that none of the ranges holds.
func clearGaps(b store.Batch, span kv.Span, descs []*kv.Descriptor) {
	clearGap := func(start, end []byte) {
		if !bytes.Equal(start, end) {
			ranges.ClearSpan(b, kv.Span{Start: start, End: end})
		}
	}
	from := span.Start
	for _, desc := range descs {
		clearGap(from, desc.Span.Start)
		from = desc.Span.End
	}
	clearGap(from, span.End)
}

// UnsafeRecoverSystem creates the system range, as desc, on whatever this node has of it.
// If that is nothing, it begins with the given settings.
func UnsafeRecoverSystem(e store.Engine, desc *kv.Descriptor, q *api.UnsafeRecoverRequest, settings map[string]string) (ranges.State, error) {
	var system sysrange.State
	v := store.NewView(e)
	system.Load(v)
	if err := v.Close(); err != nil {
		return ranges.State{}, fmt.Errorf("reading the system range: %w", err)
	}
	b := e.NewBatch()
	b.Clear(store.ReplicaExtent(kv.SystemRange))
	ranges.SetMinReplicaID(b, kv.SystemRange, desc.Members[0].Replica)
	system.UnsafeRecover(b, desc, q, settings)
	s := ranges.NewState(desc)
	s.Save(b)
	return s, b.Commit(true)
}
