package querygen

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// scope is what an expression can use.
type scope struct {
	own, outer []term
	// rows, unless nil, is the scope of the arguments of aggregates.
	rows *scope
	// depth is how deeply subqueries may nest.
	depth int
}

// local returns s without subqueries or the columns of enclosing queries.
func (s scope) local() scope { return scope{own: s.own} }

func (g *generator) literal(f family) fragment {
	if f == dates {
		return text("DATE " + g.types[f].value(g.r))
	}
	return text(g.types[f].value(g.r))
}

// comparable returns a family, usually the same, that can be compared with one.
func (g *generator) comparable(f family) family {
	if f <= doubles && g.oneIn(4) {
		return script.Pick(g.r, integers, decimals, doubles)
	}
	return f
}

// column returns a column or an aggregate of a family. If there is none, it returns a value
// from a table, since a literal text would have another collation.
func (g *generator) column(s scope, f family) fragment {
	among := s.own
	if len(s.outer) > 0 && g.oneIn(3) {
		among = s.outer
	}
	among = slices.DeleteFunc(slices.Clone(among), func(t term) bool { return t.family != f })
	switch {
	case s.rows != nil && (len(among) == 0 || g.oneIn(2)):
		return g.aggregate(s.rows.local(), f, true).Expression()
	case len(among) > 0:
		return script.Pick(g.r, among...).sql.Expression()
	case f == texts:
		g.folded = true
		return text("(SELECT MAX(s) FROM t1)").Expression()
	case f == integers:
		return text("(1 + 1)").Expression() // A number alone would be a position.
	}
	return g.literal(f).Expression()
}

// aggregate returns a call whose result is of a family.
func (g *generator) aggregate(rows scope, f family, grouped bool) fragment {
	argument := func(f family) fragment {
		if rows.rows != nil || !slices.ContainsFunc(rows.own, func(t term) bool { return t.family == f }) {
			return g.column(rows, f)
		}
		if grouped && g.oneIn(5) { // Of a constant that is NULL, MySQL counts one distinct value.
			return format("DISTINCT {}", g.column(rows, f))
		}
		return g.expression(rows, f, 1)
	}
	switch {
	case f == integers && g.oneIn(3):
		return text("COUNT(*)")
	case f == integers && g.oneIn(2):
		return format("COUNT({})", argument(g.family()))
	case f == decimals && g.oneIn(3): // The digits that an average does not show depend on the plan.
		return format("ROUND({}, 2)", nullWithoutRows(format("AVG({})", argument(script.Pick(g.r, integers, decimals))), grouped))
	case f == decimals && !g.oneIn(3):
		return nullWithoutRows(format("SUM({})", argument(script.Pick(g.r, integers, decimals))), grouped)
	case f == doubles && g.oneIn(2):
		return nullWithoutRows(format("SUM({})", argument(f)), grouped)
	}
	g.folded = g.folded || f == texts
	if !grouped {
		return format(script.Pick(g.r, "MIN", "MAX")+"({})", unrecognized(argument(f)))
	}
	return format(script.Pick(g.r, "MIN", "MAX")+"({})", argument(f))
}

// nullWithoutRows returns a sum or an average. In the restatement of one that is not over a window,
// MySQL cannot give for no rows what it gave when it last ran the query.
func nullWithoutRows(call fragment, grouped bool) fragment {
	if !grouped {
		return call
	}
	return format("{}{}{}", script.Either("", "IF(COUNT(*) = 0, NULL, "), call, script.Either("", ")"))
}

// expression returns one of a family, with at most so many levels of operations.
func (g *generator) expression(s scope, f family, levels int) fragment {
	if levels == 0 || !g.oneIn(3) {
		return g.column(s, f)
	}
	operand := func() fragment { return g.expression(s, f, levels-1) }
	var e fragment
	switch choice := g.r.IntN(6); {
	case choice <= 1 && s.depth > 0:
		e = g.scalarSubquery(s, f)
	case choice == 2:
		e = format("COALESCE({}, {})", operand(), operand())
	case choice == 3:
		e = format("CASE WHEN {} THEN {} ELSE {} END", g.condition(s, levels-1), operand(), operand())
		if f == decimals {
			e = format("({} + 0)", e) // MySQL prints the branch with its own scale, unless it stores the row.
		}
	case choice == 4 && f == integers:
		e = g.condition(s, levels-1)
	case f <= doubles:
		e = format("({} "+script.Pick(g.r, "+", "-")+" {})", operand(), script.Pick(g.r, g.literal(f), operand()))
	case f == dates:
		e = format("({} + INTERVAL 1 DAY)", operand())
	default:
		// In the restatement, MySQL cannot take two such calls for one when their literals differ only in case.
		g.names++
		e = format("NULLIF({}, {}{}{})", operand(), script.Either("", fmt.Sprint("IF(", g.names, ", ")), g.literal(f), script.Either("", ", NULL)"))
	}
	return e.Expression()
}

