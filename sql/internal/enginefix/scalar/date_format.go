package scalar

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

var dateFormats = map[string]builder{
	"DATE_FORMAT": formatWith(func(e *value.Env, v value.Value) value.Value { return e.Dated(v, value.ZeroParts) }),
	"TIME_FORMAT": formatWith(func(e *value.Env, v value.Value) value.Value {
		v = e.Timed(v)
		if v.IsNull() {
			return v
		}
		return value.Duration(v.Time(), 0)
	}),
	"STR_TO_DATE": parseWith,
}

// formattedType is that of the text that a format, the second argument, gives.
func formattedType(b *binder) value.Type {
	t := b.ownText(b.args[1].Chars() * len("Wednesday"))
	t.ASCII = b.args[1].AsText().ASCII
	return t
}

func formatWith(read func(*value.Env, value.Value) value.Value) builder {
	return func(b *binder) binding {
		t := formattedType(b)
		return strict(t, func(e *value.Env, v []value.Value) value.Value { return formatTemporal(e, read(e, v[0]), v[1], t) })
	}
}

// shorthands is the specifiers that stand for several.
var shorthands = strings.NewReplacer("%%", "%%", "%r", "%I:%i:%S %p", "%T", "%H:%i:%S")

func formatTemporal(e *value.Env, v, layout value.Value, t value.Type) value.Value {
	text := e.Text(layout, t.Collation)
	if v.IsNull() || text == "" {
		return value.Null
	}
	if layout.Encoded() != t.Collation.Encode(text) { // MySQL copies its bytes without converting them.
		return e.Fail(supported.Refusal("a format that is not ASCII, in another character set than the connection's,"))
	}
	format := shorthands.Replace(text)
	if v.Kind().Dated() && !v.DateTime().Complete() && strings.ContainsAny(specifiers(format), "WawjUuVvXx") {
		return e.Fail(supported.Refusal("the week or the weekday of " + v.String()))
	}
	var out strings.Builder
	if v.Time() < 0 {
		out.WriteByte('-')
	}
	for i := 0; i < len(format); i++ {
		if format[i] != '%' || i == len(format)-1 {
			out.WriteByte(format[i])
			continue
		}
		i++
		text, ok := formatClock(v.Time(), format[i]), true
		if text == "" {
			text, ok = formatDate(v, format[i])
		}
		if !ok {
			return value.Null
		}
		out.WriteString(text)
	}
	return repeated(e, out.String(), 1, t.Collation)
}

func padded(n, width int) string { return fmt.Sprintf("%0*d", width, n) }

// formatClock returns nothing for a specifier that is not of the time of day.
func formatClock(t value.Time, specifier byte) string {
	hour, minute, second, micro := t.Parts()
	switch specifier {
	case 'H':
		return padded(hour, 2)
	case 'k':
		return padded(hour, 1)
	case 'h', 'I':
		return padded((hour+11)%12+1, 2)
	case 'l':
		return padded((hour+11)%12+1, 1)
	case 'i':
		return padded(minute, 2)
	case 'S', 's':
		return padded(second, 2)
	case 'f':
		return padded(micro, value.MaxFraction)
	case 'p':
		return []string{"AM", "PM"}[hour/12%2]
	}
	return ""
}

var weekModes = map[byte]weekMode{'U': 0, 'u': mondayFirst, 'V': spanYears, 'X': spanYears, 'v': isoWeeks, 'x': isoWeeks}

