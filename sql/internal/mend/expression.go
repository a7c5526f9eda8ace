package mend

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// mendExpression leaves what it has mended alone, if it is given that again.
func mendExpression(ctx *sql.Context, e sql.Expression) (_ sql.Expression, _ transform.TreeIdentity, err error) {
	var operands []sql.Expression
	switch e := e.(type) {
	case *expression.InTuple, *expression.HashInTuple:
		in := e.(expression.BinaryExpression)
		items, _ := in.Right().(expression.Tuple)
		if operands = collate(ctx, append([]sql.Expression{in.Left()}, items...)); operands != nil {
			if _, hashed := e.(*expression.HashInTuple); hashed {
				mended, err := expression.NewHashInTuple(ctx, operands[0], expression.Tuple(operands[1:]))
				return mended, transform.NewTree, err
			}
			operands = []sql.Expression{operands[0], expression.Tuple(operands[1:])}
		}
	case *expression.NullSafeEquals:
		operands = collate(ctx, e.Children())
	case *aggregation.CountDistinct:
		operands = collateEach(ctx, e.Children())
	case *expression.Equals, *expression.LessThan, *expression.LessThanOrEqual, *expression.GreaterThan, *expression.GreaterThanOrEqual:
		operands = widenDecimals(ctx, e.Children())
	}
	if operands == nil {
		return e, transform.SameTree, nil
	}
	e, err = e.WithChildren(ctx, operands...)
	return e, transform.NewTree, err
}

// widenDecimals keeps the engine from rounding one side of a comparison to the other's scale.
func widenDecimals(ctx *sql.Context, sides []sql.Expression) []sql.Expression {
	left, right := sides[0].Type(ctx), sides[1].Type(ctx)
	at := slices.IndexFunc([]sql.Type{left, right}, types.IsDecimal)
	if _, mended := sides[max(at, 0)].(*mapped); at < 0 || mended || left.Equals(right) {
		return nil
	}
	sides = slices.Clone(sides)
	sides[at] = &mapped{expression.UnaryExpressionStub{Child: sides[at]}, types.InternalDecimalType, func(v any) any { return v }}
	return sides
}

// collationOf returns the collation of text, unless that compares bytes as they are.
func collationOf(t sql.Type) (sql.CollationID, bool) {
	if !types.IsTextOnly(t) {
		return 0, false
	}
	c := t.(sql.StringType).Collation()
	return c, c != sql.Collation_Default && c.Sorter() != nil
}

// collate returns texts that are to be compared as their weights, or nil if there is no
// need. For IN, <=> and DISTINCT the engine ignores collations.
func collate(ctx *sql.Context, texts []sql.Expression) []sql.Expression {
	at := slices.IndexFunc(texts, func(e sql.Expression) bool { _, ok := collationOf(e.Type(ctx)); return ok })
	if at < 0 {
		return nil
	}
	collation, strength := sql.GetCoercibility(ctx, texts[at])
	for _, e := range texts {
		if t := e.Type(ctx); t != types.Null && !types.IsTextOnly(t) {
			return nil
		}
		if c, s := sql.GetCoercibility(ctx, e); s < strength {
			collation, strength = c, s
		}
	}
	weigh := collation.Sorter()
	if weigh == nil {
		return nil
	}
	weights := make([]sql.Expression, len(texts))
	for i, e := range texts {
		weights[i] = &mapped{expression.UnaryExpressionStub{Child: e}, types.LongText, func(v any) any { return weightsOf(v, weigh) }}
	}
	return weights
}

// weightsOf spells a text's weights in ASCII, since the engine insists on valid text.
func weightsOf(v any, weigh sql.CollationSorter) any {
	text, ok := v.(string)
	if !ok {
		return v
	}
	var weights []byte
	for _, r := range text {
		for w := uint32(weigh(r)); w != 0; w >>= 6 {
			weights = append(weights, 64|byte(w&63))
		}
		weights = append(weights, ' ')
	}
	return string(weights)
}

// collateEach is collate for values that are not compared with each other.
func collateEach(ctx *sql.Context, values []sql.Expression) (mended []sql.Expression) {
	for i, e := range values {
		if _, all := e.(*expression.Star); all {
			return nil
		}
		if weights := collate(ctx, []sql.Expression{e}); weights != nil {
			if mended == nil {
				mended = slices.Clone(values)
			}
			mended[i] = weights[0]
		}
	}
	return mended
}

func collateDistinct(ctx *sql.Context, n *plan.Distinct) sql.Node {
	if len(n.Expressions()) > 0 {
		return nil
	}
	schema := n.Schema(ctx)
	columns := make([]sql.Expression, len(schema))
	for i, c := range schema {
		columns[i] = &fromEnd{expression.NewGetField(i, c.Type, c.Name, c.Nullable), len(schema)}
	}
	if columns = collateEach(ctx, columns); columns == nil {
		return nil
	}
	return plan.NewDistinct(n.Child, columns...)
}

// fromEnd is a column of a row that may begin with those of an outer query.
type fromEnd struct {
	*expression.GetField
	width int
}

func (f *fromEnd) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	return f.GetField.Eval(ctx, row[max(0, len(row)-f.width):])
}

// mapped is a function of another expression.
type mapped struct {
	expression.UnaryExpressionStub
	typ sql.Type
	f   func(any) any
}

func (m *mapped) String() string             { return m.Child.String() }
func (m *mapped) Type(*sql.Context) sql.Type { return m.typ }

func (m *mapped) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	v, err := m.Child.Eval(ctx, row)
	return m.f(v), err
}

func (m *mapped) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &mapped{expression.UnaryExpressionStub{Child: children[0]}, m.typ, m.f}, nil
}