// scalarSubquery returns one with at most one row.
func (g *generator) scalarSubquery(s scope, f family) fragment {
	outer := slices.Concat(s.outer, s.own)
	if g.oneIn(3) {
		g.folded = true
		return format("({} ORDER BY 1"+direction(g.r)+" LIMIT 1)", g.unordered(s.depth-1, outer, []family{f}).sql)
	}
	from := g.table(0, nil)
	rows := scope{own: from.columns, outer: outer, depth: s.depth - 1}
	return format("(SELECT {} FROM {}{})", g.aggregate(rows.local(), f, true), from.sql, format(" WHERE {}", g.correlation(rows)).Optional())
}

// correlation returns a condition that compares a subquery's column with an outer one.
func (g *generator) correlation(s scope) fragment {
	key := script.Pick(g.r, s.own...)
	c := format("{} "+script.Pick(g.r, "=", "=", comparison(g.r))+" {}", key.sql, g.column(scope{own: s.outer}, g.comparable(key.family)))
	if g.oneIn(3) {
		return format("{}{}", c, format(" AND {}", g.condition(s, 1)).Optional())
	}
	return c
}

func (g *generator) condition(s scope, levels int) fragment {
	var c fragment
	switch choice := g.r.IntN(12); {
	case levels > 0 && choice < 3:
		c = format("({} "+script.Pick(g.r, "AND", "AND", "OR")+" {})", g.condition(s, levels-1), g.condition(s, levels-1))
	case levels > 0 && choice == 3:
		c = format("(NOT {})", g.condition(s, levels-1))
	case s.depth > 0 && choice < 8:
		c = g.subqueryCondition(s)
	default:
		c = g.predicate(s, min(levels, 1))
	}
	return c.Expression()
}

func (g *generator) predicate(s scope, levels int) fragment {
	f := g.family()
	left, not := g.expression(s, f, levels), script.Pick(g.r, "", "", "NOT ")
	switch g.r.IntN(9) {
	case 0:
		return format("({} IS "+not+"NULL)", left)
	case 1:
		return format("({} "+not+"BETWEEN {} AND {})", left, g.literal(f), g.literal(f))
	case 2:
		return format("({} "+not+"IN ({}))", left, script.List(", ", g.literal(f), g.literal(f), script.Pick(g.r, g.literal(f), g.literal(f), text("NULL"))))
	case 3, 4, 5:
		return format("({} "+comparison(g.r)+" {})", left, g.expression(s, g.comparable(f), levels))
	}
	return format("({} "+comparison(g.r)+" {})", left, g.literal(g.comparable(f)))
}

