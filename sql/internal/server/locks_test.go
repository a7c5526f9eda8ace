package server_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqltest"
	"github.com/shardd/shardd/sql/internal/txn"
)

var levels = []string{"SERIALIZABLE", "REPEATABLE READ", "READ COMMITTED"}

func setLevel(level string, conns ...sqltest.Conn) {
	for _, c := range conns {
		c.Run("SET SESSION TRANSACTION ISOLATION LEVEL " + level)
	}
}

// blocked starts a statement, and returns once it waits for a lock. The function that it
// returns gives the statement's rows, or else the number of its error.
func (s store) blocked(c sqltest.Conn, statement string) (outcome func() string) {
	s.t.Helper()
	waits := func() uint64 {
		report, err := s.db.Locks(s.t.Context())
		require.NoError(s.t, err)
		return report.Waits
	}
	before, done := waits(), make(chan string, 1)
	go func() {
		rows, err := c.Try(statement)
		if err != nil {
			rows = fmt.Sprint("error ", sqltest.Number(err))
		}
		done <- rows
	}()
	sqltest.Eventually(s.t, statement+" waits", func() bool { return waits() > before || len(done) > 0 })
	require.Greater(s.t, waits(), before, "%s did not wait", statement)
	return func() string { return <-done }
}

func (s store) tablePrefix(name string) []byte {
	c, err := txn.NewStore(s.db).Present().Catalog(s.t.Context())
	require.NoError(s.t, err)
	return catalog.Space{Table: c.Find(catalog.NameOf("d", name)).Table.ID}.Prefix()
}

func TestTheSecondOfTwoWritersWaitsAndActsOnCurrentRows(t *testing.T) {
	s := newStore(t)
	a, b := s.connect(), s.connect()
	a.Run(makeTable, "CREATE TABLE u (id INT PRIMARY KEY, v INT UNIQUE)", "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id))")
	for _, level := range levels {
		setLevel(level, a, b)
		for _, c := range []struct{ first, second, outcome, rows string }{
			{"UPDATE t SET v = v + 1 WHERE id = 1", "UPDATE t SET v = v + 2 WHERE id = 1", "", "1,13;2,20"},
			{"UPDATE t SET v = v + 1", "UPDATE t SET v = v * 2 WHERE v < 15", "", "1,22;2,21"},
			{"UPDATE t SET v = 30 WHERE id = 1", "DELETE FROM t WHERE v = 10", "", "1,30;2,20"},
			{"DELETE FROM t WHERE id = 1", "SELECT id FROM t ORDER BY id LIMIT 1 FOR UPDATE", "2", "2,20"},
			{"UPDATE t SET v = 11 WHERE id = 1", "SELECT v FROM t WHERE id = 1 FOR SHARE", "11", "1,11;2,20"},
			{"SELECT v FROM t WHERE id = 1 LOCK IN SHARE MODE", "DELETE FROM t", "", ""},
			{"INSERT INTO t VALUES (3, 30)", "INSERT INTO t VALUES (3, 0) ON DUPLICATE KEY UPDATE v = v + 1", "", "1,10;2,20;3,31"},
			{"INSERT INTO u VALUES (2, 2)", "INSERT INTO u VALUES (3, 2)", "error 1062", "1,10;2,20"},
			{"DELETE FROM u WHERE v = 1", "INSERT INTO u VALUES (3, 1)", "", "1,10;2,20"},
			{"DELETE FROM t WHERE id = 1", "INSERT INTO child VALUES (1)", "error 1452", "2,20"},
			{"INSERT INTO child VALUES (1)", "DELETE FROM t WHERE id = 1", "error 1451", "1,10;2,20"},
		} {
			a.Run("DELETE FROM child", "DELETE FROM t", "DELETE FROM u", twoRows, "INSERT INTO u VALUES (1, 1)", "BEGIN", c.first)
			b.Run("BEGIN")
			outcome := s.blocked(b, c.second)
			a.Run("COMMIT")
			require.Equal(t, c.outcome, outcome(), "%s: %s", level, c.second)
			b.Run("COMMIT")
			b.Gives(c.rows, allRows)
		}
	}
}

