package session

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/txn"
)

// transaction is one that spans statements.
type transaction struct {
	*txn.Txn
	readOnly   bool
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
		return x.start(ctx, n, statement.Text.Has(ast.SNAPSHOT))
	case *ast.Commit:
		return x.commit(ctx)
	case *ast.Rollback:
		x.rollback()
	case *ast.LockTables:
		return x.lockTables(ctx, n)
	case *ast.UnlockTables:
		if x.locks.HoldsTables() {
			defer x.locks.UnlockTables()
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

// start does START TRANSACTION. At SERIALIZABLE, one that reads a snapshot cannot write.
func (x *transactions) start(ctx context.Context, n *ast.Begin, onSnapshot bool) error {
	if err := x.commit(ctx); err != nil {
		return err
	}
	x.locks.UnlockTables()
	readOnly := n.TransactionCharacteristic == ast.TxReadOnly || n.TransactionCharacteristic == "" && x.readOnly()
	switch level := x.client().Isolation; {
	case level == txn.Serializable && (readOnly || onSnapshot):
		return x.begin(ctx, x.store.Snapshot, true)
	case level == txn.RepeatableRead && onSnapshot:
		return x.begin(ctx, x.store.BeginOnSnapshot, readOnly)
	}
	return x.begin(ctx, x.store.Begin, readOnly)
}

func (x *transactions) begin(ctx context.Context, begin beginner, readOnly bool) error {
	if err := x.commit(ctx); err != nil {
		return err
	}
	t, err := begin(ctx, x.client())
	x.next = characteristics{}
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

// lockTables does LOCK TABLES, whose tables have been found to exist.
func (x *transactions) lockTables(ctx context.Context, n *ast.LockTables) error {
	if err := x.commit(ctx); err != nil {
		return err
	}
	writes := map[catalog.Name]bool{}
	for _, t := range n.Tables {
		table := t.Table.(*ast.AliasedTableExpr).Expr.(ast.TableName)
		name := catalog.NameOf(cmp.Or(table.DbQualifier.String(), x.variables.GetCurrentDatabase()), table.Name.String())
		writes[name] = writes[name] || t.Lock != ast.LockRead && t.Lock != ast.LockReadLocal
	}
	return x.locks.LockTables(ctx, writes, x.client().TableWait)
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
