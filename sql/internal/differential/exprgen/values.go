package exprgen

import "strings"

// family is the values that an application would give to one kind of argument.
type family int

const (
	integers family = iota
	fractions
	texts
	binaries
	dates
	times
	documents
	// oddities is the types that applications seldom compute with.
	oddities
)

type column struct {
	name, typ string
	family    family
	values    []string
}

func words(list string) []string { return strings.Fields(list) }

// quoted returns the literals of texts that are parted by bars.
func quoted(list string) []string {
	texts := strings.Split(list, "|")
	for i, text := range texts {
		texts[i] = "'" + text + "'"
	}
	return texts
}

var (
	asciiTexts = quoted(`||a|A|a |b|ab|abc|Abc|a_b|a%b| x y |a,b,c|hello world|ss|a\\b|it''s|a\tb|a\t|0|1|7|-3|12abc|1.50|1e2| 42|.5|` +
		`9007199254740993|2024-02-29|2024-02-29 23:59:59|10:30:00|192.168.0.1|::1|4D79|YWJj|new`)
	latinTexts   = append(quoted("é|É|e|héllo|ß|straße|Å|å|ñ|æ|ae|ÿ|€"), asciiTexts...)
	basicTexts   = append(quoted("日本語|Ωω|привет|İı|ǅ|e\u0301|ﬁ|ａ"), latinTexts...)
	unicodeTexts = append(quoted("😀|😎|a😀b"), basicTexts...)

	dateTexts = quoted("2024-02-29|2023-02-28|2024-01-31|2021-01-03|2020-12-31|2000-01-01|1999-12-31|1970-01-01|1000-01-01|9999-12-31")
	moments   = quoted("2024-02-29 23:59:59|2024-01-31 00:00:00|2021-01-03 12:30:45|1970-01-02 00:00:01|2038-01-18 03:14:07|1999-12-31 13:05:09")
	fine      = append(quoted("2024-02-29 23:59:59.999|2021-01-03 12:30:45.5|2000-01-01 00:00:00.001"), moments...)
	clocks    = quoted("00:00:00|10:30:00|23:59:59|00:00:01|12:00:00|-01:02:03|100:00:00|838:59:59|-838:59:59")
	jsonTexts = quoted(`{}|[]|null|true|false|0|1|-7|2.5|1.0|1e20|"a"|"12"|"é😀"|"2024-02-29"|[1, 2, 3]|[1, "a", null, [2.5, {"a": 1}]]|` +
		`{"a": 1}|{"a": "abc", "b": [1, 2], "c": {"a": null}}|{"bb": 2, "a": {"b": [true]}, "a b": "x\\ny"}|1234567890123456789|` +
		`{"id": 18446744073709551615}|["a", "ab", "A"]`)
)

// columns has one of each type. A {} in a type is the table's choice of collation.
var columns = []column{
	{"ti", "TINYINT", integers, words("0 1 2 -1 127 -128")},
	{"su", "SMALLINT UNSIGNED", integers, words("0 1 3 255 65535")},
	{"mi", "MEDIUMINT", integers, words("0 5 -2 8388607 -8388608")},
	{"i", "INT", integers, words("0 1 -1 2 7 42 -15 1000 20240229 103000 2147483647 -2147483648")},
	{"iu", "INT UNSIGNED", integers, words("0 1 5 10 4294967295")},
	{"bi", "BIGINT", integers, words("0 1 -1 3 9007199254740993 20240229235959 9223372036854775807 -9223372036854775808")},
	{"bu", "BIGINT UNSIGNED", integers, words("0 1 2 9223372036854775808 18446744073709551615")},
	{"n", "DECIMAL(10,2)", fractions, words("0.00 1.00 1.50 -2.50 0.01 10.25 -0.49 99999999.99")},
	{"nw", "DECIMAL(30,10)", fractions, words("0 1 0.5 -1.2345678901 12345678901234567890.0123456789 0.0000000001")},
	{"nz", "DECIMAL(20,0)", fractions, words("0 7 -3 18446744073709551616 9007199254740993")},
	{"f", "FLOAT", fractions, words("0e0 1e0 1.5e0 -2.5e0 0.1e0 1234567e0 1e-7 3e38")},
	{"g", "DOUBLE", fractions, words("0e0 1e0 1.5e0 -2.5e0 0.1e0 3.5e0 123456.789e0 1e15 1e-7 1e19 -1e300")},
	{"fs", "FLOAT(8,2)", fractions, words("0 1 1.5 -2.5 0.1 10.25 1234.56")},
	{"gs", "DOUBLE(12,3)", fractions, words("0 1 1.5 -2.5 0.1 10.25 123456.789")},
	{"s", "VARCHAR(30)", texts, unicodeTexts},
	{"c", "CHAR(20)", texts, unicodeTexts},
	{"tx", "TEXT", texts, unicodeTexts},
	{"sc", "VARCHAR(30) COLLATE {}", texts, nil},
	{"e", "ENUM('new','done','a','7')", texts, quoted("new|done|a|7")},
	{"st", "SET('a','b','c')", oddities, quoted("|a|b|a,c|a,b,c")},
	{"vb", "VARBINARY(20)", binaries, append(quoted("|a|A|a |abc|12|é"), "x'00ff'", "x'7f000001'", "x'0123456789abcdef0123456789abcdef'")},
	{"bn", "BINARY(3)", binaries, append(quoted("|a|abc|1"), "x'00ff00'")},
	{"bl", "BLOB", binaries, append(quoted("|a|abc|2.5"), "x'ff'")},
	{"d", "DATE", dates, dateTexts},
	{"dt", "DATETIME", dates, append(quoted("1000-01-01 00:00:00|9999-12-31 23:59:59"), moments...)},
	{"df", "DATETIME(3)", dates, fine},
	{"ts", "TIMESTAMP NULL", dates, moments},
	{"tm", "TIME", times, clocks},
	{"tf", "TIME(6)", times, append(quoted("10:30:00.5|23:59:59.999999|-00:00:00.000001"), clocks...)},
	{"y", "YEAR", oddities, words("2024 1970 1901 2155 0")},
	{"bt", "BIT(10)", oddities, words("0 1 65 1023")},
	{"j", "JSON", documents, jsonTexts},
}