func TestEightClientsUpdateOneRowThroughSplitsWithNoError(t *testing.T) {
	s := newStore(t)
	addrs := []string{s.frontend(), s.frontend()}
	c := sqltest.Dial(t, addrs[0])
	c.Run(makeTable, twoRows)
	var clients sync.WaitGroup
	for n := range 8 {
		c := sqltest.Dial(t, addrs[n%2])
		setLevel(levels[n%3], c)
		clients.Go(func() {
			for range 15 {
				for _, statement := range []string{"BEGIN", "SELECT v INTO @v FROM t WHERE id = 1 FOR UPDATE", "UPDATE t SET v = @v + 1 WHERE id = 1", "COMMIT"} {
					_, err := c.Try(statement)
					assert.NoError(t, err, statement)
				}
			}
		})
	}
	prefix := s.tablePrefix("t")
	for _, cut := range [][]byte{prefix, append(prefix[:len(prefix):len(prefix)], 0xff)} {
		seen := c.Ask(allRows)
		sqltest.Eventually(t, "more is written", func() bool { return c.Ask(allRows) != seen || seen == "1,130;2,20" || t.Failed() })
		require.NoError(t, s.db.Split(t.Context(), cut))
	}
	clients.Wait()
	c.Gives("1,130;2,20", allRows)
}

func TestNoWaitSkipLockedTimeoutsAndDeadlocks(t *testing.T) {
	s := newStore(t)
	a, b := s.connect(), s.connect()
	a.Run(makeTable, twoRows, "INSERT INTO t VALUES (3, 20), (4, 20)")
	for _, next := range []string{"WHERE v = 20", "WHERE v + 0 = 20 ORDER BY id"} {
		take := "SELECT id FROM t " + next + " LIMIT 1 FOR UPDATE SKIP LOCKED"
		a.Run("BEGIN")
		b.Run("BEGIN")
		a.Gives("2", take)
		b.Gives("3", take)
		a.Gives("2;4", "SELECT id FROM t WHERE id > 1 FOR SHARE OF t SKIP LOCKED")
		b.Fails(3572, "SELECT v FROM t WHERE id = 2 FOR UPDATE NOWAIT")
		a.Run("COMMIT")
		b.Run("COMMIT")
	}

	a.Run("BEGIN", "UPDATE t SET v = 1 WHERE id = 1")
	b.Run("SET innodb_lock_wait_timeout = 1", "BEGIN", "UPDATE t SET v = 2 WHERE id = 2")
	b.Fails(1205, "UPDATE t SET v = 2 WHERE id = 1")
	b.Run("SET innodb_lock_wait_timeout = DEFAULT")
	first := s.blocked(a, "UPDATE t SET v = 1 WHERE id = 2") // so b has kept its lock
	second := s.blocked(b, "UPDATE t SET v = 2 WHERE id = 1")
	require.Equal(t, []string{"", "error 1213"}, []string{first(), second()})
	a.Run("COMMIT")
	b.Gives("1;1", "SELECT v FROM t WHERE id < 3")
}

func TestIsolationLevels(t *testing.T) {
	s := newStore(t)
	c, other := s.connect(), s.connect()
	c.Run(makeTable, twoRows)
	c.Gives("SERIALIZABLE", "SELECT @@transaction_isolation")
	for _, level := range []struct{ name, second, last string }{
		{"REPEATABLE READ", "1,10;2,20", "1,12;2,20"},
		{"READ COMMITTED", "1,11;2,21", "1,12;2,21"},
	} {
		c.Run("UPDATE t SET v = id * 10", "SET TRANSACTION ISOLATION LEVEL "+level.name, "BEGIN")
		c.Gives("1,10;2,20", allRows)
		other.Run("UPDATE t SET v = v + 1")
		c.Gives(level.second, allRows)
		c.Run("UPDATE t SET v = v + 1 WHERE id = 1")
		c.Gives(level.last, allRows)
		c.Gives(level.last, "SELECT * FROM t FORCE INDEX (v) WHERE v > 0")
		c.Run("COMMIT")
	}

	// Those choices were for one transaction each, and write skew is a conflict again.
	c.Run("BEGIN", "SELECT v FROM t WHERE id = 2", "UPDATE t SET v = 0 WHERE id = 1")
	other.Run("UPDATE t SET v = 0 WHERE id = 2")
	c.Fails(sqltest.Conflict, "COMMIT")

	// The snapshot is taken by the first plain read, unless it is asked for.
	setLevel("REPEATABLE READ", c)
	c.Run("BEGIN", "SELECT v FROM t WHERE id = 1 FOR UPDATE")
	other.Run("UPDATE t SET v = 5 WHERE id = 2")
	c.Gives("5", "SELECT v FROM t WHERE id = 2")
	c.Run("START TRANSACTION WITH CONSISTENT SNAPSHOT")
	other.Run("UPDATE t SET v = 6 WHERE id = 2", "INSERT INTO t VALUES (3, 30)")
	c.Gives("1,12;2,5", allRows)
	c.Run("DELETE FROM t WHERE id = 2", "UPDATE t SET id = 4 WHERE v = 30")
	c.Gives("1,12;4,30", "SELECT * FROM t FORCE INDEX (v) WHERE v > 0")
	c.Run("COMMIT", "SET TRANSACTION READ ONLY")
	c.Fails(1792, "DELETE FROM t")
	c.Run("DELETE FROM t")
}

