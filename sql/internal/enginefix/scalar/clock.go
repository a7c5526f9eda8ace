package scalar

import (
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // so that CONVERT_TZ does not need the machine's

	"github.com/cockroachdb/apd/v3"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

var clocks = map[string]builder{
	"NOW":               now(value.KindDateTime, (*value.Env).Now),
	"CURRENT_TIMESTAMP": now(value.KindDateTime, (*value.Env).Now),
	"LOCALTIME":         now(value.KindDateTime, (*value.Env).Now),
	"LOCALTIMESTAMP":    now(value.KindDateTime, (*value.Env).Now),
	"SYSDATE":           systemDate,
	"UTC_TIMESTAMP":     now(value.KindDateTime, utcNow),
	"CURDATE":           now(value.KindDate, (*value.Env).Now),
	"CURRENT_DATE":      now(value.KindDate, (*value.Env).Now),
	"UTC_DATE":          now(value.KindDate, utcNow),
	"CURTIME":           now(value.KindTime, (*value.Env).Now),
	"CURRENT_TIME":      now(value.KindTime, (*value.Env).Now),
	"UTC_TIME":          now(value.KindTime, utcNow),
	"UNIX_TIMESTAMP":    toUnixTime,
	"FROM_UNIXTIME":     fromUnixTime,
	"CONVERT_TZ":        convertZone,
}

func utcNow(e *value.Env) value.DateTime { return value.FromGoTime(e.Context().QueryTime()) }

func now(kind value.Kind, read func(*value.Env) value.DateTime) builder {
	return func(b *binder) binding {
		scale := 0
		if len(b.args) > 0 {
			var ok bool
			if scale, ok = b.args[0].knownInt(b.Env); !ok || scale < 0 {
				return b.fail(sqlerr.Syntax, "the precision of "+b.name+"() must be a number")
			}
		}
		return strict(value.TemporalType(kind, b.precision(scale)), func(e *value.Env, _ []value.Value) value.Value {
			d := read(e)
			switch clock := d.Clock().Truncate(scale); kind {
			case value.KindDate:
				return value.Date(d)
			case value.KindTime:
				return value.Duration(clock, scale)
			default:
				return value.Moment(d.Midnight()+value.DateTime(clock), scale)
			}
		})
	}
}

const (
	unixEpoch = value.UnixDays * value.Day
	// lastUnixTime is the end of 18 January 3001, past which MySQL converts nothing.
	lastUnixTime = 32536771200*value.Second - 1
)

func toUnixTime(b *binder) binding {
	if len(b.args) == 0 {
		return strict(value.IntType, func(e *value.Env, _ []value.Value) value.Value { return value.Int(e.Context().QueryTime().Unix()) })
	}
	t := value.IntType
	if scale := b.fraction(b.args[0], false); scale > 0 {
		t = value.DecimalType(12, scale)
	}
	chosen := b.args[0].isConditional()
	return strict(t, func(e *value.Env, v []value.Value) value.Value {
		date := e.Dated(v[0], value.ZerosByMode)
		if date.IsNull() && chosen {
			return e.Fail(errChosenNoDate())
		}
		d := date.DateTime()
		since := d.Elapsed() - unixEpoch - e.Zone()
		if !d.Complete() || since < value.Second || since > lastUnixTime {
			since = 0
		}
		return value.Decimal(value.Truncate(apd.New(int64(since), -value.MaxFraction), t.Scale))
	})
}

func fromUnixTime(b *binder) binding {
	t := value.TemporalType(value.KindDateTime, b.args[0].Scale)
	convert := func(e *value.Env, v []value.Value) value.Value {
		seconds := e.Decimal(v[0])
		if !v[0].Kind().Integer() {
			e.Integer(value.Decimal(value.Truncate(seconds, 0))) // It warns of seconds beyond BIGINT.
		}
		since := microseconds(seconds, value.Round)
		if value.NegativeSeconds(seconds) || since > lastUnixTime {
			return value.Null
		}
		d, _ := value.FromDays(value.UnixDays).Add(since + e.Zone())
		return value.Moment(d, t.Scale)
	}
	if len(b.args) == 1 {
		return strict(t, convert)
	}
	text := formattedType(b)
	return strict(text, func(e *value.Env, v []value.Value) value.Value { return formatTemporal(e, convert(e, v), v[1], text) })
}

// zones caches the named zones that exist, for the goroutines of all connections.
var zones sync.Map

var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[\w+-]+)*$`)

// zoneOf returns nil for a zone that does not exist.
func zoneOf(name string) *time.Location {
	if offset, ok := value.ParseZone(name); ok {
		return time.FixedZone(name, int(offset/value.Second))
	}
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location)
	}
	if !zoneName.MatchString(name) || name == "Local" {
		return nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	zones.Store(name, zone)
	return zone
}

// instantOf returns when a zone's clock shows d. A time that comes twice is the first, and one
// that is skipped is the end of the gap.
func instantOf(d value.DateTime, zone *time.Location) time.Time {
	wall := d.Go()
	before := wall.Add(-24 * time.Hour).In(zone)
	_, earlier := before.Zone()
	_, change := before.ZoneBounds()
	instant := wall.Add(-time.Duration(earlier) * time.Second)
	if change.IsZero() || instant.Before(change) {
		return instant
	}
	_, later := change.Zone()
	instant = wall.Add(-time.Duration(later) * time.Second)
	if instant.Before(change) {
		return change.Add(time.Duration(wall.Nanosecond()))
	}
	return instant
}

func convertZone(b *binder) binding {
	t := value.TemporalType(value.KindDateTime, b.fraction(b.args[0], false))
	return eager(t, func(e *value.Env, v []value.Value) value.Value {
		from, to := zoneOf(v[1].String()), zoneOf(v[2].String())
		if from == nil || to == nil {
			return value.Null
		}
		d := e.Dated(v[0], value.NoZeros)
		if d.IsNull() {
			return d
		}
		instant := instantOf(d.DateTime(), from)
		if since := value.Time(instant.UnixMicro()); since < value.Second || since > lastUnixTime {
			return d
		}
		_, offset := instant.In(to).Zone()
		return value.Moment(value.FromGoTime(instant.Add(time.Duration(offset)*time.Second)), t.Scale)
	})
}

// systemDate reads the clock each time, unlike the functions that give the start of the statement.
func systemDate(b *binder) binding {
	return volatile(now(value.KindDateTime, func(e *value.Env) value.DateTime { return value.FromGoTime(time.Now().Add(e.Zone().Go())) })(b))
}
