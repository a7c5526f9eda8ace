package scalar

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// expression turns each form of the syntax into a call of one of supported.Scalars.
func (t *translator) expression(e ast.Expr) sql.Expression {
	if t.Err() != nil {
		return null
	}
	if answer, err := t.leaf(e); err != nil {
		return t.fail(err)
	} else if answer != nil {
		return answer
	}
	switch n := e.(type) {
	case *ast.ParenExpr:
		return t.expression(n.Expr)
	case *ast.NullVal:
		return null
	case ast.BoolVal:
		return t.literal(n, &constant{typ: value.BooleanType, v: value.Bool(bool(n))}, nil)
	case *ast.SQLVal:
		if n.Type == ast.ValArg {
			return placeholder(n)
		}
		c, err := readLiteral(t.Env, n)
		return t.literal(n, c, err)
	case *ast.ColName:
		return t.variable(n)
	case ast.ValTuple:
		return t.fail(sqlerr.OperandColumns.New(1))
	case *ast.AndExpr:
		return t.call("AND", n.Left, n.Right)
	case *ast.OrExpr:
		return t.call("OR", n.Left, n.Right)
	case *ast.XorExpr:
		return t.call("XOR", n.Left, n.Right)
	case *ast.NotExpr:
		return t.call("NOT", n.Expr)
	case *ast.IsExpr:
		return t.negatable(n.Operator, n.Expr)
	case *ast.RangeCond:
		return t.negatable(n.Operator, n.Left, n.From, n.To)
	case *ast.ComparisonExpr:
		return t.comparison(n)
	case *ast.BinaryExpr:
		return t.binary(n)
	case *ast.UnaryExpr:
		return t.unary(n)
	case *ast.CaseExpr:
		return t.choice(n)
	case *ast.FuncExpr:
		return t.function(n)
	}
	return t.specialForm(e)
}

var trims = map[string]string{ast.Both: "TRIM BOTH", ast.Leading: "TRIM LEADING", ast.Trailing: "TRIM TRAILING"}

// specialForm is expression for the functions that have keywords among their arguments.
func (t *translator) specialForm(e ast.Expr) sql.Expression {
	switch n := e.(type) {
	case *ast.ConvertExpr:
		return t.bind("CAST AS", t.expression(n.Expr), keyword(castName(n.Type)))
	case *ast.ConvertUsingExpr:
		return t.bind("CONVERT USING", t.expression(n.Expr), keyword(n.Type))
	case *ast.CollateExpr:
		return t.bind("COLLATE", t.expression(n.Expr), keyword(n.Collation))
	case *ast.TrimExpr:
		return t.call(trims[n.Dir], n.Pattern, n.Str)
	case *ast.SubstrExpr:
		if n.Name != nil {
			return t.call("SUBSTRING", n.Name, n.From, n.To)
		}
		return t.call("SUBSTRING", n.StrVal, n.From, n.To)
	case *ast.TimestampFuncExpr:
		return t.bind(strings.ToUpper(n.Name), t.unit(n.Unit, supported.SimpleUnits), t.expression(n.Expr1), t.expression(n.Expr2))
	case *ast.ExtractFuncExpr:
		return t.bind("EXTRACT FROM", t.unit(n.Unit, supported.Units), t.expression(n.Expr))
	case *ast.CharExpr:
		bytes := t.function(&ast.FuncExpr{Name: ast.NewColIdent("CHAR"), Exprs: n.Exprs})
		if n.Type == "" {
			return bytes
		}
		return t.bind("CONVERT USING", bytes, keyword(n.Type))
	case *ast.IntervalExpr:
		return t.fail(sqlerr.Syntax.New("An INTERVAL can only be added to a date, or subtracted from one"))
	}
	return t.fail(supported.Refusal(ast.String(e)))
}

func (t *translator) unit(name string, allowed []string) sql.Expression {
	name = strings.TrimPrefix(strings.ToUpper(name), "SQL_TSI_")
	if !slices.Contains(allowed, name) {
		return t.fail(sqlerr.Syntax.New(fmt.Sprintf("%s is not a unit of time here", name)))
	}
	return keyword(name)
}

