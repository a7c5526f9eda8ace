package scalar

import (
	"slices"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// Some conversions differ in MySQL from one function to the next, or from one plan to the next.
// Applications have no use for them, so they are refused by the types of the arguments.

// admit fails a call that has an argument of a type that its function is not for.
func (b *binder) admit(function *supported.Function) {
	for _, o := range b.args {
		if isGeometry(o.Type) && !slices.Contains(forGeometries, b.name) && !slices.Contains(function.Args, supported.Geometry) {
			b.refuse("a geometry as an argument of %s", b.name)
		}
	}
	if b.name == "CASE WHEN" || b.name == "CASE OF" { // whose arguments are not listed one by one
		return
	}
	for at, o := range b.args {
		switch kind := function.Arg(at); {
		case o.Kind == value.KindNull:
		case kind == supported.JSON && !admits(kind, o.Type) && !o.Binary() && !slices.Contains(checkedLate, b.name):
			b.fail(errJSONType, "Invalid data type for JSON data in argument %d to function %s; a JSON string or JSON type is required.", at+1, b.name)
		case o.mixesDates() && (kind == supported.Number || kind == supported.Integer || slices.Contains(function.Args, supported.Time)):
			b.refuse("a choice between a date and another type as argument %d of %s", at+1, b.name)
		case !admits(kind, o.Type):
			b.refuse("%s as argument %d of %s", describe(o.Type), at+1, b.name)
		}
	}
}

// checkedLate is the functions that in MySQL check the type of a document only if they reach it.
var checkedLate = []string{"JSON_UNQUOTE", "JSON_OVERLAPS", "JSON_MERGE_PRESERVE", "JSON_VALUE"}

// forGeometries is the functions that take a geometry as its bytes.
var forGeometries = []string{"IS NULL", "IS NOT NULL", "ISNULL", "HEX", "LENGTH", "=", "<>", "<=>"}

func admits(kind supported.Arg, t value.Type) bool {
	switch kind {
	case supported.Date, supported.Time:
		return readsAsTemporal(t)
	case supported.Path, supported.DateFormat, supported.Zone, supported.OneOrAll:
		return t.Kind.Textual() && !t.Binary()
	case supported.Geometry:
		return isGeometry(t)
	case supported.JSON:
		return t.Kind == value.KindJSON || t.Kind == value.KindText && !t.Binary()
	case supported.Regexp:
		return !t.Binary() && t.Kind != value.KindBit
	}
	return true
}

func readsAsTemporal(t value.Type) bool {
	return t.Kind != value.KindBit && t.Kind != value.KindJSON && t.Kind != value.KindYear && t.Kind != value.KindHex
}

func describe(t value.Type) string {
	if t.Binary() {
		return "a binary string"
	}
	return "a value of type " + t.Kind.String()
}

func some(operands []operand, is func(value.Kind) bool) bool {
	return slices.ContainsFunc(operands, func(o operand) bool { return is(o.Kind) })
}

func kindIs(want value.Kind) func(value.Kind) bool {
	return func(k value.Kind) bool { return k == want }
}

// admitCompared refuses to compare a YEAR with a date, a BIT with text, or a number with no bytes.
func (b *binder) admitCompared(operands []operand) {
	switch {
	case some(operands, kindIs(value.KindYear)) && some(operands, value.Kind.Temporal):
		b.refuse("comparing a YEAR with a date or a time")
	case some(operands, kindIs(value.KindBit)) && some(operands, kindIs(value.KindText)):
		b.refuse("comparing a BIT with text")
	case some(operands, value.Kind.Numeric) && slices.ContainsFunc(operands, func(o operand) bool { return o.Kind == value.KindHex && o.Length == 0 }):
		b.refuse("comparing a number with x''")
	}
}

// mixesDates reports whether o is a choice between a DATE and a DATETIME or a text. As a number
// or a time, MySQL may give it with or without a time of day.
func (o operand) mixesDates() bool {
	c, ok := o.expr.(*call)
	return ok && (o.Kind == value.KindDateTime || o.Kind == value.KindText) && slices.Contains(c.function.Args, supported.Like) && some(c.args, kindIs(value.KindDate))
}

// admitMix refuses to compare three or more values at once if one is temporal and another is a
// number, or one is a date and another a time.
func (b *binder) admitMix(operands []operand) {
	b.admitCompared(operands)
	times, dates := some(operands, kindIs(value.KindTime)), some(operands, value.Kind.Dated)
	if times && dates || (times || dates) && (some(operands, value.Kind.Numeric) || some(operands, kindIs(value.KindHex))) {
		b.refuse("%s of dates or times with values of other types than text", b.name)
	}
}
