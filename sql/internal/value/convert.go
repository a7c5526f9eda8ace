package value

import (
	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// Convert returns v as a value of a type that Merge gave for v's type and others.
func (e *Env) Convert(v Value, t Type) Value {
	if v.IsNull() {
		return v
	}
	switch t.Kind {
	case KindInt:
		return Int(int64(e.Bits(v)))
	case KindUint:
		return Uint(e.Bits(v))
	case KindBit:
		return Bit(e.Bits(v), t.Length)
	case KindDecimal:
		return Decimal(e.Decimal(v)).WithScale(t.Scale)
	case KindFloat:
		return Float(float32(e.Float(v))).WithScale(t.Scale)
	case KindDouble:
		return Double(e.Float(v)).WithScale(t.Scale)
	case KindText:
		return Text(e.Text(v, t.Collation), t.Collation)
	case KindDateTime:
		v = e.Dated(v, ZerosByMode)
		if v.IsNull() {
			return v
		}
		return Moment(v.DateTime(), t.Scale)
	case KindTime:
		return v.WithScale(t.Scale)
	}
	return v
}

// Text returns v as text of a collation. It fails if the collation lacks one of its characters.
func (e *Env) Text(v Value, c *collation.Collation) string {
	if v.collation == nil || v.collation.Charset() == c.Charset() {
		return v.AsText()
	}
	text, whole := Recode(v, c)
	switch {
	case whole:
	case v.collation == collation.Binary: // MySQL fails or keeps the bytes, by the function.
		e.Fail(supported.Refusal("taking bytes that are not " + c.Charset().Name() + " as text"))
	default:
		e.Fail(sqlerr.CannotConvert.New(v.String(), v.collation.Charset(), c.Charset()))
	}
	return text
}

// Recode returns v as text of a collation, and reports whether none was lost. A character that
// the collation lacks becomes '?', and bytes end where they stop being valid.
func Recode(v Value, c *collation.Collation) (text string, whole bool) {
	switch {
	case c == collation.Binary:
		return v.Encoded(), true
	case v.collation == collation.Binary:
		return c.Decode(v.text)
	}
	return c.Restrict(v.AsText())
}

// Fits reports whether v can become text of a collation without loss.
func Fits(v Value, c *collation.Collation) bool {
	_, whole := Recode(v, c)
	return whole
}

// JSON returns v, of type t, as an element of a document. Text becomes a JSON string, and NULL
// becomes null.
func (e *Env) JSON(v Value, t Type) *JSON {
	switch {
	case v.kind == KindJSON:
		return v.json
	case v.IsNull():
		return &JSON{}
	case t.Boolean:
		return &JSON{Kind: JSONBoolean, Scalar: Bool(e.Truth(v))} // STRCMP is a condition that may be -1.
	case v.collation == collation.Binary:
		e.Fail(supported.Refusal("a binary string or a BIT in a JSON document"))
		return &JSON{}
	case v.kind == KindTime && max(v.Time(), -v.Time()) >= 32*Hour: // of which MySQL keeps only five bits
		e.Fail(supported.Refusal("a time of 32 hours or more in a JSON document"))
	}
	return jsonScalar(v)
}
