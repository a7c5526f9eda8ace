package ranges

import (
	"bytes"
	"slices"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/store"
)

// Erasure is a range tombstone: it hides the versions in Span that are stamped below
// Stamp. Each is a record of its own, stored by its first key, and lies within one range.
type Erasure struct {
	Span  kv.Span
	Stamp kv.Timestamp
}

func (e Erasure) key() []byte { return store.ErasureKey(e.Span.Start, e.Stamp) }

func (e Erasure) save(b store.Setter) {
	b.Set(e.key(), e.Stamp.Append(wire.AppendBytes(nil, e.Span.Start)), e.Span.End)
}

// Erasures indexes a range's erasures in memory. It is never changed in place, so any
// task may read it. The zero value has none.
//
// It is a row of complete binary trees, whose leaves are the erasures in the order of
// their stamps. Two trees of one size are joined, as in a binary counter, so both
// adding and finding take polylogarithmic time, however the spans nest or overlap.
type Erasures struct {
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

func newErasures(list []Erasure) (es Erasures) {
	slices.SortStableFunc(list, func(a, b Erasure) int { return a.Stamp.Compare(b.Stamp) })
	for _, e := range list {
		es = es.with(e)
	}
	return es
}

// Len returns how many erasures there are.
func (es Erasures) Len() int { return es.count }

// with adds an erasure that is stamped no lower than any other.
func (es Erasures) with(e Erasure) Erasures {
	kept := es.trees
	tree := &erasureTree{keys: kv.Spans{e.Span}, oldest: e.Stamp, newest: e.Stamp}
	for carry := es.count; carry&1 == 1; carry >>= 1 {
		older := kept[len(kept)-1]
		kept = kept[:len(kept)-1]
		tree = &erasureTree{kv.Union(older.keys, tree.keys), older.oldest, tree.newest, older, tree}
	}
	size := len(e.Span.Start) + len(e.Span.End) + erasureOverhead
	return Erasures{append(slices.Clip(kept), tree), es.count + 1, es.bytes + size}
}

// list returns the erasures, oldest first.
func (es Erasures) list() []Erasure {
	list := make([]Erasure, 0, es.count)
	for _, tree := range es.trees {
		list = tree.appendTo(list)
	}
	return list
}

func (t *erasureTree) appendTo(list []Erasure) []Erasure {
	if t.older == nil {
		return append(list, Erasure{t.keys[0], t.newest})
	}
	return t.newer.appendTo(t.older.appendTo(list))
}

// find returns the leaf of the newest erasure stamped in (after, through] whose keys match.
func (es Erasures) find(after, through kv.Timestamp, match func(kv.Spans) bool) *erasureTree {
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
func (es Erasures) last(key []byte, at kv.Timestamp) kv.Timestamp {
	if leaf := es.find(kv.Timestamp{}, at, func(keys kv.Spans) bool { return keys.Contains(key) }); leaf != nil {
		return leaf.newest
	}
	return kv.Timestamp{}
}

// between returns a key of span that was erased in (after, through], if any was.
func (es Erasures) between(span kv.Span, after, through kv.Timestamp) []byte {
	if leaf := es.find(after, through, func(keys kv.Spans) bool { return keys.Overlaps(span) }); leaf != nil {
		return leaf.keys[0].Intersect(span).Start
	}
	return nil
}

// join returns the erasures of two neighbouring ranges together.
func (es Erasures) join(other Erasures) Erasures {
	return newErasures(append(es.list(), other.list()...))
}

// keep returns the parts of the erasures that lie in span and are above a timestamp.
func (es Erasures) keep(span kv.Span, above kv.Timestamp) (kept Erasures) {
	for _, e := range es.list() {
		if above.Less(e.Stamp) && e.Span.Overlaps(span) {
			kept = kept.with(Erasure{e.Span.Intersect(span), e.Stamp})
		}
	}
	return kept
}

// replace deletes the records of the erasures, and stores those of others.
func (es Erasures) replace(b store.Batch, others ...Erasures) {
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
	var list []Erasure
	for key, value := range v.All(store.ErasureExtent(s.Desc.Span)) {
		r := wire.NewReader(bytes.Clone(value))
		start, stamp, end := r.Bytes(), kv.ReadTimestamp(r), r.Rest()
		list = append(list, Erasure{kv.Span{Start: start, End: end}, stamp})
		v.Fail(key, r.Err())
	}
	s.Erasures = newErasures(list)
}

// Upgrade gives records of their own to the erasures that format 1 kept in the shapes of
// replicas. It must run before any replica is loaded. After a crash it runs again.
func Upgrade(e store.Engine) error {
	var shapes []Shape
	v := store.NewView(e)
	for _, id := range v.Replicas() {
		// The keys of a replica that a merge has absorbed are its neighbour's.
		if shape, ok := LoadShape(v, id); ok && shape.Format1Erasures != nil && Tombstone(v, id) != Gone {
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
