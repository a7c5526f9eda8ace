package query

import (
	"iter"
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/value"
)

// block is one SELECT. Its fields are its clauses, in the order in which rows pass them.
type block struct {
	sources sourceList
	// from has the conditions of WHERE too.
	from     *joinGroup
	grouping grouping
	having   *expr
	windows  windowing
	items    selectList
	distinct bool
	orderBy  []sortKey
	limit    limit

	// countsAll is SQL_CALC_FOUND_ROWS.
	countsAll bool
	// stored is set if MySQL would put the rows in a temporary table.
	stored bool
	// assigns is set if an item assigns a variable, or reads one that the statement assigns.
	assigns bool
	// deferred is how many of the last items are left out of the rows, for the caller to compute.
	deferred int
	// unbound is, while the select list is being bound, the items from the present one on.
	unbound ast.SelectExprs
	// subqueries is those in its expressions.
	subqueries []*subquery
	// outer is what its rows depend on. Unless that is nothing, it may be run many times.
	outer uses

	estimator *estimator
	// expectedRuns is about how often the plan of an enclosing query runs it, if that is known.
	expectedRuns float64
	// plan is nil until it is needed, so that an enclosing query can first give hints.
	plan *blockPlan
}

func newBlock(s *statement) *block {
	b := &block{estimator: s.estimator}
	s.stateful = append(s.stateful, b)
	return b
}

// cursor makes each of some rows the current one in turn.
type cursor = func(yield func() bool)

// allUses returns those of all clauses.
func (b *block) allUses() uses {
	all := slices.Concat(b.from.uses(), usesOf(b.grouping.keys...), usesOf(b.items.expressions()...), usesOfKeys(b.orderBy))
	if b.having != nil {
		all = append(all, b.having.uses...)
	}
	return all
}

func (b *block) outerUses() uses { return b.outer }

// plain reports whether each row of the FROM that passes WHERE and HAVING gives one of the result.
func (b *block) plain() bool {
	return !b.grouping.present() && !b.windows.present() && !b.distinct && b.limit == noLimit
}

func (b *block) fields() []field {
	fields := make([]field, len(b.items))
	for i, item := range b.items {
		e := item.expr
		// The one group of a query without GROUP BY may be of no rows.
		fields[i] = field{item.name, e.typ, e.nullable || b.grouping.single() && e.column != nil, e.column, e.provenance()}
	}
	return fields
}

func (b *block) rows(env *value.Env) iter.Seq[[]value.Value] {
	sorts := b.sorts(b.planned(env))
	if b.outer.volatile() {
		for r := range b.plan.join.readers {
			if initializes(r.source) {
				r.hashed(env)
			}
		}
	}
	if b.assigns {
		return b.resultsInOrder(env, sorts)
	}
	results := b.results(env)
	if sorts {
		results = sorted(env, b, results, func(row []value.Value) (int, []string) { return rowBytes(row), sortValues(env, b.orderBy, row) })
	}
	if b.countsAll {
		return b.limit.applyCounting(env, results)
	}
	return b.limit.apply(results)
}

// sorts reports whether a plan leaves the rows to be sorted for ORDER BY.
func (b *block) sorts(plan *blockPlan) bool { return len(b.orderBy) > 0 && !plan.join.ordered }

// candidates is the rows or the groups from which the items are computed.
func (b *block) candidates(env *value.Env) cursor {
	rows := func(yield func() bool) { b.plan.join.run(env, yield) }
	if b.grouping.present() {
		rows = func(yield func() bool) { b.groups(env, yield) }
	}
	if b.having != nil {
		rows = filter(env, rows, b.having)
	}
	if b.windows.present() {
		rows = b.windows.over(env, b, rows)
	}
	return rows
}

func (b *block) groups(env *value.Env, yield func() bool) {
	table := groupTable{grouping: &b.grouping, sources: b.sources, byKey: map[string]*group{}}
	defer table.held.Release()
	b.grouping.current = groupValues{}
	for at, ordered := range b.plan.extremes {
		table.addExtreme(env, at, ordered)
	}
	if b.plan.extremes == nil {
		b.plan.join.run(env, func() bool {
			table.add(env)
			return true
		})
	}
	table.each(env, yield)
}

func filter(env *value.Env, rows cursor, condition *expr) cursor {
	return func(yield func() bool) {
		rows(func() bool { return !condition.holds(env) || yield() })
	}
}

// results yields the items of each candidate while that is current.
func (b *block) results(env *value.Env) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		seen := rowCounts{buffer: new(buffer)}
		defer seen.buffer.Release()
		for range b.candidates(env) {
			row := b.project(env)
			if b.distinct && seen.add(env, row) > 1 {
				continue
			}
			if env.Err() != nil || !yield(row) {
				return
			}
		}
	}
}

// project computes the items.
func (b *block) project(env *value.Env) []value.Value {
	row := make([]value.Value, len(b.items)-b.deferred)
	for i, item := range b.items[:len(row)] {
		row[i] = item.expr.eval(env)
		if row[i].Kind() == value.KindDecimal && b.stores(item.expr) {
			row[i] = row[i].Shown()
		}
	}
	return row
}

// stores reports whether MySQL would put an item in a temporary table, where a decimal loses its hidden digits.
func (b *block) stores(item *expr) bool {
	return b.stored || b.grouping.stored && !item.uses.has(useAggregate, b)
}

// asStored returns the evaluator of an item for a HAVING that names it.
func (b *block) asStored(item *expr) func(*value.Env) value.Value {
	return func(env *value.Env) value.Value {
		if b.distinct || b.grouping.stored {
			return item.eval(env).Shown()
		}
		return item.eval(env)
	}
}

// resultsInOrder computes the items last, after the sort and the limit, as variables need.
func (b *block) resultsInOrder(env *value.Env, sorts bool) iter.Seq[[]value.Value] {
	states := iter.Seq[snapshot](func(yield func(snapshot) bool) {
		b.candidates(env)(func() bool { return yield(b.save()) })
	})
	if sorts {
		keys := slices.Clone(b.orderBy)
		for i := range keys {
			keys[i].item = -1
		}
		states = sorted(env, b, states, func(s snapshot) (int, []string) { return s.bytes(), sortValues(env, keys, nil) })
	}
	return func(yield func([]value.Value) bool) {
		for state := range limited(b.limit, states) {
			b.restore(state)
			if row := b.project(env); env.Err() != nil || !yield(row) {
				return
			}
		}
	}
}

// sorted puts rows in the order of a block, and keeps only as many as its limit needs.
func sorted[Row any](env *value.Env, b *block, rows iter.Seq[Row], describe func(Row) (bytes int, keys []string)) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		s := sorter[Row]{keys: b.orderBy, wanted: b.limit.end(), buffer: new(buffer)}
		defer s.buffer.Release()
		if b.countsAll {
			s.wanted = noLimit.end()
		}
		for row := range rows {
			bytes, keys := describe(row)
			s.add(env, row, bytes, keys)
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
	rows  []sourceRow
	group groupValues
}

func (b *block) save() snapshot { return snapshot{b.sources.save(), b.grouping.current} }

func (b *block) restore(s snapshot) {
	b.sources.restore(s.rows)
	b.grouping.current = s.group
}
