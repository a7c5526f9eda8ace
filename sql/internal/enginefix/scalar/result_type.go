package scalar

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// merge returns the type of a result that may be any of the operands.
func (b *binder) merge(operands ...operand) value.Type {
	kind := value.NewOperation(b.Quiet(), b.name).Merge(typesOf(operands...)...).Kind
	b.Fail(checkUse(useAs(kind), b.name, operands...)) // An irregular operand may be why collations conflict.
	t := b.operation().Merge(typesOf(operands...)...)
	checkFit(b.Env, b.name, t, operands...)
	if t.Kind == value.KindBit {
		b.refuse("%s of BIT values alone", b.name)
	}
	if t.Binary() && slices.ContainsFunc(operands, isLatin1) { // MySQL may send such a value as text, in the connection's character set.
		b.refuse("%s of latin1 text and a binary string", b.name)
	}
	if t.Kind == value.KindDecimal && slices.ContainsFunc(operands, func(o operand) bool { return o.Kind == value.KindYear && o.column() }) {
		b.refuse("%s of a YEAR column with a DECIMAL, or with integers of both signs,", b.name)
	}
	if some(operands, kindIs(value.KindYear)) && some(operands, kindIs(value.KindInt)) && some(operands, kindIs(value.KindUint)) {
		b.refuse("%s of a year with integers of both signs", b.name)
	}
	if t.Kind == value.KindText && slices.ContainsFunc(operands, isTemporalLiteral) && slices.ContainsFunc(operands, isSpelledPerRow) {
		b.refuse("%s of a date or time literal and a value that is computed or converted as text", b.name) // MySQL may write that over the literal.
	}
	return t
}

// isTemporalLiteral reports whether an operand may have been written as DATE '2024-02-29' is.
func isTemporalLiteral(o operand) bool { return o.constant && o.isCallOf("DATE", "TIME", "TIMESTAMP") }

// isSpelledPerRow reports whether the text of an operand is made for each row, and not read from it.
func isSpelledPerRow(o operand) bool { return !o.constant && (o.Kind != value.KindText || !o.column()) }

func isLatin1(o operand) bool {
	return !o.ASCII && o.Collation != nil && o.Collation.Charset() == sql.CharacterSet_latin1
}

// computedType returns the type in which a result of type t is held. A FLOAT that is computed
// has, as text, the digits of a DOUBLE.
func computedType(t value.Type) value.Type {
	if t.Kind == value.KindFloat {
		return value.ScaledDoubleType(t.Scale)
	}
	return t
}

// textOf returns the type of a text that is made of the operands, and is as long as the longest.
func (b *binder) textOf(operands ...operand) value.Type {
	t := b.operation().CommonText(typesOf(operands...)...)
	checkFit(b.Env, b.name, t, operands...)
	for _, o := range operands {
		t.Length = min(max(t.Length, o.CharsIn(t.Collation)), value.MaxLength)
	}
	return t
}

// mainText is textOf for the argument whose collation the others are converted to. It refuses
// a constant among those that cannot be, on which MySQL fails before any row for only some functions.
func (b *binder) mainText(at int) value.Type {
	t := b.textOf(b.args[at])
	for i, o := range b.args {
		if v, ok := o.known(b.Env); ok && supported.Scalar(b.name).Arg(i) == supported.Text && !value.Fits(v, t.Collation) {
			b.refuse("%s of a constant that is not valid in %s", b.name, t.Collation.Charset())
		}
	}
	return t
}

// extendedText is textOf for a text that other arguments may add characters to.
func (b *binder) extendedText(length int) value.Type {
	t := withLength(b.mainText(0), length)
	t.ASCII = false
	return t
}

// ownText returns the type of a text that a function makes from nothing, in the connection's
// collation.
func (b *binder) ownText(length int) value.Type {
	t := value.TextType(b.Collation(), value.Coercible, length)
	t.ASCII = true
	return t
}

// unrestricted returns a type of ASCII text as MySQL has it for some functions, which do not say that it is.
func unrestricted(t value.Type) value.Type {
	t.ASCII = false
	return t
}

func withLength(t value.Type, length int) value.Type {
	t.Length = min(max(length, 0), value.MaxLength)
	return t
}

// countOf returns the most that an operand can be, as a number of characters.
func (b *binder) countOf(o operand) int {
	if n, ok := o.knownInt(b.Env); ok {
		return min(max(n, 0), maxPacket)
	}
	return maxPacket
}

// checkFit fails if one of the operands is a constant that a type of text cannot hold.
func checkFit(e *value.Env, operation string, t value.Type, texts ...operand) {
	for _, o := range texts {
		if o.isCallOf("CHARSET", "COLLATION") && t.Collation != nil && !t.Binary() && !t.Collation.Unicode() { // MySQL may find that an illegal mix.
			e.Fail(refusal("converting the name of a character set or a collation to %s", t.Collation.Charset()))
		}
		if mixesIntroducedText(operation, o, texts) {
			e.Fail(refusal("%s of a %s literal and text of another character set", operation, o.Collation.Charset()))
		}
		if o.ASCII || o.Collation == nil || t.Collation == nil || o.Collation.Charset() == t.Collation.Charset() {
			continue
		}
		switch v, ok := o.known(e); {
		case !ok && !t.Binary() && !t.Collation.Unicode():
			e.Fail(refusal("converting text that is not a constant from %s to %s", o.Collation.Charset(), t.Collation.Charset()))
		case !ok || v.IsNull():
		case value.Fits(v, t.Collation):
		case o.Binary():
			e.Fail(refusal("taking the bytes %.80s as %s", o.expr, t.Collation.Charset()))
		default:
			e.Fail(value.NewOperation(e, operation).IllegalMix(typesOf(texts...)...))
		}
	}
}

// fraction returns how many digits of a second an operand has, as a date or, if asTime, a time.
// Text has six, unless it is a constant that can be read now.
func (b *binder) fraction(o operand, asTime bool) int {
	if v, ok := o.knownQuietly(b.Env); ok && o.Kind == value.KindText {
		v = b.Quiet().Convert(v, o.Type)
		if asTime {
			v = b.Quiet().Timed(v)
		} else {
			v = b.Quiet().Dated(v, value.AnyZeros)
		}
		if !v.IsNull() {
			return v.Scale()
		}
	}
	return min(o.Scale, value.MaxFraction)
}

// precision checks a number of digits of a second.
func (b *binder) precision(digits int) int {
	if digits > value.MaxFraction {
		b.fail(sqlerr.PrecisionTooLarge, digits, b.name, value.MaxFraction)
	}
	return digits
}
