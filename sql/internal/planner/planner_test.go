package planner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

func connect(t *testing.T) sqltest.Conn {
	addr, _ := servetest.Start(t)
	return sqltest.Dial(t, addr)
}

func TestStatisticsFollowTheDataUnasked(t *testing.T) {
	addr, db := servetest.Start(t)
	c := sqltest.Dial(t, addr)
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, a DECIMAL(6,2), b INT, KEY by_a (a), KEY by_b (b))")
	c.Fill("t", 2000, "%[1]d, 1, %[1]d")
	uses := func(c sqltest.Conn, index string) {
		sqltest.Eventually(t, "the plan uses "+index, func() bool {
			return strings.Contains(c.Ask("EXPLAIN FORMAT=TREE SELECT id FROM t WHERE a = 1 AND b = 1"), "using "+index)
		})
	}
	uses(c, "by_b")
	// The writes go through another frontend, so only the data can tell of them.
	sqltest.Dial(t, servetest.Serve(t, db)).Run("UPDATE t SET a = id, b = 1")
	uses(c, "by_a")

	c.Run("UPDATE t SET a = 1, b = id")
	c.Gives("d.t,analyze,status,OK;d.none,analyze,Error,Table 'd.none' doesn't exist;d.none,analyze,status,Operation failed", "ANALYZE TABLE t, none")
	c.Gives("1,SIMPLE,t,NULL,ref,by_a,by_b,by_b,NULL,NULL,1,NULL,Using where", "EXPLAIN SELECT id FROM t WHERE a = 1 AND b = 1")
	assert.Contains(t, c.Ask("EXPLAIN DELETE FROM t WHERE id = 5"), "const,PRIMARY,PRIMARY")
}

func TestBatchedLookupsGiveEveryRow(t *testing.T) {
	c := connect(t)
	c.Run("CREATE TABLE parent (id INT PRIMARY KEY)", "CREATE TABLE child (id INT PRIMARY KEY, parent INT, KEY (parent))")
	c.Fill("parent", 600, "%d")
	// The first parents have more children than a prefetched page holds, and the last have none.
	c.Run("INSERT INTO child SELECT id, IF(id <= 300, 1 + id % 3, id - 200) FROM parent", "BEGIN", "DELETE FROM child WHERE id = 301", "INSERT INTO child VALUES (0, 599)")
	ids := strings.ReplaceAll(c.Ask("SELECT id FROM parent"), ";", ",")
	for _, join := range []string{"JOIN", "LEFT JOIN"} {
		query := "SELECT p.id, c.id, g.id FROM parent p " + join + " child c %s ON c.parent = p.id " + join + " parent g ON g.id = c.id + 100 " +
			"WHERE p.id IN (" + ids + ") ORDER BY 1, 2"
		require.Contains(t, c.Ask("EXPLAIN FORMAT=TREE "+fmt.Sprintf(query, "")), "Index lookup on c using parent")
		c.Gives(c.Ask(fmt.Sprintf(query, "IGNORE INDEX (parent)")), fmt.Sprintf(query, ""))
	}
}

func TestTheWidestJoinStartsFromItsSelectiveTable(t *testing.T) {
	c := connect(t)
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, link INT, KEY (link))", "INSERT INTO t VALUES (1, 2), (2, 1)")
	query := "SELECT t60.id FROM t t0"
	for n := 1; n <= 60; n++ {
		query += fmt.Sprintf(" JOIN t t%d ON t%[1]d.id = t%d.link", n, n-1)
	}
	query += " WHERE t0.id = 2"
	assert.NotContains(t, c.Ask("EXPLAIN FORMAT=TREE "+query), "scan")
	c.Gives("2", query)
}

