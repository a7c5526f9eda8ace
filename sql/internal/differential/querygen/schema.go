// Package querygen generates queries whose results SQL determines.
//
// Structures nests joins, subqueries, groups, windows and set operations over a few types.
// Types crosses each aggregate, window function, set operation and index with every type.
//
// A script is made on its caller's goroutine. Calls share only lists that never change.
package querygen

import (
	"math/rand/v2"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

type fragment = script.Fragment

var (
	text   = script.Text
	format = script.Format
)

// columnType is a type with values that it holds, which are separated by bars.
type columnType struct {
	name   string
	values string
	rare   bool
}

func (t columnType) value(r *rand.Rand) string {
	return script.Pick(r, strings.Split(t.values, "|")...)
}

// tableColumn is a column of a generated table.
type tableColumn struct {
	name string
	columnType
	notNull bool
}

func (c tableColumn) indexable() bool { return c.columnType.name != "JSON" }

// keyPart returns the column as a part of an index.
func (c tableColumn) keyPart(r *rand.Rand) string {
	long := strings.HasPrefix(c.columnType.name, "TEXT") || strings.HasPrefix(c.columnType.name, "BLOB")
	if long || strings.HasPrefix(c.columnType.name, "VAR") && script.OneIn(r, 5) {
		return c.name + script.Pick(r, "(1)", "(2)")
	}
	return c.name
}

// createTable returns the statements that make and fill a table, whose first column is a unique id.
func createTable(r *rand.Rand, name string, columns []tableColumn, rows, indexes int) script.Script {
	label := func(c tableColumn) string { return name + "." + c.name }
	definitions := []fragment{text(script.Pick(r, "id INT PRIMARY KEY", "id INT PRIMARY KEY", "id INT NOT NULL UNIQUE", "id INT NOT NULL"))}
	for _, c := range columns {
		definition := c.name + " " + c.columnType.name
		if c.notNull {
			definition += " NOT NULL"
		}
		definitions = append(definitions, text(definition).Labelled(label(c)))
	}
	for range indexes {
		var parts []string
		for _, at := range r.Perm(len(columns))[:script.Pick(r, 1, 1, 2)] {
			if columns[at].indexable() {
				parts = append(parts, columns[at].keyPart(r))
			}
		}
		if len(parts) > 0 {
			definitions = append(definitions, script.Textf("KEY (%s)", strings.Join(parts, ", ")).Optional())
		}
	}
	s := script.Script{script.Exec(format("CREATE TABLE "+name+" ({})", script.Join(", ", definitions...)))}
	if rows == 0 {
		return s
	}
	tuples := make([]fragment, rows)
	for i, id := range r.Perm(rows) {
		values := []fragment{script.Textf("%d", id+1)}
		for _, c := range columns {
			v := c.value(r)
			if !c.notNull && script.OneIn(r, 5) {
				v = "NULL"
			}
			values = append(values, text(v).Labelled(label(c)))
		}
		tuples[i] = format("({})", script.Join(", ", values...))
	}
	return append(s, script.Exec(format("INSERT INTO "+name+" VALUES {}", script.List(", ", tuples...))))
}

// rareIf marks a fragment as rare if a condition holds.
func rareIf(rare bool, f fragment) fragment {
	if rare {
		return f.Rare()
	}
	return f
}

func direction(r *rand.Rand) string { return script.Pick(r, "", "", " ASC", " DESC", " DESC") }

func comparison(r *rand.Rand) string {
	return script.Pick(r, "=", "=", "=", "<>", "<", "<=", ">", ">=", "<=>")
}

func limitClause(r *rand.Rand) fragment {
	count, offset := script.Pick(r, 0, 1, 1, 2, 3, 5), r.IntN(4)
	return script.Pick(r, script.Textf(" LIMIT %d", count), script.Textf(" LIMIT %d OFFSET %d", count, offset), script.Textf(" LIMIT %d, %d", offset, count))
}

func setOperator(r *rand.Rand) fragment {
	if script.OneIn(r, 3) {
		return text(script.Pick(r, "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL")).Rare()
	}
	return text(script.Pick(r, "UNION", "UNION ALL", "UNION DISTINCT"))
}

// frameClause returns a frame whose offsets are among some.
func frameClause(r *rand.Rand, unit string, offsets ...string) string {
	bounds := []string{"UNBOUNDED PRECEDING", "CURRENT ROW", "UNBOUNDED FOLLOWING"}
	if len(offsets) > 0 {
		bounds = []string{"UNBOUNDED PRECEDING", "? PRECEDING", "CURRENT ROW", "? FOLLOWING", "UNBOUNDED FOLLOWING"}
	}
	bound := func(at int) string {
		if !strings.Contains(bounds[at], "?") {
			return bounds[at]
		}
		return strings.Replace(bounds[at], "?", script.Pick(r, offsets...), 1)
	}
	if script.OneIn(r, 200) { // It may end before it starts.
		return " " + unit + " BETWEEN " + bound(r.IntN(len(bounds))) + " AND " + bound(r.IntN(len(bounds)))
	}
	start := r.IntN(len(bounds) - 1)
	if start <= len(bounds)/2 && script.OneIn(r, 4) {
		return " " + unit + " " + bound(start)
	}
	first := max(start, 1)
	return " " + unit + " BETWEEN " + bound(start) + " AND " + bound(first+r.IntN(len(bounds)-first))
}

// unrecognized returns the argument of MIN or MAX over a window. In the restatement MySQL cannot tell
// that it is the window's key, for which it takes the frame's first value even if that is NULL.
func unrecognized(argument fragment) fragment {
	return format("{}{}{}", script.Either("", "COALESCE("), argument, script.Either("", ")"))
}