// negated is the operators that are NOT of another.
var negated = map[string]string{
	ast.NotInStr: ast.InStr, ast.NotLikeStr: ast.LikeStr, ast.NotRegexpStr: ast.RegexpStr,
	ast.NotBetweenStr: ast.BetweenStr, ast.IsNotTrueStr: ast.IsTrueStr, ast.IsNotFalseStr: ast.IsFalseStr,
}

func (t *translator) negatable(operator string, args ...ast.Expr) sql.Expression {
	if positive, ok := negated[operator]; ok {
		return t.bind("NOT", t.negatable(positive, args...))
	}
	switch {
	case operator == ast.NotEqualStr:
		operator = "<>"
	case operator == ast.LikeStr && len(args) == 3:
		operator = "LIKE ESCAPE"
	}
	return t.call(strings.ToUpper(operator), args...)
}

func unbracketed(e ast.Expr) ast.Expr {
	if inner, ok := e.(*ast.ParenExpr); ok {
		return unbracketed(inner.Expr)
	}
	return e
}

func (t *translator) comparison(n *ast.ComparisonExpr) sql.Expression {
	if row, ok := unbracketed(n.Left).(ast.ValTuple); ok {
		return t.rowComparison(row, n.Operator, n.Right)
	}
	list, isList := n.Right.(ast.ValTuple)
	switch {
	case isList && (n.Operator == ast.InStr || n.Operator == ast.NotInStr):
		return t.negatable(n.Operator, append([]ast.Expr{n.Left}, list...)...)
	case n.Escape != nil:
		return t.negatable(n.Operator, n.Left, n.Right, n.Escape)
	}
	return t.negatable(n.Operator, n.Left, n.Right)
}

// rowComparison returns comparisons of columns that mean the same as one of rows.
func (t *translator) rowComparison(left ast.ValTuple, operator string, other ast.Expr) sql.Expression {
	right, isRow := unbracketed(other).(ast.ValTuple)
	switch {
	case operator == ast.NotInStr:
		return t.bind("NOT", t.rowComparison(left, ast.InStr, other))
	case operator == ast.InStr && len(right) == 1:
		return t.rowComparison(left, ast.EqualStr, right[0])
	case operator == ast.InStr && isRow: // in halves, so that the tree is shallow
		return t.bind("OR", t.rowComparison(left, operator, right[:len(right)/2]), t.rowComparison(left, operator, right[len(right)/2:]))
	case len(right) != len(left) || !strings.ContainsAny(operator, "<=>"):
		return t.fail(sqlerr.OperandColumns.New(len(left)))
	case slices.ContainsFunc(left, func(e ast.Expr) bool { _, nested := unbracketed(e).(ast.ValTuple); return nested }):
		return t.fail(supported.Refusal("a row within a row"))
	}
	result := t.negatable(operator, left[len(left)-1], right[len(left)-1])
	for i := len(left) - 2; i >= 0; i-- {
		switch operator {
		case ast.EqualStr, ast.NullSafeEqualStr:
			result = t.bind("AND", t.negatable(operator, left[i], right[i]), result)
		case ast.NotEqualStr:
			result = t.bind("OR", t.negatable(operator, left[i], right[i]), result)
		default: // the first pair that is not equal decides, even if it has a NULL
			a, b := t.expression(left[i]), t.expression(right[i])
			result = t.bind("IF", t.bind("=", a, b), result, t.bind(operator[:1], a, b))
		}
	}
	return result
}

func (t *translator) binary(n *ast.BinaryExpr) sql.Expression {
	before, _ := n.Left.(*ast.IntervalExpr)
	after, _ := n.Right.(*ast.IntervalExpr)
	switch {
	case n.Operator == ast.PlusStr && before != nil:
		return t.move("DATE_ADD", n.Right, before)
	case n.Operator == ast.PlusStr && after != nil:
		return t.move("DATE_ADD", n.Left, after)
	case n.Operator == ast.MinusStr && after != nil:
		return t.move("DATE_SUB", n.Left, after)
	case n.Operator == ast.JSONExtractOp:
		return t.call("JSON_EXTRACT", n.Left, n.Right)
	case n.Operator == ast.JSONUnquoteExtractOp:
		return t.bind("JSON_UNQUOTE", t.call("JSON_EXTRACT", n.Left, n.Right))
	}
	return t.call(strings.ToUpper(n.Operator), n.Left, n.Right)
}

