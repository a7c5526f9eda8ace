package rowcache

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/shardd/shardd/internal/base/kv"
)

// A gap is a span whose keys are all deleted, such as the items that a queue has passed. Scans
// skip the gaps that they know of. One is learned in two steps, because a scan's view of the
// engine may lack the latest writes:
//
//  1. A scan that was slow to cross deleted keys offers their span. From then on, each write
//     cuts its key out of the gap.
//  2. A scan whose view has every write from before the offer crosses the gap too, and so
//     confirms it. If nothing has been written meanwhile, that is the first scan itself.

const (
	maxGaps = 512
	// maxCuts is how often a gap may be cut while no scan skips it. A span that is being filled
	// would otherwise leave a gap between every two keys.
	maxCuts = 4
	// unmergedGaps is how many of the newest of adjacent gaps stay apart. A merged gap serves only
	// the readers that its newest part serves, and concurrent readers differ a little in age.
	unmergedGaps = 8
)

// pastAllKeys stands for an open end.
var pastAllKeys = bytes.Repeat([]byte{0xff}, kv.MaxKeySize+1)

// Gap is a span in which every key has no version, or has a tombstone for its newest.
type Gap struct {
	Span       kv.Span
	Generation Generation
	// Since is the timestamp from which the span reads as empty and unchanged. It is at least that
	// of every tombstone in the span, and of every one that has been collected from it.
	Since kv.Timestamp
	// NewestLocal is at least the timestamp of each of those tombstones that a leader assigned.
	NewestLocal kv.Timestamp
}

// Commits counts the calls of BeginCommit and EndCommit, so it is odd during a commit.
type Commits uint64

// Gaps is a node's cache of gaps. It is safe for concurrent use, and its zero value is empty.
type Gaps struct {
	commits atomic.Uint64

	// mu guards the rest, and orders each BeginCommit with each Offer.
	mu sync.Mutex
	// entries are in key order, and do not overlap. Their bounds are never changed in place.
	entries []gapEntry
	uses    uint64
}

type gapEntry struct {
	Gap
	confirmed bool
	// confirmFrom is the least count of commits at which a view can confirm the gap.
	confirmFrom Commits
	cuts        int
	lastUse     uint64
}

// Commits returns the count that a view must note just before it is opened.
func (g *Gaps) Commits() Commits { return Commits(g.commits.Load()) }

// BeginCommit cuts the keys that the writer is about to commit out of all gaps.
func (g *Gaps) BeginCommit(keys int, key func(int) []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.commits.Add(1)
	for i := 0; i < keys && len(g.entries) > 0; i++ {
		g.cut(key(i))
	}
	g.evict()
}

// EndCommit records that the engine has those keys.
func (g *Gaps) EndCommit() { g.commits.Add(1) }

func (g *Gaps) cut(key []byte) {
	i := g.firstEndingAfter(key)
	if i == len(g.entries) || !g.entries[i].Span.Contains(key) {
		return
	}
	e := g.entries[i]
	e.cuts++
	var rest []gapEntry
	if e.cuts <= maxCuts {
		point := kv.Point(key)
		rest = appendPart(rest, e, e.Span.Start, point.Start)
		rest = appendPart(rest, e, point.End, e.Span.End)
	}
	g.entries = slices.Replace(g.entries, i, i+1, rest...)
}

// appendPart appends e with other bounds, unless no key lies between them.
func appendPart(entries []gapEntry, e gapEntry, start, end []byte) []gapEntry {
	if bytes.Compare(start, end) >= 0 {
		return entries
	}
	e.Span = kv.Span{Start: start, End: end}
	return append(entries, e)
}

func (g *Gaps) firstEndingAfter(key []byte) int {
	return sort.Search(len(g.entries), func(i int) bool { return bytes.Compare(g.entries[i].Span.End, key) > 0 })
}

// overlapping returns the bounds of the entries that overlap a span.
func (g *Gaps) overlapping(span kv.Span) (from, to int) {
	from = g.firstEndingAfter(span.Start)
	rest := g.entries[from:]
	return from, from + sort.Search(len(rest), func(i int) bool { return !span.Overlaps(rest[i].Span) })
}

