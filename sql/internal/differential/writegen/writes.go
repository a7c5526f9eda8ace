// Package writegen generates schemas, and the statements that write rows and change tables.
//
// Each call has a generator of its own, and runs on its caller's goroutine.
package writegen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// Writes crosses every path of writing with every kind of constraint.
func Writes(r *rand.Rand) script.Script {
	g := &generator{Rand: r}
	s := append(g.filledTables(), g.raiseCounters()...)
	for range 150 {
		s = append(s, g.write()...)
	}
	return s
}

// filledTables makes some tables, and gives each a few rows.
func (g *generator) filledTables() (s script.Script) {
	for range 1 + g.IntN(3) {
		s = append(s, g.createTable())
	}
	s = append(s, g.openTables()...)
	for _, t := range g.tables {
		for range 5 {
			s = append(s, script.Exec(g.insertValues("INSERT", t, 1), t.name))
		}
	}
	return s
}

// openTables has MySQL open each table as often as any statement will. InnoDB may move a counter
// past the ID of a row that failed whenever it opens the table once more.
func (g *generator) openTables() (s script.Script) {
	for _, t := range g.tables {
		if t.auto {
			s = append(s, script.Exec(script.Textf("SELECT 1 FROM %[1]s a, %[1]s b, %[1]s c LIMIT 0", t.name)))
		}
	}
	return s
}

// lowestCounter is where InnoDB moves a lower counter when a row is given the ID 0, but only if it
// has generated an ID since it opened the table.
const lowestCounter = "3"

// raiseCounters puts each counter where an ID of 0 leaves it alone, whatever the table's history.
func (g *generator) raiseCounters() (s script.Script) {
	for _, t := range g.tables {
		if t.auto {
			s = append(s, setCounter(t, lowestCounter))
		}
	}
	return append(s, g.openTables()...)
}

func setCounter(t *table, next string) script.Statement {
	return script.Statement{SQL: script.Textf("ALTER TABLE %s AUTO_INCREMENT = %s", t.name, next), Uncounted: true}
}

// exec returns a statement after which a table is compared, and those that a cascade can reach.
func (g *generator) exec(t *table, sql script.Fragment) script.Script {
	names := []string{t.name}
	for _, other := range g.tables {
		if t.related && other.related && other != t {
			names = append(names, other.name)
		}
	}
	s := script.Script{script.Exec(sql, names...)}
	if g.oneIn(8) {
		s = append(s, script.Query(script.Text("SELECT LAST_INSERT_ID()")))
	}
	return s
}

func (g *generator) write() script.Script {
	t, other := script.Pick(g.Rand, g.tables...), script.Pick(g.Rand, g.tables...)
	verb := g.pick("INSERT", "INSERT", "INSERT", "INSERT LOW_PRIORITY", "INSERT IGNORE", "INSERT IGNORE", "REPLACE", "REPLACE")
	switch n := g.IntN(40); {
	case n < 11:
		return g.exec(t, g.insertValues(verb, t, script.Pick(g.Rand, 1, 1, 2, 4)))
	case n < 12:
		return g.exec(t, script.Format(verb+" INTO "+t.name+" SET id = "+g.id(t)+", {}", g.assignments(t, "", false)))
	case n < 16:
		return g.exec(t, g.upsert(t))
	case n < 18:
		return g.exec(t, g.insertSelected(verb, t, other))
	case n < 29:
		return g.exec(t, script.Format("UPDATE{} "+t.name+" SET {}{}", g.optional(4, " IGNORE"), g.assignments(t, "", true), g.rows(t)))
	case n < 33:
		if t.recursive { // MySQL's DELETE stops early if it meets a row that a cascade has removed.
			return g.exec(t, script.Text("DELETE FROM "+t.name+" WHERE id = "+pickOf(g.Rand, smallIntegers)))
		}
		if g.oneIn(4) {
			where := g.pick("x.id > 2", "id < 4", "x."+g.anyColumn(t).name+" IS NOT NULL", t.name+".id = 1")
			return g.exec(t, script.Format("DELETE{} FROM "+t.name+g.pick(" AS x", " x")+" WHERE "+where+" ORDER BY x.id{}", g.optional(8, " LOW_PRIORITY QUICK"), g.optional(3, " LIMIT 2")))
		}
		return g.exec(t, script.Format("DELETE FROM "+t.name+"{}", g.rows(t)))
	case n < 35:
		return g.exec(t, g.updateJoin(t, other))
	case n < 37:
		return g.exec(t, g.deleteJoin(t, other))
	}
	return script.Script{script.Exec(script.Text(g.setting()))}
}

