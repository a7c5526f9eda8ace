package scalar

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

var dateArithmetic = map[string]builder{
	"DATE_ADD":      func(b *binder) binding { return addInterval(b, 0, 1, b.keyword(2), 1) },
	"DATE_SUB":      func(b *binder) binding { return addInterval(b, 0, 1, b.keyword(2), -1) },
	"ADDDATE":       func(b *binder) binding { return addInterval(b, 0, 1, "DAY", 1) },
	"SUBDATE":       func(b *binder) binding { return addInterval(b, 0, 1, "DAY", -1) },
	"TIMESTAMPADD":  func(b *binder) binding { return addInterval(b, 2, 1, b.keyword(0), 1) },
	"ADDTIME":       addTime(1),
	"SUBTIME":       addTime(-1),
	"DATEDIFF":      dateDifference,
	"TIMEDIFF":      timeDifference,
	"TIMESTAMPDIFF": unitsBetween,
	"FROM_DAYS":     fromDays,
	"MAKEDATE":      makeDate,
	"MAKETIME":      makeTime,
	"TIME_TO_SEC":   timeToSeconds,
	"SEC_TO_TIME":   secondsToTime,
}

// overflow warns of a date that is out of range, and returns NULL.
func overflow(e *value.Env) value.Value {
	return e.Warn(sqlerr.DatetimeOverflow)
}

// interval is months, or else a time. One that is longer than all dates is cut to tooLong.
type interval struct {
	months int
	time   value.Time
}

const tooLong = (value.MaxYear + 2) * 366 * value.Day

var monthsIn = map[string]int{"YEAR": 12, "QUARTER": 3, "MONTH": 1, "YEAR_MONTH": 1}

func times(n int, unit value.Time) value.Time {
	most := int(tooLong / unit)
	return value.Time(min(max(n, -most), most)) * unit
}

func sizeOf(unit string) value.Time {
	if unit == "WEEK" {
		return 7 * value.Day
	}
	first, _ := fieldsOf(unit)
	return clockFields[first].size
}

// microseconds returns a number of seconds as a time, rounded as a function does.
func microseconds(seconds *apd.Decimal, round func(*apd.Decimal, int) *apd.Decimal) value.Time {
	scaled := new(apd.Decimal).Set(round(seconds, value.MaxFraction))
	scaled.Exponent = 0
	n, _ := value.IntegerOf(scaled, false)
	magnitude, negative := n.Magnitude()
	t := value.Time(min(magnitude, uint64(tooLong)))
	if negative {
		return -t
	}
	return t
}

var digitRuns = regexp.MustCompile(`\d+`)

func readInterval(e *value.Env, v value.Value, unit string) (_ interval, ok bool) {
	switch {
	case strings.Contains(unit, "_"):
		return readFields(v.AsText(), unit)
	case monthsIn[unit] != 0:
		return interval{months: min(max(int(e.Bits(v)), -math.MaxInt32), math.MaxInt32) * monthsIn[unit]}, true
	case unit == "SECOND" && v.Scale() > 0:
		return interval{time: microseconds(e.Decimal(v), value.Truncate)}, true
	}
	return interval{time: times(int(e.Bits(v)), sizeOf(unit))}, true
}

// readFields reads an interval such as '1 2:30'. If numbers are missing, they are the first.
func readFields(text, unit string) (i interval, ok bool) {
	first, last := fieldsOf(unit)
	if unit == "YEAR_MONTH" {
		first, last = 0, 1
	}
	numbers := digitRuns.FindAllString(text, last-first+2)
	if len(numbers) > last-first+1 {
		return i, false
	}
	for at, digits := range numbers {
		field := last - len(numbers) + 1 + at
		if clockFields[field].size == 1 {
			digits += strings.Repeat("0", max(value.MaxFraction-len(digits), 0))
		}
		n, _ := strconv.Atoi(digits) // which is the largest int on overflow
		if unit == "YEAR_MONTH" {
			i.months = i.months*12 + min(n, math.MaxInt32)
		} else {
			i.time += times(n, clockFields[field].size)
		}
	}
	if strings.HasPrefix(strings.TrimSpace(text), "-") {
		return interval{-i.months, -i.time}, true
	}
	return i, true
}

// addTo keeps the day within a shorter month.
func (i interval) addTo(d value.DateTime) (_ value.DateTime, fits bool) {
	if i.months == 0 {
		return d.Add(i.time)
	}
	year, month, day := d.Date()
	months := year*12 + month - 1 + i.months
	if months < 0 || months/12 > value.MaxYear {
		return 0, false
	}
	year, month = months/12, months%12+1
	return value.MakeDateTime(year, month, min(day, value.DaysIn(year, month)), d.Clock()), true
}

// temporalText is the type of a result that may be a date, a time or both.
func temporalText(b *binder) value.Type {
	return unrestricted(b.ownText(len("YYYY-MM-DD hh:mm:ss.ffffff") + 3))
}

