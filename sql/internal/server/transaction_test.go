package server_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqltest"
	"github.com/shardd/shardd/sql/internal/txn"
)

const (
	makeTable = "CREATE TABLE t (id INT PRIMARY KEY, v INT, KEY (v))"
	twoRows   = "INSERT INTO t VALUES (1, 10), (2, 20)"
	allRows   = "SELECT * FROM t"
)

func TestTheSecondOfTwoEntangledTransactionsFails(t *testing.T) {
	s := newStore(t)
	a, b := s.connect(), s.connect()
	a.Run(makeTable)
	for _, pair := range [][2][]string{
		{{"SELECT v FROM t WHERE id = 2", "DELETE FROM t WHERE id = 1"}, {"SELECT v FROM t WHERE id = 1", "DELETE FROM t WHERE id = 2"}},
		{{"INSERT INTO t VALUES (3, 30)"}, {"SELECT COUNT(*) FROM t WHERE v > 25", "INSERT INTO t VALUES (4, 0)"}},
	} {
		a.Run("DELETE FROM t", twoRows, "BEGIN")
		b.Run("BEGIN")
		a.Run(pair[0]...)
		b.Run(pair[1]...)
		a.Run("COMMIT")
		want := a.Ask(allRows)
		b.Fails(sqltest.Conflict, "COMMIT")
		b.Gives(want, allRows)
	}
}

func TestSavepointsAndFailedStatementsRollBack(t *testing.T) {
	s := newStore(t)
	c, other := s.connect(), s.connect()
	c.Run(makeTable, "BEGIN", twoRows, "SAVEPOINT a", "UPDATE t SET v = 0", "SAVEPOINT b", "DELETE FROM t", "ROLLBACK TO a")
	c.Fails(1305, "ROLLBACK TO b")
	c.Fails(sqltest.Duplicate, "INSERT INTO t VALUES (3, 30), (1, 0)")
	c.Fails(sqltest.Duplicate, "UPDATE t SET id = 5")
	c.Gives("1,10;2,20", allRows)
	other.Gives("", allRows)
	c.Run("COMMIT", "BEGIN", "DELETE FROM t", "ROLLBACK", "BEGIN", "DELETE FROM t")
	require.NoError(t, c.Close())
	other.Gives("1,10;2,20", allRows)
}

func TestATransactionReadsAsOfItsFirstUseOfRows(t *testing.T) {
	s := newStore(t)
	c, other := s.connect(), s.connect()
	c.Run(makeTable, "SET autocommit = 0", "SET NAMES utf8mb4", "SELECT 1", "SHOW TABLES")
	other.Run(twoRows)
	c.Gives("1,10;2,20", allRows)
	other.Run("TRUNCATE t")
	c.Gives("1,10;2,20", allRows)
	c.Run("ROLLBACK", "INSERT INTO t VALUES (3, 30)")
	other.Gives("", allRows)
	c.Run("SET autocommit = 1", "START TRANSACTION READ ONLY")
	other.Run(twoRows)
	c.Fails(1792, "DELETE FROM t")
	c.Gives("3,30", allRows)
}

func TestAutocommitStatementsNeverConflict(t *testing.T) {
	s := newStore(t)
	addrs := []string{s.frontend(), s.frontend()}
	c := sqltest.Dial(t, addrs[0])
	c.Run(makeTable, twoRows, "CREATE TABLE log (id INT AUTO_INCREMENT PRIMARY KEY)")
	var clients sync.WaitGroup
	for n := range 6 {
		c := sqltest.Dial(t, addrs[n%2])
		clients.Go(func() {
			for range 10 {
				_, err := c.Try("UPDATE t SET v = v + ?", 1)
				assert.NoError(t, err)
				_, err = c.Try("INSERT INTO log VALUES ()")
				assert.NoError(t, err)
			}
		})
	}
	clients.Wait()
	c.Gives("1,70;2,80", allRows)
	c.Gives("60,60", "SELECT COUNT(*), MAX(id) FROM log")
}

func TestAStatementThatRunsAgainStartsAfresh(t *testing.T) {
	s := newStore(t)
	c, network := s.connectTapped()
	other := s.connect()
	c.Run(makeTable, twoRows, "CREATE TABLE step (v INT)", "INSERT INTO step VALUES (0)", "SET @n = 0", "SELECT LAST_INSERT_ID(5)")
	network.beforeWrite(func() {
		_, err := other.Try("UPDATE step SET v = 90")
		assert.NoError(t, err)
	})
	c.Run("UPDATE t SET v = v + (SELECT v FROM step) + LAST_INSERT_ID(LAST_INSERT_ID() + 1) + (COLLATION(_utf8mb4'a' COLLATE utf8mb4_general_ci) LIKE '%general%') WHERE id = 1")
	c.Gives("107", "SELECT v FROM t WHERE id = 1")

	// A query runs again if its frontend's catalog turns out to be old.
	c.Run("UPDATE t SET v = 0")
	other.Run("CREATE TABLE u (id INT)")
	c.Gives("2", "SELECT ROW_COUNT() FROM t WHERE id = 1")
	other.Run("DROP TABLE u")
	c.Run("SELECT @n + 1 INTO @n FROM t WHERE id = 1")
	c.Gives("1", "SELECT @n")
}

