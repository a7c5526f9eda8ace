package scalar

import (
	"fmt"
	"strings"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// binder is a call whose result is being worked out.
type binder struct {
	*value.Env
	name string
	args []operand
}

func typesOf(args ...operand) []value.Type {
	types := make([]value.Type, len(args))
	for i, o := range args {
		types[i] = o.Type
	}
	return types
}

// known returns the value of an operand that is a constant, unless evaluating it would warn.
func (b *binder) known(o operand) (_ value.Value, ok bool) {
	if !o.constant {
		return value.Null, false
	}
	f := newFrame(b.Trial(), nil)
	v := f.eval(o)
	return v, f.Err() == nil
}

// knownInt is known for an integer that is not NULL.
func (b *binder) knownInt(o operand) (n int, ok bool) {
	if !o.constant {
		return 0, false
	}
	f := newFrame(b.Quiet(), nil)
	v := f.eval(o)
	return f.Int(v), f.Err() == nil && !v.IsNull()
}

// keyword returns an argument that is a word of the syntax.
func (b *binder) keyword(at int) string { return b.args[at].expr.String() }

// refuse fails the call with error 1235.
func (b *binder) refuse(format string, args ...any) binding {
	b.Fail(supported.Refusal(fmt.Sprintf(format, args...)))
	return binding{}
}

// fail fails the call with another of MySQL's errors.
func (b *binder) fail(number int, format string, args ...any) binding {
	b.Fail(value.Error(number, format, args...))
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
	return e.Fail(value.Error(value.ErrOutOfRange, "%s value is out of range in '%s'", t.Kind, supported.Scalar(name).Format(texts...)))
}

// wrongValue warns that a function cannot use a value, and returns NULL.
func wrongValue(e *value.Env, what string, v value.Value, function string) value.Value {
	return e.Warn(value.ErrValueForFunction, "Incorrect %s value: '%.128s' for function %s", what, v, strings.ToLower(function))
}
