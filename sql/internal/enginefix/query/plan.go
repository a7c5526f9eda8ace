package query

import (
	"slices"

	"github.com/shardd/shardd/sql/internal/value"
)

// plan chooses the order of the block's tables and how each is read. It is put off until
// the first run, so that an enclosing query can give hints.
func (b *block) plan(env *value.Env) {
	if b.planned {
		return
	}
	b.planned = true
	p := groupPlanner{env: env, block: b, group: b.from, runs: 1, repeated: b.correlated}
	if b.grouped() {
		p.order = b.extremum()
	} else if len(b.windows) == 0 {
		p.order = b.orderBy
	}
	p.plan()
}

// groupPlanner plans one joinGroup.
type groupPlanner struct {
	env   *value.Env
	block *block
	group *joinGroup
	// given is the tables outside the group that have current rows.
	given sourceSet
	// runs is how often the group is expected to run for one run of the block.
	runs float64
	// repeated is set if the group may run more than once.
	repeated bool
	// order, unless empty, is that in which the block would like the rows.
	order []sortKey
}

func (p groupPlanner) plan() {
	g := p.group
	g.members = p.joinOrder()
	pending := slices.Clone(g.conditions)
	take := func(ready func(*condition) bool) (taken []*expr) {
		pending = slices.DeleteFunc(pending, func(c *condition) bool {
			if ready(c) {
				taken = append(taken, c.expr)
			}
			return ready(c)
		})
		return taken
	}
	bound, rows := p.given, p.runs
	g.preconditions = take(func(c *condition) bool { return c.needs.within(bound) })
	for at, m := range g.members {
		repeated := p.repeated || at > 0
		if m.outer != nil {
			groupPlanner{env: p.env, block: p.block, group: m.outer, given: bound, runs: rows, repeated: repeated}.plan()
		} else if s := m.source; p.chooseReader(s, bound, rows, repeated, at == 0) {
			s.reader.filters = take(func(c *condition) bool { return c.uses.only(s) })
		}
		rows, _ = p.estimate(m, bound, rows)
		bound |= m.sources
		m.filters = take(func(c *condition) bool { return c.needs.within(bound) })
	}
}

// chooseReader reports whether the source is to be buffered.
func (p groupPlanner) chooseReader(s *source, bound sourceSet, runs float64, repeated, first bool) bool {
	r := &s.reader
	r.buffered = repeated && len(s.uses) == 0
	if s.table == nil {
		p.giveHints(s)
	} else {
		var order []sortKey
		if first {
			order = p.order
		}
		lookup, lookupOrdered := s.table.bestAccess(p.restriction(s, p.available(bound)), order)
		r.access = lookup
		ordered := lookupOrdered
		if r.buffered {
			once, onceOrdered := s.table.bestAccess(p.restriction(s, constant), order)
			r.buffered = !p.prefersLookups(lookup, once, runs)
			if r.buffered {
				r.access, ordered = once, onceOrdered
			}
		}
		p.block.presorted = p.block.presorted || ordered
	}
	if r.buffered {
		r.keys, r.probes, r.comparisons = p.hashKeys(s, bound)
	}
	return r.buffered
}

// prefersLookups chooses between a lookup for each run and reading once. Reading a table whole
// conflicts with every write to it, so that is for when all of another is read too.
func (p groupPlanner) prefersLookups(lookup, once access, runs float64) bool {
	return lookup.rows < once.rows && (runs < assumedRows || p.block.limit != noLimit && p.block.streams())
}

// streams reports whether the block can give its first row before it has read them all.
func (b *block) streams() bool {
	return !b.grouped() && len(b.windows) == 0 && !b.countsAll && (len(b.orderBy) == 0 || b.presorted)
}

func constant(us uses) bool { return len(us) == 0 }

// available returns a test of whether operands can be evaluated once some tables have rows.
func (p groupPlanner) available(bound sourceSet) func(uses) bool {
	return func(us uses) bool { return us.sources(p.block).within(bound) }
}

// restriction returns what the group's conditions say of a source's columns, by operands that pass a test.
func (p groupPlanner) restriction(s *source, usable func(uses) bool) *restriction {
	all := slices.Clone(p.group.hints)
	for _, c := range p.group.conditions {
		all = append(all, c.restriction)
	}
	return allOf(all...).mapped(func(r *restriction) *restriction {
		if r.column.source != s || !usable(r.uses) || s.table != nil && !r.indexable(p.env) {
			return nil
		}
		return r
	})
}

// giveHints passes restrictions of a derived table's columns on to the tables that they come from.
func (p groupPlanner) giveHints(s *source) {
	inner, ok := blockOf(s.derived)
	common, isCommon := s.derived.(*commonTable)
	if !ok || isCommon && common.references > 1 || inner.limit != noLimit || len(inner.windows) > 0 {
		return
	}
	hint := p.restriction(s, constant).mapped(func(r *restriction) *restriction {
		within := *r
		within.column = inner.items[r.column.at].expr.column
		if within.column == nil || inner.grouped() && !columnsOf(inner.groupBy)[within.column] {
			return nil
		}
		return &within
	})
	inner.from.hints = append(inner.from.hints, hint)
}

// hashKeys returns the sides of the equalities between a source and what has values before it.
func (p groupPlanner) hashKeys(s *source, bound sourceSet) (keys, probes []*expr, comparisons []value.Comparison) {
	for _, c := range p.group.conditions {
		for i, key := range c.equated {
			probe := c.equated[1-i]
			if constant(key.uses) || constant(probe.uses) || !key.uses.only(s) || !p.available(bound)(probe.uses) {
				continue
			}
			comparison := value.NewOperation(p.env.Trial(), "=").Comparison(key.typ, probe.typ)
			// Doubles of fixed scales are equal if they are near.
			if comparison.As != value.KindDouble || max(key.typ.Scale, probe.typ.Scale) == value.Floating {
				keys, probes, comparisons = append(keys, key), append(probes, probe), append(comparisons, comparison)
			}
		}
	}
	return keys, probes, comparisons
}

// estimate returns how many rows there are after a member is joined to so many, and the work of that.
func (p groupPlanner) estimate(m *member, bound sourceSet, runs float64) (rows, work float64) {
	if m.outer != nil {
		return runs, runs
	}
	s := m.source
	lookup, once := access{rows: derivedRows}, access{rows: derivedRows}
	if s.table != nil {
		lookup, _ = s.table.bestAccess(p.restriction(s, p.available(bound)), nil)
		once, _ = s.table.bestAccess(p.restriction(s, constant), nil)
	}
	found := lookup.rows
	if keys, _, _ := p.hashKeys(s, bound); len(keys) > 0 {
		found = min(found, matchingRows)
	}
	work = runs * (1 + found)
	if lookup.rows >= once.rows {
		work += once.rows
	}
	if !once.narrows() && slices.ContainsFunc(p.group.conditions, func(c *condition) bool { return c.needs == s.bit }) {
		found *= rangeShare
	}
	return max(runs*found, 1), work
}
