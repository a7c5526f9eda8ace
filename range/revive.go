package ranges

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/rowcache"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// A replica whose majority is gone for good is revived outside any log, once stopped:
//
//  1. It applies the rest of its log. A follower hears of a commit only later, so that
//     is where the last acknowledged writes are.
//  2. One batch replaces it with new groups of one replica each, which keep its data.
//
// A crash in between leaves a replica that is only further on. The new descriptors are
// far ahead in generation, so they displace whatever else is left of the old range.

// rangeIDLeap passes the IDs of ranges that no survivor has heard of.
const rangeIDLeap = 1_000_000

// CatchUp applies a stopped replica's entries, up to any that would change its shape:
// the nodes that it shared that change with are gone.
func CatchUp(e store.Engine, node kv.NodeID, id kv.RangeID, tail []multiraft.Entry) error {
	for i, entry := range tail {
		if len(entry.Data) == 0 {
			continue
		}
		if k := kind(entry.Data[0]); k == kindChecksum {
			tail[i].Data = nil
		} else if !k.holdsWrites() && k != kindCollect && k < kindRegister {
			tail = tail[:i]
			break
		}
	}
	if len(tail) == 0 {
		return nil
	}
	rows, err := rowcache.New(0) // the node's own hides whatever it has from before a replica starts
	if err != nil {
		return err
	}
	defer rows.Close()
	_, err = NewMachine(e, rows, node).Apply([]multiraft.Committed{{Group: id, Entries: tail}})
	return err
}

// UnsafeRecover starts user ranges, in order, on the data of a source that covers them, or on
// none. Whoever read or wrote before the fresh tick may have seen what is lost, so it is
// as if all history up to there had been collected.
func UnsafeRecover(e store.Engine, source *kv.Descriptor, descs []*kv.Descriptor, fresh kv.OracleTS) (states []State, err error) {
	v := store.NewView(e)
	var (
		old      State
		erasures []RangeTombstones
	)
	if source != nil {
		old, _ = Load(v, source.ID)
	}
	for _, desc := range descs {
		s := State{
			RangeTombstones: old.RangeTombstones.keep(desc.Span, kv.Timestamp{}),
			Metadata:        Metadata{Desc: desc, GCThreshold: AgeMark{fresh.Timestamp(), fresh}, MinStartTS: fresh, SizeEstimated: old.SizeEstimated},
			AppliedState:    AppliedState{Applied: multiraft.InitialPosition, Bytes: old.Bytes, GarbageBytes: old.GarbageBytes, MaxWriteTS: fresh.Timestamp()},
		}
		if source != nil && !desc.Span.Covers(source.Span) {
			s.Bytes = Measure(v, desc.Span)
			s.GarbageBytes = min(s.GarbageBytes, s.Bytes)
		}
		if old.Merge != nil && bytes.Equal(desc.Span.End, source.Span.End) { // its neighbour may need a Thaw
			s.Merge = &Merge{Right: old.Merge.Right, Aborted: true}
		}
		s.loadLocks(v)
		states, erasures = append(states, s), append(erasures, s.RangeTombstones)
	}
	if err := v.Close(); err != nil {
		return nil, err
	}
	b := e.NewBatch()
	if source != nil {
		self, _ := source.Members.On(descs[0].Members[0].Node)
		b.Clear(store.ReplicaExtent(source.ID))
		store.Save(b, store.ReplicaTombstoneKey(source.ID), new(self.Replica+1))
		clearAllBut(b, source.Span, descs)
	}
	old.RangeTombstones.replace(b, erasures...)
	for i := range states {
		states[i].save(b)
	}
	return states, b.Commit(true)
}

// clearAllBut deletes the keys of span that none of the ranges holds.
func clearAllBut(b store.Batch, span kv.Span, descs []*kv.Descriptor) {
	drop := func(start, end []byte) {
		if !bytes.Equal(start, end) {
			for _, extent := range spanExtents(kv.Span{Start: start, End: end}) {
				b.Clear(extent)
			}
		}
	}
	from := span.Start
	for _, desc := range descs {
		drop(from, desc.Span.Start)
		from = desc.Span.End
	}
	drop(from, span.End)
}

// UnsafeRecoverSystem starts the system range on whatever this node has of it. If that is
// nothing, it begins with the given settings.
func UnsafeRecoverSystem(e store.Engine, desc *kv.Descriptor, q *api.UnsafeRecoverRequest, settings map[string]string) (State, error) {
	var sys System
	v := store.NewView(e)
	sys.load(v)
	if err := v.Close(); err != nil {
		return State{}, fmt.Errorf("reading the system range: %w", err)
	}
	b := e.NewBatch()
	b.Clear(store.ReplicaExtent(kv.SystemRange))
	store.Save(b, store.ReplicaTombstoneKey(kv.SystemRange), &desc.Members[0].Replica)
	if q.Source == nil {
		// The directory needs a descriptor for every key, and any other displaces this one.
		store.Save(b, store.SystemKey(pieceRecord, nil), &kv.Descriptor{ID: kv.SystemRange + 1, Members: desc.Members})
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			store.Save(b, store.SystemKey(settingRecord, []byte(name)), new(settings[name]))
		}
	}
	for i, record := range q.Nodes {
		if i < len(sys.nodes) && record.Membership == kv.Active {
			record.Membership = sys.nodes[i].Membership
		} else if i < len(sys.nodes) {
			record = sys.nodes[i]
			record.Membership = kv.Removed
		}
		store.Save(b, nodeKey(record.Address.Node), &record)
	}
	// The generation leaps with every recovery, so the ticks do even if none was stored since the last.
	ticks := max(sys.counters[Timestamps], uint64(q.LastTS)) + uint64(desc.Generation)<<8
	store.Save(b, counterKey(Timestamps), &ticks)
	store.Save(b, counterKey(RangeIDs), new(max(sys.counters[RangeIDs], uint64(q.LastRange))+rangeIDLeap))
	s := State{Metadata: Metadata{Desc: desc}, AppliedState: AppliedState{Applied: multiraft.InitialPosition}}
	s.save(b)
	return s, b.Commit(true)
}
