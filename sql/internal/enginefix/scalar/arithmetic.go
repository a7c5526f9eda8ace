package scalar

import (
	"math"
	"math/bits"

	"github.com/cockroachdb/apd/v3"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

var arithmetic = map[string]builder{
	"+":         add.bind,
	"-":         subtract.bind,
	"*":         multiply.bind,
	"/":         divide.bind,
	"%":         remainder.bind,
	"MOD":       remainder.bind,
	"DIV":       divideWhole,
	"UNARY -":   negate,
	"&":         bitwise(func(v []uint64) uint64 { return v[0] & v[1] }),
	"|":         bitwise(func(v []uint64) uint64 { return v[0] | v[1] }),
	"^":         bitwise(func(v []uint64) uint64 { return v[0] ^ v[1] }),
	"~":         bitwise(func(v []uint64) uint64 { return ^v[0] }),
	"<<":        bitwise(func(v []uint64) uint64 { return v[0] << v[1] }),
	">>":        bitwise(func(v []uint64) uint64 { return v[0] >> v[1] }),
	"BIT_COUNT": bitwise(func(v []uint64) uint64 { return uint64(bits.OnesCount64(v[0])) }),
}

// numberType returns the type that arithmetic takes an operand as.
func numberType(t value.Type) value.Type {
	switch {
	case t.Kind.Integer() || t.Kind == value.KindHex:
		return value.IntegerType(t.Whole(), t.Kind.Unsigned() && !t.Signed)
	case t.Kind.Temporal() && t.Scale == 0:
		return value.IntegerType(t.Whole(), false)
	case t.Kind.Temporal() || t.Kind == value.KindDecimal:
		return value.DecimalType(t.Whole(), t.Scale)
	}
	return value.ScaledDoubleType(t.Scale)
}

// whole is an integer of either sign and up to 64 bits.
type whole struct {
	magnitude uint64
	negative  bool
}

func wholeOf(e *value.Env, v value.Value) whole {
	magnitude, negative := e.Integer(v).Magnitude()
	return whole{magnitude, negative}
}

func (a whole) plus(b whole) (_ whole, fits bool) {
	switch {
	case a.negative == b.negative:
		sum, carry := bits.Add64(a.magnitude, b.magnitude, 0)
		return whole{sum, a.negative}, carry == 0
	case a.magnitude < b.magnitude:
		return whole{b.magnitude - a.magnitude, b.negative}, true
	}
	return whole{a.magnitude - b.magnitude, a.negative}, true
}

// as returns w as a value of an integer type, or NULL if it does not fit.
func (a whole) as(t value.Type) value.Value {
	if v, fits := value.Signed(a.magnitude, a.negative, t.Kind == value.KindUint); fits {
		return v
	}
	return value.Null
}

// operator is an arithmetic operator, for each kind of number.
type operator struct {
	// digits returns how many an exact result has before and after its point.
	digits   func(a, b value.Type) (whole, scale int)
	integers func(a, b whole) (_ whole, fits bool)
	decimals func(a, b *apd.Decimal) *apd.Decimal
	floats   func(a, b float64) float64
	// divides is set if the second operand must not be zero.
	divides bool
}

func sumDigits(a, b value.Type) (whole, scale int) {
	return max(a.Whole(), b.Whole()) + 1, max(a.Scale, b.Scale)
}

// remainderDigits gives a remainder as many digits in all as the longer operand has.
func remainderDigits(a, b value.Type) (whole, scale int) {
	scale = max(a.Scale, b.Scale)
	return max(a.Whole()+a.Scale, b.Whole()+b.Scale) - scale, scale
}

var (
	add = operator{
		digits: sumDigits, integers: whole.plus, decimals: value.Add,
		floats: func(a, b float64) float64 { return a + b },
	}
	subtract = operator{
		digits: sumDigits, decimals: value.Sub,
		integers: func(a, b whole) (whole, bool) { return a.plus(whole{b.magnitude, !b.negative}) },
		floats:   func(a, b float64) float64 { return a - b },
	}
	multiply = operator{
		digits: func(a, b value.Type) (int, int) { return a.Whole() + b.Whole(), a.Scale + b.Scale },
		integers: func(a, b whole) (whole, bool) {
			high, low := bits.Mul64(a.magnitude, b.magnitude)
			return whole{low, a.negative != b.negative}, high == 0
		},
		decimals: value.Mul,
		floats:   func(a, b float64) float64 { return a * b },
	}
	divide = operator{
		digits:   func(a, b value.Type) (int, int) { return a.Whole() + b.Scale, a.Scale + value.DivisionScale },
		decimals: value.Div, divides: true,
		floats: func(a, b float64) float64 { return a / b },
	}
	remainder = operator{
		digits:   remainderDigits,
		integers: func(a, b whole) (whole, bool) { return whole{a.magnitude % b.magnitude, a.negative}, true },
		decimals: value.Mod, floats: math.Mod, divides: true,
	}
)

func (o operator) resultType(x, y value.Type) value.Type {
	digits, scale := o.digits(x, y)
	switch approximate := x.Kind == value.KindDouble || y.Kind == value.KindDouble; {
	case approximate && o.integers == nil:
		return value.ScaledDoubleType(max(x.Scale, y.Scale) + value.DivisionScale)
	case approximate:
		return value.ScaledDoubleType(max(x.Scale, y.Scale))
	case x.Kind == value.KindDecimal || y.Kind == value.KindDecimal || o.integers == nil:
		return value.DecimalType(digits, scale)
	}
	return value.IntegerType(digits, x.Kind == value.KindUint || y.Kind == value.KindUint && !o.divides)
}

func (o operator) bind(b *binder) binding {
	t, name := o.resultType(numberType(b.args[0].Type), numberType(b.args[1].Type)), b.name
	return eager(t, func(e *value.Env, v []value.Value) value.Value {
		result, byZero := o.apply(e, t, v[0], v[1])
		switch {
		case byZero:
			return e.DivisionByZero()
		case result.IsNull():
			return outOfRange(e, t, name, v)
		}
		return result
	})
}

// apply returns NULL if the result is out of range.
func (o operator) apply(e *value.Env, t value.Type, x, y value.Value) (_ value.Value, byZero bool) {
	switch t.Kind {
	case value.KindDouble:
		a, b := e.Float(x), e.Float(y)
		if f := o.floats(a, b); !math.IsInf(f, 0) {
			return value.Double(f), o.divides && b == 0
		}
		return value.Null, o.divides && b == 0
	case value.KindDecimal:
		a, b := term(e, x), term(e, y)
		if o.divides && b.IsZero() {
			return value.Null, true
		}
		if d := o.decimals(a, b); d != nil {
			return value.Decimal(d), false
		}
	default:
		a, b := wholeOf(e, x), wholeOf(e, y)
		if o.divides && b.magnitude == 0 {
			return value.Null, true
		}
		if n, fits := o.integers(a, b); fits {
			return n.as(t), false
		}
	}
	return value.Null, false
}

// term returns an operand as a decimal. A whole second has no digits after its point, which
// decides how many a quotient has.
func term(e *value.Env, v value.Value) *apd.Decimal {
	if v.Kind().Temporal() {
		v = v.WithScale(min(v.Scale(), shortest(v).Scale()))
	}
	return e.Decimal(v)
}

func divideWhole(b *binder) binding {
	x, y := numberType(b.args[0].Type), numberType(b.args[1].Type)
	t := value.IntegerType(x.Whole()+y.Scale, x.Kind.Unsigned() || y.Kind.Unsigned())
	integers := x.Kind.Integer() && y.Kind.Integer() && !some(b.args, value.Kind.Temporal)
	return nullable(t, func(e *value.Env, v []value.Value) value.Value {
		if v[0].IsNull() {
			return value.Null
		}
		dividend := e.Decimal(v[0])
		if v[1].IsNull() {
			return value.Null
		}
		divisor := e.Decimal(v[1])
		if divisor.IsZero() {
			return e.DivisionByZero()
		}
		quotient := value.WholeQuotient(dividend, divisor)
		n, fits := value.IntegerOf(quotient, t.Kind == value.KindUint)
		if !fits || integers && n == value.Int(math.MinInt64) { // MySQL tests the magnitude of a quotient of integers.
			if !integers { // In a strict write, this warning is the error.
				e.Warn(sqlerr.TruncatedValue, "DECIMAL", value.Decimal(quotient))
			}
			return outOfRange(e, t, "DIV", v)
		}
		return n
	})
}

// ownType returns the type in which a function of one number takes it.
func ownType(t value.Type) value.Type {
	if t.Kind.Exact() {
		return numberType(t)
	}
	return value.ScaledDoubleType(t.Scale)
}

// negate gives a DECIMAL for a constant whose top bit is set, as MySQL does, unless that is a signed parameter.
func negate(b *binder) binding {
	t := ownType(b.args[0].Type)
	if t.Kind.Integer() {
		t = value.IntegerType(t.Whole(), false)
		_, literal := b.args[0].expr.(*constant)
		v, ok := b.args[0].known(b.Env)
		signedParameter := b.args[0].isParameter() && v.Kind() == value.KindInt
		if ok && !signedParameter && b.Bits(v) >= 1<<63 && (!literal || v != value.Uint(1<<63)) {
			t = value.DecimalType(b.args[0].Whole(), 0)
		}
	}
	return signChange(t, b.name, func(negative bool) bool { return !negative })
}

// signChange binds a function that changes only the sign of a number.
func signChange(t value.Type, name string, negative func(was bool) bool) binding {
	return strict(t, func(e *value.Env, v []value.Value) value.Value {
		switch t.Kind {
		case value.KindDouble:
			f := e.Float(v[0])
			if negative(math.Signbit(f)) != math.Signbit(f) {
				f = -f
			}
			return value.Double(f)
		case value.KindDecimal:
			d := new(apd.Decimal).Set(e.Decimal(v[0]))
			d.Negative = negative(d.Negative) && !d.IsZero()
			return value.Decimal(d)
		}
		n := wholeOf(e, v[0])
		if result := (whole{n.magnitude, negative(n.negative)}).as(t); !result.IsNull() {
			return result
		}
		return outOfRange(e, t, name, v)
	})
}

// bitwise binds an operation on 64 bits. MySQL has others for binary strings.
func bitwise(apply func(v []uint64) uint64) builder {
	return func(b *binder) binding {
		t, x, last := value.UintType, b.args[0], b.args[len(b.args)-1]
		if b.name == "BIT_COUNT" {
			t = value.IntType
		}
		if b.name == "<<" || b.name == ">>" {
			last = x
		}
		stringly := func(o operand) bool { return o.Binary() || o.Kind == value.KindNull }
		if stringly(x) && stringly(last) && (x.Kind == value.KindText || last.Kind == value.KindText) {
			return b.refuse("%s of binary strings", b.name)
		}
		return binding{typ: t, eval: func(f *frame, args []operand) value.Value {
			var n [2]uint64
			for i, o := range args { // MySQL converts each before it looks at the next.
				v := f.eval(o)
				if v.IsNull() {
					return v
				}
				n[i] = f.Bits(v)
			}
			return value.Uint(apply(n[:]))
		}}
	}
}
