package value

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/cockroachdb/apd/v3"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// Zeros is which dates that name no day a conversion accepts.
type Zeros uint8

const (
	// NoZeros accepts only real dates.
	NoZeros Zeros = iota
	// ZerosByMode accepts what NO_ZERO_DATE and NO_ZERO_IN_DATE do not forbid.
	ZerosByMode
	// ZeroParts is ZerosByMode that always accepts a zero month or day.
	ZeroParts
	// AnyZeros accepts them all.
	AnyZeros
)

// Accepts reports whether d is a real date, or has only zeros that z allows.
func (e *Env) Accepts(d DateTime, z Zeros) bool {
	switch {
	case d.Complete() || z == AnyZeros:
		return true
	case z == NoZeros:
		return false
	case d == 0:
		return !e.Mode("NO_ZERO_DATE")
	}
	return z == ZeroParts || !e.Mode("NO_ZERO_IN_DATE")
}

// reading is a DATE, a DATETIME or a TIME that was read from a text or a number. Its value is
// NULL if there was none.
type reading struct {
	Value
	// lossy is set if something followed the value, or it was out of range.
	lossy bool
}

// cutFraction reads the digits after a point as microseconds, rounded.
func cutFraction(text string) (micros Time, scale int, rest string) {
	digits, rest := cutDigits(text)
	n, _ := strconv.Atoi((digits + "0000000")[:MaxFraction+1])
	return Time(n+5) / 10, min(len(digits), MaxFraction), rest
}

// FullYear returns the year that two digits stand for.
func FullYear(year int) int {
	if year < 70 {
		return 2000 + year
	}
	return 1900 + year
}

// ValidDate reports whether the parts are in range. Any of them may be zero.
func ValidDate(year, month, day int) bool {
	return year <= MaxYear && month <= 12 && day <= 31 && (month == 0 || day <= DaysIn(year, month))
}

// assemble checks the year, month, day, hour, minute and second.
func assemble(f [6]int, micros Time, scale int, timed bool) Value {
	if !ValidDate(f[0], f[1], f[2]) || f[3] > 23 || f[4] > 59 || f[5] > 59 {
		return Null
	}
	d, clock := MakeDateTime(f[0], f[1], f[2], 0), Clock(f[3], f[4], f[5], 0)+micros
	if !timed {
		return Date(d)
	}
	if clock < Day {
		return Moment(d+DateTime(clock), scale)
	}
	if next, fits := d.Add(Day); fits && d.Complete() {
		return Moment(next, scale)
	}
	return Null
}

// dateFields is the numbers in a text that may be a date.
type dateFields struct {
	numbers   [6]int
	count     int
	shortYear bool
	// delimited is set if anything parts two numbers, and spaced if a space does.
	delimited, spaced bool
	rest              string
}

func isDelimiter(r rune) bool {
	return r < unicode.MaxASCII && (unicode.IsPunct(r) || unicode.IsSymbol(r) || unicode.IsSpace(r))
}

// scanDateFields reads numbers parted by any punctuation or, if there is none, of fixed widths.
func scanDateFields(text string) (f dateFields, ok bool) {
	const day, second = 2, 5
	f.rest = strings.TrimLeft(text, spaces)
	after := strings.TrimLeft(f.rest, "0123456789T")
	packed, width := after == "" || after[0] == '.', 2
	if n := len(f.rest) - len(after); n == 4 || n == 8 || n >= 14 {
		width = 4
	}
	for f.count <= second && f.rest != "" && isDigit(f.rest[0]) {
		digits, _ := cutDigits(f.rest)
		if packed {
			digits = digits[:min(len(digits), width)]
		}
		at := f.count
		f.numbers[at], _ = strconv.Atoi(digits)
		f.shortYear = f.shortYear || at == 0 && (len(digits) == 2 && !packed || packed && width == 2)
		f.count, f.rest, width = at+1, f.rest[len(digits):], 2
		if at == day && strings.HasPrefix(f.rest, "T") {
			f.rest = f.rest[1:]
		} else if at != second {
			next := strings.TrimLeftFunc(f.rest, isDelimiter)
			delimiter := f.rest[:len(f.rest)-len(next)]
			spaced := strings.ContainsAny(delimiter, spaces)
			if spaced && at != day {
				f.delimited, f.spaced = true, false
				return f, false
			}
			f.rest, f.delimited, f.spaced = next, f.delimited || delimiter != "", f.spaced || spaced
		}
	}
	return f, f.count > day
}

