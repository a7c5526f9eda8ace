package querygen

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// family is types whose values can be compared and merged.
type family int

const (
	integers family = iota
	decimals
	// doubles are sums of a few powers of two, so that their sums do not depend on order.
	doubles
	texts
	dates
	familyCount
)

// term is an expression. In a query's result, its SQL is the name of its column.
type term struct {
	sql    fragment
	family family
}

// table is something that a FROM can name.
type table struct {
	name    string
	columns []term
	// stored is set if it has a column id whose values are distinct.
	stored bool
}

// generator makes the queries of one script.
type generator struct {
	r      *rand.Rand
	tables []table
	// types has that of one column of each family, as a source of literals.
	types [familyCount]columnType
	// aliases counts those of one query's tables, and names those of all columns.
	aliases, names int
	// folded is set once the query can choose among texts that are equal.
	folded bool
	// outermost is set until a statement's first SELECT is begun.
	outermost bool
}

const (
	queriesPerScript = 250
	// maxAliases is how many tables a query has before it stops joining more.
	maxAliases    = 8
	smallIntegers = "0|1|1|2|2|3|4|7"
)

// Structures makes three small tables and a view, and queries of them.
func Structures(r *rand.Rand) (s script.Script) {
	g := &generator{r: r}
	// Merging a derived table into its query changes some of MySQL's rows and column names.
	s = append(s, script.Statement{SQL: text("SET optimizer_switch = 'derived_merge=off'"), MySQLOnly: true})
	collation := script.Pick(r, "", "", " COLLATE utf8mb4_general_ci", " COLLATE utf8mb4_bin", " COLLATE utf8mb4_0900_as_cs")
	for n := range 3 {
		g.types = [familyCount]columnType{
			integers: {name: script.Pick(r, "INT", "BIGINT", "TINYINT", "SMALLINT"), values: smallIntegers + "|-1"},
			decimals: {name: script.Pick(r, "DECIMAL(6,2)", "DECIMAL(10,1)"), values: "0|1|1.5|2|2.5|-1.5|3"},
			doubles:  {name: "DOUBLE", values: "0e0|1e0|1.5e0|2e0|-0.25e0|3e0"},
			texts:    {name: script.Pick(r, "VARCHAR(8)", "VARCHAR(20)", "CHAR(4)") + collation, values: "''|'a'|'A'|'á'|'ab'|'b'|'B'|'b '|'c'"},
			dates:    {name: script.Pick(r, "DATE", "DATETIME"), values: "'2024-01-01'|'2024-01-02'|'2024-01-03'|'2024-02-29'|'1999-12-31'"},
		}
		t := table{name: fmt.Sprint("t", n+1), stored: true, columns: []term{{text("id"), integers}}}
		var columns []tableColumn
		for i, f := range []family{integers, integers, decimals, doubles, texts, dates} {
			name := string("iknfsd"[i])
			columns, t.columns = append(columns, tableColumn{name, g.types[f], script.OneIn(r, 5)}), append(t.columns, term{text(name), f})
		}
		s, g.tables = append(s, createTable(r, t.name, columns, script.Pick(r, 0, 1, 3, 5, 6, 7, 8, 8, 9, 9), r.IntN(5))...), append(g.tables, t)
	}
	g.aliases = maxAliases // The view has no join, so that joins of it stay small.
	view := g.query(script.Pick(r, 0, 0, 1), nil, nil)
	viewFolded := g.folded
	s, g.tables = append(s, script.Exec(format("CREATE VIEW v AS {}", view.sql))), append(g.tables, table{name: "v", columns: view.columns})
	for range queriesPerScript {
		g.aliases, g.folded = 0, viewFolded
		if g.oneIn(50) {
			s = append(s, g.numbering()...)
			continue
		}
		q := g.statement()
		s = append(s, script.Statement{SQL: q.sql, Query: true, Ordered: q.ordered, Folded: g.folded})
	}
	return s
}

// query is a SELECT or a set operation.
type query struct {
	sql     fragment
	columns []term
	ordered bool
}

func (g *generator) oneIn(n int) bool { return script.OneIn(g.r, n) }

func (g *generator) alias(prefix string) string {
	g.aliases++
	return fmt.Sprint(prefix, g.aliases)
}

