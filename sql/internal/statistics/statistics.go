// Package statistics keeps what the planner knows of the contents of tables: how many rows each
// has, and how the keys of each index are spread.
//
// Statistics only guide the choice of a plan, so they are read outside any transaction, and may
// be out of date. They are collected by reading each index in order, and stored in the cluster for
// all frontends. No write pays for them: while queries use a table's statistics, a frontend now and
// then counts a few buckets of its histograms again, and collects anew if those have drifted.
//
// All connections share one Cache. A query's goroutine only looks a table up there, and may queue
// it for the goroutines of Cache.Maintain, which do the reading. Cache.Analyze reads on its caller's.
// A Table never changes, so it is shared without a lock.
package statistics

import (
	"bytes"
	"slices"
	"time"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/txn"
)

// largeRows is the size from which a table's statistics are stored, and a bad plan is costly.
const largeRows = 1000

// Table is the statistics of one table. It never changes once it has been collected. A nil
// Table knows nothing.
type Table struct {
	Collected time.Time
	Rows      int
	Indexes   map[catalog.IndexID]*Index
}

// Large reports whether the table is known to have enough rows for its plans to matter.
func (t *Table) Large() bool { return t != nil && t.Rows >= largeRows }

// Index returns the statistics of an index, or nil.
func (t *Table) Index(id catalog.IndexID) *Index {
	if t == nil {
		return nil
	}
	return t.Indexes[id]
}

// Index is the statistics of one index. Its histogram is of keys, and so suits every type.
type Index struct {
	Entries int
	// Distinct is how many different values its first column has, then its first two, and so on.
	Distinct []int
	// Bounds divides the entries into buckets of about one size.
	Bounds []Bound
}

// Bound is a place between two entries of an index.
type Bound struct {
	Key []byte
	// Below is how many entries have a lesser key.
	Below int
}

// Within estimates the entries in a span. One that is too narrow for the histogram to measure is
// taken to have a usual number of entries, as far as its buckets allow.
func (x *Index) Within(span txn.Span, usual float64) float64 {
	first, end := x.boundsBelow(span.From), x.boundsBelow(span.To)
	bucket := float64(x.Entries) / float64(len(x.Bounds)+1)
	if end-first < 2 {
		return min(usual, bucket*(float64(end-first)+0.5))
	}
	return float64(x.Bounds[end-1].Below-x.Bounds[first].Below) + bucket
}

func (x *Index) boundsBelow(key []byte) int {
	at, _ := slices.BinarySearchFunc(x.Bounds, key, func(b Bound, key []byte) int { return bytes.Compare(b.Key, key) })
	return at
}

// bucket returns the keys of the nth bucket, given those of the whole index, and how many it had.
func (x *Index) bucket(whole txn.Span, n int) (span txn.Span, entries int) {
	span, entries = whole, x.Entries
	if n < len(x.Bounds) {
		span.To, entries = x.Bounds[n].Key, x.Bounds[n].Below
	}
	if n > 0 {
		span.From, entries = x.Bounds[n-1].Key, entries-x.Bounds[n-1].Below
	}
	return span, entries
}
