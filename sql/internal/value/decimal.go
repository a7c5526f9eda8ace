package value

import (
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// MySQL holds a decimal in nine words of nine digits, each wholly before or after the point.
// That shows in how many digits a quotient has, and in where a result overflows.
const (
	wordDigits = 9
	maxWords   = 9
	// DivisionScale is how many more digits a quotient shows than its dividend.
	DivisionScale = 4
)

func words(digits int) int { return (max(digits, 0) + wordDigits - 1) / wordDigits }

func scaleOf(d *apd.Decimal) int { return max(-int(d.Exponent), 0) }

// wholeDigits returns how many digits d has before its point.
func wholeDigits(d *apd.Decimal) int {
	if d.IsZero() {
		return 0
	}
	return max(int(d.NumDigits())+int(d.Exponent), 0)
}

func powerOfTen(n int) *apd.BigInt {
	if n <= 18 {
		return apd.NewBigInt(int64(math.Pow10(n)))
	}
	return new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(int64(n)), nil)
}

func rescale(d *apd.Decimal, scale int, halfUp bool) *apd.Decimal {
	shift := int(d.Exponent) + scale
	if shift == 0 && scale >= 0 {
		return d
	}
	result := &apd.Decimal{Exponent: int32(-scale)}
	if shift >= 0 {
		result.Coeff.Mul(&d.Coeff, powerOfTen(shift))
	} else {
		var rest apd.BigInt
		unit := powerOfTen(-shift)
		result.Coeff.QuoRem(&d.Coeff, unit, &rest)
		if halfUp && rest.Lsh(&rest, 1).Cmp(unit) >= 0 {
			result.Coeff.Add(&result.Coeff, apd.NewBigInt(1))
		}
	}
	if scale < 0 {
		result.Coeff.Mul(&result.Coeff, powerOfTen(-scale))
		result.Exponent = 0
	}
	result.Negative = d.Negative && !result.IsZero()
	return result
}

// Round returns d with exactly so many digits after its point, rounding a half away from zero.
// A negative scale rounds to tens, hundreds and so on.
func Round(d *apd.Decimal, scale int) *apd.Decimal { return rescale(d, scale, true) }

// Truncate is Round towards zero.
func Truncate(d *apd.Decimal, scale int) *apd.Decimal { return rescale(d, scale, false) }

// fit drops the digits after the point that MySQL has no room for. It returns nil if there is
// none for those before it.
func fit(d *apd.Decimal) *apd.Decimal {
	room := (maxWords - words(wholeDigits(d))) * wordDigits
	if room < 0 {
		return nil
	}
	d.Negative = d.Negative && !d.IsZero()
	return Truncate(d, min(scaleOf(d), room))
}

// Add returns a+b, or nil if that overflows.
func Add(a, b *apd.Decimal) *apd.Decimal {
	sum := new(apd.Decimal)
	if _, err := apd.BaseContext.Add(sum, a, b); err != nil {
		return nil
	}
	if sum.IsZero() && a.Negative != b.Negative {
		return apd.New(0, 0)
	}
	return fit(sum)
}

// Sub returns a-b, or nil if that overflows.
func Sub(a, b *apd.Decimal) *apd.Decimal { return Add(a, negated(b)) }

// negated changes the sign even of zero.
func negated(d *apd.Decimal) *apd.Decimal {
	n := new(apd.Decimal).Set(d)
	n.Negative = !d.Negative
	return n
}

// Mul returns a*b, or nil if that overflows.
func Mul(a, b *apd.Decimal) *apd.Decimal {
	product := &apd.Decimal{Negative: a.Negative != b.Negative, Exponent: a.Exponent + b.Exponent}
	product.Coeff.Mul(&a.Coeff, &b.Coeff)
	if product.IsZero() {
		return apd.New(0, 0)
	}
	if scaleOf(product) > Floating {
		product = Truncate(product, Floating)
	}
	return fit(product)
}

// Div returns a/b, or nil if that overflows. It keeps whole words of digits, which is usually
// more than are shown. The divisor must not be zero.
func Div(a, b *apd.Decimal) *apd.Decimal {
	scale := wordDigits * max(words(scaleOf(a))+words(scaleOf(b)), words(scaleOf(a)+scaleOf(b)+DivisionScale))
	q := quotient(a, b, scale)
	if q.IsZero() {
		return apd.New(0, 0)
	}
	return fit(q)
}

// WholeQuotient returns a/b without its fraction. The divisor must not be zero.
func WholeQuotient(a, b *apd.Decimal) *apd.Decimal { return quotient(a, b, 0) }

func quotient(a, b *apd.Decimal, scale int) *apd.Decimal {
	common := max(scaleOf(a), scaleOf(b))
	q := &apd.Decimal{Exponent: int32(-scale)}
	q.Coeff.Quo(&Truncate(a, common+scale).Coeff, &Truncate(b, common).Coeff)
	q.Negative = a.Negative != b.Negative && !q.IsZero()
	return q
}

// Mod returns what is left of a, with its sign, after dividing by b, which must not be zero.
func Mod(a, b *apd.Decimal) *apd.Decimal {
	common := max(scaleOf(a), scaleOf(b))
	rest := &apd.Decimal{Exponent: int32(-common)}
	rest.Coeff.Rem(&Truncate(a, common).Coeff, &Truncate(b, common).Coeff)
	if rest.IsZero() {
		return apd.New(0, 0)
	}
	rest.Negative = a.Negative
	return rest
}

// Clamp rounds d to a DECIMAL type, and reports whether it fits. If not, it returns the
// nearest value that does.
func Clamp(d *apd.Decimal, t Type) (_ *apd.Decimal, fits bool) {
	d = Round(d, t.Scale)
	if wholeDigits(d) <= t.Whole() {
		return d, true
	}
	largest := &apd.Decimal{Negative: d.Negative, Exponent: int32(-t.Scale)}
	largest.Coeff.Sub(powerOfTen(t.Length), apd.NewBigInt(1))
	return largest, false
}

func decimalOfInteger(v Value) *apd.Decimal {
	if v.kind == KindInt {
		return apd.New(int64(v.number), 0)
	}
	d := new(apd.Decimal)
	d.Coeff.SetUint64(v.number)
	return d
}

func floatOfDecimal(d *apd.Decimal) float64 {
	f, _ := strconv.ParseFloat(d.Text('f'), 64) // no decimal is too large
	return f
}

// IntegerOf rounds d to a BIGINT, and reports whether it fits. If not, it returns the nearest
// value that does.
func IntegerOf(d *apd.Decimal, unsigned bool) (_ Value, fits bool) {
	d = Round(d, 0)
	magnitude, small := d.Coeff.Uint64(), d.Coeff.IsUint64()
	if !small {
		magnitude = math.MaxUint64
	}
	v, fits := Signed(magnitude, d.Negative, unsigned)
	return v, fits && small
}

// Signed returns the BIGINT with a magnitude and a sign, and reports whether it fits. If not,
// it returns the nearest value that does.
func Signed(magnitude uint64, negative, unsigned bool) (_ Value, fits bool) {
	switch {
	case unsigned && negative:
		return Uint(0), magnitude == 0
	case unsigned:
		return Uint(magnitude), true
	case negative:
		return Int(int64(-min(magnitude, 1<<63))), magnitude <= 1<<63
	}
	return Int(int64(min(magnitude, math.MaxInt64))), magnitude <= math.MaxInt64
}

// Magnitude is the reverse of Signed, for an integer.
func (v Value) Magnitude() (magnitude uint64, negative bool) {
	if v.Negative() {
		return -v.number, true
	}
	return v.number, false
}
