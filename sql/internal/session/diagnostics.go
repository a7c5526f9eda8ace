package session

import (
	"math"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// maxWarnings is max_error_count. Further warnings are only counted.
const maxWarnings = 1024

// diagnostics is what SHOW WARNINGS tells of the last statement.
type diagnostics struct {
	warnings []*sql.Warning
	count    int
}

// Warn adds a warning to those of the statement.
func (s *Session) Warn(w *sql.Warning) {
	if w.Level == "Note" && !settings.On(s, "sql_notes") {
		return
	}
	d := &s.diagnostics
	d.count++
	if len(d.warnings) < maxWarnings {
		d.warnings = append(d.warnings, w)
	}
}

// Warnings returns the last statement's warnings, in the order in which they arose.
func (s *Session) Warnings() []*sql.Warning { return slices.Clone(s.diagnostics.warnings) }

// WarningCount returns how many warnings the last statement had.
func (s *Session) WarningCount() uint16 { return uint16(min(s.diagnostics.count, math.MaxUint16)) }

// Failed adds the error that ended a statement to its warnings, and returns it as a client is to get it.
func (s *Session) Failed(err error) *mysql.SQLError {
	e := sqlerr.From(err)
	s.Warn(&sql.Warning{Level: "Error", Code: e.Num, Message: e.Message})
	s.GetLastQueryInfo().RowCount.Store(-1)
	return e
}
