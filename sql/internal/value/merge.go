package value

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// Operation works out the types in which an operator or a function takes its operands. It
// reports to its Env those that cannot be combined.
type Operation struct {
	// Name is what errors call the operation.
	Name string
	env  *Env
}

// NewOperation returns the operation with a name.
func NewOperation(e *Env, name string) Operation { return Operation{name, e} }

// floatDigits is how many digits an integer can have, and still be exact as a FLOAT.
const floatDigits = 7

// Merge returns the type of an operation, such as CASE or UNION, that gives values of any of
// these types. Convert makes them values of it. A choice among conditions is a plain integer.
func (o Operation) Merge(of ...Type) Type {
	all := of
	of = slices.DeleteFunc(slices.Clone(of), func(t Type) bool { return t.Kind == KindNull })
	if len(of) == 0 {
		return NullType
	}
	if len(of) > 1 && !slices.ContainsFunc(of, func(t Type) bool { return t.Kind != KindInt && t.Kind != KindUint }) {
		return mergeIntegers(of)
	}
	merged, whole, scale := of[0], 0, 0
	merged.Boolean = false
	narrow := true // whether a FLOAT can hold all the values so far
	for _, t := range of {
		merged.Kind = mergeKinds(merged, t)
		if narrow && t.Kind == KindFloat {
			merged.Kind = KindFloat
		}
		narrow = narrow && t.narrowerThan(32)
		merged.Length = max(merged.Length, t.Length)
		if !holds(merged, t) {
			merged.Declared = nil
		}
		whole, scale = max(whole, t.Whole()), max(scale, t.Scale)
	}
	switch merged.Kind {
	case KindText:
		text := o.CommonText(all...)
		for _, t := range of {
			text.Length = min(max(text.Length, t.CharsIn(text.Collation)), MaxLength)
		}
		return text
	case KindDecimal:
		return DecimalType(whole, scale)
	case KindInt, KindUint:
		merged.Length = whole
	case KindBit:
		merged.Coercibility = Numeric
	case KindFloat:
		merged.Unrounded = slices.ContainsFunc(of, func(t Type) bool { return t.Unrounded || t.Kind.Integer() && t.Whole() > floatDigits })
	}
	merged.Scale = scale
	return merged
}

// holds reports whether the column's type that merged has so far is still right for t's values.
func holds(merged, t Type) bool {
	return merged.Declared != nil && t.Declared != nil && merged.Kind == t.Kind && merged.Declared.Equals(t.Declared)
}

// widerSigned is, for the bits of an unsigned integer, the narrowest signed type that holds its values.
var widerSigned = map[int]sql.Type{8: types.Int16, 16: types.Int24, 24: types.Int32, 32: types.Int64}

// mergeIntegers returns the widest of some integer types. If that is unsigned and another is
// signed, it returns the next wider signed type.
func mergeIntegers(of []Type) Type {
	widest, digits, signed := of[0], 0, false
	for _, t := range of {
		if t.bits() > widest.bits() || t.bits() == widest.bits() && (t.Kind > widest.Kind || t.Kind == widest.Kind && t.Declared == nil) {
			widest = t
		}
		digits = max(digits, t.Whole())
		signed = signed || t.Kind == KindInt
	}
	if signed && widest.Kind == KindUint {
		wider, ok := widerSigned[widest.bits()]
		if !ok {
			return DecimalType(digits, 0)
		}
		widest = TypeOf(wider)
	}
	widest.Length = digits
	widest.Boolean = false
	return widest
}

// bits returns the width of an integer type. One that is not a column's is a BIGINT.
func (t Type) bits() int {
	if t.Declared == nil {
		return 64
	}
	return integerBits[t.Declared.Type()]
}

func mergeKinds(a, b Type) Kind {
	if a.Kind == KindFloat && b.Kind.Integer() && b.Kind != KindBit && !b.narrowerThan(64) { // though not in the other order
		return KindFloat
	}
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind.Temporal() && b.Kind.Temporal() && a.Kind != b.Kind:
		return KindDateTime
	case b.Kind.Textual() || a.Kind != b.Kind && !b.Kind.Numeric():
		return KindText
	case a.Kind == b.Kind:
		return a.Kind
	case b.Kind == KindFloat && a.narrowerThan(32):
		return KindFloat
	case b.Kind.Approximate():
		return KindDouble
	case b.Kind == KindBit && a.Kind != KindInt:
		return KindUint
	case b.Kind >= KindBit || a.Kind == KindInt && !b.narrowerThan(64):
		return KindDecimal
	}
	return a.Kind
}
