package query

import (
	"math"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/value"
)

// indexable reports whether r, a comparison, orders values as an index of its column does.
func (r *restriction) indexable(env *value.Env) bool {
	types := typesOf(r.operands)
	if r.subquery != nil {
		types = append(types, r.subquery.fields()[0].typ)
	}
	return !slices.ContainsFunc(types, func(t value.Type) bool { return !indexable(env, r.column.typ, r.operator, t) })
}

func indexable(env *value.Env, column value.Type, operator string, operand value.Type) bool {
	if operand.Kind == value.KindNull {
		return operator != "LIKE"
	}
	c := value.NewOperation(env.Trial(), operator).Comparison(column, operand)
	switch kind := column.Kind; {
	case kind == value.KindText:
		return c.As == value.KindText && c.Collation == column.Collation && operand.Kind.Textual()
	case operator == "LIKE":
		return false
	case kind == value.KindEnum:
		return operator == "=" && c.As == value.KindText && c.Collation == column.Collation
	case kind.Approximate():
		return c.As == value.KindDouble && column.Scale == value.Floating
	case kind == value.KindBit:
		return c.As == value.KindInt
	case kind.Exact():
		return operand.Kind.Numeric() || operand.Kind == value.KindText
	case kind.Dated():
		return c.As == value.KindDateTime && operand.Kind != value.KindTime
	case kind == value.KindTime:
		return operand.Kind == value.KindTime
	}
	return false
}

// nearest returns a key such that no value of a column lies between it and an operand, and
// whether the two are equal. It gives up if that is not known.
func nearest(env *value.Env, column value.Type, operand value.Value, typ value.Type) (key value.Value, exact, known bool) {
	trial := env.Trial()
	c := value.NewOperation(trial, "=").Comparison(column, typ)
	key = c.Operand(trial, operand)
	switch {
	case trial.Err() != nil:
		return key, false, false
	case column.Kind.Dated():
		key = value.Moment(key.DateTime(), value.MaxFraction)
		return key, true, key.DateTime().Complete()
	case !column.Kind.Exact():
		return key, true, true
	case c.As == value.KindDouble && math.Abs(env.Float(key)) >= math.Pow10(14-column.Scale):
		return key, false, false // One double may stand for several of the column's values.
	case column.Kind == value.KindDecimal:
		clamped, _ := value.Clamp(env.Decimal(key), column)
		return value.Decimal(clamped), false, true
	}
	return nearestInteger(env, column, key)
}

// integerBits is the width of each type of integer.
var integerBits = map[querypb.Type]int{
	sqltypes.Int8: 8, sqltypes.Int16: 16, sqltypes.Int24: 24, sqltypes.Int32: 32, sqltypes.Int64: 64,
	sqltypes.Uint8: 8, sqltypes.Uint16: 16, sqltypes.Uint24: 24, sqltypes.Uint32: 32, sqltypes.Uint64: 64,
}

func nearestInteger(env *value.Env, column value.Type, number value.Value) (key value.Value, exact, known bool) {
	const firstYear, lastYear = 1901, 2155
	key, exact = number, number.Kind().Integer()
	if !exact {
		var fits bool
		d := env.Decimal(number)
		key, fits = value.IntegerOf(value.Round(d, 0), d.Sign() > 0)
		if !fits {
			return key, false, false
		}
	}
	var least, most value.Value
	switch bits := integerBits[column.Declared.Type()]; column.Kind {
	case value.KindYear: // A smaller number may stand for a year of this century or the last.
		year := env.Int(key)
		return value.Year(year), exact, year >= firstYear && year <= lastYear
	case value.KindBit:
		least, most = value.Uint(0), value.Uint(math.MaxUint64>>(64-column.Length))
	case value.KindUint:
		least, most = value.Uint(0), value.Uint(math.MaxUint64>>(64-bits))
	default:
		least, most = value.Int(int64(math.MinInt64)>>(64-bits)), value.Int(int64(math.MaxInt64)>>(64-bits))
	}
	switch {
	case value.Compare(key, least) < 0:
		key, exact = least, false
	case value.Compare(key, most) > 0:
		key, exact = most, false
	}
	return env.Convert(key, column), exact, true
}

// memberInterval returns values of an ENUM or a SET that include any that equals a text.
func memberInterval(env *value.Env, column value.Type, operand value.Value) interval {
	trial := env.Trial()
	key := value.Column{Type: column}.Assign(trial, value.Text(env.Text(operand, column.Collation), column.Collation), 0)
	_, enum := column.Declared.(sql.EnumType)
	// An ENUM's invalid value is an empty text too.
	if trial.Err() != nil || column.Collation.Compare(key.String(), operand.String()) != 0 || enum && key.String() == "" {
		return interval{aboveNull, aboveAll}
	}
	return interval{cut{value: key}, cut{value: key, above: true}}
}

// likeInterval returns texts that include all that match a pattern. Its ends come from the last
// ASCII letter or digit before any wildcard, as the neighbors of those sort alike in every collation.
func likeInterval(pattern string, c *collation.Collation) interval {
	var prefix []byte
	for at := 0; at < len(pattern) && pattern[at] != '%' && pattern[at] != '_'; at++ {
		if pattern[at] == '\\' && at+1 < len(pattern) {
			at++
		}
		prefix = append(prefix, pattern[at])
	}
	neighbor := func(among string, step int) (cut, bool) {
		at := strings.LastIndexAny(string(prefix), among)
		if at < 0 {
			return cut{}, false
		}
		return cut{value: value.Text(string(prefix[:at])+string(rune(int(prefix[at])+step)), c)}, true
	}
	i := interval{aboveNull, aboveAll}
	if to, ok := neighbor("012345678abcdefghijklmnopqrstuvwxyABCDEFGHIJKLMNOPQRSTUVWXY", +1); ok {
		i.to = to
	}
	// With padding, a text that goes on with a control character sorts before its prefix.
	if !c.Padded() {
		i.from = cut{value: value.Text(string(prefix), c)}
	} else if from, ok := neighbor("123456789bcdefghijklmnopqrstuvwxyzBCDEFGHIJKLMNOPQRSTUVWXYZ", -1); ok {
		i.from = from
	}
	return i
}
