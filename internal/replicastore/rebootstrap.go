package replicastore

import (
	"errors"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// An engine that `shardd salvage` has rebuilt may lack any of its records, so no replica's
// log, vote or state can be trusted to agree with another's. Each version, lock and range
// tombstone is valid by itself, though, and they become the data of a new cluster of one node.

// Rebootstrap is Bootstrap on an engine that holds what is left of a node's replicas. It keeps
// their data, their bounds and the settings, and clears all else, including the node's own
// records. The caller commits b. It returns the system range's descriptor.
func Rebootstrap(e store.Engine, b store.Batch, first kv.NodeRecord) (system *kv.Descriptor, err error) {
	if err := Upgrade(e); err != nil {
		return nil, err
	}
	v := store.NewView(e)
	ids := v.Replicas()
	if err := v.Close(); err != nil {
		return nil, err
	}
	for _, id := range ids {
		if err := applyRemainingLog(e, id); err != nil {
			return nil, err
		}
	}

	var oldSystem sysrange.State
	v = store.NewView(e)
	oldSystem.Load(v)
	descs := survivingRanges(v, ids, first.Address.Node)
	states := rebuildStates(v, descs)
	if err := v.Close(); err != nil {
		return nil, err
	}
	highest := kv.OracleTS(oldSystem.Allocated(sysrange.Timestamps))
	for i := range states {
		highest = max(highest, states[i].MaxWriteTS.Oracle)
	}
	fresh := highest + 1

	for _, extent := range store.MetadataExtents() {
		b.Clear(extent)
	}
	b.Clear(store.RangeTombstoneExtent(kv.Span{}))
	oldSystem.Rebootstrap(b, first, descs, fresh)
	for i := range states {
		s := &states[i]
		forgetHistory(s, fresh)
		s.Save(b)
		s.RangeTombstones.Save(b)
	}
	return createRange(b, kv.SystemRange, first.Address.Node), nil
}

// applyRemainingLog applies what is left of a user range's log, renumbering entries to close
// any gaps. The last acknowledged writes may be nowhere else, since followers apply late and
// applying is not synced.
func applyRemainingLog(e store.Engine, id kv.RangeID) error {
	var tail []multiraft.Entry
	v := store.NewView(e)
	s, ok := ranges.Load(v, id)
	if ok && id != kv.SystemRange && !absorbed(v, id) {
		last := s.Applied
		for entry := range v.Entries(id, last.Index+1) {
			changesMembers := entry.Type != 0
			if changesMembers || entry.Term < last.Term {
				break
			}
			last = kv.Position{Index: last.Index + 1, Term: entry.Term}
			tail = append(tail, multiraft.Entry{Position: last, Data: slices.Clone(entry.Data)})
		}
	}
	// A replica that has lost its applied state reads as malformed. Its log is skipped.
	if err := v.Close(); err != nil && !errors.Is(err, wire.ErrMalformed) {
		return err
	}
	return CatchUp(e, 0, id, tail)
}

// survivingRanges divides all keys into new ranges on one node, with a boundary wherever one
// of the old replicas began or ended.
func survivingRanges(v *store.View, ids []kv.RangeID, node kv.NodeID) (descs []*kv.Descriptor) {
	// The empty key is both the first start and the last end.
	manualByBoundary := map[string]bool{"": false}
	for _, id := range ids {
		m, ok := ranges.LoadMetadata(v, id)
		if !ok || id == kv.SystemRange || absorbed(v, id) {
			continue
		}
		manualByBoundary[string(m.Desc.Span.Start)] = m.Desc.Manual
		end := string(m.Desc.Span.End)
		if _, known := manualByBoundary[end]; !known {
			manualByBoundary[end] = false
		}
	}
	starts := slices.Sorted(maps.Keys(manualByBoundary))
	for i, start := range starts {
		end := ""
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		desc := firstDescriptor(firstUserRange+kv.RangeID(i), node)
		desc.Span = kv.Span{Start: []byte(start), End: []byte(end)}
		desc.Manual = manualByBoundary[start]
		descs = append(descs, desc)
	}
	return descs
}

// rebuildStates derives the state of each range from the data in its span.
func rebuildStates(v *store.View, descs []*kv.Descriptor) (states []ranges.State) {
	tombstones := mvcc.LoadRangeTombstones(v, kv.Span{})
	for _, desc := range descs {
		s := ranges.NewState(desc)
		s.RangeTombstones = tombstones.Clip(desc.Span)
		s.SetLocks(mvcc.LoadLocks(v, desc.Span))
		for _, ver := range v.VersionInfos(desc.Span) {
			s.Bytes += ver.Size
			s.MaxWriteTS = s.MaxWriteTS.Max(ver.TS)
		}
		s.GarbageBytes = s.Bytes // until a GC pass has counted it
		for lock := range s.Locks.Within(desc.Span) {
			s.MaxWriteTS = s.MaxWriteTS.Max(lock.TS).Max(lock.CommitTS)
		}
		for _, tombstone := range s.RangeTombstones.List() {
			s.MaxWriteTS = s.MaxWriteTS.Max(tombstone.TS)
		}
		states = append(states, s)
	}
	return states
}
