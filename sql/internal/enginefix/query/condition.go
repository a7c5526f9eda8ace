package query

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/value"
)

// condition is a conjunct of WHERE or ON, with what a plan can make of it.
type condition struct {
	*expr
	// needs is the tables of its block that must have current rows.
	needs sourceSet
	// restriction, unless nil, is true of every row for which the condition is.
	restriction *restriction
	// equated is the two sides of =, or is empty.
	equated []*expr
	// fixed, unless nil, is a column that MySQL rewrites it to equate with a constant.
	fixed *column
	// rejectsNull is the tables for whose rows of NULLs it is not true.
	rejectsNull sourceSet
}

// mirrored is each comparison with its sides swapped.
var mirrored = map[string]string{"=": "=", "<=>": "<=>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// bindConditions binds a WHERE or an ON.
func bindConditions(s scope, tree ast.Expr) ([]*condition, error) {
	whole, err := bindExpr(s, tree)
	if err != nil {
		return nil, err
	}
	return analysis{s.ctx, s}.appendConjuncts(nil, whole.operation()), nil
}

// analysis takes a condition apart.
type analysis struct {
	ctx   *sql.Context
	scope scope
}

func (a analysis) appendConjuncts(all []*condition, e sql.Expression) []*condition {
	operator, operands := scalar.Parts(e)
	if operator == "AND" {
		for _, operand := range operands {
			all = a.appendConjuncts(all, operand)
		}
		return all
	}
	var negated string
	var within []sql.Expression
	if operator == "NOT" {
		negated, within = scalar.Parts(operands[0])
	}
	if negated == "NOT" {
		return a.appendConjuncts(all, within[0])
	}
	if negated == "OR" {
		for _, operand := range within {
			opposite, _ := scalar.Not(a.ctx, operand) // OR has accepted it as a condition.
			all = a.appendConjuncts(all, opposite)
		}
		return all
	}
	c := &condition{expr: compile(a.ctx, e)}
	c.needs = c.uses.sources(a.scope.block)
	if c.uses.volatile() { // It is tried once for each row of the whole join.
		for _, src := range a.scope.sources {
			c.needs |= src.bit
		}
		return append(all, c)
	}
	if date := a.zeroDateTest(operator, operands); date != nil {
		c.expr = &expr{typ: value.BooleanType, uses: c.uses, eval: func(env *value.Env) value.Value {
			v := date.value(env)
			return value.Bool(v.IsNull() || v.DateTime() == 0)
		}}
		return append(all, c)
	}
	c.restriction = a.restriction(e)
	c.rejectsNull = a.rejectsNull(e)
	switch {
	case operator == "=", operator == "IN" && len(operands) == 2:
		c.equated = []*expr{compile(a.ctx, operands[0]), compile(a.ctx, operands[1])}
	case negated == "<>":
		c.equated = []*expr{compile(a.ctx, within[0]), compile(a.ctx, within[1])}
	case operator == "NOT", operator == "BETWEEN" && !hasLeaf(operands[1]) && operands[1].String() == operands[2].String():
		c.fixed = a.column(operands[0])
	case operator == "OR" && len(a.scope.sources) == 1: // In a join, MySQL draws nothing from it.
		c.fixed = a.zeroDateAlternative(operands[0], operands[1])
	}
	return append(all, c)
}

// zeroDateAlternative returns the column of the sides of an OR such as matchZeroDates makes, or nil.
func (a analysis) zeroDateAlternative(isNull, isZero sql.Expression) *column {
	date := a.zeroDateTest(scalar.Parts(isNull))
	if operator, sides := scalar.Parts(isZero); operator != "=" || a.column(sides[0]) != date || hasLeaf(sides[1]) {
		return nil
	}
	return date
}

// zeroDateTest returns the column of a conjunct of WHERE that is IS NULL of a DATE or a DATETIME
// that is declared NOT NULL. There, and only there, MySQL has it match the zero date too.
func (a analysis) zeroDateTest(operator string, operands []sql.Expression) *column {
	if operator != "IS NULL" || a.scope.clause != whereClause {
		return nil
	}
	leaf, ok := operands[0].(*expr)
	if !ok || leaf.column == nil {
		return nil
	}
	c := leaf.column
	if c.declared == nil || c.nullable || !c.typ.Kind.Dated() || c.declared.Type.Type() == sqltypes.Timestamp {
		return nil
	}
	return c
}

// rejectsNull returns the tables for whose rows of NULLs a condition is not true.
func (a analysis) rejectsNull(e sql.Expression) (rejected sourceSet) {
	switch operator, operands := scalar.Parts(e); operator {
	case "AND":
		return a.rejectsNull(operands[0]) | a.rejectsNull(operands[1])
	case "OR":
		return a.rejectsNull(operands[0]) & a.rejectsNull(operands[1])
	case isNotNull, "BETWEEN":
		return a.nullWith(operands...)
	case "NOT":
		switch inner, within := scalar.Parts(operands[0]); inner {
		case "IS NULL":
			return a.nullWith(within...)
		case "NOT":
			return a.rejectsNull(within[0])
		}
	}
	if leaf, ok := e.(*expr); ok && leaf.membership != nil && !leaf.membership.negated {
		for _, side := range leaf.membership.left {
			rejected |= a.nullWith(side.operation())
		}
	}
	return rejected | a.nullWith(e)
}

// nullWith returns the tables for whose rows of NULLs one of some expressions is NULL.
func (a analysis) nullWith(expressions ...sql.Expression) (tables sourceSet) {
	for _, e := range expressions {
		switch operator, operands := scalar.Parts(e); operator {
		case "=", "<>", "<", "<=", ">", ">=", "LIKE", "NOT", "+", "-", "*", "/", "%":
			tables |= a.nullWith(operands...)
		case "IN", "BETWEEN", "DATE_ADD", "DATE_SUB":
			tables |= a.nullWith(operands[0])
		}
		if leaf, ok := e.(*expr); ok && leaf.column != nil {
			tables |= leaf.uses.sources(a.scope.block)
		}
	}
	return tables
}

func (a analysis) restriction(e sql.Expression) (r *restriction) {
	switch operator, operands := scalar.Parts(e); operator {
	case "AND":
		for _, operand := range operands {
			r = allOf(r, a.restriction(operand))
		}
	case "OR":
		r = a.restriction(operands[0])
		for _, operand := range operands[1:] {
			r = anyOf(r, a.restriction(operand))
		}
	case "IS NULL":
		r = a.compared(operands[0], "<=>", expression.NewLiteral(nil, types.Null))
	case isNotNull:
		r = a.compared(operands[0], operator)
	case "IN":
		r = a.compared(operands[0], "=", operands[1:]...)
	case "LIKE":
		r = a.compared(operands[0], operator, operands[1])
	case "BETWEEN":
		if both := a.compared(operands[0], "=", operands[1:]...); both != nil {
			r = allOf(a.compared(operands[0], ">=", operands[1]), a.compared(operands[0], "<=", operands[2]))
		}
	case "=", "<=>", "<", "<=", ">", ">=":
		r = allOf(a.compared(operands[0], operator, operands[1]), a.compared(operands[1], mirrored[operator], operands[0]))
	default:
		if leaf, ok := e.(*expr); ok && leaf.membership != nil {
			r = a.membership(leaf.membership)
		}
	}
	return r
}

// column returns the column of the condition's block that has an expression's values, or nil.
// That may be the hidden column of an index on the expression.
func (a analysis) column(e sql.Expression) *column {
	if leaf, ok := e.(*expr); ok {
		if leaf.column != nil && leaf.column.source.block == a.scope.block {
			return leaf.column
		}
		return nil
	}
	for _, s := range a.scope.sources {
		for _, c := range s.columns {
			if c.generated != nil && c.declared.HiddenSystem && c.generated.same(compile(a.ctx, e)) && c.typ.Collation == c.generated.typ.Collation {
				return c
			}
		}
	}
	return nil
}

// compared returns nil unless the left side is a column, and all on the right are compared with
// it in one way. BETWEEN and IN may otherwise choose a way that suits them all.
func (a analysis) compared(left sql.Expression, operator string, right ...sql.Expression) *restriction {
	c := a.column(left)
	if c == nil {
		return nil
	}
	r := &restriction{column: c, operator: operator}
	var first value.Type
	for _, e := range right {
		operand := compile(a.ctx, e)
		r.operands, r.uses = append(r.operands, operand), append(r.uses, operand.uses...)
		switch t := operand.typ; {
		case t.Kind == value.KindNull, t.Kind.Exact() && first.Kind.Exact(), t.Kind.Dated() && first.Kind.Dated():
		case first.Kind == value.KindNull:
			first = t
		case t.Kind != first.Kind || t.Collation != first.Collation || t.Coercibility != first.Coercibility:
			return nil
		}
	}
	return r
}

func (a analysis) membership(m *membership) *restriction {
	c := a.column(m.left[0])
	if c == nil || m.negated || len(m.subquery.uses) > 0 {
		return nil
	}
	return &restriction{column: c, operator: "=", subquery: m.subquery}
}
