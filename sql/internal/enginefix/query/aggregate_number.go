package query

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

// exactSum is SUM or AVG of integers or decimals.
type exactSum struct {
	average bool
	// scale is that of the result, and termScale that of the terms.
	scale, termScale int
	rows             int64
	total            *apd.Decimal
}

func (s *exactSum) add(env *value.Env, arguments []value.Value) {
	s.rows++
	s.apply(env, value.Add, arguments[0])
}

func (s *exactSum) remove(env *value.Env, arguments []value.Value) {
	s.rows--
	s.apply(env, value.Sub, arguments[0])
}

func (s *exactSum) apply(env *value.Env, operation func(a, b *apd.Decimal) *apd.Decimal, term value.Value) {
	if s.total == nil {
		s.total = new(apd.Decimal)
	}
	s.total = operation(s.total, env.Decimal(term))
	if s.total == nil {
		env.Fail(sqlerr.ResultOutOfRange.New("DECIMAL", "a sum"))
	}
}

func (s *exactSum) store() {
	if s.total != nil && int(-s.total.Exponent) > s.termScale {
		s.total = value.Round(s.total, s.termScale)
	}
}

func (s *exactSum) result(*value.Env) value.Value {
	if s.rows == 0 || s.total == nil {
		return value.Null
	}
	if s.average {
		return value.Decimal(value.Div(s.total, apd.New(s.rows, 0))).WithScale(s.scale)
	}
	return value.Decimal(s.total).WithScale(s.scale)
}

// approximateSum is SUM or AVG of anything else.
type approximateSum struct {
	average bool
	scale   int
	rows    float64
	total   float64
}

func (s *approximateSum) add(env *value.Env, arguments []value.Value) {
	s.rows++
	s.total += env.Float(arguments[0])
}

func (s *approximateSum) result(env *value.Env) value.Value {
	switch {
	case s.rows == 0:
		return value.Null
	case s.average:
		return finite(env, s.total/s.rows).WithScale(s.scale)
	}
	return finite(env, s.total).WithScale(s.scale)
}

func finite(env *value.Env, f float64) value.Value {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return env.Fail(sqlerr.ResultOutOfRange.New("DOUBLE", "an aggregate"))
	}
	return value.Double(f)
}

// variance uses Welford's recurrence, which does not subtract large squares.
type variance struct {
	sample, root        bool
	rows, mean, squares float64
}

func (v *variance) add(env *value.Env, arguments []value.Value) {
	x := env.Float(arguments[0])
	deviation := x - v.mean
	v.rows++
	v.mean += deviation / v.rows
	v.squares += float64(deviation * (x - v.mean)) // The conversion forbids a fused multiply-add.
}

func (v *variance) result(env *value.Env) value.Value {
	divisor := v.rows
	if v.sample {
		divisor--
	}
	switch {
	case divisor <= 0:
		return value.Null
	case v.root:
		return finite(env, math.Sqrt(v.squares/divisor))
	}
	return finite(env, v.squares/divisor)
}
