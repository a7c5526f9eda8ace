package query

import "slices"

// columnSet is columns of one block that have one value in each group.
type columnSet map[*column]bool

// columnsOf returns those of some expressions that are columns.
func columnsOf(expressions []*expr) columnSet {
	set := columnSet{}
	for _, e := range expressions {
		if e.column != nil {
			set[e.column] = true
		}
	}
	return set
}

// determinedBy adds the columns that are functionally dependent on the known ones, through
// unique keys, equalities and derived tables.
func (b *block) determinedBy(known columnSet) columnSet {
	for size := -1; size != len(known); {
		size = len(known)
		b.from.determine(b, known)
		for _, s := range b.sources {
			s.determine(known)
		}
	}
	return known
}

func (g *joinGroup) determine(b *block, known columnSet) {
	for _, c := range g.conditions {
		for i, side := range c.equated {
			other := c.equated[1-i]
			given := known[other.column] || other.uses.sources(b) == 0 && !other.uses.volatile()
			if side.column != nil && side.column.source.block == b && side.column.source.bit.within(g.sources()) && given {
				known[side.column] = true
			}
		}
	}
	// Whether an outer join finds a row must be determined as well.
	for _, m := range g.members {
		if m.outer != nil && !slices.ContainsFunc(m.outer.conditions, func(c *condition) bool { return c.usesUnknown(b, known, ^m.sources) }) {
			m.outer.determine(b, known)
		}
	}
}

func (c *condition) usesUnknown(b *block, known columnSet, among sourceSet) bool {
	return slices.ContainsFunc(c.uses, func(u use) bool {
		return u.kind == useColumn && u.block == b && u.column.source.bit.within(among) && !known[u.column]
	})
}

func (s *source) determine(known columnSet) {
	var determined func(at int) bool
	if s.table != nil {
		unique := slices.ContainsFunc(s.table.indexes, func(x *index) bool {
			return x.Unique && !slices.ContainsFunc(x.columns, func(c *column) bool { return c.nullable || !known[c] })
		})
		determined = func(int) bool { return unique }
	} else if inner, ok := blockOf(s.derived); ok {
		determined = inner.determinedItems(func(at int) bool { return known[s.columns[at]] })
	} else {
		return
	}
	for at, c := range s.columns {
		if determined(at) {
			known[c] = true
		}
	}
}

// determinedItems returns which of the items are determined by those that are given.
func (b *block) determinedItems(given func(at int) bool) func(at int) bool {
	var keys []*expr
	for at, item := range b.items {
		if given(at) {
			keys = append(keys, item.expr)
		}
	}
	known := b.determinedBy(columnsOf(keys))
	oneGroup := b.grouped() && !slices.ContainsFunc(b.groupBy, func(key *expr) bool { return !known[key.column] && !slices.ContainsFunc(keys, key.same) })
	return func(at int) bool {
		e := b.items[at].expr
		return oneGroup || b.undetermined(e, known) == nil && !e.uses.has(useAggregate, b) && !e.uses.has(useWindow, b) && !e.uses.volatile()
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