func (g *generator) statement() query {
	depth := script.Pick(g.r, 0, 0, 0, 1, 1, 1, 1, 2)
	if !g.oneIn(6) {
		g.outermost = true
		return g.query(depth, nil, nil)
	}
	stored := g.tables
	defer func() { g.tables = stored }()
	var definitions []fragment
	for range 1 + g.r.IntN(2) {
		name, body := g.alias("w"), g.query(g.r.IntN(2), nil, nil)
		if g.oneIn(3) {
			body = g.recursive(name)
		}
		definitions = append(definitions, format(name+" AS ({})", body.sql))
		common := table{name: name, columns: body.columns}
		g.tables = append(slices.Clip(g.tables), common, common)
	}
	q := g.query(min(depth, 1), nil, nil)
	q.sql = format("WITH RECURSIVE {} {}", script.List(", ", definitions...), q.sql)
	return q
}

// numbering assigns variables as a query goes through a table, and then selects them.
func (g *generator) numbering() script.Script {
	t := g.tables[g.r.IntN(3)]
	rows := scope{own: t.columns}
	items := script.Pick(g.r,
		text("@n := @n + 1"),
		text("@n AS before_it, @n := @n + COALESCE(i, 0) AS total"),
		text("@n := @n + COALESCE(n, 0) AS total"),
		text("@n := IF(@last = k, @n + 1, 1) AS place, @last := k"),
		format("(@n := @last := {}) + 1 AS next", g.column(rows, integers)),
	)
	from, before := text(t.name), "SET @n = 0, @last = -5"
	if g.oneIn(2) {
		from, before = text(t.name+", (SELECT @n := 10, @last := -5) start"), script.Pick(g.r, before, "SET @n = '', @last = 1")
	}
	var where, limit fragment
	if g.oneIn(2) {
		// MySQL cannot be asked twice, and its range of an indexed CHAR may miss a row.
		others := slices.DeleteFunc(slices.Clone(t.columns), func(c term) bool { return c.family == texts })
		where = format(" WHERE {}", g.condition(scope{own: others}, 1)).Optional()
	}
	if g.oneIn(3) {
		limit = limitClause(g.r).Optional()
	}
	order := format("{}"+direction(g.r)+", id", script.Pick(g.r, t.columns...).sql)
	return script.Script{
		script.Exec(text(before)),
		{SQL: format("SELECT id, {} FROM {}{} ORDER BY {}{}", items, from, where, order, limit), Ordered: true},
		script.Query(text("SELECT @n, @last")),
	}
}

// recursive counts up from some rows, and may follow a table's rows as it goes.
func (g *generator) recursive(name string) query {
	from, through := g.tables[g.r.IntN(3)].name, g.tables[g.r.IntN(3)].name
	step := script.Pick(g.r,
		"SELECT c1, c2 + 1 FROM "+name,
		"SELECT c1 + c2, c2 + 1 FROM "+name,
		"SELECT x.k, c2 + 1 FROM "+name+" JOIN "+through+" x ON x.id = c1",
		"SELECT x.id, c2 + 1 FROM "+through+" x JOIN "+name+" ON x.id = c1 + 1",
	)
	sql := script.Textf("SELECT i + 0 AS c1, 0 AS c2 FROM %s WHERE id < 4 %s %s WHERE c2 < %d", from, script.Pick(g.r, "UNION", "UNION ALL"), step, g.r.IntN(3))
	return query{sql: sql, columns: []term{{text("c1"), integers}, {text("c2"), integers}}}
}

// query makes one whose columns are of some families, or of any if those are nil. It may use
// the columns of enclosing queries.
func (g *generator) query(depth int, outer []term, families []family) query {
	if families == nil {
		for range 1 + g.r.IntN(3) {
			families = append(families, g.family())
		}
	}
	return g.sometimesOrdered(g.unordered(depth, outer, families), families)
}

func (g *generator) sometimesOrdered(q query, families []family) query {
	if g.oneIn(3) {
		q.sql, q.ordered = format("{} ORDER BY {}", q.sql, g.totalOrder(q.columns)), true
		if g.oneIn(2) {
			q.sql = format("{}{}", q.sql, limitClause(g.r).Optional())
		}
		g.folded = g.folded || slices.Contains(families, texts)
	}
	return q
}

func (g *generator) unordered(depth int, outer []term, families []family) query {
	if !g.oneIn(7) {
		return g.block(depth, outer, families)
	}
	depth = max(depth-1, 0)
	q := g.block(depth, outer, families)
	for range script.Pick(g.r, 1, 1, 2) {
		right := g.block(depth, outer, families)
		if g.oneIn(4) {
			right.sql = format("({})", g.sometimesOrdered(right, families).sql)
		}
		q.sql = format("{}{}", q.sql, format(" {} {}", setOperator(g.r), right.sql).Optional())
	}
	g.folded = true
	return q
}

