package scalar

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

var casts = map[string]builder{
	"CAST AS":       cast,
	"CONVERT USING": convertUsing,
	"COLLATE":       collate,
	"BINARY OF":     func(b *binder) binding { return castToText(b, collation.Binary, -1) },
	"CHARSET":       describeText(func(c *collation.Collation) string { return c.Charset().Name() }),
	"COLLATION":     describeText((*collation.Collation).String),
}

// castName prints the type of a cast, in the one form that castType reads.
func castName(t *ast.ConvertType) string {
	name := strings.ToLower(t.Type)
	switch {
	case t.Scale != nil:
		name += "(" + string(t.Length.Val) + "," + string(t.Scale.Val) + ")"
	case t.Length != nil:
		name += "(" + string(t.Length.Val) + ")"
	}
	if t.Charset != "" {
		name += " character set " + t.Charset
	}
	return name
}

var castType = regexp.MustCompile(`(?s)^(\w+)(?:\((\d+)(?:,(\d+))?\))?(?: character set (.*))?$`)

var usesOfCasts = map[string]use{
	"signed": asInteger, "unsigned": asInteger, "decimal": asDecimal, "double": asNumber, "real": asNumber, "float": asNumber,
	"date": asDate, "datetime": asDate, "time": asTime,
}

func cast(b *binder) binding {
	parts := castType.FindStringSubmatch(b.keyword(1))
	length, _ := strconv.Atoi(parts[2]) // which is the largest int on overflow
	scale, _ := strconv.Atoi(parts[3])
	name, charset := parts[1], parts[4]
	if parts[2] == "" && (name == "char" || name == "binary") {
		length = -1
	}
	switch name {
	case "char":
		b.derive([]int{0}, AnyText(b.Context()))
	case "date", "datetime":
		b.refuseZeroDate(0)
	case "time":
		b.deriveTimeOfDay(0)
	}
	if from := b.args[0].Type; (name == "date" || name == "datetime" || name == "time") && !readsAsTemporal(from) {
		return b.refuse("a cast of %s to %s", describe(from), strings.ToUpper(name))
	}
	if b.args[0].mixesDates() && slices.Contains([]string{"signed", "unsigned", "decimal", "double", "real", "float"}, name) {
		return b.refuse("a cast of a choice between dates and times to a number")
	}
	b.Fail(checkUse(usesOfCasts[name], "a cast", b.args[0]))
	switch name {
	case "signed", "unsigned":
		b.args[0] = b.args[0].asInteger()
		return castToInteger(b.args[0].Type, name == "unsigned")
	case "decimal":
		return castToDecimal(b, length, scale)
	case "double", "real":
		return strict(value.DoubleType, func(e *value.Env, v []value.Value) value.Value { return value.Double(e.Float(v[0])) })
	case "float":
		return castToFloat()
	case "binary":
		return castToText(b, collation.Binary, length)
	case "char":
		if charset == "" {
			return castToText(b, b.Collation(), length)
		}
		c, err := charsetNamed(charset)
		if err != nil {
			b.Fail(err)
			return binding{}
		}
		return castToText(b, c, length)
	case "date":
		return toDate(b)
	case "datetime":
		return toDateTime(b.precision(length))
	case "time":
		return toTime(b.precision(length))
	case "json":
		return castToJSON(b)
	}
	return b.refuse("a cast to %s", strings.ToUpper(name))
}

func castToInteger(from value.Type, unsigned bool) binding {
	return strict(value.IntegerType(value.UintType.Length, unsigned), func(e *value.Env, v []value.Value) value.Value {
		if d := v[0]; d.Kind() == value.KindDecimal && unsigned && !e.Decimal(d).Negative {
			n, fits := value.IntegerOf(e.Decimal(d), true)
			if !fits {
				e.Warn(sqlerr.TruncatedValue, "DECIMAL", d)
			}
			return n
		}
		if from.Kind == value.KindText {
			return e.Integer(e.Convert(v[0], from))
		}
		return e.Integer(v[0])
	})
}

func castToDecimal(b *binder, precision, scale int) binding {
	const defaultPrecision = 10
	if precision == 0 && scale == 0 {
		precision = defaultPrecision
	}
	switch {
	case precision < scale:
		return b.fail(sqlerr.ScaleAbovePrecision, "")
	case precision > value.MaxPrecision:
		return b.fail(sqlerr.PrecisionTooLarge, precision, b.args[0].expr, value.MaxPrecision)
	case scale > value.MaxScale:
		return b.fail(sqlerr.ScaleTooLarge, scale, b.args[0].expr)
	}
	t := value.DecimalType(precision-scale, scale)
	return strict(t, func(e *value.Env, v []value.Value) value.Value {
		d, fits := value.Clamp(e.Decimal(v[0]), t)
		if !fits {
			e.Warn(sqlerr.OutOfRange, fmt.Sprintf("cast(%.80s as decimal(%d,%d))", v[0], precision, scale), 1)
		}
		return value.Decimal(d)
	})
}

func castToFloat() binding {
	return strict(value.FloatType, func(e *value.Env, v []value.Value) value.Value {
		f := e.Float(v[0])
		if math.Abs(f) > math.MaxFloat32 {
			return outOfRange(e, value.FloatType, "CAST AS", []value.Value{v[0], value.Bytes("float")})
		}
		return value.Float(float32(f))
	})
}