// textsOf is the texts that each character set can hold.
var textsOf = map[string][]string{
	"utf8mb4": unicodeTexts, "utf8mb3": basicTexts, "latin1": latinTexts, "ascii": asciiTexts, "binary": asciiTexts,
}

// literals is the usual constants of each family.
var literals = map[family][]string{
	integers:  words("0 1 2 3 -1 7 10 42 -15 100 255 1000 2024 2147483647 TRUE FALSE"),
	fractions: words("0.0 1.0 1.5 -2.5 0.1 0.01 10.25 3.14159 -1.49 1e0 2.5e0 -1.5e3 1e-7"),
	texts:     unicodeTexts,
	binaries:  words("x'61' x'00ff' 0x616263 _binary'a'"),
	dates:     append(append([]string{"DATE '2024-02-29'", "TIMESTAMP '2021-01-03 12:30:45.50'"}, dateTexts...), fine...),
	times:     append([]string{"TIME '10:30:00'", "'10:30:00.5'", "'9:05'"}, clocks...),
	documents: jsonTexts,
	oddities:  words("0 1 2024 24 65 'a' 'a,c'"),
}

// oddLiterals is constants at the edges of their types, or of what can be read as another type.
var oddLiterals = append(words(`NULL NULL NULL --1 -(-1) 9223372036854775807 -9223372036854775808 9223372036854775808 18446744073709551615
	18446744073709551616 9007199254740993 4294967296 0.5 -0.5 99999999999999999999.99 0.000000000000000000001 1e15 1e19 -1e19 1e308
	20240229 240229 20240229235959 20240229235959.5 103000 103000.25 20240230 x'' x'ff' 0x3132 b'1000001' _latin1'a' _utf8mb3'é'`),
	quoted("𐐀| |1 |+1|- 1|1e|1e400|0x10|1,5|18446744073709551616|-9223372036854775809|2024-2-9|24-02-29|20240229|2024/02/29|2024-02-30|"+
		"2024-00-10|0000-00-00|0001-01-01|2024-02-29T10:30:00|2024-02-29 10:30|2024-02-29 24:00:00|2024-02-29 23:59:59.9999995|"+
		"2024-02-29 10:30:00+02:00|2024-02-29x|20240229103000|1 10:30:00|10:60:00|839:00:00|103000|-5|10:30:00x|1 2|1:2:3.4|2-6|"+
		`{|[1,]|{"a":1,"a":2}|"a|6ccd780c-baba-1026-9564-5b8c656024db|1.2.3|::ffff:1.2.3.4|1:0:2:3:4:5:6:7`)...)

// The usual arguments of particular kinds.
var (
	counts   = words("0 1 1 2 2 3 4 5 -1 -2 8 10 16 30")
	patterns = quoted(`%|_||a%|A%|%a|%b%|a_|a_b|a\\_b|a\_%|a!_b|%\\%%|h_llo|he%|_é%|ab%|abc|a |%%c|s%|1%|2024-%|ss|e|st%|%😀%`)
	regexps  = quoted(`a|^a|b$|^[a-c]+$|[0-9]+|\\d+|\\w+|\\s|l+|(a)(b)|a.c|[^a]|É|^h.llo|[[:alpha:]]+|[[:digit:]]{2}|\\.|(ab)?c|o{1,2}`)
	formats  = quoted(`%Y-%m-%d|%Y-%m-%d %H:%i:%s|%d/%m/%Y|%H:%i|%T|%r|%h:%i %p|%Y%m%d|%W, %M %D|%a %b %e %y|%j %w|%U %u|%X-%V %x-%v|` +
		`%k %l %S.%f|%c%%|%Y-%m|%Y-%m-%d %H:%i:%s.%f|é%q`)
	paths  = quoted(`$|$.a|$.b|$.c.a|$.a.b[0]|$[0]|$[1]|$[3][1].a|$[5]|$[last]|$[last-1]|$.b[1]|$.z|$."a b"|$.id|$[*]|$.*|$**.a|$[0 to 1]`)
	shapes = quoted("POINT(1 2)|point( -1.50  2e20 )|LINESTRING(0 0, 1 1.5)|POLYGON((0 0,4 0,4 4,0 0))|MULTIPOINT((0 0),(1 1))|" +
		"MULTILINESTRING((0 0,1 1),(2 2,3 3))|GEOMETRYCOLLECTION(POINT(1 1),LINESTRING(0 0,1 1))|POINT(1)|POLYGON((0 0,1 1))|LINESTRING(0 0)")
	zones = quoted("+00:00|+02:00|-05:30|+14:00|SYSTEM")
)
