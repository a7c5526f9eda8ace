package writegen

import (
	"math/rand/v2"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

const (
	pairsPerScript = 4
	rowsPerPair    = 4
)

// Conversions crosses every column type with every other, on each path by which a write takes a
// value of one as the other. Writes and Changes seldom meet any one pair of unlike types.
func Conversions(r *rand.Rand) (s script.Script) {
	g := &generator{Rand: r}
	for range pairsPerScript {
		c := conversion{g, g.name("t"), script.Pick(r, columnTypes...), script.Pick(r, columnTypes...)}
		s = append(s, c.script()...)
	}
	return s
}

// conversion is a table whose column v is of one type, and w of another. Its twin has the same rows, for
// the subqueries that may not read the table itself.
type conversion struct {
	*generator
	table    string
	from, to columnType
}

func (c conversion) script() script.Script {
	s := script.Script{
		script.Exec(script.Text("SET sql_mode = DEFAULT")),
		script.Exec(script.Textf("CREATE TABLE %s (id INT PRIMARY KEY, v %s, w %s)", c.table, c.from.name, c.to.name)),
		script.Exec(script.Textf("CREATE TABLE %[1]s_twin LIKE %[1]s", c.table)),
		c.compare(), // MySQL finds some faults of a constant before it reads a row.
	}
	for id := range rowsPerPair {
		v := c.value(c.from)
		for _, table := range []string{c.table, c.table + "_twin"} {
			s = append(s, c.write("INSERT IGNORE INTO %s (id, v) VALUES (%d, %s)", table, id, v))
		}
	}
	s = append(s, script.Exec(script.Text(c.pick("SET sql_mode = DEFAULT", "SET sql_mode = DEFAULT", "SET sql_mode = ''"))))
	for id := range rowsPerPair {
		s = append(s, c.copyRow(id), c.compare())
	}
	s = append(s, c.copyInRow()...)
	s = append(s, c.retype())
	// The column now has values that no literal of its type gives, such as a date in a text.
	c.from, c.to = c.to, script.Pick(c.Rand, columnTypes...)
	return append(s, c.retype())
}

func (c conversion) retype() script.Statement {
	alter := c.write("ALTER TABLE %s MODIFY v %s", c.table, c.to.name)
	alter.Uncounted = true
	return alter
}

// value returns a literal that is as often at an edge of a type as not.
func (c conversion) value(t columnType) string { return pickOf(c.Rand, c.pick(t.usual, t.edges)) }

// copyRow gives w the value of v in one row, since MySQL's plan decides which of several errors it would give.
func (c conversion) copyRow(id int) script.Statement {
	return c.write(c.pick(
		"UPDATE %[1]s a SET w = %[3]s WHERE id = %[2]d",
		"UPDATE IGNORE %[1]s a SET w = %[3]s WHERE id = %[2]d",
		"UPDATE %[1]s a JOIN %[1]s_twin b USING (id) SET a.w = %[3]s WHERE a.id = %[2]d",
		"UPDATE %[1]s b JOIN %[1]s a USING (id) SET b.w = %[3]s WHERE a.id = %[2]d",
		"UPDATE %[1]s SET w = (SELECT %[3]s FROM %[1]s_twin a WHERE id = %[2]d) WHERE id = %[2]d",
		"INSERT INTO %[1]s (id, w) SELECT id + 10, %[3]s FROM %[1]s_twin a WHERE id = %[2]d",
		"INSERT INTO %[1]s (id) VALUES (%[2]d) ON DUPLICATE KEY UPDATE w = v",
		"INSERT INTO %[1]s (id, w) SELECT id + 20, x FROM (SELECT id, %[3]s x FROM %[1]s_twin a) q WHERE id = %[2]d",
		"INSERT INTO %[1]s (id, w) SELECT id + 30, x FROM (SELECT id, %[3]s x FROM %[1]s_twin a WHERE id = %[2]d LIMIT 9) q",
		"INSERT INTO %[1]s (id, w) SELECT %[2]d + 40, MAX(%[3]s) FROM %[1]s_twin a WHERE id = %[2]d",
		"INSERT INTO %[1]s (id, w) SELECT id + 50, %[3]s FROM %[1]s_twin a WHERE id = %[2]d UNION ALL SELECT id, v FROM %[1]s_twin WHERE id < 0",
		"UPDATE %[1]s b JOIN (SELECT id, %[3]s x FROM %[1]s_twin a) q USING (id) SET b.w = x WHERE b.id = %[2]d",
		"INSERT INTO %[1]s (id) SELECT k FROM (SELECT id k, %[3]s x FROM %[1]s_twin a) q WHERE k = %[2]d ON DUPLICATE KEY UPDATE w = x",
	), c.table, id, c.passedOn("a.v"))
}

// passedOn returns a column, or sometimes a choice that gives its value.
func (c conversion) passedOn(column string) string {
	if !c.oneIn(3) {
		return column
	}
	choice := c.pick("COALESCE(?)", "IFNULL(?, ?)", "IF(? IS NULL, NULL, ?)", "CASE WHEN ? IS NOT NULL THEN ? END", "NULLIF(?, NULL)", "GREATEST(?, ?)")
	return strings.ReplaceAll(choice, "?", column)
}

// copyInRow makes another table, in which w takes the value of v as each row is inserted.
func (c conversion) copyInRow() script.Script {
	c.table += "_row"
	v := c.passedOn("v")
	definition, columns, values := c.pick("", " AS ("+v+") STORED", " DEFAULT ("+v+")"), "v", ""
	if definition == "" {
		columns, values = "v, w", ", "+v
	}
	s := script.Script{c.write("CREATE TABLE %s (v %s, w %s%s)", c.table, c.from.name, c.to.name, definition)}
	for range rowsPerPair {
		s = append(s, c.write("INSERT INTO %s (%s) VALUES (%s%s)", c.table, columns, c.value(c.from), values))
	}
	return s
}

// compare chooses rows by a constant of the other type.
func (c conversion) compare() script.Statement {
	return c.write("UPDATE %s SET w = NULL WHERE v %s %s ORDER BY id", c.table, c.pick("=", ">", "<="), pickOf(c.Rand, c.to.usual))
}

func (c conversion) write(format string, args ...any) script.Statement {
	sql := script.Textf(format, args...)
	if c.from.family != c.to.family || c.from.family == misc {
		sql = sql.Rare()
	}
	return script.Exec(sql, c.table)
}
