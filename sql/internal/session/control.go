package session

import (
	"context"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/settings"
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

// InTransaction reports whether a transaction is open.
func (s *Session) InTransaction() bool { return s.open != nil }

// control does what a statement says of transactions.
func (s *Session) control(ctx context.Context, statement Statement) error {
	switch n := statement.AST.(type) {
	case *ast.Begin:
		s.writeLocked = false
		readOnly := n.TransactionCharacteristic == ast.TxReadOnly || n.TransactionCharacteristic == "" && settings.On(s, "transaction_read_only")
		if readOnly || statement.Text.Has(ast.SNAPSHOT) {
			return s.begin(ctx, s.store.Snapshot, true)
		}
		return s.begin(ctx, s.store.Begin, false)
	case *ast.Commit:
		return s.commit(ctx)
	case *ast.Rollback:
		s.rollback()
	case *ast.LockTables:
		return s.lockTables(ctx, n)
	case *ast.UnlockTables:
		if s.writeLocked || s.open != nil && s.open.locked {
			s.writeLocked = false
			return s.commit(ctx)
		}
	case *ast.Savepoint:
		return s.mark(ctx, n.Identifier)
	case *ast.RollbackSavepoint:
		at, err := s.savepointNamed(n.Identifier)
		if err == nil {
			s.open.RollbackTo(s.open.savepoints[at].Savepoint)
			s.open.savepoints = s.open.savepoints[:at+1]
		}
		return err
	case *ast.ReleaseSavepoint:
		at, err := s.savepointNamed(n.Identifier)
		if err == nil {
			s.open.savepoints = s.open.savepoints[:at]
		}
		return err
	}
	return nil
}

func (s *Session) begin(ctx context.Context, begin func(context.Context) (*txn.Txn, error), readOnly bool) error {
	if err := s.commit(ctx); err != nil {
		return err
	}
	t, err := begin(ctx)
	if err == nil {
		s.open = &transaction{Txn: t, readOnly: readOnly}
	}
	return err
}

// commit ends the open transaction, if there is one, whatever comes of it.
func (s *Session) commit(ctx context.Context) error {
	t := s.open
	if s.open = nil; t == nil {
		return nil
	}
	return t.Commit(ctx)
}

func (s *Session) rollback() {
	if s.open != nil {
		s.open.Rollback()
		s.open = nil
	}
}

// lockTables gives read locks their effect, of tables that hold still, by a snapshot.
// Write locks block nobody, so Statement.checkLocked limits what may be done under them.
func (s *Session) lockTables(ctx context.Context, n *ast.LockTables) error {
	s.writeLocked = slices.ContainsFunc(n.Tables, func(t *ast.TableAndLockType) bool { return t.Lock != ast.LockRead && t.Lock != ast.LockReadLocal })
	if s.writeLocked {
		return s.commit(ctx)
	}
	err := s.begin(ctx, s.store.Snapshot, true)
	if err == nil {
		s.open.locked = true
	}
	return err
}

func (s *Session) mark(ctx context.Context, name string) error {
	if s.open == nil {
		if s.Autocommit() {
			return nil // as in MySQL, it ends with the statement
		}
		if err := s.begin(ctx, s.store.Begin, settings.On(s, "transaction_read_only")); err != nil {
			return err
		}
	}
	if at, err := s.savepointNamed(name); err == nil {
		s.open.savepoints = slices.Delete(s.open.savepoints, at, at+1)
	}
	s.open.savepoints = append(s.open.savepoints, savepoint{name, s.open.Savepoint()})
	return nil
}

func (s *Session) savepointNamed(name string) (int, error) {
	if s.open != nil {
		if at := slices.IndexFunc(s.open.savepoints, func(p savepoint) bool { return strings.EqualFold(p.name, name) }); at >= 0 {
			return at, nil
		}
	}
	return 0, sql.ErrSavepointDoesNotExist.New(name)
}
