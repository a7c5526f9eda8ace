package scalar

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRespell(t *testing.T) {
	for text, want := range map[string]string{
		`SELECT 'a\_b', "\%"`:              `SELECT 'a\\_b', "\\%"`,
		`SELECT 'a\\_b', '\\\_', '\'\_'`:   `SELECT 'a\\_b', '\\\\_', '\'\\_'`,
		"SELECT `a\\_'` -- '\\_\n, '\\_'":  "SELECT `a\\_'` -- '\\_\n, '\\\\_'",
		`SELECT /* ' */ 1 /*!, '\_' */`:    `SELECT /* ' */ 1 /*!, '\\_' */`,
		`SELECT ';\_'; SELECT '\_'`:        `SELECT ';\\_'; SELECT '\_'`,
		`SELECT date '2024-02-29'`:         `SELECT date ('2024-02-29')`,
		`SELECT TIME'10:30:00.5'`:          `SELECT TIME('10:30:00.5')`,
		`SELECT t.date 'a', born_date 'b'`: `SELECT t.date 'a', born_date 'b'`,
		`SELECT d + INTERVAL '1 2' day_hour, EXTRACT(DAY_HOUR FROM t.year_month)`: "SELECT d + INTERVAL '1 2' `day_hour`, EXTRACT(DAY_HOUR FROM t.year_month)",
		`SELECT 1--1, 2 -- 3`:                                   `SELECT 1- -1, 2 -- 3`,
		`SELECT SUBSTRING((SELECT a FROM t) FROM 2) FROM t`:     `SELECT SUBSTRING((SELECT a FROM t) , 2) FROM t`,
		`CREATE TABLE t (a INT AS (b > 1), c INT AS ((b)))`:     `CREATE TABLE t (a INT AS ((b > 1)), c INT AS ((b)))`,
		`ALTER TABLE t ADD a INT AS ((b) OR (c)) STORED`:        `ALTER TABLE t ADD a INT AS (((b) OR (c))) STORED`,
		`CREATE TABLE t (SELECT a, b WINDOW w AS (ORDER BY a))`: `CREATE TABLE t (SELECT a, b WINDOW w AS (ORDER BY a))`,
		`SELECT 'no end\`: `SELECT 'no end\`,
	} {
		for range 2 {
			var err error
			text, err = Respell(text, false)
			require.NoError(t, err)
			require.Equal(t, want, text)
		}
	}
	text, err := Respell(`SELECT "a\_b"`, true)
	require.NoError(t, err)
	require.Equal(t, `SELECT "a\_b"`, text)
	_, err = Respell(`SELECT DATE 'soon'`, false)
	require.ErrorContains(t, err, "not supported")
}
