// Package session runs a connection's statements, each in the right transaction.
//
// The engine is not told of transactions. It would not roll back on every path, and it
// sends a result before it could be known that the statement must run again.
package session

import (
	"context"
	"errors"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/mysql_db"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/write"
)

// Session is the state of one connection.
type Session struct {
	*sql.BaseSession
	store    *txn.Store
	planner  planner.Planner
	open     *transaction // that spans statements
	prepared map[string]Prepared
	// writeLocked is set from LOCK TABLES ... WRITE until the locks are released.
	writeLocked bool
	diagnostics diagnostics
	rules       write.Cache

	// These are of the statement that is running.
	txn     *txn.Txn
	repeats repeats
	undo    []func() // of its changes to variables
	strict  bool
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

// New returns a session that the caller must close.
func New(base *sql.BaseSession, store *txn.Store, p planner.Planner) *Session {
	base.SetPrivilegeSet(mysql_db.NewPrivilegeSetWithAllPrivileges(), 1) // or information_schema hides views
	return &Session{BaseSession: base, store: store, planner: p, prepared: map[string]Prepared{}}
}

// Txn returns the running statement's transaction.
func (s *Session) Txn() *txn.Txn {
	if s.txn == nil { // a client is choosing its database
		return s.store.Present()
	}
	return s.txn
}

func (s *Session) run(ctx context.Context, kind kind, o txn.Options, exec func() error) error {
	alone := s.open == nil && s.Autocommit() || kind == description && (s.open == nil || !s.open.Started())
	if !alone {
		return s.runInOpen(ctx, kind, o, exec)
	}
	o.ReadOnly = o.ReadOnly || kind == description || settings.On(s, "transaction_read_only")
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

func (s *Session) runInOpen(ctx context.Context, kind kind, o txn.Options, exec func() error) error {
	if s.open == nil {
		if err := s.begin(ctx, s.store.Begin, settings.On(s, "transaction_read_only")); err != nil {
			return err
		}
	}
	t := s.open
	o.ReadOnly = o.ReadOnly || t.readOnly
	err := t.Statement(ctx, o, func() error { return s.attempt(t.Txn, never, exec) })
	if err == nil && kind == query && t.Started() { // The client may act on the rows, and never commit.
		err = t.Validate(ctx)
	}
	if errors.Is(err, router.ErrTooOld) || errors.Is(err, router.ErrConflict) {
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
	if settings.On(s, "transaction_read_only") {
		return sqlerr.ReadOnly.New()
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
func (s *Session) Autocommit() bool { return settings.On(s, sql.AutoCommitSessionVar) }

// StrictWrite reports whether the statement that is running writes, and must fail rather than adjust a value.
func (s *Session) StrictWrite() bool { return s.strict }

// GetCharacterSetResults keeps the engine from encoding text, which is done as it is sent.
func (s *Session) GetCharacterSetResults() sql.CharacterSetID { return sql.CharacterSet_utf8mb4 }

// Close rolls back the open transaction.
func (s *Session) Close() { s.rollback() }
