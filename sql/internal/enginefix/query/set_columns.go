package query

import (
	"slices"

	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// uniteColumns names the columns after the first operand's, and gives them types that suit all.
func (b *setBinder) uniteColumns() error {
	united := make([]field, len(b.operands[0].fields()))
	types := make([][]value.Type, len(united))
	for n, r := range b.operands {
		fields := r.fields()
		if len(fields) != len(united) {
			return sqlerr.DifferentWidths.New()
		}
		for at, f := range fields {
			if n == 0 {
				united[at].name = f.name
			}
			united[at].nullable = united[at].nullable || f.nullable
			types[at] = append(types[at], f.typ)
		}
	}
	for at := range united {
		if b.mayStayEnum(at, types[at]) {
			return supported.Refusal("a set operation of NULL and a choice of an ENUM or a SET")
		}
		united[at].typ = unite(b.in.env, "UNION", types[at])
		if b.staysFixed(at) { // MySQL converts a CHAR by the rules for an expression. Only a VARCHAR has its bytes copied.
			united[at].provenance = Computed
		}
	}
	b.columns = united
	return b.in.env.Err()
}

// mayStayEnum reports whether a column is a choice of an ENUM or a SET in one operand, and NULL in
// the others. MySQL then gives it that type again, and so takes its values as numbers by position.
func (b *setBinder) mayStayEnum(at int, types []value.Type) bool {
	present := func(t value.Type) bool { return t.Kind != value.KindNull }
	first := slices.IndexFunc(types, present)
	if first < 0 || slices.ContainsFunc(types[first+1:], present) {
		return false
	}
	only, isBlock := blockOf(b.operands[first])
	return isBlock && scalar.ChoosesEnum(only.items[at].expr.scalar)
}

// staysFixed reports whether MySQL makes a column a CHAR or a BINARY, since no operand has another type.
func (b *setBinder) staysFixed(at int) bool {
	return !slices.ContainsFunc(b.operands, func(r relation) bool {
		selecting, isBlock := blockOf(r)
		if !isBlock {
			return true
		}
		e := selecting.items[at].expr
		return e.typ.Kind != value.KindNull && !scalar.IsFixedWidth(e.operation(), e.typ)
	})
}

// unite returns the type of a column that holds values of several types.
func unite(env *value.Env, operation string, types []value.Type) value.Type {
	present := slices.DeleteFunc(slices.Clone(types), func(t value.Type) bool { return t.Kind == value.KindNull })
	if len(present) == 1 && present[0].Kind == value.KindEnum {
		return present[0]
	}
	trial := env.Trial()
	t := value.NewOperation(trial, operation).Merge(types...)
	if t.Kind == value.KindText {
		value.NewOperation(trial, operation).ComparedText(types...)
	}
	if trial.Err() != nil || t.Kind == value.KindText && t.Coercibility == value.Undecided {
		env.Fail(sqlerr.MixedCollations.New(operation))
	}
	// MySQL spells such a BIT in digits, may clip a YEAR, and pads what goes with a BINARY.
	for _, of := range types {
		padded := of.Declared != nil && of.Declared.Type() == sqltypes.Binary
		differs := func(other value.Type) bool {
			return other.Kind != value.KindNull && (other.Kind != of.Kind || padded && other.Length != of.Length)
		}
		if (of.Kind == value.KindBit || of.Kind == value.KindYear || padded) && slices.ContainsFunc(types, differs) {
			env.Fail(supported.Refusal(operation + " of a BIT, a YEAR or a BINARY with another type"))
		}
		if of.Kind.Approximate() && of.Scale < value.Floating && t.Kind == value.KindText { // MySQL may drop its zeros.
			env.Fail(supported.Refusal(operation + " of text and a FLOAT or a DOUBLE that has a fixed scale"))
		}
	}
	return t
}
