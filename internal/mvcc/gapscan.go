package mvcc

import (
	"bytes"
	"iter"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/store"
)

const (
	// gapSteps is how many of the engine's steps a run of deleted keys must take to be offered as a gap.
	gapSteps = 64
	// skipSteps is what skipping a gap counts for, so that gaps with a few deleted keys between
	// them are joined.
	skipSteps = 16
)

// betweenGaps yields, in a scan's order, the parts of span outside the gaps that hold at a
// timestamp. A part may be empty. Each comes with the gap before it, which is zero for the first.
func (v *View) betweenGaps(gen rowcache.Generation, span kv.Span, at kv.Timestamp, reverse bool) iter.Seq2[kv.Span, rowcache.Gap] {
	return func(yield func(kv.Span, rowcache.Gap) bool) {
		var skipped rowcache.Gap
		rest := span
		for !rest.Empty() {
			gap, found := v.rows.Gaps.First(gen, rest, at, reverse)
			if !found {
				break
			}
			near := kv.Span{Start: rest.Start, End: gap.Span.Start}
			far := kv.Span{Start: gap.Span.End, End: rest.End}
			if len(gap.Span.Start) == 0 { // nothing lies below it, but an empty end would be open
				near = kv.Span{Start: gap.Span.End, End: gap.Span.End}
			}
			if reverse {
				near, far = far, near
			}
			if !yield(near, skipped) {
				return
			}
			skipped = gap
			rest = far
		}
		yield(rest, skipped)
	}
}

// gapScan is one scan that skips known gaps, and offers the ones that it finds. So a queue's
// consumer does not cross all that it has deleted again for each item. Gaps hide only keys
// that were deleted by the timestamp settled, so older readers still see their versions.
type gapScan struct {
	view *View
	gen  rowcache.Generation
	// at is the timestamp that is read. settled is at most that, and is one at which the range
	// may be read.
	at, settled kv.Timestamp
	reverse     bool

	// skippedLocal is an output: the highest NewestLocal of the gaps that were skipped.
	skippedLocal kv.Timestamp

	// The current run of deleted keys begins at the bound runFrom, and counts the steps since
	// runSteps. NewestLocal of the run is runLocal.
	runFrom  []byte
	runSteps int64
	runLocal kv.Timestamp
	// lastSteps is the count of steps when the last run ended.
	lastSteps int64
}

// over yields what View.scan would, less some tombstones up to settled.
func (s *gapScan) over(span kv.Span) iter.Seq2[[]byte, store.Version] {
	return func(yield func([]byte, store.Version) bool) {
		first, last := span.Start, span.End
		if s.reverse {
			first, last = last, first
		}
		s.runFrom = append(s.runFrom[:0], first...)
		s.runSteps = s.view.Steps()
		s.lastSteps = s.runSteps
		for part, skipped := range s.view.betweenGaps(s.gen, span, s.settled, s.reverse) {
			if !skipped.Since.IsZero() {
				s.runSteps -= skipSteps
				s.runLocal = s.runLocal.Max(skipped.NewestLocal)
				s.skippedLocal = s.skippedLocal.Max(skipped.NewestLocal)
			}
			if !s.cross(part, yield) {
				return
			}
		}
		s.offerRun(last)
	}
}

// cross reads every key of a span, and reports whether the caller wants more.
func (s *gapScan) cross(span kv.Span, yield func([]byte, store.Version) bool) bool {
	if span.Empty() {
		return true
	}
	cached := func(key []byte) (store.Version, bool) { return s.view.cached(s.gen, key) }
	for key, ver := range s.view.ScanCached(store.ScanHooks{Cached: cached, Newer: s.endRun}, span, s.at, s.reverse) {
		if !ver.Tombstone || s.settled.Less(ver.TS) {
			s.endRun(key)
		} else if ver.TS.AssignedByLeader() {
			s.runLocal = s.runLocal.Max(ver.TS)
		}
		if !yield(key, ver) {
			s.endRunAfter(key)
			return false
		}
	}
	return true
}

// endRun ends the current run just before a key, and begins another just after it.
func (s *gapScan) endRun(key []byte) {
	steps := s.view.Steps()
	if steps-s.runSteps >= gapSteps {
		s.offerRun(s.bound(nil, key, false))
	}
	s.runFrom = s.bound(s.runFrom[:0], key, true)
	s.runLocal = kv.Timestamp{}
	s.runSteps = steps
	if s.reverse {
		// A reverse scan reaches the next key before it yields this one, so the steps that it has
		// just taken may belong to the next run.
		s.runSteps = s.lastSteps
	}
	s.lastSteps = steps
}

// endRunAfter ends the scan at a key, which the current run either holds or begins after.
func (s *gapScan) endRunAfter(key []byte) {
	if s.view.Steps()-s.runSteps >= gapSteps {
		s.offerRun(s.bound(nil, key, true))
	}
}

// bound appends the bound that the scan reaches just before a key, or just past it.
func (s *gapScan) bound(b, key []byte, past bool) []byte {
	b = append(b, key...)
	if past != s.reverse {
		b = append(b, 0)
	}
	return b
}

// offerRun offers the current run, up to a bound, if it was slow to cross.
func (s *gapScan) offerRun(to []byte) {
	run := kv.Span{Start: s.runFrom, End: to}
	if s.reverse {
		run = kv.Span{Start: to, End: s.runFrom}
	}
	if s.view.Steps()-s.runSteps < gapSteps || run.Empty() || s.view.Err() != nil {
		return
	}
	run = kv.Span{Start: bytes.Clone(run.Start), End: bytes.Clone(run.End)}
	s.view.rows.Gaps.Offer(s.view.commits, rowcache.Gap{Span: run, Generation: s.gen, Since: s.settled, NewestLocal: s.runLocal})
}
