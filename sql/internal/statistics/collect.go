package statistics

import (
	"bytes"
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/txn"
)

const (
	// maxBounds bounds the buckets of a histogram. A large index has at least half as many.
	maxBounds = 256
	// maxBoundBytes keeps a table's statistics small, however long its keys are.
	maxBoundBytes = 96
	// pageSize is how many entries are read at once.
	pageSize = 2048
	// sampledBuckets is how many buckets of each index are counted again, besides its first and last.
	sampledBuckets = 3
	// tolerance is the share by which a count may drift before statistics are collected again.
	tolerance = 0.2
)

// indexesOf returns a table's finished indexes, and that of its rows even if it has no primary key.
func indexesOf(table *catalog.Table) []*catalog.Index {
	if len(table.PrimaryKey) == 0 {
		return append(table.Keys(), table.Primary())
	}
	return table.Keys()
}

// eachKey calls take with the keys of a span until that returns false. Each page is read as it is
// at that moment, so a long scan holds back no garbage collection.
func eachKey(ctx context.Context, r txn.Reader, span txn.Span, take func(key []byte) bool) error {
	for rest := &span; rest != nil; {
		pairs, next, err := r.Page(ctx, *rest, false, pageSize)
		if err != nil {
			return err
		}
		for _, pair := range pairs {
			if !take(pair.Key) {
				return nil
			}
		}
		rest = next
	}
	return nil
}

// collect reads all indexes of a table.
func collect(ctx context.Context, r txn.Reader, table *catalog.Table) (*Table, error) {
	collected := &Table{Collected: time.Now(), Indexes: map[catalog.IndexID]*Index{}}
	for _, x := range indexesOf(table) {
		var (
			prefix     = table.Space(x.ID).Prefix()
			builder    = indexBuilder{Index: Index{Distinct: make([]int, len(x.Columns))}, stride: 1}
			ends       []int
			unreadable error
		)
		err := eachKey(ctx, r, txn.SpanOf(prefix), func(key []byte) bool {
			ends, unreadable = rows.ColumnEnds(ends[:0], table, x, len(prefix), key)
			builder.add(key, ends)
			return unreadable == nil
		})
		if err := cmp.Or(err, unreadable); err != nil {
			return nil, err
		}
		collected.Indexes[x.ID] = &builder.Index
	}
	collected.Rows = collected.Indexes[catalog.RowsID].Entries
	return collected, nil
}

// indexBuilder takes the keys of an index in order. It needs no count beforehand: whenever it
// has too many bounds it drops every other one, and doubles the stride between them.
type indexBuilder struct {
	Index
	previous []byte
	// stride is the size of a bucket, and filled is how many entries the last one has.
	stride, filled int
}

// add takes a key, and the positions at which its columns end.
func (b *indexBuilder) add(key []byte, columnEnds []int) {
	common := 0
	for common < min(len(key), len(b.previous)) && key[common] == b.previous[common] {
		common++
	}
	for n, end := range columnEnds {
		if common < end {
			b.Distinct[n]++
		}
	}
	if b.filled >= b.stride && common < maxBoundBytes {
		// The shortest key that lies above the previous one, and not above this.
		b.Bounds = append(b.Bounds, Bound{bytes.Clone(key[:common+1]), b.Entries})
		b.filled = 0
	}
	if len(b.Bounds) == maxBounds {
		for n := range maxBounds / 2 {
			b.Bounds[n] = b.Bounds[2*n+1]
		}
		b.Bounds, b.stride = b.Bounds[:maxBounds/2], 2*b.stride
	}
	b.previous = key
	b.Entries++
	b.filled++
}

// drifted reports whether a table no longer matches its statistics.
func drifted(ctx context.Context, r txn.Reader, table *catalog.Table, known *Table) (bool, error) {
	for _, x := range indexesOf(table) {
		index := known.Index(x.ID)
		if index == nil {
			return true, nil
		}
		if differs, err := index.drifted(ctx, r, txn.SpanOf(table.Space(x.ID).Prefix())); differs || err != nil {
			return differs, err
		}
	}
	return false, nil
}

// drifted counts some buckets again. Those at the ends, where rising keys gather, are measured
// against the whole index. The others are a random sample, which stands for the rest.
func (x *Index) drifted(ctx context.Context, r txn.Reader, whole txn.Span) (bool, error) {
	allowed := int(tolerance * float64(x.Entries) / 2)
	change := func(bucket int) (had, difference int, err error) {
		span, had := x.bucket(whole, bucket)
		has := 0
		err = eachKey(ctx, r, span, func([]byte) bool {
			has++
			return has <= had+allowed
		})
		return had, max(has-had, had-has), err
	}
	for _, end := range []int{len(x.Bounds), 0} {
		if _, difference, err := change(end); err != nil || difference > allowed {
			return err == nil, err
		}
	}
	sampled, changed := 0, 0
	for n := 0; n < sampledBuckets && len(x.Bounds) > 1; n++ {
		had, difference, err := change(1 + rand.IntN(len(x.Bounds)-1))
		if err != nil {
			return false, err
		}
		sampled, changed = sampled+had, changed+difference
	}
	return float64(changed) > tolerance*float64(sampled), nil
}
