package session

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/show"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
)

// maxWarnings is max_error_count. Further warnings are only counted.
const maxWarnings = 1024

// diagnostics is what SHOW WARNINGS tells of the last statement.
type diagnostics struct {
	warnings []*sql.Warning
	count    int
}

// Warn adds a warning to those of the statement.
func (s *State) Warn(w *sql.Warning) {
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
func (s *State) Warnings() []*sql.Warning { return slices.Clone(s.diagnostics.warnings) }

// WarningCount returns how many warnings the last statement had.
func (s *State) WarningCount() uint16 { return uint16(min(s.diagnostics.count, math.MaxUint16)) }

// Failed adds the error that ended a statement to its warnings, and returns it as a client is to get it.
func (s *State) Failed(err error) *mysql.SQLError {
	e := sqlerr.From(err)
	s.Warn(&sql.Warning{Level: "Error", Code: e.Num, Message: e.Message})
	s.GetLastQueryInfo().RowCount.Store(-1)
	return e
}

func showsWarnings(statement ast.Statement) bool {
	n, ok := statement.(*ast.Show)
	return ok && (strings.EqualFold(n.Type, "warnings") || strings.EqualFold(n.Type, "errors"))
}

// show answers SHOW WARNINGS and SHOW ERRORS.
func (d diagnostics) show(n *ast.Show) (show.Result, error) {
	result, count, counted := show.Texts("Level", "Code", "Message"), d.count, "warning"
	result.Schema[1].Type = types.Uint64
	errorsOnly := strings.EqualFold(n.Type, "errors")
	for _, w := range d.warnings {
		if !errorsOnly || w.Level == "Error" {
			result.Rows = append(result.Rows, sql.Row{w.Level, uint64(w.Code), strings.ToValidUTF8(w.Message, "?")})
		}
	}
	if errorsOnly {
		count, counted = len(result.Rows), "error"
	}
	if n.CountStar {
		return show.Result{Schema: sql.Schema{{Name: "@@session." + counted + "_count", Type: types.Uint64}}, Rows: []sql.Row{{uint64(count)}}}, nil
	}
	if n.Limit == nil {
		return result, nil
	}
	number := func(e ast.Expr) int {
		literal, _ := tree.Unmarked(e).(*ast.SQLVal)
		if literal == nil {
			return 0
		}
		parsed, _ := strconv.Atoi(string(literal.Val)) // One that is too large comes back as the largest.
		return min(max(parsed, 0), len(result.Rows))
	}
	result.Rows = result.Rows[number(n.Limit.Offset):]
	result.Rows = result.Rows[:number(n.Limit.Rowcount)]
	return result, nil
}
