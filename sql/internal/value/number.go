package value

import (
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// spaces is what MySQL skips around a number or a date.
const spaces = " \t\n\v\f\r"

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// cutDigits returns the digits that text begins with, and what follows.
func cutDigits(text string) (digits, rest string) {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func blank(text string) bool { return strings.TrimLeft(text, spaces) == "" }

// numeral is the number that a text begins with.
type numeral struct {
	negative        bool
	whole, fraction string
	exponent        int
	rest            string
}

func scanNumeral(text string) numeral {
	const hugeExponent = 1 << 30
	var n numeral
	n.negative, n.rest = cutSign(strings.TrimLeft(text, spaces))
	n.whole, n.rest = cutDigits(n.rest)
	if after, ok := strings.CutPrefix(n.rest, "."); ok {
		n.fraction, n.rest = cutDigits(after)
	}
	if n.missing() {
		return numeral{rest: text}
	}
	if n.rest != "" && n.rest[0]|0x20 == 'e' {
		negative, after := cutSign(n.rest[1:])
		if digits, after := cutDigits(after); digits != "" {
			exponent, _ := strconv.Atoi(digits) // which is the largest int on overflow
			n.exponent, n.rest = min(exponent, hugeExponent), after
			if negative {
				n.exponent = -n.exponent
			}
		}
	}
	return n
}

func (n numeral) missing() bool { return n.whole == "" && n.fraction == "" }

func (n numeral) float() (_ float64, fits bool) {
	f, err := strconv.ParseFloat("0"+n.whole+"."+n.fraction+"e"+strconv.Itoa(n.exponent), 64)
	f = min(f, math.MaxFloat64)
	if n.negative {
		f = -f
	}
	return f, err == nil
}

// decimal drops the digits that MySQL has no room for, before it spends time on them.
func (n numeral) decimal() (_ *apd.Decimal, fits bool) {
	const room = maxWords * wordDigits
	digits, exponent := strings.TrimLeft(n.whole+n.fraction, "0"), n.exponent-len(n.fraction)
	d := &apd.Decimal{Negative: n.negative}
	if digits != "" && len(digits)+exponent > room {
		d.Coeff.Sub(powerOfTen(MaxPrecision), apd.NewBigInt(1))
		return d, false
	}
	if exponent < -room {
		digits, exponent = digits[:max(len(digits)+exponent+room, 0)], -room
	}
	d.Coeff.SetString("0"+digits, 10)
	d.Exponent = int32(min(exponent, room))
	return fit(d), true
}

// ParseDecimal returns the number that text begins with, and reports whether it is not too large.
func ParseDecimal(text string) (_ *apd.Decimal, fits bool) { return scanNumeral(text).decimal() }

// Float returns v as a DOUBLE.
func (e *Env) Float(v Value) float64 {
	switch v.kind {
	case KindInt:
		return float64(int64(v.number))
	case KindFloat, KindDouble:
		return v.float()
	case KindDecimal, KindDate, KindDateTime, KindTime:
		return floatOfDecimal(e.Decimal(v))
	case KindText:
		n := scanNumeral(v.text)
		f, fits := n.float()
		if v.origin != Lenient && (!fits || warnsOfRest(v, n.rest)) {
			e.Warn(sqlerr.TruncatedValue, "DOUBLE", v)
		}
		return f
	case KindJSON:
		return e.Float(e.jsonNumber(v.json, "DOUBLE"))
	}
	return float64(v.number)
}

// Decimal returns v as a DECIMAL, which the caller must not change.
func (e *Env) Decimal(v Value) *apd.Decimal {
	switch v.kind {
	case KindDecimal:
		return v.decimal
	case KindFloat, KindDouble:
		d, fits := ParseDecimal(strconv.FormatFloat(v.float(), 'e', -1, 64))
		if !fits {
			e.Warn(sqlerr.TruncatedValue, "DECIMAL", v)
		}
		return d
	case KindDate:
		return apd.New(DateTime(v.number).dateNumber(), 0)
	case KindDateTime:
		d := DateTime(v.number)
		return temporalNumber(d.dateNumber()*1e6, d.Clock(), v.Scale())
	case KindTime:
		return temporalNumber(0, Time(v.number), v.Scale())
	case KindText:
		n := scanNumeral(v.text)
		d, fits := n.decimal()
		if n.missing() && v.origin != Literal {
			e.Warn(sqlerr.IncorrectDecimal, v)
		} else if n.missing() || !fits || warnsOfRestOfDecimal(v, n.rest) {
			e.Warn(sqlerr.TruncatedValue, "DECIMAL", v)
		}
		return d
	case KindJSON:
		return e.Decimal(e.jsonNumber(v.json, "DECIMAL"))
	}
	return decimalOfInteger(v)
}

// temporalNumber returns date+hhmmss.ffffff.
func temporalNumber(date int64, t Time, scale int) *apd.Decimal {
	hour, minute, second, micro := t.Parts()
	d := Add(apd.New(date+int64(hour*1e4+minute*100+second), 0), apd.New(int64(micro), -MaxFraction))
	d.Negative = t < 0
	return Truncate(d, scale)
}

// Integer returns v as a BIGINT, which is unsigned only if it comes from text, a document or an unsigned
// integer. A number is rounded, but text is read only up to its point.
func (e *Env) Integer(v Value) Value {
	switch v.kind {
	case KindInt, KindUint:
		return v
	case KindFloat, KindDouble:
		n, fits := integerOfFloat(v.float(), false)
		if !fits { // MySQL fails or clamps, by where the number came from
			e.Fail(supported.Refusal("taking " + v.String() + " as a BIGINT"))
		}
		return n
	case KindDecimal:
		return e.integerOfDecimal(v, false)
	case KindDate:
		return Int(DateTime(v.number).dateNumber())
	case KindDateTime:
		d, _ := DateTime(v.number).Round(0)
		return e.Integer(Decimal(e.Decimal(Moment(d, 0))))
	case KindTime:
		return e.Integer(Decimal(temporalNumber(0, Time(v.number).Round(0), 0)))
	case KindText:
		negative, rest := cutSign(strings.TrimLeft(v.text, " \t"))
		digits, rest := cutDigits(rest)
		magnitude, err := strconv.ParseUint(digits, 10, 64)
		n, fits := Signed(magnitude, negative, !negative)
		if v.origin != Lenient && v.origin != Variable && (err != nil || !fits || warnsOfRest(v, rest)) {
			e.Warn(sqlerr.TruncatedValue, "INTEGER", v)
		}
		return n
	case KindJSON:
		n := e.jsonNumber(v.json, "INTEGER")
		if n.kind == KindDecimal {
			return e.integerOfDecimal(n, !n.decimal.Negative)
		}
		return e.Integer(n)
	}
	return Uint(v.number)
}

func (e *Env) integerOfDecimal(v Value, unsigned bool) Value {
	n, fits := IntegerOf(v.decimal, unsigned)
	if !fits {
		e.Warn(sqlerr.TruncatedValue, "DECIMAL", v)
	}
	return n
}

func integerOfFloat(f float64, unsigned bool) (_ Value, fits bool) {
	f = math.RoundToEven(f)
	if math.Abs(f) >= 1<<64 {
		n, _ := Signed(math.MaxUint64, f < 0, unsigned)
		return n, false
	}
	return Signed(uint64(math.Abs(f)), f < 0, unsigned)
}

// Bits returns the 64 bits of v as an integer.
func (e *Env) Bits(v Value) uint64 { return e.Integer(v).number }

// Int returns v as an integer. An unsigned one that is too large becomes the largest.
func (e *Env) Int(v Value) int {
	n := e.Bits(v)
	if v.kind.Unsigned() {
		n = min(n, math.MaxInt64)
	}
	return int(n)
}

// Truth reports whether v, which is not NULL, is not zero.
func (e *Env) Truth(v Value) bool {
	switch {
	case v.kind.Integer():
		return v.number != 0
	case v.kind == KindDecimal:
		return !v.decimal.IsZero()
	}
	return e.Float(v) != 0
}

// jsonNumber returns the scalar in a document that is used as a number.
func (e *Env) jsonNumber(j *JSON, as string) Value {
	s := j.Scalar
	if s.kind == KindText {
		n := scanNumeral(s.text)
		if n.missing() && as != "DOUBLE" || n.rest != "" || as == "INTEGER" && strings.ContainsAny(s.text, ".eE") {
			e.Warn(sqlerr.InvalidJSONCast, as)
		}
		if n.missing() {
			return Int(0)
		}
		return Bytes(strings.TrimSuffix(s.text, n.rest))
	}
	if !s.kind.Numeric() {
		e.Warn(sqlerr.InvalidJSONCast, as)
		return Int(0)
	}
	return s
}

// FormatDouble returns the shortest text that reads back as f.
func FormatDouble(f float64) string { return layOut(strconv.FormatFloat(f, 'e', -1, 64)) }

// formatAsText is FormatDouble within a width. A text that is too long takes an exponent, and then
// loses digits.
func formatAsText(f float64, width int) string {
	text := FormatDouble(f)
	if len(text) > width {
		text = withExponent(strconv.FormatFloat(f, 'e', -1, 64))
	}
	for precision := 15; len(text) > width; precision-- {
		text = withExponent(strconv.FormatFloat(f, 'e', precision, 64))
	}
	return text
}

// withExponent takes a number as strconv writes it with an exponent, and spells that as MySQL does.
func withExponent(scientific string) string {
	mantissa, _, _ := strings.Cut(scientific, "e")
	return layOut(mantissa) + "e" + strconv.Itoa(scanNumeral(scientific).exponent)
}

// FormatFloat returns f to the six digits that MySQL prints of a FLOAT.
func FormatFloat(f float32) string { return layOut(strconv.FormatFloat(float64(f), 'e', 5, 64)) }

// layOut takes a number as strconv writes it with an exponent. MySQL writes one only for a
// number with many zeros on either side of its digits.
func layOut(scientific string) string {
	const plainDigits = 15
	n := scanNumeral(scientific)
	digits, point := n.whole+strings.TrimRight(n.fraction, "0"), n.exponent+1
	var text string
	switch {
	case point <= -plainDigits || point > plainDigits && point >= len(digits):
		text = strings.TrimSuffix(digits[:1]+"."+digits[1:], ".") + "e" + strconv.Itoa(n.exponent)
	case point <= 0:
		text = "0." + strings.Repeat("0", -point) + digits
	case point < len(digits):
		text = digits[:point] + "." + digits[point:]
	default:
		text = digits + strings.Repeat("0", point-len(digits))
	}
	if n.negative {
		return "-" + text
	}
	return text
}

// formatFixed pads with zeros the shortest digits that read back as f, or rounds them.
func formatFixed(f float64, scale int) string {
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(f, 'f', -1, 64), ".")
	if len(fraction) > scale {
		return strconv.FormatFloat(f, 'f', scale, 64)
	}
	return strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", scale-len(fraction)), ".")
}

// formatWithin returns the most precise text of a float that is no longer than width, and
// reports whether there is one that keeps its order of magnitude.
func formatWithin(v Value, width int) (_ string, fits bool) {
	text := v.String()
	for precision := 16; len(text) > width && precision >= 0; precision-- {
		scientific := strconv.FormatFloat(v.float(), 'e', precision, 64)
		text = layOut(scientific)
		if len(text) > width {
			text = withExponent(scientific)
		}
	}
	return text[:min(len(text), width)], len(text) <= width
}