func (g *generator) subqueryCondition(s scope) fragment {
	outer, not := slices.Concat(s.outer, s.own), script.Pick(g.r, "", "", "NOT ")
	if g.oneIn(2) {
		outer = nil
	}
	switch f, other := g.family(), g.family(); g.r.IntN(7) {
	case 0:
		var limit fragment
		if g.oneIn(3) {
			limit = limitClause(g.r).Optional().Rare()
		}
		return format("("+not+"EXISTS ({}{}))", g.unordered(s.depth-1, outer, []family{f}).sql, limit)
	case 1:
		from := g.table(0, nil)
		rows := scope{own: from.columns, outer: slices.Concat(s.outer, s.own), depth: s.depth - 1}
		return format("("+not+"EXISTS (SELECT "+script.Pick(g.r, "1", "*", "COUNT(*)")+" FROM {} WHERE {}))", from.sql, g.correlation(rows))
	case 2:
		return format("(({}, {}) "+not+"IN ({}))", g.column(s, f), g.column(s, other), g.unordered(s.depth-1, outer, []family{f, other}).sql)
	case 3:
		return format("({} "+comparison(g.r)+" {})", g.column(s, f), g.scalarSubquery(s, g.comparable(f)))
	case 4:
		quantified := script.Pick(g.r, "=", "<>", "<", "<=", ">", ">=") + script.Pick(g.r, " ANY", " ALL", " ALL", " SOME")
		// In the restatement, MySQL cannot move a NOT into the comparison, or that into the subquery.
		compared := format("({} "+quantified+" ({}{}{}))", g.column(s, f), script.Either("", "SELECT * FROM ("),
			g.unordered(s.depth-1, outer, []family{g.comparable(f)}).sql, script.Either("", ") compared"))
		return format("{}{}{}", script.Either("", "COALESCE("), compared, script.Either("", ")"))
	default:
		return format("({} "+not+"IN ({}))", g.column(s, f), g.unordered(s.depth-1, outer, []family{g.comparable(f)}).sql)
	}
}

// sometimesWindowed returns a maker of items that are window functions or else plain. Without
// an identity, it uses only those that treat peers alike.
func (g *generator) sometimesWindowed(s scope, identity []fragment, plain func(family) fragment) func(family) fragment {
	s = scope{own: s.own, rows: s.rows}
	return func(f family) fragment {
		if g.oneIn(3) {
			return plain(f)
		}
		var partition fragment
		if g.oneIn(2) {
			partition = format("PARTITION BY {} ", script.Pick(g.r, s.own...).sql).Optional()
		}
		key := script.Pick(g.r, s.own...)
		order := format("ORDER BY {}"+direction(g.r), key.sql)
		if identity == nil || g.oneIn(2) {
			return g.overPeers(s, f, partition, order, key.family)
		}
		return g.overRows(s, f, format("{}{}, {}", partition, order, script.Join(", ", identity...)))
	}
}

func (g *generator) windowAggregate(s scope, f family, window fragment) fragment {
	for {
		if call := g.aggregate(s, f, false); call.String()[:len("ROUND")] != "ROUND" {
			return format("{} OVER ({})", call, window)
		}
	}
}

func (g *generator) overPeers(s scope, f family, partition, order fragment, key family) fragment {
	if f == doubles && g.oneIn(6) { // It is rounded, so that sums of it are exact.
		return format("FLOOR(4 * CUME_DIST() OVER ({}{}))", partition, order)
	}
	if f == integers && g.oneIn(3) {
		return format("CAST("+script.Pick(g.r, "RANK", "DENSE_RANK")+"() OVER ({}{}) AS SIGNED)", partition, order)
	}
	offsets := map[family][]string{integers: {"0", "1", "2"}, decimals: {"0", "1", "0.5"}, doubles: {"1", "2", "1.25"}, dates: {"INTERVAL 1 DAY", "INTERVAL 2 MONTH"}}[key]
	return g.windowAggregate(s, f, script.Pick(g.r, partition, format("{}{}", partition, order), format("{}{}"+frameClause(g.r, "RANGE", offsets...), partition, order)))
}

func (g *generator) overRows(s scope, f family, window fragment) fragment {
	framed := format("{}{}", window, text(frameClause(g.r, "ROWS", "0", "1", "2", "5")).Optional())
	switch choice := g.r.IntN(5); {
	case choice == 0 && f == integers:
		return format("CAST("+script.Pick(g.r, "ROW_NUMBER()", "ROW_NUMBER()", "NTILE(2)", "NTILE(4)")+" OVER ({}) AS SIGNED)", window)
	case choice <= 1:
		rest := script.Pick(g.r, text(""), text(", 2"), text(", 0"), format(", 1, {}", g.column(s, f)))
		return format(script.Pick(g.r, "LAG", "LEAD")+"({}{}) OVER ({})", g.column(s, f), rest, window)
	case choice == 2:
		return format(script.Pick(g.r, "FIRST_VALUE({})", "LAST_VALUE({})", "NTH_VALUE({}, 2)")+" OVER ({})", g.column(s, f), framed)
	}
	return g.windowAggregate(s, f, framed)
}
