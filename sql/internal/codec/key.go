package codec

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/tuple"
)

// Widest returns a type whose values have the same keys as t's, and which can also hold
// the values between them. The bounds of a lookup have it, or they would be rounded.
func Widest(t sql.Type) sql.Type {
	switch t.Type() {
	case sqltypes.Decimal:
		return types.InternalDecimalType
	case sqltypes.Float32:
		return types.Float64
	case sqltypes.Date, sqltypes.Datetime, sqltypes.Timestamp:
		return types.DatetimeMaxPrecision
	case sqltypes.Time, sqltypes.Char, sqltypes.VarChar, sqltypes.Binary, sqltypes.VarBinary:
		return t.Promote()
	}
	return t
}

// KeyColumn is a column of an index.
type KeyColumn struct {
	Type sql.Type
	// Prefix, unless zero, is how many characters of a string count.
	Prefix int
	// RankedText is set if text has the engine's one rank for each character, with no padding,
	// in place of its collation's key.
	RankedText bool
}

// Append appends a value of the column, so that keys sort as values do, NULL first, and equal
// values have equal keys.
func (c KeyColumn) Append(ctx context.Context, key []byte, v any) ([]byte, error) {
	return c.appendAs(ctx, key, c.Type, v)
}

// CutsAfterSpace reports whether the prefix of a CHAR's value ends with a space that counts in its key.
// To MySQL that space is padding, and does not count.
func (c KeyColumn) CutsAfterSpace(v any) bool {
	text, isText := v.(string)
	if c.Prefix == 0 || c.RankedText || !isText || c.Type.Type() != sqltypes.Char {
		return false
	}
	order := collation.Of(c.Type.(sql.StringType).Collation())
	return !order.Padded() && strings.HasSuffix(text[:order.Offset(text, c.Prefix)], " ")
}

// AppendBound is Append for a value that may fall between those of the column.
func (c KeyColumn) AppendBound(ctx context.Context, key []byte, v any) ([]byte, error) {
	return c.appendAs(ctx, key, Widest(c.Type), v)
}

// AppendOuterBound is AppendBound for the lower or the upper end of a range. With a prefix,
// equal texts may have different keys: the first character of ß weighs more than that of ss.
// The bound is then far enough out for all of them.
func (c KeyColumn) AppendOuterBound(ctx context.Context, key []byte, v any, upper bool) ([]byte, error) {
	key = slices.Clip(key)
	bound, err := c.AppendBound(ctx, key, v)
	text, isText := v.(string)
	declared, collated := c.Type.(sql.StringType)
	if err != nil || c.Prefix == 0 || c.RankedText || !isText || !collated {
		return bound, err
	}
	switch order := collation.Of(declared.Collation()); {
	case !order.Expands():
		return bound, nil
	case upper:
		return slices.MaxFunc([][]byte{bound, tuple.AppendBytes(key, order.AppendKey(nil, text), tuple.Asc)}, bytes.Compare), nil
	default:
		return slices.MinFunc([][]byte{bound, tuple.AppendBytes(key, order.AppendLeadingKey(nil, text, c.Prefix), tuple.Asc)}, bytes.Compare), nil
	}
}

func (c KeyColumn) appendAs(ctx context.Context, key []byte, t sql.Type, v any) ([]byte, error) {
	v, err := native(ctx, t, v)
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case string:
		return c.appendText(key, v, collation.Of(t.(sql.StringType).Collation())), nil
	case []byte:
		return c.appendText(key, string(v), collation.Binary), nil
	case *apd.Decimal:
		return value.AppendDecimalKey(key, v), nil
	case time.Time:
		return appendValue(key, toUTC(ctx, c.Type, v))
	}
	return appendValue(key, v)
}

func (c KeyColumn) appendText(key []byte, text string, order *collation.Collation) []byte {
	if c.Prefix > 0 {
		text = text[:order.Offset(text, c.Prefix)]
	}
	var weights []byte
	switch {
	case order == collation.Binary:
		weights = []byte(text)
	case order.Exact(): // UTF-8 sorts by code point as it is
		return tuple.AppendString(key, text, tuple.Asc)
	case c.RankedText:
		rank := order.ID().Sorter()
		for _, r := range text {
			weights = tuple.AppendInt(weights, int64(rank(r)), tuple.Asc)
		}
	default:
		weights = order.AppendKey(make([]byte, 0, 2*len(text)), text)
	}
	return tuple.AppendBytes(key, weights, tuple.Asc)
}

// Skip passes over what Append has appended.
func (c KeyColumn) Skip(d *tuple.Decoder) error {
	if c.Type.Type() != sqltypes.Decimal || d.Peek() == tuple.Null {
		return d.Skip()
	}
	sign, err := d.Int()
	if err != nil || sign == 0 {
		return err
	}
	if err := d.Skip(); err != nil {
		return err
	}
	return d.Skip()
}
