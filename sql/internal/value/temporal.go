package value

import (
	"math"
	"strconv"
	"time"

	"github.com/dolthub/go-mysql-server/sql/types"
)

// Time is a TIME, in microseconds.
type Time int64

// The units of Time, and its limit in either direction.
const (
	Second  Time = 1e6
	Minute       = 60 * Second
	Hour         = 60 * Minute
	Day          = 24 * Hour
	MaxTime      = 839*Hour - Second
)

// Clock returns the Time with these parts.
func Clock(hour, minute, second, micro int) Time {
	return Time(hour)*Hour + Time(minute)*Minute + Time(second)*Second + Time(micro)
}

// Parts is the reverse of Clock. It drops the sign.
func (t Time) Parts() (hour, minute, second, micro int) {
	t = max(t, -t)
	return int(t / Hour), int(t / Minute % 60), int(t / Second % 60), int(t % Second)
}

// Go returns t as a Go duration.
func (t Time) Go() time.Duration { return time.Duration(t) * time.Microsecond }

func unitOf(scale int) Time { return Time(math.Pow10(MaxFraction - min(scale, MaxFraction))) }

// Truncate keeps so many digits of a second.
func (t Time) Truncate(scale int) Time { return t - t%unitOf(scale) }

// Round is Truncate that rounds a half away from zero.
func (t Time) Round(scale int) Time {
	if t < 0 {
		return -(-t).Round(scale)
	}
	return (t + unitOf(scale)/2).Truncate(scale)
}

// Format returns t as hh:mm:ss, with so many digits of a second.
func (t Time) Format(scale int) string { return string(t.appendTo(nil, scale)) }

func (t Time) appendTo(b []byte, scale int) []byte {
	hour, minute, second, micro := t.Parts()
	if t < 0 {
		b = append(b, '-')
	}
	b = append(appendDigits(b, hour, 2), ':')
	b = append(appendDigits(b, minute, 2), ':')
	b = appendDigits(b, second, 2)
	if scale == 0 {
		return b
	}
	return appendDigits(append(b, '.'), micro/int(unitOf(scale)), scale)
}

func appendDigits(b []byte, n, width int) []byte {
	for bound := 10; width > 1; width, bound = width-1, bound*10 {
		if n < bound {
			b = append(b, '0')
		}
	}
	return strconv.AppendInt(b, int64(n), 10)
}

// DateTime is a date and a time of day. They sort as numbers, but their differences mean
// nothing, since a month and a day may be zero. The zero DateTime is 0000-00-00 00:00:00.
type DateTime int64

// The range of DateTime, and the day number of 1970-01-01.
const (
	MaxYear  = 9999
	maxDays  = 3652424
	UnixDays = 719528
)

// MakeDateTime returns the DateTime with these parts. The clock must be within a day.
func MakeDateTime(year, month, day int, clock Time) DateTime {
	return DateTime((year*13+month)*32+day)*DateTime(Day) + DateTime(clock)
}

// Date returns the year, the month and the day.
func (d DateTime) Date() (year, month, day int) {
	n := int(d / DateTime(Day))
	return n / 32 / 13, n / 32 % 13, n % 32
}

// Clock returns the time of day.
func (d DateTime) Clock() Time { return Time(d) % Day }

// Midnight returns d without its time of day.
func (d DateTime) Midnight() DateTime { return d - DateTime(d.Clock()) }

// Complete reports whether neither the month nor the day is zero.
func (d DateTime) Complete() bool {
	_, month, day := d.Date()
	return month != 0 && day != 0
}

func (d DateTime) dateNumber() int64 {
	year, month, day := d.Date()
	return int64(year*1e4 + month*100 + day)
}

// DaysIn returns the length of a month. To MySQL, year zero is not a leap year.
func DaysIn(year, month int) int {
	return time.Date(max(year, 1), time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

// DaysInYear returns the length of a year.
func DaysInYear(year int) int { return 365 - 28 + DaysIn(year, 2) }

// Days returns the number of a complete date's day, as TO_DAYS does.
func (d DateTime) Days() int {
	year, month, day := d.Date()
	days := int(time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Unix()/86400) + UnixDays
	if year == 0 && month <= 2 {
		days++
	}
	return days
}

// FromDays is the reverse of Days. It gives a zero date for year zero, and past the last.
func FromDays(days int) DateTime {
	if days <= 365 || days > maxDays {
		return 0
	}
	return FromGoTime(time.Unix(int64(days-UnixDays)*86400, 0))
}

// Elapsed returns the time from day zero to a complete date.
func (d DateTime) Elapsed() Time { return Time(d.Days())*Day + d.Clock() }

// Add moves a complete date, and reports whether it stays in range.
func (d DateTime) Add(t Time) (_ DateTime, fits bool) {
	elapsed := d.Elapsed() + t
	return FromDays(int(elapsed/Day)) + DateTime(max(elapsed, 0)%Day), elapsed >= 0 && elapsed/Day <= maxDays
}

// Round keeps so many digits of a second. It fails, and truncates, if there is no next day to
// round up to.
func (d DateTime) Round(scale int) (_ DateTime, fits bool) {
	if clock := d.Clock().Round(scale); clock < Day {
		return d.Midnight() + DateTime(clock), true
	}
	if next, fits := d.Midnight().Add(Day); fits && d.Complete() {
		return next, true
	}
	return d.Midnight() + DateTime(d.Clock().Truncate(scale)), false
}

// FromGoTime returns t in UTC. The engine has one time stand for the zero date.
func FromGoTime(t time.Time) DateTime {
	if t.Equal(types.ZeroTime) {
		return 0
	}
	t = t.UTC()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return MakeDateTime(year, int(month), day, Clock(hour, minute, second, t.Nanosecond()/1e3))
}

// Go is the reverse of FromGoTime, for a date that is zero or complete.
func (d DateTime) Go() time.Time {
	year, month, day := d.Date()
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Add(d.Clock().Go())
}

// Format returns d as YYYY-MM-DD hh:mm:ss, with so many digits of a second.
func (d DateTime) Format(scale int) string {
	var buffer [len("YYYY-MM-DD hh:mm:ss.ffffff")]byte
	return string(d.Clock().appendTo(append(d.appendDate(buffer[:0]), ' '), scale))
}

func (d DateTime) appendDate(b []byte) []byte {
	year, month, day := d.Date()
	b = append(appendDigits(b, year, 4), '-')
	b = append(appendDigits(b, month, 2), '-')
	return appendDigits(b, day, 2)
}
