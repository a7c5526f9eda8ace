package scalar

import (
	"regexp"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// placeholder stands for a ? of a statement that is only being described.
func placeholder(n *ast.SQLVal) sql.Expression {
	return expression.NewBindVar(strings.TrimPrefix(string(n.Val), ":"))
}

// asParameter marks a constant as the value of a parameter, which may have been sent as unsigned.
func asParameter(env *value.Env, e sql.Expression, unsigned bool) sql.Expression {
	c, ok := e.(*constant)
	if !ok {
		return e
	}
	marked := *c
	marked.parameter = true
	marked.untyped = true
	if unsigned {
		marked.v = value.Uint(env.Bits(c.v))
		marked.typ = value.UintType
	}
	return &marked
}

func (c *constant) IsUntyped() bool { return c.untyped }

// WithType converts the value of a parameter. One that the derived type cannot hold gets a wider
// type, since MySQL then prepares the statement again.
func (c *constant) WithType(ctx *sql.Context, derived value.Type) (sql.Expression, error) {
	env := value.NewEnv(ctx)
	derived, err := FitOf(ctx).typeFor(env, c.v, derived)
	if err != nil {
		return nil, err
	}
	typed := &constant{typ: c.typ, v: c.v, source: c.source, parameter: true}
	switch kind := derived.Kind; {
	case kind.Textual() && c.v.IsNull():
		typed.typ = AnyText(ctx)
	case kind.Textual() && c.v.Kind() == value.KindDecimal:
		typed.typ = widestDecimal
	case kind == value.KindBit, !kind.Numeric() && !kind.Temporal():
	case c.v.IsNull():
		typed.typ = derived
	case kind == value.KindYear:
		year := value.Column{Type: derived}.Assign(env.Quiet(), c.v, 0)
		if !isInteger(c.v) || env.Int(year) != env.Quiet().Int(c.v) {
			return c.refused(ctx, derived)
		}
		typed.v, typed.typ = value.Uint(env.Bits(year)), derived
	case kind.Temporal():
		return bindWith(ctx, convertedParameter, toTemporal(derived), typed)
	case c.v.Kind().Approximate():
	case kind.Approximate():
		typed.v, typed.typ = value.Double(env.Float(c.v)), derived
	case c.v.Kind() == value.KindText && !isNumeral(c.v):
		return c.refused(ctx, derived)
	default:
		typed.v, typed.typ = exactParameter(env, c.v, derived)
	}
	return typed, env.Err()
}

// convertedParameter is a parameter whose conversion may fail, and so waits until its value is
// used. The branch of an IF that is not taken may well get empty text. It prints as its value.
var convertedParameter = &supported.Function{Name: "PARAMETER", Syntax: "?", Args: []supported.Arg{supported.Any}}

// refused returns what stands for a parameter that a derived type cannot take.
func (c *constant) refused(ctx *sql.Context, derived value.Type) (sql.Expression, error) {
	refuse := func(*binder) binding {
		return nullable(derived, func(e *value.Env, v []value.Value) value.Value {
			return e.Fail(refusal("the parameter '%.80s' in the place of a value of type %s", v[0], derived.Kind))
		})
	}
	return bindWith(ctx, convertedParameter, refuse, &constant{typ: c.typ, v: c.v, source: c.source, parameter: true})
}

var (
	digitsOnly = regexp.MustCompile(`^\d{1,18}$`)
	datePrefix = regexp.MustCompile(`^\d{4}-`)
)

// isInteger reports whether a value is an integer, or the plain digits of one.
func isInteger(v value.Value) bool {
	return v.Kind().Integer() || v.Kind() == value.KindText && digitsOnly.MatchString(v.String())
}

// isDate reports whether a value is the text of a real date, with all the digits of its year.
func isDate(e *value.Env, v value.Value) bool {
	return datePrefix.MatchString(v.String()) && !e.Dated(v, value.NoZeros).IsNull()
}

var numeral = regexp.MustCompile(`^ *[-+]?(\d{1,35}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?[012]?\d)? *$`)

// isNumeral reports whether a value is the text of a number that a decimal holds.
func isNumeral(v value.Value) bool {
	return v.Kind() == value.KindText && numeral.MatchString(v.String())
}

// exactParameter returns a number, or the text of one, as an integer if one is derived and holds it,
// and otherwise as a decimal. MySQL takes only plain digits for the text of an integer.
func exactParameter(env *value.Env, v value.Value, derived value.Type) (value.Value, value.Type) {
	d := env.Decimal(v)
	switch {
	case derived.Kind == value.KindDecimal:
		return value.Decimal(d), derived
	case v.Kind() == value.KindInt:
		return v, value.IntType
	case v.Kind() == value.KindUint:
		return v, value.UintType
	case v.Kind() == value.KindText && !strings.ContainsAny(v.String(), "-.eE"):
		if n, fits := value.IntegerOf(d, derived.Kind == value.KindUint); fits {
			return n, derived
		}
	}
	return value.Decimal(d), widestDecimal
}

// toTemporal converts its argument to a date or a time. One that has a time of day is not cut to a DATE.
func toTemporal(derived value.Type) builder {
	return func(b *binder) binding {
		if derived.Kind == value.KindTime {
			return strict(derived, func(e *value.Env, v []value.Value) value.Value {
				read := e.Timed(v[0])
				if read.IsNull() {
					return read
				}
				return value.Duration(read.Time(), derived.Scale)
			})
		}
		t := derived
		if v, _ := b.args[0].known(b.Env); b.Quiet().Dated(v, value.AnyZeros).Kind() == value.KindDateTime {
			t = widestDateTime
		}
		return strict(t, func(e *value.Env, v []value.Value) value.Value { return e.Dated(v[0], value.AnyZeros) })
	}
}
