package query

import (
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// grouping is the GROUP BY and the aggregates of a block.
type grouping struct {
	keys       []*expr
	aggregates []*aggregateCall
	rollup     bool
	// stored is set if MySQL would keep the groups in a temporary table, and so round a sum of
	// quotients after each term.
	stored bool
	// current is what the expressions of later clauses read.
	current groupValues
}

// groupValues is the result of one group.
type groupValues struct {
	aggregates []value.Value
	// nullKeys is how many of the last keys WITH ROLLUP has replaced with NULL.
	nullKeys int
}

func (g *grouping) present() bool { return len(g.keys) > 0 || len(g.aggregates) > 0 }

// single reports whether all rows make one group, which exists even if there are none.
func (g *grouping) single() bool { return len(g.keys) == 0 && len(g.aggregates) > 0 }

// needsTable reports whether MySQL would neither sort the rows into groups nor read them so from an index.
func (g *grouping) needsTable() bool {
	sorted := slices.ContainsFunc(g.aggregates, func(a *aggregateCall) bool { return a.sorted })
	return len(g.keys) > 0 && !g.rollup && !sorted && !g.followsIndex()
}

// followsIndex reports whether the keys are the first columns of an index.
func (g *grouping) followsIndex() bool {
	first := g.keys[0].column
	if first == nil || first.source.table == nil {
		return false
	}
	return slices.ContainsFunc(first.source.table.indexes, func(x *index) bool {
		leading := x.sortedBy[:min(len(g.keys), len(x.sortedBy))]
		return !slices.ContainsFunc(g.keys, func(key *expr) bool { return !slices.Contains(leading, key.column) })
	})
}

// bindAggregate binds an aggregate function with no OVER.
func bindAggregate(s scope, bindCall func(scope) (*aggregateCall, error)) (*expr, error) {
	within := s
	within.inAggregate = true
	call, err := bindCall(within)
	if err != nil {
		return nil, err
	}
	arguments := usesOf(call.arguments...)
	owner := s.aggregatingScope(arguments)
	if !owner.clause.afterGrouping() || owner.inAggregate || arguments.has(useAggregate, owner.block) {
		return nil, sqlerr.MisplacedGroup.New()
	}
	g := &owner.block.grouping
	at := len(g.aggregates)
	g.aggregates = append(g.aggregates, call)
	return &expr{
		typ: call.typ, nullable: call.nullable,
		uses: append(arguments.outside(owner.block), use{kind: useAggregate, block: owner.block}),
		eval: func(*value.Env) value.Value { return g.current.aggregates[at] },
	}, nil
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

// rolledUp returns e as it reads after WITH ROLLUP, if it is one of the keys, and otherwise nil.
func (g *grouping) rolledUp(of *block, e *expr) *expr {
	at := slices.IndexFunc(g.keys, e.same)
	if at < 0 {
		return nil
	}
	depends := e.uses
	if e.column != nil { // As without ROLLUP, any other key passes ONLY_FULL_GROUP_BY only as a whole item.
		depends = depends.grouped(of)
	}
	return &expr{typ: e.typ, nullable: true, uses: depends, rollupKey: at + 1, eval: func(env *value.Env) value.Value {
		if g.isNull(at) {
			return value.Null
		}
		return e.eval(env)
	}}
}

// isNull reports whether WITH ROLLUP has replaced a key of the current group.
func (g *grouping) isNull(key int) bool { return key >= len(g.keys)-g.current.nullKeys }

// bindGroupingFunction binds GROUPING, which has a bit for each argument that WITH ROLLUP has replaced.
func bindGroupingFunction(s scope, call *ast.FuncExpr) (*expr, error) {
	const maxArguments = 63
	if !s.seesRollup() {
		return nil, sqlerr.MisplacedGroup.New()
	}
	var keys []int
	for n, argument := range call.Exprs {
		written, ok := argument.(*ast.AliasedExpr)
		if !ok || n == maxArguments {
			return nil, supported.Refusal("these arguments of GROUPING")
		}
		e, err := bindExpr(s, written.Expr)
		switch {
		case err != nil:
			return nil, err
		case e.rollupKey == 0 || e.uses.sources(s.block) == 0:
			return nil, sqlerr.GroupingArgument.New(n + 1)
		}
		keys = append(keys, e.rollupKey-1)
	}
	g := &s.block.grouping
	return &expr{typ: value.IntType, uses: uses{{kind: useAggregate, block: s.block, grouped: true}}, eval: func(*value.Env) value.Value {
		var replaced int64
		for _, key := range keys {
			replaced <<= 1
			if g.isNull(key) {
				replaced |= 1
			}
		}
		return value.Int(replaced)
	}}, nil
}

// checkRollup refuses what MySQL gets wrong with WITH ROLLUP after a join: a window function, and
// an expression that combines an aggregate with a key, for which it takes the key of another group.
func checkRollup(b *block) error {
	if !b.grouping.rollup {
		return nil
	}
	if b.windows.present() {
		return supported.Refusal("a window function with WITH ROLLUP")
	}
	computed := b.items.expressions()
	for _, key := range b.orderBy {
		computed = append(computed, key.expr)
	}
	for _, e := range computed {
		if slices.Contains(e.uses, use{kind: useAggregate, block: b}) && e.uses.sources(b) != 0 {
			return supported.Refusal("an expression of both an aggregate and a key of WITH ROLLUP")
		}
	}
	return nil
}

// extremeOrders returns, if all rows make one group whose aggregates are MIN and MAX of columns,
// an order for each in which the first value that is not NULL is its result. Otherwise it returns nil.
func (g *grouping) extremeOrders() (orders []sortKey) {
	if !g.single() {
		return nil
	}
	for _, a := range g.aggregates {
		if a.name != "MIN" && a.name != "MAX" || a.arguments[0].column == nil || a.arguments[0].typ.Kind == value.KindEnum {
			return nil
		}
		orders = append(orders, sortKey{a.arguments[0], a.name == "MAX", -1})
	}
	return orders
}
