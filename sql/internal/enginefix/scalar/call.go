// Package scalar replaces go-mysql-server's operators and scalar functions with ones that
// answer as MySQL does.
//
// Build turns each form of the syntax into a call of one of supported.Scalars, and refuses
// whatever that does not list. The function's builder works out the type of the result from
// those of the arguments, as MySQL does before it runs a statement, and returns the code for
// just those types.
//
// An expression is bound and evaluated by the goroutine of one connection. It must not be shared,
// since a call may keep state, as RAND does. All connections share the tables of builders, which
// never change, and the cache of time zones.
package scalar

import (
	"maps"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// builders has an entry for each function of supported.Scalars.
var builders = map[string]builder{}

func init() {
	for _, group := range []map[string]builder{
		comparisons, logic, casts, arithmetic, rounding, mathematics, texts, searches, patterns, encodings,
		dateParts, dateArithmetic, dateFormats, clocks, jsonReaders, jsonWriters, sessionFacts, volatiles, namedLocks, geometries,
	} {
		maps.Copy(builders, group)
	}
}

// builder binds a call. If the arguments are wrong, it fails the binder, and may return anything.
type builder func(*binder) binding

// binding is the type of a call's result, and the code that computes it.
type binding struct {
	typ  value.Type
	eval func(f *frame, args []operand) value.Value
	// raw is set if the result is one of the arguments, which MySQL converts only as it is used.
	raw bool
	// volatile is set if it has an effect, or may differ each time for one row.
	volatile bool
}

// call is an operator or a function with its arguments.
type call struct {
	function *supported.Function
	build    builder
	args     []operand
	binding
	// constant is set if the result is the same throughout a statement.
	constant bool
	// underived is the arguments as they were given, if the call may yet have a type derived for it.
	underived []sql.Expression
}

var _ sql.NonDeterministicExpression = (*call)(nil)

// bind returns the call of a function with arguments that are bound already.
func bind(ctx *sql.Context, function *supported.Function, args ...sql.Expression) (sql.Expression, error) {
	return bindWith(ctx, function, builders[function.Name], args...)
}

// bindWith is bind for a function that need not be in supported.Scalars.
func bindWith(ctx *sql.Context, function *supported.Function, build builder, args ...sql.Expression) (sql.Expression, error) {
	b := newBinder(ctx, function, args)
	untyped := b.deriveTypes(function)
	c, err := b.call(function, build)
	if err != nil {
		return nil, err
	}
	if untyped {
		c.underived = args
	}
	return c, nil
}

func (c *call) operand() operand {
	return operand{Type: c.typ, expr: c, typed: c, constant: c.constant}
}

// value gives the result its type's kind and scale, so that builders need not.
func (c *call) value(f *frame) value.Value {
	v := c.eval(f, c.args)
	switch {
	case v.IsNull() || f.Err() != nil:
		return value.Null
	case c.typ.Kind == value.KindYear: // which only a column prints with leading zeros
		return value.Uint(f.Bits(v))
	case c.raw:
		return v
	case v.Kind() != c.typ.Kind:
		return f.Convert(v, c.typ)
	}
	return v.WithScale(c.typ.Scale).WithOrigin(value.Ordinary)
}

func (c *call) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	f := newFrame(value.NewEnv(ctx), row)
	native := value.ToEngine(f.Env, f.evalConverted(c.operand()), c.typ)
	return native, f.Err()
}

func (c *call) Type(*sql.Context) sql.Type   { return c.typ.SQL() }
func (c *call) IsNullable(*sql.Context) bool { return true }
func (c *call) IsNonDeterministic() bool     { return c.volatile }

func (c *call) Resolved() bool {
	return !slices.ContainsFunc(c.args, func(o operand) bool { return !o.expr.Resolved() })
}

func (c *call) Children() []sql.Expression {
	children := make([]sql.Expression, len(c.args))
	for i, o := range c.args {
		children[i] = o.expr
	}
	return children
}

func (c *call) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return bindWith(ctx, c.function, c.build, children...)
}

// String returns SQL that has the same meaning.
func (c *call) String() string {
	args := make([]string, len(c.args))
	for i, o := range c.args {
		args[i] = o.expr.String()
	}
	if c.function.Name == "CASE WHEN" || c.function.Name == "CASE OF" {
		return formatCase(args)
	}
	return c.function.Format(args...)
}
