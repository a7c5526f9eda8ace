package value

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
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
	case t.Coercibility == Coercible && other.Collation.Charset() == sql.CharacterSet_utf8mb4:
		return false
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
	case a.Coercibility == Explicit:
		return a, false
	case a.Collation.Bytewise() && b.Collation.Bytewise():
		return Type{Collation: a.Collation, Coercibility: Undecided}, true
	case a.Collation.Bytewise():
		return a, true
	case b.Collation.Bytewise():
		return b, true
	}
	return Type{Collation: collation.Of(a.Collation.Charset().BinaryCollation()), Coercibility: Undecided}, true
}

// CommonText returns the type, with no length, of a text that an operation makes from values
// of these types.
func (o Operation) CommonText(of ...Type) Type {
	common, ascii := of[0].AsText(), true
	for _, t := range of {
		var ok bool
		if common, ok = prevailing(common, t.AsText()); !ok {
			o.env.Fail(o.IllegalMix(of...))
		}
		ascii = ascii && t.AsText().ASCII
	}
	if common.Coercibility == Numeric && !common.Binary() {
		common.Collation, common.Coercibility = o.env.Collation(), Coercible
	}
	result := TextType(common.Collation, common.Coercibility, 0)
	result.ASCII = ascii
	return result
}

// ComparedText is CommonText for an operation that compares the values.
func (o Operation) ComparedText(of ...Type) Type {
	common := o.CommonText(of...)
	if common.Coercibility == Undecided {
		o.env.Fail(o.IllegalMix(of...))
	}
	return common
}

// IllegalMix returns the error for texts that have no common collation. MySQL has one number for
// two texts, one for three, and one for more.
func (o Operation) IllegalMix(of ...Type) error {
	var names []string
	for _, t := range of {
		names = append(names, t.AsText().Collation.String())
	}
	switch len(of) {
	case 2:
		return sqlerr.IllegalMixOfTwo.New(strings.Join(names, ", "), strings.ToLower(o.Name))
	case 3:
		return sqlerr.IllegalMixOfThree.New(strings.Join(names, ", "), strings.ToLower(o.Name))
	}
	return sqlerr.MixedCollations.New(strings.ToLower(o.Name))
}
