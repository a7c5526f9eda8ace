package query

import (
	"slices"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

// aggregate is an aggregate function that is computed for each group of a block.
type aggregate struct {
	*aggregateCall
	current value.Value
}

// aggregate binds an aggregate function with no OVER.
func (b *binder) aggregate(s scope, bindCall func(scope) (*aggregateCall, error)) (*expr, error) {
	mark, within := len(b.uses), s
	within.inAggregate = true
	call, err := bindCall(within)
	if err != nil {
		return nil, err
	}
	owner := s.aggregatingScope(b.uses[mark:])
	if !owner.clause.afterGrouping() || owner.inAggregate || b.since(mark).has(useAggregate, owner.block) {
		return nil, sqlerr.MisplacedGroup.New()
	}
	a := &aggregate{aggregateCall: call}
	owner.block.aggregates = append(owner.block.aggregates, a)
	b.forget(mark, owner.block)
	b.uses = append(b.uses, use{kind: useAggregate, block: owner.block})
	return &expr{typ: call.typ, nullable: call.nullable, eval: func(*value.Env) value.Value { return a.current }}, nil
}

// aggregatingScope returns where an aggregate is computed: in the innermost query whose
// columns it uses, if it can be, and otherwise where it stands.
func (s scope) aggregatingScope(arguments uses) scope {
	for outer := &s; outer != nil; outer = outer.outer {
		if !arguments.has(useColumn, outer.block) {
			continue
		}
		if outer.clause.afterGrouping() && !outer.inAggregate {
			return *outer
		}
		break
	}
	return s
}

// group is the state of one group: its first row, and an accumulator for each aggregate.
type group struct {
	first        snapshot
	accumulators []accumulator
}

func (b *block) newGroup(held *buffer) *group {
	g := &group{b.save(), make([]accumulator, len(b.aggregates))}
	for i, a := range b.aggregates {
		g.accumulators[i] = a.start(held)
	}
	return g
}

// groups makes each group current in turn, in the order of their first rows.
func (b *block) groups(env *value.Env, rows cursor) cursor {
	return func(yield func() bool) {
		var (
			groups    []*group
			byKey     = map[string]*group{}
			arguments []value.Value
			held      buffer
		)
		defer held.Release()
		for range rows {
			arguments = appendAll(env, arguments[:0], b.groupBy)
			key := rowKey(env, arguments)
			g := byKey[key]
			if g == nil {
				g = b.newGroup(&held)
				held.charge(env, len(key)+g.first.bytes()+2*entryBytes*(1+len(b.aggregates)))
				byKey[key], groups = g, append(groups, g)
			}
			for i, a := range b.aggregates {
				arguments = appendAll(env, arguments[:0], a.arguments)
				if a.counts(arguments) {
					g.accumulators[i].add(env, arguments)
				}
			}
			if b.presorted && !arguments[0].IsNull() { // See extremum.
				break
			}
		}
		if len(groups) == 0 && len(b.groupBy) == 0 {
			b.from.clear()
			groups = append(groups, b.newGroup(&held))
		}
		for _, g := range groups {
			b.restore(g.first)
			for i, a := range b.aggregates {
				a.current = g.accumulators[i].result(env)
			}
			if stopped(env) || !yield() {
				return
			}
		}
	}
}

// extremum returns an order in which the first row that is not NULL settles the block's
// only aggregate, which is MIN or MAX. It returns nil for any other block.
func (b *block) extremum() []sortKey {
	if len(b.groupBy) > 0 || len(b.aggregates) != 1 {
		return nil
	}
	a := b.aggregates[0]
	if a.name != "MIN" && a.name != "MAX" || a.arguments[0].typ.Kind == value.KindEnum {
		return nil
	}
	return []sortKey{{a.arguments[0], a.name == "MAX", -1}}
}

// checkGrouping enforces ONLY_FULL_GROUP_BY.
func (b *binder) checkGrouping(blk *block) error {
	if !blk.grouped() && (!blk.distinct || len(blk.orderBy) == 0) || !b.env.Mode("ONLY_FULL_GROUP_BY") {
		return nil
	}
	if blk.distinct {
		if err := blk.checkDistinctOrder(); err != nil {
			return err
		}
	}
	if !blk.grouped() {
		return nil
	}
	known := blk.determinedBy(columnsOf(blk.groupBy))
	check := func(e *expr, number int, where string) error {
		c := blk.undetermined(e, known)
		switch {
		case c == nil || slices.ContainsFunc(blk.groupBy, e.same):
			return nil
		case len(blk.groupBy) == 0:
			return sqlerr.NotAggregated.New(number, where, c)
		}
		return sqlerr.NotGrouped.New(number, where, c)
	}
	for n, item := range blk.items {
		if err := check(item.expr, n+1, "SELECT list"); err != nil {
			return err
		}
	}
	for n, key := range blk.orderBy {
		if err := check(key.expr, n+1, "ORDER BY clause"); err != nil {
			return err
		}
	}
	if blk.having != nil {
		return check(blk.having, 1, "HAVING clause")
	}
	return nil
}

// undetermined returns a column of the block that an expression uses outside aggregates, and
// that is not known, or nil.
func (b *block) undetermined(e *expr, known columnSet) *column {
	for _, u := range e.uses {
		if u.kind == useColumn && u.block == b && !u.grouped && !known[u.column] {
			return u.column
		}
	}
	return nil
}

// checkDistinctOrder fails if rows that DISTINCT holds equal could have different places.
func (b *block) checkDistinctOrder() error {
	selected := make([]*expr, len(b.items))
	for i, item := range b.items {
		selected[i] = item.expr
	}
	for n, key := range b.orderBy {
		if key.item >= 0 || slices.ContainsFunc(selected, key.same) {
			continue
		}
		if c := b.undetermined(key.expr, columnsOf(selected)); c != nil {
			return sqlerr.OrderNotSelected.New(n+1, c)
		}
		if slices.Contains(key.uses, use{kind: useAggregate, block: b}) {
			return sqlerr.OrderAggregate.New(n + 1)
		}
	}
	return nil
}