// recode is value.Recode that gives NULL, with a warning, for bytes that are not valid text.
func recode(e *value.Env, v value.Value, from value.Type, to *collation.Collation) value.Value {
	text, valid := value.Recode(v, to)
	if !from.Binary() && from.Kind != value.KindBit {
		return value.Text(text, to)
	}
	if !valid && (!to.Unicode() || !e.Mode("STRICT_TRANS_TABLES")) {
		return e.Fail(supported.Refusal("converting bytes that are not " + to.Charset().Name()))
	}
	if !valid {
		return e.Warn(sqlerr.InvalidCharacters, to.Charset(), v.Encoded())
	}
	return value.Text(text, to)
}

// castToText cuts the text to a length, unless that is negative, and pads bytes to it.
func castToText(b *binder, c *collation.Collation, length int) binding {
	from := b.args[0].Type
	if b.args[0].hidesOtherCharacters() && c != collation.Binary && c.Charset() != from.Collation.Charset() {
		return b.refuse("converting to %s an ASCII text that has been padded or edited with another", c.Charset())
	}
	t := value.TextType(c, value.Implicit, length)
	if length < 0 {
		t.Length = min(from.CharsIn(c), value.MaxLength)
	}
	return strict(t, func(e *value.Env, v []value.Value) value.Value {
		result := recode(e, v[0], from, c)
		if length < 0 || result.IsNull() {
			return result
		}
		text := result.String()
		if end := c.Offset(text, length); end < len(text) {
			e.Warn(sqlerr.TruncatedValue, fmt.Sprintf("CHAR(%d)", length), text)
			return value.Text(text[:end], c)
		}
		if c == collation.Binary && fitsPacket(e, "cast_as_binary", length, 1) {
			return value.Bytes(text + strings.Repeat("\x00", length-len(text)))
		} else if c == collation.Binary {
			return value.Null
		}
		return result
	})
}

func convertUsing(b *binder) binding {
	c, err := charsetNamed(b.keyword(1))
	if err != nil {
		b.Fail(err)
		return binding{}
	}
	return castToText(b, c, -1)
}

func collate(b *binder) binding {
	c, err := collationNamed(b.keyword(1))
	if err != nil {
		b.Fail(err)
		return binding{}
	}
	from := b.args[0].Type
	if from.Collation == nil || from.Coercibility == value.Numeric {
		return b.refuse("COLLATE of a number, a date or a time")
	}
	if own := from.Collation; own.Charset() != c.Charset() {
		return b.fail(sqlerr.CollationMismatch, c, own.Charset())
	}
	t := value.TextType(c, value.Explicit, from.Chars())
	t.ASCII = from.AsText().ASCII
	return strict(t, func(_ *value.Env, v []value.Value) value.Value { return value.Text(v[0].String(), c) })
}

func describeText(name func(*collation.Collation) string) builder {
	return func(b *binder) binding {
		c := b.args[0].Collation
		if !b.args[0].Kind.Textual() {
			return b.refuse("%s() of %s", b.name, describe(b.args[0].Type))
		}
		t := nameType
		t.Coercibility, t.ASCII = value.Coercible, true
		return binding{typ: t, eval: func(*frame, []operand) value.Value { return value.Text(name(c), t.Collation) }}
	}
}

func toDate(*binder) binding {
	return strict(value.DateType, func(e *value.Env, v []value.Value) value.Value {
		d := e.Dated(v[0], value.ZerosByMode)
		if d.IsNull() {
			return d
		}
		return value.Date(d.DateTime())
	})
}

func toDateTime(scale int) binding {
	return strict(value.TemporalType(value.KindDateTime, scale), func(e *value.Env, v []value.Value) value.Value {
		d := e.Dated(v[0], value.ZerosByMode)
		if d.IsNull() {
			return d
		}
		moment, fits := d.DateTime().Round(scale)
		if !fits {
			return overflow(e)
		}
		return value.Moment(moment, scale)
	})
}

func toTime(scale int) binding {
	return strict(value.TemporalType(value.KindTime, scale), func(e *value.Env, v []value.Value) value.Value {
		t := e.Timed(v[0])
		if t.IsNull() {
			return t
		}
		return rounded(e, t.Time(), scale)
	})
}

// rounded refuses what MySQL would print as -00:00:00, which a Time cannot be.
func rounded(e *value.Env, t value.Time, scale int) value.Value {
	if t < 0 && t.Round(scale) == 0 {
		return e.Fail(supported.Refusal("rounding a negative time to zero"))
	}
	return value.Duration(t.Round(scale), scale)
}

func castToJSON(b *binder) binding {
	from := b.args[0].Type
	if from.Binary() {
		return b.refuse("a cast of a binary string to JSON")
	}
	if b.args[0].choosesAmong(kindIs(value.KindEnum)) && from.Kind.Textual() {
		return b.refuse("a cast to JSON of a choice that can give an ENUM or a SET")
	}
	if b.args[0].hidesItsScale() {
		return b.refuse("a cast to JSON of UNIX_TIMESTAMP with a fraction")
	}
	return strict(value.JSONType, func(e *value.Env, v []value.Value) value.Value {
		if from.Kind == value.KindText {
			return value.Doc(value.ParseDocument(e, e.Convert(v[0], from), sqlerr.InvalidJSONArgument, "in argument 1 to function cast_as_json"))
		}
		if from.Kind.Approximate() {
			v[0] = e.Convert(v[0], from)
		}
		return value.Doc(e.JSON(v[0], from))
	})
}