// formatDate fails for a specifier that needs more of a date than v has.
func formatDate(v value.Value, specifier byte) (_ string, ok bool) {
	var d value.DateTime
	if v.Kind().Dated() {
		d = v.DateTime()
	}
	year, month, day := d.Date()
	switch specifier {
	case 'Y':
		return padded(year, 4), true
	case 'y':
		return padded(year%100, 2), true
	case 'm':
		return padded(month, 2), true
	case 'c':
		return padded(month, 1), true
	case 'd':
		return padded(day, 2), true
	case 'e':
		return padded(day, 1), true
	case 'D':
		return padded(day, 1) + ordinalSuffix(day), v.Kind().Dated()
	case 'M':
		return time.Month(month).String(), month != 0
	case 'b':
		return time.Month(month).String()[:3], month != 0
	case 'W':
		return weekdayOf(d).String(), d.Complete()
	case 'a':
		return weekdayOf(d).String()[:3], d.Complete()
	case 'w':
		return padded(int(weekdayOf(d)), 1), d.Complete()
	case 'j':
		return padded(dayOfYear(d), 3), d.Complete()
	case 'U', 'u', 'V', 'v':
		_, week := weekOf(d, weekModes[specifier])
		return padded(week, 2), d.Complete()
	case 'X', 'x':
		year, _ := weekOf(d, weekModes[specifier])
		return padded(year, 4), d.Complete()
	}
	return string([]byte{specifier}), true
}

func ordinalSuffix(day int) string {
	if day/10 == 1 || day%10 > 3 {
		return "th"
	}
	return []string{"th", "st", "nd", "rd"}[day%10]
}

// specifiers returns the letters that follow each % of a format.
func specifiers(format string) string {
	var letters []byte
	for i := 0; i+1 < len(format); i++ {
		if format[i] == '%' {
			i++
			letters = append(letters, format[i])
		}
	}
	return string(letters)
}

// beyondDays is the specifiers of the parts of a date other than its day of the month.
const beyondDays = "MVUXYWabcjmvuxyw"

// parsedType returns the type that has all the fields of a constant format.
func parsedType(b *binder) value.Type {
	format, ok := b.args[1].known(b.Env)
	if !ok || format.IsNull() {
		return value.TemporalType(value.KindDateTime, value.MaxFraction)
	}
	letters, scale := specifiers(format.String()), 0
	if strings.Contains(letters, "f") {
		scale = value.MaxFraction
	}
	switch {
	case !strings.ContainsAny(letters, "HISThiklrsf"):
		return value.DateType
	case !strings.ContainsAny(letters, beyondDays+"deD"):
		return value.TemporalType(value.KindTime, scale)
	}
	return value.TemporalType(value.KindDateTime, scale)
}

func parseWith(b *binder) binding {
	const longestMonth = 31
	t := parsedType(b)
	_, fixed := b.args[1].known(b.Env)
	return eager(t, func(e *value.Env, v []value.Value) value.Value {
		format := shorthands.Replace(v[1].String())
		if strings.ContainsAny(specifiers(format), "UuVvXx") {
			return e.Fail(supported.Refusal("a week in STR_TO_DATE()"))
		}
		if fixed && t.Kind == value.KindDateTime && !strings.ContainsAny(specifiers(format), beyondDays) { // MySQL makes hours of the days.
			return e.Fail(supported.Refusal("a day and a time, with no month or year, in STR_TO_DATE()"))
		}
		p := dateParser{rest: v[0].AsText()}
		d, ok := p.parse(format)
		if !p.failed && p.month == 0 && p.day > longestMonth && !e.Mode("NO_ZERO_DATE") && !e.Mode("NO_ZERO_IN_DATE") { // MySQL keeps that day.
			return e.Fail(supported.Refusal("a day beyond 31, with no month, in STR_TO_DATE()"))
		}
		if !ok || t.Kind != value.KindTime && !d.Complete() && e.Mode("NO_ZERO_DATE") || t.Kind != value.KindTime && !e.Accepts(d, value.ZerosByMode) {
			return wrongValue(e, "datetime", v[0], "str_to_date")
		}
		if strings.TrimSpace(p.rest) != "" {
			e.Warn(sqlerr.TruncatedValue, t.Kind, v[0])
		}
		switch t.Kind {
		case value.KindDate:
			return value.Date(d)
		case value.KindTime:
			return value.Duration(d.Clock(), t.Scale)
		}
		return value.Moment(d, t.Scale)
	})
}

// dateParser reads a text by a format.
type dateParser struct {
	rest                                                   string
	year, month, day, hour, minute, second, micro, yearDay int
	twelveHours, afternoon, failed                         bool
}

const (
	asciiDigits  = "0123456789"
	asciiLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	asciiMarks   = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
)

