package query

import (
	"slices"

	"github.com/dolthub/vitess/go/sqltypes"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// matchZeroDates returns a WHERE in which IS NULL also matches the zero date of a DATE or a
// DATETIME that is NOT NULL. MySQL does that only where the test must hold for the whole
// condition to, and so not within an OR. negated is set within a NOT.
func matchZeroDates(s scope, condition ast.Expr, negated bool) ast.Expr {
	switch n := condition.(type) {
	case *ast.ParenExpr:
		return &ast.ParenExpr{Expr: matchZeroDates(s, n.Expr, negated)}
	case *ast.NotExpr:
		return &ast.NotExpr{Expr: matchZeroDates(s, n.Expr, !negated)}
	case *ast.AndExpr:
		if !negated {
			return &ast.AndExpr{Left: matchZeroDates(s, n.Left, false), Right: matchZeroDates(s, n.Right, false)}
		}
	case *ast.OrExpr:
		if negated {
			return &ast.OrExpr{Left: matchZeroDates(s, n.Left, true), Right: matchZeroDates(s, n.Right, true)}
		}
	case *ast.IsExpr:
		switch {
		case !negated && n.Operator == ast.IsNullStr && isRequiredDate(s, n.Expr):
			return &ast.OrExpr{Left: n, Right: isZero(n.Expr)}
		case negated && n.Operator == ast.IsNotNullStr && isRequiredDate(s, n.Expr):
			return &ast.NotExpr{Expr: &ast.OrExpr{Left: &ast.IsExpr{Operator: ast.IsNullStr, Expr: n.Expr}, Right: isZero(n.Expr)}}
		}
	case *ast.FuncExpr:
		if negated || !n.Name.EqualString("isnull") || len(n.Exprs) != 1 {
			break
		}
		if argument, ok := n.Exprs[0].(*ast.AliasedExpr); ok && isRequiredDate(s, argument.Expr) {
			return &ast.OrExpr{Left: n, Right: isZero(argument.Expr)}
		}
	}
	return condition
}

func isZero(date ast.Expr) ast.Expr {
	return &ast.ComparisonExpr{Operator: ast.EqualStr, Left: date, Right: ast.NewIntVal([]byte("0"))}
}

// isRequiredDate reports whether an expression names a stored DATE or DATETIME that is NOT NULL.
func isRequiredDate(s scope, e ast.Expr) bool {
	if _, named := bare(e).(*ast.ColName); !named {
		return false
	}
	bound, err := bindExpr(s, e) // Any error comes again when the whole condition is bound.
	if err != nil || bound.column == nil || bound.column.declared == nil {
		return false
	}
	declared := bound.column.declared
	return !declared.Nullable && (declared.Type.Type() == sqltypes.Date || declared.Type.Type() == sqltypes.Datetime)
}

// isRejectedDate reports whether a value is a date that the session's mode does not let a write store.
func isRejectedDate(env *value.Env, v value.Value) bool {
	return v.Kind().Dated() && !env.Accepts(v.DateTime(), value.ZerosByMode)
}

// fitsTemporaryTable reports whether MySQL could keep a row in a temporary table, and otherwise refuses the
// statement. In a strict write MySQL fails on a rejected date, if its plan puts that row there.
func fitsTemporaryTable(env *value.Env, row []value.Value) bool {
	if env.Strict() && slices.ContainsFunc(row, func(v value.Value) bool { return isRejectedDate(env, v) }) {
		env.Fail(supported.Refusal("a zero date in a derived table or a set operation of a strict write"))
		return false
	}
	return true
}
