package scalar

import (
	"cmp"
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

var rounding = map[string]builder{
	"ABS": func(b *binder) binding {
		return signChange(ownType(b.args[0].Type), b.name, func(bool) bool { return false })
	},
	"SIGN":     sign,
	"CEIL":     toWhole(1, math.Ceil),
	"CEILING":  toWhole(1, math.Ceil),
	"FLOOR":    toWhole(-1, math.Floor),
	"ROUND":    toDigits(value.Round, math.RoundToEven),
	"TRUNCATE": toDigits(value.Truncate, math.Trunc),
}

var mathematics = map[string]builder{
	"POW":     ofFloats(power),
	"POWER":   ofFloats(power),
	"SQRT":    ofFloat(math.Sqrt),
	"EXP":     ofFloat(math.Exp),
	"LN":      logarithm(math.Log),
	"LOG":     logarithm(math.Log),
	"LOG2":    logarithm(math.Log2),
	"LOG10":   logarithm(log10),
	"PI":      pi,
	"DEGREES": ofFloat(func(x float64) float64 { return float64(x*(180/math.Pi)) + 0 }),
	"RADIANS": ofFloat(func(x float64) float64 { return float64(x*(math.Pi/180)) + 0 }),
	"SIN":     ofFloat(math.Sin),
	"COS":     ofFloat(math.Cos),
	"TAN":     ofFloat(math.Tan),
	"COT":     ofFloat(func(x float64) float64 { return 1 / math.Tan(x) }),
	"ASIN":    ofFloat(math.Asin),
	"ACOS":    ofFloat(math.Acos),
	"ATAN":    ofFloats(arcTangent),
	"ATAN2":   ofFloats(arcTangent),
}

func sign(*binder) binding {
	return strict(value.IntType, func(e *value.Env, v []value.Value) value.Value { return value.Int(cmp.Compare(e.Float(v[0]), 0)) })
}

// toWhole rounds towards the infinity with a sign.
func toWhole(sign int64, round func(float64) float64) builder {
	return func(b *binder) binding {
		t := ownType(b.args[0].Type)
		switch digits := t.Whole() + min(t.Scale, 1); {
		case t.Kind == value.KindDouble:
			return strict(value.DoubleType, func(e *value.Env, v []value.Value) value.Value { return value.Double(round(e.Float(v[0]))) })
		case t.Kind == value.KindDecimal && digits < value.IntType.Length:
			t = value.IntType
		case t.Kind == value.KindDecimal:
			t = value.DecimalType(digits, 0)
		}
		return strict(t, func(e *value.Env, v []value.Value) value.Value {
			if v[0].Kind().Integer() {
				return v[0]
			}
			d := e.Decimal(v[0])
			n := value.Truncate(d, 0)
			if d.Cmp(n) == int(sign) {
				n = value.Add(n, apd.New(sign, 0))
			}
			return value.Decimal(n)
		})
	}
}

// toDigits binds ROUND or TRUNCATE.
func toDigits(exact func(*apd.Decimal, int) *apd.Decimal, approximate func(float64) float64) builder {
	return func(b *binder) binding {
		t, name := roundedType(b), b.name
		return eager(t, func(e *value.Env, v []value.Value) value.Value {
			digits := 0
			if len(v) > 1 {
				digits = e.Int(v[1])
			}
			if t.Kind == value.KindDouble {
				return value.Double(roundFloat(e.Float(v[0]), digits, approximate))
			}
			digits = min(max(digits, -2*value.MaxPrecision), t.Scale) // A quotient has more digits than its type shows.
			d := exact(e.Decimal(v[0]), digits)
			if t.Kind == value.KindDecimal {
				return value.Decimal(value.Truncate(d, max(digits, 0)))
			}
			n, fits := value.IntegerOf(d, t.Kind == value.KindUint)
			if !fits {
				return outOfRange(e, t, name, v)
			}
			return n
		})
	}
}

func roundedType(b *binder) value.Type {
	t := ownType(b.args[0].Type)
	switch t.Kind {
	case value.KindDouble:
		return value.DoubleType
	case value.KindDecimal:
		digits, known := 0, true
		if len(b.args) > 1 {
			digits, known = b.args[1].knownInt(b.Env)
			known = known && !b.args[1].isParameter() // MySQL fixes the type before it has a parameter's value.
		}
		if !known || digits >= t.Scale && digits >= 0 {
			return t
		}
		if b.name == "TRUNCATE" {
			return value.DecimalType(t.Whole(), max(digits, 0))
		}
		return value.DecimalType(t.Whole()+1, max(digits, 0))
	}
	return value.IntegerType(value.UintType.Length, t.Kind == value.KindUint)
}

func roundFloat(f float64, digits int, round func(float64) float64) float64 {
	unit := math.Pow10(max(digits, -max(digits, -math.MaxInt)))
	switch {
	case digits < 0 && math.IsInf(unit, 0):
		return 0
	case digits < 0:
		return round(f/unit) * unit
	case math.IsInf(unit, 0) || math.IsInf(f*unit, 0):
		return f
	}
	return round(f*unit) / unit
}

func pi(*binder) binding {
	return strict(value.ScaledDoubleType(6), func(*value.Env, []value.Value) value.Value { return value.Double(math.Pi) })
}

// ofFloats binds a function of doubles. Outside its domain it is NULL.
func ofFloats(apply func(e *value.Env, x []float64) float64) builder {
	return func(b *binder) binding {
		name := b.name
		return eager(value.DoubleType, func(e *value.Env, v []value.Value) value.Value {
			var x [2]float64
			for i := range v {
				x[i] = e.Float(v[i])
			}
			switch f := apply(e, x[:len(v)]); {
			case math.IsNaN(f):
				return value.Null
			case math.IsInf(f, 0):
				return outOfRange(e, value.DoubleType, name, v)
			default:
				return value.Double(f)
			}
		})
	}
}

func ofFloat(apply func(float64) float64) builder {
	return ofFloats(func(_ *value.Env, x []float64) float64 { return apply(x[0]) })
}

// power takes a root of a negative number to be out of range.
func power(_ *value.Env, x []float64) float64 {
	if f := math.Pow(x[0], x[1]); !math.IsNaN(f) {
		return f
	}
	return math.Inf(1)
}

func arcTangent(_ *value.Env, x []float64) float64 {
	if len(x) == 1 {
		return math.Atan(x[0])
	}
	return math.Atan2(x[0], x[1])
}

// logarithm takes its last argument, to the base of any before it.
func logarithm(log func(float64) float64) builder {
	ofPositives := ofFloats(func(e *value.Env, x []float64) float64 {
		switch {
		case len(x) == 1:
			return log(x[0])
		case x[1] <= 0 || x[0] == 1:
			e.Warn(sqlerr.InvalidLogarithm)
			return math.NaN()
		}
		return log(x[1]) / log(x[0])
	})
	return func(b *binder) binding {
		b.args[0].typed = positive{b.args[0]}
		return ofPositives(b)
	}
}

// positive evaluates the first argument of a logarithm, which MySQL tests before it looks at the second.
type positive struct{ operand }

func (p positive) value(f *frame) value.Value {
	v := f.eval(p.operand)
	if v.IsNull() {
		return v
	}
	x := f.Float(v)
	if x <= 0 {
		return f.Warn(sqlerr.InvalidLogarithm)
	}
	return value.Double(x)
}

// log10 is exact for a power of ten, which Go's is not.
func log10(x float64) float64 {
	f := math.Log10(x)
	if n := math.Round(f); math.Pow10(int(n)) == x {
		return n
	}
	return f
}
