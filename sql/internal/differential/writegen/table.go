package writegen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// table is what the generator knows of a table. Its column id tells all of its rows apart, so
// that ORDER BY id decides the order in which they are written.
type table struct {
	name string
	// keyed is set if a key keeps id unique. Otherwise each row is given a new one.
	keyed, auto bool
	columns     []column // other than id
	// referenced is the columns that a foreign key may reference.
	referenced []column
	// related is set if a foreign key joins it to any table, and recursive if to itself.
	related, recursive bool
	// indexesVirtual is set if an index may have a virtual column or an expression.
	indexesVirtual bool
}

type column struct {
	name string
	columnType
	generated, hasDefault bool
	// fixed is set if an expression or a foreign key of the table's definition reads it.
	fixed bool
	// inExpressionKey is set if an index has an expression of it. MySQL keeps the type of that when the column changes.
	inExpressionKey bool
	// inPrefixKey is set if an index has its first character alone.
	inPrefixKey bool
}

var idColumn = column{name: "id", columnType: typeNamed("INT")}

// generator makes one script.
type generator struct {
	*rand.Rand
	tables []*table
	// names and ids count the names and the row IDs that have been made up.
	names, ids int
	// alters is set if the script compares changes of its tables.
	alters bool
}

func (g *generator) oneIn(n int) bool { return script.OneIn(g.Rand, n) }

func (g *generator) pick(choices ...string) string { return script.Pick(g.Rand, choices...) }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (t *table) plain() []column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return c.generated })
}

func (g *generator) anyColumn(t *table) column { return script.Pick(g.Rand, t.columns...) }

// optional returns a clause that is there once in n times.
func (g *generator) optional(n int, format string, args ...any) script.Fragment {
	if !g.oneIn(n) {
		return script.Fragment{}
	}
	return script.Textf(format, args...).Optional()
}

// definition returns what follows a column's name, if it is to have a type.
func (g *generator) definition(c *column, t columnType) script.Fragment {
	byDefault := pickOf(g.Rand, t.usual)
	if t.blob || g.oneIn(8) {
		byDefault = "(" + byDefault + ")"
	}
	clause := g.optional(2, "DEFAULT %s", byDefault)
	c.hasDefault = c.hasDefault || !clause.IsEmpty()
	return script.Join(" ", script.Text(t.name), g.optional(4, "NOT NULL"), clause, g.optional(20, `COMMENT 'it''s \\ é'`))
}

// derived returns the type and the expression of a value that follows from a column.
func (g *generator) derived(c column) (typ, expression string) {
	typ, expression = g.anyDerived(c)
	// Whether an ALTER TABLE fails on a value that IGNORE has cut to fit depends on its algorithm.
	if g.alters && !roomy(typ, c) {
		return "INT", "ISNULL(" + c.name + ")"
	}
	return typ, expression
}

func (g *generator) anyDerived(c column) (typ, expression string) {
	switch c.family {
	case number:
		return g.pick("INT", "DECIMAL(5,2)", "TINYINT", "DOUBLE"), fmt.Sprintf(g.pick("%s * 2", "FLOOR(%s)", "(%s > 1) + 5", "10 - (%s - 1)", "COALESCE(%s, 0)", "-%s", "%s / 4"), c.name)
	case text:
		return g.pick("VARCHAR(4)", "VARCHAR(30)"), fmt.Sprintf(g.pick("LOWER(%s)", "CONCAT(%s, '''x')", "LEFT(%s, 1)", "CHAR_LENGTH(%s)", "(%s LIKE 'a!_%%' ESCAPE '!') + 5", `REPLACE(%s, '\\', '/')`), c.name)
	case date:
		return "INT", fmt.Sprintf(g.pick("YEAR(%s)", "DAY(%s + INTERVAL 1 DAY)"), c.name)
	}
	if c.isJSON() {
		return "VARCHAR(30)", c.name + "->>'$.b'"
	}
	return "INT", "ISNULL(" + c.name + ")"
}

// condition returns a test of a column that most of its usual values pass.
func (g *generator) condition(c column) string {
	switch c.family {
	case number:
		return fmt.Sprintf(g.pick("%s >= 0", "%s < 10", "%s <> 3", "%s BETWEEN 0 AND 7", "NOT (%s = 2 OR %[1]s = 5)", "%s NOT IN (1, 7)"), c.name)
	case text:
		return fmt.Sprintf(g.pick("%s <> ''", "CHAR_LENGTH(%s) < 2", "%s NOT LIKE 'b%%'", "%s <> 'A'", `%s NOT LIKE '%%\_'`), c.name)
	case date:
		return c.name + " >= '2000-01-01'"
	}
	return c.name + " IS NOT NULL"
}

