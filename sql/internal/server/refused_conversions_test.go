package server_test

import (
	"strings"
	"testing"
)

func TestConversionsThatMySQLMakesIrregularlyAreRefused(t *testing.T) {
	c := newStore(t).connect()
	c.Run(`CREATE TABLE t (id INT PRIMARY KEY, f FLOAT, big BIGINT, y YEAR, bits BIT(4), members SET('a') DEFAULT 'a',
		short CHAR(3) CHARACTER SET latin1, tm TIME, at TIMESTAMP, day INT AS (DAY(at)) STORED)`,
		"INSERT INTO t (id, f, big, y, at) VALUES (1, 0.1, 123456789, 0, '2024-01-01 00:00:00')",
		"SET time_zone = '-02:00'")
	c.Refuses(
		"SELECT y BETWEEN f AND 0 FROM t",
		"SELECT CONCAT(MAX(f)) FROM t",
		"SELECT (SELECT COALESCE(f, big) FROM t) + 0",
		"SELECT IFNULL(big, DATE '2024-02-29') FROM t",
		"SELECT FIND_IN_SET('å', members) FROM t",
		"SELECT CAST(GREATEST(DATE(at), '2000-01-01') AS TIME) FROM t",
		"SELECT IF(id, INET_NTOA(id), short) FROM t",
		"SELECT IF(id, CONCAT(at) + INTERVAL 1 DAY, short) FROM t",
		"SELECT IF(id, CHARSET(members), short) FROM t",
		"SELECT tm > JSON_ARRAY(1) FROM t",
		"SELECT JSON_ARRAY(1) <=> y FROM t",
		"SELECT tm BETWEEN TIME '10:30:00' AND NULL FROM t",
		"SELECT tm IN ('10:30:00', short) FROM t",
		"SELECT MD5(REGEXP_SUBSTR(short, 'a')) FROM t",
		"SELECT SHA2(REGEXP_REPLACE(short, 'a', 'b'), 256) FROM t",
		"UPDATE t SET short = -0.5e0",
		"UPDATE t SET big = NULLIF(bits, 'a')",
		"UPDATE t a JOIN t b USING (id) SET a.big = 0",
		"ALTER TABLE t ADD CHECK (f >= '2000-01-01')",
	)
	c.Gives("123456789,1", "SELECT big, day FROM t")
	c.Run("UPDATE t SET short = 'å,a'")
	c.Refuses("SELECT FIND_IN_SET(members, short) FROM t", "SELECT FIND_IN_SET(short, members) FROM t")
	c.Gives("1,2", "SELECT FIND_IN_SET('å', short), FIND_IN_SET('a', short) FROM t")
	c.Gives("1", "SELECT STR_TO_DATE('42', '%d/%m/%Y') IS NULL")
	c.Run("SET sql_mode = ''")
	c.Refuses("SELECT STR_TO_DATE('42', '%d/%m/%Y')", "SELECT STR_TO_DATE('2 10', '%d %H')")
}

func TestParametersThatMySQLWouldChangeAreRefused(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (n INT, day DATE, y YEAR)", "INSERT INTO t VALUES (1, '2021-02-03', 2021)")
	for operation, given := range map[string]string{
		"n * (? / ?)":            "2",
		"y = ?":                  "21",
		"day + ?":                "2.25",
		"YEAR(day) - ?":          "'2.25'",
		"COALESCE(?, y)":         "21",
		"day = ?":                "2",
		"? + INTERVAL 1 DAY":     "'04:05:06'",
		"DATEDIFF(day, ?)":       "'0000-00-00'",
		"HOUR(?)":                "'10:00:00'",
		"ADDTIME(?, '01:00:00')": "'2021-02-03 04:05:06'",
		"NULLIF(?, 0)":           "'a'",
		"LAG(day, 1, ?) OVER ()": "'a'",
		"BIT_OR(?)":              "'2'",
	} {
		c.Run("SET @v = "+given, `PREPARE p FROM "SELECT `+operation+` FROM t"`)
		c.Refuses("EXECUTE p USING @v" + strings.Repeat(", @v", strings.Count(operation, "?")-1))
	}
}
