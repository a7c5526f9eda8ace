package querygen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
	"github.com/shardd/shardd/sql/internal/supported"
)

const (
	words      = "''|'a'|'A'|'a '|'á'|'ab'|'a_b'|'B'|'z'|'12'|'1.5x'"
	wideWords  = words + "|'a\\t'|'😀'|'日本'"
	dayValues  = "'1000-01-01'|'1999-12-31'|'2024-02-29'|'2024-03-01'|'9999-12-31'"
	timeValues = "'1970-01-02 00:00:00'|'2024-02-29 00:00:00'|'2024-02-29 23:59:59'|'2024-03-01 10:30:00'"
)

// kind is types whose values applications compare and merge with each other.
type kind struct {
	types []columnType
	// constants are what its columns are compared with, besides their own values.
	constants string
}

var (
	numberKind = &kind{[]columnType{
		{name: "TINYINT", values: "-128|-1|0|1|2|127"},
		{name: "SMALLINT UNSIGNED", values: "0|1|2|65535"},
		{name: "MEDIUMINT", values: "-8388608|0|1|12|8388607"},
		{name: "INT", values: "-2147483648|-1|0|1|2|12|2147483647"},
		{name: "INT UNSIGNED", values: "0|1|2|4294967295"},
		{name: "BIGINT", values: "-9223372036854775808|-1|0|1|9007199254740993|9223372036854775807"},
		{name: "BIGINT UNSIGNED", values: "0|1|2|9223372036854775808|18446744073709551615"},
		{name: "DECIMAL(5,2)", values: "-999.99|-1.5|0|1|1.5|2.25|999.99"},
		{name: "DECIMAL(30,10)", values: "-1|0|0.0000000001|1.5|12|99999999999999999999.9999999999"},
		{name: "FLOAT", values: "-2.5|0|0.5|1|12|1024"},
		{name: "FLOAT(8,2)", values: "-2.5|0|0.1|1|1.5|12"},
		{name: "DOUBLE(12,3)", values: "-1.5|0|0.1|1|2.25|12"},
		{name: "DOUBLE", values: "-1.5|0|0.25|1|2|4294967296"},
	}, "0|1|-1|2|1.5|1.499|0.5|-0.5|128|-129|4294967296|1e0|2.25e0|'1'|'1.5'|18446744073709551616"}
	textKind = &kind{[]columnType{
		{name: "VARCHAR(10)", values: wideWords + "|'ß'|'ss'"},
		{name: "CHAR(5)", values: words + "|'😀'"},
		{name: "TEXT", values: wideWords},
		{name: "VARCHAR(10) COLLATE utf8mb4_general_ci", values: wideWords},
		{name: "VARCHAR(10) COLLATE utf8mb4_unicode_ci", values: wideWords},
		{name: "VARCHAR(10) COLLATE utf8mb4_bin", values: wideWords},
		{name: "VARCHAR(10) COLLATE utf8mb4_0900_bin", values: wideWords},
		{name: "VARCHAR(10) COLLATE utf8mb4_0900_as_cs", values: wideWords, rare: true},
		{name: "VARCHAR(10) CHARACTER SET utf8mb3", values: words},
		{name: "VARCHAR(10) CHARACTER SET latin1", values: words},
	}, "'a'|'AB'|'b'|'aa'|'a  '|'é'|'abcdefghijklmnop'"}
	bytesKind = &kind{[]columnType{
		{name: "VARBINARY(10)", values: "''|'a'|'A'|'a '|x'6100'|x'00'|x'ff'|'12'"},
		{name: "BINARY(2)", values: "''|'a'|'ab'|x'ffff'"},
		{name: "BLOB", values: "''|'a'|'A'|x'00ff'"},
	}, "'a'|'b'|x'6100'|x'ffffff'"}
	dateKind = &kind{[]columnType{
		{name: "DATE", values: dayValues},
		{name: "DATETIME", values: timeValues + "|'9999-12-31 23:59:59'"},
		{name: "DATETIME(6)", values: timeValues + "|'2024-02-29 23:59:59.999999'|'2024-02-29 00:00:00.000001'"},
		{name: "TIMESTAMP(3)", values: timeValues + "|'2024-02-29 23:59:59.5'"},
	}, "'2024-02-29'|'2024-02-29 12:00:00'|'2024-03-01 10:30:00'|20240229|DATE '2024-03-01'|TIMESTAMP '2024-02-29 23:59:59'|'2100-01-01'"}
	timeKind = &kind{[]columnType{
		{name: "TIME", values: "'-838:59:59'|'-00:00:01'|'00:00:00'|'10:30:00'|'100:00:00'"},
		{name: "TIME(3)", values: "'-00:00:00.5'|'00:00:00'|'10:30:00'|'10:30:00.001'"},
	}, "'09:00:00'|TIME '10:30:00'"}
	yearKind = &kind{[]columnType{{name: "YEAR", values: "1901|2000|2024|2155", rare: true}}, "1999|2024"}
	bitKind  = &kind{[]columnType{{name: "BIT(1)", values: "0|1", rare: true}, {name: "BIT(12)", values: "0|1|65|4095", rare: true}}, "0|2|5000"}
	enumKind = &kind{[]columnType{{name: "ENUM('new','done','Closed')", values: "'new'|'done'|'Closed'"}}, "'DONE'|'other'"}
	setKind  = &kind{[]columnType{{name: "SET('z','a','m')", values: "''|'z'|'a'|'z,a'|'z,a,m'", rare: true}}, "'Z'|'other'"}
	jsonKind = &kind{types: []columnType{{name: "JSON", values: `'1'|'2.5'|'"a"'|'"B"'|'null'|'true'|'[1, 2]'|'{"a": 1}'|'9007199254740993'`}}}

	kinds = []*kind{numberKind, numberKind, numberKind, textKind, textKind, bytesKind, dateKind, dateKind, timeKind, yearKind, bitKind, enumKind, setKind, jsonKind}
)

