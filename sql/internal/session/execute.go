package session

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/ddl"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/show"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/sql/internal/verify"
	"github.com/shardd/shardd/sql/internal/write"
)

// Output takes a statement's result. The statement may be run again, so the output must
// keep it from the client until Execute returns nil, or until MayStream allows otherwise.
type Output interface {
	// Columns begins a result that has rows, in the place of any earlier one.
	Columns(ctx *sql.Context, schema sql.Schema)
	Row(ctx *sql.Context, row []value.Value) error
	// OK is a result without rows, in the place of any earlier one.
	OK(result types.OkResult)
}

// Execute runs a statement. Nothing fails once it has committed.
func (s *Session) Execute(ctx *sql.Context, statement Statement, out Output) (err error) {
	defer survive(&err)
	if !showsWarnings(statement.AST) {
		s.diagnostics = diagnostics{}
	}
	if n, ok := statement.AST.(*ast.Execute); ok {
		statement, err = s.bindNamed(ctx, n)
		if err != nil {
			return err
		}
	}
	kind, options, err := statement.classify()
	if err == nil && s.writeLocked && s.Autocommit() {
		err = statement.checkLocked(kind)
	}
	if err != nil {
		return err
	}
	if limit := s.timeLimit(statement.AST); limit > 0 {
		limited, cancel := context.WithTimeoutCause(ctx, limit, sqlerr.TimedOut.New())
		defer cancel()
		ctx = ctx.WithContext(limited)
	}
	out.OK(types.OkResult{})
	return interruption(ctx, s.execute(ctx, statement, kind, options, s.attempts(ctx, statement, out)))
}

func (s *Session) execute(ctx *sql.Context, statement Statement, kind kind, options txn.Options, attempt func() error) (err error) {
	defer func() { s.undo = nil }()
	wasAutocommit := s.Autocommit()
	switch kind {
	case control:
		s.GetLastQueryInfo().RowCount.Store(0)
		err = s.control(ctx, statement)
	case lock:
		err = s.run(ctx, description, options, attempt)
		if err == nil {
			err = s.control(ctx, statement)
		}
	case audit:
		err = s.commit(ctx)
		if err == nil {
			err = s.runOnce(ctx, s.store.Snapshot, options, attempt)
		}
	case schemaChange:
		err = s.changeSchema(ctx, attempt)
	default:
		err = s.run(ctx, kind, options, attempt)
	}
	if err == nil && !wasAutocommit && s.Autocommit() {
		err = s.commit(ctx)
	}
	return err
}

// attempts returns a function that runs the statement afresh at each call.
func (s *Session) attempts(ctx *sql.Context, statement Statement, out Output) func() error {
	used, before := false, s.diagnostics
	return func() (err error) {
		defer survive(&err)
		if used {
			s.diagnostics = before
			statement.AST, err = statement.again()
			if err != nil {
				return err
			}
		}
		used = true
		return s.dispatch(ctx, statement, out)
	}
}

// dispatch runs a statement once, in the transaction that has been chosen for it.
func (s *Session) dispatch(ctx *sql.Context, statement Statement, out Output) (err error) {
	defer func() { s.strict = false }()
	var result types.OkResult
	switch n := statement.AST.(type) {
	case nil:
	case *ast.Set:
		s.rules = write.Cache{} // They depend on the settings.
		err = s.set(ctx, statement, n)
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Load:
		s.strict = settings.ModeOf(s).Strict() && !write.Ignores(n)
		result, err = write.Run(ctx, s.txn, s.planner, &s.rules, n)
	case *ast.DDL, *ast.AlterTable, *ast.DBDDL:
		s.strict = settings.ModeOf(s).Strict()
		result, err = s.define(ctx, statement)
	case *ast.Show, checkTable:
		return s.show(ctx, n, out)
	case *ast.Use:
		err = s.Use(ctx, n.DBName.String())
	case *ast.Prepare:
		err = s.prepareNamed(ctx, n)
	case *ast.Deallocate:
		err = s.deallocate(n)
	case *ast.Kill:
		err = s.kill(ctx, n)
	case *ast.LockTables:
		err = s.findLocked(ctx, n)
	default:
		return s.query(ctx, n, out)
	}
	if err == nil {
		s.GetLastQueryInfo().RowCount.Store(int64(result.RowsAffected))
		out.OK(result)
	}
	return err
}