// shortest returns a temporal value to be printed with a fraction only if it has one.
func shortest(v value.Value) value.Value {
	if v.Time()%value.Second == 0 {
		return v.WithScale(0)
	}
	return v.WithScale(value.MaxFraction)
}

// movedType returns the type of a date or a time that is moved by some units.
func movedType(b *binder, from, amount operand, unit string) (t value.Type, wholeDays bool) {
	scale := from.Scale
	if strings.HasSuffix(unit, "MICROSECOND") {
		scale = value.MaxFraction
	} else if unit == "SECOND" {
		scale = max(scale, amount.Scale)
	}
	wholeDays = dateUnits[unit] != nil
	switch {
	case from.Kind == value.KindDate && wholeDays:
		return value.DateType, wholeDays
	case from.Kind == value.KindTime && !wholeDays && (!strings.HasPrefix(unit, "DAY_") || unit == "DAY_MICROSECOND"):
		return value.TemporalType(value.KindTime, scale), wholeDays
	case from.Kind.Temporal():
		return value.TemporalType(value.KindDateTime, scale), wholeDays
	}
	return temporalText(b), wholeDays
}

// addInterval binds DATE_ADD and its like. date and amount are positions among the arguments.
func addInterval(b *binder, date, amount int, unit string, sign int) binding {
	if dateUnits[unit] != nil {
		b.deriveDate(date, value.DateType)
	} else {
		b.deriveDate(date, widestDateTime)
	}
	if unit == "SECOND" {
		b.derive([]int{amount}, widestDecimal)
	}
	if b.Err() != nil {
		return binding{}
	}
	t, wholeDays := movedType(b, b.args[date], b.args[amount], unit)
	return binding{typ: t, raw: t.Kind == value.KindText, eval: func(f *frame, args []operand) value.Value {
		from := f.eval(args[date])
		if from.Kind().Dated() && !from.DateTime().Complete() && args[date].column() { // MySQL gives no warning for that.
			return value.Null
		}
		if t.Kind != value.KindTime {
			from = f.Dated(from, value.NoZeros)
		}
		if from.IsNull() {
			return from
		}
		by := f.eval(args[amount])
		if by.IsNull() {
			return by
		}
		i, ok := readInterval(f.Env, by, unit)
		i = interval{sign * i.months, value.Time(sign) * i.time}
		if t.Kind == value.KindTime {
			if moved := from.Time() + i.time; ok && max(moved, -moved) <= value.MaxTime {
				return value.Duration(moved, t.Scale)
			}
			return overflow(f.Env)
		}
		moved, fits := i.addTo(from.DateTime())
		switch {
		case !ok || !fits:
			return overflow(f.Env)
		case from.Kind() == value.KindDate && wholeDays:
			return value.Date(moved)
		}
		return shortest(value.Moment(moved, 0))
	}}
}

// limited returns a TIME, or with a warning the nearest that is in range.
func limited(e *value.Env, t value.Time) value.Value {
	if max(t, -t) > value.MaxTime {
		e.Warn(sqlerr.TruncatedValue, "time", t.Format(0))
	}
	return shortest(value.Duration(min(max(t, -value.MaxTime), value.MaxTime), 0))
}

func addTime(sign value.Time) builder {
	return func(b *binder) binding {
		from, t := b.args[0], temporalText(b)
		if b.args[1].Kind.Dated() || b.args[1].spellsDate() {
			return b.refuse("a date as argument 2 of %s", b.name)
		}
		if scale := max(from.Scale, b.fraction(b.args[1], true)); from.Kind == value.KindTime {
			t = value.TemporalType(value.KindTime, scale)
		} else if from.Kind.Dated() {
			t = value.TemporalType(value.KindDateTime, scale)
		}
		eval := func(f *frame, args []operand) value.Value {
			start := f.Timed(f.eval(args[0]))
			if start.IsNull() {
				return start
			}
			by := f.Timed(f.eval(args[1]))
			switch {
			case by.IsNull() || by.Kind().Dated():
				return value.Null
			case start.Kind() == value.KindTime:
				return limited(f.Env, start.Time()+sign*by.Time())
			case start.DateTime() == 0:
				return value.Null
			case !start.DateTime().Complete():
				return f.Fail(refusal("adding a time to %s", start))
			}
			if moved, fits := start.DateTime().Add(sign * by.Time()); fits && moved.Complete() {
				return shortest(value.Moment(moved, 0))
			}
			return overflow(f.Env)
		}
		return binding{typ: t, raw: t.Kind == value.KindText, eval: eval}
	}
}

// twoDates binds a function whose last two arguments are real dates.
func twoDates(t value.Type, run func(a, b value.DateTime) int) binding {
	return nullable(t, func(e *value.Env, v []value.Value) value.Value {
		a, b := e.Dated(v[len(v)-2], value.NoZeros), e.Dated(v[len(v)-1], value.NoZeros)
		if a.IsNull() || b.IsNull() {
			return value.Null
		}
		return value.Int(run(a.DateTime(), b.DateTime()))
	})
}