// Each query is run three times, so that the last is from the cache if its plan was kept.
func TestCachedPlansSeeEveryChange(t *testing.T) {
	c := connect(t)
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9), d DATE)", "INSERT INTO t VALUES (1, 'a', '2020-01-01'), (2, 'é', '2020-01-02'), (3, '3', NULL)")
	gives := func(want, query string, args ...any) {
		t.Helper()
		for range 3 {
			c.Gives(want, query, args...)
		}
	}
	const byID, byText, nested = "SELECT s FROM t WHERE id = ?", "SELECT id FROM t WHERE s = ? ORDER BY id",
		"WITH w AS (SELECT id FROM t WHERE id < ?) SELECT COUNT(*) FROM w, w v WHERE w.id IN (SELECT id FROM t WHERE id > ?) AND v.id > ALL (SELECT id FROM t WHERE id < ?)"
	for argument, want := range map[any]string{1: "a", 2: "é", "2": "é", 1.5: "", nil: "", uint64(1 << 63): ""} {
		gives(want, byID, argument)
	}
	for argument, want := range map[any]string{"A": "1", "e": "2", "É": "2", 0: "1;2", 3: "3"} {
		gives(want, byText, argument)
	}
	gives("9", nested, 4, 0, 0)
	gives("1", nested, 3, 1, 2)
	gives("1", "SELECT id FROM t WHERE d = ?", "2020-01-01")
	gives("", "SELECT id FROM t WHERE d = ?", "never")
	gives("1", "SELECT id FROM t ORDER BY id LIMIT ?", 1)
	gives("1;2", "SELECT id FROM t ORDER BY id LIMIT ?", 2)

	const all, ofVariable, ofSession = "SELECT * FROM t WHERE id = (SELECT MAX(id) FROM t)", "SELECT s FROM t WHERE id = @v", "SELECT s FROM t WHERE id = LAST_INSERT_ID()"
	gives("3,3,NULL", all)
	c.Run("DELETE FROM t WHERE id = 3")
	gives("2,é,2020-01-02", all)
	c.Run("ALTER TABLE t DROP d")
	gives("2,é", all)
	for id, want := range map[int]string{1: "a", 2: "é"} {
		c.Run(fmt.Sprintf("SELECT LAST_INSERT_ID(%d) INTO @v", id))
		gives(want, ofVariable)
		gives(want, ofSession)
	}
	gives("1;2", "SELECT id FROM t")
	c.Run("SET sql_select_limit = 1")
	gives("1", "SELECT id FROM t")
	c.Run("CREATE DATABASE other", "CREATE TABLE other.t (id INT)")
	gives("1", "SELECT id FROM t")
	c.Run("USE other")
	gives("", "SELECT id FROM t")
}

func TestViewsShowTheSyntaxThatTheParserLacks(t *testing.T) {
	c := connect(t)
	c.Run("CREATE TABLE t (n DECIMAL(3,1))", "INSERT INTO t VALUES (1), (2), (3.5)")
	for query, rows := range map[string]string{
		"SELECT n, SUM(n) OVER (ORDER BY n RANGE 1.5 PRECEDING) s FROM t WHERE n > any (SELECT n FROM t)": "2.0,2.0;3.5,5.5",
		"SELECT n, COUNT(*) s FROM t GROUP BY n WITH ROLLUP":                                              "NULL,3;1.0,1;2.0,1;3.5,1",
	} {
		c.Run("CREATE VIEW v AS "+query, "RENAME TABLE v TO w")
		assert.Contains(t, c.Ask("SHOW CREATE VIEW w"), query)
		c.Gives(rows, "SELECT * FROM w ORDER BY n")
		c.Run("DROP VIEW w")
	}
}

func TestQueriesThatMySQLGetsWrongAreRefused(t *testing.T) {
	c := connect(t)
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, n INT, s CHAR(5))", "INSERT INTO t VALUES (0, 1, 'a'), (1, NULL, 'á')")
	c.Run("CREATE TABLE u (big BIGINT UNSIGNED, tm TIME)")
	for _, statement := range []string{
		"WITH w AS (SELECT id FROM t EXCEPT SELECT 1) SELECT * FROM w a, w b",
		"SELECT * FROM (SELECT id FROM t EXCEPT SELECT n FROM t) d",
		"SELECT * FROM (SELECT n FROM t INTERSECT SELECT id FROM t) d",
		"SELECT x + 0 FROM (SELECT 0x41 AS x) d",
		"SELECT DATE((SELECT tm FROM u))",
		"SELECT (SELECT JSON_EXTRACT('true', '$') FROM t LIMIT 1) + 0",
		"SELECT big BETWEEN 1 AND 1e19 FROM u",
		"SELECT tm = SEC_TO_TIME(0.01) FROM u",
		"SELECT s FROM t INTERSECT SELECT s FROM t",
		"SELECT EXISTS (SELECT id FROM t WHERE id < 0 UNION ALL (SELECT DISTINCT s FROM t LIMIT 1 OFFSET 1))",
	} {
		c.Fails(sqltest.Unsupported, statement)
	}
	c.Fails(sqltest.Unsupported, "CREATE VIEW v AS SELECT id FROM t WHERE EXISTS (SELECT 1 FROM t LIMIT 1 OFFSET 5)")
	c.Gives("0", "SELECT id FROM t EXCEPT SELECT n FROM t")
	c.Gives("1", "SELECT * FROM (SELECT n FROM t WHERE id = 0 EXCEPT SELECT NULL) d")
	c.Gives("0", "SELECT EXISTS (SELECT 1 FROM t LIMIT 1 OFFSET 5)")
}

func TestSystemColumnsAreNamedInUpperCase(t *testing.T) {
	rows, err := connect(t).QueryContext(t.Context(), "SELECT table_name, (table_type), engine AS e FROM information_schema.tables")
	require.NoError(t, err)
	defer func() { require.NoError(t, rows.Close()) }()
	names, err := rows.Columns()
	require.NoError(t, err)
	require.NoError(t, rows.Err())
	assert.Equal(t, []string{"TABLE_NAME", "TABLE_TYPE", "e"}, names)
}
