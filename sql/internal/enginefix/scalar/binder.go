package scalar

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// binder is what a builder knows of a call: its function's name and its arguments. A builder
// reports errors to the Env, and may replace a constant argument with a converted one.
type binder struct {
	*value.Env
	name string
	args []operand
}

func newBinder(ctx *sql.Context, function *supported.Function, args []sql.Expression) *binder {
	b := &binder{Env: value.NewEnv(ctx), name: function.Name, args: make([]operand, len(args))}
	for i, e := range args {
		b.args[i] = operandOf(ctx, e)
	}
	return b
}

// call checks the arguments, and has a builder bind them.
func (b *binder) call(function *supported.Function, build builder) (*call, error) {
	if err := cmp.Or(b.Err(), checkArguments(function, b.args)); err != nil {
		return nil, err
	}
	volatile := slices.ContainsFunc(b.args, func(o operand) bool { return Volatile(o.expr) })
	b.prepareIntegers(function)
	c := &call{function: function, build: build, binding: build(b), args: b.args}
	if b.Err() != nil && slices.ContainsFunc(b.args, b.alwaysFails) { // MySQL may come on either error first.
		return nil, refusal("%s, which is wrong and has a constant argument that fails too,", b.name)
	}
	if b.Err() != nil {
		return nil, b.Err()
	}
	c.volatile = c.volatile || volatile
	c.constant = !c.volatile && !slices.ContainsFunc(c.args, func(o operand) bool { return !o.constant })
	return c, nil
}

// alwaysFails reports whether an operand is a constant whose evaluation is an error.
func (b *binder) alwaysFails(o operand) bool {
	if !o.constant {
		return false
	}
	f := newFrame(b.Quiet(), nil)
	f.eval(o)
	return f.Err() != nil
}

func (b *binder) operation() value.Operation { return value.NewOperation(b.Env, b.name) }

func (b *binder) comparer() comparer { return comparer{b.Env, b.name} }

func typesOf(args ...operand) []value.Type {
	types := make([]value.Type, len(args))
	for i, o := range args {
		types[i] = o.Type
	}
	return types
}

// keyword returns an argument that is a word of the syntax.
func (b *binder) keyword(at int) string { return b.args[at].expr.String() }

// refuse fails the call with error 1235.
func (b *binder) refuse(format string, args ...any) binding {
	b.Fail(refusal(format, args...))
	return binding{}
}

// fail fails the call with another of MySQL's errors.
func (b *binder) fail(kind sqlerr.Kind, args ...any) binding {
	b.Fail(kind.New(args...))
	return binding{}
}

// compute is the code of a function that needs all of its arguments. It must not keep them.
type compute func(e *value.Env, v []value.Value) value.Value

// strict binds a function that is NULL as soon as one of its arguments is.
func strict(t value.Type, run compute) binding { return gather(t, true, run) }

// eager is strict for a function that evaluates all its arguments before it looks for NULL.
// That shows only in which errors it gives.
func eager(t value.Type, run compute) binding {
	return nullable(t, func(e *value.Env, v []value.Value) value.Value {
		for i := range v {
			if v[i].IsNull() {
				return value.Null
			}
		}
		return run(e, v)
	})
}

// nullable binds a function that deals with NULL itself.
func nullable(t value.Type, run compute) binding { return gather(t, false, run) }

func gather(t value.Type, stopAtNull bool, run compute) binding {
	return binding{typ: t, eval: func(f *frame, args []operand) (result value.Value) {
		base := len(f.stack)
		for i := range args {
			v := f.eval(args[i])
			if v.IsNull() && stopAtNull {
				break
			}
			f.stack = append(f.stack, v)
		}
		if len(f.stack)-base == len(args) && f.Err() == nil {
			result = run(f.Env, f.stack[base:])
		}
		f.stack = f.stack[:base]
		return result
	}}
}

// outOfRange fails with the error of a result that its type cannot hold.
func outOfRange(e *value.Env, t value.Type, name string, args []value.Value) value.Value {
	texts := make([]string, len(args))
	for i, v := range args {
		texts[i] = fmt.Sprintf("%.80s", v)
	}
	return e.Fail(sqlerr.ResultOutOfRange.New(t.Kind, supported.Scalar(name).Format(texts...)))
}

// wrongValue warns that a function cannot use a value, and returns NULL.
func wrongValue(e *value.Env, what string, v value.Value, function string) value.Value {
	return e.Warn(sqlerr.WrongFunctionValue, what, v, strings.ToLower(function))
}
