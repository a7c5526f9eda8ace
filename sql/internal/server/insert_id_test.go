package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

func TestAnInsertIDThatIsChosenMayBeZero(t *testing.T) {
	addr, _ := servetest.Start(t)
	c := sqltest.Dial(t, addr)
	c.Run("CREATE DATABASE chosen", "USE chosen", "CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, v INT)", "INSERT INTO t VALUES (1, 0)")
	result, err := c.ExecContext(t.Context(), "INSERT INTO t VALUES (1, 0), (20, 0) ON DUPLICATE KEY UPDATE v = LAST_INSERT_ID(v)")
	require.NoError(t, err)
	id, err := result.LastInsertId()
	require.NoError(t, err)
	require.Zero(t, id)
}

func TestOnlyValuesReportsTheIDOfARowThatACheckKeepsOut(t *testing.T) {
	addr, _ := servetest.Start(t)
	c := sqltest.Dial(t, addr)
	c.Run("CREATE DATABASE checked", "USE checked", "CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, n INT CHECK (n > 0))")
	for rows, want := range map[string]int64{"VALUES (1, 1), (2, 0)": 2, "SELECT 3, 1 UNION ALL SELECT 4, 0": 3} {
		result, err := c.ExecContext(t.Context(), "INSERT IGNORE INTO t "+rows)
		require.NoError(t, err)
		id, err := result.LastInsertId()
		require.NoError(t, err)
		require.Equal(t, want, id, rows)
	}
}