func TestACommitWithNoAnswerIsNotAConflict(t *testing.T) {
	s := newStore(t)
	other := s.connect()
	other.Run(makeTable, twoRows)
	for _, steps := range [][]string{{"UPDATE t SET v = v + 1"}, {"BEGIN", "UPDATE t SET v = v + 1", "COMMIT"}} {
		c, network := s.connectTapped()
		last := len(steps) - 1
		other.Run("UPDATE t SET v = 0")
		c.Run(steps[:last]...)
		network.set(func(r api.Request) bool { return r.Op != api.OpWrite })
		c.Fails(sqltest.UnknownOutcome, steps[last])
		sqltest.Eventually(t, "it has taken effect", func() bool { return other.Ask(allRows) == "1,1;2,1" })
	}
}

func TestRoundTrips(t *testing.T) {
	c, network := newStore(t).connectTapped()
	c.Run(makeTable, twoRows, allRows)
	prepared, err := c.PrepareContext(t.Context(), "SELECT v FROM t WHERE id = ?")
	require.NoError(t, err)
	var requests atomic.Int64
	network.set(func(api.Request) bool { requests.Add(1); return true })
	// The router and the garbage collector make a few calls of their own, so the least count is the statement's.
	cost := func(f func()) int64 {
		least := int64(1 << 62)
		for range 10 {
			before := requests.Load()
			f()
			least = min(least, requests.Load()-before)
		}
		return least
	}
	require.EqualValues(t, 2, cost(func() { c.Gives("20", "SELECT v FROM t WHERE id = 2") }))
	require.EqualValues(t, 3, cost(func() { c.Gives("", "SELECT v FROM t WHERE id = 3") }))
	require.EqualValues(t, 2, cost(func() { require.NoError(t, prepared.QueryRow(1).Scan(new(int))) }))
	require.EqualValues(t, 0, cost(func() { c.Run("BEGIN", "COMMIT") }))
	require.NoError(t, prepared.Close())

	next := 0
	insert := func(rows int) func() {
		return func() { next += 1000; c.Fill("t", rows, fmt.Sprint(next, " + %[1]d, 0")) }
	}
	require.Equal(t, cost(insert(1)), cost(insert(200)), "an insert's reads must be made together")
}

func TestLongResultsAreWhole(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
	c.Fill("t", 1500, "%[1]d, REPEAT(LPAD(%[1]d, 4, '0'), 500)")
	var want []string
	for id := 1; id <= 1500; id++ {
		want = append(want, strings.Repeat(fmt.Sprintf("%04d", id), 500))
	}
	for _, before := range []string{"COMMIT", "BEGIN"} {
		c.Run(before)
		require.True(t, c.Ask("SELECT v FROM t") == strings.Join(want, ";"), "after %s", before)
		require.True(t, c.Ask("SELECT v FROM t WHERE id > ?", 0) == strings.Join(want, ";"), "prepared, after %s", before)
	}
}

func TestNoQueryShowsALaterCommitWithoutAnEarlier(t *testing.T) {
	s := newStore(t)
	reader, writer := s.connect(), s.connect()
	writer.Run("CREATE TABLE a (id INT PRIMARY KEY, v INT)", "CREATE TABLE b (id INT PRIMARY KEY, v INT)")
	c, err := txn.NewStore(s.db).Present().Catalog(t.Context())
	require.NoError(t, err)
	for _, table := range c.Tables() {
		require.NoError(t, s.db.Split(t.Context(), catalog.Space{Table: table.ID}.Prefix()))
	}
	writer.Run("INSERT INTO a VALUES (1, 0)", "INSERT INTO b VALUES (1, 0)")
	for n := range 20 {
		setLevel(levels[n%2], reader)
		reader.Run("BEGIN")
		earlier := reader.Ask("SELECT v FROM a")
		writer.Run("UPDATE a SET v = v + 1", "UPDATE b SET v = v + 1")
		reader.Gives(earlier, "SELECT v FROM b")
		reader.Run("ROLLBACK")
	}
}

func TestPreparedWritesTakeEachExecutionsValues(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT)", "PREPARE u FROM 'UPDATE t SET v = ? WHERE id = ?'", "PREPARE d FROM 'DELETE FROM t WHERE v = ? OR id = ?'")
	c.Fill("t", 9, "%[1]d, 0")
	for _, run := range []struct {
		statement string
		a, b      any
	}{{"u", 10, 1}, {"u", 20, 2}, {"u", 30, 3}, {"u", 40, "4"}, {"u", nil, 5}, {"d", 1, 6}, {"d", 10, 7}, {"d", 2, 8}, {"d", 20, 9}} {
		c.Ask("SET @a = ?, @b = ?", run.a, run.b)
		c.Run("EXECUTE " + run.statement + " USING @a, @b")
	}
	c.Gives("3,30;4,40;5,NULL", allRows)

	// What the frontend remembers of the counter does not outlast lowering it.
	c.Run("INSERT INTO t VALUES (8, 0)", "DELETE FROM t WHERE id = 8", "ALTER TABLE t AUTO_INCREMENT = 1", "INSERT INTO t VALUES (7, 0)", "INSERT INTO t (v) VALUES (1)")
	c.Gives("8", "SELECT id FROM t WHERE v = 1")
}