func dateDifference(*binder) binding {
	return twoDates(value.IntegerType(8, false), func(a, b value.DateTime) int { return a.Days() - b.Days() })
}

func unitsBetween(b *binder) binding {
	unit := b.keyword(0)
	return twoDates(value.IntType, func(from, to value.DateTime) int {
		if monthsIn[unit] == 0 {
			return int((to.Elapsed() - from.Elapsed()) / sizeOf(unit))
		}
		if to < from {
			return -wholeMonths(to, from) / monthsIn[unit]
		}
		return wholeMonths(from, to) / monthsIn[unit]
	})
}

func wholeMonths(from, to value.DateTime) int {
	months := (yearOf(to)-yearOf(from))*12 + monthOf(to) - monthOf(from)
	if value.MakeDateTime(0, 0, dayOf(to), to.Clock()) < value.MakeDateTime(0, 0, dayOf(from), from.Clock()) {
		months--
	}
	return months
}

// timeDifference is NULL unless both are times, both dates, or both dates with times.
func timeDifference(b *binder) binding {
	x, y := b.args[0], b.args[1]
	t := value.TemporalType(value.KindTime, max(b.fraction(x, true), b.fraction(y, true)))
	b.comparer().checkJointlyComparable(b.args)
	read := (*value.Env).Timed
	if x.Kind.Dated() || y.Kind.Dated() {
		read = func(e *value.Env, v value.Value) value.Value {
			if v.Kind() == value.KindTime {
				return v
			}
			return e.Dated(v, value.ZeroParts)
		}
	}
	return binding{typ: t, eval: func(f *frame, args []operand) value.Value {
		a := read(f.Env, f.eval(args[0]))
		if a.IsNull() {
			return a
		}
		switch b := read(f.Env, f.eval(args[1])); {
		case a.Kind() != b.Kind():
			return value.Null
		case a.Kind() == value.KindTime:
			return limited(f.Env, a.Time()-b.Time())
		default:
			return limited(f.Env, a.DateTime().Elapsed()-b.DateTime().Elapsed())
		}
	}}
}

func fromDays(*binder) binding {
	return strict(value.DateType, func(e *value.Env, v []value.Value) value.Value {
		days := e.Int(v[0])
		d := value.FromDays(days)
		if d == 0 && days > value.UnixDays && days < lastDayWithOverflow {
			return overflow(e)
		}
		if d == 0 && e.Mode("NO_ZERO_DATE") { // In MySQL that is NULL for some callers, and the zero date for others.
			return e.Fail(refusal("FROM_DAYS(%d), which is no date,", days))
		}
		return value.Date(d)
	})
}

// lastDayWithOverflow is where FROM_DAYS, past year 9999, stops being NULL and is the zero date.
const lastDayWithOverflow = 3652500

func makeDate(*binder) binding {
	return eager(value.DateType, func(e *value.Env, v []value.Value) value.Value {
		year, day := e.Int(v[0]), e.Int(v[1])
		if year < 0 || year > value.MaxYear || day <= 0 {
			return value.Null
		}
		if year < 100 {
			year = value.FullYear(year)
		}
		if d, fits := newYear(year).Add(times(day-1, value.Day)); fits {
			return value.Date(d)
		}
		return value.Null
	})
}

func makeTime(b *binder) binding {
	t := value.TemporalType(value.KindTime, b.args[2].Scale)
	return eager(t, func(e *value.Env, v []value.Value) value.Value {
		hour, minute, seconds := e.Int(v[0]), e.Int(v[1]), e.Decimal(v[2])
		if minute < 0 || minute > 59 || value.NegativeSeconds(seconds) || microseconds(seconds, value.Truncate) >= value.Minute {
			return value.Null
		}
		rest := value.Clock(0, minute, 0, 0) + microseconds(seconds, value.Round)
		if hour < 0 {
			rest = -rest
		}
		return limited(e, times(hour, value.Hour)+rest)
	})
}

func timeToSeconds(*binder) binding {
	return strict(value.IntegerType(9, false), func(e *value.Env, v []value.Value) value.Value {
		t := e.Timed(v[0])
		if t.IsNull() {
			return t
		}
		return value.Int(int64(t.Time() / value.Second))
	})
}

func secondsToTime(b *binder) binding {
	return strict(value.TemporalType(value.KindTime, b.args[0].Scale), func(e *value.Env, v []value.Value) value.Value {
		seconds := e.Decimal(v[0])
		t := microseconds(seconds, value.Round)
		if t == 0 && value.NegativeSeconds(seconds) { // MySQL has -00:00:00.
			return e.Fail(refusal("rounding a negative time to zero"))
		}
		return limited(e, t)
	})
}
