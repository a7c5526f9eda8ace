// Package session runs a connection's statements, each in the right transaction.
//
// The engine is not told of transactions. It would not roll back on every path, and it
// sends a result before it could be known that the statement must run again.
package session

import (
	"cmp"
	"context"
	"errors"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/mysql_db"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/enginefix"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/txn"
)

// Session is the state of one connection.
type Session struct {
	*sql.BaseSession
	store *txn.Store
	open  *transaction // that spans statements

	// These are of the statement that is running.
	txn     *txn.Txn
	repeats repeats
	undo    []func() // of its changes to variables
}

// repeats is whether a statement may yet be run again.
type repeats int

const (
	never repeats = iota
	// onConflict is for one that writes.
	onConflict
	// unlessOnSnapshot is for one that only reads.
	unlessOnSnapshot
)

// New returns a session that the caller must end with SessionEnd.
func New(base *sql.BaseSession, store *txn.Store) *Session {
	base.SetPrivilegeSet(mysql_db.NewPrivilegeSetWithAllPrivileges(), 1) // or information_schema hides views
	return &Session{BaseSession: base, store: store}
}

// Txn returns the running statement's transaction.
func (s *Session) Txn() *txn.Txn {
	if s.txn == nil { // a client is choosing its database
		return s.store.Present()
	}
	return s.txn
}

// Run calls exec, which has the engine run a tree of the statement to its end. It may
// call it again, so exec must keep its result from the client until Run returns nil, or
// until MayStream allows otherwise. It does not call it to begin or end a transaction:
// nothing may fail once a COMMIT has succeeded.
func (s *Session) Run(ctx context.Context, statement Statement, exec func(ast.Statement) error) error {
	attempt := s.attempts(ctx, statement, exec)
	if n, ok := statement.AST.(*ast.Execute); ok {
		if prepared, ok := s.GetPreparedQuery(n.Name); ok {
			statement = Statement{prepared, ast.String(prepared)}
			enginefix.Statement(prepared)
		}
	}
	kind, options, err := statement.classify(s.GetCurrentDatabase())
	if err != nil {
		return err
	}
	defer func() { s.undo = nil }()
	wasAutocommit := s.Autocommit()
	switch kind {
	case control:
		err = s.control(ctx, statement)
	case lock:
		if err = s.run(ctx, description, options, attempt); err == nil {
			err = s.control(ctx, statement)
		}
	case schemaChange:
		err = s.changeSchema(ctx, attempt)
		s.GetLastQueryInfo().RowCount.Store(0)
	default:
		err = s.run(ctx, kind, options, attempt)
	}
	if err == nil && !wasAutocommit && s.Autocommit() {
		err = s.commit(ctx)
	}
	return translate(err)
}

// attempts returns a function that gives exec a new tree each time. The engine edits
// the one that it plans, and would read it differently a second time.
func (s *Session) attempts(ctx context.Context, statement Statement, exec func(ast.Statement) error) func() error {
	used := false
	return func() (err error) {
		if used && statement.AST != nil {
			if statement, _, err = s.Parse(ctx, statement.Text, false); err != nil {
				return err
			}
		}
		used = true
		enginefix.Statement(statement.AST)
		if insert, ok := statement.AST.(*ast.Insert); ok && !s.mode(ctx).Strict() {
			c, err := s.txn.Catalog(ctx)
			if err != nil {
				return err
			}
			name := catalog.NameOf(cmp.Or(insert.Table.DbQualifier.String(), s.GetCurrentDatabase()), insert.Table.Name.String())
			if table := c.Find(name).Table; table != nil {
				enginefix.DropGenerated(insert, table)
			}
		}
		return exec(statement.AST)
	}
}

func (s *Session) mode(ctx context.Context) *sql.SqlMode {
	return sql.LoadSqlMode(sql.NewContext(ctx, sql.WithSession(s)))
}

// Describe is Run for preparing a statement.
func (s *Session) Describe(ctx context.Context, exec func() error) error {
	return translate(s.run(ctx, description, txn.Options{Glance: true}, exec))
}

func (s *Session) run(ctx context.Context, kind kind, o txn.Options, exec func() error) error {
	alone := s.open == nil && s.Autocommit() || kind == description && (s.open == nil || !s.open.Started())
	if !alone {
		return s.runInOpen(ctx, o, exec)
	}
	o.ReadOnly = o.ReadOnly || kind == description || s.flag("transaction_read_only")
	if kind == upload {
		return s.runOnce(ctx, s.store.Begin, o, exec)
	}
	repeats := onConflict
	if kind == query {
		repeats = unlessOnSnapshot
	}
	err := s.store.Update(ctx, o, func(t *txn.Txn) error { return s.attempt(t, repeats, exec) })
	if errors.Is(err, errLong) {
		return s.runOnce(ctx, s.store.Snapshot, o, exec)
	}
	return err
}