// typedColumn is a column of the table of Types.
type typedColumn struct {
	tableColumn
	kind *kind
}

func (c typedColumn) in(table string) fragment { return rareIf(c.rare, text(table+c.name)) }

// crosser makes the queries of one script of Types.
type crosser struct {
	r       *rand.Rand
	columns []typedColumn
}

// Types makes a table with columns of many types, and simple queries of each.
func Types(r *rand.Rand) script.Script {
	x := crosser{r: r}
	columns := []tableColumn{{"g", columnType{name: "INT", values: "1|2|3"}, false}}
	for n, k := range kinds {
		c := typedColumn{tableColumn{fmt.Sprint("c", n), script.Pick(r, k.types...), script.OneIn(r, 6)}, k}
		x.columns, columns = append(x.columns, c), append(columns, c.tableColumn)
	}
	s := createTable(r, "t", columns, script.Pick(r, 1, 6, 9, 12), r.IntN(16))
	if script.OneIn(r, 4) {
		s = append(s, script.Exec(text("SET time_zone = '+05:30'")))
	}
	makers := []func(typedColumn) script.Statement{x.aggregate, x.aggregate, x.window, x.window, x.filter, x.filter, x.sort, x.pair, x.pair, x.jsonTable, x.relay, x.relay}
	for range queriesPerScript {
		q := script.Pick(r, makers...)(script.Pick(r, x.columns...))
		q.Query = true
		s = append(s, q)
	}
	return s
}

// call applies a function to a column.
func (x crosser) call(f *supported.Function, c typedColumn, distinct string) (call fragment, approximate bool) {
	arguments := c.in("")
	switch f.Name {
	case "JSON_OBJECTAGG":
		arguments = format("id, {}", arguments)
	case "MIN", "MAX":
		arguments = unrecognized(arguments)
	case "NTILE":
		arguments = script.Textf("%d", 1+x.r.IntN(5))
	case "NTH_VALUE":
		arguments = format("{}, 2", arguments)
	case "LAG", "LEAD":
		arguments = format("{}{}", arguments, script.Pick(x.r, text(""), text(", 2"), format(", 1, {}", x.partner(c).in(""))))
	}
	if len(f.Args) == 0 {
		arguments = fragment{}
	}
	numeric := len(f.Args) > 0 && f.Args[0] == supported.Number
	unusual := len(f.Args) > 0 && (numeric || f.Args[0] == supported.Integer) && c.kind != numberKind
	return rareIf(f.Rare || unusual, format(f.Name+"("+distinct+"{})", arguments)), numeric
}

func (x crosser) aggregate(c typedColumn) script.Statement {
	f, distinct := script.Pick(x.r, supported.Aggregates...), ""
	if slices.Contains([]string{"COUNT", "SUM", "AVG", "MAX"}, f.Name) && script.OneIn(x.r, 3) {
		distinct = "DISTINCT "
	}
	call, approximate := x.call(f, c, distinct)
	rest := script.Pick(x.r, "", " GROUP BY g", " GROUP BY g", " WHERE id > 3", " WHERE id < 0")
	switch f.Name {
	case "GROUP_CONCAT":
		key := x.sortable()
		order := format("{}"+direction(x.r)+", id", key.in(""))
		if !key.notNull { // Here MySQL may sort NULL as if it were zero.
			order = format("{} IS NULL, {}", key.in(""), order)
		}
		call = format("GROUP_CONCAT({}{} ORDER BY {}"+script.Pick(x.r, "", " SEPARATOR ''", " SEPARATOR '; '")+")", c.in(""), script.Pick(x.r, text(""), text(", ':', id")), order)
	case "MIN", "MAX":
		if c.kind == enumKind || c.kind == setKind { // From an index MySQL takes the least position, against its manual.
			rest = " WHERE id + 0 > 0"
		}
	case "JSON_ARRAYAGG", "ANY_VALUE": // Nothing fixes which row comes first.
		rest = " GROUP BY id"
	}
	return script.Statement{SQL: format("SELECT {} FROM t"+rest, call), Approximate: approximate, Folded: f.Name == "MIN" || f.Name == "MAX"}
}

