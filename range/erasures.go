package ranges

import (
	"bytes"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// RangeTombstone is a range tombstone: it hides the versions in Span that are stamped below
// Stamp. Each is a record of its own, stored by its first key, and lies within one range.
type RangeTombstone struct {
	Span kv.Span
	TS   kv.Timestamp
}

func (e RangeTombstone) key() []byte { return store.RangeTombstoneKey(e.Span.Start, e.TS) }

func (e RangeTombstone) save(b store.Setter) {
	b.Set(e.key(), e.TS.Append(wire.AppendBytes(nil, e.Span.Start)), e.Span.End)
}

// RangeTombstones indexes a range's erasures in memory. It is never changed in place, so any
// task may read it. The zero value has none.
//
// It is a row of complete binary trees, whose leaves are the erasures in the order of
// their stamps. Two trees of one size are joined, as in a binary counter, so both
// adding and finding take polylogarithmic time, however the spans nest or overlap.
type RangeTombstones struct {
	trees []*erasureTree
	count int
	// bytes is the size of their bounds, with erasureOverhead for each.
	bytes int
}

const erasureOverhead = 32

type erasureTree struct {
	// keys is the union of the leaves' spans.
	keys           kv.Spans
	oldest, newest kv.Timestamp
	// A leaf has no children.
	older, newer *erasureTree
}

func newErasures(list []RangeTombstone) (es RangeTombstones) {
	slices.SortStableFunc(list, func(a, b RangeTombstone) int { return a.TS.Compare(b.TS) })
	for _, e := range list {
		es = es.with(e)
	}
	return es
}

// Len returns how many erasures there are.
func (es RangeTombstones) Len() int { return es.count }

// with adds an erasure that is stamped no lower than any other.
func (es RangeTombstones) with(e RangeTombstone) RangeTombstones {
	kept := es.trees
	tree := &erasureTree{keys: kv.Spans{e.Span}, oldest: e.TS, newest: e.TS}
	for carry := es.count; carry&1 == 1; carry >>= 1 {
		older := kept[len(kept)-1]
		kept = kept[:len(kept)-1]
		tree = &erasureTree{kv.Union(older.keys, tree.keys), older.oldest, tree.newest, older, tree}
	}
	size := len(e.Span.Start) + len(e.Span.End) + erasureOverhead
	return RangeTombstones{append(slices.Clip(kept), tree), es.count + 1, es.bytes + size}
}

// list returns the erasures, oldest first.
func (es RangeTombstones) list() []RangeTombstone {
	list := make([]RangeTombstone, 0, es.count)
	for _, tree := range es.trees {
		list = tree.appendTo(list)
	}
	return list
}

func (t *erasureTree) appendTo(list []RangeTombstone) []RangeTombstone {
	if t.older == nil {
		return append(list, RangeTombstone{t.keys[0], t.newest})
	}
	return t.newer.appendTo(t.older.appendTo(list))
}

// find returns the leaf of the newest erasure stamped in (after, through] whose keys match.
func (es RangeTombstones) find(after, through kv.Timestamp, match func(kv.Spans) bool) *erasureTree {
	for _, tree := range slices.Backward(es.trees) {
		if leaf := tree.find(after, through, match); leaf != nil {
			return leaf
		}
	}
	return nil
}

func (t *erasureTree) find(after, through kv.Timestamp, match func(kv.Spans) bool) *erasureTree {
	if !after.Less(t.newest) || through.Less(t.oldest) || !match(t.keys) {
		return nil
	}
	if t.older == nil {
		return t
	}
	if leaf := t.newer.find(after, through, match); leaf != nil {
		return leaf
	}
	return t.older.find(after, through, match)
}

// last returns when key was last erased, up to a timestamp, or zero.
func (es RangeTombstones) last(key []byte, at kv.Timestamp) kv.Timestamp {
	if leaf := es.find(kv.Timestamp{}, at, func(keys kv.Spans) bool { return keys.Contains(key) }); leaf != nil {
		return leaf.newest
	}
	return kv.Timestamp{}
}

// between returns a key of span that was erased in (after, through], if any was.
func (es RangeTombstones) between(span kv.Span, after, through kv.Timestamp) []byte {
	if leaf := es.find(after, through, func(keys kv.Spans) bool { return keys.Overlaps(span) }); leaf != nil {
		return leaf.keys[0].Intersect(span).Start
	}
	return nil
}

// join returns the erasures of two neighbouring ranges together.
func (es RangeTombstones) join(other RangeTombstones) RangeTombstones {
	return newErasures(append(es.list(), other.list()...))
}

// keep returns the parts of the erasures that lie in span and are above a timestamp.
func (es RangeTombstones) keep(span kv.Span, above kv.Timestamp) (kept RangeTombstones) {
	for _, e := range es.list() {
		if above.Less(e.TS) && e.Span.Overlaps(span) {
			kept = kept.with(RangeTombstone{e.Span.Intersect(span), e.TS})
		}
	}
	return kept
}

// replace deletes the records of the erasures, and stores those of others.
func (es RangeTombstones) replace(b store.Batch, others ...RangeTombstones) {
	for _, e := range es.list() {
		b.Delete(e.key())
	}
	for _, other := range others {
		for _, e := range other.list() {
			e.save(b)
		}
	}
}

// loadErasures replaces the erasures with those stored for the range's span.
func (s *State) loadErasures(v *store.View) {
	if s.Desc.ID == kv.SystemRange {
		return
	}
	var list []RangeTombstone
	for key, value := range v.All(store.RangeTombstoneExtent(s.Desc.Span)) {
		r := wire.NewReader(bytes.Clone(value))
		start, stamp, end := r.Bytes(), kv.ReadTimestamp(r), r.Rest()
		list = append(list, RangeTombstone{kv.Span{Start: start, End: end}, stamp})
		v.Fail(key, r.Err())
	}
	s.RangeTombstones = newErasures(list)
}

// Upgrade gives records of their own to the erasures that format 1 kept in the shapes of
// replicas. It must run before any replica is loaded. After a crash it runs again.
func Upgrade(e store.Engine) error {
	var shapes []Metadata
	v := store.NewView(e)
	for _, id := range v.Replicas() {
		// The keys of a replica that a merge has absorbed are its neighbour's.
		if shape, ok := LoadMetadata(v, id); ok && shape.Format1Erasures != nil && MinReplicaID(v, id) != Gone {
			shapes = append(shapes, shape)
		}
	}
	if err := v.Close(); err != nil || len(shapes) == 0 {
		return err
	}
	b := e.NewBatch()
	for _, shape := range shapes {
		for _, erasure := range shape.Format1Erasures {
			erasure.save(b)
		}
		shape.Format1Erasures = nil
		store.Save(b, store.StateKey(shape.Desc.ID), &shape)
	}
	return b.Commit(true)
}
