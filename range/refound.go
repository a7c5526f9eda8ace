package ranges

import (
	"errors"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// An engine that has been salvaged may lack any of its records, so no replica's log, vote
// or state can be trusted to agree with another's. Its versions, locks and erasures each
// stand alone, and become the data of a new cluster of one node.

// Rebootstrap is Found on an engine that holds what is left of a node's replicas. It keeps their
// data, their bounds and the settings, and clears all else, the node's own records included.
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
		if err := applyLog(e, id); err != nil {
			return nil, err
		}
	}

	var (
		old     System
		members = kv.Members{{Replica: 1, Node: first.Address.Node}}
	)
	v = store.NewView(e)
	old.load(v)
	states := survivingRanges(v, ids, members)
	if err := v.Close(); err != nil {
		return nil, err
	}
	fresh := kv.OracleTS(old.counters[Timestamps])
	for i := range states {
		fresh = max(fresh, states[i].MaxWriteTS.Oracle)
	}
	fresh++

	for _, extent := range append(store.MetadataExtents(), store.RangeTombstoneExtent(kv.Span{})) {
		b.Clear(extent)
	}
	foundSystem(b, first, states[0].Desc, old.settings)
	store.Save(b, counterKey(RangeIDs), &states[len(states)-1].Desc.ID)
	store.Save(b, counterKey(Timestamps), &fresh)
	for i := range states {
		s := &states[i]
		s.MaxWriteTS, s.GCThreshold, s.MinStartTS = fresh.Timestamp(), AgeMark{fresh.Timestamp(), fresh}, fresh
		s.save(b)
		RangeTombstones{}.replace(b, s.RangeTombstones)
		store.Save(b, store.SystemKey(pieceRecord, s.Desc.Span.Start), s.Desc)
	}
	system = &kv.Descriptor{ID: kv.SystemRange, Generation: 1, Members: members, NextReplica: 2}
	s := State{Metadata: Metadata{Desc: system}, AppliedState: AppliedState{Applied: multiraft.InitialPosition}}
	s.save(b)
	return system, nil
}

// applyLog applies what is left of a user range's log, closing any gaps. The last acknowledged
// writes may be nowhere else, since followers apply late and applying is not synced.
func applyLog(e store.Engine, id kv.RangeID) error {
	var tail []multiraft.Entry
	v := store.NewView(e)
	s, ok := Load(v, id)
	if ok && id != kv.SystemRange && MinReplicaID(v, id) != Gone {
		last := s.Applied
		for entry := range v.Entries(id, last.Index+1) {
			if changesMembers := entry.Type != 0; changesMembers || entry.Term < last.Term {
				break
			}
			last = kv.Position{Index: last.Index + 1, Term: entry.Term}
			tail = append(tail, multiraft.Entry{Position: last, Data: slices.Clone(entry.Data)})
		}
	}
	if err := v.Close(); err != nil && !errors.Is(err, wire.ErrMalformed) { // as is a state with no progress
		return err
	}
	return CatchUp(e, 0, id, tail)
}

// survivingRanges cuts all keys into ranges, wherever a replica began or ended. Each state's
// Stamp has the highest tick in its range.
func survivingRanges(v *store.View, ids []kv.RangeID, members kv.Members) (states []State) {
	manual := map[string]bool{"": false} // by cut
	for _, id := range ids {
		if shape, ok := LoadMetadata(v, id); ok && id != kv.SystemRange && MinReplicaID(v, id) != Gone {
			start, end := string(shape.Desc.Span.Start), string(shape.Desc.Span.End)
			manual[start] = shape.Desc.Manual
			if _, known := manual[end]; !known {
				manual[end] = false
			}
		}
	}
	whole := State{Metadata: Metadata{Desc: &kv.Descriptor{ID: kv.SystemRange + 1}}}
	whole.loadErasures(v)
	cuts := append(slices.Sorted(maps.Keys(manual)), "")
	for i, start := range cuts[:len(cuts)-1] {
		span := kv.Span{Start: []byte(start), End: []byte(cuts[i+1])}
		desc := &kv.Descriptor{ID: kv.SystemRange + 1 + kv.RangeID(i), Generation: 1, Span: span, Members: members, NextReplica: 2, Manual: manual[start]}
		s := State{Metadata: Metadata{Desc: desc}, AppliedState: AppliedState{Applied: multiraft.InitialPosition}, RangeTombstones: whole.RangeTombstones.keep(span, kv.Timestamp{})}
		s.loadLocks(v)
		for _, ver := range v.VersionInfos(span) {
			s.Bytes += ver.Size
			s.MaxWriteTS = s.MaxWriteTS.Max(ver.TS)
		}
		s.GarbageBytes = s.Bytes // until a sweep has counted
		for lock := range s.Locks.Within(span) {
			s.MaxWriteTS = s.MaxWriteTS.Max(lock.TS).Max(lock.CommitTS.Timestamp())
		}
		for _, erasure := range s.RangeTombstones.list() {
			s.MaxWriteTS = s.MaxWriteTS.Max(erasure.TS)
		}
		states = append(states, s)
	}
	return states
}
