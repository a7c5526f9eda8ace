package codec

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	_ "github.com/dolthub/go-mysql-server/sql/variables" // which has time_zone
	"github.com/stretchr/testify/require"
)

func inZone(t *testing.T, zone string) *sql.Context {
	ctx := sql.NewEmptyContext()
	require.NoError(t, ctx.SetSessionVariable(ctx, "time_zone", zone))
	return ctx
}

func TestOnlyTimestampsFollowTheZone(t *testing.T) {
	east, west := inZone(t, "+02:00"), inZone(t, "-05:30")
	schema := sql.Schema{{Type: types.Timestamp}, {Type: types.Datetime}, {Type: types.Timestamp}}
	noon := time.Date(2024, 1, 1, 12, 0, 0, 0, time.UTC)
	morning := noon.Add(-450 * time.Minute)

	data, err := EncodeRow(east, schema, sql.Row{noon, noon, types.ZeroTime})
	require.NoError(t, err)
	row, err := DecodeRow(west, schema, data)
	require.NoError(t, err)
	require.Equal(t, sql.Row{morning, noon, types.ZeroTime}, row)

	column := KeyColumn{Type: types.Timestamp}
	written, err := column.Append(east, nil, noon)
	require.NoError(t, err)
	sought, err := column.AppendBound(west, nil, morning)
	require.NoError(t, err)
	require.Equal(t, written, sought)
}

func TestKeysOfText(t *testing.T) {
	key := func(column KeyColumn, text string) string {
		key, err := column.Append(t.Context(), nil, text)
		require.NoError(t, err)
		return hex.EncodeToString(key)
	}
	collated := KeyColumn{Type: types.CreateText(sql.Collation_utf8mb4_unicode_ci)}
	require.Equal(t, key(collated, "SS"), key(collated, "ß "))

	ranked := collated
	ranked.RankedText = true
	require.Equal(t, "68510c23180001", key(ranked, "ß "), "the key that the first release wrote")
}
