package query

import (
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// orderTests says, for each comparison, whether it holds for the order of two values.
var orderTests = map[string]func(order int) bool{
	ast.EqualStr:        func(order int) bool { return order == 0 },
	ast.NotEqualStr:     func(order int) bool { return order != 0 },
	ast.LessThanStr:     func(order int) bool { return order < 0 },
	ast.LessEqualStr:    func(order int) bool { return order <= 0 },
	ast.GreaterThanStr:  func(order int) bool { return order > 0 },
	ast.GreaterEqualStr: func(order int) bool { return order >= 0 },
}

// quantified is a comparison with ANY or ALL of a subquery's values.
type quantified struct {
	left       *expr
	subquery   *subquery
	comparison value.Comparison
	holds      func(order int) bool
	all        bool
	// extremes is what decides the comparison. It is kept if the subquery's rows cannot differ.
	extremes *extremes
}

// extremes sums up some values. The least and the greatest are NULL if there are no others.
type extremes struct {
	least, greatest value.Value
	hasNull         bool
}

func bindQuantified(s scope, row ast.Expr, operator string, all bool, query *ast.Subquery) (*expr, error) {
	switch {
	case operator == ast.EqualStr && !all, operator == ast.NotEqualStr && all:
		return bindMembership(s, row, query, all)
	case orderTests[operator] == nil:
		return nil, sqlerr.Syntax.New("ANY or ALL after " + operator)
	}
	left, q, comparisons, err := bindCompared(s, row, query)
	if err != nil {
		return nil, err
	}
	if len(left) != 1 {
		return nil, sqlerr.OperandColumns.New(1)
	}
	if !sortAlike(left[0].typ, q.fields()[0].typ) {
		return nil, supported.Refusal("ANY or ALL between values of these types")
	}
	c := &quantified{left: left[0], subquery: q, comparison: comparisons[0], holds: orderTests[operator], all: all}
	s.stateful = append(s.stateful, c)
	return &expr{typ: value.BooleanType, nullable: true, subquery: q, uses: append(usesOf(left...), q.uses...), eval: c.eval}, nil
}

// sortAlike reports whether values of a type have the same order when compared with another type.
// MySQL may find their least or greatest first, by their own order, and compare only that.
func sortAlike(other, t value.Type) bool {
	switch {
	case t.Kind == value.KindNull || other.Kind == value.KindNull:
		return true
	case t.Kind == value.KindText:
		return other.Kind == value.KindText && (other.Collation == t.Collation || other.Coercibility > t.Coercibility)
	case t.Kind.Dated():
		return other.Kind.Dated()
	case t.Kind == value.KindTime:
		return other.Kind == value.KindTime
	}
	plainNumber := func(k value.Kind) bool { return k.Numeric() && k != value.KindBit && k != value.KindYear }
	return plainNumber(t.Kind) && plainNumber(other.Kind)
}

func (c *quantified) reset() { c.extremes = nil }

// eval needs only the extremes: if any value settles the result, one of those does.
func (c *quantified) eval(env *value.Env) value.Value {
	left := c.left.eval(env)
	if c.extremes == nil || !c.subquery.uses.constant() {
		c.extremes = c.read(env)
	}
	x := c.extremes
	switch {
	case x.least.IsNull() && !x.hasNull:
		return value.Bool(c.all)
	case x.least.IsNull() || left.IsNull():
		return value.Null
	}
	for _, v := range []value.Value{x.least, x.greatest} {
		if c.holds(c.comparison.Compare(env, left, v)) != c.all {
			return value.Bool(!c.all)
		}
	}
	if x.hasNull {
		return value.Null
	}
	return value.Bool(c.all)
}

func (c *quantified) read(env *value.Env) *extremes {
	x := &extremes{}
	for row := range c.subquery.rows(env) {
		switch v := row[0]; {
		case v.IsNull():
			x.hasNull = true
		case x.least.IsNull():
			x.least, x.greatest = v, v
		case value.Compare(v, x.least) < 0:
			x.least = v
		case value.Compare(v, x.greatest) > 0:
			x.greatest = v
		}
	}
	return x
}
