package value

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/collation"
)

func document(t *testing.T, text string) Value {
	j, err := ParseJSON(text)
	require.NoError(t, err)
	return Doc(j)
}

func decimal(text string) Value {
	d, _ := ParseDecimal(text)
	return Decimal(d)
}

func TestKeysSortAsValuesDo(t *testing.T) {
	text := func(s string) Value { return Text(s, collation.Default) }
	var documents []Value
	for _, j := range strings.Fields(`null -1 0.5 9007199254740992 9007199254740993 1e300 "" "a" {} {"a":1} {"a":2} [] [1] [1,0] [2] false true`) {
		documents = append(documents, document(t, j))
	}
	for _, rising := range [][]Value{
		{Null, Int(int64(math.MinInt64)), Int(-1), Uint(0), Int(1), Uint(math.MaxUint64)},
		{Null, decimal("-10.5"), decimal("-1"), decimal("0.00"), decimal("0.01"), decimal("9"), decimal("10")},
		{Null, Double(-1e300), Double(0), Double(1e-300)},
		{Null, text(""), text("a"), text("a "), text("B"), text("ß"), text("t")},
		{Null, Duration(-MaxTime, 0), Duration(-1, 6), Duration(0, 0), Duration(Day, 0)},
		{Null, Date(0), Moment(MakeDateTime(2024, 2, 29, Day-1), 6), Date(MakeDateTime(2024, 3, 1, 0))},
		documents,
	} {
		for i, a := range rising {
			for j, b := range rising {
				want := min(max(i-j, -1), 1)
				require.Equal(t, want, min(max(Compare(a, b), -1), 1), "%s and %s", a, b)
				require.Equal(t, want, bytes.Compare(AppendKey(nil, a), AppendKey(nil, b)), "keys of %s and %s", a, b)
			}
		}
	}
}

func TestEqualValuesHaveOneKey(t *testing.T) {
	for _, pair := range [][2]Value{
		{Double(0), Double(math.Copysign(0, -1))},
		{decimal("1.5"), decimal("1.500")},
		{Int(7), Uint(7)},
		{document(t, "[1]"), document(t, "[1.0]")},
	} {
		require.Equal(t, AppendKey(nil, pair[0]), AppendKey(nil, pair[1]), "%s", pair[0])
	}
}

func TestStoredJSONKeepsItsTypes(t *testing.T) {
	env := NewEnv(sql.NewEmptyContext())
	day := MakeDateTime(2024, 2, 29, 0)
	var items []*JSON
	for _, v := range []Value{Null, Int(-1), Uint(1), decimal("1.50"), Double(1), Date(day), Moment(day+1, 6), Duration(-MaxTime, 0), Text(`N"1"`, collation.Default)} {
		items = append(items, env.JSON(v, Type{}))
	}
	read, err := ParseStoredJSON(Array(items...).Stored())
	require.NoError(t, err)
	require.Equal(t, Array(items...).String(), read.String())
	for i, item := range items {
		require.Equal(t, item.TypeName(), read.Items[i].TypeName())
	}
	_, err = ParseJSON(read.Stored())
	require.Error(t, err, "a client cannot send the stored form")
}

// The hash of a row is a key, in a table without a primary key.
func TestJSONOfTheFirstReleaseIsStoredAgainAsItWas(t *testing.T) {
	const stored = `{"aa":1e+21,"b":"\u2028"}`
	j, err := ParseStoredJSON(stored)
	require.NoError(t, err)
	require.Equal(t, stored, j.Stored())
	require.Equal(t, "{\"b\": \"\u2028\", \"aa\": 1e21}", j.String())
}

func TestDeepJSONIsRefusedWithoutRecursion(t *testing.T) {
	_, err := ParseJSON(strings.Repeat("[", 10_000_000))
	require.ErrorIs(t, err, ErrDeepJSON)
}

func TestEngineValuesKeepTheirMeaning(t *testing.T) {
	env := NewEnv(sql.NewEmptyContext())
	enum := TypeOf(types.MustCreateEnumType([]string{"new", "done"}, sql.Collation_utf8mb4_0900_ai_ci))
	v := FromEngine(enum, uint16(2))
	require.Equal(t, "done", v.String())
	require.Equal(t, 2, env.Int(v))
	require.Equal(t, uint16(2), ToEngine(env, v, enum))

	require.Equal(t, "0000-00-00", FromEngine(DateType, types.ZeroTime).String())
	require.Equal(t, "-00:00:01.5", FromEngine(TypeOf(TimeType(1)), types.Timespan(-1_500_000)).String())
	require.NoError(t, env.Err())

	ToEngine(env, Date(MakeDateTime(2024, 0, 1, 0)), DateType)
	require.ErrorContains(t, env.Err(), "not supported", "Go would take it for a day of 2023")
}
