package scalar

import (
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

// These are the types that MySQL derives for any decimal, any date with a time of day, and any time.
var (
	widestDecimal  = value.DecimalType(value.MaxPrecision-value.MaxScale, value.MaxScale)
	widestDateTime = value.TemporalType(value.KindDateTime, value.MaxFraction)
	widestTime     = value.TemporalType(value.KindTime, value.MaxFraction)
)

// Assigned returns an expression as it is bound for assignment to a column of a type.
func Assigned(ctx *sql.Context, e sql.Expression, column value.Type) (sql.Expression, error) {
	c, isCall := e.(*call)
	if !isCall || !c.IsUntyped() || !isArithmetic(c.function) || !column.Kind.Numeric() {
		return e, nil
	}
	return c.WithType(ctx, PeerType(column))
}

// Derived returns an expression as it is bound where a type is derived for it.
func Derived(ctx *sql.Context, e sql.Expression, derived value.Type) (sql.Expression, error) {
	if u, ok := e.(Untyped); ok && u.IsUntyped() {
		return u.WithType(ctx, derived)
	}
	return e, nil
}

// DefaultType returns the type that is derived for an expression that stands alone.
func DefaultType(ctx *sql.Context, e sql.Expression) value.Type {
	if c, isCall := e.(*call); isCall && isArithmetic(c.function) {
		return value.DoubleType
	}
	return AnyText(ctx)
}

// AnyText returns the type that is derived for text.
func AnyText(ctx *sql.Context) value.Type {
	return value.TextType(value.NewEnv(ctx).Collation(), value.Coercible, 0)
}

func (c *call) IsUntyped() bool { return c.underived != nil }

func (c *call) WithType(ctx *sql.Context, derived value.Type) (sql.Expression, error) {
	if c.function.Name == "/" && derived.Kind.Integer() { // MySQL then cuts the quotient to an integer.
		return nil, refusal("a quotient of parameters alone in the place of an integer")
	}
	b := newBinder(ctx, c.function, c.underived)
	b.deriveCompared(c.function)
	b.deriveResults(resultOperands(c.function, len(b.args)), derived)
	if c.function.Name == "UNARY -" && derived.Kind == value.KindUint && b.args[0].Kind == value.KindUint { // MySQL may keep it unsigned.
		return nil, refusal("negating an unsigned parameter in the place of an unsigned integer")
	}
	return b.call(c.function, c.build)
}

// deriveResults is derive for the arguments that decide a result. Those that do not fit keep their
// own types, and a NULL among them then takes its type from the others.
func (b *binder) deriveResults(positions []int, derived value.Type) {
	b.derive(slices.DeleteFunc(slices.Clone(positions), b.isNull), derived)
	if t, found := b.typeOfPeers(positions); found {
		derived = t
	}
	b.derive(positions, derived)
}

// isNull reports whether an argument is known to be NULL.
func (b *binder) isNull(at int) bool {
	v, ok := b.args[at].known(b.Env)
	return ok && v.IsNull()
}

func isArithmetic(function *supported.Function) bool {
	return function.Derivation == supported.Arithmetic
}

// deriveTypes gives a type to each argument that has none. It reports whether the call is itself
// untyped, as it is when all the arguments that decide its result are.
func (b *binder) deriveTypes(function *supported.Function) (untyped bool) {
	if !slices.ContainsFunc(b.args, operand.untyped) {
		return false
	}
	b.deriveCompared(function)
	results := resultOperands(function, len(b.args))
	if len(results) == 0 {
		for at := range b.args {
			b.deriveByMeaning(function, at)
		}
		return false
	}
	peers := results
	if function.Name == "NULLIF" {
		peers = []int{0, 1}
	}
	switch t, found := b.typeOfPeers(peers); {
	case !found:
		return slices.ContainsFunc(results, func(at int) bool { return b.args[at].untyped() })
	case isArithmetic(function):
		b.refuseParameters(results, t, func(v value.Value) bool { return losesDigits(b.Quiet(), v, t) })
		b.derive(results, numberType(t))
	default:
		b.deriveResults(results, t)
	}
	return false
}

// losesDigits reports whether MySQL may change a parameter that is computed with a year, a date
// or a time, by converting it to that type first.
func losesDigits(e *value.Env, v value.Value, peer value.Type) bool {
	switch {
	case peer.Kind == value.KindYear:
		return v.Negative() || v.Kind() == value.KindText && !isInteger(v)
	case peer.Kind.Temporal():
		return !isInteger(v) || peer.Kind == value.KindDate && e.Int(v) == 0
	}
	return false
}

// deriveByMeaning gives a type to an argument of a function whose result has a type of its own.
func (b *binder) deriveByMeaning(function *supported.Function, at int) {
	if !b.args[at].untyped() {
		return
	}
	switch kind := function.Arg(at); {
	case kind == supported.Number && function.Derivation == supported.Decimals:
		b.derive([]int{at}, widestDecimal)
	case kind == supported.Date && function.Derivation == supported.DateTimes:
		b.deriveDate(at, widestDateTime)
	case kind == supported.Time && function.Derivation == supported.DateTimes:
		b.deriveTimeOfDay(at)
	case function.Derivation == supported.DatesOrTimes:
		b.deriveDateOrTime(at)
	case function.Derivation == supported.Times:
		b.refuseParameters([]int{at}, widestTime, func(v value.Value) bool { return isDate(b.Quiet(), v) })
		b.deriveDateOrTime(at)
	case kind == supported.Date:
		b.refuseZeroDate(at)
	case kind == supported.Text:
		b.derive([]int{at}, AnyText(b.Context()))
	default:
		b.checkMeaning(kind, at)
	}
}

// checkMeaning notes whether a parameter that is used as it was sent fits what its function takes.
func (b *binder) checkMeaning(kind supported.Arg, at int) {
	switch kind {
	case supported.Condition, supported.Integer, supported.Count:
		b.checkArgument(at, value.IntType)
	case supported.Any, supported.Pattern, supported.Regexp:
		b.checkArgument(at, AnyText(b.Context()))
	}
}

// checkArgument notes whether a parameter fits a type that it is not converted to.
func (b *binder) checkArgument(at int, derived value.Type) {
	if v, isParameter := b.args[at].parameter(); isParameter {
		b.Fail(FitOf(b.Context()).Check(b.Env, v, derived))
	}
}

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
	switch function.Name {
	case "CASE WHEN":
		return at%2 == 1 || at == arguments-1
	case "CASE OF":
		return at > 0 && at%2 == 0 || at == arguments-1
	case "NULLIF":
		return at == 0
	default:
		return isArithmetic(function) || function.Derivation == supported.Choice && function.Arg(at) == supported.Like
	}
}