// totalOrder orders by every column, so that only equal rows are tied.
func (g *generator) totalOrder(columns []term) fragment {
	keys := make([]fragment, len(columns))
	for i, at := range g.r.Perm(len(columns)) {
		key := columns[at].sql
		if g.oneIn(2) {
			key = script.Textf("%d", at+1)
		}
		keys[i] = format("{}"+direction(g.r), key)
	}
	return script.Join(", ", keys...)
}

func (g *generator) family() family {
	return script.Pick(g.r, integers, integers, integers, decimals, doubles, texts, texts, dates)
}

// block makes one SELECT.
func (g *generator) block(depth int, outer []term, families []family) (q query) {
	outermost := g.outermost
	g.outermost = false
	from := g.from(depth, outer)
	g.names++
	oneRow := fmt.Sprint("one", g.names)
	rows := scope{own: from.columns, outer: outer, depth: depth}
	var where, rest fragment
	if !g.oneIn(4) {
		where = format(" WHERE {}", script.Condition(g.condition(rows, 2))).Optional()
	}
	item := func(f family) fragment { return g.expression(rows, f, 2) }
	grouped := false
	switch g.r.IntN(10) {
	case 0, 1, 2:
		grouped = true
		item, rest = g.grouping(rows, oneRow, outermost && from.identity != nil)
	case 3, 4:
		if from.identity != nil || len(from.columns) < 8 { // MySQL's frames take quadratic time.
			item = g.sometimesWindowed(rows, from.identity, item)
		}
	}
	items := make([]fragment, len(families))
	for i, f := range families {
		g.names++
		name := script.Textf("x%d", g.names)
		items[i], q.columns = format("{} AS {}", item(f), name), append(q.columns, term{name, f})
	}
	// In the restatement, MySQL cannot tell that the FROM has one row, and it groups before it
	// applies DISTINCT, an ORDER BY or the comparison of an IN.
	var distinct, opening, closing fragment
	if g.oneIn(7) {
		distinct, g.folded = text("DISTINCT ").Optional(), true
	}
	if !distinct.IsEmpty() || grouped {
		opening, closing = script.Either("", "* FROM (SELECT "), script.Either("", fmt.Sprint(") inner", g.names))
	}
	q.sql = format("SELECT {}{}{} FROM {}{}{}{}{}", distinct, opening, script.Join(", ", items...), from.sql, script.Either("", joinOneRow(oneRow)), where, rest, closing)
	return q
}

// grouping returns a maker of items, and the GROUP BY and the HAVING. It tries the limits of
// ONLY_FULL_GROUP_BY only if asked, since in a subquery MySQL checks what it has rewritten.
func (g *generator) grouping(rows scope, oneRow string, daring bool) (item func(family) fragment, clauses fragment) {
	g.folded = true
	groups := scope{outer: rows.outer, rows: &rows}
	var keys []fragment
	for range g.r.IntN(3) {
		key := script.Pick(g.r, rows.own...)
		groups.own, keys = append(groups.own, key), append(keys, key.sql)
	}
	computed := term{family: -1}
	if daring && g.oneIn(4) {
		computed = term{format("COALESCE({}, 0) % 2", g.column(rows.local(), integers)), integers}
		keys = append(keys, computed.sql)
	}
	if len(keys) > 0 {
		clauses = format(" GROUP BY {}", script.Join(", ", keys...))
	}
	rollup := len(keys) > 0 && g.oneIn(6)
	if rollup {
		clauses = format("{} WITH ROLLUP", clauses)
	} else if len(keys) > 0 { // In the restatement, MySQL cannot tell that there is one group.
		clauses = format("{}{}", clauses, script.Either("", ", "+oneRow+".one"))
	}
	if g.oneIn(3) { // MySQL does not always find a column of GROUP BY that is not selected.
		clauses = format("{}{}", clauses, format(" HAVING {}", g.condition(scope{rows: &rows}, 1)).Optional())
	}
	item = func(f family) fragment {
		switch {
		case f == computed.family && g.oneIn(2):
			return computed.sql
		case rollup && f == integers && g.oneIn(3):
			return format("GROUPING({})", script.Pick(g.r, script.Pick(g.r, keys...), script.Join(", ", keys...)))
		case daring && g.oneIn(8): // This is an error unless the keys determine it.
			return g.column(rows.local(), f)
		}
		return g.expression(groups, f, 1)
	}
	if len(keys) > 0 && computed.family < 0 && g.oneIn(3) {
		identity := keys
		if rollup { // A total may have the keys of a group whose own are NULL.
			identity, clauses = nil, clauses.Rare()
		}
		item = g.sometimesWindowed(scope{own: groups.own, rows: &rows}, identity, item)
	}
	return item, clauses
}

