package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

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
	locks     *txn.Locks
	// next is what SET TRANSACTION has chosen for the next transaction alone.
	next characteristics
}

// beginner starts a transaction.
type beginner func(context.Context, txn.Client) (*txn.Txn, error)

// attempt runs a statement afresh in a transaction.
type attempt func(*txn.Txn, repeats) error

func (x *transactions) autocommit() bool { return settings.On(x.variables, sql.AutoCommitSessionVar) }

func (x *transactions) readOnly() bool {
	if x.next.access != "" {
		return x.next.access == ast.TxReadOnly
	}
	return settings.On(x.variables, "transaction_read_only")
}

// characteristics is an isolation level as transaction_isolation names it, and ast.TxReadOnly or
// ast.TxReadWrite. Either may be empty.
type characteristics struct{ isolation, access string }

// client returns what the connection's settings ask of a transaction that begins now.
func (x *transactions) client() txn.Client {
	seconds := func(name string) time.Duration {
		return time.Duration(settings.Number(x.variables, name)) * time.Second
	}
	c := txn.Client{RowWait: seconds("innodb_lock_wait_timeout"), TableWait: seconds("lock_wait_timeout"), Locks: x.locks}
	switch cmp.Or(x.next.isolation, settings.Text(x.variables, "transaction_isolation")) {
	case "REPEATABLE-READ":
		c.Isolation = txn.RepeatableRead
	case "READ-COMMITTED", "READ-UNCOMMITTED":
		c.Isolation = txn.ReadCommitted
	}
	return c
}

// underway reports whether it is too late to choose the characteristics of the next transaction.
func (x *transactions) underway() bool { return x.open != nil && (x.autocommit() || x.open.Started()) }

// execute runs a statement as its kind requires.
func (x *transactions) execute(ctx context.Context, statement Statement, kind kind, o txn.Options, exec attempt) (err error) {
	wasAutocommit := x.autocommit()
	if err := x.locks.Check(); err != nil {
		x.rollback()
		return err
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
			o.Client = x.client()
			err = x.runOnce(ctx, x.store.Snapshot, o, exec)
		}
	case schemaChange:
		err = x.changeSchema(ctx, exec)
	default:
		if kind == query && x.cannotWrite() && statement.locksForUpdate() {
			return sqlerr.ReadOnly.New()
		}
		err = x.run(ctx, kind, o, exec)
	}
	if err == nil && !wasAutocommit && x.autocommit() {
		err = x.commit(ctx)
	}
	return err
}

// cannotWrite reports whether the open transaction is read-only, or else the next would be.
func (x *transactions) cannotWrite() bool {
	if x.open != nil {
		return x.open.readOnly
	}
	return x.readOnly()
}

// run runs a statement in the open transaction, or in one of its own.
func (x *transactions) run(ctx context.Context, kind kind, o txn.Options, exec attempt) error {
	o.Client = x.client()
	alone := x.open == nil && x.autocommit() || kind == description && (x.open == nil || !x.open.Started())
	if !alone {
		return x.runInOpen(ctx, kind, o, exec)
	}
	o.ReadOnly = o.ReadOnly || kind == description || x.readOnly()
	if kind != description {
		x.next = characteristics{}
	}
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

func (x *transactions) runOnce(ctx context.Context, begin beginner, o txn.Options, exec attempt) error {
	t, err := begin(ctx, o.Client)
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
	implicit, next := x.open == nil, x.next
	if implicit {
		if err := x.begin(ctx, x.store.Begin, x.readOnly()); err != nil {
			return err
		}
	}
	t := x.open
	o.ReadOnly = o.ReadOnly || t.readOnly
	// A statement that locks may have waited for a change of schema, and then runs again.
	repeats := never
	o.Repeatable = kind == change || kind == query && !o.Query
	if o.Repeatable {
		repeats = onConflict
	}
	err := t.Statement(ctx, o, func() error { return exec(t.Txn, repeats) })
	// A SET or a SELECT 1 must not fix the moment at which later statements read, nor their level.
	switch {
	case errors.Is(err, router.ErrTooOld) || errors.Is(err, router.ErrConflict):
		x.rollback()
	case !t.Started() && implicit:
		x.rollback()
		x.next = next
	case !t.Started():
		t.ForgetReads()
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
	o := txn.Options{Client: x.client()}
	o.Job = x.store.NewJob(o.Client)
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