func (s *Session) define(ctx *sql.Context, statement Statement) (types.OkResult, error) {
	result, err := ddl.Run(ctx, s.txn, s.planner, statement.AST, statement.Text)
	if n, ok := statement.AST.(*ast.DBDDL); ok && err == nil && n.Action == ast.DropStr && strings.EqualFold(n.DBName, s.GetCurrentDatabase()) {
		s.undo = append(s.undo, func() { s.SetCurrentDatabase(n.DBName) })
		s.SetCurrentDatabase("")
	}
	return result, err
}

// show runs a statement that answers with rows, and is not a query.
func (s *Session) show(ctx *sql.Context, statement ast.Statement, out Output) (err error) {
	var result show.Result
	switch n, _ := statement.(*ast.Show); {
	case n == nil:
		result, err = verify.Run(ctx, s.txn, s.planner, statement.(checkTable).Tables)
	case showsWarnings(n):
		result, err = s.diagnostics.show(n)
	default:
		result, err = show.Run(ctx, s.txn, s.planner, n)
	}
	if err != nil {
		return err
	}
	s.GetLastQueryInfo().RowCount.Store(-1)
	out.Columns(ctx, result.Schema)
	for i := 0; err == nil && i < len(result.Rows); i++ {
		err = out.Row(ctx, value.FromEngineRow(result.Schema, result.Rows[i]))
	}
	return err
}

var timeHint = regexp.MustCompile(`(?i)^/\*\+.*\bMAX_EXECUTION_TIME\s*\(\s*(\d{1,9})\s*\)`)

// timeLimit returns how long a statement may run, or zero. As in MySQL, only queries have a limit.
func (s *Session) timeLimit(statement ast.Statement) time.Duration {
	if _, query := statement.(ast.SelectStatement); !query {
		return 0
	}
	millis := settings.Number(s, "max_execution_time")
	if n, ok := statement.(*ast.Select); ok && len(n.Comments) > 0 {
		if hint := timeHint.FindSubmatch(n.Comments[0]); hint != nil {
			millis, _ = strconv.ParseUint(string(hint[1]), 10, 64)
		}
	}
	return time.Duration(millis) * time.Millisecond
}

// Use chooses the current database.
func (s *Session) Use(ctx *sql.Context, name string) error {
	c, err := s.Txn().Catalog(ctx)
	switch {
	case err != nil:
		return translate(err)
	case name == "":
		return sqlerr.NoDatabase.New()
	case c.Find(catalog.NameOf(name, "")).Database == nil && !strings.EqualFold(name, sql.InformationSchemaDatabaseName):
		return sqlerr.UnknownDatabase.New(name)
	}
	s.SetCurrentDatabase(name)
	return nil
}

func (s *Session) kill(ctx *sql.Context, n *ast.Kill) error {
	v, _, err := s.userValue(ctx, n.ConnID)
	if err != nil {
		return err
	}
	id, err := strconv.ParseUint(fmt.Sprint(v), 10, 32)
	if err != nil || !slices.ContainsFunc(ctx.ProcessList.Processes(), func(p sql.Process) bool { return p.Connection == uint32(id) }) {
		return sqlerr.UnknownThread.New(id)
	}
	ctx.ProcessList.Kill(uint32(id))
	if n.Connection {
		return ctx.KillConnection(uint32(id))
	}
	return nil
}

// findLocked fails unless all that LOCK TABLES names exists.
func (s *Session) findLocked(ctx *sql.Context, n *ast.LockTables) error {
	c, err := s.txn.Catalog(ctx)
	if err != nil {
		return err
	}
	for _, table := range tree.All[*ast.AliasedTableExpr](n) {
		name, named := table.Expr.(ast.TableName)
		if !named {
			return supported.Refusal("locking " + ast.String(table))
		}
		if _, err := c.Resolve(s.GetCurrentDatabase(), name); err != nil {
			return err
		}
	}
	return nil
}

// survive turns a panic into an error of one statement.
func survive(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("a statement failed in the SQL engine", "cause", cause, "stack", string(debug.Stack()))
		*err = sqlerr.Internal.New(cause)
	}
}
