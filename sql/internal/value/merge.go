package value

import (
	"slices"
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

// Merge returns the type of an operation, such as CASE or UNION, that gives values of any of
// these types. Convert makes them values of it.
func (o Operation) Merge(of ...Type) Type {
	all := of
	of = slices.DeleteFunc(slices.Clone(of), func(t Type) bool { return t.Kind == KindNull })
	if len(of) == 0 {
		return NullType
	}
	merged, whole, scale := of[0], 0, 0
	narrow := true // whether a FLOAT can hold all the values so far
	for _, t := range of {
		merged.Kind = mergeKinds(merged, t)
		if narrow && t.Kind == KindFloat {
			merged.Kind = KindFloat
		}
		narrow = narrow && t.narrowerThan(32)
		if merged.Kind.Integer() && merged.Declared != nil && t.Declared != nil && t.Length > merged.Length && t.Kind == merged.Kind {
			merged.Declared = t.Declared // which holds the narrower one's values
		}
		merged.Length = max(merged.Length, t.Length)
		merged.Boolean = merged.Boolean && t.Boolean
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
	}
	merged.Scale = scale
	return merged
}

// holds reports whether the column's type that merged has so far is still right for t's values.
func holds(merged, t Type) bool {
	switch {
	case merged.Declared == nil || t.Declared == nil || merged.Kind != t.Kind:
		return false
	case t.Kind == KindInt || t.Kind == KindUint:
		return TypeOf(merged.Declared).Kind == t.Kind
	}
	return merged.Declared.Equals(t.Declared)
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
