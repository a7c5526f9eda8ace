package sqltest

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

// Patience bounds every wait. Only a failing test uses it up.
const Patience = 2 * time.Minute

// Conn is one connection of go-sql-driver. But for Try, its calls fail the test on an error.
type Conn struct {
	t testing.TB
	*sql.Conn
}

// Connect opens a connection that lasts as long as the test, or until it is closed.
func Connect(t testing.TB, dsn string) (Conn, error) {
	db, err := sql.Open("mysql", dsn)
	require.NoError(t, err)
	db.SetMaxIdleConns(0)
	conn, err := db.Conn(t.Context())
	t.Cleanup(func() {
		if conn != nil {
			_ = conn.Close() // the test may have closed it
		}
		require.NoError(t, db.Close())
	})
	return Conn{t, conn}, err
}

// Dial connects as root, and makes and uses a database named d.
func Dial(t testing.TB, addr string) Conn {
	t.Helper()
	c, err := Connect(t, "root@tcp("+addr+")/")
	require.NoError(t, err)
	c.Run("CREATE DATABASE IF NOT EXISTS d", "USE d")
	return c
}

// Try returns a statement's rows, with commas between values and semicolons between
// rows. With args, it is a prepared statement.
func (c Conn) Try(statement string, args ...any) (string, error) {
	rows, err := c.QueryContext(c.t.Context(), statement, args...)
	if err != nil {
		return "", err
	}
	columns, err := rows.Columns()
	var lines []string
	for err == nil && rows.Next() {
		values, pointers := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			pointers[i] = &values[i]
		}
		err = rows.Scan(pointers...)
		texts := make([]string, len(values))
		for i, v := range values {
			texts[i] = v.String
			if !v.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, ","))
	}
	return strings.Join(lines, ";"), errors.Join(err, rows.Err(), rows.Close())
}

// Ask is Try for a statement that must succeed.
func (c Conn) Ask(statement string, args ...any) string {
	c.t.Helper()
	rows, err := c.Try(statement, args...)
	require.NoError(c.t, err, "%.300s", statement)
	return rows
}

// Run runs statements in turn.
func (c Conn) Run(statements ...string) {
	c.t.Helper()
	for _, s := range statements {
		c.Ask(s)
	}
}

// Gives expects rows.
func (c Conn) Gives(want, statement string, args ...any) {
	c.t.Helper()
	require.Equal(c.t, want, c.Ask(statement, args...), "%.300s", statement)
}

// Fails expects an error that has a number.
func (c Conn) Fails(number int, statement string, args ...any) {
	c.t.Helper()
	_, err := c.Try(statement, args...)
	require.Equal(c.t, number, Number(err), "%.300s: %v", statement, err)
}

// Refuses requires each statement to fail with error 1235.
func (c Conn) Refuses(statements ...string) {
	c.t.Helper()
	for _, statement := range statements {
		c.Fails(Unsupported, statement)
	}
}

// MySQL's numbers for errors.
const (
	NoEffect       = 1030
	Duplicate      = 1062
	TooLarge       = 1118
	UnknownOutcome = 1180
	Conflict       = 1213
	Unsupported    = 1235
)

// Number returns the number of a server's error, or 0.
func Number(err error) int {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return int(e.Number)
	}
	return 0
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(limit), "timed out waiting until %s", what)
	}
}

// Fill inserts a row for each n from 1 to count. Format is its values, with %[1]d for n.
func (c Conn) Fill(table string, count int, format string) {
	c.t.Helper()
	rows := make([]string, count)
	for i := range rows {
		rows[i] = fmt.Sprintf("("+format+")", i+1)
	}
	c.Run("INSERT INTO " + table + " VALUES " + strings.Join(rows, ","))
}
