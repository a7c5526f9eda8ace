package codec

import (
	"context"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/tuple"
)

// Sortable reports whether values of a type can be part of a key.
func Sortable(t sql.Type) bool {
	return !types.IsJSON(t) && !types.IsGeometry(t) && t.Type() != sqltypes.Vector
}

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
	case sqltypes.Char, sqltypes.VarChar, sqltypes.Binary, sqltypes.VarBinary:
		return t.Promote()
	}
	return t
}

// AppendKey appends v, a value of type t, so that keys sort as t compares, NULL first,
// and values that t holds equal have equal keys. Unless prefix is zero, only that many
// characters of a string count.
func AppendKey(ctx context.Context, key []byte, t sql.Type, v any, prefix int) ([]byte, error) {
	v, err := native(ctx, t, v)
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case string:
		return appendText(key, v, t.(sql.StringType).Collation(), prefix), nil
	case []byte:
		if prefix > 0 {
			v = v[:min(prefix, len(v))]
		}
		return tuple.AppendBytes(key, v, tuple.Asc), nil
	case *apd.Decimal:
		return appendDecimal(key, v), nil
	}
	return appendValue(ctx, key, v)
}

func appendText(key []byte, text string, collation sql.CollationID, prefix int) []byte {
	if prefix > 0 {
		for at := range text {
			if prefix--; prefix < 0 {
				text = text[:at]
				break
			}
		}
	}
	if collation == sql.Collation_utf8mb4_0900_bin { // UTF-8 sorts by code point as it is
		return tuple.AppendString(key, text, tuple.Asc)
	}
	weigh := collation.Sorter()
	weights := make([]byte, 0, 3*len(text))
	for _, r := range text {
		weights = tuple.AppendInt(weights, int64(weigh(r)), tuple.Asc)
	}
	return tuple.AppendBytes(key, weights, tuple.Asc)
}

// appendDecimal appends the sign and then, but for zero, the place of the first digit
// and the digits. It depends on no scale, so 1.5 and 1.50 are one key.
func appendDecimal(key []byte, d *apd.Decimal) []byte {
	key = tuple.AppendInt(key, int64(d.Sign()), tuple.Asc)
	if d.IsZero() {
		return key
	}
	digits, order := d.Coeff.String(), tuple.Order(d.Negative)
	key = tuple.AppendInt(key, int64(len(digits))+int64(d.Exponent), order)
	return tuple.AppendString(key, strings.TrimRight(digits, "0"), order)
}
