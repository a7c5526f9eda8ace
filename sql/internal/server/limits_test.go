package server_test

import (
	"io"
	"strings"
	"testing"

	"github.com/dolthub/vitess/go/mysql"
	driver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/server"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

const outOfMemory = 1038

// smallFrontend starts one whose statements and transactions share 8 MiB.
func (s store) smallFrontend() string {
	l, err := server.Listen(server.Config{Listen: "127.0.0.1:0", Memory: 16 << 20})
	require.NoError(s.t, err)
	running, err := l.Serve(s.dial())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, running.Close()) })
	return l.Addr().String()
}

func TestAStatementOfMillionsOfTermsEndsAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends 18 MB twice")
	}
	c := sqltest.Dial(t, newStore(t).smallFrontend())
	terms := strings.Repeat("+1", 9_000_000) // They fill more than one packet.
	c.Fails(outOfMemory, "SELECT 1"+terms)
	c.Fails(outOfMemory, "SELECT ?"+terms, 1)
	c.Gives("2", "SELECT ? + 1", 1)
}

func TestPreparedStatementsAreReadLikeOthers(t *testing.T) {
	c := newStore(t).connect()
	c.Gives("bc", "SELECT SUBSTRING(? FROM 2)", "abc")
	c.Fails(1064, "SELEC ?", 1)
	c.Fails(sqltest.Unsupported, "HANDLER t READ NEXT LIMIT ?", 1)
}

func TestPipelinedStatementsArePreparedInOrder(t *testing.T) {
	c := dialRaw(t, newStore(t).frontend(), utf8mb4)
	const one, two = "\x09\x00\x00\x00\x16SELECT ?", "\x0c\x00\x00\x00\x16SELECT ?, ?"
	_, err := io.WriteString(c, one+two)
	require.NoError(t, err)
	for parameters := 1; parameters <= 2; parameters++ {
		require.EqualValues(t, mysql.OKPacket, c.read()[0])
		require.Len(t, c.section(), parameters)
		c.section()
	}
}

// lineReader gives one line at each read, so that the driver sends a packet for each.
type lineReader struct {
	line string
	left int
}

func (r *lineReader) Read(data []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	r.left--
	return copy(data, r.line), nil
}

func TestAnUploadIsNeverTakenForACommand(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (s TEXT)")
	driver.RegisterReaderHandler("lines", func() io.Reader { return &lineReader{"\x16SELECT 1\n", 600} })
	c.Run("LOAD DATA LOCAL INFILE 'Reader::lines' INTO TABLE t")
	c.Gives("600", "SELECT COUNT(*) FROM t WHERE s = ?", "\x16SELECT 1")
}

func TestTransactionsWriteWithinTheBudget(t *testing.T) {
	addr := newStore(t).smallFrontend()
	first, second := sqltest.Dial(t, addr), sqltest.Dial(t, addr)
	first.Run("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v LONGTEXT)")
	const threeMiB = "INSERT INTO t (v) VALUES (REPEAT('v', 3 << 20))"
	first.Run("BEGIN", threeMiB, "SAVEPOINT p", threeMiB)
	first.Fails(outOfMemory, threeMiB)
	second.Fails(outOfMemory, threeMiB)
	second.Run("INSERT INTO t (v) VALUES ('small')")
	first.Run("ROLLBACK TO p")
	second.Run(threeMiB)
	first.Run("COMMIT", "BEGIN", threeMiB, threeMiB, "ROLLBACK", "BEGIN", threeMiB, threeMiB, "ROLLBACK")
	second.Gives("3", "SELECT COUNT(*) FROM t")
}

func TestSyntaxThatTheParserLacksIsNoSyntaxError(t *testing.T) {
	c := newStore(t).connect()
	c.Run(makeTable)
	for statement := range strings.Lines(gapsInTheParser) {
		_, err := c.Try(statement)
		assert.Contains(t, []int{0, sqltest.Unsupported}, sqltest.Number(err), "%s: %v", statement, err)
	}
	for _, statement := range []string{
		"SELECT FROM t", "SELECT 'WITH ROLLUP' FROM", "SELECT /* FOR SHARE */ FROM t", "SELECT `a :=` FROM; DO 1", "DELETE FROM t WHERE", "ALTER TABLE t ADD",
	} {
		c.Fails(1064, statement)
	}
}

// gapsInTheParser has a valid statement of MySQL on each line.
const gapsInTheParser = `DO 1
HANDLER t OPEN
OPTIMIZE TABLE t
REPAIR TABLE t
CHECKSUM TABLE t
XA START 'a'
RESET BINARY LOGS AND GTIDS
LOCK INSTANCE FOR BACKUP
FLUSH TABLES t FOR EXPORT
CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1
CREATE DEFINER=root@localhost FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1
DROP FUNCTION IF EXISTS f
ALTER VIEW w AS SELECT 1
SET ROLE ALL
SET PASSWORD FOR u = 'a'
ALTER USER u ACCOUNT LOCK
ALTER USER u PASSWORD EXPIRE
ALTER USER u REQUIRE SSL
SHOW CREATE USER u
SHOW ENGINE INNODB STATUS
SHOW OPEN TABLES
SHOW CREATE FUNCTION f
DESCRIBE t v
DESC t 'v%'
EXPLAIN FORMAT=JSON SELECT 1
EXPLAIN FOR CONNECTION 1
SELECT v FROM t GROUP BY v WITH ROLLUP
SELECT * FROM t WHERE v > ANY (SELECT 1)
SELECT * FROM t WHERE v > ALL (SELECT 1)
SELECT @a := 1
SET @a := 1
SELECT 1 MEMBER OF ('[1]')
SELECT 'a' SOUNDS LIKE 'b'
SELECT JSON_VALUE('{}', '$.a' RETURNING SIGNED)
SELECT JSON_VALUE('{}', '$.a' DEFAULT '1' ON EMPTY)
SELECT {d '2020-01-01'}
SELECT * FROM { OJ t LEFT JOIN t u ON 1 }
SELECT ROW(1,2) = ROW(1,2)
SELECT * FROM t USE INDEX FOR JOIN (PRIMARY)
SELECT * FROM t USE INDEX ()
SELECT * FROM t FORCE KEY (PRIMARY)
SELECT * FROM t USE INDEX (PRIMARY) IGNORE INDEX (PRIMARY)
SELECT LAG(v) RESPECT NULLS OVER () FROM t
SELECT SUM(v) OVER (ORDER BY v RANGE 1.5 PRECEDING) FROM t
SELECT GROUPING(v) FROM t GROUP BY v WITH ROLLUP
((SELECT 1))
(SELECT 1) LIMIT 1
INSERT INTO t SET id=6 AS n ON DUPLICATE KEY UPDATE v=n.v
UPDATE t SET v := 1
DELETE IGNORE FROM t
CREATE TABLE a3 (a INT SERIAL DEFAULT VALUE)
CREATE TABLE a4 (a INT COLUMN_FORMAT FIXED STORAGE DISK)
CREATE TABLE a5 (a INT VISIBLE)
CREATE TABLE a6 (a JSON, INDEX ((CAST(a AS UNSIGNED ARRAY))))
CREATE TABLE b1 (a INT, FOREIGN KEY (a) REFERENCES t (id) MATCH SIMPLE)
CREATE TABLE b2 (a CHAR(3) ASCII, b CHAR(3) UNICODE, c CHAR(3) BYTE)
CREATE TABLE b3 (a TEXT, FULLTEXT (a) WITH PARSER ngram)
CREATE TABLE b4 (a INT) IGNORE AS SELECT 1 a
ALTER TABLE t ORDER BY v
START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT`