func (x crosser) window(c typedColumn) script.Statement {
	f := script.Pick(x.r, slices.Concat(supported.Aggregates, supported.Windows)...)
	if f.Name == "GROUP_CONCAT" || f.Name == "ANY_VALUE" {
		return x.aggregate(c)
	}
	call, approximate := x.call(f, c, "")
	partition := script.Pick(x.r, text(""), text("PARTITION BY g "), format("PARTITION BY {} ", x.sortable().in("")))
	// If a window is sorted by the argument of MIN or MAX, MySQL takes an end of the frame for the result.
	window := format("{}ORDER BY {}{}"+direction(x.r), partition.Optional(), script.Either("", "id * 0, "), x.sortable().in(""))
	if !strings.HasSuffix(f.Name, "RANK") && f.Name != "CUME_DIST" {
		window = format("{}, id{}", window, text(script.Pick(x.r, "", frameClause(x.r, "ROWS", "0", "1", "3"))).Optional())
	}
	return script.Statement{SQL: format("SELECT id, {} OVER ({}) AS v FROM t", call, window), Approximate: approximate, Folded: f.Name == "MIN" || f.Name == "MAX"}
}

// sortable returns a column other than of JSON, whose arrays and objects MySQL does not sort.
func (x crosser) sortable() typedColumn {
	return script.Pick(x.r, x.columns[:len(x.columns)-1]...)
}

// partner returns a column of the same kind.
func (x crosser) partner(c typedColumn) typedColumn {
	return script.Pick(x.r, slices.DeleteFunc(slices.Clone(x.columns), func(other typedColumn) bool { return other.kind != c.kind })...)
}

func (x crosser) predicate(c typedColumn) fragment {
	constant := func() fragment {
		return text(script.Pick(x.r, c.value(x.r), columnType{values: c.kind.constants}.value(x.r)))
	}
	own := func() fragment { return text(c.value(x.r)) }
	var p fragment
	switch choice := x.r.IntN(10); {
	case choice == 0:
		p = format("{} IS "+script.Pick(x.r, "", "NOT ")+"NULL", c.in(""))
	case choice == 1:
		p = format("{} BETWEEN {} AND {}", c.in(""), own(), own())
	case choice == 2:
		p = format("{} IN ({})", c.in(""), script.List(", ", own(), own(), own()))
	case choice <= 4 && (c.kind == textKind || c.kind == bytesKind):
		p = format("{} LIKE "+script.Pick(x.r, "'a%'", "'A_'", "'ab%'", "'a\\_%'", "'z%'", "'1%'", "'á%'", "'%b'", "'a'", "'b%'", "''"), c.in(""))
	case choice == 5:
		p = format("{} "+comparison(x.r)+" {}", constant(), c.in(""))
	default:
		p = format("{} "+comparison(x.r)+" {}", c.in(""), constant())
	}
	return format("({})", p).Expression()
}

func (x crosser) filter(typedColumn) script.Statement {
	c := x.sortable()
	where := x.predicate(c)
	for range x.r.IntN(3) {
		where = format("({} "+script.Pick(x.r, "AND", "OR")+" {})", where, x.predicate(script.Pick(x.r, c, c, x.sortable()))).Expression()
	}
	return script.Query(format("SELECT id FROM t WHERE {}", script.Condition(where)))
}

