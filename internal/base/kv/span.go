package kv

import (
	"bytes"
	"fmt"
	"strconv"
)

// Span is the keys in [Start, End). An empty bound is an open end.
type Span struct {
	Start, End []byte
}

// Contains reports whether key lies in s.
func (s Span) Contains(key []byte) bool {
	return bytes.Compare(s.Start, key) <= 0 && s.endsAfter(key)
}

func (s Span) endsAfter(key []byte) bool {
	return len(s.End) == 0 || bytes.Compare(key, s.End) < 0
}

// Empty reports whether s holds no key.
func (s Span) Empty() bool { return !s.endsAfter(s.Start) }

// Overlaps reports whether two non-empty spans share a key.
func (s Span) Overlaps(t Span) bool { return s.endsAfter(t.Start) && t.endsAfter(s.Start) }

// Covers reports whether every key of t lies in s.
func (s Span) Covers(t Span) bool {
	return bytes.Compare(s.Start, t.Start) <= 0 && CompareEnds(t.End, s.End) <= 0
}

// Intersect returns the keys that s and t share.
func (s Span) Intersect(t Span) Span {
	if bytes.Compare(t.Start, s.Start) > 0 {
		s.Start = t.Start
	}
	if CompareEnds(t.End, s.End) < 0 {
		s.End = t.End
	}
	return s
}

// CompareEnds orders two end bounds, the open one last.
func CompareEnds(a, b []byte) int {
	if len(a) == 0 || len(b) == 0 {
		return bytes.Compare(b, a)
	}
	return bytes.Compare(a, b)
}

// After returns the least key above key.
func After(key []byte) []byte { return append(key[:len(key):len(key)], 0) }

// Point returns the span that holds key alone, in bytes of its own.
func Point(key []byte) Span {
	end := After(key)
	return Span{end[:len(key):len(key)], end}
}

// IsPoint reports whether s holds its start alone.
func (s Span) IsPoint() bool {
	n := len(s.Start)
	return len(s.End) == n+1 && s.End[n] == 0 && bytes.HasPrefix(s.End, s.Start)
}

func (s Span) String() string {
	start, end := "min", "max"
	if len(s.Start) > 0 {
		start = Quote(s.Start)
	}
	if len(s.End) > 0 {
		end = Quote(s.End)
	}
	return fmt.Sprintf("[%s, %s)", start, end)
}

// Quote renders a key for a message, cut short if it is long.
func Quote(key []byte) string {
	const most = 64
	if len(key) > most {
		return strconv.Quote(string(key[:most])) + "..."
	}
	return strconv.Quote(string(key))
}
