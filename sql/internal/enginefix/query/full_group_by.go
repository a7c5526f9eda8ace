package query

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

// checkFullGroupBy enforces ONLY_FULL_GROUP_BY, if sql_mode has it.
func checkFullGroupBy(env *value.Env, b *block) error {
	grouped, keys := b.grouping.present(), b.grouping.keys
	if !grouped && (!b.distinct || len(b.orderBy) == 0) || !env.Mode("ONLY_FULL_GROUP_BY") {
		return nil
	}
	if b.distinct {
		if err := checkDistinctOrder(b); err != nil {
			return err
		}
	}
	if !grouped {
		return nil
	}
	known := knownColumns{b, map[*column]bool{}}
	if !b.grouping.rollup { // A key that ROLLUP replaces determines nothing.
		known = columnsAmong(b, keys)
		known.addDependent()
	}
	check := func(e *expr, number int, where string) error {
		c := known.missingFrom(e.uses.without(func(u use) bool { return u.windowKey != nil && slices.ContainsFunc(keys, u.windowKey.same) }))
		switch {
		case c == nil || e.rollupKey > 0 || slices.ContainsFunc(keys, e.same):
			return nil
		case len(keys) == 0:
			return sqlerr.NotAggregated.New(number, where, c)
		}
		return sqlerr.NotGrouped.New(number, where, c)
	}
	for n, item := range b.items {
		if err := check(item.expr, n+1, "SELECT list"); err != nil {
			return err
		}
	}
	for n, key := range b.orderBy {
		if err := check(key.expr, n+1, "ORDER BY clause"); err != nil {
			return err
		}
	}
	if b.having != nil {
		return check(b.having, 1, "HAVING clause")
	}
	return nil
}

// checkDistinctOrder fails if rows that DISTINCT holds equal could have different places.
func checkDistinctOrder(b *block) error {
	selected := b.items.expressions()
	for n, key := range b.orderBy {
		if key.item >= 0 || slices.ContainsFunc(selected, key.same) {
			continue
		}
		if c := columnsAmong(b, selected).missingFrom(key.uses); c != nil {
			return sqlerr.OrderNotSelected.New(n+1, c)
		}
		if slices.Contains(key.uses, use{kind: useAggregate, block: b}) {
			return sqlerr.OrderAggregate.New(n + 1)
		}
	}
	return nil
}

// knownColumns is columns of one block that have one value in each group.
type knownColumns struct {
	block *block
	has   map[*column]bool
}

// columnsAmong returns those of some expressions that are columns.
func columnsAmong(b *block, expressions []*expr) knownColumns {
	known := knownColumns{b, map[*column]bool{}}
	for _, e := range expressions {
		if e.column != nil {
			known.has[e.column] = true
		}
	}
	return known
}

// missingFrom returns a column that is used outside aggregates, and that is not known, or nil.
func (k knownColumns) missingFrom(us uses) *column {
	for _, u := range us {
		if u.kind == useColumn && u.block == k.block && !u.grouped && !k.has[u.column] {
			return u.column
		}
	}
	return nil
}

// addDependent adds the columns that are functionally dependent on the known ones, through
// unique keys, equalities and derived tables.
func (k knownColumns) addDependent() {
	for size := -1; size != len(k.has); {
		size = len(k.has)
		k.addEquated(k.block.from)
		for _, s := range k.block.sources {
			k.addFromSource(s)
		}
	}
}

func (k knownColumns) addEquated(g *joinGroup) {
	for _, c := range g.conditions {
		if c.fixed != nil && c.fixed.source.bit.within(g.sources()) {
			k.has[c.fixed] = true
		}
		for i, side := range c.equated {
			other := c.equated[1-i]
			given := k.has[other.column] || other.uses.sources(k.block) == 0 && !other.uses.volatile() && !queriesTables(other.operation())
			if side.column != nil && side.column.source.block == k.block && side.column.source.bit.within(g.sources()) && given {
				k.has[side.column] = true
			}
		}
	}
	k.addFromOuterJoins(g)
}

// addFromOuterJoins follows all the equalities of an outer join if it is determined whether that
// finds a row.
func (k knownColumns) addFromOuterJoins(g *joinGroup) {
	for _, m := range g.members {
		switch {
		case m.outer == nil:
		case slices.ContainsFunc(m.outer.conditions, func(c *condition) bool { return k.lacksAny(c.uses, ^m.sources) }):
			k.addEquatedWithin(m.outer)
		default:
			k.addEquated(m.outer)
		}
	}
}

// addEquatedWithin follows the equalities between two columns of the optional side of an outer join.
// Those hold whether or not it finds a row, since both columns are then NULL.
func (k knownColumns) addEquatedWithin(g *joinGroup) {
	inside := func(e *expr) bool {
		return e.column != nil && e.column.source.block == k.block && e.column.source.bit.within(g.sources())
	}
	for _, c := range g.conditions {
		for i, side := range c.equated {
			if other := c.equated[1-i]; inside(side) && inside(other) && k.has[other.column] {
				k.has[side.column] = true
			}
		}
	}
	k.addFromOuterJoins(g)
}

// queriesTables reports whether an expression has a subquery with a FROM, which MySQL does not take for a constant.
func queriesTables(e sql.Expression) bool {
	leaf, ok := e.(*expr)
	if !ok {
		return slices.ContainsFunc(e.Children(), queriesTables)
	}
	if leaf.scalar != nil {
		return queriesTables(leaf.scalar)
	}
	if leaf.subquery == nil {
		return false
	}
	b, ok := leaf.subquery.relation.(*block)
	return !ok || len(b.sources) > 0
}

// lacksAny reports whether a column of some tables is used, and is not known.
func (k knownColumns) lacksAny(us uses, among sourceSet) bool {
	return slices.ContainsFunc(us, func(u use) bool {
		return u.kind == useColumn && u.block == k.block && u.column.source.bit.within(among) && !k.has[u.column]
	})
}

// addFromSource adds the columns of one table that its known columns determine.
func (k knownColumns) addFromSource(s *source) {
	var determined func(at int) bool
	if s.table != nil {
		unique := slices.ContainsFunc(s.table.indexes, func(x *index) bool {
			return x.Unique && !slices.ContainsFunc(x.columns, func(c *column) bool { return c.nullable || !k.has[c] })
		})
		determined = func(int) bool { return unique }
	} else if inner, ok := blockOf(s.derived); ok && !inner.grouping.rollup {
		determined = determinedItems(inner, func(at int) bool { return k.has[s.columns[at]] })
	} else {
		return
	}
	for at, c := range s.columns {
		if determined(at) {
			k.has[c] = true
		}
	}
}

// determinedItems returns which of a block's items are determined by those that are given.
func determinedItems(b *block, given func(at int) bool) func(at int) bool {
	var keys []*expr
	for at, item := range b.items {
		if given(at) {
			keys = append(keys, item.expr)
		}
	}
	known := columnsAmong(b, keys)
	known.addDependent()
	varies := func(key *expr) bool { return !known.has[key.column] && !slices.ContainsFunc(keys, key.same) }
	oneGroup := b.grouping.present() && !slices.ContainsFunc(b.grouping.keys, varies)
	return func(at int) bool {
		e := b.items[at].expr
		return oneGroup || known.missingFrom(e.uses) == nil && !e.uses.has(useAggregate, b) && !e.uses.has(useWindow, b) && !e.uses.volatile()
	}
}

// blockOf returns a relation that is one SELECT.
func blockOf(r relation) (*block, bool) {
	if common, ok := r.(*commonTable); ok {
		r = common.relation
	}
	b, ok := r.(*block)
	return b, ok
}