func (e *Env) readDateTime(text string) reading {
	f, ok := scanDateFields(text)
	if !ok {
		return reading{}
	}
	micros, scale, rest := Time(0), 0, f.rest
	if f.count == len(f.numbers) && strings.HasPrefix(rest, ".") {
		micros, scale, rest = cutFraction(rest[1:])
	}
	if f.shortYear && (f.numbers != [6]int{} || micros != 0) {
		f.numbers[0] = FullYear(f.numbers[0])
	}
	v := assemble(f.numbers, micros, scale, f.count > 3)
	if v.IsNull() || f.count < len(f.numbers) || rest == "" || rest[0] != '+' && rest[0] != '-' {
		return reading{v, !blank(rest)}
	}
	rest = strings.TrimRight(rest, spaces)
	offset, ok := ParseZone(rest)
	d, fits := DateTime(v.number).Add(e.Zone() - offset)
	if !ok || !fits || len(rest) != len("+hh:mm") || rest == "-00:00" || !DateTime(v.number).Complete() {
		return reading{}
	}
	return reading{Value: Moment(d, scale)}
}

// splitNumber returns the magnitude of a number's whole part, and its fraction.
func splitNumber(d *apd.Decimal) (whole int, micros Time) {
	before, after, _ := strings.Cut(strings.TrimPrefix(d.Text('f'), "-"), ".")
	whole, _ = strconv.Atoi(before) // which is the largest int on overflow
	micros, _, _ = cutFraction(after)
	return whole, micros
}

// nanosecondDigits is how many digits of a fraction MySQL keeps when it takes a number as a date or a time.
const nanosecondDigits = 9

// NegativeSeconds reports whether a number is below zero when it is cut to nanoseconds.
func NegativeSeconds(d *apd.Decimal) bool {
	return Truncate(d, nanosecondDigits).Sign() < 0
}

// toNanoseconds rounds the fraction of a number, but never carries into its whole part.
func toNanoseconds(d *apd.Decimal) *apd.Decimal {
	if rounded := Round(d, nanosecondDigits); Truncate(rounded, 0).Cmp(Truncate(d, 0)) == 0 {
		return rounded
	}
	return Truncate(d, nanosecondDigits)
}

// dateTimeOfNumber reads YYMMDD or YYYYMMDD, either of which hhmmss may follow.
func dateTimeOfNumber(d *apd.Decimal, scale int) reading {
	n, micros := splitNumber(d)
	date, clock, timed := n, 0, n > 99991231 || n == 0
	if timed {
		date, clock = n/1e6, n%1e6
	}
	year := date / 1e4
	switch {
	case NegativeSeconds(d) || n != 0 && date < 101 || date > 691231 && date < 700101:
		return reading{}
	case n != 0 && date <= 991231:
		year = FullYear(year)
	}
	fields := [6]int{year, date / 100 % 100, date % 100, clock / 1e4, clock / 100 % 100, clock % 100}
	return reading{assemble(fields, micros, scale, timed), !timed && micros != 0}
}

func clampTime(t Time, negative bool, scale int) reading {
	lossy := t > MaxTime
	t = min(t, MaxTime)
	if negative {
		t = -t
	}
	return reading{Duration(t, scale), lossy}
}

// timeOfNumber reads hhmmss, or else a date and a time.
func timeOfNumber(d *apd.Decimal, scale int) reading {
	n, micros := splitNumber(d)
	switch {
	case n >= 1e10:
		if r := dateTimeOfNumber(d, scale); r.DateTime().Complete() {
			return r
		}
		return reading{}
	case n > 8385959 || n/100%100 > 59 || n%100 > 59:
		return reading{}
	}
	return clampTime(Clock(n/1e4, n/100%100, n%100, 0)+micros, d.Negative, scale)
}

// cutNumber reads a number that follows a separator, if one does.
func cutNumber(text, separator string) (n int, rest string, found bool) {
	after, found := strings.CutPrefix(text, separator)
	digits, after := cutDigits(after)
	if !found || digits == "" {
		return 0, text, false
	}
	n, _ = strconv.Atoi(digits) // which is the largest int on overflow
	return n, after, true
}

