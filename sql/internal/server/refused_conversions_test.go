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

func TestResultsThatMySQLPassesOnIrregularlyAreRefused(t *testing.T) {
	c := newStore(t).connect()
	c.Run(`CREATE TABLE t (u INT UNSIGNED, big BIGINT, f FLOAT(8,2), day DATE, at DATETIME(3), tm TIME, j JSON, bytes VARBINARY(9), kind ENUM('a'),
		bits BIT(4), s VARCHAR(9), general VARCHAR(9) COLLATE utf8mb4_general_ci, latin VARCHAR(9) CHARACTER SET latin1)`,
		`INSERT INTO t (j, latin) VALUES ('"😀"', 'a')`)
	for _, expression := range []string{
		"TRIM(TRAILING JSON_UNQUOTE('1.0') FROM bytes)",
		"CAST(NULLIF(day, at) AS TIME)",
		"at IN (general, s)",
		"LEAST(REGEXP_INSTR(s, 'a'), CONVERT(s USING ascii), 'Ω')",
		"HOUR('2024-02-29 23:59:592024-02-29')",
		"1 DIV MOD(u, 1.5)",
		"1 DIV MOD(u, 1.5e0)",
		"NULLIF(x'ff', latin)",
		"IFNULL(CONVERT(s USING utf8mb3), LPAD('ß', 2, j->>'$'))",
		"tm > NULLIF(tm, tm)",
		"at BETWEEN SUBTIME('2021-01-03', '-1:00:00') AND day",
		"SHA(FIELD(s, 'a'))",
		"GREATEST(DATE '2024-02-29', ADDTIME('2000-01-01', TIME '10:00:00'))",
		"CAST(COALESCE(kind) AS JSON)",
		"'a' IN (_latin1'a', s)",
		"JSON_SEARCH(j, 'one', latin)",
		"ST_ASTEXT(ST_GEOMFROMTEXT('POINT(1)')) BETWEEN latin AND 'Ω'",
		"tm = CONV('A', 10, 2)",
		"big <> CAST(0 AS DATE)",
		"JSON_ARRAY(UNIX_TIMESTAMP(at))",
		"CAST(UNIX_TIMESTAMP(at) AS JSON)",
		"CAST(SEC_TO_TIME(f) AS DOUBLE)",
		"GREATEST(YEAR(day), u, 2024)",
		"EXTRACT(WEEK FROM '1:0:2:3:4:5:6:7')",
		"JSON_QUOTE(COALESCE(s, bytes))",
		"JSON_VALID(COALESCE(s, bytes))",
		"NULLIF(bits, 0)",
	} {
		c.Refuses("SELECT " + expression + " FROM t")
	}
	c.Run("INSERT INTO t (f) VALUES (1e5)")
	c.Refuses("SELECT POW(f, 5) | NULLIF(1, 1) FROM t")
}

func TestParametersThatMySQLWouldChangeAreRefused(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (n INT, day DATE, y YEAR, u INT UNSIGNED)", "INSERT INTO t VALUES (1, '2021-02-03', 2021, 5)")
	for operation, given := range map[string]string{
		"n * (? / ?)":            "2",
		"u + -?":                 "'2'",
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
