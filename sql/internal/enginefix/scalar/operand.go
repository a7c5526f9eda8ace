package scalar

import (
	"math"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/value"
)

// typed is an expression of this package.
type typed interface {
	value(*frame) value.Value
}

// Typed is an expression of another package that knows more of its values than the engine's
// types can say.
type Typed interface {
	sql.Expression
	ValueType() value.Type
	// Value returns NULL, or a value of the kind of ValueType.
	Value(env *value.Env, row sql.Row) value.Value
}

// Column is an expression that may be a table's column. MySQL converts some constants to the
// type of a column that they are compared with.
type Column interface{ IsColumn() bool }

// external evaluates a Typed.
type external struct{ Typed }

func (g external) value(f *frame) value.Value { return g.Value(f.Env, f.row) }

// Volatile reports whether an expression has an effect, or may differ each time for one row.
func Volatile(e sql.Expression) bool {
	v, ok := e.(sql.NonDeterministicExpression)
	return ok && v.IsNonDeterministic()
}

// Truth returns a value as a condition: 0, 1 or NULL. MySQL compares it with zero, so a document
// is false only if it is that number, and a float of a fixed scale also if it prints as zero.
func Truth(env *value.Env, v value.Value) value.Value {
	switch v.Kind() {
	case value.KindNull:
		return v
	case value.KindJSON:
		return value.Bool(v.Root().Compare(env.JSON(value.Int(0), value.IntType)) != 0)
	case value.KindFloat, value.KindDouble:
		if v.Scale() < value.Floating {
			return value.Bool(math.Abs(env.Float(v)) >= value.Tolerance(v.Scale()))
		}
	}
	return value.Bool(env.Truth(v))
}

// operand is an argument of a call.
type operand struct {
	value.Type
	expr sql.Expression
	// typed evaluates expr, unless that gives only the engine's form of a value.
	typed    typed
	constant bool
}

// TypeOf returns the type of any expression.
func TypeOf(ctx *sql.Context, e sql.Expression) value.Type { return operandOf(ctx, e).Type }

// Eval returns the value of any expression. Unlike the expression's own Eval, it keeps all that
// the engine's values cannot hold.
func Eval(env *value.Env, e sql.Expression, row sql.Row) value.Value {
	return Compile(env.Context(), e)(env, row)
}

// Evaluator is Eval for one expression.
type Evaluator func(env *value.Env, row sql.Row) value.Value

// Compile returns an Evaluator, which is faster than Eval for more than one row.
func Compile(ctx *sql.Context, e sql.Expression) Evaluator {
	o := operandOf(ctx, e)
	return func(env *value.Env, row sql.Row) value.Value {
		if o.typed == nil {
			return o.evalInEngine(env, row)
		}
		if g, ok := o.typed.(external); ok {
			return g.Value(env, row)
		}
		return newFrame(env, row).evalConverted(o)
	}
}

func operandOf(ctx *sql.Context, e sql.Expression) operand {
	switch e := e.(type) {
	case *call:
		return e.operand()
	case *constant:
		return e.operand()
	case Typed:
		return operand{Type: e.ValueType(), expr: e, typed: external{e}}
	}
	return operand{Type: value.TypeOf(e.Type(ctx)), expr: e}
}

// column reports whether o is a column.
func (o operand) column() bool {
	c, ok := o.expr.(Column)
	return ok && c.IsColumn() && o.Declared != nil
}

// isParameter reports whether o is the value of a ?.
func (o operand) isParameter() bool {
	_, ok := o.parameter()
	return ok
}

// parameter returns the value of o, if it is that of a ?.
func (o operand) parameter() (_ value.Value, ok bool) {
	c, ok := o.expr.(*constant)
	if !ok || !c.parameter {
		return value.Null, false
	}
	return c.v, true
}

// untyped reports whether a type may yet be derived for o.
func (o operand) untyped() bool {
	e, ok := o.expr.(Untyped)
	return ok && e.IsUntyped()
}

// isCallOf reports whether o is a call of one of some functions.
func (o operand) isCallOf(names ...string) bool {
	c, ok := o.expr.(*call)
	return ok && slices.Contains(names, c.function.Name)
}

func (o operand) evalInEngine(env *value.Env, row sql.Row) value.Value {
	native, err := o.expr.Eval(env.Context(), row)
	if err != nil {
		return env.Fail(err)
	}
	return value.FromEngine(o.Type, native)
}

// frame is the evaluation of an expression for one row.
type frame struct {
	*value.Env
	row sql.Row
	// stack holds the arguments of the calls that are under way.
	stack  []value.Value
	buffer [3]value.Value
}

func newFrame(env *value.Env, row sql.Row) *frame {
	f := &frame{Env: env, row: row}
	f.stack = f.buffer[:0]
	return f
}

// eval returns an operand's value, or NULL once there has been an error. The value may not be
// of the operand's kind, so it must be read through a conversion.
func (f *frame) eval(o operand) value.Value {
	switch {
	case f.Err() != nil:
		return value.Null
	case o.typed != nil:
		return o.typed.value(f)
	}
	return o.evalInEngine(f.Env, f.row)
}

// evalConverted is eval that gives a value of the operand's kind. An integer that stands for a decimal
// is still printed without a point.
func (f *frame) evalConverted(o operand) value.Value {
	v := f.eval(o)
	switch {
	case v.Kind() == o.Kind && !o.Kind.Approximate() || o.typed == nil || v.IsNull():
		return v
	case o.Kind == value.KindDecimal:
		return value.Decimal(f.Decimal(v))
	}
	return f.Convert(v, o.Type)
}

// converted evaluates an operand with evalConverted.
type converted struct{ operand }

func (c converted) value(f *frame) value.Value { return f.evalConverted(c.operand) }

// known returns the value of an operand that is a constant, unless evaluating it would warn.
func (o operand) known(e *value.Env) (_ value.Value, ok bool) {
	if !o.constant {
		return value.Null, false
	}
	f := newFrame(e.Trial(), nil)
	v := f.eval(o)
	return v, f.Err() == nil
}

// knownQuietly is known for a value that is not NULL, whatever warnings it gives.
func (o operand) knownQuietly(e *value.Env) (_ value.Value, ok bool) {
	if !o.constant {
		return value.Null, false
	}
	f := newFrame(e.Quiet(), nil)
	v := f.eval(o)
	return v, f.Err() == nil && !v.IsNull()
}

// knownInt is knownQuietly for an integer.
func (o operand) knownInt(e *value.Env) (n int, ok bool) {
	v, ok := o.knownQuietly(e)
	quiet := e.Quiet()
	return quiet.Int(v), ok && quiet.Err() == nil
}
