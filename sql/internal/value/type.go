// Package value is MySQL's values: their types, the conversions between them, and their order.
//
// go-mysql-server passes bare Go values, and so takes an ENUM for its position or a JSON
// integer for a float. A Value says what it is, and each conversion is written once, here.
//
// Code runs on its caller's goroutine. Values, types and documents never change, so any goroutines
// may share them. An Env, and an Operation that reports to it, belong to one.
package value

import (
	"math"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/collation"
)

// Kind is a family of types whose values behave alike.
type Kind uint8

// The kinds. The zero Kind is that of NULL.
const (
	KindNull Kind = iota
	KindInt
	KindUint
	KindYear
	KindBit
	KindDecimal
	KindFloat
	KindDouble
	// KindText includes binary strings, whose collation is collation.Binary.
	KindText
	// KindHex is a literal such as 0x41, which is a binary string or a number as need be.
	KindHex
	// KindEnum is an ENUM or a SET: text that has a number too.
	KindEnum
	KindDate
	KindDateTime
	KindTime
	KindJSON
)

func (k Kind) String() string {
	return [...]string{
		"NULL", "BIGINT", "BIGINT UNSIGNED", "YEAR", "BIT", "DECIMAL", "FLOAT", "DOUBLE", "VARCHAR", "VARBINARY", "ENUM",
		"DATE", "DATETIME", "TIME", "JSON",
	}[k]
}

// Integer reports whether values of the kind are whole numbers.
func (k Kind) Integer() bool { return k >= KindInt && k <= KindBit }

// Unsigned reports whether the kind's numbers are unsigned integers.
func (k Kind) Unsigned() bool { return k >= KindUint && k <= KindBit || k == KindHex }

// Exact reports whether the kind is an integer or a decimal.
func (k Kind) Exact() bool { return k >= KindInt && k <= KindDecimal }

// Numeric reports whether the kind is any number.
func (k Kind) Numeric() bool { return k >= KindInt && k <= KindDouble }

// Approximate reports whether the kind is FLOAT or DOUBLE.
func (k Kind) Approximate() bool { return k == KindFloat || k == KindDouble }

// Textual reports whether values of the kind are strings with a collation.
func (k Kind) Textual() bool { return k >= KindText && k <= KindEnum }

// Dated reports whether the kind is DATE, DATETIME or TIMESTAMP.
func (k Kind) Dated() bool { return k == KindDate || k == KindDateTime }

// Temporal reports whether the kind is dated, or is TIME.
func (k Kind) Temporal() bool { return k.Dated() || k == KindTime }

// MySQL's limits on numbers and times.
const (
	MaxPrecision = 65
	MaxScale     = 30
	// Floating is the scale of a value that is printed with as many digits as it needs.
	Floating = 31
	// MaxFraction is the most digits that a second has after its point.
	MaxFraction = 6
	// MaxLength is the most characters of any text.
	MaxLength = 1<<32 - 1
)

// Type is all that is known of an expression's values before it runs.
type Type struct {
	Kind Kind
	// Length is the most characters of a text, digits of an exact number, or bits of a BIT.
	Length int
	// Scale is the digits after the point of a number or a second. It is Floating for text.
	Scale int
	// Collation is nil unless the kind is textual or JSON.
	Collation    *collation.Collation
	Coercibility Coercibility
	// ASCII is set if no text of the type has another character.
	ASCII bool
	// Boolean is set for a condition, which JSON holds as true or false.
	Boolean bool
	// Indirect is set if a subquery, a derived table or an aggregate passes the values on, and MySQL
	// may then convert them otherwise.
	Indirect bool
	// Unrounded is set for a FLOAT whose value may be an integer with more digits than a FLOAT holds.
	Unrounded bool
	// Signed is set for a literal of bits, which as a number is signed, unlike a hexadecimal one.
	Signed bool
	// Declared, unless nil, is the type of the column that the values come from.
	Declared sql.Type
}

// The types that have no parameters.
var (
	NullType    = Type{Coercibility: Ignorable}
	IntType     = Type{Kind: KindInt, Length: 19, Coercibility: Numeric}
	UintType    = Type{Kind: KindUint, Length: 20, Coercibility: Numeric}
	BooleanType = Type{Kind: KindInt, Length: 1, Coercibility: Numeric, Boolean: true}
	YearType    = Type{Kind: KindYear, Length: 4, Coercibility: Numeric}
	FloatType   = Type{Kind: KindFloat, Scale: Floating, Coercibility: Numeric}
	DoubleType  = Type{Kind: KindDouble, Scale: Floating, Coercibility: Numeric}
	DateType    = Type{Kind: KindDate, Coercibility: Numeric}
	JSONType    = Type{Kind: KindJSON, Length: MaxLength, Scale: Floating, Collation: collation.JSON, Coercibility: Implicit}
)

