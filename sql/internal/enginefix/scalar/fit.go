package scalar

import (
	"errors"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/value"
)

// If one argument of a prepared statement does not fit the type that was derived for it, MySQL
// prepares the statement again, and every number and date among the arguments then has its own type. So
// price * ? has 30 places for the integer 2, but only those of price if the statement also
// compares an unsigned column with a signed argument.

// ErrPrepareAgain says that a statement must be bound anew, with Fit.OwnTypes set. It arises before any row is read or written.
var ErrPrepareAgain = errors.New("the arguments do not fit the types of the statement's parameters")

// Fit is what binding has found of a statement's arguments.
type Fit struct {
	// OwnTypes is set if no argument is widened to the type that is derived for it.
	OwnTypes bool
	// misfits counts the arguments that do not fit their derived types.
	misfits int
	// conversions counts the arguments that were widened. While there is none,
	// binding the statement anew would change nothing.
	conversions int
}

// FitOf returns the Fit of the statement that is running.
func FitOf(ctx *sql.Context) *Fit {
	if s, ok := ctx.Session.(interface{ ArgumentFit() *Fit }); ok {
		return s.ArgumentFit()
	}
	return &Fit{}
}

// Since returns what has been found after an earlier state.
func (f *Fit) Since(earlier Fit) Fit {
	return Fit{OwnTypes: f.OwnTypes, misfits: f.misfits - earlier.misfits, conversions: f.conversions - earlier.conversions}
}

// Add adds what was found of another part of the statement, and may return ErrPrepareAgain.
func (f *Fit) Add(part Fit) error {
	f.misfits += part.misfits
	f.conversions += part.conversions
	return f.Err()
}

// Err returns ErrPrepareAgain if the statement must be bound anew, and otherwise nil.
func (f *Fit) Err() error {
	if !f.OwnTypes && f.misfits > 0 && f.conversions > 0 {
		return ErrPrepareAgain
	}
	return nil
}

// Check notes whether an argument fits a derived type, and may return ErrPrepareAgain.
func (f *Fit) Check(env *value.Env, argument value.Value, derived value.Type) error {
	if !fits(env.Quiet(), argument, derived) {
		f.misfits++
	}
	return f.Err()
}

// typeFor is Check that also returns the type that the argument is to be converted to.
func (f *Fit) typeFor(env *value.Env, argument value.Value, derived value.Type) (value.Type, error) {
	own, narrower := narrowerType(env.Quiet(), argument, derived)
	if narrower && f.OwnTypes {
		return own, nil
	}
	if narrower {
		f.conversions++
	}
	return derived, f.Check(env, argument, derived)
}

// narrowerType returns an argument's own type, if converting it to a derived type would widen it.
func narrowerType(env *value.Env, argument value.Value, derived value.Type) (own value.Type, ok bool) {
	switch kind := argument.Kind(); {
	case kind == value.KindInt && (derived.Kind == value.KindDecimal || derived.Kind.Approximate()):
		return value.IntType, true
	case kind == value.KindUint && (derived.Kind == value.KindDecimal || derived.Kind.Approximate()):
		return value.UintType, true
	case kind == value.KindDecimal && derived.Kind.Approximate():
		return widestDecimal, true
	case kind == value.KindText && derived.Kind == value.KindDateTime:
		return value.DateType, env.Dated(argument, value.AnyZeros).Kind() == value.KindDate
	}
	return own, false
}

// fits reports whether MySQL runs a statement with an argument, and does not prepare it again first.
func fits(env *value.Env, argument value.Value, derived value.Type) bool {
	own, kind := argument.Kind(), derived.Kind
	switch {
	case isNumeral(argument) && kind.Integer():
		_, taken := exactParameter(env, argument, derived)
		return taken.Kind != value.KindDecimal
	case own == value.KindText && kind == value.KindDate:
		return env.Dated(argument, value.AnyZeros).Kind() != value.KindDateTime
	case !own.Numeric(), kind.Temporal(), kind.Approximate():
		return true
	case kind == value.KindDecimal:
		return own.Exact()
	case kind == value.KindYear:
		return own.Integer()
	case kind == value.KindBit:
		return own == value.KindUint
	}
	return own == kind
}
