package rows

import (
	"bytes"
	"context"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/tuple"
)

// part is a span of an index that holds the rows of some ranges of values.
type part struct {
	txn.Span
	ranges []sql.MySQLRange
	// point is set if From is the only key that it can hold.
	point bool
	// loose is set if it can hold rows that are in none of its ranges.
	loose bool
}

// parts returns spans that hold all rows in ranges, in order and without overlap.
func parts(ctx context.Context, table *catalog.Table, x *catalog.Index, ranges []sql.MySQLRange) (merged []part) {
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
		last.ranges, last.point, last.loose = append(last.ranges, p.ranges...), false, last.loose || p.loose
		if bytes.Compare(p.To, last.To) > 0 {
			last.To = p.To
		}
	}
	return merged
}

// partOf narrows a span by each column that has one value, and by the first that has more.
func partOf(ctx context.Context, table *catalog.Table, x *catalog.Index, r sql.MySQLRange) part {
	p := part{ranges: []sql.MySQLRange{r}, point: x.Unique && len(r) == len(x.Columns)}
	p.From = table.Space(x.ID).Prefix()
	for n, column := range r {
		b := bounds{ctx, slices.Clip(p.From), keyColumn(table, x, n)}
		from, exactFrom := b.key(column.LowerBound, false)
		to, exactTo := b.key(column.UpperBound, true)
		p.Span, p.loose = txn.Span{From: from, To: to}, p.loose || !exactFrom || !exactTo
		if !bytes.Equal(above(from), to) {
			p.point, p.loose = false, p.loose || slices.ContainsFunc(r[n+1:], restricts)
			break
		}
		if _, null := column.LowerBound.(sql.BelowNull); null {
			p.point = false
		}
	}
	return p
}

func restricts(column sql.MySQLRangeColumnExpr) bool { return column.Type() != sql.RangeType_All }

// above returns a key that follows every tuple that starts with key.
func above(key []byte) []byte { return append(slices.Clip(key), 0xff) }

// bounds turns cuts in one column's values into keys.
type bounds struct {
	ctx    context.Context
	before []byte // the key so far
	column codec.KeyColumn
}

// key returns where a cut falls. If no key is just there, it errs on the wide side.
func (b bounds) key(cut sql.MySQLRangeCut, upper bool) (key []byte, exact bool) {
	var (
		value any
		after bool
	)
	switch cut := cut.(type) {
	case sql.BelowNull:
		return tuple.AppendNull(b.before, tuple.Asc), true
	case sql.AboveNull:
		return above(tuple.AppendNull(b.before, tuple.Asc)), true
	case sql.AboveAll:
		return above(b.before), true
	case sql.Below:
		value = cut.Key
	case sql.Above:
		value, after = cut.Key, true
	}
	if value == nil { // a comparison with NULL, which no row passes
		return above(b.before), true
	}
	key, err := b.column.AppendBound(b.ctx, b.before, value)
	if exact = b.column.Prefix == 0; err != nil || len(key) >= router.MaxKeySize {
		key, exact = b.before, false
	}
	if exact && after || !exact && upper {
		key = above(key)
	}
	return key, exact
}

// holds reports whether a row from the part's span is in one of its ranges.
func (p *part) holds(ctx context.Context, x *catalog.Index, row sql.Row) (bool, error) {
	if !p.loose {
		return true, nil
	}
	values := make(sql.MySQLRange, len(p.ranges[0]))
	for n, column := range p.ranges[0] {
		if v := row[x.Columns[n]]; v == nil {
			values[n] = sql.NullRangeColumnExpr(column.Typ)
		} else {
			values[n] = sql.ClosedRangeColumnExpr(v, v, column.Typ)
		}
	}
	for _, r := range p.ranges {
		if within, err := values.IsSubsetOf(ctx, r); within || err != nil {
			return within, err
		}
	}
	return false, nil
}
