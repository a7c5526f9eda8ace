package writegen

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// family is the types that the same expressions suit.
type family int

const (
	number family = iota
	text
	date
	misc
)

// columnType is a type, with values that it holds and values at or past its edges.
type columnType struct {
	name   string
	family family
	// usual and edges are literals, separated by |.
	usual, edges string
	// blob is set if a key needs a prefix, and a default needs brackets.
	blob bool
}

const (
	smallIntegers = "0|1|2|3|5|7|10"
	fractions     = "0|1|2|1.5|2.25|7|10.75"
	words         = "'a'|'A'|'b'|'ab'|'a '|'é'|'e'|''|'ß'|'ss'"
	days          = "'2024-01-01'|'2024-02-29'|'1999-12-31'|'2024-01-02'"
	moments       = "'2024-01-01 00:00:00'|'2024-01-01 12:30:45'|'1999-12-31 23:59:59'|'2024-02-29'"
	longWords     = "'abcd'|'abcde'|'abcd  '|'éééé'|'ééééé'|'😀'|'中'|'a\\\\b'|'it''s'|'a\\nb'|x'ff'|12345|1.5"
	oddMoments    = "'2024-01-01 23:59:59.9996'|'0000-00-00 00:00:00'|'2024-02-30 00:00:00'|'2024-01-01 24:00:00'|20240101123045|'2024-1-1 1:2:3'|'2024-01-01T01:02:03'"
)

