package mvcc

import (
	"bytes"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// RangeTombstone hides the versions in Span whose timestamps are below TS. Each is a
// record of its own, stored under its first key, and lies within one range.
type RangeTombstone struct {
	Span kv.Span
	TS   kv.Timestamp
}

func (t RangeTombstone) engineKey() []byte { return store.RangeTombstoneKey(t.Span.Start, t.TS) }

// Save stores the tombstone's record.
func (t RangeTombstone) Save(b store.Setter) {
	head := t.TS.Append(wire.AppendBytes(nil, t.Span.Start))
	b.Set(t.engineKey(), head, t.Span.End)
}

// RangeTombstones indexes a range's range tombstones in memory. It is never changed in
// place, so any goroutine may read it. The zero value has none.
//
// It is a row of complete binary trees, whose leaves are the tombstones in the order of
// their timestamps. Two trees of one size are joined, as in a binary counter, so both
// adding and finding take polylogarithmic time, however the spans nest or overlap.
type RangeTombstones struct {
	trees []*tombstoneTree // oldest and largest first
	count int
	bytes int
}

// tombstoneOverhead is what a tombstone counts for in Bytes, beyond its bounds.
const tombstoneOverhead = 32

type tombstoneTree struct {
	// keys is the union of the leaves' spans.
	keys kv.Spans
	// oldest and newest bound the leaves' timestamps.
	oldest, newest kv.Timestamp
	// older and newer are the children. A leaf has neither.
	older, newer *tombstoneTree
}

// LoadRangeTombstones reads the range tombstones that start in span.
func LoadRangeTombstones(v *store.View, span kv.Span) RangeTombstones {
	var list []RangeTombstone
	for key, value := range v.All(store.RangeTombstoneExtent(span)) {
		r := wire.NewReader(bytes.Clone(value))
		var t RangeTombstone
		t.Span.Start = r.Bytes()
		t.TS = kv.ReadTimestamp(r)
		t.Span.End = r.Rest()
		list = append(list, t)
		v.Fail(key, r.Err())
	}
	return indexTombstones(list)
}

func indexTombstones(list []RangeTombstone) (ts RangeTombstones) {
	slices.SortStableFunc(list, func(a, b RangeTombstone) int { return a.TS.Compare(b.TS) })
	for _, t := range list {
		ts = ts.With(t)
	}
	return ts
}

// Len returns how many tombstones there are.
func (ts RangeTombstones) Len() int { return ts.count }

// Bytes returns the size of the tombstones. Commands are refused by it, so every build
// must compute it alike.
func (ts RangeTombstones) Bytes() int { return ts.bytes }

// With returns the tombstones and one more, whose timestamp is no lower than any of theirs.
func (ts RangeTombstones) With(t RangeTombstone) RangeTombstones {
	kept := ts.trees
	tree := &tombstoneTree{keys: kv.Spans{t.Span}, oldest: t.TS, newest: t.TS}
	for carry := ts.count; carry&1 == 1; carry >>= 1 {
		older := kept[len(kept)-1]
		kept = kept[:len(kept)-1]
		tree = &tombstoneTree{
			keys:   kv.Union(older.keys, tree.keys),
			oldest: older.oldest,
			newest: tree.newest,
			older:  older,
			newer:  tree,
		}
	}
	return RangeTombstones{
		trees: append(slices.Clip(kept), tree),
		count: ts.count + 1,
		bytes: ts.bytes + len(t.Span.Start) + len(t.Span.End) + tombstoneOverhead,
	}
}

// List returns the tombstones, oldest first.
func (ts RangeTombstones) List() []RangeTombstone {
	list := make([]RangeTombstone, 0, ts.count)
	for _, tree := range ts.trees {
		list = tree.appendLeaves(list)
	}
	return list
}

func (t *tombstoneTree) appendLeaves(list []RangeTombstone) []RangeTombstone {
	if t.older == nil {
		return append(list, RangeTombstone{Span: t.keys[0], TS: t.newest})
	}
	list = t.older.appendLeaves(list)
	return t.newer.appendLeaves(list)
}

// find returns the leaf of the newest tombstone in (after, through] whose keys match.
func (ts RangeTombstones) find(after, through kv.Timestamp, match func(kv.Spans) bool) *tombstoneTree {
	for _, tree := range slices.Backward(ts.trees) {
		if leaf := tree.find(after, through, match); leaf != nil {
			return leaf
		}
	}
	return nil
}

func (t *tombstoneTree) find(after, through kv.Timestamp, match func(kv.Spans) bool) *tombstoneTree {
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

// DeletedAt returns the timestamp of the newest tombstone over key, up to a timestamp.
// It is zero if there is none.
func (ts RangeTombstones) DeletedAt(key []byte, at kv.Timestamp) kv.Timestamp {
	leaf := ts.find(kv.Timestamp{}, at, func(keys kv.Spans) bool { return keys.Contains(key) })
	if leaf == nil {
		return kv.Timestamp{}
	}
	return leaf.newest
}

// deletedBetween returns a key of span that a tombstone in (after, through] covers, if any does.
func (ts RangeTombstones) deletedBetween(span kv.Span, after, through kv.Timestamp) []byte {
	leaf := ts.find(after, through, func(keys kv.Spans) bool { return keys.Overlaps(span) })
	if leaf == nil {
		return nil
	}
	return leaf.keys[0].Intersect(span).Start
}

// Join returns the tombstones of two neighbouring ranges together.
func (ts RangeTombstones) Join(other RangeTombstones) RangeTombstones {
	return indexTombstones(append(ts.List(), other.List()...))
}

// Clip returns the parts of the tombstones that lie in span.
func (ts RangeTombstones) Clip(span kv.Span) (clipped RangeTombstones) {
	for _, t := range ts.List() {
		if t.Span.Overlaps(span) {
			clipped = clipped.With(RangeTombstone{Span: t.Span.Intersect(span), TS: t.TS})
		}
	}
	return clipped
}

// Above returns the tombstones whose timestamps are above a threshold.
func (ts RangeTombstones) Above(threshold kv.Timestamp) (kept RangeTombstones) {
	for _, t := range ts.List() {
		if threshold.Less(t.TS) {
			kept = kept.With(t)
		}
	}
	return kept
}

// Save stores the record of every tombstone.
func (ts RangeTombstones) Save(b store.Setter) {
	for _, t := range ts.List() {
		t.Save(b)
	}
}

// Delete deletes the record of every tombstone.
func (ts RangeTombstones) Delete(b store.Batch) {
	for _, t := range ts.List() {
		b.Delete(t.engineKey())
	}
}
