package query

import (
	"context"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// expr is a bound expression. It is either an operation of package scalar, or a leaf of one:
// a column, an aggregate, a window function or a subquery.
type expr struct {
	typ value.Type
	// eval computes it from the current rows.
	eval     func(*value.Env) value.Value
	uses     uses
	nullable bool
	// source is what it was bound from. It is nil for a column, and for a part of an operation.
	source ast.Expr

	// At most one of these is set.
	scalar     sql.Expression
	column     *column
	membership *membership
}

func (b *binder) expression(s scope, source ast.Expr) (*expr, error) {
	var leaves map[*ast.FuncExpr]*expr // An aggregate that is asked for twice is computed once.
	mark := len(b.uses)
	built, err := scalar.Build(b.ctx, source, func(part ast.Expr) (sql.Expression, error) {
		call, _ := part.(*ast.FuncExpr)
		if known := leaves[call]; known != nil {
			return known, nil
		}
		mark := len(b.uses)
		e, err := b.leaf(s, part)
		if e == nil || err != nil {
			return nil, err
		}
		if e.column == nil {
			own := *e
			own.source, e = part, &own
		}
		e = e.withUses(b.since(mark))
		if call != nil {
			leaves = map[*ast.FuncExpr]*expr{call: e}
		}
		return e, nil
	})
	if err != nil {
		return nil, err
	}
	e := compile(b.ctx, built)
	if e.scalar == built {
		e.source = source
	}
	if e.uses.volatile() && !uses(b.uses[mark:]).volatile() {
		b.uses = append(b.uses, use{kind: useVolatile})
	}
	return e, nil
}

func (e *expr) withUses(us uses) *expr {
	if slices.Equal(e.uses, us) {
		return e
	}
	own := *e
	own.uses = us
	return &own
}

func (b *binder) expressions(s scope, trees ...ast.Expr) (bound []*expr, err error) {
	bound = make([]*expr, len(trees))
	for i, source := range trees {
		if bound[i], err = b.expression(s, source); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

// leaf binds what is not a scalar operation. For anything else it returns nil.
func (b *binder) leaf(s scope, source ast.Expr) (*expr, error) {
	switch t := source.(type) {
	case *ast.ColName:
		if !tree.IsVariable(t) {
			return b.name(s, t)
		}
	case *ast.Subquery:
		return b.scalarSubquery(s, t)
	case *ast.ExistsExpr:
		return b.exists(s, t.Subquery)
	case *ast.ComparisonExpr:
		if q, ok := t.Right.(*ast.Subquery); ok && (t.Operator == ast.InStr || t.Operator == ast.NotInStr) {
			return b.in(s, t, q)
		}
		return b.rowComparison(s, t)
	case *ast.GroupConcatExpr:
		return b.aggregate(s, func(s scope) (*aggregateCall, error) { return b.groupConcat(s, t) })
	case *ast.FuncExpr:
		return b.function(s, t)
	case *ast.Default, *ast.ValuesFuncExpr:
		return nil, supported.Refusal(ast.String(t) + " in a query")
	case ast.InjectedExpr:
		return b.injected(t.Expression.(sql.Expression)), nil
	}
	return nil, nil
}

func (b *binder) function(s scope, call *ast.FuncExpr) (*expr, error) {
	f := supported.Named(supported.Aggregates, call.Name.String())
	switch {
	case call.Over != nil:
		return b.window(s, call)
	case f == nil || !call.Qualifier.IsEmpty():
		return nil, nil
	case f.Name == "ANY_VALUE":
		return b.anyValue(s, f, call)
	}
	return b.aggregate(s, func(s scope) (*aggregateCall, error) { return b.aggregateCall(s, f, call) })
}

// anyValue binds its argument, which is then not checked against GROUP BY.
func (b *binder) anyValue(s scope, f *supported.Function, call *ast.FuncExpr) (*expr, error) {
	if len(call.Exprs) != 1 {
		return nil, sqlerr.ArgumentCount.New(f.Name)
	}
	mark := len(b.uses)
	arguments, err := b.arguments(s, f, call.Exprs)
	if err != nil {
		return nil, err
	}
	if err := refuseBits(f.Name, arguments); err != nil {
		return nil, err
	}
	for i := mark; i < len(b.uses); i++ {
		b.uses[i].grouped = true
	}
	e, typ := arguments[0], storedType(arguments[0].typ)
	if typ.Kind == value.KindYear {
		return nil, supported.Refusal("ANY_VALUE of a YEAR")
	}
	return &expr{typ: typ, nullable: e.nullable, eval: func(env *value.Env) value.Value { return env.Convert(e.eval(env), typ) }}, nil
}

// injected binds an expression that was put into the tree ready made: one of this package's,
// or else a parameter.
func (b *binder) injected(ready sql.Expression) *expr {
	e, own := ready.(*expr)
	if !own {
		evaluate := scalar.Compile(b.ctx, ready)
		e = &expr{
			typ: scalar.TypeOf(b.ctx, ready), nullable: true, uses: uses{{kind: useParameter}},
			eval: func(env *value.Env) value.Value { return evaluate(env, nil) },
		}
	}
	b.uses = append(b.uses, e.uses...)
	return e
}

// compile returns an operation of package scalar, or a leaf, as an expr.
func compile(ctx *sql.Context, built sql.Expression) *expr {
	if leaf, ok := built.(*expr); ok {
		return leaf
	}
	evaluate := scalar.Compile(ctx, built)
	e := &expr{typ: scalar.TypeOf(ctx, built), nullable: built.IsNullable(ctx), scalar: built, uses: appendUses(nil, built)}
	e.eval = func(env *value.Env) value.Value { return evaluate(env, nil) }
	if scalar.Volatile(built) {
		e.uses = append(e.uses, use{kind: useVolatile})
	}
	return e
}

func appendUses(all uses, built sql.Expression) uses {
	if leaf, ok := built.(*expr); ok {
		return append(all, leaf.uses...)
	}
	for _, child := range built.Children() {
		all = appendUses(all, child)
	}
	return all
}

// operation returns e in the form that scalar.Parts can take apart.
func (e *expr) operation() sql.Expression {
	if e.scalar != nil {
		return e.scalar
	}
	return e
}

// tree returns a node that stands for e.
func (e *expr) tree() ast.Expr { return ast.InjectedExpr{Expression: e} }

// holds reports whether e is true.
func (e *expr) holds(env *value.Env) bool {
	truth := scalar.Truth(env, e.eval(env))
	return !truth.IsNull() && env.Truth(truth)
}

// same reports whether two expressions are the same operations on the same columns.
func (e *expr) same(other *expr) bool {
	if e.column != nil || other.column != nil {
		return e.column == other.column
	}
	return slices.EqualFunc(e.uses, other.uses, func(a, b use) bool { return a.kind == b.kind && a.column == b.column }) && e.String() == other.String()
}

func appendAll(env *value.Env, values []value.Value, expressions []*expr) []value.Value {
	for _, e := range expressions {
		values = append(values, e.eval(env))
	}
	return values
}

func evalAll(env *value.Env, expressions []*expr) []value.Value {
	return appendAll(env, make([]value.Value, 0, len(expressions)), expressions)
}

func typesOf(expressions []*expr) []value.Type {
	types := make([]value.Type, len(expressions))
	for i, e := range expressions {
		types[i] = e.typ
	}
	return types
}

// bare returns an expression without the parentheses around it.
func bare(e ast.Expr) ast.Expr {
	if inner, ok := e.(*ast.ParenExpr); ok {
		return bare(inner.Expr)
	}
	return e
}

// unqualified returns an expression whose columns do not name their table, which may have an alias.
func unqualified(e ast.Expr) ast.Expr {
	return tree.Rewrite(e, func(e ast.Expr) ast.Expr {
		if name, ok := e.(*ast.ColName); ok {
			return &ast.ColName{Name: name.Name}
		}
		return nil
	})
}

// The methods below let an expr be an operand for package scalar, and a node of a tree.
var (
	_ scalar.Typed   = (*expr)(nil)
	_ scalar.Column  = (*expr)(nil)
	_ ast.Injectable = (*expr)(nil)
)

func (e *expr) ValueType() value.Type                       { return e.typ }
func (e *expr) Value(env *value.Env, _ sql.Row) value.Value { return e.eval(env) }
func (e *expr) IsColumn() bool                              { return e.column != nil }
func (e *expr) IsNonDeterministic() bool                    { return e.uses.volatile() }
func (e *expr) Type(*sql.Context) sql.Type                  { return e.typ.SQL() }
func (e *expr) IsNullable(*sql.Context) bool                { return e.nullable }
func (*expr) Resolved() bool                                { return true }
func (*expr) Children() []sql.Expression                    { return nil }

func (e *expr) WithChildren(*sql.Context, ...sql.Expression) (sql.Expression, error) { return e, nil }
func (e *expr) WithResolvedChildren(context.Context, []any) (any, error)             { return e, nil }

func (e *expr) Eval(ctx *sql.Context, _ sql.Row) (any, error) {
	env := value.NewEnv(ctx)
	native := value.ToEngine(env, e.eval(env), e.typ)
	return native, env.Err()
}

func (e *expr) String() string {
	switch {
	case e.column != nil:
		return e.column.String()
	case e.scalar != nil:
		return e.scalar.String()
	case e.source != nil:
		return ast.String(unqualified(e.source))
	}
	return "?"
}
