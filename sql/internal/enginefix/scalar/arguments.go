package scalar

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// Some conversions differ in MySQL from one function to the next, or from one plan to the next.
// Applications have no use for them, so they are refused by the types of the arguments.

// checkArguments returns an error if an argument is of a type that its function is not for.
func checkArguments(function *supported.Function, args []operand) error {
	name := function.Name
	for _, o := range args {
		if isGeometry(o.Type) && !slices.Contains(forGeometries, name) && !slices.Contains(function.Args, supported.Geometry) {
			return refusal("a geometry as an argument of %s", name)
		}
	}
	switch name { // The arguments of these are not listed one by one.
	case "CASE WHEN":
		conditions, _ := branches(args)
		return checkUse(asNumber, name, conditions...)
	case "CASE OF":
		return nil
	}
	for at, o := range args {
		switch kind := function.Arg(at); {
		case o.Kind == value.KindNull:
		case irregularSource(o, usesOfArgs[kind]) != "":
			return checkUse(usesOfArgs[kind], name, o)
		case (name == "OCT" || name == "BIN") && o.Kind.Approximate():
			return refusal("%s of a FLOAT or a DOUBLE", name)
		case strings.HasPrefix(name, "SHA") && overwritesItsText(o):
			return refusal("%s of the result of GREATEST or LEAST", name)
		case o.mixesDates() && (kind == supported.Number || kind == supported.Integer || slices.Contains(function.Args, supported.Time)):
			return refusal("a choice between a date and another type as argument %d of %s", at+1, name)
		case !admits(kind, o.Type):
			return refusal("%s as argument %d of %s", describe(o.Type), at+1, name)
		}
	}
	return nil
}

// refusal returns error 1235.
func refusal(format string, args ...any) error {
	return supported.Refusal(fmt.Sprintf(format, args...))
}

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

// mixesDates reports whether o is a choice between a DATE and a DATETIME or a text. As a number
// or a time, MySQL may give it with or without a time of day.
func (o operand) mixesDates() bool {
	c, ok := o.expr.(*call)
	return ok && (o.Kind == value.KindDateTime || o.Kind == value.KindText) && slices.Contains(c.function.Args, supported.Like) && some(c.args, kindIs(value.KindDate))
}
