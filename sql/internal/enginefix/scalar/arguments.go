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
		switch kind := meaningOf(function, at, o); {
		case o.Kind == value.KindNull:
		case irregularSource(o, useOf(function, kind)) != "":
			return checkUse(useOf(function, kind), name, o)
		case (name == "OCT" || name == "BIN") && o.Kind.Approximate():
			return refusal("%s of a FLOAT or a DOUBLE", name)
		case (strings.HasPrefix(name, "SHA") || name == "MD5") && overwritesItsText(o):
			return refusal("%s of the result of GREATEST, LEAST, REGEXP_SUBSTR or REGEXP_REPLACE", name)
		case o.unquotesConstant() && slices.ContainsFunc(args, operand.Binary):
			return refusal("%s of a binary string and JSON_UNQUOTE of a constant", name)
		case name == "NULLIF" && at == 0 && o.Kind == value.KindBit: // Its result is bytes in a query, and digits in a write.
			return refusal("NULLIF of a BIT")
		case name == "DIV" && o.isUnsignedFraction():
			return refusal("DIV of the remainder of an unsigned integer and a fraction")
		case strings.HasPrefix(name, "JSON_") && o.hidesItsScale():
			return refusal("UNIX_TIMESTAMP with a fraction as an argument of %s", name)
		case o.mixesDates() && (kind == supported.Number || kind == supported.Integer || slices.Contains(function.Args, supported.Time)):
			return refusal("a choice between a date and another type as argument %d of %s", at+1, name)
		case o.hidesItsKind() && (name == "ADDTIME" || name == "SUBTIME" || name == "TIMEDIFF"):
			return refusal("%s of the result of %s, which may be a date or a time,", name, o.expr.(*call).function.Name)
		case (kind == supported.JSON || name == "JSON_VALID") && o.choosesAmong(kindIs(value.KindEnum)):
			return refusal("an ENUM or a SET as argument %d of %s", at+1, name)
		case (name == "JSON_QUOTE" || name == "JSON_VALID") && o.mayPassTextAsBytes():
			return refusal("%s of a choice that can give a binary string", name)
		case !admits(kind, o.Type):
			return refusal("%s as argument %d of %s", describe(o.Type), at+1, name)
		}
	}
	return nil
}

// meaningOf returns what a function takes an argument as.
func meaningOf(function *supported.Function, at int, o operand) supported.Arg {
	if function.Name == "HEX" && o.Kind.Numeric() {
		return supported.Integer
	}
	return function.Arg(at)
}

// readDecimals is the functions that take their numbers as decimals, whatever their types.
var readDecimals = []string{"DIV", "SEC_TO_TIME", "FROM_UNIXTIME", "MAKETIME"}

// useOf returns what a function converts an argument of a kind to.
func useOf(function *supported.Function, kind supported.Arg) use {
	if (kind == supported.Number || kind == supported.Count) && slices.Contains(readDecimals, function.Name) {
		return asDecimal
	}
	return usesOfArgs[kind]
}

// prepareIntegers readies the arguments that are taken as integers.
func (b *binder) prepareIntegers(function *supported.Function) {
	if strings.HasPrefix(function.Name, "CASE") {
		return
	}
	for at, o := range b.args {
		kind := meaningOf(function, at, o)
		if kind == supported.Integer {
			b.args[at] = o.asInteger()
		}
		// MySQL may fail on a constant that is too large before it reads a row, or after another argument is NULL.
		if usesOfArgs[kind] != asInteger || !o.Kind.Approximate() {
			continue
		}
		if v, ok := o.known(b.Env); ok {
			b.Integer(v)
		}
	}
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
	return (o.Kind == value.KindDateTime || o.Kind == value.KindText) && o.choosesAmong(kindIs(value.KindDate))
}

// choosesAmong reports whether o is a call that compares or merges its arguments, of which one is of a kind.
func (o operand) choosesAmong(is func(value.Kind) bool) bool {
	c, ok := o.expr.(*call)
	return ok && slices.Contains(c.function.Args, supported.Like) && some(c.args, is)
}

// hidesItsKind reports whether MySQL may give o as a DATE, a DATETIME or a TIME, whatever its type.
// That shows in the functions that treat each of those in its own way.
func (o operand) hidesItsKind() bool {
	if o.isCallOf("CONVERT_TZ") {
		return o.expr.(*call).args[0].Kind != value.KindDateTime
	}
	return o.Kind == value.KindText && o.choosesAmong(value.Kind.Dated)
}
