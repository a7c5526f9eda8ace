package enginefix

import (
	"context"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
)

// mendExpression leaves what it has mended alone, if it is given that again.
func mendExpression(ctx *sql.Context, e sql.Expression) (_ sql.Expression, _ transform.TreeIdentity, err error) {
	var operands []sql.Expression
	switch e := e.(type) {
	case *expression.InTuple, *expression.HashInTuple:
		in := e.(expression.BinaryExpression)
		items, _ := in.Right().(expression.Tuple)
		if operands = equatable(ctx, append([]sql.Expression{in.Left()}, items...)); operands != nil {
			if _, hashed := e.(*expression.HashInTuple); hashed {
				mended, err := expression.NewHashInTuple(ctx, operands[0], expression.Tuple(operands[1:]))
				return mended, transform.NewTree, err
			}
			operands = []sql.Expression{operands[0], expression.Tuple(operands[1:])}
		}
	case *expression.Arithmetic:
		if types.IsInteger(e.Type(ctx)) && types.IsInteger(e.LeftChild.Type(ctx)) && types.IsInteger(e.RightChild.Type(ctx)) {
			return &integerOp{e.BinaryExpressionStub, e}, transform.NewTree, nil
		}
	case *expression.NullSafeEquals:
		operands = equatable(ctx, e.Children())
	case *aggregation.CountDistinct:
		operands = collateEach(ctx, e.Children())
	case *expression.Equals, *expression.LessThan, *expression.LessThanOrEqual, *expression.GreaterThan, *expression.GreaterThanOrEqual:
		operands = widen(ctx, e.Children())
	}
	if operands == nil {
		return e, transform.SameTree, nil
	}
	e, err = e.WithChildren(ctx, operands...)
	return e, transform.NewTree, err
}

// equatable returns operands that are equal just when these should be, or nil if these are.
func equatable(ctx *sql.Context, operands []sql.Expression) []sql.Expression {
	if numbers := widen(ctx, operands); numbers != nil {
		return numbers
	}
	return collate(ctx, operands)
}

// widen returns numbers that are to be compared in one type, or nil if there is no need.
// The engine would round one to the scale of another, or a BIGINT to a DOUBLE.
func widen(ctx *sql.Context, numbers []sql.Expression) []sql.Expression {
	var floats, decimals, signed, unsigned, mixed bool
	for _, e := range numbers {
		t := e.Type(ctx)
		if t == types.Null {
			continue
		} else if !types.IsInteger(t) && !types.IsFloat(t) && !types.IsDecimal(t) {
			return nil
		}
		floats, decimals, mixed = floats || types.IsFloat(t), decimals || types.IsDecimal(t), mixed || !t.Equals(numbers[0].Type(ctx))
		signed, unsigned = signed || t.Type() == sqltypes.Int64, unsigned || t.Type() == sqltypes.Uint64
	}
	if _, mended := numbers[0].(*mapped); mended || !mixed || !floats && !decimals && (!signed || !unsigned) {
		return nil
	}
	var common sql.Type = types.InternalDecimalType
	if floats {
		common = types.Float64
	}
	wide := make([]sql.Expression, len(numbers))
	for i, e := range numbers {
		wide[i] = convertTo(common, e)
	}
	return wide
}

// mapped is a function of another expression.
type mapped struct {
	expression.UnaryExpressionStub
	typ sql.Type
	f   func(any) (any, error)
}

func mapTo(t sql.Type, e sql.Expression, f func(any) (any, error)) *mapped {
	return &mapped{expression.UnaryExpressionStub{Child: e}, t, f}
}

func convertTo(t sql.Type, e sql.Expression) *mapped {
	return mapTo(t, e, func(v any) (any, error) {
		v, _, err := t.Convert(context.Background(), v)
		return v, err
	})
}

func (m *mapped) String() string             { return m.Child.String() }
func (m *mapped) Type(*sql.Context) sql.Type { return m.typ }

func (m *mapped) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	v, err := m.Child.Eval(ctx, row)
	if err != nil {
		return nil, err
	}
	return m.f(v)
}

func (m *mapped) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return mapTo(m.typ, children[0], m.f), nil
}
