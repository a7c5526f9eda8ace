package server_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

// domains is types, some of their values in rising order, and constants that they do
// not hold exactly. Both lists are split at bars.
var domains = []struct{ typ, values, others string }{
	{"TINYINT", "-128|-1|0|1|127", "-129|128|0.5|-0.5|'1'|1e0|1000"},
	{"INT UNSIGNED", "0|1|63|64|4294967295", "-1|4294967296|63.5|'64'"},
	{"BIGINT", "-9223372036854775808|-256|-255|0|256|9223372036854775807", "-255.5|2.56e2"},
	{"BIGINT UNSIGNED", "0|9223372036854775807|9223372036854775808|18446744073709551615", "1|0.5"},
	{"DECIMAL(12,2)", "-100.5|-10|-9.99|-0.01|0|0.01|0.1|1|9.99|10|100", "9.994|9.995|-9.991|0.001|1.000|1e1|'0.1'|99999999999999"},
	{"DOUBLE", "-1e300|-1.5|-1e-300|0|0.25|1e300", "-0.0|1|0.2500001|'0.25'"},
	{"FLOAT", "-2.5|0|0.1|0.5|16777216", "16777217|0.50000001"},
	{"VARCHAR(4) COLLATE utf8mb4_0900_bin", "''|'B'|'a'|'a\\0'|'a '|'ab'|'b'|'é'|'😀'", "'A'|'abcdefgh'|'aa'"},
	{"VARCHAR(4) COLLATE utf8mb4_0900_ai_ci", "''|'a'|'Ab'|'B'|'é'|'f'|'Z'", "'A'|'E'|'aB'|'z'|'abcdefgh'"},
	{"VARCHAR(4) COLLATE utf8mb4_general_ci", "'1'|'a'|'B'|'c'", "'A'|'b'|'bb'"},
	{"VARCHAR(4) CHARACTER SET latin1", "'a'|'B'|'c'", "'A'|'b'"},
	{"VARBINARY(4)", "x''|x'00'|x'0000'|x'00ff'|x'01'|x'ff'|x'ffff'", "x'0001'|'a'|x'ffffffffff'"},
	{"DATE", "'1000-01-01'|'1969-12-31'|'1970-01-01'|'2024-02-29'|'9999-12-31'", "'1970-01-01 00:00:01'|'2024-02-28 23:59:59'"},
	{"DATETIME", "'1969-12-31 23:59:59'|'1970-01-01 00:00:00'|'2024-01-01 10:00:00'", "'2024-01-01'|'2024-01-01 10:00:00.4'|'2024-01-01 09:59:59.6'"},
	{"TIMESTAMP(6)", "'2024-01-01 10:00:00'|'2024-01-01 10:00:00.000001'|'2024-01-01 10:00:01'", "'2024-01-01'|'2050-01-01'"},
	{"TIME", "'-10:00:00'|'-00:00:01'|'00:00:00'|'09:00:00'|'100:00:00'", "'01:00:00'"},
	{"YEAR", "1901|2000|2155", "1999"},
	{"ENUM('z','m','a')", "'z'|'m'|'a'", "2"},
	{"SET('z','a')", "''|'z'|'a'|'z,a'", "2"},
	{"BIT(8)", "0|1|128|255", "2"},
}

// Whatever is asked, a table with an index must answer as one without.
func TestIndexesAnswerAsScansDo(t *testing.T) {
	s := newStore(t)
	addr := s.frontend()
	for n, d := range domains {
		t.Run(d.typ, func(t *testing.T) {
			t.Parallel()
			c := sqltest.Dial(t, addr)
			c.Run(fmt.Sprint("CREATE DATABASE d", n), fmt.Sprint("USE d", n))
			values := strings.Split(d.values, "|")
			var rows, ids []string
			for i, v := range values {
				rows, ids = append(rows, fmt.Sprintf("(%d, 7, %s)", i+1, v)), append(ids, strconv.Itoa(i+1))
			}
			keys := map[string]string{"plain": "KEY (id)", "uniq": "UNIQUE (v)", "second": "PRIMARY KEY (id), KEY (k, v)", "prim": "PRIMARY KEY (v)"}
			if strings.HasPrefix(d.typ, "VAR") {
				keys["prefix"] = "KEY (v(1))"
			}
			for table, key := range keys {
				c.Run(fmt.Sprintf("CREATE TABLE %s (id INT, k INT, v %s, %s)", table, d.typ, key), "INSERT INTO "+table+" VALUES "+strings.Join(rows, ","))
				if table != "prim" {
					c.Run("INSERT INTO " + table + " VALUES (0, 7, NULL)")
				}
				checkOrder(c, table, ids)
			}
			require.Contains(t, c.Ask("EXPLAIN FORMAT=TREE SELECT id FROM uniq WHERE v = "+values[0]), "Index lookup")
			for _, query := range queries(values, strings.Split(d.others, "|")) {
				want, refusal := c.Try(strings.ReplaceAll(query, "@", "plain"))
				for table := range keys {
					want := want
					if table == "prim" {
						want = strings.TrimPrefix(strings.TrimPrefix(want, "0"), ";")
					}
					if got, err := c.Try(strings.ReplaceAll(query, "@", table)); refusal == nil {
						assert.Equal(t, want, got, "%s, on table %s: %v", query, table, err)
					}
				}
			}
		})
	}
}

