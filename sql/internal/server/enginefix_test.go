package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// These are the corrections of package enginefix. The engine alone fails each.

func TestCollationsCountEverywhere(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (v VARCHAR(9) COLLATE utf8mb4_0900_ai_ci)", "INSERT INTO t VALUES ('a'), ('A'), ('á'), ('b')")
	c.Gives("3", "SELECT COUNT(*) FROM t WHERE v IN ('A', 'c')")
	c.Gives("1", "SELECT COUNT(*) FROM t WHERE v NOT IN ('A', 'c')")
	c.Gives("3", "SELECT COUNT(*) FROM t WHERE v <=> 'A'")
	c.Gives("2", "SELECT COUNT(DISTINCT v) FROM t")
	c.Gives("2", "SELECT COUNT(*) FROM (SELECT DISTINCT v FROM t) a")
	c.Run("CREATE TABLE u (v VARCHAR(5) COLLATE utf8mb4_0900_ai_ci)", "INSERT INTO u VALUES ('B'), ('A')")
	c.Gives("4", "SELECT /*+ HASH_JOIN(t, u) */ COUNT(*) FROM t JOIN u ON t.v = u.v")
	c.Gives("2", "SELECT COUNT(*) FROM (SELECT v FROM t UNION SELECT v FROM t) a")
	c.Gives("b", "SELECT v FROM t UNION SELECT v FROM t ORDER BY v LIMIT 1 OFFSET 1")
	c.Gives("", "SELECT v FROM t EXCEPT SELECT v FROM u")
}

func TestNumbersAreNotRoundedToBeCompared(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (a DECIMAL(5,2), b DECIMAL(6,3))", "INSERT INTO t VALUES (1.23, 1.234)")
	for _, filter := range []string{"a = 1.234", "a >= 1.231", "a = b", "a BETWEEN 1.231 AND 2"} {
		c.Gives("", "SELECT a FROM t WHERE "+filter)
	}
	c.Gives("1.23", "SELECT a FROM t WHERE a < 1.231 AND a < b")
	c.Run("CREATE TABLE u (i INT, big BIGINT UNSIGNED, f DOUBLE)", "INSERT INTO u VALUES (3, 1234567890123456789, 1e300)")
	for _, filter := range []string{"i IN (1, 2.5)", "big = 1234567890123456788", "big IN (1, 1234567890123456788)", "f < 0.5"} {
		c.Gives("", "SELECT i FROM u WHERE "+filter)
	}
	c.Gives("3", "SELECT i FROM u WHERE i IN (3, 2.5) AND big > 1234567890123456788 AND f > 0.5")
}

func TestClausesOfAnAlterFollowMovedColumns(t *testing.T) {
	c := newStore(t).connect()
	c.Run(makeTable, twoRows, "ALTER TABLE t ADD COLUMN a INT DEFAULT 7 FIRST, ADD COLUMN b INT DEFAULT 8 AFTER id, MODIFY v BIGINT")
	c.Gives("7,1,8,10;7,2,8,20", allRows)
}

func TestAJoinLooksUpTheRowsThatItNeeds(t *testing.T) {
	c := newStore(t).connect()
	c.Run(makeTable)
	require.Contains(t, c.Ask("EXPLAIN FORMAT=TREE SELECT * FROM t a JOIN t b ON b.id = a.v WHERE a.id = 1"), "Index lookup on b")
}

func TestIntegersDoNotWrapAround(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, stock INT UNSIGNED, big BIGINT)", "INSERT INTO t VALUES (1, 1, 9223372036854775807)")
	c.Fails(1690, "UPDATE t SET stock = stock - 2")
	c.Fails(1264, "UPDATE t SET id = 3000000000 WHERE id = 1")
	c.Fails(1690, "INSERT INTO t (id) VALUES (1) ON DUPLICATE KEY UPDATE stock = stock - 2")
	c.Fails(1690, "UPDATE t SET big = big + 1")
	c.Fails(1690, "SELECT big * 2 FROM t")
	c.Run("UPDATE IGNORE t SET stock = -1")
	c.Gives("1,0,9223372036854775807", allRows)
}

func TestSumsAreExact(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (i INT, big BIGINT, d DECIMAL(30,2))", "INSERT INTO t VALUES (1000000, 9007199254740992, 12345678901234567.25), (2000000, 1, 0.25)")
	c.Gives("3000000,12345678901234567.50,9007199254740993", "SELECT SUM(i), SUM(d), SUM(big) FROM t")
	c.Gives("3000001,1500000.0000", "SELECT SUM(i) + 1, SUM(i) / 2 FROM t HAVING SUM(i) = 3000000")
	c.Gives("1", "SELECT 3000000 IN (SELECT SUM(i) FROM t)")
	c.Gives("3000000", "SELECT SUM(i) FROM t UNION SELECT 3000000")
}

func TestNotInMindsNulls(t *testing.T) {
	c := newStore(t).connect()
	c.Run(makeTable, twoRows, "INSERT INTO t VALUES (3, NULL)")
	for filter, want := range map[string]string{
		"v NOT IN (SELECT v FROM t WHERE id > 1)":            "",
		"id = 1 AND v NOT IN (SELECT v FROM t WHERE id > 1)": "",
		"id NOT IN (SELECT v FROM t)":                        "",
		"v NOT IN (SELECT v FROM t WHERE id = 2)":            "1",
		"v NOT IN (SELECT id FROM t)":                        "1;2",
		"v NOT IN (SELECT v FROM t WHERE id > 3)":            "1;2;3",
	} {
		c.Gives(want, "SELECT id FROM t WHERE "+filter+" ORDER BY id")
	}
}
