package exprgen

import (
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
	"github.com/shardd/shardd/sql/internal/supported"
)

// transcendental is the functions whose last digit depends on the mathematical library. They are
// never arguments, since another function could make that digit count.
var transcendental = map[string]bool{
	"POW": true, "POWER": true, "EXP": true, "LN": true, "LOG": true, "LOG2": true, "LOG10": true, "SIN": true, "COS": true,
	"TAN": true, "COT": true, "ASIN": true, "ACOS": true, "ATAN": true, "ATAN2": true,
}

// function picks a group first, so that the few operators come up as often as the many functions.
func (g generator) function() *supported.Function {
	for {
		if f := script.Pick(g.Rand, script.Pick(g.Rand, supported.Scalars...).Functions...); !f.Unstable {
			return f
		}
	}
}

// results is functions whose results are of each family, if their arguments are usual.
var results = map[family][]string{
	integers: words(`= < BETWEEN IN AND NOT LIKE DIV & SIGN FLOOR LENGTH CHAR_LENGTH LOCATE FIELD ASCII CRC32 MONTH DAYOFWEEK WEEK HOUR
		DATEDIFF TIMESTAMPDIFF TIME_TO_SEC TO_DAYS REGEXP`),
	fractions: append(words("+ - * / % ABS CEIL ROUND TRUNCATE SQRT PI RADIANS"), "UNARY -"),
	texts: words(`CONCAT CONCAT_WS LOWER UPPER LEFT RIGHT SUBSTRING SUBSTRING_INDEX LTRIM LPAD REPLACE REVERSE FORMAT HEX MD5 TO_BASE64
		DATE_FORMAT MONTHNAME JSON_QUOTE JSON_TYPE`),
	dates:     words("DATE TIMESTAMP LAST_DAY DATE_ADD DATE_SUB ADDDATE TIMESTAMPADD FROM_UNIXTIME CONVERT_TZ"),
	times:     words("TIME SEC_TO_TIME MAKETIME"),
	documents: words("JSON_OBJECT JSON_ARRAY JSON_EXTRACT JSON_KEYS JSON_MERGE_PATCH JSON_MERGE_PRESERVE"),
}

// choices is the functions whose results are of the family of their arguments.
var choices = []string{"IF", "IFNULL", "COALESCE", "CASE WHEN", "CASE OF", "NULLIF", "GREATEST", "LEAST"}

// extremes is the columns with which arithmetic can overflow, or text not be converted.
var extremes = words("su iu bi bu nw nz f g sc")

// inner is a call whose result is mostly of a family.
func (g generator) inner(of family) script.Fragment {
	if results[of] == nil {
		return g.operand(of)
	}
	names := results[of]
	if script.OneIn(g.Rand, 4) && of != documents {
		names = choices
	} else {
		of = script.Pick(g.Rand, integers, fractions, texts, dates)
	}
	if f := g.function(); script.OneIn(g.Rand, 3) && !transcendental[f.Name] {
		call := g.call(f, of, false).Rare()
		*g.fallible = script.Format("{} AS inner_call, ", call)
		return call
	}
	g.modest = true
	return g.call(supported.Scalar(script.Pick(g.Rand, names...)), of, false)
}

// call gives the outermost function at most one argument that is a call, or that it is not meant
// for, and the inner ones none. SQL does not say which of two errors comes first, or whether one is reached at all.
func (g generator) call(f *supported.Function, alike family, outermost bool) script.Fragment {
	n := len(f.Args) + f.Repeated*g.IntN(3)
	if f.Optional > 0 && f.Name != "UNIX_TIMESTAMP" && script.OneIn(g.Rand, 2) {
		n = len(f.Args) - f.Optional
	}
	args, odd := make([]script.Fragment, n), g.IntN(n+2)
	for i := range args {
		args[i] = g.argument(f, i, alike, outermost && i == odd)
	}
	call := script.Format(f.Format(slices.Repeat([]string{"{}"}, n)...), args...).Expression()
	if f.Rare {
		return call.Rare()
	}
	return call
}

func (g generator) keyword(kind supported.Arg) script.Fragment {
	return script.Text(script.Pick(g.Rand, map[supported.Arg][]string{
		supported.Unit: supported.Units, supported.SimpleUnit: supported.SimpleUnits, supported.CastType: supported.Casts,
		supported.CharsetName: supported.Charsets, supported.CollationName: supported.Collations[:len(supported.Collations)-1],
	}[kind]...))
}

