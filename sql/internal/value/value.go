package value

import (
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/shardd/shardd/sql/internal/collation"
)

// Value is an SQL value. The zero Value is NULL. What a Value points to never changes.
type Value struct {
	kind Kind
	// scale is how many digits are printed after the point. A decimal may hold more.
	scale uint8
	// invalid is set for the empty value that an ENUM holds in the place of one that it lacks.
	invalid bool
	// stored is set for a DOUBLE that comes straight from a column.
	stored bool
	origin Origin
	// number is an integer, the bits of a float, a DateTime or a Time.
	number    uint64
	text      string
	collation *collation.Collation
	decimal   *apd.Decimal
	json      *JSON
}

// Null is NULL.
var Null Value

// Int returns a signed integer.
func Int[N int | int64](n N) Value { return Value{kind: KindInt, number: uint64(n)} }

// Uint returns an unsigned integer.
func Uint(n uint64) Value { return Value{kind: KindUint, number: n} }

// Year returns a YEAR.
func Year(n int) Value { return Value{kind: KindYear, number: uint64(n)} }

// Bool returns 1 or 0.
func Bool(b bool) Value {
	if b {
		return Int(1)
	}
	return Int(0)
}

// Double returns a DOUBLE.
func Double(f float64) Value {
	return Value{kind: KindDouble, scale: Floating, number: math.Float64bits(f)}
}

// Float returns a FLOAT.
func Float(f float32) Value {
	return Value{kind: KindFloat, scale: Floating, number: math.Float64bits(float64(f))}
}

// Decimal returns a DECIMAL. The caller must not change d afterwards.
func Decimal(d *apd.Decimal) Value {
	return Value{kind: KindDecimal, scale: uint8(min(scaleOf(d), MaxScale)), decimal: d}
}

// Text returns a text, which is UTF-8 unless its collation is binary.
func Text(text string, c *collation.Collation) Value {
	return Value{kind: KindText, scale: Floating, text: text, collation: c}
}

// Bytes returns a binary string.
func Bytes(data string) Value { return Text(data, collation.Binary) }

// Hex returns a hexadecimal or bit literal. As a number, it is zero if it has more than 64 bits.
func Hex(data string) Value {
	v := Value{kind: KindHex, text: data, collation: collation.Binary}
	if len(strings.TrimLeft(data, "\x00")) > 8 {
		return v
	}
	for i := range len(data) {
		v.number = v.number<<8 | uint64(data[i])
	}
	return v
}

// Bit returns a BIT of a width.
func Bit(n uint64, width int) Value {
	data := make([]byte, (width+7)/8)
	for i := range data {
		data[len(data)-1-i] = byte(n >> (8 * i))
	}
	return Value{kind: KindBit, number: n, text: string(data), collation: collation.Binary}
}

// Date returns a DATE, which drops the time of day.
func Date(d DateTime) Value { return Value{kind: KindDate, number: uint64(d.Midnight())} }

// Moment returns a DATETIME that is printed with so many digits of a second.
func Moment(d DateTime, scale int) Value {
	return Value{kind: KindDateTime, scale: uint8(min(scale, MaxFraction)), number: uint64(d)}
}

// Duration returns a TIME that is printed with so many digits of a second.
func Duration(t Time, scale int) Value {
	return Value{kind: KindTime, scale: uint8(min(scale, MaxFraction)), number: uint64(t)}
}

// Doc returns a JSON value.
func Doc(j *JSON) Value {
	return Value{kind: KindJSON, scale: Floating, collation: collation.JSON, json: j}
}

// Kind returns the kind of v, which for NULL is KindNull whatever its type.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Scale returns how many digits v is printed with after its point, or Floating.
func (v Value) Scale() int { return int(v.scale) }

// WithScale returns v to be printed with another scale. It loses no digits.
func (v Value) WithScale(scale int) Value {
	v.scale = uint8(scale)
	return v
}

// Origin returns where v comes from, if it is a text.
func (v Value) Origin() Origin { return v.origin }

// WithOrigin returns a text with another origin, and any other value as it is.
func (v Value) WithOrigin(o Origin) Value {
	if v.kind == KindText {
		v.origin = o
	}
	return v
}

// Shown returns v without the digits that a decimal holds beyond its scale, as storing it would.
func (v Value) Shown() Value {
	if v.kind != KindDecimal {
		return v
	}
	return Decimal(Round(v.decimal, v.Scale()))
}

// Negative reports whether v is a signed integer below zero.
func (v Value) Negative() bool { return v.kind == KindInt && int64(v.number) < 0 }

func (v Value) float() float64 { return math.Float64frombits(v.number) }

// String returns v as MySQL prints it.
func (v Value) String() string {
	switch v.kind {
	case KindNull:
		return "NULL"
	case KindInt:
		return strconv.FormatInt(int64(v.number), 10)
	case KindUint:
		return strconv.FormatUint(v.number, 10)
	case KindYear:
		return string(appendDigits(nil, int(v.number), 4))
	case KindDecimal:
		return Round(v.decimal, v.Scale()).Text('f')
	case KindFloat, KindDouble:
		if v.scale < Floating {
			return formatFixed(v.float(), v.Scale())
		}
		if v.kind == KindFloat {
			return FormatFloat(float32(v.float()))
		}
		return FormatDouble(v.float())
	case KindDate:
		return string(DateTime(v.number).appendDate(nil))
	case KindDateTime:
		return DateTime(v.number).Format(v.Scale())
	case KindTime:
		return Time(v.number).Format(v.Scale())
	case KindJSON:
		return v.json.String()
	}
	return v.text
}

// AsText returns v as a function of texts takes it. That is String, but for a float that is too long.
func (v Value) AsText() string {
	const floatWidth, computedWidth, storedWidth = 12, 22, 24
	switch {
	case !v.kind.Approximate() || v.scale < Floating:
		return v.String()
	case v.kind == KindFloat:
		shown, _ := strconv.ParseFloat(v.String(), 64) // which is a number
		return formatAsText(shown, floatWidth)
	case v.stored:
		return formatAsText(v.float(), storedWidth)
	}
	return formatAsText(v.float(), computedWidth)
}

// Encoded returns the bytes of v's text in its own character set.
func (v Value) Encoded() string {
	if v.collation == nil {
		return v.AsText()
	}
	return v.collation.Encode(v.String())
}
