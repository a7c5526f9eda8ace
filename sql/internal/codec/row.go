// Package codec turns SQL values into bytes: rows that can be read back, and keys
// that sort as their values do. Both are tuples, and permanent. A row may follow the revision
// of its table.
//
// A TIMESTAMP is stored in UTC. In a row, it is in the time zone of the context's session.
//
// The package has no state. Its functions run on the goroutine of the statement that calls them,
// since they read that session.
package codec

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/tuple"
)

// EncodeRow returns a tuple of a row's values. It leaves out NULLs at the end, so
// adding a last column that is NULL changes no row.
func EncodeRow(ctx context.Context, schema sql.Schema, row sql.Row) ([]byte, error) {
	if len(row) != len(schema) {
		return nil, sql.ErrUnexpectedRowLength.New(len(schema), len(row))
	}
	for len(row) > 0 && row[len(row)-1] == nil {
		row = row[:len(row)-1]
	}
	data := make([]byte, 0, 64)
	for i, v := range row {
		v, err := native(ctx, schema[i].Type, v)
		if t, ok := v.(time.Time); ok {
			v = toUTC(ctx, schema[i].Type, t)
		}
		if isNegativeZero(v) {
			v = negativeZero
		}
		if err == nil {
			data, err = appendValue(data, v)
		}
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// native returns v as the Go type that columns of type t hold.
func native(ctx context.Context, t sql.Type, v any) (any, error) {
	if v == nil || reflect.TypeOf(v) == t.ValueType() {
		return v, nil
	}
	converted, inRange, err := t.Convert(ctx, v)
	if err == nil && inRange != sql.InRange {
		err = sql.ErrValueOutOfRange.New(v, t)
	}
	return converted, err
}

// BlankJSON is what a JSON column that cannot be NULL holds if it was given no value. It reads as
// JSON's null. As in MySQL it is stored otherwise, so an update to that null changes the row. It is
// told by its address, and so stays blank when it is copied.
var BlankJSON = func() value.Document {
	root, _ := value.ParseStoredJSON("null") // It cannot fail.
	return value.Document{Root: new(*root)}
}()

// negativeZero stands for that value of a FLOAT or a DOUBLE, which a tuple would make positive.
// It is for rows alone, since in a key the two zeros must be one.
const negativeZero = "-0"

func isNegativeZero(v any) bool {
	switch v := v.(type) {
	case float32:
		return v == 0 && math.Signbit(float64(v))
	case float64:
		return v == 0 && math.Signbit(v)
	}
	return false
}

func appendValue(data []byte, v any) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return tuple.AppendNull(data, tuple.Asc), nil
	case string:
		return tuple.AppendString(data, v, tuple.Asc), nil
	case []byte:
		return tuple.AppendBytes(data, v, tuple.Asc), nil
	case time.Time:
		return tuple.AppendInt(data, v.UnixMicro(), tuple.Asc), nil
	case *apd.Decimal:
		return tuple.AppendString(data, v.Text('f'), tuple.Asc), nil
	case types.GeometryValue:
		return tuple.AppendBytes(data, v.Serialize(), tuple.Asc), nil
	case sql.JSONWrapper:
		root := value.FromEngine(value.JSONType, v).Root()
		if root == BlankJSON.Root {
			return tuple.AppendBytes(data, nil, tuple.Asc), nil
		}
		return tuple.AppendBytes(data, []byte(root.Stored()), tuple.Asc), nil
	}
	switch number := reflect.ValueOf(v); {
	case number.CanInt():
		return tuple.AppendInt(data, number.Int(), tuple.Asc), nil
	case number.CanUint():
		return tuple.AppendUint(data, number.Uint(), tuple.Asc), nil
	case number.CanFloat():
		return tuple.AppendFloat(data, number.Float(), tuple.Asc), nil
	}
	return nil, fmt.Errorf("storing a value of type %T is not supported", v)
}

// toUTC returns a time as it is stored. Only a TIMESTAMP is an instant.
func toUTC(ctx context.Context, column sql.Type, t time.Time) time.Time {
	if column.Type() != sqltypes.Timestamp || t.Equal(types.ZeroTime) {
		return t
	}
	return t.Add(-value.ZoneOf(ctx).Go())
}

// fromUTC is the reverse of toUTC.
func fromUTC(ctx context.Context, column sql.Type, t time.Time) time.Time {
	return t.Add(t.Sub(toUTC(ctx, column, t)))
}

// DecodeRow is the reverse of EncodeRow.
func DecodeRow(ctx context.Context, schema sql.Schema, data []byte) (row sql.Row, err error) {
	row = make(sql.Row, len(schema))
	d := tuple.NewDecoder(data)
	for i := 0; i < len(row) && d.Peek() != tuple.End; i++ {
		if d.Null() {
			continue
		}
		if row[i], err = decodeValue(ctx, d, schema[i].Type); err != nil {
			return nil, fmt.Errorf("a stored value of column %s is unreadable: %w", schema[i].Name, err)
		}
	}
	return row, nil
}

func decodeValue(ctx context.Context, d *tuple.Decoder, t sql.Type) (any, error) {
	switch t.Type() {
	case sqltypes.Int8:
		return as[int8](d.Int())
	case sqltypes.Int16, sqltypes.Year:
		return as[int16](d.Int())
	case sqltypes.Int24, sqltypes.Int32:
		return as[int32](d.Int())
	case sqltypes.Int64:
		return d.Int()
	case sqltypes.Time:
		return as[types.Timespan](d.Int())
	case sqltypes.Uint8:
		return as[uint8](d.Uint())
	case sqltypes.Uint16, sqltypes.Enum:
		return as[uint16](d.Uint())
	case sqltypes.Uint24, sqltypes.Uint32:
		return as[uint32](d.Uint())
	case sqltypes.Uint64, sqltypes.Bit, sqltypes.Set:
		return d.Uint()
	case sqltypes.Float32:
		return as[float32](decodeFloat(d))
	case sqltypes.Float64:
		return decodeFloat(d)
	case sqltypes.Date, sqltypes.Datetime, sqltypes.Timestamp:
		micros, err := d.Int()
		return fromUTC(ctx, t, time.UnixMicro(micros).UTC()), err
	case sqltypes.Char, sqltypes.VarChar, sqltypes.Text:
		return d.String()
	case sqltypes.Decimal:
		text, err := d.String()
		if err != nil {
			return nil, err
		}
		decimal, _, err := apd.NewFromString(text)
		return decimal, err
	case sqltypes.TypeJSON:
		data, err := d.Bytes(nil)
		if err != nil {
			return nil, err
		}
		if len(data) == 0 {
			return BlankJSON, nil
		}
		root, err := value.ParseStoredJSON(string(data))
		return value.Document{Root: root}, err
	case sqltypes.Geometry:
		data, err := d.Bytes(nil)
		if err != nil {
			return nil, err
		}
		v, _, err := t.Convert(ctx, data)
		return v, err
	}
	return d.Bytes([]byte{})
}

func decodeFloat(d *tuple.Decoder) (float64, error) {
	if d.Peek() != tuple.String {
		return d.Float()
	}
	text, err := d.String()
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(text, 64)
}

type number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

func as[To, From number](v From, err error) (To, error) { return To(v), err }
