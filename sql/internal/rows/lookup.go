package rows

import (
	"bytes"
	"context"
	"slices"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/tuple"
)

// Range has an interval for each of an index's first columns.
type Range []Interval

// Interval is the values of a column between two cuts.
type Interval struct{ From, To Cut }

// Cut is a place between two values of a column, of which NULL is the least.
type Cut struct {
	// Value is of codec.Widest of the column's type.
	Value any
	// Above is set if the place is just above the value, and not just below it.
	Above bool
	// Top is set for the place above all values.
	Top bool
}

// part is a span of an index.
type part struct {
	txn.Span
	// point is set if From is the only key that it can hold.
	point bool
}

// parts returns spans that hold all rows in ranges, in order and without overlap.
func parts(ctx context.Context, table *catalog.Table, x *catalog.Index, ranges []Range) (merged []part) {
	all := make([]part, 0, len(ranges))
	for _, r := range ranges {
		if p := partOf(ctx, table, x, r); bytes.Compare(p.From, p.To) < 0 {
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b part) int { return bytes.Compare(a.From, b.From) })
	for _, p := range all {
		if len(merged) == 0 || bytes.Compare(merged[len(merged)-1].To, p.From) <= 0 {
			merged = append(merged, p)
			continue
		}
		last := &merged[len(merged)-1]
		last.point = false
		if bytes.Compare(p.To, last.To) > 0 {
			last.To = p.To
		}
	}
	return merged
}

// partOf narrows a span by each column that has one value, and by the first that has more.
func partOf(ctx context.Context, table *catalog.Table, x *catalog.Index, r Range) part {
	p := part{Span: txn.SpanOf(table.Space(x.ID).Prefix()), point: x.Unique && len(r) == len(x.Columns)}
	for n, values := range r {
		b := bounds{ctx, slices.Clip(p.From), keyColumn(table, x, n)}
		p.Span = txn.Span{From: b.key(values.From, false), To: b.key(values.To, true)}
		if len(p.From) == len(b.before) || !bytes.Equal(above(p.From), p.To) {
			p.point = false
			break
		}
		if values.From.Value == nil {
			p.point = false
		}
	}
	return p
}

// above returns a key that follows every tuple that starts with key.
func above(key []byte) []byte { return append(slices.Clip(key), 0xff) }

// bounds turns cuts in one column's values into keys.
type bounds struct {
	ctx    context.Context
	before []byte // the key so far
	column codec.KeyColumn
}

// key returns where a cut falls. If no key is just there, it errs on the wide side.
func (b bounds) key(cut Cut, upper bool) []byte {
	if cut.Top {
		return above(b.before)
	}
	var (
		key   []byte
		exact = true
	)
	if cut.Value == nil {
		key = tuple.AppendNull(b.before, tuple.Asc)
	} else if encoded, err := b.column.AppendOuterBound(b.ctx, b.before, cut.Value, upper); err != nil || len(encoded) >= router.MaxKeySize {
		key, exact = b.before, false
	} else {
		key, exact = encoded, b.column.Prefix == 0
	}
	if exact && cut.Above || !exact && upper {
		return above(key)
	}
	return key
}
