package querygen

import (
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// relay is a way in which one part of a query passes a value to another.
type relay struct {
	// query has a place for what is made of the value, and one for from.
	query string
	// One of passed and from has a place for the value. passed is what stands for it in the select list.
	passed, from string
}

var relays = []relay{
	{"SELECT id, {} AS v FROM {}", "x", "(SELECT id, {} AS x FROM t) d"},
	{"SELECT id, {} AS v FROM {}", "x", "(SELECT id, {} AS x FROM t LIMIT 100) d"},
	{"SELECT id, {} AS v FROM {}", "x", "(SELECT id, {} AS x FROM t UNION ALL SELECT 0, NULL) d"},
	{"SELECT id, {} AS v FROM {}", "(SELECT {} FROM t WHERE id = a.id)", "t a"},
	{"SELECT id, {} AS v FROM {}", "(SELECT {} FROM t WHERE id >= a.id ORDER BY id LIMIT 1)", "t a"},
	{"SELECT id, {} AS v FROM {}", "(SELECT MAX({}) FROM t WHERE id + 0 = a.id)", "t a"},
	{"SELECT id, {} AS v FROM {}", "(SELECT {})", "t"},
	{"SELECT id, {} AS v FROM {}", "LAG({}) OVER (ORDER BY id)", "t"},
	{"SELECT {} AS v FROM {}", "MIN({})", "t GROUP BY id + 0"},
}

// sums is the ways in which a quotient is added up. MySQL rounds its terms in some of them.
var sums = []string{
	"SELECT {}{} * 1000 AS v FROM t",
	"SELECT {}{} * 1000 AS v, g FROM t GROUP BY g",
	"SELECT {}{} * 1000 AS v, g, COUNT(DISTINCT id) FROM t GROUP BY g",
	"SELECT {}{} OVER (ORDER BY id) * 1000 AS v, id FROM t",
	"SELECT id, (SELECT {}{} FROM t WHERE id <= a.id) * 1000 AS v FROM t a",
	"SELECT g, x * 1000 AS v FROM (SELECT {}{} AS x, g FROM t GROUP BY g) d",
}

// relay computes with a value that a derived table, a subquery, an aggregate or a window function
// has passed on. On the way it may lose what its type does not show, such as the position of an ENUM.
func (x crosser) relay(c typedColumn) script.Statement {
	if script.OneIn(x.r, 10) {
		// No term is halfway between two roundings, since the order of the rows would then count.
		sum := script.Textf("%s(%s / %d)", script.Pick(x.r, "SUM", "AVG", "MAX"), script.Pick(x.r, "id", "g", "(id - 4)"), script.Pick(x.r, 3, 7))
		// The restatement sorts the rows into groups, as if MySQL had chosen an index that it may pass over.
		return script.Query(format(script.Pick(x.r, sums...), script.Either("", "SQL_BIG_RESULT "), sum))
	}
	way, value := script.Pick(x.r, relays...), x.relayed(c)
	fill := func(template string) fragment {
		if strings.Contains(template, "{}") {
			return format(template, value)
		}
		return text(template)
	}
	return script.Query(format(way.query, x.use(c, fill(way.passed)), fill(way.from)))
}

// relayed returns a value of a column's kind.
func (x crosser) relayed(c typedColumn) fragment {
	forms := []fragment{c.in(""), c.in(""), c.in(""), format("COALESCE({}, {})", c.in(""), x.partner(c).in("")), text(c.value(x.r)).Rare()}
	if c.kind == numberKind {
		forms = append(forms, format("{} / 7", c.in("")), text("id / 7"), format("({} > 0)", c.in("")), text(script.Pick(x.r, "0x41", "b'1'", "TRUE", "1 / 3")).Rare())
	}
	return script.Pick(x.r, forms...)
}

// use applies an operation that shows more of a value than printing it does.
func (x crosser) use(c typedColumn, passed fragment) fragment {
	own := text(c.value(x.r))
	return script.Pick(x.r,
		rareIf(c.kind != numberKind, format(script.Pick(x.r, "{} + 0", "{} * 7e0", "{} * 7.0", "CAST({} AS SIGNED)", "(NOT {})"), passed)),
		format(script.Pick(x.r, "CONCAT({})", "HEX({})", "LENGTH({})"), passed),
		rareIf(c.kind == bytesKind || c.kind == timeKind, format("JSON_ARRAY({})", passed)),
		rareIf(c.kind != dateKind, format("DATE({})", passed)),
		format("{} "+comparison(x.r)+" {}", passed, own),
		format("COALESCE({}, {})", passed, own),
	)
}