func TestLockTablesExcludes(t *testing.T) {
	s := newStore(t)
	a, b := s.connect(), s.connect()
	a.Run(makeTable, "LOCK TABLES t WRITE", "ALTER TABLE t DISABLE KEYS", "INSERT INTO t VALUES (1, 0)", "CREATE INDEX again ON t (v, id)")
	locked := s.blocked(b, "LOCK TABLES t WRITE")
	increment := []string{"SET @v = (SELECT v FROM t)", "UPDATE t SET v = @v + 1", "UNLOCK TABLES"}
	a.Run(increment...)
	require.Empty(t, locked())
	b.Run(increment...)
	a.Gives("1,2", allRows)

	a.Run("LOCK TABLES t READ")
	b.Run("LOCK TABLES t READ", "UNLOCK TABLES")
	a.Fails(1099, "DELETE FROM t")
	inserted := s.blocked(b, "INSERT INTO t VALUES (2, 0)")
	a.Gives("1,2", allRows)
	require.NoError(t, a.Close())
	require.Empty(t, inserted())
	b.Fails(1146, "LOCK TABLES u WRITE")
}

func TestNamedLocksAcrossFrontends(t *testing.T) {
	s := newStore(t)
	a, b := s.connect(), s.connect()
	a.Gives("1,1,1", "SELECT GET_LOCK('m', 0), GET_LOCK('M', 0), IS_USED_LOCK('m') = CONNECTION_ID()")
	b.Gives("0,0,0,0,NULL,1", "SELECT GET_LOCK('m', 0), GET_LOCK('m', 0.01), IS_FREE_LOCK('m'), RELEASE_LOCK('m'), RELEASE_LOCK('n'), GET_LOCK('n', 0)")
	got := s.blocked(b, "SELECT GET_LOCK('m', -1)")
	a.Fails(3058, "SELECT GET_LOCK('n', 60)")
	a.Run("BEGIN", "ROLLBACK")
	a.Gives("1,0", "SELECT RELEASE_LOCK('m'), IS_FREE_LOCK('m')")
	require.NoError(t, a.Close())
	require.Equal(t, "1", got())
	b.Gives("2,1,NULL", "SELECT RELEASE_ALL_LOCKS(), IS_FREE_LOCK('m'), IS_USED_LOCK('n')")
	b.Fails(3057, "SELECT GET_LOCK('', 0)")
	b.Fails(4163, "SELECT GET_LOCK(REPEAT('x', 65), 0)")
}

func TestASchemaChangeDisturbsOnlyTheUsersOfItsTables(t *testing.T) {
	s := newStore(t)
	c, other := s.connect(), s.connect()
	c.Run(makeTable, twoRows)
	for _, level := range levels {
		setLevel(level, c)
		c.Run("BEGIN", allRows, "UPDATE t SET v = v + 1")
		other.Run("CREATE TABLE u (id INT)", "ALTER TABLE u ADD v INT")
		c.Run("UPDATE t SET v = v + 1", "COMMIT")

		// A change waits for the table's writers, and they go on.
		c.Run("BEGIN", "INSERT INTO u VALUES (1, 1)")
		altered := s.blocked(other, "ALTER TABLE u MODIFY v BIGINT")
		c.Run("INSERT INTO u VALUES (2, 2)", "COMMIT")
		require.Empty(t, altered())
		c.Gives("1,1;2,2", "SELECT * FROM u ORDER BY id")

		// A transaction that first writes after a change keeps the new constraint.
		c.Run("BEGIN", "DELETE FROM u")
		other.Run("CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id))", "INSERT INTO child VALUES (1)")
		c.Fails(1451, "DELETE FROM t")
		c.Run("COMMIT", "DROP TABLE u, child")
	}
}

func TestAnAutocommitInsertUnlessPresentAddsOneRow(t *testing.T) {
	s := newStore(t)
	holder, a, b := s.connect(), s.connect(), s.connect()
	holder.Run(makeTable)
	for _, level := range levels[:2] {
		setLevel(level, a, b)
		holder.Run("DELETE FROM t", "BEGIN", "INSERT INTO t VALUES (8, 0), (9, 0)")
		first := s.blocked(a, "INSERT INTO t SELECT 8, 7 FROM dual WHERE NOT EXISTS (SELECT * FROM t WHERE v = 7)")
		second := s.blocked(b, "INSERT INTO t SELECT 9, 7 FROM dual WHERE NOT EXISTS (SELECT * FROM t WHERE v = 7)")
		holder.Run("ROLLBACK")
		require.Empty(t, first()+second(), level)
		holder.Gives("1", "SELECT COUNT(*) FROM t WHERE v = 7")
	}
}
