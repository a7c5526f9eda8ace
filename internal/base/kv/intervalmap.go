package kv

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"
)

// IntervalMap maps every key to the latest descriptor known to have held it, and to a value that
// goes with that descriptor. If a newer descriptor covers only part of an older one, the older
// one stays for the remaining keys, since its replicas can redirect a request.
//
// The zero IntervalMap is empty. It is safe for concurrent reads, but not during a write.
type IntervalMap[V any] struct {
	intervals btree.Map[string, Interval[V]]
}

// Interval is the keys from Start up to the start of the next interval. Desc is nil
// where nothing is known.
type Interval[V any] struct {
	Start []byte
	Desc  *Descriptor
	Value V
}

// At returns the interval that holds key.
func (m *IntervalMap[V]) At(key []byte) (found Interval[V]) {
	m.intervals.Descend(string(key), func(_ string, p Interval[V]) bool {
		found = p
		return false
	})
	return found
}

// Before returns the interval that holds the keys just below an end bound.
func (m *IntervalMap[V]) Before(end []byte) (found Interval[V]) {
	if len(end) == 0 {
		_, found, _ = m.intervals.Max()
		return found
	}
	m.intervals.Descend(string(end), func(_ string, p Interval[V]) bool {
		if bytes.Equal(p.Start, end) {
			return true
		}
		found = p
		return false
	})
	return found
}

// Within yields, in order, the intervals that hold keys of span.
func (m *IntervalMap[V]) Within(span Span) iter.Seq[Interval[V]] {
	return func(yield func(Interval[V]) bool) {
		m.intervals.Ascend(string(m.At(span.Start).Start), func(_ string, p Interval[V]) bool {
			return span.endsAfter(p.Start) && yield(p)
		})
	}
}

// Learn records desc, unless any of its keys already has a descriptor of the same or a later
// generation. It returns the intervals that it wrote, and the starts of those that it removed.
func (m *IntervalMap[V]) Learn(desc *Descriptor, value V) (written []Interval[V], removed [][]byte) {
	span := desc.Span
	for p := range m.Within(span) {
		if p.Desc != nil && p.Desc.Generation >= desc.Generation {
			return nil, nil
		}
		if bytes.Compare(p.Start, span.Start) > 0 {
			removed = append(removed, p.Start)
		}
	}
	written = append(written, Interval[V]{Start: span.Start, Desc: desc, Value: value})
	if len(span.End) > 0 {
		if rest := m.At(span.End); !bytes.Equal(rest.Start, span.End) {
			rest.Start = span.End
			written = append(written, rest)
		}
	}
	for _, start := range removed {
		m.intervals.Delete(string(start))
	}
	for _, p := range written {
		m.Restore(p)
	}
	return written, removed
}

// Restore puts back an interval that Learn wrote.
func (m *IntervalMap[V]) Restore(p Interval[V]) { m.intervals.Set(string(p.Start), p) }
