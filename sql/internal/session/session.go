// Package session runs a connection's statements, each in the right transaction.
//
// The engine is not told of transactions. It would not roll back on every path, and it
// sends a result before it could be known that the statement must run again.
//
// A Session has no lock, and starts no goroutine. Its caller runs one statement of it at a time,
// and others stop that statement only by ending its context. Sessions share the store and the planner.
package session

import (
	"context"
	"log/slog"
	"regexp"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
)

// Session takes a connection's statements through their steps: it classifies each, has
// transactions choose where and how often it runs, and has the executor run it.
type Session struct {
	*State
	transactions transactions
	executor     executor
}

// New returns a session that the caller must close.
func New(base *sql.BaseSession, account catalog.AccountName, store *txn.Store, p planner.Planner) *Session {
	s := &Session{State: &State{BaseSession: base, account: account}}
	s.transactions = transactions{store: store, variables: base, locks: store.NewLocks(base.ID())}
	s.executor = executor{state: s.State, planner: p, inTransaction: s.transactions.underway, next: &s.transactions.next, named: namedStatements{}}
	return s
}

// Close rolls back the open transaction, and releases all locks.
func (s *Session) Close() {
	s.transactions.rollback()
	s.transactions.locks.Close()
}

// InTransaction reports whether a transaction is open.
func (s *Session) InTransaction() bool { return s.transactions.open != nil }

// Use chooses the current database.
func (s *Session) Use(ctx *sql.Context, name string) error {
	return use(ctx, s.transactions.store.Present(), name)
}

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
		statement, err = s.executor.named.bind(ctx, n)
		if err != nil {
			return err
		}
	}
	kind, options, err := statement.classify()
	if err != nil {
		return err
	}
	if limit := timeLimit(s, statement.AST); limit > 0 {
		limited, cancel := context.WithTimeoutCause(ctx, limit, sqlerr.TimedOut.New())
		defer cancel()
		ctx = ctx.WithContext(limited)
	}
	out.OK(types.OkResult{})
	if kind == control {
		s.GetLastQueryInfo().RowCount.Store(0)
	}
	defer func() { s.undo = nil }()
	return interruption(ctx, s.transactions.execute(ctx, statement, kind, options, s.attempts(ctx, statement, out)))
}

// attempts returns a function that runs the statement afresh at each call.
func (s *Session) attempts(ctx *sql.Context, statement Statement, out Output) attempt {
	used, before := false, s.diagnostics
	run := func() (err error) {
		defer survive(&err)
		if used {
			s.diagnostics = before
			statement.AST, err = statement.again()
			if err != nil {
				return err
			}
		}
		used = true
		return s.executor.run(ctx, statement, out)
	}
	fitted := func() error { return s.fitArguments(run) }
	return func(t *txn.Txn, r repeats) error { return s.attempt(t, r, fitted) }
}

// Prepare parses a statement, and returns the columns of its result if it is a query.
func (s *Session) Prepare(ctx *sql.Context, text string) (p Prepared, schema sql.Schema, err error) {
	prepare := func() (err error) {
		defer survive(&err)
		p, schema, err = s.executor.prepare(ctx, text)
		return err
	}
	defer func() { s.undo = nil }()
	err = s.transactions.run(ctx, description, txn.Options{PointRead: true}, func(t *txn.Txn, r repeats) error { return s.attempt(t, r, prepare) })
	return p, schema, translate(err)
}

var timeHint = regexp.MustCompile(`(?i)^/\*\+.*\bMAX_EXECUTION_TIME\s*\(\s*(\d{1,9})\s*\)`)

// timeLimit returns how long a statement may run, or zero. As in MySQL, only queries have a limit.
func timeLimit(s sql.Session, statement ast.Statement) time.Duration {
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

// survive turns a panic into an error of one statement.
func survive(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("a statement failed in the SQL engine", "cause", cause, "stack", string(debug.Stack()))
		*err = sqlerr.Internal.New(cause)
	}
}
