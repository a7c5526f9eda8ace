package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

func TestNumbersThatADriverSendsAsTextStayExact(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE account (id INT PRIMARY KEY, n BIGINT, balance DECIMAL(20,2))",
		"INSERT INTO account VALUES (1, 9007199254740993, 12345678901234567.25)")
	for range 3 { // The later executions may use a cached plan.
		c.Ask("UPDATE account SET n = n + ?, balance = balance + ? WHERE id = ?", "2", "0.01", "1")
	}
	c.Gives("9007199254740999,12345678901234567.28", "SELECT n, balance FROM account")
	c.Gives("1", "SELECT id FROM account WHERE balance = ?", "12345678901234567.28")
	c.Gives("", "SELECT id FROM account WHERE balance = ?", "12345678901234567.29")
	c.Fails(sqltest.Unsupported, "SELECT balance + ? FROM account", "a cent")
}

func TestAParameterIsALimitEvenAsTextAndNeverAPosition(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 9), (2, 8), (3, 7)")
	c.Gives("2", "SELECT id FROM t ORDER BY id LIMIT ?, ?", "1", "1")
	c.Gives("3", "SELECT id FROM t ORDER BY id LIMIT ? OFFSET ?", "5", 2)
	c.Fails(sqltest.Unsupported, "SELECT id FROM t LIMIT ?", "ten")
	c.Gives("9;8;7", "SELECT v FROM t ORDER BY ?, id", 1)
	c.Gives("3", "SELECT COUNT(*) FROM t GROUP BY ?", 2)
	c.Ask("DELETE FROM t ORDER BY id LIMIT ?", "2")
	c.Gives("3", "SELECT id FROM t")
}

func TestAComputedYearIsAnIntegerOnceItIsGrouped(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE sale (at DATE, y YEAR)", "INSERT INTO sale VALUES ('2020-01-01', 2020)")
	for query, want := range map[string]string{
		"SELECT YEAR(at) FROM sale":                           "YEAR",
		"SELECT y FROM sale GROUP BY 1":                       "YEAR",
		"SELECT YEAR(at) FROM sale GROUP BY 1":                "UNSIGNED INT",
		"SELECT DISTINCT YEAR(at) FROM sale":                  "UNSIGNED INT",
		"SELECT * FROM (SELECT YEAR(at) FROM sale LIMIT 1) x": "UNSIGNED INT",
	} {
		rows, err := c.QueryContext(t.Context(), query)
		require.NoError(t, err)
		columns, err := rows.ColumnTypes()
		require.NoError(t, err)
		require.Equal(t, want, columns[0].DatabaseTypeName(), query)
		require.NoError(t, rows.Close())
		require.NoError(t, rows.Err())
	}
}

func TestAnArgumentThatDoesNotFitGivesTheOthersTheirOwnTypes(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, price DECIMAL(10,2), label VARCHAR(40))", "INSERT INTO t VALUES (1, 12.50, '')")
	const derived = "25.000000000000000000000000000000"
	for _, execution := range []struct {
		id   any
		want string
	}{{1, "25.00"}, {uint64(1), derived}, {"1", derived}, {1, "25.00"}} {
		for range 3 { // The later executions may use a cached plan.
			c.Gives(execution.want, "SELECT price * ? FROM t WHERE id = ?", 2, execution.id)
			c.Ask("UPDATE t SET label = CONCAT(price * ?) WHERE id = ? LIMIT ?", 2, execution.id, uint64(1))
			c.Gives(execution.want, "SELECT label FROM t")
			c.Ask("UPDATE t SET label = CONCAT(price * ?, '.') WHERE id = ?", 2, execution.id)
			c.Gives(execution.want+".", "SELECT label FROM t")
		}
	}
}