// readTime reads [D ]hh[:mm[:ss]] or hhmmss, with any fraction, or else a date and a time.
func (e *Env) readTime(text string) reading {
	const shortestDateTime, longestField = len("YYMMDDhhmmss"), 999999
	text, negative := strings.CutPrefix(strings.TrimLeft(text, spaces), "-")
	if len(text) >= shortestDateTime {
		if f, _ := scanDateFields(text); f.count > 0 && (f.spaced || !f.delimited) {
			r := e.readDateTime(text)
			if r.IsNull() && !f.delimited && strings.ContainsFunc(text, unicode.IsLetter) { // MySQL may take its first digits for a time.
				e.Fail(supported.Refusal("taking a long text of digits and letters as a time"))
			}
			if r.IsNull() && (strings.ContainsAny(f.rest, "+-") || slices.Max(f.numbers[:]) > longestField) { // So it may here.
				e.Fail(supported.Refusal("taking as a time a text that has more than a date and a time"))
			}
			if !r.IsNull() && r.Time() == 0 && f.numbers[3] != 0 && !strings.ContainsAny(f.rest, "+-") { // MySQL has 24:00:00
				e.Fail(supported.Refusal("a time that rounds up to the next day"))
			}
			return r
		}
	}
	first, afterFirst, _ := cutNumber(text, "")
	rest := strings.TrimLeft(afterFirst, spaces)
	days, hour, minute, second := 0, first, 0, 0
	_, _, colon := cutNumber(rest, ":")
	if hasDays := len(rest) > 1 && rest != afterFirst && isDigit(rest[0]); hasDays || colon {
		if hasDays {
			days = first
			hour, rest, _ = cutNumber(rest, "")
		}
		minute, rest, _ = cutNumber(rest, ":")
		second, rest, _ = cutNumber(rest, ":")
	} else {
		hour, minute, second = first/1e4, first/100%100, first%100
	}
	micros, scale := Time(0), 0
	if _, _, fraction := cutNumber(rest, "."); fraction || rest == "." {
		micros, scale, rest = cutFraction(rest[1:])
	}
	exponent := scanNumeral("1"+rest).rest != rest && rest[0]|0x20 == 'e'
	if exponent || rest == text || max(first, hour) > math.MaxUint32 || minute > 59 || second > 59 {
		return reading{}
	}
	r := clampTime(Clock(min(days*24+hour, 1000), minute, second, 0)+micros, negative, scale)
	r.lossy = r.lossy || !blank(rest)
	if negative && r.Time() == 0 { // MySQL has -00:00:00.
		e.Fail(supported.Refusal("a negative time of zero"))
	}
	return r
}

// read takes a value that is not temporal as a date or, if asTime, as a time.
func (e *Env) read(v Value, asTime bool) reading {
	switch {
	case v.kind.Temporal():
		return reading{Value: v}
	case v.kind == KindJSON && v.json.Scalar.kind.Temporal():
		return reading{Value: v.json.Scalar}
	case v.kind == KindJSON && v.json.Scalar.kind == KindText:
		return e.read(v.json.Scalar, asTime)
	case v.kind == KindJSON:
		return reading{}
	case v.kind == KindUint && v.number > math.MaxInt64 && asTime:
		return reading{Value: e.Fail(supported.Refusal("taking " + v.String() + " as a time"))}
	case v.kind.Numeric() && asTime:
		number := e.Decimal(v)
		r := timeOfNumber(number, v.Scale())
		if number.Negative && r.kind == KindTime && r.Time() == 0 { // MySQL has -00:00:00.
			e.Fail(supported.Refusal("rounding a negative time to zero"))
		}
		return r
	case v.kind.Approximate():
		return dateTimeOfNumber(toNanoseconds(e.Decimal(v)), v.Scale())
	case v.kind.Numeric():
		return dateTimeOfNumber(e.Decimal(v), v.Scale())
	case asTime:
		return e.readTime(v.text)
	}
	return e.readDateTime(v.text)
}

// Dated returns v as a DATE or, if it has a time of day, a DATETIME. It returns NULL, with a
// warning, if v is neither. A TIME counts from the start of today.
func (e *Env) Dated(v Value, zeros Zeros) Value {
	if v.kind == KindTime {
		d, _ := e.Now().Midnight().Add(Time(v.number))
		return Moment(d, v.Scale())
	}
	if v.kind.Dated() && zeros != NoZeros || v.IsNull() {
		return v
	}
	r := e.read(v, false)
	if v.kind.Numeric() && zeros == ZeroParts {
		zeros = AnyZeros
	}
	if r.kind == KindTime {
		return e.Dated(r.Value, zeros)
	}
	if r.IsNull() || !e.Accepts(DateTime(r.number), zeros) {
		return e.warnIncorrect("datetime", v)
	}
	if v.kind.Numeric() && r.DateTime().Midnight() == 0 && r.Time() != 0 { // MySQL fails to round it.
		return e.Fail(supported.Refusal("taking a fraction below one as a date"))
	}
	if r.lossy {
		e.Warn(sqlerr.TruncatedValue, "datetime", v)
	}
	return r.Value
}

func (e *Env) warnIncorrect(what string, v Value) Value {
	if v.kind == KindJSON {
		return e.Warn(sqlerr.InvalidJSONCast, what)
	}
	return e.Warn(sqlerr.IncorrectTemporal, what, v)
}

// Timed returns v as a TIME or, if it has a date, a DATE or a DATETIME. It returns NULL, with a
// warning, if v is none of them.
func (e *Env) Timed(v Value) Value {
	if v.IsNull() {
		return v
	}
	r := e.read(v, true)
	if r.IsNull() {
		return e.warnIncorrect("time", v)
	}
	if r.lossy {
		e.Warn(sqlerr.TruncatedValue, "time", v)
	}
	return r.Value
}

// DateTime returns a dated value.
func (v Value) DateTime() DateTime { return DateTime(v.number) }

// Time returns a TIME, or the time of day of a dated value.
func (v Value) Time() Time {
	if v.kind == KindTime {
		return Time(v.number)
	}
	return v.DateTime().Clock()
}