func checkOrder(c sqltest.Conn, table string, ids []string) {
	ids = slices.Clone(ids)
	if table != "prim" {
		ids = slices.Insert(ids, 0, "0")
	}
	c.Gives(strings.Join(ids, ";"), "SELECT id FROM "+table+" ORDER BY v")
	slices.Reverse(ids)
	c.Gives(strings.Join(ids, ";"), "SELECT id FROM "+table+" ORDER BY v DESC")
}

// queries returns ones for the IDs of some rows of table @, with that of NULL first.
func queries(values, others []string) (all []string) {
	first, last := values[0], values[len(values)-1]
	filters := []string{"v IS NULL", "v IS NOT NULL", "v = NULL", "v <=> NULL", "v > NULL", "v IN (" + last + ", NULL, " + first + ")"}
	for _, x := range slices.Concat(values, others) {
		for _, form := range []string{"v = ?", "v < ?", "v > ?", "v <> ?", "v IN (?, " + last + ")", "v BETWEEN " + values[1] + " AND ?"} {
			filters = append(filters, strings.ReplaceAll(form, "?", x))
		}
	}
	for _, filter := range filters {
		all = append(all, "SELECT id FROM @ WHERE k = 7 AND "+filter+" ORDER BY id + 0")
	}
	for _, join := range []string{"LOOKUP_JOIN", "MERGE_JOIN", "HASH_JOIN"} {
		for _, on := range []string{"a.v = b.v", "a.v <=> b.v AND a.id <> 0"} {
			all = append(all, "SELECT /*+ JOIN_ORDER(a, b) "+join+"(a, b) */ b.id FROM uniq a JOIN @ b ON b.k = 7 AND "+on+" ORDER BY b.id + 0")
		}
	}
	for _, x := range others {
		all = append(all, "SELECT /*+ JOIN_ORDER(a, b) LOOKUP_JOIN(a, b) */ b.id FROM (SELECT "+x+" AS v UNION ALL SELECT "+x+") a JOIN @ b ON b.k = 7 AND b.v = a.v ORDER BY b.id + 0")
	}
	return all
}

func TestLookupsPageInBothDirections(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, v INT, KEY (v))")
	c.Fill("t", 3000, "%[1]d, -%[1]d")
	var ids []string
	for id := 11; id <= 2990; id++ {
		ids = append(ids, strconv.Itoa(id))
	}
	c.Gives(strings.Join(ids, ";"), "SELECT id FROM t WHERE v BETWEEN -2990 AND -11 ORDER BY v DESC")
	c.Gives(strings.Join(ids, ";"), "SELECT id FROM t WHERE id IN ("+strings.Join(ids, ",")+") ORDER BY id")
	slices.Reverse(ids)
	c.Gives(strings.Join(ids, ";"), "SELECT id FROM t WHERE v BETWEEN -2990 AND -11 ORDER BY v")
}

func TestStatementsDoNotMeetTheirOwnRows(t *testing.T) {
	c := newStore(t).connect()
	for table, key := range map[string]string{"keyed": "PRIMARY KEY (id), KEY (v)", "keyless": "KEY (v)"} {
		c.Run("CREATE TABLE " + table + " (id INT, v INT, " + key + ")")
		c.Fill(table, 300, "%[1]d, %[1]d")
		c.Run("UPDATE "+table+" SET v = v + 1000 WHERE v > 0", "UPDATE "+table+" SET id = id + 1000",
			"INSERT INTO "+table+" SELECT id + 1000, v FROM "+table)
		c.Gives("600,1001,2300,1001,1300", "SELECT COUNT(*), MIN(id), MAX(id), MIN(v), MAX(v) FROM "+table)
	}
}

func TestUniqueKeysFollowTheCollation(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (v VARCHAR(9) COLLATE utf8mb4_0900_ai_ci UNIQUE, d DECIMAL(5,2) UNIQUE)",
		"INSERT INTO t VALUES ('café', 1.5), (NULL, NULL), (NULL, NULL)")
	c.Fails(sqltest.Duplicate, "INSERT INTO t VALUES ('CAFE', 2)")
	c.Fails(sqltest.Duplicate, "INSERT INTO t VALUES ('tea', 1.50)")
	c.Fails(sqltest.Duplicate, "INSERT INTO t VALUES ('tea', 3), ('TEA', 4)")
	c.Gives("3", "SELECT COUNT(*) FROM t")
}
