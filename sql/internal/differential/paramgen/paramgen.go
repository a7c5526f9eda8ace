// Package paramgen generates prepared statements, whose parameters take their types from the
// operands beside them. Numbers are sent in each form that drivers use, text among them.
//
// A script is made on its caller's goroutine. Calls share only lists that never change.
package paramgen

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

const executions = 60

const (
	table = `CREATE TABLE t (id INT PRIMARY KEY, n INT, big BIGINT, price DECIMAL(10,2), amount DECIMAL(30,10),
ratio DOUBLE, name VARCHAR(40), day DATE, at DATETIME, serial BIGINT UNSIGNED, KEY (big), KEY (amount), KEY (at))`
	rows = `INSERT INTO t VALUES (1, 2, 9007199254740993, 12.50, 12345678901234567.25, 1.5, 'a', '2020-01-01', '2020-01-01 01:02:03', 2),
(2, -7, 9007199254740992, 0.10, 12345678901234567.26, -0.25, '2', '2021-02-03', '2021-02-03 00:00:00', 0),
(3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL), (4, 0, 3, 2.25, 0.1, 2, '', '2021-02-04', '2021-02-03 04:05:06', 7)`
)

// class is some columns, and the values that applications send for them.
type class struct{ columns, values []string }

var (
	numbers = class{
		columns: []string{"n", "big", "price", "amount", "ratio", "serial"},
		values: []string{
			"0", "2", "-7", "9007199254740993", "0.10", "2.25", "12345678901234567.26", "1.5e0", "CAST(2 AS UNSIGNED)", "NULL",
			"'0'", "'2'", "'-7'", "'9007199254740993'", "'0.10'", "'2.25'", "'12345678901234567.26'",
		},
	}
	dates = class{columns: []string{"day", "at"}, values: []string{"'2021-02-03'", "'2021-02-03 04:05:06'", "NULL"}}
	texts = class{columns: []string{"name"}, values: []string{"'a'", "'A'", "''", "'2'", "'02'", "NULL"}}
)

// In these forms, {} is a column.
var (
	arithmetic = []string{"{} + ?", "? - {}", "{} * ?", "{} / ?", "{} % ?", "{} + -?", "ROUND({} * ?, 2)", "{} + IF(id = 1, ?, ?)"}
	choices    = []string{
		"COALESCE(?, {})", "IFNULL({}, ?)", "IF(id = 1, {}, ?)", "GREATEST({}, ?)",
		"CASE WHEN id = 1 THEN ? ELSE {} END", "CASE id WHEN 1 THEN ? WHEN 2 THEN ? ELSE {} END",
	}
	ofNumbers  = []string{"? + ?", "? * -?", "ABS(?)", "SUM(?) OVER ()", "NULLIF(?, 0)", "LAG({}, 1, ?) OVER (ORDER BY id)", "?"}
	ofDates    = []string{"? + INTERVAL 1 DAY", "DATE_SUB(?, INTERVAL 1 HOUR)", "DATEDIFF({}, ?)", "UNIX_TIMESTAMP(?)", "TIMESTAMP(?)"}
	conditions = []string{"{} = ?", "{} <> ?", "{} >= ?", "? > {}", "{} <=> ?", "{} IN (?, ?)", "{} BETWEEN ? AND ?", "COALESCE({}) < ?"}
)

// Generate makes one table, and prepares and executes queries and updates of it.
func Generate(r *rand.Rand) script.Script {
	s := script.Script{script.Exec(script.Text(table)), script.Exec(script.Text(rows), "t")}
	for range executions {
		s = append(s, execution(r)...)
	}
	return s
}

// execution prepares its statement anew, since MySQL keeps the types that earlier values have widened.
func execution(r *rand.Rand) script.Script {
	c := script.Pick(r, &numbers, &numbers, &numbers, &dates, &texts)
	computed := script.Pick(r, choices...)
	if c == &numbers && !script.OneIn(r, 3) {
		computed = script.Pick(r, arithmetic...)
	}
	selected := computed
	if c == &dates && script.OneIn(r, 2) {
		selected = script.Pick(r, ofDates...)
	}
	if c == &numbers && script.OneIn(r, 4) {
		selected = script.Pick(r, ofNumbers...)
	}
	var p prepared
	switch r.IntN(3) {
	case 0:
		p.add(r, c, "SELECT id, "+selected+" AS v FROM t WHERE TRUE")
	case 1:
		p.add(r, c, "SELECT id FROM t WHERE "+script.Pick(r, conditions...))
	default:
		p.add(r, c, fmt.Sprintf("UPDATE t SET {} = %s WHERE id = %d", computed, 1+r.IntN(4)))
	}
	if script.OneIn(r, 2) { // If this argument does not fit, the others change their types.
		p.add(r, script.Pick(r, &numbers, &numbers, &dates, &texts), " AND ("+script.Pick(r, conditions...)+" OR id < 3)")
	}
	return p.script()
}

// prepared is a statement that is being made, and the variables that hold its arguments.
type prepared struct {
	text               string
	names, assignments []string
}

// add appends a form, with a column and arguments of a class.
func (p *prepared) add(r *rand.Rand, c *class, form string) {
	p.text += strings.ReplaceAll(form, "{}", script.Pick(r, c.columns...))
	for range strings.Count(form, "?") {
		name := fmt.Sprint("@v", len(p.names))
		p.names = append(p.names, name)
		p.assignments = append(p.assignments, name+" = "+script.Pick(r, c.values...))
	}
}

func (p *prepared) script() script.Script {
	sql := script.Text("EXECUTE p USING " + strings.Join(p.names, ", "))
	execute := script.Exec(sql, "t")
	if strings.HasPrefix(p.text, "SELECT") {
		execute = script.Query(sql)
	}
	return script.Script{
		script.Exec(script.Text("SET " + strings.Join(p.assignments, ", "))),
		script.Exec(script.Textf("PREPARE p FROM '%s'", p.text)),
		execute,
	}
}
