package value

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/supported"
)

// FromEngine returns the Value for one of the engine's, which is of type t. The engine does not
// always use the Go type that t calls for.
func FromEngine(t Type, native any) Value {
	v := natural(t, native)
	switch {
	case v.kind == t.Kind || v.IsNull():
		return v
	case t.Kind == KindEnum:
		return member(t, v)
	case t.Kind == KindHex:
		return Hex(v.text)
	case t.Kind == KindYear && v.kind.Integer():
		return Year(int(v.number))
	case t.Kind == KindDate && v.kind.Dated():
		return Date(v.DateTime())
	case t.Kind == KindText:
		return Text(v.String(), t.Collation)
	case t.Kind.Numeric() && v.kind.Numeric():
		return (&Env{trial: true, ctx: &sql.Context{}}).Convert(v, t)
	}
	return v
}

// natural returns the Value that a Go type stands for.
func natural(t Type, native any) Value {
	switch v := native.(type) {
	case nil:
		return Null
	case bool:
		return Bool(v)
	case int32:
		return Int(int64(v))
	case int64:
		return Int(v)
	case float32:
		return Float(v).WithScale(t.Scale)
	case float64:
		double := Double(v).WithScale(t.Scale)
		double.stored = true
		return double
	case *apd.Decimal:
		return Decimal(v).WithScale(min(t.Scale, MaxScale))
	case string:
		return textOf(t, v)
	case []byte:
		return textOf(t, string(v))
	case time.Time:
		return Moment(FromGoTime(v), t.Scale)
	case types.Timespan:
		return Duration(Time(v), t.Scale)
	case Document:
		return Doc(v.Root)
	case sql.JSONWrapper:
		return foreignDocument(v)
	case types.GeometryValue:
		return Bytes(string(v.Serialize()))
	}
	switch number := reflect.ValueOf(native); {
	case number.CanInt():
		return Int(number.Int())
	case number.CanUint():
		return Uint(number.Uint())
	}
	return textOf(t, fmt.Sprint(native))
}

func textOf(t Type, text string) Value {
	if t.Collation == nil {
		return Text(text, collation.Default)
	}
	return Text(text, t.Collation).WithOrigin(originOf(t))
}

// member returns the value of an ENUM or a SET, given its number or its text.
func member(t Type, v Value) Value {
	m := Value{kind: KindEnum, scale: Floating, number: v.number, text: v.text, collation: t.Collation}
	switch declared := t.Declared.(type) {
	case sql.EnumType:
		if v.kind == KindText {
			m.number = uint64(max(declared.IndexOf(v.text), 0))
		} else {
			m.text, _ = declared.At(int(v.number))
		}
		m.invalid = m.number == 0
	case sql.SetType:
		if v.kind == KindText {
			m.number, _ = setBits(declared.Values(), t.Collation, v.text)
		} else {
			m.text, _ = declared.BitsToString(v.number)
		}
	}
	return m
}

// foreignDocument reads a document that the engine made, such as one of information_schema's.
func foreignDocument(wrapper sql.JSONWrapper) Value {
	text, err := types.MarshallJson(context.Background(), wrapper)
	if err != nil {
		return Null
	}
	j, _ := ParseStoredJSON(string(text))
	return Doc(j)
}

// ToEngine returns v, which is of type t, as the Go type that the engine holds t's values in.
// A decimal loses the digits that it does not show.
func ToEngine(e *Env, v Value, t Type) any {
	switch v.kind {
	case KindNull:
		return nil
	case KindInt, KindUint:
		return nativeInteger(v, t.Declared)
	case KindYear:
		return int16(v.number)
	case KindBit:
		return v.number
	case KindDecimal:
		return Round(v.decimal, t.Scale)
	case KindFloat:
		return float32(v.float())
	case KindDouble:
		return v.float()
	case KindDate, KindDateTime:
		if d := v.DateTime(); d != 0 && !d.Complete() {
			e.Fail(supported.Refusal("a date with a zero month or day, such as " + v.String() + ","))
		}
		return v.DateTime().Go()
	case KindTime:
		return types.Timespan(v.number)
	case KindJSON:
		return Document{v.json}
	}
	switch t.Declared.(type) {
	case sql.EnumType:
		return uint16(v.number)
	case sql.SetType:
		return v.number
	}
	if v.collation == collation.Binary {
		return []byte(v.text)
	}
	return v.text
}

func nativeInteger(v Value, declared sql.Type) any {
	if declared != nil {
		switch declared.Type() {
		case sqltypes.Int8:
			return int8(v.number)
		case sqltypes.Int16:
			return int16(v.number)
		case sqltypes.Int24, sqltypes.Int32:
			return int32(v.number)
		case sqltypes.Uint8:
			return uint8(v.number)
		case sqltypes.Uint16:
			return uint16(v.number)
		case sqltypes.Uint24, sqltypes.Uint32:
			return uint32(v.number)
		}
	}
	if v.kind == KindUint {
		return v.number
	}
	return int64(v.number)
}

// Document is a JSON value as the engine holds it.
type Document struct{ Root *JSON }

var _ types.JSONBytes = Document{}

// Clone returns d, which never changes.
func (d Document) Clone(context.Context) sql.JSONWrapper { return d }

// ToInterface returns d as maps, slices and floats.
func (d Document) ToInterface(context.Context) (tree any, err error) {
	err = json.Unmarshal([]byte(d.String()), &tree)
	return tree, err
}

// GetBytes returns the text that a client is sent.
func (d Document) GetBytes(context.Context) ([]byte, error) { return []byte(d.String()), nil }

func (d Document) String() string { return d.Root.String() }

// FromEngineRow is FromEngine for each column of a row.
func FromEngineRow(schema sql.Schema, row sql.Row) []Value {
	values := make([]Value, len(schema))
	for i, column := range schema {
		values[i] = FromEngine(TypeOf(column.Type), row[i])
	}
	return values
}
