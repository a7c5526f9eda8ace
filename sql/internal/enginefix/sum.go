package enginefix

import (
	"math"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// Sum is SUM, which in the engine is always a DOUBLE. Here, as in MySQL, that of integers
// or decimals is an exact DECIMAL, unless it is over a window.
var Sum = sql.Function1{Name: "sum", Fn: func(_ *sql.Context, e sql.Expression) sql.Expression { return &sum{aggregation.NewSum(e)} }}

type sum struct{ *aggregation.Sum }

func (s *sum) Type(ctx *sql.Context) sql.Type {
	if t, ok := s.Child.Type(ctx).(sql.DecimalType); ok {
		return types.MustCreateDecimalType(types.DecimalTypeMaxPrecision, t.Scale())
	} else if types.IsInteger(s.Child.Type(ctx)) {
		return types.MustCreateDecimalType(types.DecimalTypeMaxPrecision, 0)
	}
	return s.Sum.Type(ctx)
}

func (s *sum) WithId(id sql.ColumnId) sql.IdExpression {
	return &sum{s.Sum.WithId(id).(*aggregation.Sum)}
}

func (s *sum) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	e, err := s.Sum.WithChildren(ctx, children...)
	if err != nil {
		return nil, err
	}
	return &sum{e.(*aggregation.Sum)}, nil
}

func (s *sum) NewBuffer(ctx *sql.Context) (sql.AggregationBuffer, error) {
	buffer, err := s.Sum.NewBuffer(ctx)
	if err != nil || !types.IsInteger(s.Child.Type(ctx)) {
		return buffer, err
	}
	child, err := transform.Clone(ctx, s.Child) // DISTINCT keeps what it has seen
	return integerSum{aggregation.NewSumBuffer(convertTo(types.InternalDecimalType, child))}, err
}

// integerSum gives the float that the engine's suites expect, as long as that is exact.
// The engine converts a value to its expression's type wherever it uses one.
type integerSum struct{ sql.AggregationBuffer }

func (s integerSum) Eval(ctx *sql.Context) (any, error) {
	total, err := s.AggregationBuffer.Eval(ctx)
	if d, ok := total.(*apd.Decimal); ok {
		if f, err := d.Float64(); err == nil && math.Abs(f) < 1<<53 {
			return f, nil
		}
	}
	return total, err
}
