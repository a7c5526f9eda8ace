// Package write runs INSERT, REPLACE, UPDATE, DELETE and LOAD DATA.
//
// The engine only selects the rows that a statement takes or changes. Every row then goes
// the same way, whichever statement it is of:
//
//  1. Rules converts each value to its column's type, and computes generated columns.
//  2. Rules tests NOT NULL and the checks.
//  3. A target stores the row and its index entries, and enforces unique and foreign keys.
package write

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
)

// statement is what all parts of one statement share.
type statement struct {
	ctx     *sql.Context
	env     *value.Env
	txn     *txn.Txn
	catalog *catalog.Catalog
	planner planner.Planner
	cache   *Cache
	targets map[catalog.TableID]*target
	// ignore skips the rows that break a constraint.
	ignore bool
	// nullFails is set for an INSERT of one row, which may not give NULL to a NOT NULL column in any mode.
	nullFails bool
	// parents is the keys that foreign keys have been found to reference, since the
	// statement last changed or removed a row.
	parents map[string]bool
}

// Ignores reports whether a statement turns its errors into warnings. As in MySQL, LOAD DATA
// LOCAL does, because its client cannot be stopped from sending the file.
func Ignores(n ast.Statement) bool {
	switch n := n.(type) {
	case *ast.Insert:
		return n.Ignore != ""
	case *ast.Update:
		return n.Ignore != ""
	case *ast.Load:
		return n.IgnoreOrReplace != ast.ReplaceStr
	}
	return false
}

// Run runs a statement, and edits its tree. If it fails, the caller must undo its writes.
func Run(ctx *sql.Context, t *txn.Txn, p planner.Planner, cache *Cache, n ast.Statement) (result types.OkResult, err error) {
	s, err := newStatement(ctx, t, p, cache)
	if err != nil {
		return result, err
	}
	if !t.Writable() {
		return result, sqlerr.ReadOnly.New()
	}
	s.ignore = Ignores(n)
	defer func() {
		if s.ignore && err != nil && sqlerr.From(err).Num == mysql.ERSubqueryNo1Row {
			err = supported.Refusal("IGNORE of a subquery that gives more than one row")
		}
	}()
	switch n := n.(type) {
	case *ast.Insert:
		return s.insert(n)
	case *ast.Update:
		return s.update(n)
	case *ast.Delete:
		return s.delete(n)
	case *ast.Load:
		return s.load(n)
	}
	return result, supported.Refusal(ast.String(n))
}

func newStatement(ctx *sql.Context, t *txn.Txn, p planner.Planner, cache *Cache) (*statement, error) {
	c, err := t.Catalog(ctx)
	return &statement{
		ctx: ctx, env: value.NewEnv(ctx), txn: t, catalog: c, planner: p, cache: cache,
		targets: map[catalog.TableID]*target{}, parents: map[string]bool{},
	}, err
}

// targetNamed returns the table that a statement names.
func (s *statement) targetNamed(name ast.TableName) (*target, error) {
	if catalog.IsSystem(s.ctx.GetCurrentDatabase(), name) {
		return nil, sqlerr.DatabaseDenied.New(sql.InformationSchemaDatabaseName)
	}
	e, err := s.catalog.Resolve(s.ctx.GetCurrentDatabase(), name)
	if err != nil {
		return nil, err
	}
	if e.View != nil {
		return nil, supported.Refusal("writing through a view")
	}
	return s.targetOf(e.Table)
}

// skips reports whether an error is of one row, which IGNORE passes over with a warning.
func (s *statement) skips(err error) bool {
	if err == nil || !s.ignore {
		return false
	}
	kinds := []sqlerr.Kind{sqlerr.DuplicateEntry, sqlerr.NoReferencedRow, sqlerr.RowIsReferenced, sqlerr.CheckViolated, sqlerr.CascadeDuplicate}
	e, ok := errors.AsType[*mysql.SQLError](err)
	if !ok || !slices.ContainsFunc(kinds, func(k sqlerr.Kind) bool { return k.Number == e.Num }) {
		return false
	}
	s.env.Note(e.Num, "%s", e.Message)
	return true
}

// atomically undoes the writes of f if it fails, where the statement may then go on.
func (s *statement) atomically(f func() error) error {
	if !s.ignore {
		return f()
	}
	before := s.txn.Savepoint()
	err := f()
	if err != nil {
		s.txn.RollbackTo(before)
		clear(s.parents)
	}
	return err
}

// countsFound reports whether the client wants the rows that were matched, and not only those that changed.
func (s *statement) countsFound() bool {
	return s.ctx.Client().Capabilities&mysql.CapabilityClientFoundRows != 0
}

// chosenID returns what LAST_INSERT_ID(expr) has been given, if the statement calls that.
func (s *statement) chosenID(calls bool) uint64 {
	if !calls {
		return 0
	}
	return uint64(s.ctx.GetLastQueryInfo().LastInsertId.Load())
}

func choosesID(n ast.SQLNode) bool {
	return slices.ContainsFunc(tree.All[*ast.FuncExpr](n), func(f *ast.FuncExpr) bool {
		return f.Name.EqualString("last_insert_id") && len(f.Exprs) > 0
	})
}

func (s *statement) mode() settings.Mode { return settings.ModeOf(s.ctx.Session) }

// info is the text that follows the counts of an OK packet.
type info string

func (i info) String() string { return string(i) }

func (s *statement) info(format string, a, b uint64) info {
	return info(fmt.Sprintf(format+"  Warnings: %d", a, b, s.ctx.WarningCount()))
}