// keyParts returns the columns of an index, or nothing if those that it picked cannot have one.
func (g *generator) keyParts(t *table) script.Fragment {
	var parts []script.Fragment
	for _, at := range g.Perm(len(t.columns))[:min(1+g.IntN(2), len(t.columns))] {
		c, part := &t.columns[at], t.columns[at].name
		switch {
		case c.isJSON():
			continue
		case c.blob || c.family == text && g.oneIn(5):
			part, c.inPrefixKey = part+"(1)", true
		case g.oneIn(10) && !c.generated && c.family == number:
			part, c.fixed, c.inExpressionKey = "("+part+" + 1)", true, true
		case g.oneIn(10) && !c.generated && c.family == text:
			part, c.fixed, c.inExpressionKey = "(LOWER("+part+"))", true, true
		case g.oneIn(10):
			part += " DESC"
		}
		t.indexesVirtual = t.indexesVirtual || c.generated || c.inExpressionKey
		parts = append(parts, script.Text(part).Labelled(c.name))
	}
	if len(parts) == 0 {
		return script.Text("id")
	}
	return script.List(", ", parts...)
}

var actions = []string{"CASCADE", "CASCADE", "SET NULL", "RESTRICT", "NO ACTION"}

// createTable returns the definition of a new table, which may reference the earlier ones or itself.
func (g *generator) createTable() script.Statement {
	t := &table{name: fmt.Sprint("t", len(g.tables)+1), keyed: !g.oneIn(5)}
	id := g.pick("id INT", "id INT NOT NULL")
	if t.keyed {
		t.auto, t.referenced = g.oneIn(2), []column{idColumn}
		id = "id INT " + g.pick("PRIMARY KEY", "PRIMARY KEY", "NOT NULL UNIQUE")
		if t.auto {
			id += " AUTO_INCREMENT"
		}
	}
	g.tables = append(g.tables, t)
	elements := slices.Concat([]script.Fragment{script.Text(id)}, g.ownColumns(t))
	for range g.IntN(3) {
		elements = append(elements, script.Format(g.pick("KEY", "KEY", "UNIQUE KEY")+"{} ({})", g.indexType(), g.keyParts(t)).Optional())
	}
	for range g.IntN(2) {
		c := &t.columns[g.IntN(len(t.columns))]
		c.fixed = true
		elements = append(elements, script.Textf("CHECK (%s)%s", g.condition(*c), g.pick("", "", "", "", " NOT ENFORCED")).Optional().Labelled(c.name))
	}
	if c := g.anyColumn(t); !c.blob && !c.generated && g.oneIn(2) {
		t.referenced = append(t.referenced, c)
		elements = append(elements, script.Textf("UNIQUE KEY %s (%s)", g.name("u"), c.name).Optional().Labelled(c.name))
	}
	for range g.IntN(3) {
		elements = append(elements, g.foreignKey(t)...)
	}
	return script.Exec(script.Format("CREATE TABLE "+t.name+" ({}){}", script.Join(", ", elements...), g.optional(10, " AUTO_INCREMENT=5")))
}

func (g *generator) ownColumns(t *table) (definitions []script.Fragment) {
	for range 1 + g.IntN(3) {
		c := column{name: g.name("c"), columnType: pickType(g.Rand)}
		definitions = append(definitions, script.Format(c.name+" {}", g.definition(&c, c.columnType)).Labelled(c.name))
		t.columns = append(t.columns, c)
	}
	if from := &t.columns[g.IntN(len(t.columns))]; g.oneIn(3) {
		from.fixed = true
		typ, expression := g.derived(*from)
		kind := g.pick("STORED", "VIRTUAL")
		// MySQL fails later statements over a virtual value that IGNORE has let in.
		if from.columnType.name == "TIMESTAMP" || !roomy(typ, *from) {
			kind = "STORED"
		}
		c := column{name: g.name("g"), columnType: typeNamed("INT"), generated: true}
		if strings.HasPrefix(typ, "VARCHAR") {
			c.columnType = typeNamed("VARCHAR(4)")
		}
		t.columns = append(t.columns, c)
		definitions = append(definitions, script.Textf("%s %s AS (%s) %s", c.name, typ, expression, kind).Labelled(c.name))
	}
	return definitions
}

// roomy reports whether a type holds all that derived makes of a column.
func roomy(typ string, from column) bool {
	switch from.family {
	case number:
		return typ == "DOUBLE" && !strings.Contains(from.columnType.name, "BIGINT") && from.columnType.name != "DOUBLE"
	case text:
		return typ == "VARCHAR(30)" && !from.blob
	}
	return true
}

// foreignKey returns a new column and its foreign key, or nothing if the table that it picked has no key.
func (g *generator) foreignKey(t *table) []script.Fragment {
	parent := script.Pick(g.Rand, g.tables...)
	if len(parent.referenced) == 0 || parent == t && g.oneIn(2) {
		return nil
	}
	key := script.Pick(g.Rand, parent.referenced...)
	c := column{name: g.name("f"), columnType: key.columnType, fixed: true}
	c.usual += "|NULL|NULL"
	t.columns, t.related, parent.related = append(t.columns, c), true, true
	t.recursive = t.recursive || parent == t
	return []script.Fragment{
		script.Text(c.name + " " + c.columnType.name).Labelled(c.name),
		script.Join(" ", script.Textf("FOREIGN KEY (%s) REFERENCES %s (%s)", c.name, parent.name, key.name),
			script.Text("ON DELETE "+g.pick(actions...)).Optional(), g.optional(2, "ON UPDATE %s", g.pick(actions...))).Optional().Labelled(c.name),
	}
}
