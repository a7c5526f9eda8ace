package value

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// maxWarnings is MySQL's max_error_count.
const maxWarnings = 1024

// Env converts values under a session's settings, and collects the warnings and the first error
// of doing so. A caller can therefore make several conversions and check once. After an error,
// their results mean nothing. Only the goroutine that runs its statement may use it.
type Env struct {
	ctx *sql.Context
	err error
	// trial is set if warnings are errors, and quiet if they are dropped. Either way, the client
	// is not told of them.
	trial, quiet bool
}

// NewEnv returns an Env for a statement.
func NewEnv(ctx *sql.Context) *Env { return &Env{ctx: ctx} }

// Trial returns an Env for finding out whether something can be done without a warning.
func (e *Env) Trial() *Env { return &Env{ctx: e.ctx, trial: true} }

// Quiet returns an Env for finding out what something gives, without its warnings.
func (e *Env) Quiet() *Env { return &Env{ctx: e.ctx, quiet: true} }

// Context returns that of the statement.
func (e *Env) Context() *sql.Context { return e.ctx }

// Err returns the first error.
func (e *Env) Err() error { return e.err }

// Forget drops the error, so that the Env can be used again.
func (e *Env) Forget() { e.err = nil }

// Fail records an error, unless it is nil, and returns NULL.
func (e *Env) Fail(err error) Value {
	if e.err == nil {
		e.err = err
	}
	return Null
}

// Strict reports whether a warning is an error, as it is in a write in strict mode.
func (e *Env) Strict() bool {
	s, ok := e.ctx.Session.(interface{ StrictWrite() bool })
	return e.trial || !e.quiet && ok && s.StrictWrite()
}

// Warn records a warning, or in a strict write an error, and returns NULL.
func (e *Env) Warn(kind sqlerr.Kind, args ...any) Value {
	if e.Strict() {
		return e.Fail(kind.New(args...))
	}
	if e.keepsWarnings() {
		e.Note(kind.New(args...))
	}
	return Null
}

// Note records an error as a warning, even in a strict write.
func (e *Env) Note(warning *mysql.SQLError) {
	if e.keepsWarnings() {
		e.ctx.Session.Warn(&sql.Warning{Level: "Warning", Code: warning.Num, Message: warning.Message})
	}
}

func (e *Env) keepsWarnings() bool { return !e.trial && !e.quiet && e.ctx.WarningCount() < maxWarnings }

// DivisionByZero warns as sql_mode asks, and returns NULL.
func (e *Env) DivisionByZero() Value {
	if e.Mode("ERROR_FOR_DIVISION_BY_ZERO") {
		e.Warn(sqlerr.DivisionByZero)
	}
	return Null
}

// Mode reports whether sql_mode has one of the modes that TRADITIONAL implies.
func (e *Env) Mode(name string) bool {
	modes := sql.LoadSqlMode(e.ctx)
	return modes.ModeEnabled(name) || modes.ModeEnabled("TRADITIONAL")
}

// Collation returns that of the connection.
func (e *Env) Collation() *collation.Collation { return collation.Of(e.ctx.GetCollation()) }

// Zone returns how far the session's clock is ahead of UTC.
func (e *Env) Zone() Time { return ZoneOf(e.ctx) }

// Now returns the moment at which the statement began, in the session's zone.
func (e *Env) Now() DateTime { return FromGoTime(e.ctx.QueryTime().Add(e.Zone().Go())) }

// ZoneOf is Env.Zone for any context. Without a session, the zone is UTC.
func ZoneOf(ctx context.Context) Time {
	c, ok := ctx.(*sql.Context)
	if !ok || c.Session == nil {
		return 0
	}
	setting, _ := c.GetSessionVariable(c, "time_zone")
	name, _ := setting.(string)
	offset, _ := ParseZone(name)
	return offset
}

var zoneOffset = regexp.MustCompile(`^([+-])(\d{0,2}):(\d{1,2})$`)

// ParseZone returns the offset of a zone that a session can have. SYSTEM is UTC, so that all
// frontends agree. A zone with summer time would give two instants one name.
func ParseZone(name string) (offset Time, ok bool) {
	if strings.EqualFold(name, "SYSTEM") || strings.EqualFold(name, "UTC") {
		return 0, true
	}
	parts := zoneOffset.FindStringSubmatch(name)
	if parts == nil {
		return 0, false
	}
	hours, _ := strconv.Atoi(parts[2])
	minutes, _ := strconv.Atoi(parts[3])
	offset = Clock(hours, minutes, 0, 0)
	if parts[1] == "-" {
		offset = -offset
	}
	return offset, minutes < 60 && offset > -14*Hour && offset <= 14*Hour
}
