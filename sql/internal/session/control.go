package session

import (
	"context"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/txn"
)

// transaction is one that spans statements.
type transaction struct {
	*txn.Txn
	readOnly bool
	// locked is set if it stands in for LOCK TABLES.
	locked     bool
	savepoints []savepoint // oldest first
}

type savepoint struct {
	name string
	txn.Savepoint
}

// control does what a statement says of transactions.
func (x *transactions) control(ctx context.Context, statement Statement) error {
	switch n := statement.AST.(type) {
	case *ast.Begin:
		x.writeLocked = false
		readOnly := n.TransactionCharacteristic == ast.TxReadOnly || n.TransactionCharacteristic == "" && x.readOnly()
		if readOnly || statement.Text.Has(ast.SNAPSHOT) {
			return x.begin(ctx, x.store.Snapshot, true)
		}
		return x.begin(ctx, x.store.Begin, false)
	case *ast.Commit:
		return x.commit(ctx)
	case *ast.Rollback:
		x.rollback()
	case *ast.LockTables:
		return x.lockTables(ctx, n)
	case *ast.UnlockTables:
		if x.writeLocked || x.open != nil && x.open.locked {
			x.writeLocked = false
			return x.commit(ctx)
		}
	case *ast.Savepoint:
		return x.mark(ctx, n.Identifier)
	case *ast.RollbackSavepoint:
		at, err := x.savepointNamed(n.Identifier)
		if err == nil {
			x.open.RollbackTo(x.open.savepoints[at].Savepoint)
			x.open.savepoints = x.open.savepoints[:at+1]
		}
		return err
	case *ast.ReleaseSavepoint:
		at, err := x.savepointNamed(n.Identifier)
		if err == nil {
			x.open.savepoints = x.open.savepoints[:at]
		}
		return err
	}
	return nil
}

func (x *transactions) begin(ctx context.Context, begin func(context.Context) (*txn.Txn, error), readOnly bool) error {
	if err := x.commit(ctx); err != nil {
		return err
	}
	t, err := begin(ctx)
	if err == nil {
		x.open = &transaction{Txn: t, readOnly: readOnly}
	}
	return err
}

// commit ends the open transaction, if there is one, whatever comes of it.
func (x *transactions) commit(ctx context.Context) error {
	t := x.open
	x.open = nil
	if t == nil {
		return nil
	}
	return t.Commit(ctx)
}

func (x *transactions) rollback() {
	if x.open != nil {
		x.open.Rollback()
		x.open = nil
	}
}

// lockTables gives read locks their effect, of tables that hold still, by a snapshot.
// Write locks block nobody, so Statement.checkLocked limits what may be done under them.
func (x *transactions) lockTables(ctx context.Context, n *ast.LockTables) error {
	x.writeLocked = slices.ContainsFunc(n.Tables, func(t *ast.TableAndLockType) bool { return t.Lock != ast.LockRead && t.Lock != ast.LockReadLocal })
	if x.writeLocked {
		return x.commit(ctx)
	}
	err := x.begin(ctx, x.store.Snapshot, true)
	if err == nil {
		x.open.locked = true
	}
	return err
}

func (x *transactions) mark(ctx context.Context, name string) error {
	if x.open == nil {
		if x.autocommit() {
			return nil // as in MySQL, it ends with the statement
		}
		if err := x.begin(ctx, x.store.Begin, x.readOnly()); err != nil {
			return err
		}
	}
	if at, err := x.savepointNamed(name); err == nil {
		x.open.savepoints = slices.Delete(x.open.savepoints, at, at+1)
	}
	x.open.savepoints = append(x.open.savepoints, savepoint{name, x.open.Savepoint()})
	return nil
}

func (x *transactions) savepointNamed(name string) (int, error) {
	if x.open != nil {
		if at := slices.IndexFunc(x.open.savepoints, func(p savepoint) bool { return strings.EqualFold(p.name, name) }); at >= 0 {
			return at, nil
		}
	}
	return 0, sql.ErrSavepointDoesNotExist.New(name)
}
