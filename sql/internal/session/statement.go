package session

import (
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
)

// kind is how a statement is run.
type kind int

const (
	// query only reads.
	query kind = iota
	// description reads only the catalog, and does not begin a transaction.
	description
	// change may do anything to rows.
	change
	// upload is a write whose rows the client sends only once.
	upload
	// schemaChange commits the open transaction, and is one of its own.
	schemaChange
	// audit commits the open transaction, and reads a snapshot.
	audit
	// control begins, ends or marks a transaction.
	control
	// lock is control that names tables, which the engine looks for.
	lock
)

// locksForUpdate reports whether any query in the statement has FOR UPDATE.
func (s Statement) locksForUpdate() bool {
	return slices.ContainsFunc(tree.All[*ast.Select](s.AST), func(query *ast.Select) bool {
		lock := tree.LockOf(query)
		return lock != nil && !lock.Shared
	})
}

// classify lists all that is supported.
func (s Statement) classify() (kind, txn.Options, error) {
	if access.IsAccountChange(s.AST) {
		return schemaChange, txn.Options{}, nil
	}
	switch n := s.AST.(type) {
	case nil: // a comment
		return description, txn.Options{}, nil
	case ast.SelectStatement:
		if into := n.GetInto(); into != nil && into.Outfile+into.Dumpfile != "" {
			return 0, txn.Options{}, supported.Refusal("writing a file on the server")
		}
		plain, single := n.(*ast.Select)
		locks := single && tree.LockOf(plain) != nil
		return query, txn.Options{PointRead: !locks, Query: !locks, ReadOnly: true}, nil
	case *ast.Show, *ast.ShowGrants, *ast.Use, *ast.Prepare, *ast.Deallocate, *ast.Kill:
		return description, txn.Options{}, nil
	case *ast.Set:
		if len(tree.All[*ast.Subquery](n)) == 0 {
			return description, txn.Options{}, s.checkSet(n)
		}
		return change, txn.Options{Query: true, ReadOnly: true}, s.checkSet(n)
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Explain:
		return change, txn.Options{}, nil
	case *ast.Load:
		if !n.Local {
			return 0, txn.Options{}, supported.Refusal("LOAD DATA without LOCAL, which reads a file on the server,")
		}
		return upload, txn.Options{}, nil
	case *ast.DDL, *ast.AlterTable, *ast.DBDDL:
		return schemaChange, txn.Options{}, s.checkSchemaChange()
	case *ast.Commit, *ast.Rollback:
		if s.Text.Has(ast.AND, ast.CHAIN) || s.Text.Has(ast.RELEASE) && !s.Text.Has(ast.NO, ast.RELEASE) {
			return 0, txn.Options{}, supported.Refusal("ending a transaction with CHAIN or RELEASE")
		}
		return control, txn.Options{}, nil
	case *ast.Begin, *ast.Savepoint, *ast.RollbackSavepoint, *ast.ReleaseSavepoint, *ast.UnlockTables:
		return control, txn.Options{}, nil
	case checkTable, *ast.Analyze:
		return audit, txn.Options{}, nil
	case *ast.LockTables:
		return lock, txn.Options{}, nil
	}
	return 0, txn.Options{}, supported.Refusal(s.Text.Start())
}

// checkSet refuses settings that the engine would keep in one frontend alone.
func (s Statement) checkSet(n *ast.Set) error {
	for _, e := range n.Exprs {
		if e.Scope == ast.SetScope_Global || e.Scope == ast.SetScope_Persist || e.Scope == ast.SetScope_PersistOnly {
			return supported.Refusal("setting a global variable")
		}
	}
	return nil
}

// checkSchemaChange refuses clauses that the parser accepts, and that would not be acted on.
func (s Statement) checkSchemaChange() error {
	var partitioned bool
	switch n := s.AST.(type) {
	case *ast.DDL:
		if n.TriggerSpec != nil && n.Action == ast.CreateStr || n.ProcedureSpec != nil || n.EventSpec != nil {
			return supported.Refusal("a trigger, a stored procedure or an event")
		}
		if n.Temporary {
			return supported.Refusal("a temporary table")
		}
		if n.ViewSpec != nil && n.ViewSpec.CheckOption != ast.ViewCheckOptionUnspecified {
			return supported.Refusal("WITH CHECK OPTION")
		}
		partitioned = n.TableSpec != nil && n.TableSpec.PartitionOpt != nil
	case *ast.AlterTable:
		partitioned = len(n.PartitionSpecs) > 0 || s.Text.Has(ast.PARTITION)
	}
	switch {
	case partitioned:
		return supported.Refusal("partitioning")
	case s.Text.Has(ast.FULLTEXT), s.Text.Has(ast.SPATIAL):
		return supported.Refusal("a full-text or spatial index")
	case s.Text.Has(ast.INVISIBLE):
		return supported.Refusal("INVISIBLE")
	case s.Text.Has(ast.SYSTEM, ast.VERSIONING):
		return supported.Refusal("system versioning")
	}
	return nil
}
