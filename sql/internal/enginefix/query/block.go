package query

import (
	"iter"
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/value"
)

// block is one SELECT.
type block struct {
	sources []*source
	// from has the conditions of WHERE too.
	from       *joinGroup
	groupBy    []*expr
	aggregates []*aggregate
	having     *expr
	windows    []*window
	items      []item
	distinct   bool
	orderBy    []sortKey
	limit      limit
	// countsAll is SQL_CALC_FOUND_ROWS.
	countsAll    bool
	namedWindows ast.Window
	// ofSetOperation is set if the block only orders and limits the result of one.
	ofSetOperation bool
	// correlated is set if the rows can differ between runs, so that there may be many runs.
	correlated bool

	planned bool
	// presorted is set if an index gives the rows in the order that the block wants.
	presorted bool
}

// cursor makes each of some rows the current one in turn.
type cursor = func(yield func() bool)

func (b *block) grouped() bool { return len(b.groupBy) > 0 || len(b.aggregates) > 0 }

// plain reports whether each row of the FROM that passes WHERE and HAVING gives one of the result.
func (b *block) plain() bool {
	return !b.grouped() && len(b.windows) == 0 && !b.distinct && b.limit == noLimit
}

func (b *block) fields() []field {
	fields := make([]field, len(b.items))
	for i, item := range b.items {
		alone := len(b.aggregates) > 0 && len(b.groupBy) == 0 // Its one row may be of no rows.
		fields[i] = field{item.name, item.expr.typ, item.expr.nullable || alone && item.expr.column != nil, item.expr.column}
	}
	return fields
}

// candidates is the rows from which the items are computed.
func (b *block) candidates(env *value.Env) cursor {
	b.plan(env)
	rows := func(yield func() bool) { b.from.run(env, yield) }
	if b.grouped() {
		rows = b.groups(env, rows)
	}
	if b.having != nil {
		rows = filter(env, rows, b.having)
	}
	if len(b.windows) > 0 {
		rows = b.overWindows(env, rows)
	}
	return rows
}

func filter(env *value.Env, rows cursor, condition *expr) cursor {
	return func(yield func() bool) {
		rows(func() bool { return !condition.holds(env) || yield() })
	}
}

func (b *block) rows(env *value.Env) iter.Seq[[]value.Value] {
	b.plan(env)
	results := b.results(env)
	if len(b.orderBy) > 0 && !b.presorted {
		results = b.sorted(env, results)
	}
	if b.countsAll {
		return b.limit.applyCounting(env, results)
	}
	return b.limit.apply(results)
}

// results yields the items of each candidate while that is current.
func (b *block) results(env *value.Env) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		seen, stored := rowCounts{buffer: new(buffer)}, !b.plain()
		defer seen.buffer.Release()
		for range b.candidates(env) {
			row := make([]value.Value, len(b.items))
			for i, item := range b.items {
				row[i] = item.expr.eval(env)
				if stored {
					row[i] = shown(env, row[i])
				}
			}
			if b.distinct && seen.add(env, row) > 1 {
				continue
			}
			if env.Err() != nil || !yield(row) {
				return
			}
		}
	}
}

func (b *block) sorted(env *value.Env, rows iter.Seq[[]value.Value]) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		s := sorter[[]value.Value]{keys: b.orderBy, wanted: b.limit.end(), buffer: new(buffer)}
		defer s.buffer.Release()
		if b.countsAll {
			s.wanted = noLimit.end()
		}
		for row := range rows {
			s.add(env, row, rowBytes(row), sortValues(env, b.orderBy, row))
		}
		for _, entry := range s.sort() {
			if stopped(env) || !yield(entry.payload) {
				return
			}
		}
	}
}

// snapshot is all that the expressions of a block read, but for window functions.
type snapshot struct {
	rows       []sourceRow
	aggregates []value.Value
}

func (b *block) save() snapshot {
	s := snapshot{make([]sourceRow, len(b.sources)), nil}
	for i, src := range b.sources {
		s.rows[i] = src.row
	}
	s.aggregates = slices.Grow(s.aggregates, len(b.aggregates))
	for _, a := range b.aggregates {
		s.aggregates = append(s.aggregates, a.current)
	}
	return s
}

func (b *block) restore(s snapshot) {
	for i, src := range b.sources {
		src.row = s.rows[i]
	}
	for i, a := range b.aggregates {
		a.current = s.aggregates[i]
	}
}
