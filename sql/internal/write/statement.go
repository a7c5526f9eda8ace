// Package write runs INSERT, REPLACE, UPDATE, DELETE and LOAD DATA.
//
// The engine only selects the rows that a statement takes or changes. Every row then goes
// the same way, whichever statement it is of:
//
//  1. Rules converts each value to its column's type, and computes generated columns.
//  2. Rules tests NOT NULL and the checks.
//  3. A target stores the row and its index entries, and enforces unique and foreign keys.
//
// All of it runs on the goroutine of the statement. A Cache and its Rules outlast the statement,
// but stay with one session. Nothing is shared between sessions but the catalog, which is only read.
package write

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
)

// statement is the session's side of a write: what plans its queries, which tables it has
// opened, and how its outcome is reported to the client.
type statement struct {
	ctx      *sql.Context
	env      *value.Env
	planner  planner.Planner
	tables   *openTables
	template Template
	plans    *planner.Cache
	// ignore is set if a row that breaks a constraint is skipped with a warning.
	ignore bool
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
func Run(ctx *sql.Context, t *txn.Txn, p planner.Planner, cache *Cache, n ast.Statement, template Template) (result types.OkResult, err error) {
	c, err := t.Catalog(ctx)
	if err != nil {
		return result, err
	}
	if !t.Writable() {
		return result, sqlerr.ReadOnly.New()
	}
	env := value.NewEnv(ctx)
	s := &statement{ctx: ctx, env: env, planner: p, tables: newOpenTables(env, t, c, cache), template: template, plans: &cache.plans, ignore: Ignores(n)}
	defer func() {
		if s.ignore && err != nil && sqlerr.From(err).Num == mysql.ERSubqueryNo1Row {
			err = supported.Refusal("IGNORE of a subquery that gives more than one row")
		}
		if _, own := errors.AsType[*mysql.SQLError](err); own {
			err = cmp.Or(s.tables.missing(n), err)
		}
	}()
	switch n := n.(type) {
	case *ast.Insert:
		return runInsert(s, n)
	case *ast.Update:
		return runUpdate(s, n)
	case *ast.Delete:
		return runDelete(s, n)
	case *ast.Load:
		return runLoad(s, n)
	}
	return result, supported.Refusal(ast.String(n))
}

// planSource returns the plan of a source's query, which the caller must release.
func (s *statement) planSource(src *source) (*planner.Plan, error) {
	if q, ok := s.template.query(src); ok {
		return s.planner.Cached(s.ctx, s.plans, q)
	}
	return s.planner.PlanForWrite(s.ctx, src.query)
}

// skips reports whether an error is of one row, which IGNORE passes over with a warning.
func (s *statement) skips(err error) bool {
	if err == nil || !s.ignore {
		return false
	}
	kinds := []sqlerr.Kind{sqlerr.DuplicateEntry, sqlerr.NoReferencedRow, sqlerr.RowIsReferenced, sqlerr.CheckViolated}
	e, ok := errors.AsType[*mysql.SQLError](err)
	if !ok || !slices.ContainsFunc(kinds, func(k sqlerr.Kind) bool { return k.Number == e.Num }) {
		return false
	}
	s.env.Note(e)
	return true
}

// writeRow calls write, which changes one row. Under IGNORE the statement may go on after an
// error, so that row's writes are then undone.
func (s *statement) writeRow(write func() error) error {
	if !s.ignore {
		return write()
	}
	return s.tables.undoOnError(write)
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

// info is the text that follows the counts of an OK packet.
type info string

func (i info) String() string { return string(i) }

func (s *statement) info(format string, a, b uint64) info {
	return info(fmt.Sprintf(format+"  Warnings: %d", a, b, s.ctx.WarningCount()))
}

// scope returns the meaning of names in an expression over a target's row.
func (s *statement) scope(t *target, alias string, with *ast.With) scope {
	return scope{planner: s.planner, table: t.table, alias: alias, with: with}
}

// canSelect reports whether the tables of a query have a column.
func (s *statement) canSelect(query *ast.Select, name *ast.ColName) bool {
	probe := tree.Select(name)
	probe.With, probe.From = query.With, query.From
	_, err := s.planner.Describe(s.ctx, tree.Copy(probe))
	return err == nil
}
