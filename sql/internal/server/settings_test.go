package server_test

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

// endless has far too many rows to finish, given a table t with a thousand.
const endless = "SELECT COUNT(*) FROM t a, t b, t c, t d WHERE a.v + b.v + c.v + d.v < 0"

func TestASetIsCheckedAsAWhole(t *testing.T) {
	c := newStore(t).connect()
	c.Fails(1231, "SET @v = 1, autocommit = 0, sql_mode = 'NONSENSE'")
	c.Fails(1232, "SET wait_timeout = 'long'")
	c.Fails(1238, "SET version = '1'")
	c.Fails(1298, "SET time_zone = '+15:00'")
	c.Gives("NULL,1", "SELECT @v, @@autocommit")
	c.Run("SET sql_mode = 'traditional', time_zone = '-1:30', sql_auto_is_null = OFF, @old = @@foreign_key_checks, foreign_key_checks = OFF")
	c.Gives("STRICT_TRANS_TABLES,STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,TRADITIONAL,NO_ENGINE_SUBSTITUTION,-01:30",
		"SELECT @@sql_mode, @@time_zone")
	c.Run("SET foreign_key_checks = @old")
	c.Gives("foreign_key_checks,ON", "SHOW VARIABLES LIKE 'foreign\\_key%'")
}

func TestAutoIncrementFollowsItsSettings(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)", "SET auto_increment_increment = 10, auto_increment_offset = 3",
		"INSERT INTO t VALUES (), ()", "INSERT INTO t VALUES (44), (NULL)")
	c.Gives("3;13;44;53", "SELECT id FROM t")
}

func TestSafeUpdatesNeedAKeyOrALimit(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", twoRows, "SET sql_safe_updates = 1", "UPDATE t SET v = 0 WHERE id = 1", "DELETE FROM t WHERE v = 7 LIMIT 1")
	c.Fails(1175, "UPDATE t SET v = 0")
	c.Fails(1175, "DELETE FROM t WHERE v = 0")
}

func TestARunawayStatementEndsAlone(t *testing.T) {
	addr := newStore(t).frontend()
	c, other := sqltest.Dial(t, addr), sqltest.Dial(t, addr)
	c.Run(makeTable)
	c.Fill("t", 1000, "%[1]d, %[1]d")
	c.Run("BEGIN", "DELETE FROM t WHERE id = 1", "SET max_execution_time = 20")
	c.Fails(3024, endless)
	c.Run("SET max_execution_time = DEFAULT")
	c.Fails(3024, strings.Replace(endless, "SELECT", "SELECT /*+ MAX_EXECUTION_TIME(20) */", 1))

	running := func() string {
		return other.Ask("SELECT ID FROM information_schema.PROCESSLIST WHERE INFO = ?", endless)
	}
	ended := make(chan error)
	go func() {
		_, err := c.Try(endless)
		ended <- err
	}()
	sqltest.Eventually(t, "the statement runs", func() bool { return running() != "" })
	other.Run("KILL QUERY " + running())
	require.Equal(t, 1317, sqltest.Number(<-ended))
	c.Run("COMMIT")
	other.Gives("999", "SELECT COUNT(*) FROM t")
	other.Fails(1094, "KILL 99999")

	gone := dialRaw(t, addr, utf8mb4)
	gone.flagsAfter(mysql.ComInitDB, "d")
	gone.write(0, append([]byte{mysql.ComQuery}, endless...))
	sqltest.Eventually(t, "the statement runs", func() bool { return running() != "" })
	require.NoError(t, gone.Conn.(*net.TCPConn).CloseWrite())
	sqltest.Eventually(t, "the statement of a client that has hung up ends", func() bool { return running() == "" })
}

func TestAnIdleConnectionTimesOut(t *testing.T) {
	c := dialRaw(t, newStore(t).frontend(), utf8mb4)
	c.flagsAfter(mysql.ComQuery, "SET wait_timeout = 1")
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}

func TestViewsCannotNameEachOther(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE VIEW a AS SELECT 1 AS n", "CREATE VIEW b AS SELECT n FROM a")
	c.Fails(1462, "CREATE OR REPLACE VIEW a AS SELECT n FROM b")
	c.Run("CREATE VIEW c AS SELECT n FROM b", "DROP VIEW a", "RENAME TABLE c TO a")
	c.Fails(1462, "SELECT * FROM a")
	c.Gives("a;b", "SHOW TABLES")
}

func TestWarningsLastUntilTheNextStatement(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (n TINYINT PRIMARY KEY)", "INSERT IGNORE INTO t VALUES (300), (127)")
	c.Gives("Warning,1264,Out of range value for column 'n' at row 1;Warning,1062,Duplicate entry '127' for key 't.PRIMARY'", "SHOW WARNINGS")
	c.Gives("2", "SHOW COUNT(*) WARNINGS")
	c.Fails(1146, "DELETE FROM u")
	c.Gives("Error,1146,Table 'd.u' doesn't exist", "SHOW ERRORS")
	c.Run("DELETE FROM t")
	c.Gives("", "SHOW WARNINGS")
}
