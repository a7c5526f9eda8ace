package scalar

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// MySQL derives the type of a parameter, and of a variable that was never set, from the operands
// beside it. Drivers rely on that when they send a number as text: in balance + ?, the text is an
// exact decimal, where a literal would be a DOUBLE. An operation that has only such operands
// takes its own type in the same way, and passes it down.

// Untyped is an expression that may take its type from where it stands.
type Untyped interface {
	// IsUntyped reports whether WithType may be called.
	IsUntyped() bool
	// WithType returns the expression as it is bound where a type is derived for it.
	WithType(ctx *sql.Context, derived value.Type) (sql.Expression, error)
}

// These are the types that MySQL derives for any decimal, and for any date with a time of day.
var (
	widestDecimal  = value.DecimalType(value.MaxPrecision-value.MaxScale, value.MaxScale)
	widestDateTime = value.TemporalType(value.KindDateTime, value.MaxFraction)
)

// Assigned returns an expression as it is bound for assignment to a column of a type.
func Assigned(ctx *sql.Context, e sql.Expression, column value.Type) (sql.Expression, error) {
	c, isCall := e.(*call)
	if !isCall || !c.IsUntyped() || !isArithmetic(c.function) || !column.Kind.Numeric() {
		return e, nil
	}
	return c.WithType(ctx, widest(column))
}

func (c *call) IsUntyped() bool { return c.underived != nil }

func (c *call) WithType(ctx *sql.Context, derived value.Type) (sql.Expression, error) {
	b := newBinder(ctx, c.function, c.underived)
	b.deriveCompared(c.function)
	b.derive(resultOperands(c.function, len(b.args)), derived)
	return b.call(c.function, c.build)
}

func isArithmetic(function *supported.Function) bool {
	return slices.Contains(arithmeticNames, function.Name)
}

// deriveTypes gives a type to each argument that has none. It reports whether the call is itself
// untyped, as it is when all the arguments that decide its result are.
func (b *binder) deriveTypes(function *supported.Function) (untyped bool) {
	if !slices.ContainsFunc(b.args, operand.untyped) {
		return false
	}
	b.deriveCompared(function)
	results := resultOperands(function, len(b.args))
	t, found := b.typeOfPeers(results)
	switch {
	case found && isArithmetic(function):
		b.derive(results, numberType(t))
	case found:
		b.derive(results, t)
	case slices.Contains(readDecimals, b.name) || slices.Contains(roundDecimals, b.name):
		for at := range b.args {
			if function.Arg(at) == supported.Number {
				b.derive([]int{at}, widestDecimal)
			}
		}
	case slices.Contains(keepFraction, b.name):
		b.deriveDate(0, widestDateTime)
	case b.name == "TIMEDIFF":
		b.deriveDate(0, value.DateType)
		b.deriveDate(1, value.DateType)
	default:
		return slices.ContainsFunc(results, func(at int) bool { return b.args[at].untyped() })
	}
	return false
}

var (
	// arithmeticNames is the functions of numbers whose result takes its type from their operands.
	arithmeticNames = []string{"+", "-", "*", "/", "%", "MOD", "UNARY -", "ABS", "CEIL", "CEILING", "FLOOR"}
	// choiceNames is the functions, other than CASE, whose result is one of their operands.
	choiceNames = []string{"IF", "IFNULL", "COALESCE", "GREATEST", "LEAST"}
	// roundDecimals is the functions, other than readDecimals, that derive a decimal for their number.
	roundDecimals = []string{"ROUND", "TRUNCATE", "FORMAT"}
	// keepFraction is the functions whose result has as many digits of a second as their date.
	keepFraction = []string{"UNIX_TIMESTAMP", "TIMESTAMP", "CONVERT_TZ"}
)

// resultOperands returns the positions of the arguments whose types decide that of the result.
func resultOperands(function *supported.Function, arguments int) (positions []int) {
	for at := range arguments {
		if decidesResult(function, at, arguments) {
			positions = append(positions, at)
		}
	}
	return positions
}

func decidesResult(function *supported.Function, at, arguments int) bool {
	switch name := function.Name; name {
	case "CASE WHEN":
		return at%2 == 1 || at == arguments-1
	case "CASE OF":
		return at > 0 && at%2 == 0 || at == arguments-1
	default:
		return isArithmetic(function) || slices.Contains(choiceNames, name) && function.Arg(at) == supported.Like
	}
}

// comparedOperands returns the positions of the arguments that are only compared with each other.
func comparedOperands(function *supported.Function, arguments int) (positions []int) {
	for at := range arguments {
		alike := function.Name == "CASE OF" || !strings.HasPrefix(function.Name, "CASE") && function.Arg(at) == supported.Like
		if alike && !decidesResult(function, at, arguments) {
			positions = append(positions, at)
		}
	}
	return positions
}

// typeOfPeers derives a type from the typed arguments at some positions: from a text among them,
// or else from the first.
func (b *binder) typeOfPeers(positions []int) (derived value.Type, found bool) {
	for _, at := range positions {
		o := b.args[at]
		if !o.untyped() && o.Kind != value.KindNull && (!found || o.Kind == value.KindText) {
			derived, found = widest(o.Type), true
		}
	}
	return derived, found
}

// widest returns the widest type of t's kind, or t itself if that is neither a plain number nor a time.
func widest(t value.Type) value.Type {
	switch {
	case t.Kind == value.KindInt:
		return value.IntType
	case t.Kind == value.KindUint:
		return value.UintType
	case t.Kind == value.KindDecimal:
		return widestDecimal
	case t.Kind.Approximate():
		return value.DoubleType
	case t.Kind == value.KindDateTime, t.Kind == value.KindTime:
		return value.TemporalType(t.Kind, value.MaxFraction)
	}
	return t
}

// derive gives a type to the untyped arguments at some positions.
func (b *binder) derive(positions []int, derived value.Type) {
	for _, at := range positions {
		if !b.args[at].untyped() {
			continue
		}
		typed, err := b.args[at].expr.(Untyped).WithType(b.Context(), derived)
		if err != nil {
			b.Fail(err)
			return
		}
		b.args[at] = operandOf(b.Context(), typed)
	}
}

// deriveCompared gives a type to the arguments that are compared. A parameter among them compares as
// its literal would, unless it is the text of a number.
func (b *binder) deriveCompared(function *supported.Function) {
	positions := comparedOperands(function, len(b.args))
	derived, found := b.typeOfPeers(positions)
	if !found {
		return
	}
	asLiteral := func(at int) bool {
		c, isConstant := b.args[at].expr.(*constant)
		return isConstant && (!derived.Kind.Exact() || !isNumeral(c.v))
	}
	b.derive(slices.DeleteFunc(positions, asLiteral), derived)
}

// deriveDate gives a type to a parameter that is NULL or the text of a valid date. Any other is read as its literal would be.
func (b *binder) deriveDate(at int, derived value.Type) {
	if !b.args[at].isParameter() {
		return
	}
	v := b.args[at].expr.(*constant).v
	if v.IsNull() || datePrefix.MatchString(v.String()) && !b.Quiet().Dated(v, value.NoZeros).IsNull() {
		b.derive([]int{at}, derived)
	}
}

var datePrefix = regexp.MustCompile(`^\d{4}-`)