// First returns the first gap that a scan of span meets, of those that hold from a timestamp.
// Adjacent gaps count as one. It may reach beyond the span, and must not be changed.
func (g *Gaps) First(gen Generation, span kv.Span, at kv.Timestamp, reverse bool) (first Gap, found bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	from, to := g.overlapping(span)
	for n := range to - from {
		e := &g.entries[from+n]
		if reverse {
			e = &g.entries[to-1-n]
		}
		usable := e.confirmed && e.Generation == gen && !at.Less(e.Since)
		switch {
		case !found && !usable:
			continue
		case !found:
			first = e.Gap
			found = true
		case usable && !reverse && first.precedes(e.Gap):
			first = first.join(e.Gap)
		case usable && reverse && e.precedes(first):
			first = e.join(first)
		default:
			return first, true
		}
		g.uses++
		e.lastUse = g.uses
		e.cuts = 0
	}
	return first, found
}

func (g Gap) precedes(next Gap) bool {
	return g.Generation == next.Generation && bytes.Equal(g.Span.End, next.Span.Start)
}

func (g Gap) join(next Gap) Gap {
	g.Span.End = next.Span.End
	g.Since = g.Since.Max(next.Since)
	g.NewestLocal = g.NewestLocal.Max(next.NewestLocal)
	return g
}

// Offer takes a gap that a scan has crossed, in a view that was opened after so many commits.
// It keeps the gap's bounds.
func (g *Gaps) Offer(seen Commits, gap Gap) {
	if len(gap.Span.End) == 0 {
		gap.Span.End = pastAllKeys
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.uses++
	now := g.Commits()
	fresh := gapEntry{Gap: gap, confirmFrom: now + now%2, lastUse: g.uses}
	fresh.confirmed = seen >= fresh.confirmFrom

	from, to := g.overlapping(gap.Span)
	var parts []gapEntry
	next := gap.Span.Start
	for _, e := range g.entries[from:to] {
		parts = appendPart(parts, fresh, next, e.Span.Start)
		next = e.Span.End
		better := fresh
		if e.Generation == gap.Generation {
			if seen < e.confirmFrom || (e.confirmed && !gap.Since.Less(e.Since)) {
				parts = append(parts, e)
				continue
			}
			better.confirmed = true
			better.confirmFrom = e.confirmFrom
		}
		shared := e.Span.Intersect(gap.Span)
		parts = appendPart(parts, e, e.Span.Start, shared.Start)
		parts = appendPart(parts, better, shared.Start, shared.End)
		parts = appendPart(parts, e, shared.End, e.Span.End)
	}
	parts = appendPart(parts, fresh, next, gap.Span.End)
	g.entries = slices.Replace(g.entries, from, to, mergeOld(parts)...)
	g.evict()
}

// mergeOld merges adjacent confirmed gaps, but for the newest few.
func mergeOld(entries []gapEntry) []gapEntry {
	if len(entries) <= 2*unmergedGaps {
		return entries
	}
	newestFirst := slices.SortedFunc(slices.Values(entries), func(a, b gapEntry) int { return b.Since.Compare(a.Since) })
	old := func(e *gapEntry) bool { return e.confirmed && !newestFirst[unmergedGaps].Since.Less(e.Since) }
	merged := entries[:1]
	for _, e := range entries[1:] {
		last := &merged[len(merged)-1]
		if !old(last) || !old(&e) || !last.precedes(e.Gap) {
			merged = append(merged, e)
			continue
		}
		last.Gap = last.join(e.Gap)
		last.confirmFrom = max(last.confirmFrom, e.confirmFrom)
		last.lastUse = max(last.lastUse, e.lastUse)
	}
	return merged
}

// evict drops the gaps that were used least recently, down to maxGaps.
func (g *Gaps) evict() {
	for len(g.entries) > maxGaps {
		oldest := slices.MinFunc(g.entries, func(a, b gapEntry) int { return cmp.Compare(a.lastUse, b.lastUse) })
		i := g.firstEndingAfter(oldest.Span.Start)
		g.entries = slices.Delete(g.entries, i, i+1)
	}
}
