package value

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/collation"
)

// Coercibility is how readily a collation gives way to another. The least prevails.
type Coercibility uint8

// The coercibilities, as MySQL's COERCIBILITY numbers them.
const (
	// Explicit is that of COLLATE.
	Explicit Coercibility = iota
	// Undecided is that of a mix of two collations, neither of which prevails.
	Undecided
	// Implicit is that of a column.
	Implicit
	// SystemConstant is that of a name, such as USER() gives.
	SystemConstant
	// Coercible is that of a literal.
	Coercible
	// Numeric is that of a number or a time.
	Numeric
	// Ignorable is that of NULL.
	Ignorable
)

// MySQL has an error for a bad mix of two collations, one for three, and one for more.
const (
	errMixOfTwo   = 1267
	errMixOfThree = 1270
	errMixOfMany  = 1271
)

// AsText returns the type of t's values where text is needed. It has no length.
func (t Type) AsText() Type {
	switch {
	case t.Kind == KindNull:
		return Type{Collation: collation.Binary, Coercibility: Ignorable, ASCII: true}
	case t.Kind == KindBit:
		return Type{Collation: collation.Binary, Coercibility: t.Coercibility}
	case t.Collation == nil:
		return Type{Collation: collation.Of(sql.Collation_latin1_swedish_ci), Coercibility: Numeric, ASCII: true}
	}
	return Type{Collation: t.Collation, Coercibility: t.Coercibility, ASCII: t.ASCII || t.Collation.Charset() == sql.CharacterSet_ascii}
}

// covers reports whether other's text can become t's without loss, and should.
func (t Type) covers(other Type) bool {
	switch {
	case t.Coercibility != other.Coercibility:
		return t.Coercibility < other.Coercibility && (t.Collation.Unicode() || other.ASCII || other.Coercibility >= SystemConstant)
	case t.Collation.Unicode() && (!other.Collation.Unicode() || t.Collation.MaxBytes() > other.Collation.MaxBytes()):
		return true
	}
	return other.ASCII && !t.ASCII
}

// prevailing returns whichever of two texts' types gives its collation to both.
func prevailing(a, b Type) (_ Type, ok bool) {
	switch {
	case a.Collation.Charset() == b.Collation.Charset():
		if a.Coercibility == b.Coercibility && a.Collation != b.Collation {
			return tie(a, b)
		}
	case a.Binary() || b.Binary():
		if a.Coercibility == b.Coercibility && b.Binary() {
			return b, true
		}
	case a.covers(b):
		return a, true
	default:
		return b, b.covers(a)
	}
	if b.Coercibility < a.Coercibility {
		return b, true
	}
	return a, true
}

// tie is prevailing for two collations of one character set and one coercibility.
func tie(a, b Type) (_ Type, ok bool) {
	switch {
	case a.Coercibility == Explicit || a.Collation.Bytewise() && b.Collation.Bytewise():
		return a, false
	case a.Collation.Bytewise():
		return a, true
	case b.Collation.Bytewise():
		return b, true
	}
	return Type{Collation: collation.Of(a.Collation.Charset().BinaryCollation()), Coercibility: Undecided}, true
}

// CommonText returns the type, with no length, of a text that an operation makes from values
// of these types.
func (e *Env) CommonText(operation string, of ...Type) Type {
	common, ascii := of[0].AsText(), true
	for _, t := range of {
		var ok bool
		if common, ok = prevailing(common, t.AsText()); !ok {
			e.Fail(IllegalMix(operation, of))
		}
		ascii = ascii && t.AsText().ASCII
	}
	if common.Coercibility == Numeric && !common.Binary() {
		common.Collation, common.Coercibility = e.Collation(), Coercible
	}
	result := TextType(common.Collation, common.Coercibility, 0)
	result.ASCII = ascii
	return result
}

// ComparedText is CommonText for an operation that compares the values.
func (e *Env) ComparedText(operation string, of ...Type) Type {
	common := e.CommonText(operation, of...)
	if common.Coercibility == Undecided {
		e.Fail(IllegalMix(operation, of))
	}
	return common
}

// IllegalMix returns the error of an operation on texts that have no common collation.
func IllegalMix(operation string, of []Type) error {
	number := errMixOfMany
	switch len(of) {
	case 2:
		number = errMixOfTwo
	case 3:
		number = errMixOfThree
	}
	var names []string
	for _, t := range of[:min(len(of), 3)] {
		names = append(names, t.AsText().Collation.String())
	}
	return Error(number, "Illegal mix of collations (%s) for operation '%s'", strings.Join(names, ", "), strings.ToLower(operation))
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
	return c.Restrict(v.String())
}

// Fits reports whether v can become text of a collation without loss.
func Fits(v Value, c *collation.Collation) bool {
	_, whole := Recode(v, c)
	return whole
}

// Text returns v as text of a collation. It fails if the collation lacks one of its characters.
func (e *Env) Text(v Value, c *collation.Collation) string {
	if v.collation == nil || v.collation.Charset() == c.Charset() {
		return v.String()
	}
	text, whole := Recode(v, c)
	if !whole {
		e.Fail(Error(ErrCannotConvert, "Cannot convert string %.64q from %s to %s", v.String(), v.collation.Charset(), c.Charset()))
	}
	return text
}
