package scalar

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// In MySQL each function has its own code for giving its result as a number, a text or a time.
// For a few, that does not agree with converting the result: DAYNAME(d) + 0 is the number of the
// day. Applications have no use for such conversions, so they are refused.

// use is what a call takes an operand as.
type use int

const (
	asItself use = iota
	asInteger
	asDecimal
	asNumber
	asText
	asDate
	asTime
	asDocument
)

func (u use) numeric() bool  { return u == asInteger || u == asDecimal || u == asNumber }
func (u use) temporal() bool { return u == asDate || u == asTime }

var usesOfArgs = map[supported.Arg]use{
	supported.Condition: asNumber, supported.Number: asNumber, supported.Integer: asInteger, supported.Count: asInteger,
	supported.Text: asText, supported.Pattern: asText, supported.Regexp: asText, supported.Date: asDate, supported.Time: asTime,
}

// useAs returns the use of an operand that is converted to a kind.
func useAs(kind value.Kind) use {
	switch {
	case kind.Integer():
		return asInteger
	case kind.Numeric():
		return asNumber
	case kind.Dated():
		return asDate
	case kind == value.KindTime:
		return asTime
	case kind == value.KindJSON:
		return asDocument
	case kind.Textual():
		return asText
	}
	return asItself
}

// checkUse refuses the operands that are results which MySQL converts irregularly for a use.
func checkUse(u use, user string, operands ...operand) error {
	for _, o := range operands {
		if name := irregularSource(o, u); name != "" {
			return refusal("converting the result of %s for %s", name, user)
		}
	}
	return nil
}

// irregularSource returns the name of the function that makes a use of an operand irregular, or nothing.
func irregularSource(o operand, u use) string {
	c, ok := o.expr.(*call)
	if !ok {
		if o.Indirect && irregularIndirectly(o.Type, u) {
			return "a subquery or an aggregate"
		}
		return ""
	}
	numeric, irregular := u.numeric(), false
	switch c.function.Name {
	case "DAYNAME":
		irregular = numeric
	case "ELT": // It passes the conversion on to the chosen argument.
		irregular = (numeric || u.temporal()) && some(c.args[1:], func(k value.Kind) bool { return k != value.KindText })
	case "CAST AS": // It gives NULL as a time of zero, and may drop a fraction.
		irregular = (u.temporal() || u == asInteger) && o.Kind.Approximate()
	case "CONVERT_TZ": // It gives a date that it cannot convert without a time of day.
		irregular = numeric && c.args[0].Kind != value.KindDateTime
	case "SEC_TO_TIME": // It keeps more digits of a float than its type shows.
		irregular = numeric && c.args[0].Kind.Approximate() && o.Scale < value.MaxFraction
	case "REGEXP_REPLACE", "REGEXP_SUBSTR": // They give a decimal by way of an integer.
		irregular = u == asDecimal
	case "NULLIF": // It gives a date or a time by way of an integer.
		first := c.args[0]
		irregular = u.temporal() && (first.Scale > 0 || !first.Kind.Dated() && !first.Kind.Integer()) || u == asTime && first.Kind == value.KindDate
	case "DATE_ADD", "DATE_SUB", "ADDDATE", "SUBDATE", "TIMESTAMPADD", "ADDTIME", "SUBTIME", "STR_TO_DATE":
		// They round 59.5 seconds to 60, and their text may be taken for a date.
		irregular = u == asInteger && o.Scale > 0 || u == asDocument && o.Kind == value.KindText
	case "REGEXP", "REGEXP_LIKE", "REGEXP_INSTR", "LOCATE", "INSTR", "FIELD": // Their numbers keep the collation of their arguments.
		irregular = u == asText
	}
	if irregular || irregularChoice(c, u) {
		return c.function.Name
	}
	for _, result := range c.alternatives() {
		if name := irregularSource(result, u); name != "" {
			return name
		}
	}
	return ""
}

// irregularIndirectly reports whether MySQL converts a type for a use otherwise once a subquery or
// an aggregate has passed it on. A TIME is no date, 59.5 seconds round to 60, and an ENUM or a
// document may be only its text. A FLOAT has the digits of a DOUBLE, unless the plan has stored it.
func irregularIndirectly(t value.Type, u use) bool {
	if t.Kind == value.KindFloat {
		return t.Unrounded || u == asText && t.Scale == value.Floating
	}
	if t.Kind.Temporal() {
		return t.Kind == value.KindTime && u == asDate || t.Scale > 0 && u == asInteger
	}
	return u.numeric()
}

// irregularChoice reports whether a call chooses among values that MySQL converts for a use
// sometimes by their own types, and sometimes by that of the call.
func irregularChoice(c *call, u use) bool {
	among := c.alternatives()
	if c.function.Name == "GREATEST" || c.function.Name == "LEAST" {
		among = c.args
		if u == asTime && c.typ.Kind == value.KindText && some(among, value.Kind.Dated) { // It may read the date's text as a time.
			return true
		}
	}
	converted := func(k value.Kind) bool { return k.Temporal() && k != c.typ.Kind }
	switch u {
	case asInteger, asDecimal, asNumber:
		return some(among, converted) || len(among) > 1 && c.typ.Kind == value.KindJSON
	case asDate, asTime:
		return len(among) > 1 && (some(among, value.Kind.Numeric) || c.typ.Kind == value.KindText && some(among, kindIs(value.KindTime)))
	}
	return false
}

