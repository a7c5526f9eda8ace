// Package supported lists the SQL that has been shown to agree with MySQL 8.4. The server
// refuses whatever is not listed, the differential test generates whatever is, and
// docs/sql-supported.md is printed from the lists.
//
// The lists never change once the package is initialized, so any goroutine may read them.
package supported

import (
	"errors"
	"slices"
	"strings"

	"github.com/dolthub/vitess/go/mysql"
)

// Refusal returns error 1235, which says that what is not supported.
func Refusal(what string) error {
	return mysql.NewSQLError(mysql.ERNotSupportedYet, mysql.SSClientError, "%s is not supported", what)
}

// IsRefusal reports whether an error is one of Refusal.
func IsRefusal(err error) bool {
	failure, ok := errors.AsType[*mysql.SQLError](err)
	return ok && failure.Num == mysql.ERNotSupportedYet
}

// Arg is what an argument means. A function converts a value of any type to it, but for the
// keywords.
type Arg uint8

// The kinds of argument.
const (
	// Any is used as it is.
	Any Arg = iota
	// Like is compared or merged with the other Like arguments.
	Like
	// Condition is true, false or NULL.
	Condition
	Number
	Integer
	// Count is a length or a position, which applications keep small.
	Count
	Text
	// Date is a date, with or without a time of day.
	Date
	Time
	JSON
	// Path is a JSON path.
	Path
	// Pattern is that of LIKE.
	Pattern
	// Regexp is a regular expression.
	Regexp
	// DateFormat is text such as '%Y-%m-%d'.
	DateFormat
	Geometry
	// WellKnownText is text such as 'POINT(1 2)'.
	WellKnownText
	// Zone is a time zone.
	Zone
	// Precision is a literal from 0 to 6.
	Precision
	// OneOrAll is the text 'one' or 'all'.
	OneOrAll

	// Unit is a keyword of Units.
	Unit
	// SimpleUnit is a keyword of SimpleUnits.
	SimpleUnit
	// CastType is one of Casts.
	CastType
	// CollationName is one of Collations.
	CollationName
	// CharsetName is one of Charsets.
	CharsetName
)

// Keyword reports whether the argument is a word of the syntax, and not an expression.
func (a Arg) Keyword() bool { return a >= Unit }

// Nullability is when MySQL takes the result of a function to be nullable. It goes by the function
// and its arguments, and not by the values that they can have.
type Nullability uint8

// The kinds of nullability.
const (
	// Nullable is always so.
	Nullable Nullability = iota
	// NullableByArgs is so if an argument is. Of a choice, only the arguments that it may give count.
	NullableByArgs
	// NullableIfStrict is so if an argument is, and always in strict mode.
	NullableIfStrict
	NotNullable
)

// Derivation is how MySQL derives the types of the parameters among a function's arguments.
type Derivation uint8

// The kinds of derivation. Under each, arguments that are compared take their type from each other.
const (
	// ByMeaning goes by what each argument means.
	ByMeaning Derivation = iota
	// Arithmetic takes a type of number from the other operands, or else from where the result stands.
	Arithmetic
	// Choice is Arithmetic for the Like arguments of a function that gives one of them, and for any type.
	Choice
	// Decimals takes each Number as a decimal.
	Decimals
	// DateTimes takes each Date, and each Time that can be one, as a date and a time with all the digits of a second.
	DateTimes
	// DatesOrTimes takes each argument as a time, or as a date and a time, with all the digits of a second.
	DatesOrTimes
	// Times takes each argument as a time, with all the digits of a second.
	Times
)

// Function is a function or an operator.
type Function struct {
	// Name is in upper case.
	Name string
	// Syntax, unless empty, replaces NAME(arguments). Each ? is an argument, and ?... is all
	// those that remain.
	Syntax string
	Args   []Arg
	// Optional is how many of the last Args may be left out.
	Optional int
	// Repeated is how many of the last Args may be given again, as a group, any number of times.
	Repeated int
	// Nullability is that of the result.
	Nullability Nullability
	// Derivation is that of its parameters.
	Derivation Derivation
	// Rare is set unless applications commonly use it.
	Rare bool
	// Unstable is set if the result depends on the moment, the connection or chance, so that
	// two servers do not give the same.
	Unstable bool
}

// Takes reports whether f can have n arguments.
func (f *Function) Takes(n int) bool {
	extra := n - len(f.Args)
	switch {
	case f.Repeated > 0 && extra%f.Repeated != 0:
		return false
	case extra > 0:
		return f.Repeated > 0
	}
	return -extra <= f.Optional
}

// Arg returns what the argument at a position means.
func (f *Function) Arg(at int) Arg {
	if at >= len(f.Args) {
		at = len(f.Args) - f.Repeated + (at-len(f.Args))%f.Repeated
	}
	return f.Args[at]
}

// Format returns the SQL of a call. An operator is in brackets, so the result can be an
// operand of anything.
func (f *Function) Format(args ...string) string {
	if f.Syntax == "" {
		return strings.ToLower(f.Name) + "(" + strings.Join(args, ",") + ")"
	}
	var b strings.Builder
	for i, part := range strings.Split(f.Syntax, "?") {
		if rest, all := strings.CutPrefix(part, "..."); all {
			b.WriteString(strings.Join(args[i-1:], ","))
			part = rest
		} else if i > 0 {
			b.WriteString(args[i-1])
		}
		b.WriteString(part)
	}
	return b.String()
}

// Group is the functions under one heading of the docs.
type Group struct {
	Title     string
	Functions []*Function
}

var byName = func() map[string]*Function {
	all := map[string]*Function{}
	for _, g := range Scalars {
		for _, f := range g.Functions {
			all[f.Name] = f
		}
	}
	return all
}()

// Scalar returns the scalar function or the operator with a name in upper case, or nil.
func Scalar(name string) *Function { return byName[name] }

// Named returns the function of a list that has a name, in any case, or nil.
func Named(list []*Function, name string) *Function {
	if at := slices.IndexFunc(list, func(f *Function) bool { return strings.EqualFold(f.Name, name) }); at >= 0 {
		return list[at]
	}
	return nil
}

func call(name string, args ...Arg) *Function { return &Function{Name: name, Args: args} }

func syntax(name, syntax string, args ...Arg) *Function {
	return &Function{Name: name, Syntax: syntax, Args: args}
}

func infix(name string, operands Arg) *Function {
	return syntax(name, "(? "+name+" ?)", operands, operands)
}

func (f *Function) optional(n int) *Function {
	f.Optional = n
	return f
}

func (f *Function) repeated(n int) *Function {
	f.Repeated = n
	return f
}

func (f *Function) byArgs() *Function {
	f.Nullability = NullableByArgs
	return f
}

func (f *Function) ifStrict() *Function {
	f.Nullability = NullableIfStrict
	return f
}

func (f *Function) notNull() *Function {
	f.Nullability = NotNullable
	return f
}

func (f *Function) derives(d Derivation) *Function {
	f.Derivation = d
	return f
}

func (f *Function) rare() *Function {
	f.Rare = true
	return f
}

func (f *Function) unstable() *Function {
	f.Unstable = true
	return f
}