// fromClause is a FROM, or a part of one.
type fromClause struct {
	sql     fragment
	columns []term
	// identity, unless nil, is expressions whose values differ for any two rows.
	identity []fragment
	stored   bool
}

func (g *generator) from(depth int, outer []term) fromClause {
	from := g.table(depth, nil)
	for range script.Pick(g.r, 0, 0, 0, 0, 1, 1, 1, 2, 3) {
		if len(from.identity) > 3 || g.aliases >= maxAliases {
			break
		}
		right := g.table(depth, from.columns)
		if g.oneIn(8) {
			right = g.join(right, g.table(0, nil), outer)
			right.sql = format("({})", right.sql)
		}
		from = g.join(from, right, outer)
	}
	return from
}

func (g *generator) join(left, right fromClause, outer []term) fromClause {
	joined := fromClause{columns: slices.Concat(left.columns, right.columns)}
	if left.identity != nil && right.identity != nil {
		joined.identity = slices.Concat(left.identity, right.identity)
	}
	kind := script.Pick(g.r, "JOIN", "JOIN", "INNER JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT OUTER JOIN", "RIGHT JOIN")
	if left.stored && right.stored && g.oneIn(6) {
		joined.sql = format("{} "+kind+" {} USING ("+script.Pick(g.r, "id", "i", "k", "i, k", "d", "n")+")", left.sql, right.sql)
		return joined
	}
	if left.stored && g.oneIn(10) {
		joined.sql = format("{} CROSS JOIN {}", left.sql, right.sql)
		return joined
	}
	key := script.Pick(g.r, right.columns...)
	other := g.comparable(key.family)
	if !slices.ContainsFunc(left.columns, func(t term) bool { return t.family == other }) {
		other = key.family // To look a constant up, MySQL may round it to the key's type.
	}
	on := format("{} "+script.Pick(g.r, "=", "=", "=", "=", comparison(g.r))+" {}", key.sql, g.column(scope{own: left.columns}, other))
	if g.oneIn(3) {
		more := g.condition(scope{own: joined.columns, outer: outer}, 1)
		on = format("{}{}", on, format(script.Pick(g.r, " AND {}", " AND {}", " OR {}"), more).Optional())
	}
	joined.sql = format("{} "+kind+" {} ON {}", left.sql, right.sql, script.Condition(on))
	return joined
}

// table names a table, or derives one. A lateral one may use the columns to its left.
func (g *generator) table(depth int, left []term) fromClause {
	t, alias := script.Pick(g.r, g.tables...), g.alias("a")
	from := fromClause{sql: text(t.name + " " + alias), stored: t.stored}
	if !t.stored {
		from.sql = script.Either(t.name+" "+alias, "(SELECT d.* FROM "+t.name+" d"+joinOneRow("one")+") "+alias)
	}
	switch {
	case depth > 0 && left != nil && g.oneIn(15):
		q := g.query(depth-1, left, nil)
		t, from = table{columns: q.columns}, fromClause{sql: format("LATERAL ({}) "+alias, q.sql).Rare()}
	case depth > 0 && g.oneIn(4):
		q := g.query(depth-1, nil, nil)
		t, from = table{columns: q.columns}, fromClause{sql: format("({}{}{}) AS "+alias, script.Either("", "SELECT d.* FROM ("), q.sql, script.Either("", ") d"+joinOneRow("one")))}
	case t.stored:
		from.identity = []fragment{text(alias + ".id")}
	}
	for _, c := range t.columns {
		from.columns = append(from.columns, term{format(alias+".{}", c.sql), c.family})
	}
	return from
}

// joinOneRow returns a join that changes no rows, but keeps MySQL from knowing beforehand that there
// is at most one. When it knows, it takes shortcuts that give windows wrong rows.
func joinOneRow(alias string) string {
	return " JOIN (SELECT 1 AS one UNION SELECT 1) " + alias + " ON TRUE"
}