// isConditional reports whether o is an IF or a CASE.
func (o operand) isConditional() bool { return o.isCallOf("IF", "CASE WHEN", "CASE OF") }

// errChosenNoDate is for an IF or a CASE that gives other text where a date is needed. MySQL takes
// that for NULL or for the zero date, by whether a branch can be NULL.
func errChosenNoDate() error { return refusal("taking as a date other text that IF or CASE gives") }

// spellsDate reports whether o is a text that MySQL knows to be a date, and so does not read as a time.
func (o operand) spellsDate() bool {
	return o.Kind == value.KindText && o.isCallOf("DATE_ADD", "DATE_SUB", "ADDDATE", "SUBDATE", "TIMESTAMPADD")
}

// spellsTime reports whether o is the text that NULLIF makes of a TIME.
func (o operand) spellsTime() bool {
	return o.isCallOf("NULLIF") && o.expr.(*call).args[0].Kind == value.KindTime
}

// hidesOtherCharacters reports whether o is a text that MySQL takes to be ASCII, because its
// first argument is, and that another argument adds to.
func (o operand) hidesOtherCharacters() bool {
	if !o.isCallOf("LPAD", "RPAD", "INSERT", "REPLACE") {
		return false
	}
	args := o.expr.(*call).args
	return args[0].AsText().ASCII && !args[len(args)-1].AsText().ASCII
}

// alternatives returns the arguments of which a call gives one as its result, if it does.
func (c *call) alternatives() []operand {
	switch c.function.Name {
	case "IF", "CASE WHEN":
		_, results := branches(c.args)
		return results
	case "CASE OF":
		_, results := branches(c.args[1:])
		return results
	case "NULLIF":
		return c.args[:1]
	case "ELT":
		return c.args[1:]
	case "IFNULL", "COALESCE":
		return c.args
	}
	return nil
}

// overwritesItsText reports whether an operand is a result that MySQL's digests misread.
func overwritesItsText(o operand) bool {
	c, ok := o.expr.(*call)
	return ok && (o.isCallOf("GREATEST", "LEAST", "REGEXP_SUBSTR", "REGEXP_REPLACE") || slices.ContainsFunc(c.alternatives(), overwritesItsText))
}

// asInteger returns o as it is evaluated where an integer is needed. There, UNIX_TIMESTAMP drops its
// fraction, which any other decimal rounds.
func (o operand) asInteger() operand {
	if c, ok := o.expr.(*call); ok && c.function.Name == "UNIX_TIMESTAMP" && o.Scale > 0 {
		o.typed = truncated{c}
	}
	return o
}

// truncated evaluates a call without the fraction of its result.
type truncated struct{ call *call }

func (t truncated) value(f *frame) value.Value {
	v := t.call.value(f)
	if v.IsNull() {
		return v
	}
	return value.Decimal(value.Truncate(f.Decimal(v), 0))
}

// mixesIntroducedText reports whether o is a literal that names a narrow character set, in a list that is
// compared. MySQL converts it for one comparison, to a collation that may conflict in the next.
func mixesIntroducedText(operation string, o operand, texts []operand) bool {
	literal, ok := o.expr.(*constant)
	if !ok || !literal.introduced || o.Binary() || o.Collation.Charset() == sql.CharacterSet_utf8mb4 {
		return false
	}
	return len(texts) > 2 && !texts[0].column() && slices.Contains([]string{"IN", "BETWEEN", "CASE OF"}, operation) &&
		slices.ContainsFunc(texts, func(other operand) bool {
			return other.Collation != nil && other.Collation.Charset() != o.Collation.Charset()
		})
}

// hidesItsScale reports whether o is a decimal that has either six places or none in a document, whatever its type.
func (o operand) hidesItsScale() bool { return o.isCallOf("UNIX_TIMESTAMP") && o.Scale > 0 }

// unquotesConstant reports whether o is JSON_UNQUOTE of a constant text. MySQL may give that very
// constant, and change its character set for the rows that follow.
func (o operand) unquotesConstant() bool {
	return o.constant && o.isCallOf("JSON_UNQUOTE") && o.expr.(*call).args[0].Kind == value.KindText
}

// mayPassTextAsBytes reports whether o is a choice of the binary type. MySQL may pass on the chosen
// text in its own character set, which the JSON functions go by.
func (o operand) mayPassTextAsBytes() bool {
	c, ok := o.expr.(*call)
	return ok && o.Binary() && len(c.alternatives()) > 1
}

// isUnsignedFraction reports whether o is a DECIMAL or a DOUBLE that MySQL marks as unsigned, after an operand.
func (o operand) isUnsignedFraction() bool {
	if o.Kind.Integer() || !o.isCallOf("%", "MOD") {
		return false
	}
	dividend := o.expr.(*call).args[0]
	return dividend.Kind.Unsigned() || dividend.isUnsignedFraction()
}
