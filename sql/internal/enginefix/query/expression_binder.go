package query

import (
	"reflect"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// exprBinder binds one expression. Package scalar builds its operations, and asks the binder
// for its leaves: columns, parameters, aggregates, window functions and subqueries.
type exprBinder struct {
	scope scope
	// bound has the aggregates, window functions and subqueries so far. Each is bound once,
	// though package scalar may ask for it again.
	bound map[ast.Expr]*expr
}

func bindExpr(s scope, source ast.Expr) (*expr, error) {
	b := exprBinder{scope: s}
	built, err := scalar.Build(s.ctx, source, b.leaf)
	if err != nil {
		return nil, err
	}
	e := compile(s.ctx, built)
	if e.scalar == built {
		e.source = source
	}
	return e, nil
}

func bindExprs(s scope, sources ...ast.Expr) (bound []*expr, err error) {
	bound = make([]*expr, len(sources))
	for i, source := range sources {
		if bound[i], err = bindExpr(s, source); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

// leaf is a scalar.Leaf.
func (b *exprBinder) leaf(part ast.Expr) (sql.Expression, error) {
	remembered := false
	switch part.(type) {
	case *ast.FuncExpr, *ast.GroupConcatExpr, *ast.Subquery, *ast.ExistsExpr, *ast.ComparisonExpr:
		remembered = true
		if known := b.bound[part]; known != nil {
			return exposed(part, known), nil
		}
	}
	e, err := b.bindLeaf(part)
	if e == nil || err != nil {
		return nil, err
	}
	if e.column == nil {
		named := *e
		named.source = part
		e = &named
	}
	if remembered {
		if b.bound == nil {
			b.bound = map[ast.Expr]*expr{}
		}
		b.bound[part] = e
	}
	return exposed(part, e), nil
}

// exposed returns a comparison with a subquery, or a subquery that is only an expression, as an
// operation. A plan can then take it apart wherever it stands in a condition.
func exposed(part ast.Expr, e *expr) sql.Expression {
	switch part.(type) {
	case *ast.ComparisonExpr, *ast.Subquery, ast.InjectedExpr:
		return e.operation()
	}
	return e
}

// bindLeaf returns nil for a scalar operation.
func (b *exprBinder) bindLeaf(part ast.Expr) (*expr, error) {
	s := b.scope
	if key := b.rollupExpression(part); key != nil {
		return key, nil
	}
	switch t := part.(type) {
	case *ast.ColName:
		if tree.IsVariable(t) {
			return s.variables.read(s, t)
		}
		if tree.IsMarker(t) {
			return nil, supported.Refusal(strings.TrimSpace(t.Name.String()) + " in this place")
		}
		return s.resolve(t)
	case *ast.SQLVal:
		return s.parameters.slotOf(t), nil
	case *ast.OrExpr:
		return s.variables.bindAssignment(s, t)
	case *ast.Subquery:
		return bindScalarSubquery(s, t)
	case *ast.ExistsExpr:
		return bindExists(s, t.Subquery)
	case *ast.ComparisonExpr:
		return b.comparison(t)
	case *ast.RangeCond:
		s.parameters.offer(s, t.Left, t.From, t.To)
	case *ast.GroupConcatExpr:
		return bindAggregate(s, func(s scope) (*aggregateCall, error) { return bindGroupConcat(s, t) })
	case *ast.FuncExpr:
		return b.function(t)
	case *ast.Default, *ast.ValuesFuncExpr:
		return nil, supported.Refusal(ast.String(t) + " in a query")
	case ast.InjectedExpr:
		return b.injected(t.Expression.(sql.Expression)), nil
	}
	return nil, nil
}

// rollupExpression returns the key of WITH ROLLUP that an operation repeats, or nil.
func (b *exprBinder) rollupExpression(part ast.Expr) *expr {
	s := b.scope
	if !s.seesRollup() || s.clause == havingClause {
		return nil
	}
	spelledAlike := func(key *expr) bool {
		return key.column == nil && reflect.TypeOf(key.source) == reflect.TypeOf(part) &&
			strings.EqualFold(ast.String(unqualified(key.source)), ast.String(unqualified(part)))
	}
	if !slices.ContainsFunc(s.block.grouping.keys, spelledAlike) {
		return nil
	}
	e, err := bindExpr(s.in(groupClause), part)
	if err != nil { // It is reported when the operation is bound as any other.
		return nil
	}
	return s.block.grouping.rolledUp(s.block, e)
}

// comparison binds one that has a subquery for a side, or returns nil.
func (b *exprBinder) comparison(c *ast.ComparisonExpr) (*expr, error) {
	s := b.scope
	if q, all, ok := tree.Quantified(c.Right); ok {
		return bindQuantified(s, c.Left, c.Operator, all, q)
	}
	q, subquery := c.Right.(*ast.Subquery)
	list, listed := c.Right.(ast.ValTuple)
	switch {
	case subquery && (c.Operator == ast.InStr || c.Operator == ast.NotInStr):
		return bindMembership(s, c.Left, q, c.Operator == ast.NotInStr)
	case listed && c.Operator == ast.InStr:
		s.parameters.offer(s, c.Left, list...)
	case mirrored[c.Operator] != "" || c.Operator == ast.NotEqualStr:
		s.parameters.offer(s, c.Left, c.Right)
	}
	return bindSubqueryComparison(s, c)
}

// function binds an aggregate or a window function, or returns nil.
func (b *exprBinder) function(call *ast.FuncExpr) (*expr, error) {
	s, f := b.scope, supported.Named(supported.Aggregates, call.Name.String())
	switch {
	case call.Over != nil:
		return bindWindow(s, call)
	case call.Name.EqualString("GROUPING"):
		return bindGroupingFunction(s, call)
	case f == nil || !call.Qualifier.IsEmpty():
		return nil, nil
	case f.Name == "ANY_VALUE":
		return b.anyValue(f, call)
	}
	return bindAggregate(s, func(s scope) (*aggregateCall, error) { return bindAggregateCall(s, f, call) })
}

// anyValue binds its argument, which is then not checked against GROUP BY.
func (b *exprBinder) anyValue(f *supported.Function, call *ast.FuncExpr) (*expr, error) {
	if len(call.Exprs) != 1 {
		return nil, sqlerr.ArgumentCount.New(f.Name)
	}
	arguments, err := bindArguments(b.scope, f, call.Exprs)
	if err != nil {
		return nil, err
	}
	if err := refuseBits(f.Name, arguments); err != nil {
		return nil, err
	}
	e, typ := arguments[0], storedType(arguments[0].typ)
	if typ.Kind == value.KindYear {
		return nil, supported.Refusal("ANY_VALUE of a YEAR")
	}
	unchecked := slices.Clone(e.uses)
	for i := range unchecked {
		unchecked[i].grouped = true
	}
	return &expr{typ: typ, nullable: e.nullable, uses: unchecked, eval: func(env *value.Env) value.Value { return env.Convert(e.eval(env), typ) }}, nil
}

// injected binds an expression that was put into the tree ready made, by this package or its caller.
func (b *exprBinder) injected(ready sql.Expression) *expr {
	if e, own := ready.(*expr); own {
		return e
	}
	evaluate := scalar.Compile(b.scope.ctx, ready)
	return &expr{
		typ: scalar.TypeOf(b.scope.ctx, ready), nullable: true, uses: uses{{kind: useInjected}},
		eval: func(env *value.Env) value.Value { return evaluate(env, nil) },
	}
}
