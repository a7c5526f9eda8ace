package scalar

import (
	"strings"
	"time"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

var dateParts = map[string]builder{
	"DATE":         toDate,
	"TIME":         func(b *binder) binding { return toTime(b.fraction(b.args[0], true)) },
	"TIMESTAMP":    func(b *binder) binding { return toDateTime(b.fraction(b.args[0], false)) },
	"LAST_DAY":     lastDay,
	"YEAR":         year,
	"QUARTER":      dateNumber(1, value.ZeroParts, quarterOf),
	"MONTH":        dateNumber(2, value.ZeroParts, monthOf),
	"DAY":          dateNumber(2, value.ZeroParts, dayOf),
	"DAYOFMONTH":   dateNumber(2, value.ZeroParts, dayOf),
	"DAYOFWEEK":    dateNumber(1, value.NoZeros, func(d value.DateTime) int { return int(weekdayOf(d)) + 1 }),
	"WEEKDAY":      dateNumber(1, value.NoZeros, func(d value.DateTime) int { return (int(weekdayOf(d)) + 6) % 7 }),
	"DAYOFYEAR":    dateNumber(3, value.NoZeros, dayOfYear),
	"TO_DAYS":      dateNumber(7, value.NoZeros, value.DateTime.Days),
	"TO_SECONDS":   dateNumber(12, value.NoZeros, func(d value.DateTime) int { return int(d.Elapsed() / value.Second) }),
	"WEEKOFYEAR":   dateNumber(2, value.NoZeros, func(d value.DateTime) int { _, week := weekOf(d, isoWeeks); return week }),
	"WEEK":         week(false),
	"YEARWEEK":     week(true),
	"DAYNAME":      dayName,
	"MONTHNAME":    monthName,
	"HOUR":         timeNumber(3, func(t value.Time) value.Time { return t / value.Hour }),
	"MINUTE":       timeNumber(2, func(t value.Time) value.Time { return t / value.Minute % 60 }),
	"SECOND":       timeNumber(2, func(t value.Time) value.Time { return t / value.Second % 60 }),
	"MICROSECOND":  timeNumber(6, func(t value.Time) value.Time { return t % value.Second }),
	"EXTRACT FROM": extract,
}

// ofDate binds a function whose first argument is a date.
func ofDate(t value.Type, zeros value.Zeros, run func(e *value.Env, d value.DateTime, v []value.Value) value.Value) binding {
	return nullable(t, func(e *value.Env, v []value.Value) value.Value {
		d := e.Dated(v[0], zeros)
		if d.IsNull() {
			return d
		}
		return run(e, d.DateTime(), v)
	})
}

func dateNumber(digits int, zeros value.Zeros, of func(value.DateTime) int) builder {
	return func(*binder) binding {
		return ofDate(value.IntegerType(digits, false), zeros, func(_ *value.Env, d value.DateTime, _ []value.Value) value.Value { return value.Int(of(d)) })
	}
}

func timeNumber(digits int, of func(value.Time) value.Time) builder {
	return func(*binder) binding {
		return strict(value.IntegerType(digits, false), func(e *value.Env, v []value.Value) value.Value {
			t := e.Timed(v[0])
			if t.IsNull() {
				return t
			}
			return value.Int(int64(of(max(t.Time(), -t.Time()))))
		})
	}
}

func yearOf(d value.DateTime) int {
	year, _, _ := d.Date()
	return year
}

func monthOf(d value.DateTime) int {
	_, month, _ := d.Date()
	return month
}

func dayOf(d value.DateTime) int {
	_, _, day := d.Date()
	return day
}

func quarterOf(d value.DateTime) int { return (monthOf(d) + 2) / 3 }

func newYear(year int) value.DateTime { return value.MakeDateTime(year, 1, 1, 0) }

func dayOfYear(d value.DateTime) int { return d.Days() - newYear(yearOf(d)).Days() + 1 }

// weekdayOf counts from day one, which was a Sunday.
func weekdayOf(d value.DateTime) time.Weekday { return time.Weekday((d.Days() + 6) % 7) }

func year(*binder) binding {
	return ofDate(value.YearType, value.ZeroParts, func(_ *value.Env, d value.DateTime, _ []value.Value) value.Value {
		return value.Year(yearOf(d))
	})
}

func lastDay(*binder) binding {
	return ofDate(value.DateType, value.ZeroParts, func(e *value.Env, d value.DateTime, v []value.Value) value.Value {
		year, month, _ := d.Date()
		if month == 0 {
			return e.Warn(sqlerr.IncorrectTemporal, "datetime", v[0])
		}
		return value.Date(value.MakeDateTime(year, month, value.DaysIn(year, month), 0))
	})
}

// calendarNameType is that of the name of a day or a month. MySQL does not take it to be ASCII,
// since it has other locales.
func calendarNameType(b *binder) value.Type {
	return value.TextType(b.Collation(), value.Coercible, len("September"))
}

func dayName(b *binder) binding {
	t := calendarNameType(b)
	return ofDate(t, value.NoZeros, func(_ *value.Env, d value.DateTime, _ []value.Value) value.Value {
		return value.Text(weekdayOf(d).String(), t.Collation)
	})
}

func monthName(b *binder) binding {
	t := calendarNameType(b)
	return ofDate(t, value.ZeroParts, func(_ *value.Env, d value.DateTime, _ []value.Value) value.Value {
		if monthOf(d) == 0 {
			return value.Null
		}
		return value.Text(time.Month(monthOf(d)).String(), t.Collation)
	})
}

// weekMode is a way of numbering weeks, as the second argument of WEEK gives it.
type weekMode int

const (
	// mondayFirst is set if weeks begin on Monday, and not on Sunday.
	mondayFirst weekMode = 1 << iota
	// spanYears is set if days before a year's first week are in the last year's, and not in week zero.
	spanYears
	// otherStart swaps the rule for the first week. That is the first with four days in the year
	// for weeks that begin on Monday, and the first whole one for those that begin on Sunday.
	otherStart

	isoWeeks = mondayFirst | spanYears
)

// firstWeek returns the day on which a year's first week begins, given the year's first day.
func (m weekMode) firstWeek(january int) int {
	into := (january + 6 - int(m&mondayFirst)) % 7
	if fourDays := (m&mondayFirst != 0) != (m&otherStart != 0); into == 0 || fourDays && into < 4 {
		return january - into
	}
	return january - into + 7
}

func weekOf(d value.DateTime, m weekMode) (year, week int) {
	year, day := yearOf(d), d.Days()
	january := newYear(year).Days()
	first := m.firstWeek(january)
	switch {
	case day < first && m&spanYears == 0:
		return year, 0
	case day < first:
		year--
		first = m.firstWeek(january-value.DaysInYear(year)+7*100) - 7*100 // kept above zero
	case m&spanYears != 0 && day >= m.firstWeek(january+value.DaysInYear(year)):
		return year + 1, 1
	}
	return year, (day-first)/7 + 1
}

func week(withYear bool) builder {
	return func(*binder) binding {
		return ofDate(value.IntegerType(6, false), value.NoZeros, func(e *value.Env, d value.DateTime, v []value.Value) value.Value {
			var mode weekMode
			if len(v) > 1 {
				mode = weekMode(e.Bits(v[1]) % 8)
			}
			if !withYear {
				_, week := weekOf(d, mode)
				return value.Int(week)
			}
			year, week := weekOf(d, mode|spanYears)
			return value.Int(int64(uint32(year*100 + week)))
		})
	}
}

var dateUnits = map[string]func(value.DateTime) int{
	"YEAR": yearOf, "QUARTER": quarterOf, "MONTH": monthOf, "DAY": dayOf,
	"YEAR_MONTH": func(d value.DateTime) int { return yearOf(d)*100 + monthOf(d) },
	"WEEK":       func(d value.DateTime) int { _, week := weekOf(d, 0); return week },
}

// clockFields is the fields that a unit such as DAY_SECOND spans, in order.
var clockFields = []struct {
	name string
	size value.Time
	// radix is one more than the greatest number that the field's digits can show.
	radix value.Time
}{
	{"DAY", value.Day, 100}, {"HOUR", value.Hour, 100}, {"MINUTE", value.Minute, 100}, {"SECOND", value.Second, 100}, {"MICROSECOND", 1, 1e6},
}

// fieldsOf returns the positions in clockFields of a unit's first and last field.
func fieldsOf(unit string) (first, last int) {
	from, to, _ := strings.Cut(unit, "_")
	for i, f := range clockFields {
		switch f.name {
		case from:
			first, last = i, i
		case to:
			last = i
		}
	}
	return first, last
}

func extract(b *binder) binding {
	unit := b.keyword(0)
	first, last := fieldsOf(unit)
	if unit == "WEEK" && b.args[1].Kind.Numeric() {
		return b.refuse("EXTRACT(WEEK) of a number")
	}
	if _, computed := b.args[1].expr.(*call); computed && strings.HasPrefix(unit, "DAY_") {
		return b.refuse("EXTRACT(%s) of a function's result", unit)
	}
	if dateUnits[unit] == nil && b.args[1].Kind == value.KindText && b.args[1].mixesDates() {
		return b.refuse("EXTRACT(%s) of a choice between a DATE and text", unit)
	}
	return strict(value.IntType, func(e *value.Env, v []value.Value) value.Value {
		if of, ok := dateUnits[unit]; ok {
			switch d := e.Dated(v[1], value.ZeroParts); {
			case d.IsNull():
				return d
			case unit == "WEEK" && !d.DateTime().Complete(): // MySQL may count weeks from a day that is none.
				return e.Fail(refusal("EXTRACT(WEEK) of a date with no month or no day"))
			default:
				return value.Int(of(d.DateTime()))
			}
		}
		t := e.Timed(v[1])
		if t.IsNull() {
			return t
		}
		hour, minute, second, micro := t.Time().Parts()
		fields := []int{0, hour, minute, second, micro}
		if t.Kind().Dated() {
			fields[0] = dayOf(t.DateTime())
		}
		var n value.Time
		for i := first; i <= last; i++ {
			n = n*clockFields[i].radix + value.Time(fields[i])
		}
		if t.Time() < 0 {
			n = -n
		}
		return value.Int(int64(n))
	})
}