// IntegerType returns a BIGINT whose values have at most so many digits.
func IntegerType(digits int, unsigned bool) Type {
	t := IntType
	if unsigned {
		t = UintType
	}
	t.Length = min(digits, t.Length)
	return t
}

// DecimalType returns the type with so many digits before and after the point, or the
// nearest that MySQL allows.
func DecimalType(whole, scale int) Type {
	scale = min(scale, MaxScale)
	return Type{Kind: KindDecimal, Length: min(max(max(whole, 0)+scale, 1), MaxPrecision), Scale: scale, Coercibility: Numeric}
}

// ScaledDoubleType returns a DOUBLE that is printed with a fixed scale, unless that is Floating.
func ScaledDoubleType(scale int) Type {
	return Type{Kind: KindDouble, Scale: min(scale, Floating), Coercibility: Numeric}
}

// TemporalType returns a type of a temporal kind.
func TemporalType(kind Kind, scale int) Type {
	if kind == KindDate {
		return DateType
	}
	return Type{Kind: kind, Scale: min(scale, MaxFraction), Coercibility: Numeric}
}

// TextType returns the type of texts of at most length characters.
func TextType(c *collation.Collation, coercibility Coercibility, length int) Type {
	return Type{Kind: KindText, Length: min(max(length, 0), MaxLength), Scale: Floating, Collation: c, Coercibility: coercibility}
}

// Binary reports whether the type is of strings of bytes.
func (t Type) Binary() bool { return t.Collation == collation.Binary }

// FixedWidth reports whether the type is that of a CHAR or a BINARY column.
func (t Type) FixedWidth() bool { return originOf(t) == Padded }

// Whole returns the most digits before the point of a value that is taken as a number.
func (t Type) Whole() int {
	switch {
	case t.Kind == KindBit:
		return t.Length*31/100 + 1
	case t.Kind == KindHex:
		return min(t.Length*8*31/100+1, UintType.Length)
	case t.Kind.Exact():
		return t.Length - t.Scale
	case t.Kind == KindDate:
		return len("YYYYMMDD")
	case t.Kind == KindDateTime:
		return len("YYYYMMDDhhmmss")
	case t.Kind == KindTime:
		return len("hhhmmss")
	}
	return MaxPrecision
}

// Chars returns the most characters of a value that is taken as text.
func (t Type) Chars() int {
	const longestDouble = 34
	fraction := t.Scale + min(t.Scale, 1)
	switch t.Kind {
	case KindInt, KindDecimal:
		return len("-0") + t.Whole() + fraction
	case KindBit:
		return (t.Length + 7) / 8
	case KindFloat, KindDouble:
		return longestDouble
	case KindDate:
		return len("YYYY-MM-DD")
	case KindDateTime:
		return len("YYYY-MM-DD hh:mm:ss") + fraction
	case KindTime:
		return len("-hhh:mm:ss") + fraction
	}
	return t.Length
}

// Bytes returns the most bytes of a value that is taken as text.
func (t Type) Bytes() int {
	if t.Collation == nil {
		return t.Chars()
	}
	return t.Chars() * t.Collation.MaxBytes()
}

// CharsIn returns the most characters of a value that is converted to a collation.
func (t Type) CharsIn(c *collation.Collation) int {
	if c == collation.Binary {
		return t.Bytes()
	}
	return t.Chars()
}

// Range returns the least and the greatest value of a column of integers.
func (t Type) Range() (least, greatest Value) {
	width := integerBits[t.SQL().Type()]
	if t.Kind == KindUint {
		return Uint(0), Uint(math.MaxUint64 >> (64 - width))
	}
	return Int(int64(-1) << (width - 1)), Int(int64(math.MaxInt64) >> (64 - width))
}

// narrowerThan reports whether the type is that of a column of integers with fewer bits.
func (t Type) narrowerThan(bits int) bool {
	return t.Kind == KindYear || t.Kind.Integer() && t.Kind != KindBit && t.Declared != nil && integerBits[t.Declared.Type()] < bits
}
