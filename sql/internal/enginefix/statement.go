package enginefix

import (
	"bytes"
	"strconv"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// Statement edits a query, an UPDATE or a DELETE so that the planner does not round a
// decimal constant to the scale of the column that it is compared with.
func Statement(s ast.Statement) {
	switch s := s.(type) {
	case *ast.Insert:
		if query, ok := s.Rows.(ast.SelectStatement); ok {
			Statement(query)
		}
	case ast.SelectStatement, *ast.Update, *ast.Delete:
		_ = ast.Walk(func(n ast.SQLNode) (bool, error) {
			switch n := n.(type) {
			case *ast.ComparisonExpr:
				n.Left, n.Right = exact(n.Left, n.Right), exact(n.Right, n.Left)
			case *ast.RangeCond:
				n.From, n.To = exact(n.From, n.Left), exact(n.To, n.Left)
			}
			return true, nil
		}, s)
	}
}

// exact wraps a decimal constant that is compared with a column in a cast to its own type.
func exact(e, other ast.Expr) ast.Expr {
	const maxDigits, maxScale = 65, 30
	constant, ok := e.(*ast.SQLVal)
	if _, column := other.(*ast.ColName); !ok || !column || constant.Type != ast.FloatVal || bytes.ContainsAny(constant.Val, "eE") {
		return e
	}
	_, fraction, _ := bytes.Cut(constant.Val, []byte("."))
	if len(fraction) > maxScale || len(constant.Val) > maxDigits {
		return e
	}
	number := func(n int) *ast.SQLVal { return ast.NewIntVal([]byte(strconv.Itoa(n))) }
	return &ast.ConvertExpr{Name: "cast", Expr: e, Type: &ast.ConvertType{Type: "decimal", Length: number(maxDigits), Scale: number(len(fraction))}}
}
