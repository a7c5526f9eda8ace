package session

import (
	"context"
	"errors"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
)

// transactions keeps a connection's open transaction, and chooses the one that each statement runs in.
type transactions struct {
	store *txn.Store
	// variables is only read, for the settings that concern transactions.
	variables sql.Session
	open      *transaction // that spans statements
	// writeLocked is set from LOCK TABLES ... WRITE until the locks are released.
	writeLocked bool
}

// attempt runs a statement afresh in a transaction.
type attempt func(*txn.Txn, repeats) error

func (x *transactions) autocommit() bool { return settings.On(x.variables, sql.AutoCommitSessionVar) }

func (x *transactions) readOnly() bool { return settings.On(x.variables, "transaction_read_only") }

// underway reports whether it is too late to choose the characteristics of the next transaction.
func (x *transactions) underway() bool { return x.open != nil && (x.autocommit() || x.open.Started()) }

// execute runs a statement as its kind requires.
func (x *transactions) execute(ctx context.Context, statement Statement, kind kind, o txn.Options, exec attempt) (err error) {
	wasAutocommit := x.autocommit()
	if x.writeLocked && wasAutocommit {
		if err := statement.checkLocked(kind); err != nil {
			return err
		}
	}
	switch kind {
	case control:
		err = x.control(ctx, statement)
	case lock:
		err = x.run(ctx, description, o, exec)
		if err == nil {
			err = x.control(ctx, statement)
		}
	case audit:
		err = x.commit(ctx)
		if err == nil {
			err = x.runOnce(ctx, x.store.Snapshot, o, exec)
		}
	case schemaChange:
		err = x.changeSchema(ctx, exec)
	default:
		err = x.run(ctx, kind, o, exec)
	}
	if err == nil && !wasAutocommit && x.autocommit() {
		err = x.commit(ctx)
	}
	return err
}

// run runs a statement in the open transaction, or in one of its own.
func (x *transactions) run(ctx context.Context, kind kind, o txn.Options, exec attempt) error {
	alone := x.open == nil && x.autocommit() || kind == description && (x.open == nil || !x.open.Started())
	if !alone {
		return x.runInOpen(ctx, kind, o, exec)
	}
	o.ReadOnly = o.ReadOnly || kind == description || x.readOnly()
	if kind == upload {
		return x.runOnce(ctx, x.store.Begin, o, exec)
	}
	repeats := onConflict
	if kind == query {
		repeats = unlessOnSnapshot
	}
	err := x.store.Update(ctx, o, func(t *txn.Txn) error { return exec(t, repeats) })
	if errors.Is(err, errLong) {
		return x.runOnce(ctx, x.store.Snapshot, o, exec)
	}
	return err
}

func (x *transactions) runOnce(ctx context.Context, begin func(context.Context) (*txn.Txn, error), o txn.Options, exec attempt) error {
	t, err := begin(ctx)
	if err != nil {
		return err
	}
	defer t.Rollback()
	if err := t.Statement(ctx, o, func() error { return exec(t, never) }); err != nil {
		return err
	}
	return t.Commit(ctx)
}

func (x *transactions) runInOpen(ctx context.Context, kind kind, o txn.Options, exec attempt) error {
	if x.open == nil {
		if err := x.begin(ctx, x.store.Begin, x.readOnly()); err != nil {
			return err
		}
	}
	t := x.open
	o.ReadOnly = o.ReadOnly || t.readOnly
	err := t.Statement(ctx, o, func() error { return exec(t.Txn, never) })
	if err == nil && kind == query && t.Started() { // The client may act on the rows, and never commit.
		err = t.Validate(ctx)
	}
	if errors.Is(err, router.ErrTooOld) || errors.Is(err, router.ErrConflict) {
		x.rollback()
	} else if !t.Started() && len(t.savepoints) == 0 {
		// A SET or a SELECT 1 must not fix the moment at which later statements read.
		t.Rollback()
		t.Txn, _ = x.store.Begin(context.WithoutCancel(ctx))
		if t.Txn == nil {
			x.open = nil // the router is closed
		}
	}
	return err
}

// changeSchema runs a statement as often as it asks for an index to be built.
func (x *transactions) changeSchema(ctx context.Context, exec attempt) error {
	if err := x.commit(ctx); err != nil {
		return err
	}
	if x.readOnly() {
		return sqlerr.ReadOnly.New()
	}
	o := txn.Options{Job: x.store.NewJob()}
	defer o.Job.End(ctx)
	for {
		err := x.store.Update(ctx, o, func(t *txn.Txn) error { return exec(t, onConflict) })
		unbuilt, ok := errors.AsType[*rows.Unbuilt](err)
		if !ok {
			return err
		}
		if err := unbuilt.Build(ctx, o.Job); err != nil {
			return err
		}
	}
}
