package writegen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// copyTable makes a table from another's definition or from a query, and compares its columns and its rows.
func (g *generator) copyTable(t *table) script.Script {
	name := g.name("copy")
	if g.oneIn(6) {
		return append(script.Script{script.Exec(script.Textf("CREATE TABLE %s LIKE %s", name, t.name))}, describe(name)...)
	}
	create := script.Exec(script.Format("CREATE TABLE "+name+" AS {}", g.selection(t)), name)
	return script.Script{create, describe(name)[0], script.Exec(script.Text("DROP TABLE IF EXISTS " + name))}
}

// selection returns a query of a table, which it names s.
func (g *generator) selection(t *table) script.Fragment {
	from, other := " FROM "+t.name+" s", script.Pick(g.Rand, g.tables...)
	where := " WHERE TRUE"
	for _, c := range t.columns {
		if c.family == date { // In strict mode a zero date fails MySQL's temporary table, if its plan has one.
			where += " AND NOT YEAR(s." + c.name + ") <=> 0"
		}
	}
	switch g.IntN(10) {
	case 0:
		return script.Text("SELECT *" + from + g.pick("", " JOIN "+other.name+" o USING (id)"))
	case 1:
		return script.Format("SELECT {} FROM "+other.name+" o "+g.pick("LEFT", "RIGHT", "INNER")+" JOIN "+t.name+" s ON s.id = o.id + 1"+where, g.selected(t, g.scalar))
	case 2:
		return script.Format("SELECT {}"+from+where, g.selected(t, g.aggregate))
	case 3:
		// MySQL takes the MAX of no TIMESTAMP for a zero date, unless an index gives it the groups.
		where = strings.NewReplacer("NOT YEAR", "YEAR", "<=> 0", "> 0").Replace(where)
		return script.Format("SELECT s.id, {}"+from+where+" GROUP BY s.id"+g.pick("", "", " WITH ROLLUP"), g.selected(t, g.aggregate))
	case 4:
		inner := script.Format("SELECT {}"+from+where+g.pick("", " LIMIT 1000"), g.selected(t, g.scalar))
		return script.Format(g.pick("SELECT * FROM ({}) d", "WITH d AS ({}) SELECT * FROM d"), inner)
	case 5:
		c := g.anyColumn(t)
		inner := script.Pick(g.Rand, g.aggregate(c), g.over(c, "@"))
		return script.Format("SELECT (SELECT {}"+from+where+" AND s.id = o.id) AS a FROM "+other.name+" o", inner)
	case 6:
		c := g.anyColumn(t)
		item := g.pick("s."+c.name, "s."+c.name, "1", "'ab'")
		return script.Textf("SELECT s.id, %[1]s AS a%[2]s UNION ALL SELECT s.id, %[1]s%[2]s", item, from+where).Rare()
	}
	return script.Format("SELECT {}"+from+where, g.selected(t, g.scalar))
}

// selected returns a list of expressions, each of one column.
func (g *generator) selected(t *table, of func(column) script.Fragment) script.Fragment {
	var items []script.Fragment
	for range 1 + g.IntN(3) {
		c := script.Pick(g.Rand, append(slices.Clip(t.columns), idColumn)...)
		items = append(items, script.Format("{} AS "+g.name("a"), of(c)).Labelled(c.name))
	}
	return script.List(", ", items...)
}

// over returns one of some expressions of a column, which stands for each @ in them. One of an unusual type is rare.
func (g *generator) over(c column, forms ...string) script.Fragment {
	e := script.Text(strings.ReplaceAll(g.pick(forms...), "@", "s."+c.name))
	if c.generated || c.family == misc || c.blob || c.family == number && !slices.Contains([]string{"INT", "BIGINT", "DECIMAL(5,2)", "DOUBLE"}, c.columnType.name) {
		return e.Rare()
	}
	return e
}

func (g *generator) scalar(c column) script.Fragment {
	switch n := g.IntN(10); {
	case n < 3:
		return script.Text("s." + c.name)
	case n < 4:
		return script.Text(g.pick("1", "-1", "123456789", "-123456789", "12345678901", "1.50", "-0.5", "1e0", "'abc'", "''", "NULL", "TRUE", "DATE '2024-02-29'",
			"ROW_NUMBER() OVER (ORDER BY s.id) > 0", "RANK() OVER (ORDER BY s.id)"))
	case n < 7 && c.isJSON():
		return g.over(c, "@->'$.b'", "@->>'$.b'")
	case n < 5 || c.family == misc:
		return g.over(c, "@ IS NULL", "@ <=> NULL", "@ = @", "CAST(@ IS NULL AS SIGNED)", "IF(@ IS NULL, 'yes', 'no')", "CASE WHEN @ IS NULL THEN 1 ELSE 0 END", "CASE WHEN @ IS NULL THEN 2.5 END")
	case c.family == text:
		return g.over(c, "CONCAT(@, '-', s.id)", "UPPER(@)", "LOWER(@)", "TRIM(@)", "LEFT(@, 2)", "COALESCE(@, 'nothing')", "IFNULL(@, '')", "IF(s.id > 1, @, s.id)", "CAST(@ AS CHAR)", "CAST(@ AS CHAR(600))", "@ LIKE 'a%'", "@ IN ('a', 'b')")
	case c.family == date:
		return g.over(c, "DATE(@)", "YEAR(@)", "MONTH(@)", "DAY(@) + 1", "@ - INTERVAL 1 DAY", "CAST(@ AS DATETIME)", "CAST(@ AS CHAR(30))", "@ BETWEEN '2000-01-01' AND '2030-01-01'")
	}
	operand := g.pick("1", "100", "-2", "1.5", "s.id", "@", "2e0")
	return g.over(c, "@ + "+operand, "@ - "+operand, "@ * "+operand, "@ / 4", "-@", "ABS(@)", "NOT @", "(@ + 1) * "+operand, "@ > 1 AND @ < 5", "COALESCE(@, "+operand+")", "IFNULL(@, 0)",
		"IF(s.id > 1, @, "+operand+")", fmt.Sprintf("ROUND(@ * 1.25, %d)", g.IntN(4)), "CAST(@ AS DECIMAL(30,3))", "CAST(@ AS DOUBLE)", "CONCAT('n', @)")
}

func (g *generator) aggregate(c column) script.Fragment {
	switch {
	case c.family == text && g.oneIn(2): // It is of one row, since MAX may give any of several equal texts.
		return g.over(c, "MAX(IF(s.id = 1, @, NULL))", "MAX(CASE WHEN s.id = 2 THEN UPPER(@) END)")
	case c.family == text || c.family == misc || c.generated:
		return g.over(c, "COUNT(*)", "COUNT(@)", "SUM(@ IS NULL)")
	case c.family == date:
		return g.over(c, "COUNT(DISTINCT @)", "MIN(@)", "MAX(@)")
	case strings.HasPrefix(c.columnType.name, "FLOAT") || strings.HasPrefix(c.columnType.name, "DOUBLE"): // A sum depends on the order of rows.
		return g.over(c, "COUNT(@)", "MIN(@)", "MAX(@)")
	}
	return g.over(c, "SUM(@)", "AVG(@)", "MIN(@)", "MAX(@)", "MAX(@ + 1)", "SUM(@ * 1.5)", "ROUND(AVG(@), 2)", "COALESCE(SUM(@), 0)", "SUM(@) / COUNT(*)", "COUNT(*) + 1")
}
