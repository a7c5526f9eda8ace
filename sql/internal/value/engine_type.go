package value

import (
	"context"
	"fmt"
	"math"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/shardd/shardd/sql/internal/collation"
)

// integerBits is the width of each of the engine's integers.
var integerBits = map[query.Type]int{
	sqltypes.Int8: 8, sqltypes.Int16: 16, sqltypes.Int24: 24, sqltypes.Int32: 32, sqltypes.Int64: 64,
	sqltypes.Uint8: 8, sqltypes.Uint16: 16, sqltypes.Uint24: 24, sqltypes.Uint32: 32, sqltypes.Uint64: 64,
}

// TypeOf returns the type of a column that the engine gives a type. A geometry is its bytes.
func TypeOf(declared sql.Type) Type {
	if variable, ok := declared.(sql.SystemVariableType); ok {
		declared = variable.UnderlyingType()
	}
	t := describe(declared)
	t.Declared = declared
	return t
}

func describe(declared sql.Type) Type {
	switch d := declared.(type) {
	case nil:
		return NullType
	case timeType:
		return TemporalType(KindTime, d.scale)
	case scaledFloat:
		t := describe(d.NumberType)
		t.Length, t.Scale = d.digits, d.scale
		return t
	case sql.DecimalType:
		return DecimalType(int(d.Precision())-int(d.Scale()), int(d.Scale()))
	case types.BitType:
		return Type{Kind: KindBit, Length: int(d.NumberOfBits()), Coercibility: Implicit}
	case sql.StringType:
		return TextType(collation.Of(d.Collation()), Implicit, int(d.MaxCharacterLength()))
	case sql.EnumType:
		return listType(d.Collation(), d.Values(), func(length, member int) int { return max(length, member) })
	case sql.SetType:
		return listType(d.Collation(), d.Values(), func(length, member int) int { return length + member + len(",") })
	}
	switch wire := declared.Type(); wire {
	case sqltypes.Null, sqltypes.Expression:
		return NullType
	case sqltypes.Year:
		return YearType
	case sqltypes.Float32:
		return FloatType
	case sqltypes.Float64:
		return DoubleType
	case sqltypes.Date:
		return DateType
	case sqltypes.Datetime, sqltypes.Timestamp:
		return TemporalType(KindDateTime, declared.(sql.DatetimeType).Precision())
	case sqltypes.Time:
		return TemporalType(KindTime, MaxFraction)
	case sqltypes.TypeJSON:
		return JSONType
	default:
		if bits, ok := integerBits[wire]; ok {
			return IntegerType(int(float64(bits)*math.Log10(2))+1, sqltypes.IsUnsigned(wire))
		}
	}
	return TextType(collation.Binary, Implicit, MaxLength)
}

func listType(id sql.CollationID, members []string, grow func(length, member int) int) Type {
	t := TextType(collation.Of(id), Implicit, 0)
	t.Kind = KindEnum
	for _, m := range members {
		t.Length = grow(t.Length, len(m))
	}
	return t
}

// SQL returns the engine's name for the type.
func (t Type) SQL() sql.Type {
	const longestVarChar = 65535
	if t.Declared != nil {
		return t.Declared
	}
	switch t.Kind {
	case KindInt:
		return types.Int64
	case KindUint:
		return types.Uint64
	case KindYear:
		return types.Year
	case KindBit:
		return types.MustCreateBitType(uint8(t.Length))
	case KindDecimal:
		return types.MustCreateColumnDecimalType(uint8(t.Length), uint8(t.Scale))
	case KindFloat:
		if t.Scale < Floating {
			return scaledFloat{NumberType: types.Float32, scale: t.Scale}
		}
		return types.Float32
	case KindDouble:
		if t.Scale < Floating {
			return scaledFloat{NumberType: types.Float64, scale: t.Scale}
		}
		return types.Float64
	case KindText, KindHex, KindEnum:
		if t.Bytes() > longestVarChar {
			return types.MustCreateString(sqltypes.Text, int64(min(t.Bytes(), MaxLength)), t.Collation.ID())
		}
		return types.MustCreateString(sqltypes.VarChar, int64(t.Length), t.Collation.ID())
	case KindDate:
		return types.Date
	case KindDateTime:
		return types.MustCreateDatetimeType(sqltypes.Datetime, t.Scale)
	case KindTime:
		return TimeType(t.Scale)
	case KindJSON:
		return types.JSON
	}
	return types.Null
}

// TimeType returns TIME with so many digits of a second. The engine's always has six.
func TimeType(scale int) sql.Type {
	if scale == MaxFraction {
		return types.Time
	}
	return timeType{types.Time, scale}
}

type timeType struct {
	types.TimeType
	scale int
}

func (t timeType) Equals(other sql.Type) bool { return t == other }

func (t timeType) Promote() sql.Type { return TimeType(MaxFraction) }

func (t timeType) String() string {
	if t.scale == 0 {
		return "time"
	}
	return fmt.Sprintf("time(%d)", t.scale)
}

func (t timeType) Convert(ctx context.Context, v any) (any, sql.ConvertInRange, error) {
	v, inRange, err := t.TimeType.Convert(ctx, v)
	if span, ok := v.(types.Timespan); ok {
		v = types.Timespan(Time(span).Round(t.scale))
	}
	return v, inRange, err
}

func (t timeType) SQL(_ *sql.Context, dest []byte, v any) (sqltypes.Value, error) {
	return printed(t, dest, v), nil
}

// ScaledFloatType returns FLOAT(digits,scale) or DOUBLE(digits,scale), given the plain type.
func ScaledFloatType(plain sql.NumberType, digits, scale int) sql.Type {
	return scaledFloat{plain, digits, scale}
}

// scaledFloat is a FLOAT or a DOUBLE that is printed with a fixed scale.
type scaledFloat struct {
	sql.NumberType
	// digits is zero for the type of a result, such as PI(), and not of a column.
	digits, scale int
}

func (t scaledFloat) String() string {
	if t.digits == 0 {
		return t.NumberType.String()
	}
	return fmt.Sprintf("%s(%d,%d)", t.NumberType, t.digits, t.scale)
}

func (t scaledFloat) Equals(other sql.Type) bool { return t == other }

func (t scaledFloat) SQL(_ *sql.Context, dest []byte, v any) (sqltypes.Value, error) {
	return printed(t, dest, v), nil
}

func printed(t sql.Type, dest []byte, v any) sqltypes.Value {
	if v == nil {
		return sqltypes.NULL
	}
	return sqltypes.MakeTrusted(t.Type(), append(dest, FromEngine(TypeOf(t), v).String()...)[len(dest):])
}