// parse stops where either the text or the format ends.
func (p *dateParser) parse(format string) (_ value.DateTime, ok bool) {
	for i := 0; i < len(format) && !p.failed; i++ {
		p.take(" \t\n\v\f\r", len(p.rest))
		if p.rest == "" {
			break
		}
		if format[i] == '%' && i+1 < len(format) {
			i++
			p.field(format[i])
		} else if !strings.ContainsRune(" \t\n\v\f\r", rune(format[i])) {
			p.failed, p.rest = p.rest[0] != format[i], p.rest[1:]
		}
	}
	if p.twelveHours {
		p.failed = p.failed || p.hour < 1 || p.hour > 12
		p.hour %= 12
	}
	if p.afternoon {
		p.hour += 12
	}
	if p.yearDay > 0 {
		p.year, p.month, p.day = value.FromDays(newYear(p.year).Days() + p.yearDay - 1).Date()
	}
	ok = !p.failed && value.ValidDate(p.year, p.month, p.day) && p.hour < 24 && p.minute < 60 && p.second < 60
	return value.MakeDateTime(p.year, p.month, p.day, value.Clock(p.hour, p.minute, p.second, p.micro)), ok
}

// take reads at most so many characters of a set.
func (p *dateParser) take(set string, most int) string {
	n := min(len(p.rest)-len(strings.TrimLeft(p.rest, set)), most)
	taken := p.rest[:n]
	p.rest = p.rest[n:]
	return taken
}

func (p *dateParser) number(most int) (n, digits int) {
	text := p.take(asciiDigits, most-len(p.take("+", 1)))
	n, err := strconv.Atoi(text)
	p.failed = p.failed || err != nil
	return n, len(text)
}

// name reads a word that begins just one of count names, or their first three letters.
func (p *dateParser) name(count int, short bool, nth func(int) string) (found int) {
	word, matches := strings.ToLower(p.take(asciiLetters, len(p.rest))), 0
	for i := range count {
		name := strings.ToLower(nth(i))
		if short {
			name = name[:3]
		}
		if word != "" && strings.HasPrefix(name, word) {
			found, matches = i, matches+1
		}
	}
	p.failed = p.failed || matches != 1
	return found
}

func (p *dateParser) field(specifier byte) {
	switch specifier {
	case 'Y':
		var digits int
		p.year, digits = p.number(4)
		if digits <= 2 {
			p.year = value.FullYear(p.year)
		}
	case 'y':
		year, _ := p.number(2)
		p.year = value.FullYear(year)
	case 'm', 'c':
		p.month, _ = p.number(2)
	case 'M', 'b':
		p.month = 1 + p.name(12, specifier == 'b', func(i int) string { return time.Month(i + 1).String() })
	case 'd', 'e':
		p.day, _ = p.number(2)
	case 'D':
		p.day, _ = p.number(2)
		p.rest = p.rest[min(len("th"), len(p.rest)):]
	case 'j':
		p.yearDay, _ = p.number(3)
	case 'W', 'a':
		p.name(7, specifier == 'a', func(i int) string { return time.Weekday(i).String() })
	case 'w':
		weekday, _ := p.number(1)
		p.failed = p.failed || weekday > 6
	case '.':
		p.take(asciiMarks, len(p.rest))
	case '@':
		p.take(asciiLetters, len(p.rest))
	case '#':
		p.take(asciiDigits, len(p.rest))
	default:
		p.clockField(specifier)
	}
}

func (p *dateParser) clockField(specifier byte) {
	switch specifier {
	case 'H', 'k', 'h', 'I', 'l':
		p.hour, _ = p.number(2)
		p.twelveHours = p.twelveHours || specifier != 'H' && specifier != 'k'
	case 'i':
		p.minute, _ = p.number(2)
	case 'S', 's':
		p.second, _ = p.number(2)
	case 'f':
		var digits int
		for p.micro, digits = p.number(value.MaxFraction); digits < value.MaxFraction; digits++ {
			p.micro *= 10
		}
	case 'p':
		half := strings.ToUpper(p.take(asciiLetters, 2))
		p.afternoon, p.failed = half == "PM", !p.twelveHours || half != "AM" && half != "PM"
	default:
		p.failed = true
	}
}