// usual is the constants of the kinds of argument that are seldom anything else.
var usual = map[supported.Arg][]string{
	supported.Count: counts, supported.Pattern: patterns, supported.Regexp: regexps, supported.DateFormat: formats,
	supported.Path: paths, supported.Zone: zones, supported.OneOrAll: quoted("one|all"), supported.WellKnownText: shapes,
}

// particular is those of the last argument of some functions.
var particular = map[string][]string{
	"LIKE ESCAPE": quoted(`!|\\|a|`), "REGEXP_LIKE": quoted("c|i|n|ci|"), "SHA2": words("0 224 256 384 512 1"),
	"JSON_VALUE":     paths,
	"REGEXP_REPLACE": quoted(`|x|é|<$0>|$1|\\$`),
}

var families = map[supported.Arg][]family{
	supported.Any:       {integers, fractions, texts, dates, times, documents},
	supported.Condition: {integers},
	supported.Number:    {integers, fractions},
	supported.Integer:   {integers},
	supported.Count:     {integers},
	supported.Text:      {texts},
	supported.Date:      {dates},
	supported.Time:      {times, times, dates},
	supported.JSON:      {documents},
}

func (g generator) argument(f *supported.Function, at int, alike family, odd bool) script.Fragment {
	kind := f.Arg(at)
	switch {
	case kind.Keyword():
		return g.keyword(kind)
	case particular[f.Name] != nil && at == len(f.Args)-1:
		return g.constant(particular[f.Name])
	case kind == supported.Count && slices.Contains([]string{"REPEAT", "SPACE", "LPAD", "RPAD"}, f.Name):
		return g.constant(append([]string{"NULL", "ti", "4294967296", "'3'", "2.5"}, counts...)) // or the result could be huge
	case odd && (usual[kind] != nil || script.OneIn(g.Rand, 2)):
		return g.anything()
	case kind == supported.Geometry:
		return g.call(supported.Scalar(script.Pick(g.Rand, "POINT", "ST_GEOMFROMTEXT")), alike, false)
	case usual[kind] != nil:
		return g.constant(usual[kind])
	}
	of := alike
	if kind != supported.Like {
		of = script.Pick(g.Rand, families[kind]...)
	}
	if odd {
		return g.inner(of)
	}
	return g.operand(of)
}

func (g generator) constant(choices []string) script.Fragment {
	return script.Text(script.Pick(g.Rand, choices...)).Expression()
}

func (g generator) anything() script.Fragment {
	if script.OneIn(g.Rand, 3) {
		return g.constant(oddLiterals).Rare()
	}
	return g.operand(script.Pick(g.Rand, columns...).family).Rare()
}

// operand is a column or a constant of a family.
func (g generator) operand(of family) script.Fragment {
	operand := g.constant(literals[of])
	for wantColumn := !script.OneIn(g.Rand, 3); wantColumn; {
		if c := script.Pick(g.Rand, columns...); c.family == of && (!g.modest || !slices.Contains(extremes, c.name)) {
			operand, wantColumn = script.Text(c.name).Expression(), false
		}
	}
	if of == oddities || of == binaries {
		return operand.Rare()
	}
	return operand
}

// restriction compares columns with constants, as an index can.
func (g generator) restriction() script.Fragment {
	if script.OneIn(g.Rand, 4) {
		return script.Format(script.Pick(g.Rand, "({} AND {})", "({} OR {})", "({} AND NOT {})"), g.restriction(), g.restriction()).Expression()
	}
	c := script.Pick(g.Rand, columns...)
	form := script.Pick(g.Rand, "= {}", "= {}", "<> {}", "< {}", "<= {}", "> {}", ">= {}", "<=> {}", "IN ({}, {}, {})", "NOT IN ({}, {})",
		"BETWEEN {} AND {}", "IS NULL", "IS NOT NULL", "LIKE {}")
	constants := make([]script.Fragment, strings.Count(form, "{}"))
	for i := range constants {
		switch {
		case form == "LIKE {}":
			constants[i] = g.constant(patterns)
		case c.values != nil && script.OneIn(g.Rand, 2):
			constants[i] = g.constant(c.values)
		case script.OneIn(g.Rand, 5):
			constants[i] = g.constant(slices.Concat(literals[script.Pick(g.Rand, columns...).family], oddLiterals)).Rare()
		default:
			constants[i] = g.constant(literals[c.family])
		}
	}
	restriction := script.Format("("+c.name+" "+form+")", constants...).Expression()
	if c.family == documents {
		return restriction.Rare()
	}
	return restriction
}
