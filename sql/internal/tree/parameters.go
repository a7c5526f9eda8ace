package tree

import (
	"slices"
	"strconv"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// WithArguments returns a copy of a prepared statement with a literal in the place of each parameter.
func WithArguments[Node ast.SQLNode](template Node, literals []ast.Expr) Node {
	return Rewrite(template, func(e ast.Expr) ast.Expr {
		placeholder, _ := MarkedParameter(e)
		if at, ok := ParameterAt(placeholder, len(literals)); ok && IsUnsigned(literals[at]) {
			return literals[at]
		}
		if at, ok := ParameterAt(e, len(literals)); ok {
			return Unmarked(literals[at])
		}
		return nil
	})
}

// ParameterAt returns which of so many parameters an expression is the placeholder of, if of any.
func ParameterAt(e ast.Expr, parameters int) (at int, ok bool) {
	parameter, ok := e.(*ast.SQLVal)
	if !ok || parameter.Type != ast.ValArg {
		return 0, false
	}
	n, err := strconv.Atoi(strings.TrimPrefix(string(parameter.Val), ":v"))
	return n - 1, err == nil && 1 <= n && n <= parameters // The parser also takes :name for a parameter.
}

// These prefix operators tell a parameter from a literal. Neither shows when it is printed.
const (
	parameterMarker = ""
	unsignedMarker  = " "
)

// Unsigned returns the argument for an integer that was sent as unsigned, which no literal can say.
func Unsigned(integer *ast.SQLVal) ast.Expr {
	return &ast.UnaryExpr{Operator: unsignedMarker, Expr: integer}
}

// IsUnsigned reports whether an expression is one of Unsigned.
func IsUnsigned(e ast.Expr) bool {
	prefixed, ok := e.(*ast.UnaryExpr)
	return ok && prefixed.Operator == unsignedMarker
}

// Unmarked returns an expression without its marker, if it has one.
func Unmarked(e ast.Expr) ast.Expr {
	if argument, ok := MarkedParameter(e); ok {
		return argument
	}
	return e
}

// MarkParameters returns a copy of a prepared statement with a marker on each parameter whose meaning
// differs from a literal's. An operation or a LIMIT gives a parameter its type, and
// ORDER BY and GROUP BY do not take one for a position. The marker stays when a literal takes the
// parameter's place.
func MarkParameters[Node ast.SQLNode](template Node) Node {
	marked := Copy(template)
	Inspect(marked, func(node ast.SQLNode) bool {
		switch n := node.(type) {
		case *ast.UnaryExpr:
			if n.Operator != parameterMarker {
				markPlaceholders(&n.Expr)
			}
		case *ast.BinaryExpr:
			markPlaceholders(&n.Left, &n.Right)
		case *ast.ComparisonExpr:
			markPlaceholders(&n.Left, &n.Right)
		case *ast.RangeCond:
			markPlaceholders(&n.Left, &n.From, &n.To)
		case *ast.IntervalExpr:
			markPlaceholders(&n.Expr)
		case *ast.Limit:
			markPlaceholders(&n.Offset, &n.Rowcount)
		case *ast.Order:
			markPlaceholders(&n.Expr)
		case *ast.Select:
			for i := range n.GroupBy {
				markPlaceholders(&n.GroupBy[i])
			}
			markItems(n.SelectExprs...)
		case *ast.ConvertExpr:
			markPlaceholders(&n.Expr)
		case *ast.ExtractFuncExpr:
			markPlaceholders(&n.Expr)
		case *ast.TimestampFuncExpr:
			markPlaceholders(&n.Expr1, &n.Expr2)
		case *ast.GroupConcatExpr:
			markItems(n.Exprs...)
		case *ast.CaseExpr:
			markPlaceholders(&n.Expr, &n.Else)
		case *ast.When:
			markPlaceholders(&n.Cond, &n.Val)
		case *ast.FuncExpr:
			for at, argument := range n.Exprs {
				if isCount := n.Over != nil && (at == 1 || n.Name.EqualString("ntile")); !isCount {
					markItems(argument)
				}
			}
		}
		return true
	})
	return marked
}

// markItems is markPlaceholders for what is selected, or given to a function.
func markItems(items ...ast.SelectExpr) {
	for _, item := range items {
		if plain, ok := item.(*ast.AliasedExpr); ok {
			markPlaceholders(&plain.Expr)
		}
	}
}

// markPlaceholders marks each operand that is a placeholder, and each within its brackets or its list.
func markPlaceholders(operands ...*ast.Expr) {
	for _, operand := range operands {
		switch e := (*operand).(type) {
		case *ast.ParenExpr:
			markPlaceholders(&e.Expr)
		case ast.ValTuple:
			for i := range e {
				markPlaceholders(&e[i])
			}
		case *ast.SQLVal:
			if e.Type == ast.ValArg {
				*operand = &ast.UnaryExpr{Operator: parameterMarker, Expr: e}
			}
		}
	}
}

// MarkedParameter returns what stands for a parameter, if an expression is one with its marker.
func MarkedParameter(e ast.Expr) (argument ast.Expr, ok bool) {
	prefixed, ok := e.(*ast.UnaryExpr)
	if !ok || prefixed.Operator != parameterMarker && prefixed.Operator != unsignedMarker {
		return nil, false
	}
	return prefixed.Expr, true
}

// HasMarkedParameter reports whether an expression has a parameter with its marker.
func HasMarkedParameter(e ast.Expr) bool {
	return slices.ContainsFunc(All[*ast.UnaryExpr](e), func(prefixed *ast.UnaryExpr) bool {
		_, marked := MarkedParameter(prefixed)
		return marked
	})
}

// LimitParameters returns which of so many parameters are counts of a LIMIT, in a statement that has been marked.
func LimitParameters(marked ast.SQLNode, parameters int) (positions []int) {
	for _, limit := range All[*ast.Limit](marked) {
		if limit == nil {
			continue
		}
		for _, count := range []ast.Expr{limit.Offset, limit.Rowcount} {
			placeholder, _ := MarkedParameter(count)
			if at, ok := ParameterAt(placeholder, parameters); ok {
				positions = append(positions, at)
			}
		}
	}
	return positions
}