func (s *Session) runOnce(ctx context.Context, begin func(context.Context) (*txn.Txn, error), o txn.Options, exec func() error) error {
	t, err := begin(ctx)
	if err != nil {
		return err
	}
	defer t.Rollback()
	if err := t.Statement(ctx, o, func() error { return s.attempt(t, never, exec) }); err != nil {
		return err
	}
	return t.Commit(ctx)
}

func (s *Session) runInOpen(ctx context.Context, o txn.Options, exec func() error) error {
	if s.open == nil {
		if err := s.begin(ctx, s.store.Begin, s.flag("transaction_read_only")); err != nil {
			return err
		}
	}
	t := s.open
	o.ReadOnly = o.ReadOnly || t.readOnly
	err := t.Statement(ctx, o, func() error { return s.attempt(t.Txn, never, exec) })
	if errors.Is(err, router.ErrTooOld) {
		s.rollback()
	} else if !t.Started() && len(t.savepoints) == 0 {
		// A SET or a SELECT 1 must not fix the moment at which later statements read.
		t.Rollback()
		if t.Txn, _ = s.store.Begin(context.WithoutCancel(ctx)); t.Txn == nil {
			s.open = nil // the router is closed
		}
	}
	return err
}

// changeSchema runs a statement as often as it asks for an index to be built.
func (s *Session) changeSchema(ctx context.Context, exec func() error) error {
	if err := s.commit(ctx); err != nil {
		return err
	}
	if s.flag("transaction_read_only") {
		return sql.ErrReadOnlyTransaction.New()
	}
	o := txn.Options{Job: s.store.NewJob()}
	defer o.Job.End(ctx)
	for {
		err := s.store.Update(ctx, o, func(t *txn.Txn) error { return s.attempt(t, onConflict, exec) })
		unbuilt, ok := errors.AsType[*rows.Unbuilt](err)
		if !ok {
			return err
		}
		if err := unbuilt.Build(ctx, o.Job); err != nil {
			return err
		}
	}
}

func (s *Session) attempt(t *txn.Txn, r repeats, exec func() error) error {
	for ; len(s.undo) > 0; s.undo = s.undo[:len(s.undo)-1] {
		s.undo[len(s.undo)-1]()
	}
	if info := s.GetLastQueryInfo(); r != never { // for ROW_COUNT(), FOUND_ROWS() and LAST_INSERT_ID()
		count, found, id := info.RowCount.Load(), info.FoundRows.Load(), info.LastInsertId.Load()
		s.undo = append(s.undo, func() {
			info.RowCount.Store(count)
			info.FoundRows.Store(found)
			info.LastInsertId.Store(id)
		})
	}
	s.txn, s.repeats = t, r
	defer func() { s.txn, s.repeats = nil, never }()
	return exec()
}

var errLong = errors.New("the result is too long to hold")

// MayStream is for an exec whose result has grown long. It reports whether that may go
// to the client now. If it fails, exec should too: it will then be run on a snapshot,
// which cannot conflict.
func (s *Session) MayStream() (bool, error) {
	if s.repeats == unlessOnSnapshot {
		return false, s.txn.Fail(errLong)
	}
	return s.repeats == never, nil
}

// SetUserVariable lets a statement that is run again start from the same variables.
func (s *Session) SetUserVariable(ctx *sql.Context, name string, value any, t sql.Type) error {
	if oldType, old, err := s.GetUserVariable(ctx, name); err == nil && s.repeats != never {
		s.undo = append(s.undo, func() { _ = s.BaseSession.SetUserVariable(ctx, name, old, oldType) })
	}
	return s.BaseSession.SetUserVariable(ctx, name, value, t)
}

// Autocommit reports whether a statement outside a transaction commits by itself.
func (s *Session) Autocommit() bool { return s.flag(sql.AutoCommitSessionVar) }

func (s *Session) flag(variable string) bool {
	value, _ := s.GetSessionVariable(nil, variable)
	return value == int8(1)
}

// The engine calls SessionEnd, when a connection closes or is reset, only on these.
var _ sql.LifecycleAwareSession = (*Session)(nil)

// CommandBegin does nothing.
func (s *Session) CommandBegin() error { return nil }

// CommandEnd does nothing.
func (s *Session) CommandEnd() {}

// SessionEnd rolls back the open transaction.
func (s *Session) SessionEnd() { s.rollback() }
