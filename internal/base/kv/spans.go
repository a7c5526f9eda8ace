package kv

import (
	"bytes"
	"slices"
	"sort"

	"github.com/shardd/shardd/internal/base/wire"
)

// Spans is a set of keys, as sorted, disjoint, non-empty spans.
type Spans []Span

// Union returns the keys of any of the spans.
func Union(lists ...[]Span) Spans {
	spans := slices.DeleteFunc(slices.Concat(lists...), Span.Empty)
	slices.SortFunc(spans, func(a, b Span) int { return bytes.Compare(a.Start, b.Start) })
	union := spans[:0]
	for _, s := range spans {
		n := len(union) - 1
		if n < 0 || (len(union[n].End) > 0 && bytes.Compare(union[n].End, s.Start) < 0) {
			union = append(union, s)
		} else if CompareEnds(s.End, union[n].End) > 0 {
			union[n].End = s.End
		}
	}
	return union
}

// from drops the spans that lie wholly below key.
func (ss Spans) from(key []byte) Spans {
	return ss[sort.Search(len(ss), func(i int) bool { return ss[i].endsAfter(key) }):]
}

// Seek returns the least key of the set that is not below from.
func (ss Spans) Seek(from []byte) (key []byte, ok bool) {
	ss = ss.from(from)
	if len(ss) == 0 {
		return nil, false
	}
	return ss[0].Intersect(Span{Start: from}).Start, true
}

// Contains reports whether key is in the set.
func (ss Spans) Contains(key []byte) bool {
	ss = ss.from(key)
	return len(ss) > 0 && ss[0].Contains(key)
}

// Covers reports whether every key of s is in the set.
func (ss Spans) Covers(s Span) bool {
	ss = ss.from(s.Start)
	return len(ss) > 0 && ss[0].Covers(s)
}

// Overlaps reports whether any key of s is in the set.
func (ss Spans) Overlaps(s Span) bool {
	ss = ss.from(s.Start)
	return len(ss) > 0 && ss[0].Overlaps(s)
}

// Within returns the part of the set that lies in s, cut off once its encoding reaches about
// size bytes. It also returns the key at which that part stops.
func (ss Spans) Within(s Span, size int) (part Spans, end []byte) {
	for _, next := range ss.from(s.Start) {
		if !next.Overlaps(s) {
			break
		}
		if size <= 0 {
			return part, next.Start
		}
		part = append(part, next.Intersect(s))
		size -= next.size()
	}
	return part, s.End
}

// Inside reports whether the whole set lies in s.
func (ss Spans) Inside(s Span) bool { return len(ss) == 0 || s.Covers(ss.Hull()) }

// Hull returns the least span that covers a set that is not empty.
func (ss Spans) Hull() Span { return Span{ss[0].Start, ss[len(ss)-1].End} }

func (s Span) size() int { return len(s.Start) + len(s.End) + 4 }

// Size is about the length of the set's encoding.
func (ss Spans) Size() (n int) {
	for _, s := range ss {
		n += s.size()
	}
	return n
}

// Append encodes ss after b.
func (ss Spans) Append(b []byte) []byte {
	b = wire.AppendUint(b, uint64(len(ss)))
	for _, s := range ss {
		b = wire.AppendBytes(wire.AppendBytes(b, s.Start), s.End)
	}
	return b
}

// ReadSpans decodes spans whose bytes alias r's. It fails r unless they are sorted, disjoint and
// non-empty.
func ReadSpans(r *wire.Reader) (ss Spans) {
	count := r.Count(2)
	for i := range count {
		if i == cap(ss) { // double the capacity; append grows a long slice in smaller steps
			ss = slices.Grow(ss, min(max(i, 4), count-i))
		}
		s := Span{r.Bytes(), r.Bytes()}
		if s.Empty() || CheckSpan(s) != nil || (i > 0 && ss[i-1].endsAfter(s.Start)) {
			r.Fail()
			return nil
		}
		ss = append(ss, s)
	}
	return ss
}
