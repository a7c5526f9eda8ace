package query

import (
	"context"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// expr is a bound expression. It is either an operation of package scalar, or a leaf of one:
// a column, an aggregate, a window function or a subquery.
type expr struct {
	typ value.Type
	// eval computes it from the current rows.
	eval func(*value.Env) value.Value
	// asOperand, unless nil, takes the place of eval for an operation. It may give another kind than that of typ.
	asOperand func(*value.Env) value.Value
	// withType, unless nil, binds it anew for an operation that derives its type.
	withType func(derived value.Type) (*expr, error)
	uses     uses
	nullable bool
	// source is what it was bound from. It is nil for a column, and for a part of an operation.
	source ast.Expr

	// subquery, unless nil, is the one that it reads.
	subquery *subquery

	// At most one of these is set.
	scalar     sql.Expression
	column     *column
	membership *membership
	// rollupKey counts from one. It is the key of WITH ROLLUP that the expression reads.
	rollupKey int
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

// derived returns e as it is bound where a type is derived for the parameters that it is made of.
func (e *expr) derived(ctx *sql.Context, t value.Type) (*expr, error) {
	if e.scalar == nil {
		return e, nil
	}
	typed, err := scalar.Derived(ctx, e.scalar, t)
	if err != nil || typed == e.scalar {
		return e, err
	}
	bound := compile(ctx, typed)
	bound.source = e.source
	return bound, nil
}

// hasLeaf reports whether e is more than literals and operations on them.
func (e *expr) hasLeaf() bool { return hasLeaf(e.operation()) }

func hasLeaf(built sql.Expression) bool {
	_, leaf := built.(*expr)
	return leaf || slices.ContainsFunc(built.Children(), hasLeaf)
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
	_ scalar.Untyped = (*expr)(nil)
	_ scalar.Column  = (*expr)(nil)
	_ ast.Injectable = (*expr)(nil)
)

func (e *expr) ValueType() value.Type        { return e.typ }
func (e *expr) IsColumn() bool               { return e.column != nil }
func (e *expr) IsNonDeterministic() bool     { return e.uses.volatile() }
func (e *expr) Type(*sql.Context) sql.Type   { return e.typ.SQL() }
func (e *expr) IsNullable(*sql.Context) bool { return e.nullable }
func (*expr) Resolved() bool                 { return true }
func (*expr) Children() []sql.Expression     { return nil }

func (e *expr) WithChildren(*sql.Context, ...sql.Expression) (sql.Expression, error) { return e, nil }
func (e *expr) WithResolvedChildren(context.Context, []any) (any, error)             { return e, nil }

func (e *expr) IsUntyped() bool { return e.withType != nil }

func (e *expr) WithType(_ *sql.Context, derived value.Type) (sql.Expression, error) {
	return e.withType(derived)
}

func (e *expr) Value(env *value.Env, _ sql.Row) value.Value {
	if e.asOperand != nil {
		return e.asOperand(env)
	}
	return e.eval(env)
}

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