func (g *generator) setting() string {
	return g.pick("BEGIN", "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT p", "ROLLBACK TO SAVEPOINT p", "SET autocommit = 1", "SET autocommit = 0",
		"SET sql_mode = DEFAULT", "SET sql_mode = DEFAULT", "SET sql_mode = ''", "SET sql_mode = 'TRADITIONAL'", "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'",
		"SET foreign_key_checks = 0", "SET foreign_key_checks = 1", "SET foreign_key_checks = 1", "SET time_zone = '+02:00'", "SET time_zone = '+00:00'")
}

// id returns the id of a new row.
func (g *generator) id(t *table) string {
	switch {
	case !t.keyed:
		g.ids++
		return strconv.Itoa(g.ids)
	case t.auto && g.oneIn(2):
		return g.pick("NULL", "NULL", "DEFAULT", "0")
	}
	return pickOf(g.Rand, smallIntegers+"|4|6|8|20|-1")
}

// listed returns some of the columns of a table that can be written, in any order.
func (g *generator) listed(t *table) []column {
	columns := t.plain()
	g.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
	if g.oneIn(3) {
		columns = columns[:g.IntN(len(columns)+1)]
	}
	return columns
}

// row returns something for id, and then for each of some columns.
func row(id string, columns []column, each func(column) string) script.Fragment {
	items := []script.Fragment{script.Text(id)}
	for _, c := range columns {
		items = append(items, script.Text(each(c)).Labelled(c.name))
	}
	return script.Join(", ", items...)
}

func nameOf(c column) string { return c.name }

func (g *generator) insertValues(verb string, t *table, count int) script.Fragment {
	columns := g.listed(t)
	var rows []script.Fragment
	for range count {
		rows = append(rows, script.Format("({})", row(g.id(t), columns, func(c column) string {
			if g.oneIn(20) {
				return "DEFAULT"
			}
			return c.literal(g.Rand)
		})))
	}
	return script.Format(verb+" INTO "+t.name+" ({}) VALUES {}", row("id", columns, nameOf), script.List(", ", rows...))
}

func (g *generator) upsert(t *table) script.Fragment {
	insert := g.insertValues(g.pick("INSERT", "INSERT", "INSERT", "INSERT IGNORE"), t, 1+g.IntN(3))
	// MySQL counts a row as affected if NULL replaces NULL in a column that has a default.
	plain := *t
	plain.columns = slices.DeleteFunc(t.plain(), func(c column) bool { return c.hasDefault })
	if len(plain.columns) == 0 {
		c := script.Pick(g.Rand, t.plain()...)
		return script.Format("{} ON DUPLICATE KEY UPDATE "+c.name+" = "+pickOf(g.Rand, typeNamed(c.columnType.name).usual), insert)
	}
	c := g.anyColumn(&plain)
	switch g.IntN(5) {
	case 0:
		return script.Format("{} ON DUPLICATE KEY UPDATE "+c.name+" = VALUES("+c.name+")", insert)
	case 1:
		return script.Format("{} AS n ON DUPLICATE KEY UPDATE "+c.name+" = IF(n.id > 2, "+t.name+"."+c.name+", NULL)", insert)
	case 2:
		if t.auto {
			return script.Format("{} ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(ABS(id))", insert)
		}
	}
	return script.Format("{} ON DUPLICATE KEY UPDATE {}", insert, g.assignments(&plain, "", true))
}

// source returns a column of a table to copy into another, mostly one of the same family.
func (g *generator) source(from *table, to column) column {
	alike := slices.DeleteFunc(slices.Clone(from.columns), func(c column) bool { return c.family != to.family })
	if len(alike) == 0 || g.oneIn(4) {
		return g.anyColumn(from)
	}
	return script.Pick(g.Rand, alike...)
}

func (g *generator) insertSelected(verb string, t, from *table) script.Fragment {
	columns, id := g.listed(t), g.pick("s.id", "s.id + 1", "s.id + 10")
	switch {
	case !t.keyed:
		id = fmt.Sprintf("%d + ROW_NUMBER() OVER (ORDER BY s.id)", g.ids)
		g.ids += 3
	case t.auto: // When selected values fail as duplicates, InnoDB leaves gaps that follow no rule.
		id = "NULL"
	}
	where := "TRUE"
	selected := row(id, columns, func(c column) string {
		if g.oneIn(3) {
			return pickOf(g.Rand, c.usual)
		}
		source := g.source(from, c)
		if source.family == date { // In strict mode a zero date fails MySQL's temporary table, if its plan has one.
			where += " AND YEAR(s." + source.name + ") > 0"
		}
		return "s." + source.name
	})
	return script.Format(verb+" INTO "+t.name+" ({}) SELECT {} FROM "+from.name+" s WHERE "+where+" ORDER BY s.id LIMIT 3", row("id", columns, nameOf), selected)
}

