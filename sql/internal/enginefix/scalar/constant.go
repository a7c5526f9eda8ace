package scalar

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// constant is a literal, a keyword, or a constant argument that has been converted beforehand.
type constant struct {
	typ value.Type
	v   value.Value
	// source prints as the constant's SQL.
	source fmt.Stringer
	// introduced is set for a literal that names its character set.
	introduced bool
	// parameter is set for the value of a ?.
	parameter bool
	// untyped is set for a parameter until an operation has given it a type.
	untyped bool
}

func (c *constant) operand() operand { return operand{Type: c.typ, expr: c, typed: c, constant: true} }

func (c *constant) value(*frame) value.Value     { return c.v }
func (c *constant) String() string               { return c.source.String() }
func (c *constant) Resolved() bool               { return true }
func (c *constant) Type(*sql.Context) sql.Type   { return c.typ.SQL() }
func (c *constant) IsNullable(*sql.Context) bool { return c.v.IsNull() }
func (c *constant) Children() []sql.Expression   { return nil }

func (c *constant) WithChildren(*sql.Context, ...sql.Expression) (sql.Expression, error) {
	return c, nil
}

func (c *constant) Eval(ctx *sql.Context, _ sql.Row) (any, error) {
	env := value.NewEnv(ctx)
	native := value.ToEngine(env, c.v, c.typ)
	return native, env.Err()
}

// replace makes an operand a constant that prints as it did.
func (o *operand) replace(v value.Value, t value.Type) {
	*o = (&constant{typ: t, v: v, source: o.expr}).operand()
}

// word is a keyword.
type word string

func (w word) String() string { return string(w) }

// printer prints a parsed literal.
type printer struct{ ast.SQLNode }

func (p printer) String() string { return ast.String(p.SQLNode) }

func textConstant(text string, c *collation.Collation) *constant {
	t := value.TextType(c, value.Coercible, c.Length(text))
	t.ASCII = collation.IsASCII(text)
	return &constant{typ: t, v: value.Text(text, c).WithOrigin(value.Literal)}
}

// integerConstant reads digits as the first of BIGINT, BIGINT UNSIGNED and DECIMAL that holds them.
func integerConstant(digits string) *constant {
	length := len(strings.TrimPrefix(digits, "-"))
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return &constant{typ: value.IntegerType(length, false), v: value.Int(n)}
	}
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return &constant{typ: value.UintType, v: value.Uint(n)}
	}
	return decimalConstant(digits)
}

// decimalConstant returns nil for a number that no DECIMAL can hold.
func decimalConstant(text string) *constant {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(text, "-0"), ".")
	if len(whole)+len(fraction) > value.MaxPrecision || len(fraction) > value.MaxScale {
		return nil
	}
	d, _ := value.ParseDecimal(text)
	return &constant{typ: value.DecimalType(max(len(whole), 1), len(fraction)), v: value.Decimal(d)}
}

// bytesOf returns the bytes of a literal that is a string, however it is written.
func bytesOf(l *ast.SQLVal) (data string, ok bool) {
	digits := string(l.Val)
	switch l.Type {
	case ast.StrVal:
		return digits, true
	case ast.HexNum, ast.HexVal:
		digits = strings.TrimPrefix(strings.ToLower(digits), "0x")
		decoded, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		return string(decoded), err == nil
	case ast.BitVal:
		if n, ok := new(big.Int).SetString("0"+digits, 2); ok {
			return string(n.FillBytes(make([]byte, (len(digits)+7)/8))), true
		}
	}
	return "", false
}

// readLiteral returns the value of a literal that names no character set.
func readLiteral(env *value.Env, l *ast.SQLVal) (c *constant, err error) {
	text := string(l.Val)
	switch {
	case l.Type == ast.StrVal && !utf8.ValidString(text): // as drivers send bytes
		return textConstant(text, collation.Binary), nil
	case l.Type == ast.StrVal:
		text, _ = env.Collation().Restrict(text)
		return textConstant(text, env.Collation()), nil
	case l.Type == ast.IntVal:
		c = integerConstant(text)
	case l.Type == ast.FloatVal && strings.ContainsAny(text, "eE"):
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, sqlerr.IllegalDouble.New(text)
		}
		c = &constant{typ: value.DoubleType, v: value.Double(f)}
	case l.Type == ast.FloatVal:
		c = decimalConstant(text)
	default:
		if data, ok := bytesOf(l); ok {
			c = &constant{typ: value.TextType(collation.Binary, value.Coercible, len(data)), v: value.Hex(data)}
			c.typ.Kind, c.typ.Scale, c.typ.ASCII = value.KindHex, 0, collation.IsASCII(data)
			c.typ.Signed = l.Type == ast.BitVal && len(data) < 8
		}
	}
	if c == nil {
		return nil, supported.Refusal(fmt.Sprintf("the literal %.80s", text))
	}
	return c, nil
}

// readIntroduced returns the value of a literal such as _latin1'text'.
func readIntroduced(charset string, l *ast.SQLVal) (*constant, error) {
	c, err := charsetNamed(charset)
	if err != nil {
		return nil, err
	}
	data, isString := bytesOf(l)
	text, valid := c.Decode(data)
	if !isString || !valid {
		return nil, supported.Refusal("a literal that is not valid " + charset)
	}
	literal := textConstant(text, c)
	literal.introduced = true
	return literal, nil
}

// charsetNamed returns the default collation of a character set.
func charsetNamed(name string) (*collation.Collation, error) {
	charset, err := sql.ParseCharacterSet(strings.ToLower(name))
	switch {
	case err != nil:
		return nil, sqlerr.UnknownCharset.New(name)
	case !slices.Contains(supported.Charsets, charset.Name()):
		return nil, supported.Refusal("character set " + name)
	}
	return collation.Of(charset.DefaultCollation()), nil
}

func collationNamed(name string) (*collation.Collation, error) {
	id, err := sql.ParseCollation("", strings.ToLower(name), false)
	switch {
	case err != nil:
		return nil, sqlerr.UnknownCollation.New(name)
	case !slices.Contains(supported.Collations, id.Name()):
		return nil, supported.Refusal("collation " + name)
	}
	return collation.Of(id), nil
}