// comparedOperands returns the positions of the arguments that are compared with each other.
func comparedOperands(function *supported.Function, arguments int) (positions []int) {
	for at := range arguments {
		alike := function.Name == "CASE OF" || !strings.HasPrefix(function.Name, "CASE") && function.Arg(at) == supported.Like
		if alike && (function.Name == "NULLIF" || !decidesResult(function, at, arguments)) {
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
			derived, found = PeerType(o.Type), true
		}
	}
	return derived, found
}

// PeerType returns the type that is derived beside an operand of type t. That is the widest of its
// kind, or t itself if that is neither a plain number nor a time.
func PeerType(t value.Type) value.Type {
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

// deriveCompared gives a type to the arguments that are compared.
func (b *binder) deriveCompared(function *supported.Function) {
	positions := comparedOperands(function, len(b.args))
	derived, found := b.typeOfPeers(positions)
	if !found {
		for _, at := range positions {
			b.checkArgument(at, AnyText(b.Context()))
		}
		return
	}
	if first := b.args[positions[0]]; first.Kind.Dated() && !first.untyped() {
		derived = PeerType(first.Type)
	}
	for _, at := range positions {
		if v, isParameter := b.args[at].parameter(); isParameter {
			b.deriveComparedParameter(at, v, derived)
		} else {
			b.derive([]int{at}, derived)
		}
	}
}

// deriveComparedParameter leaves a parameter as it is if it compares as its literal would.
func (b *binder) deriveComparedParameter(at int, v value.Value, derived value.Type) {
	const lastShortYear = 99
	quiet, position := b.Quiet(), []int{at}
	b.checkArgument(at, derived)
	switch {
	case v.IsNull():
	case derived.Kind == value.KindYear:
		// MySQL may or may not take two digits for a year of this century or the last.
		b.refuseParameters(position, derived, func(v value.Value) bool {
			return !isInteger(v) || quiet.Int(v) != 0 && (quiet.Int(v) <= lastShortYear || quiet.Int(v) > value.MaxYear)
		})
		b.derive(position, value.IntType)
	case derived.Kind.Exact() && isNumeral(v):
		b.derive(position, derived)
	case !derived.Kind.Dated() || !quiet.Dated(v, value.NoZeros).IsNull():
	case v.Kind() == value.KindText:
		b.derive(position, derived)
	default:
		b.refuseParameters(position, derived, quiet.Truth)
	}
}

// deriveDate gives a type to a parameter that must be NULL or the text of a valid date.
func (b *binder) deriveDate(at int, derived value.Type) {
	if !b.args[at].isParameter() {
		return
	}
	b.refuseParameters([]int{at}, derived, func(v value.Value) bool { return !isDate(b.Quiet(), v) })
	b.derive([]int{at}, derived)
}

// deriveDateOrTime gives a type to a parameter that must be NULL, or the text of a time or of a date with a time of day.
func (b *binder) deriveDateOrTime(at int) {
	v, isParameter := b.args[at].parameter()
	if !isParameter {
		return
	}
	derived := widestTime
	if isDate(b.Quiet(), v) {
		derived = widestDateTime
	}
	b.refuseParameters([]int{at}, derived, func(v value.Value) bool {
		return !strings.Contains(v.String(), ":") || b.Trial().Timed(v).Kind() != derived.Kind
	})
	b.derive([]int{at}, derived)
}

// deriveTimeOfDay is deriveDateOrTime where MySQL tries a date first, and so takes '04:05:06' for one in 2004.
func (b *binder) deriveTimeOfDay(at int) {
	b.refuseParameters([]int{at}, widestTime, func(v value.Value) bool {
		return !isDate(b.Quiet(), v) && !b.Quiet().Dated(v, value.AnyZeros).IsNull()
	})
	b.deriveDateOrTime(at)
}

// refuseZeroDate refuses a parameter that is a date with no month or no day. MySQL takes that for a real date.
func (b *binder) refuseZeroDate(at int) {
	b.refuseParameters([]int{at}, value.DateType, func(v value.Value) bool {
		date := b.Quiet().Dated(v, value.AnyZeros)
		return !date.IsNull() && !date.DateTime().Complete()
	})
}

// refuseParameters has those of the parameters at some positions that are unfit for a type fail
// when they are used. NULL fits any type.
func (b *binder) refuseParameters(positions []int, derived value.Type, unfit func(value.Value) bool) {
	for _, at := range positions {
		v, isParameter := b.args[at].parameter()
		if !isParameter || v.IsNull() || !b.args[at].untyped() || !unfit(v) {
			continue
		}
		refused, err := b.args[at].expr.(*constant).refused(b.Context(), derived)
		if err != nil {
			b.Fail(err)
			return
		}
		b.args[at] = operandOf(b.Context(), refused)
	}
}