// assignments returns a SET list. If reads is set, its values may read the row.
func (g *generator) assignments(t *table, alias string, reads bool) script.Fragment {
	var list []script.Fragment
	columns := t.plain()
	for _, at := range g.Perm(len(columns))[:min(1+g.IntN(2), len(columns))] {
		c := columns[at]
		v := c.literal(g.Rand)
		switch n := g.IntN(10); {
		case n == 0:
			v = "DEFAULT"
		case n == 1 && reads:
			v = alias + g.source(t, c).name
		case n == 2 && reads && (c.family == number || c.family == text) && g.oneIn(3):
			v = g.pick("1 / 3", "(SELECT AVG(n) FROM (SELECT 1 AS n UNION SELECT 2 UNION SELECT 4) numbers)")
		case n <= 4 && reads && c.family == number:
			v = fmt.Sprintf(g.pick("%s + 1", "%s - 2", "%s * 100", "CEIL(%s)", "%s / 3"), alias+c.name)
		case n <= 4 && reads && c.family == text:
			v = fmt.Sprintf(g.pick("CONCAT(%s, 'x')", "UPPER(%s)", "LEFT(%s, 1)"), alias+c.name)
		}
		list = append(list, script.Text(alias+c.name+" = "+v).Labelled(c.name))
	}
	if t.keyed && reads && g.oneIn(5) {
		if t.related && t.indexesVirtual { // InnoDB may cascade the virtual column's new value as the key's, and then fails or crashes.
			list = nil
		}
		list = append(list, script.Text(alias+"id = "+g.pick(alias+"id + 1", alias+"id - 1", "3", "30")))
	}
	return script.List(", ", list...)
}

// rows returns the clauses that choose some rows, and their order.
func (g *generator) rows(t *table) script.Fragment {
	c, other := g.anyColumn(t), script.Pick(g.Rand, g.tables...)
	where := g.pick("id = "+pickOf(g.Rand, smallIntegers), "id > 2", "id < 4", "id % 2 = 0", c.name+" <=> NULL", c.name+" IS NULL", c.name+" IS NOT NULL")
	switch {
	case g.oneIn(3) && c.family != misc && !c.generated:
		operator, literal := g.pick(" = ", " > ", " <= "), pickOf(g.Rand, c.usual)
		where = c.name + operator + literal
		if c.inPrefixKey && (literal == "'ß'" || literal == "'ss'") { // MySQL holds the two equal, unless it reads that index.
			where = "CONCAT(" + c.name + ")" + operator + literal
		}
	case g.oneIn(6) && (!t.related || !other.related):
		where = fmt.Sprintf(g.pick("id IN (SELECT id FROM %[2]s)", "NOT EXISTS (SELECT 1 FROM %[2]s o WHERE o.id = %[1]s.id)", "id > (SELECT MIN(id) FROM %[2]s)"), t.name, other.name)
	}
	return script.Join("", script.Text(" WHERE "+where).Optional(), script.Text(" ORDER BY id"+g.pick("", "", " DESC")), g.optional(3, " LIMIT 2"))
}

// updateJoin changes one row, since MySQL's plan decides which of several errors it would give.
func (g *generator) updateJoin(t, other *table) script.Fragment {
	c := script.Pick(g.Rand, t.plain()...)
	set := script.Text("a." + c.name + " = b." + g.source(other, c).name)
	if g.oneIn(3) {
		set = g.assignments(t, "a.", false)
	}
	join := fmt.Sprintf("%s a %s %s b ON b.id = a.id%s", t.name, g.pick("JOIN", "LEFT JOIN"), other.name, g.pick("", " + 1"))
	return script.Format("UPDATE "+join+" SET {} WHERE a.id = "+pickOf(g.Rand, smallIntegers), set)
}

func (g *generator) deleteJoin(t, other *table) script.Fragment {
	where := "a.id > 3"
	if t.related { // The order of deletions may decide whether a foreign key allows them.
		where = "a.id = " + pickOf(g.Rand, smallIntegers)
	}
	return script.Textf(g.pick("DELETE a FROM %s a JOIN %s b ON a.id %s b.id WHERE %s", "DELETE FROM a USING %s a, %s b WHERE a.id %s b.id AND %s"),
		t.name, other.name, g.pick("=", ">"), where)
}
