package server_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/txn"
)

// overwrite changes a column of a table's first row, and none of its index entries.
func (s store) overwrite(name string, column int, v any) {
	ctx := s.t.Context()
	c, err := txn.NewStore(s.db).Present().Catalog(ctx)
	require.NoError(s.t, err)
	table := c.Find(catalog.NameOf("d", name)).Table
	span := txn.SpanOf(table.Space(catalog.RowsID).Prefix())
	for pair, err := range s.db.Scan(ctx, span.From, span.To, router.Limit(1)) {
		require.NoError(s.t, err)
		row, err := rows.Decode(ctx, table, pair.Value)
		require.NoError(s.t, err)
		row[column] = v
		data, err := codec.EncodeRow(ctx, table.Schema.Schema, row)
		require.NoError(s.t, err)
		require.NoError(s.t, s.db.Put(ctx, pair.Key, data))
	}
}

func TestCheckTableFindsDamageAndARebuildRepairsIt(t *testing.T) {
	s := newStore(t)
	c := s.connect()
	c.Run("CREATE TABLE p (id INT PRIMARY KEY)", "INSERT INTO p VALUES (1), (2)",
		"CREATE TABLE t (id INT PRIMARY KEY, v INT CHECK (v > 0), twice INT AS (2 * v) STORED, FOREIGN KEY (v) REFERENCES p (id))",
		"INSERT INTO t (id, v) VALUES (7, 1), (8, 2)")
	c.Gives("d.t,check,status,OK;d.u,check,Error,Table 'd.u' doesn't exist;d.u,check,status,Operation failed", "check table t, u EXTENDED")

	s.overwrite("t", 1, int32(-1))
	require.ElementsMatch(t, []string{
		"Warning,Index 'v' has entries of no row: 1",
		"Warning,Index 'v' lacks the entry in 1 of the rows, such as '7'",
		"Warning,Generated column 'twice' differs from its expression in 1 of the rows, such as '7'",
		"Warning,Check constraint 't_chk_1' is violated in 1 of the rows, such as '7'",
		"Warning,Foreign key 't_ibfk_1' finds no parent in 1 of the rows, such as '7'",
		"error,Corrupt",
	}, strings.Split(strings.ReplaceAll(c.Ask("CHECK TABLE t"), "d.t,check,", ""), ";"))

	c.Fails(3819, "ALTER TABLE t FORCE")
	c.Run("UPDATE t SET v = 2 WHERE id = 7", "ALTER TABLE t FORCE")
	c.Gives("d.t,check,status,OK", "CHECK TABLE t")
	c.Gives("7,2,4;8,2,4", "SELECT * FROM t WHERE v = 2")
}
