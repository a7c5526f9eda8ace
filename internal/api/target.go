package api

import "github.com/shardd/shardd/internal/base/kv"

// Target names a range by a key that it holds.
type Target struct {
	Key []byte
	// Before means the range that holds the keys just below Key, which is an end bound.
	Before bool
	// System means the system range.
	System bool
}

// Target names the range in which the scan begins.
func (q *ScanRequest) Target() Target {
	if q.Reverse {
		return Target{Key: q.Span.End, Before: true}
	}
	return Target{Key: q.Span.Start}
}

// In reports whether the target lies in a range with that span.
func (t Target) In(span kv.Span) bool {
	if t.Before {
		return kv.CompareEnds(t.Key, span.End) <= 0 && !(kv.Span{Start: span.Start, End: t.Key}).Empty()
	}
	return span.Contains(t.Key)
}
