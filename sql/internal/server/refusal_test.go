package server_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
	"github.com/shardd/shardd/sql/internal/supported"
)

func TestWhatIsUnsupportedSaysSo(t *testing.T) {
	c := newStore(t).connect()
	c.Run(makeTable, twoRows)
	before := c.Ask("SHOW CREATE TABLE t")
	for _, statement := range []string{
		"CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 0",
		"CREATE PROCEDURE p() SELECT 1",
		"CALL p()",
		"CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO DELETE FROM t",
		"CREATE ROLE r",
		"CREATE USER u@example",
		"CREATE USER u ACCOUNT LOCK",
		"CREATE USER u PASSWORD EXPIRE",
		"CREATE USER u REQUIRE SSL",
		"GRANT SELECT (v) ON t TO u",
		"GRANT ALL ON *.* TO root",
		"ALTER USER root IDENTIFIED BY 'x'",
		"CREATE TEMPORARY TABLE u (id INT)",
		"CREATE TABLE u (id INT) PARTITION BY HASH (id) PARTITIONS 2",
		"CREATE TABLE u (v TEXT, FULLTEXT (v))",
		"CREATE TABLE u (v POINT NOT NULL SRID 0, SPATIAL KEY (v))",
		"CREATE VIEW w AS SELECT * FROM t WHERE v > 0 WITH CHECK OPTION",
		"CREATE TABLE u (id INT) ENGINE=MyISAM",
		"CREATE TABLE u (id INT INVISIBLE, v INT)",
		"CREATE TABLE u (id INT ZEROFILL)",
		"CREATE TABLE u (n INT, at DATETIME AS (FROM_UNIXTIME(n)), KEY (at))",
		"SELECT * FROM information_schema.INNODB_TRX",
		"SET sql_mode = 'NO_BACKSLASH_ESCAPES'",
		"SET sql_auto_is_null = 1",
		"SET time_zone = 'Europe/Paris'",
		"SET NAMES gbk",
		"ANALYZE TABLE t DROP HISTOGRAM ON v",
		"SET GLOBAL max_connections = 1",
		"SET @@global.sql_mode = ''",
		"COMMIT AND CHAIN",
	} {
		_, err := c.Try(statement)
		assert.Equal(t, sqltest.Unsupported, sqltest.Number(err), "%s: %v", statement, err)
	}
	c.Gives("t", "SHOW TABLES")
	c.Gives(before, "SHOW CREATE TABLE t")
}

func TestErrorsHaveMySQLsNumbersAndStates(t *testing.T) {
	c := newStore(t).connect()
	c.Run(makeTable, twoRows)
	for statement, want := range map[string]string{
		"SELEC 1":                        "1064 (42000)",
		"SELECT * FROM u":                "1146 (42S02)",
		"SELECT w FROM t":                "1054 (42S22)",
		makeTable:                        "1050 (42S01)",
		"INSERT INTO t VALUES (3, 1e20)": "1264 (22003)",
		twoRows:                          "1062 (23000)",
		"INSERT INTO t VALUES (NULL, 1)": "1048 (23000)",
	} {
		_, err := c.Try(statement)
		assert.ErrorContains(t, err, want, statement)
	}
}

func TestPastALimitNothingIsWritten(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, k VARCHAR(700) COLLATE utf8mb4_0900_as_cs, v LONGTEXT, KEY (k))", "BEGIN", "INSERT INTO t VALUES (0, '', '')")
	c.Fails(sqltest.TooLarge, "INSERT INTO t VALUES (1, REPEAT('\ufdfa', 700), '')") // Each of these sorts as 18 letters.
	c.Fails(sqltest.TooLarge, "INSERT INTO t VALUES (1, '', REPEAT('v', 5000000))")
	c.Fails(sqltest.TooLarge, "INSERT INTO t WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 20) SELECT n, '', REPEAT('v', 4000000) FROM s")
	c.Run("COMMIT")
	c.Gives("0", "SELECT id FROM t")
	c.Gives("", "SELECT id FROM t WHERE k = REPEAT('k', 9000)")
}

func TestSQLCannotReachTheServersFiles(t *testing.T) {
	c, dir := newStore(t).connect(), t.TempDir()
	secret, out := filepath.Join(dir, "secret"), filepath.Join(dir, "out")
	require.NoError(t, os.WriteFile(secret, []byte("1\t2\n"), 0o600))
	c.Run(makeTable)
	for _, statement := range []string{
		"SELECT LOAD_FILE('" + secret + "')",
		"LOAD DATA INFILE '" + secret + "' INTO TABLE t",
		"SELECT 1 INTO OUTFILE '" + out + "'",
		"SELECT 1 UNION SELECT 2 INTO DUMPFILE '" + out + "'",
		"SELECT * FROM (SELECT 1 INTO OUTFILE '" + out + "') a",
		"SET GLOBAL secure_file_priv = ''",
	} {
		_, err := c.Try(statement)
		assert.Error(t, err, statement)
		_, unprepared := c.Try(`PREPARE p FROM "` + statement + `"`)
		_, err = c.Try("EXECUTE p")
		assert.Error(t, errors.Join(unprepared, err), "prepared: %s", statement)
	}
	require.NoFileExists(t, out)

	// The client's own files are its to send.
	mysql.RegisterReaderHandler("rows", func() io.Reader { return strings.NewReader("3\t30\n4\t40\n") })
	c.Run("LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE t")
	c.Gives("3,30;4,40", allRows)
}

func TestWhatIsListedIsAnswered(t *testing.T) {
	c, err := sqltest.Connect(t, "root@tcp("+newStore(t).frontend()+")/")
	require.NoError(t, err)
	for _, s := range supported.Statements {
		if s.Example != "" {
			c.Run(s.Example)
		}
	}
	for _, table := range supported.SystemTables {
		c.Run("SELECT * FROM information_schema." + table)
	}
}