func (t *translator) move(name string, date ast.Expr, by *ast.IntervalExpr) sql.Expression {
	return t.bind(name, t.expression(date), t.expression(by.Expr), t.unit(by.Unit, supported.Units))
}

var prefixes = map[string]string{ast.UMinusStr: "UNARY -", ast.TildaStr: "~", ast.BangStr: "NOT", ast.BinaryStr: "BINARY OF"}

func (t *translator) unary(n *ast.UnaryExpr) sql.Expression {
	if argument, ok := tree.MarkedParameter(n); ok {
		return asParameter(t.Env, t.expression(argument), tree.IsUnsigned(n))
	}
	if n.Operator == ast.UPlusStr {
		return t.expression(n.Expr)
	}
	if name, ok := prefixes[n.Operator]; ok {
		return t.call(name, n.Expr)
	}
	switch operand := n.Expr.(type) {
	case *ast.SQLVal:
		c, err := readIntroduced(strings.TrimPrefix(strings.TrimSpace(n.Operator), "_"), operand)
		return t.literal(n, c, err)
	case *ast.CollateExpr: // the parser binds COLLATE too tightly
		return t.bind("COLLATE", t.unary(&ast.UnaryExpr{Operator: n.Operator, Expr: operand.Expr}), keyword(operand.Collation))
	}
	return t.fail(sqlerr.Syntax.New("Only a literal can follow the name of a character set"))
}

func (t *translator) choice(n *ast.CaseExpr) sql.Expression {
	name, args := "CASE WHEN", []ast.Expr{}
	if n.Expr != nil {
		name, args = "CASE OF", append(args, n.Expr)
	}
	for _, when := range n.Whens {
		args = append(args, when.Cond, when.Val)
	}
	return t.call(name, append(args, cmp.Or[ast.Expr](n.Else, &ast.NullVal{}))...)
}

// movers is the functions that take an INTERVAL.
var movers = map[string]string{"DATE_ADD": "DATE_ADD", "ADDDATE": "DATE_ADD", "DATE_SUB": "DATE_SUB", "SUBDATE": "DATE_SUB"}

// longerInMySQL is the functions that MySQL allows more arguments than are supported.
var longerInMySQL = []string{"TIMESTAMP", "FORMAT", "JSON_SEARCH", "JSON_VALUE", "REGEXP_INSTR", "REGEXP_SUBSTR", "REGEXP_REPLACE", "ST_GEOMFROMTEXT", "ST_ASTEXT", "ST_X", "ST_Y"}

func (t *translator) function(n *ast.FuncExpr) sql.Expression {
	name := strings.ToUpper(n.Name.String())
	function := supported.Scalar(name)
	switch {
	case !n.Qualifier.IsEmpty():
		return t.fail(sqlerr.UnknownFunction.New(n.Qualifier, n.Name))
	case function == nil || function.Syntax != "" && movers[name] == "":
		return t.fail(supported.Refusal("function " + name + "()"))
	}
	args := make([]ast.Expr, len(n.Exprs))
	for i, e := range n.Exprs {
		arg, ok := e.(*ast.AliasedExpr)
		if !ok || n.Distinct || !arg.As.IsEmpty() {
			return t.fail(sqlerr.Syntax.New(fmt.Sprintf("%s() takes only plain arguments", name)))
		}
		args[i] = arg.Expr
	}
	if mover := movers[name]; mover != "" && len(args) == 2 {
		if by, ok := args[1].(*ast.IntervalExpr); ok {
			return t.move(mover, args[0], by)
		}
	}
	switch {
	case function.Syntax != "":
		return t.fail(sqlerr.Syntax.New(fmt.Sprintf("%s() takes a date and an INTERVAL", name)))
	case slices.Contains(longerInMySQL, name) && len(args) > len(function.Args):
		return t.fail(supported.Refusal(name + "() with so many arguments"))
	case !function.Takes(len(args)):
		return t.fail(sqlerr.ArgumentCount.New(n.Name))
	}
	return t.call(name, args...)
}
