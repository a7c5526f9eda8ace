// Package exprgen generates scalar expressions over a table with a column of each type.
package exprgen

import (
	"math/rand/v2"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

const (
	rowCount   = 6
	queryCount = 300
)

type column struct {
	name, typ string
	values    []string
}

var columns = []column{
	{"i", "INT", []string{"0", "1", "-1", "7", "2147483647", "-2147483648"}},
	{"u", "BIGINT UNSIGNED", []string{"0", "1", "9223372036854775808", "18446744073709551615"}},
	{"n", "DECIMAL(10,2)", []string{"0.00", "1.50", "-2.50", "99999999.99"}},
	{"f", "DOUBLE", []string{"0e0", "1.5e0", "-2.5e0", "1e15", "1e-7"}},
	{"s", "VARCHAR(20)", []string{"''", "'a'", "'A '", "'héllo'", "'12abc'", "'😀'"}},
	{"b", "VARBINARY(20)", []string{"''", "'a'", "x'00ff'"}},
	{"d", "DATE", []string{"'2024-02-29'", "'1000-01-01'", "'9999-12-31'"}},
	{"dt", "DATETIME(3)", []string{"'2024-02-29 23:59:59.999'", "'1970-01-01 00:00:00'"}},
	{"tm", "TIME", []string{"'00:00:00'", "'-838:59:59'", "'10:30:00'"}},
	{"e", "ENUM('new','done')", []string{"'new'", "'done'"}},
	{"j", "JSON", []string{`'{"a": 1}'`, "'[1, 2.5]'", `'"a"'`, "'null'"}},
}

var forms = []string{"({} + {})", "({} = {})", "({} < {})", "COALESCE({}, {})", "CONCAT({}, {})", "FLOOR({})", "LENGTH({})"}

// Generate makes one table, and many queries of it.
func Generate(r *rand.Rand) script.Script {
	definitions := []script.Fragment{script.Text("id INT PRIMARY KEY")}
	for _, c := range columns {
		definitions = append(definitions, script.Text(c.name+" "+c.typ).Labelled(c.name))
	}
	rows := make([]script.Fragment, rowCount)
	for id := range rows {
		values := []script.Fragment{script.Textf("%d", id)}
		for _, c := range columns {
			values = append(values, value(r, c).Labelled(c.name))
		}
		rows[id] = script.Format("({})", script.Join(", ", values...))
	}
	s := script.Script{
		script.Exec(script.Format("CREATE TABLE t ({})", script.Join(", ", definitions...))),
		script.Exec(script.Format("INSERT INTO t VALUES {}", script.List(", ", rows...))),
	}
	for range queryCount {
		s = append(s, script.Query(script.Format("SELECT id, {} AS v FROM t", call(r, 2))))
	}
	return s
}

func value(r *rand.Rand, c column) script.Fragment {
	if script.OneIn(r, 6) {
		return script.Text("NULL")
	}
	return script.Text(script.Pick(r, c.values...))
}

func call(r *rand.Rand, depth int) script.Fragment {
	form := script.Pick(r, forms...)
	operands := make([]script.Fragment, strings.Count(form, "{}"))
	for i := range operands {
		switch c := script.Pick(r, columns...); {
		case depth > 1 && script.OneIn(r, 4):
			operands[i] = call(r, depth-1)
		case script.OneIn(r, 4):
			operands[i] = value(r, c).Expression()
		default:
			operands[i] = script.Text(c.name).Expression()
		}
	}
	return script.Format(form, operands...).Expression()
}
