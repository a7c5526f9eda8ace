package value

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/tuple"
)

// Comparison is how MySQL compares values of two types.
type Comparison struct {
	// As is the kind that both are converted to. KindInt includes unsigned integers.
	As Kind
	// Collation is set if As is KindText.
	Collation *collation.Collation
	// tolerance is how far apart two floats of fixed scales may be, and still be equal.
	tolerance float64
	// boolean is set if a side is a condition, which JSON takes as true or false.
	boolean Type
}

// Comparison returns how an operation compares values of two types.
func (o Operation) Comparison(a, b Type) Comparison {
	c := Comparison{As: ComparedAs(a.Kind, b.Kind), boolean: Type{Boolean: a.Boolean || b.Boolean}}
	if c.As == KindText {
		c.Collation = o.ComparedText(a, b).Collation
	}
	if c.As != KindText && !a.Kind.Numeric() && !b.Kind.Numeric() {
		o.ComparedText(a, b) // which MySQL requires, though it does not use it
	}
	if scale := max(a.Scale, b.Scale); c.As == KindDouble && scale < Floating {
		c.tolerance = Tolerance(scale)
	}
	return c
}

// Tolerance returns how far apart two floats of a fixed scale must be to differ.
func Tolerance(scale int) float64 { return 0.5 / math.Pow10(scale) }

// ComparedAs returns the kind in which values of two kinds are compared.
func ComparedAs(a, b Kind) Kind {
	switch {
	case a == KindJSON || b == KindJSON:
		return KindJSON
	case a.Integer() && b.Integer():
		return KindInt
	case a.Exact() && b.Exact():
		return KindDecimal
	case a.Numeric() || b.Numeric():
		return KindDouble
	case a.Dated() || b.Dated():
		return KindDateTime
	case a == KindTime && b == KindTime:
		return KindTime
	}
	return KindText
}

// Operand converts a value that is not NULL to the kind in which it is compared. It does
// nothing a second time, so a value that is compared often can be converted beforehand.
func (c Comparison) Operand(e *Env, v Value) Value {
	switch c.As {
	case KindDecimal:
		return Decimal(e.Decimal(v))
	case KindDouble:
		return Double(e.Float(v))
	case KindDateTime:
		return Moment(e.Dated(v, ZerosByMode).DateTime(), MaxFraction) // what is no date is the zero date
	case KindText:
		return Text(e.Text(v, c.Collation), c.Collation)
	case KindJSON:
		return Doc(e.JSON(v, c.boolean))
	}
	return v
}

// Compare returns -1, 0 or 1 as a is less than, equal to or greater than b. Neither is NULL.
func (c Comparison) Compare(e *Env, a, b Value) int {
	a, b = c.Operand(e, a), c.Operand(e, b)
	if c.tolerance > 0 && math.Abs(a.float()-b.float()) < c.tolerance {
		return 0
	}
	if c.As == KindJSON {
		return a.json.Compare(b.json)
	}
	return Compare(a, b)
}

// Hashable reports whether AppendKey can be used. Doubles of fixed scales are equal if they are
// near, which no key can tell.
func (c Comparison) Hashable() bool { return c.tolerance == 0 }

// AppendKey appends bytes that are the same for values that the comparison holds equal.
func (c Comparison) AppendKey(e *Env, key []byte, v Value) []byte {
	if !v.IsNull() {
		v = c.Operand(e, v)
	}
	return AppendKey(key, v)
}

// Compare returns -1, 0 or 1 as ORDER BY puts a before, with or after b, which is of the same
// type. NULL is first, and an ENUM or a SET goes by its number.
func Compare(a, b Value) int {
	switch {
	case a.IsNull() || b.IsNull():
		return cmp.Compare(a.kind, b.kind)
	case a.kind == KindDecimal:
		return a.decimal.Cmp(b.decimal)
	case a.kind.Approximate():
		return cmp.Compare(a.float(), b.float())
	case a.kind == KindText || a.kind == KindHex:
		return a.collation.Compare(a.text, b.text)
	case a.kind == KindJSON:
		return a.json.Compare(b.json)
	case a.kind == KindTime:
		return cmp.Compare(a.Time(), b.Time())
	case a.Negative() != b.Negative():
		return cmp.Compare(Bool(b.Negative()).number, Bool(a.Negative()).number)
	}
	return cmp.Compare(a.number, b.number)
}

// AppendKey appends bytes that sort as Compare does, and that mark their own end. They are not
// for storing.
func AppendKey(key []byte, v Value) []byte {
	switch {
	case v.IsNull():
		return tuple.AppendNull(key, tuple.Asc)
	case v.kind == KindDecimal:
		return AppendDecimalKey(key, v.decimal)
	case v.kind.Approximate():
		return tuple.AppendFloat(key, v.float()+0, tuple.Asc) // adding zero turns -0 into 0
	case v.kind == KindText || v.kind == KindHex:
		var buffer [128]byte
		return tuple.AppendBytes(key, v.collation.AppendKey(buffer[:0], v.text), tuple.Asc)
	case v.kind == KindJSON:
		return v.json.appendKey(key)
	case v.kind == KindTime:
		return tuple.AppendInt(key, int64(v.number), tuple.Asc)
	}
	key = tuple.AppendUint(key, Bool(!v.Negative()).number, tuple.Asc)
	return tuple.AppendUint(key, v.number, tuple.Asc)
}

// AppendDecimalKey appends the sign and then, but for zero, the place of the first digit and
// the digits. It depends on no scale, so 1.5 and 1.50 are one key. Indexes store these keys.
func AppendDecimalKey(key []byte, d *apd.Decimal) []byte {
	key = tuple.AppendInt(key, int64(d.Sign()), tuple.Asc)
	if d.IsZero() {
		return key
	}
	digits, order := d.Coeff.String(), tuple.Order(d.Negative)
	key = tuple.AppendInt(key, int64(len(digits))+int64(d.Exponent), order)
	return tuple.AppendString(key, strings.TrimRight(digits, "0"), order)
}

func (j *JSON) appendKey(key []byte) []byte {
	key = tuple.AppendInt(key, int64(j.Kind), tuple.Asc)
	switch j.Kind {
	case JSONNumber:
		return AppendDecimalKey(key, exactNumber(j.Scalar))
	case JSONString:
		return tuple.AppendString(key, j.Scalar.text, tuple.Asc)
	case JSONArray, JSONObject:
		key = tuple.AppendInt(key, int64(len(j.Keys)), tuple.Asc)
		for i, item := range j.Items {
			if j.Kind == JSONObject {
				key = tuple.AppendString(key, j.Keys[i], tuple.Asc)
			}
			key = item.appendKey(key)
		}
		return tuple.AppendNull(key, tuple.Asc)
	}
	return AppendKey(key, j.Scalar)
}

// exactNumber returns a number of a document as a decimal of any size.
func exactNumber(v Value) *apd.Decimal {
	switch v.kind {
	case KindDecimal:
		return v.decimal
	case KindDouble:
		d, _, _ := apd.NewFromString(strconv.FormatFloat(v.float(), 'e', -1, 64)) // which it can always read
		return d
	}
	return decimalOfInteger(v)
}