var columnTypes = []columnType{
	{name: "INT", usual: smallIntegers + "|-1", edges: "2147483647|2147483648|-2147483648|-2147483649"},
	{name: "INT UNSIGNED", usual: smallIntegers, edges: "4294967295|4294967296|-1|-0.4|'-0'"},
	{name: "TINYINT", usual: smallIntegers + "|-1", edges: "127|128|-128|-129|126.5|127.5|'127.5'"},
	{name: "BOOLEAN", usual: "0|1|TRUE|FALSE", edges: "2|128|'true'"},
	{name: "SMALLINT UNSIGNED", usual: smallIntegers, edges: "65535|65536|-1"},
	{name: "MEDIUMINT", usual: smallIntegers, edges: "8388607|8388608|-8388609"},
	{name: "BIGINT", usual: smallIntegers + "|-1", edges: "9223372036854775807|9223372036854775808|-9223372036854775808|1e19"},
	{name: "BIGINT UNSIGNED", usual: smallIntegers, edges: "18446744073709551615|18446744073709551616|-1"},
	{name: "DECIMAL(5,2)", usual: fractions + "|-1.5", edges: "999.99|999.994|999.995|1000|-1000|1.005|'1.005'|1e-3|1/3"},
	{name: "DECIMAL(6,3) UNSIGNED", usual: fractions, edges: "-1|-0.0001|999.9995"},
	{name: "DECIMAL(20,0)", usual: smallIntegers, edges: "99999999999999999999|100000000000000000000|0.5|-0.5"},
	{name: "FLOAT", usual: fractions + "|0.1", edges: "1e38|1e39|-1e39|0.1|123456"},
	{name: "DOUBLE", usual: fractions + "|-1.5", edges: "1e308|0.1|1e-320|'1e999'"},
	{name: "FLOAT(5,2)", usual: fractions + "|-1.5", edges: "999.99|999.994|999.996|-1000|0.1|1.005|0.125|-0.001|1/3"},
	{name: "DOUBLE(6,3) UNSIGNED", usual: fractions, edges: "-1|-0.0001|999.9996|0.1|2.0005"},
	{name: "VARCHAR(4)", family: text, usual: words, edges: longWords},
	{name: "VARCHAR(20)", family: text, usual: words + "|'abcdefg'|'abcd  '", edges: longWords},
	{name: "VARCHAR(70)", family: text, usual: words + "|'abcdefg'|'abcd  '", edges: longWords},
	{name: "CHAR(8)", family: text, usual: words + "|'abcdefg'", edges: longWords},
	{name: "VARCHAR(4) COLLATE utf8mb4_bin", family: text, usual: words, edges: longWords},
	{name: "VARCHAR(4) COLLATE utf8mb4_general_ci", family: text, usual: words, edges: longWords},
	{name: "VARCHAR(4) COLLATE utf8mb4_unicode_ci", family: text, usual: words, edges: longWords},
	{name: "VARCHAR(4) CHARACTER SET utf8mb3", family: text, usual: words, edges: longWords},
	{name: "VARCHAR(4) CHARACTER SET latin1", family: text, usual: words, edges: longWords},
	{name: "CHAR(4)", family: text, usual: words, edges: longWords},
	{name: "TEXT", family: text, usual: words, edges: longWords, blob: true},
	{name: "TINYTEXT", family: text, usual: words, edges: "REPEAT('a', 255)|REPEAT('a', 256)|REPEAT('é', 128)", blob: true},
	{name: "DATE", family: date, usual: days, edges: "'9999-12-31'|'0000-00-00'|'2023-02-29'|'2024-01-01 12:00:00'|20240101|'24-1-1'"},
	{name: "DATETIME", family: date, usual: moments, edges: oddMoments},
	{name: "DATETIME(3)", family: date, usual: moments + "|'2024-01-01 00:00:00.125'", edges: oddMoments},
	{name: "TIMESTAMP", family: date, usual: moments, edges: oddMoments + "|'1970-01-01 00:00:00'|'2038-01-19 03:14:07'|'2038-01-20'"},
	{name: "TIME", family: misc, usual: "'00:00:00'|'12:30:45'|'-01:00:00'", edges: "'838:59:59'|'839:00:00'|'1:2'|123|'10:00:00.5'|'1 02:00:00'|'10:60:00'"},
	{name: "TIME(2)", family: misc, usual: "'00:00:00'|'12:30:45.25'", edges: "'00:00:59.995'|'-00:00:00.004'"},
	{name: "YEAR", family: misc, usual: "2000|2024|1999", edges: "0|'0'|69|70|1900|1901|2155|2156"},
	{name: "BIT(4)", family: misc, usual: "0|1|b'101'|15", edges: "16|b'10000'|'a'|''"},
	{name: "BINARY(3)", family: misc, usual: "'a'|'A'|'abc'|x'00'|''", edges: "'abcd'|'abc '|x'ff00'"},
	{name: "BINARY(5)", family: misc, usual: "'a'|'abcd'|'abc  '", edges: "'abcdef'"},
	{name: "VARBINARY(5)", family: misc, usual: "'a'|'abcd'|'abc  '", edges: "'abcdef'"},
	{name: "VARBINARY(3)", family: misc, usual: "'a'|'A'|'a '|x'ff'|''", edges: "'abcd'|'éé'"},
	{name: "BLOB", family: misc, usual: "'a'|'A'|x'00ff'|''", edges: "x'275c0a1a'", blob: true},
	{name: "ENUM('new','done','1')", family: misc, usual: "'new'|'done'|'1'", edges: "2|'NEW'|'new '|''|0|4|'2'|'x'"},
	{name: "ENUM('done','it''s','new')", family: misc, usual: "'new'|'done'|'it''s'", edges: "''|0|3|'x'"},
	{name: "SET('a','b','c')", family: misc, usual: "''|'a'|'a,b'|'c,a'", edges: "3|'A'|'a,a'|'a,x'|8|'a, b'"},
	{name: "JSON", family: misc, usual: `'1'|'"a"'|'[1, 2]'|'{"b": 1, "a": null}'|'null'`, edges: "'{'|''|'a'|1|'9007199254740993'|'1.0'|JSON_ARRAY(1.50)", blob: true},
}

// strangers is values for a column of any type.
const strangers = "''|' '|'abc'|'1'|' 1'|'1 '|'1abc'|'1.5'|'1e1'|'-1'|0|1|-1|1.5|2.5|2.5e0|1000|TRUE|x'41'|'2024-01-01'|DATE('2024-01-02')|'12:00:00'|1/0|2*3|CONCAT('1', '0')"

func pickOf(r *rand.Rand, literals string) string {
	return script.Pick(r, strings.Split(literals, "|")...)
}

// pickType favours the first of each family, as applications do.
func pickType(r *rand.Rand) columnType {
	if script.OneIn(r, 3) {
		return script.Pick(r, typeNamed("INT"), typeNamed("VARCHAR(4)"), typeNamed("DECIMAL(5,2)"))
	}
	return script.Pick(r, columnTypes...)
}

func typeNamed(name string) columnType {
	return columnTypes[slices.IndexFunc(columnTypes, func(t columnType) bool { return t.name == name })]
}

func (t columnType) isJSON() bool { return t.name == "JSON" }

// literal returns a value that the type mostly holds.
func (t columnType) literal(r *rand.Rand) string {
	switch n := r.IntN(30); {
	case n == 0:
		return pickOf(r, strangers)
	case n <= 2:
		return pickOf(r, t.edges)
	case n <= 5:
		return "NULL"
	}
	return pickOf(r, t.usual)
}
