package query

import (
	"slices"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/statistics"
	"github.com/shardd/shardd/sql/internal/value"
)

// Costs are in units of one row that a scan passes.
const (
	// roundTripCost is that of waiting for one request by itself.
	roundTripCost = 100
	// spanCost is that of starting one of many scans that go side by side.
	spanCost = 20
	// getCost is that of one key among many that are asked for at once.
	getCost = 2.5
	// hashCost is that of keeping a row in a hash table, and sortCost that of sorting one.
	hashCost, sortCost = 1, 3
)

// Without statistics, these stand for the contents of every table.
const (
	// assumedRows is large, so that a table is not scanned where a row could be looked up.
	assumedRows = 1_000_000
	// assumedMatches is how many rows have one value of an indexed column.
	assumedMatches = 10
	// assumedShare of the rows lie in a range, or pass a condition.
	assumedShare = 0.1
	// notNullShare of the rows have a value in a column.
	notNullShare = 0.9
)

// estimator predicts numbers of rows for the plans of one statement.
type estimator struct {
	cache *statistics.Cache
	// tables is all stored tables of the statement.
	tables []*storedTable
	// loaded is set once the tables have been given their statistics.
	loaded bool
	// sampledValues is set if an estimate depends on a parameter or on the result of a subquery.
	sampledValues bool
}

// load gives the tables their statistics. While all are small any plan is fast, and they get
// none, so that their plans do not change from one moment to the next.
func (e *estimator) load() {
	if e.loaded {
		return
	}
	e.loaded = true
	for at, known := range e.latest() {
		e.tables[at].statistics = known
	}
}

func (e *estimator) latest() []*statistics.Table {
	all := make([]*statistics.Table, len(e.tables))
	for at, t := range e.tables {
		all[at] = e.cache.Of(t.definition)
	}
	if !slices.ContainsFunc(all, (*statistics.Table).Large) {
		clear(all)
	}
	return all
}

// expire reports whether the plans that were made must be made again for the next execution.
func (e *estimator) expire() bool {
	unchanged := func(known *statistics.Table, t *storedTable) bool { return known == t.statistics }
	if !e.loaded || !e.sampledValues && slices.EqualFunc(e.latest(), e.tables, unchanged) {
		return false
	}
	e.loaded, e.sampledValues = false, false
	return true
}

// size returns how many rows a table is taken to have.
func (t *storedTable) size() float64 {
	if t.statistics == nil {
		return assumedRows
	}
	return max(float64(t.statistics.Rows), 1)
}

// priced returns an access with its rows and its cost.
func (e *estimator) priced(env *value.Env, t *storedTable, a access) access {
	spans := 1.0
	a.rows = t.size()
	if a.width > 0 {
		spans, a.rows = e.found(env, t, a)
	}
	if a.findsPoints() {
		a.cost = spans * getCost
	} else {
		a.cost = spans*spanCost + a.rows
	}
	if a.index != nil && a.index.ID != catalog.RowsID {
		a.cost += a.rows * getCost
	}
	return a
}

// found returns how many spans of its index an access reads, and how many rows they hold.
func (e *estimator) found(env *value.Env, t *storedTable, a access) (spans, count float64) {
	if a.findsOneRow() {
		return 1, 1
	}
	columns, known := a.index.columns[:a.width], t.statistics.Index(a.index.ID)
	if known != nil && !a.restriction.comparesWith(columns, func(r *restriction) bool { return !r.uses.constant() }) {
		return e.sampled(env, t, a, known)
	}
	spans, listed, share := 1.0, 0, 1.0
	for _, c := range columns {
		switch a.restriction.narrowing(c) {
		case toNotNull:
			share = notNullShare
		case toRanges:
			share = assumedShare
		default:
			spans *= a.restriction.valueCount(env, c)
			listed++
		}
	}
	return spans, min(spans*share*rowsPerValue(t, a.index, listed), t.size())
}

// sampled is found for constant operands, whose ranges can be looked up in a histogram.
func (e *estimator) sampled(env *value.Env, t *storedTable, a access, known *statistics.Index) (spans, count float64) {
	e.sampledValues = e.sampledValues || a.restriction.comparesWith(a.index.columns[:a.width], func(r *restriction) bool {
		return r.subquery != nil || slices.ContainsFunc(r.operands, (*expr).hasLeaf)
	})
	listed := a.width
	if !a.listsValues() {
		listed--
	}
	all := rows.Spans(env.Context(), t.definition, a.index.Index, a.ranges(env))
	for _, span := range all {
		count += known.Within(span, rowsPerValue(t, a.index, listed))
	}
	return float64(len(all)), min(count, t.size())
}

// rowsPerValue returns how many rows have the same values in the first columns of an index.
func rowsPerValue(t *storedTable, x *index, columns int) float64 {
	known := t.statistics.Index(x.ID)
	switch {
	case columns == 0:
		return t.size()
	case x.Unique && columns == len(x.columns):
		return 1
	case known == nil:
		return 1 + float64(assumedMatches)/float64(columns)
	}
	return t.size() / max(float64(known.Distinct[columns-1]), 1)
}

// distinctValues returns how many values an expression has, if it is the first column of an index, and otherwise zero.
func distinctValues(e *expr) (count float64) {
	c := e.column
	for c != nil && c.source.table == nil {
		c = c.origin
	}
	if c == nil {
		return 0
	}
	t := c.source.table
	for _, x := range t.indexes {
		if x.columns[0] == c {
			count = max(count, t.size()/rowsPerValue(t, x, 1))
		}
	}
	return count
}

// shareOf returns the share of rows that pass a condition, as far as that follows from its form.
func shareOf(c *condition) float64 {
	if c.restriction != nil && c.restriction.operator == isNotNull {
		return notNullShare
	}
	var values float64
	for _, side := range c.equated {
		values = max(values, distinctValues(side))
	}
	if values == 0 {
		return assumedShare
	}
	return 1 / values
}