func (x crosser) sort(typedColumn) script.Statement {
	c := x.sortable()
	where := script.Pick(x.r, fragment{}, format(" WHERE {}", x.predicate(c)).Optional())
	switch x.r.IntN(5) {
	case 4:
		return script.Statement{SQL: format("SELECT g, {}, COUNT(*) FROM t{} GROUP BY g, {} WITH ROLLUP", c.in(""), where, c.in("")), Folded: true, Ordered: true}
	case 0:
		return script.Statement{SQL: format("SELECT DISTINCT {} FROM t{}", c.in(""), where), Folded: true}
	case 1:
		return script.Statement{SQL: format("SELECT {}, COUNT(*) FROM t{} GROUP BY 1 ORDER BY 1"+direction(x.r), c.in(""), where), Folded: true, Ordered: true}
	case 2:
		return script.Statement{SQL: format("SELECT {} FROM t{} ORDER BY {}"+direction(x.r)+"{}", c.in(""), where, c.in(""), limitClause(x.r).Optional()), Folded: true, Ordered: true}
	}
	return script.Statement{SQL: format("SELECT id, {} FROM t{} ORDER BY {}"+direction(x.r)+", id", c.in(""), where, c.in("")), Ordered: true}
}

// pair joins, unites or looks up two columns, which may be of different types.
func (x crosser) pair(c typedColumn) script.Statement {
	other := x.partner(c)
	switch x.r.IntN(8) {
	case 5:
		quantified := script.Pick(x.r, "=", "<>", "<", "<=", ">", ">=") + script.Pick(x.r, " ANY", " ALL")
		return script.Query(format("SELECT id, {} {} (SELECT {} FROM t b WHERE b.id > 3) AS v FROM t a", c.in("a."), text(quantified).Rare(), other.in("b.")))
	case 0:
		return script.Query(format("SELECT {} FROM t UNION ALL SELECT {} FROM t", c.in(""), script.Pick(x.r, x.columns...).in("")))
	case 1:
		return script.Statement{SQL: format("SELECT {} FROM t {} SELECT {} FROM t WHERE id > 2", c.in(""), setOperator(x.r), other.in("")), Folded: true}
	case 2:
		return script.Query(format("SELECT id, (SELECT {} FROM t b WHERE b.id = a.id + 1) AS v FROM t a", c.in("b.")))
	case 3:
		return script.Query(format("SELECT id, {} "+script.Pick(x.r, "IN", "NOT IN")+" (SELECT {} FROM t b WHERE b.id > 3) AS v FROM t a", c.in("a."), other.in("b.")))
	case 4:
		return script.Query(format("SELECT id FROM t a WHERE {} IN (SELECT {} FROM t b WHERE b.id < 4)", c.in("a."), other.in("b.")))
	}
	on := format("{} "+comparison(x.r)+" {}", c.in("a."), other.in("b."))
	return script.Query(format("SELECT a.id, b.id FROM t a "+script.Pick(x.r, "JOIN", "LEFT JOIN")+" t b ON {}{}", script.Condition(on), text(script.Pick(x.r, "", " WHERE a.id < 3")).Optional()))
}

// jsonTable takes documents apart: those of the table's last column, or a list of values of every kind.
func (x crosser) jsonTable(typedColumn) script.Statement {
	const list = `'[null, true, "abc", "12", "1.5", "", 1.5, 2.555, -3, 300, "2020-01-02", "2020-01-02 03:04:05", [1, [2, 3]], [], {"a": 1, "b": [4, "x"]}]'`
	column := func(name string) fragment {
		typ := script.Pick(x.r, "INT", "TINYINT", "BIGINT UNSIGNED", "DECIMAL(5,2)", "DOUBLE", "VARCHAR(4)", "VARCHAR(40)", "TEXT", "DATE", "DATETIME", "JSON")
		path := script.Pick(x.r, "'$'", "'$'", "'$.a'", "'$[0]'", "'$[*]'", "'$.b[1]'")
		fallback := script.Pick(x.r, "", "", " NULL ON EMPTY", " DEFAULT '7' ON EMPTY", " DEFAULT '8' ON ERROR", " ERROR ON EMPTY")
		if strings.HasPrefix(typ, "DATE") {
			fallback = ""
		}
		return text(name + script.Pick(x.r, " FOR ORDINALITY", " INT EXISTS PATH "+path, " "+typ+" PATH "+path, " "+typ+" PATH "+path+fallback))
	}
	columns := []fragment{column("a"), column("b")}
	for n := range x.r.IntN(3) {
		columns = append(columns, format("NESTED PATH "+script.Pick(x.r, "'$[*]'", "'$.b[*]'", "'$.*'")+" COLUMNS ({})", column(fmt.Sprint("n", n))))
	}
	document, join := script.Pick(x.r, list, "t."+x.columns[len(x.columns)-1].name), script.Pick(x.r, "JOIN", "LEFT JOIN")
	table := format("JSON_TABLE("+document+", "+script.Pick(x.r, "'$'", "'$[*]'", "'$[*]'")+" COLUMNS ({})) j", script.List(", ", columns...))
	return script.Query(format("SELECT t.id, j.* FROM t "+join+" {} ON TRUE WHERE t.id < 3", table))
}
