package session

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/ddl"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/show"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/sql/internal/verify"
	"github.com/shardd/shardd/sql/internal/write"
)

// executor runs a statement once, in a transaction that it neither begins nor ends. It keeps
// what a connection's statements prepare for later ones.
type executor struct {
	state   *State
	planner planner.Planner
	// inTransaction reports whether a transaction is under way, which some settings must precede.
	inTransaction func() bool
	// next is where SET TRANSACTION leaves its choice.
	next  *characteristics
	rules write.Cache
	plans planner.Cache
	named namedStatements
}

// run runs a statement once, in the transaction that has been chosen for it.
func (e *executor) run(ctx *sql.Context, statement Statement, out Output) (err error) {
	defer func() { e.state.strict = false }()
	if err := e.authorize(ctx, statement); err != nil {
		return err
	}
	var result types.OkResult
	switch n := statement.AST.(type) {
	case nil:
	case *ast.Set:
		e.rules, e.plans = write.Cache{}, planner.Cache{} // They depend on the settings.
		err = setter{ctx: ctx, planner: e.planner, inTransaction: e.inTransaction(), next: e.next}.run(statement, n)
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Load:
		e.state.strict = settings.ModeOf(e.state).Strict() && !write.Ignores(n)
		result, err = write.Run(ctx, e.state.txn, e.planner, &e.rules, n, statement.write)
	case *ast.DDL, *ast.AlterTable, *ast.DBDDL, *ast.CreateUser, *ast.DropUser, *ast.RenameUser, *ast.GrantPrivilege, *ast.RevokePrivilege, *ast.Flush:
		e.state.strict = settings.ModeOf(e.state).Strict()
		result, err = e.define(ctx, statement)
	case *ast.Show, *ast.ShowGrants, checkTable, *ast.Analyze, *ast.Explain:
		return e.show(ctx, n, out)
	case *ast.Use:
		err = use(ctx, e.state.txn, n.DBName.String())
	case *ast.Prepare:
		err = e.prepareNamed(ctx, n)
	case *ast.Deallocate:
		err = e.named.deallocate(n)
	case *ast.Kill:
		err = e.kill(ctx, n)
	case *ast.LockTables:
		err = e.findLocked(ctx, n)
	default:
		return e.query(ctx, statement, out)
	}
	if err == nil {
		e.state.GetLastQueryInfo().RowCount.Store(int64(result.RowsAffected))
		out.OK(result)
	}
	return err
}

// authorize fails unless the connection's account may run a statement.
func (e *executor) authorize(ctx *sql.Context, statement Statement) error {
	if n, ok := statement.AST.(checkTable); ok {
		statement.AST = n.Analyze
	}
	return access.Check(ctx, e.state.txn, statement.AST, statement.Text)
}

// define runs a statement that changes the catalog.
func (e *executor) define(ctx *sql.Context, statement Statement) (types.OkResult, error) {
	if access.IsAccountChange(statement.AST) {
		return types.OkResult{}, access.Run(ctx, e.state.txn, statement.AST, statement.Text)
	}
	result, err := ddl.Run(ctx, e.state.txn, e.planner, statement.AST, statement.Text)
	if n, ok := statement.AST.(*ast.DBDDL); ok && err == nil && n.Action == ast.DropStr && strings.EqualFold(n.DBName, e.state.GetCurrentDatabase()) {
		e.state.undo = append(e.state.undo, func() { e.state.SetCurrentDatabase(n.DBName) })
		e.state.SetCurrentDatabase("")
	}
	return result, err
}

// show runs a statement that answers with rows, and is not a query.
func (e *executor) show(ctx *sql.Context, statement ast.Statement, out Output) (err error) {
	var result show.Result
	switch n := statement.(type) {
	case checkTable:
		result, err = verify.Run(ctx, e.state.txn, e.planner, n.Tables)
	case *ast.ShowGrants:
		result, err = show.Grants(ctx, e.state.txn, n)
	case *ast.Analyze:
		result, err = analyze(ctx, e.state.txn, e.planner, n)
	case *ast.Explain:
		result, err = explain(ctx, e.planner, n)
	case *ast.Show:
		if showsWarnings(n) {
			result, err = e.state.diagnostics.show(n)
		} else {
			result, err = show.Run(ctx, e.state.txn, e.planner, n)
		}
	}
	if err != nil {
		return err
	}
	e.state.GetLastQueryInfo().RowCount.Store(-1)
	out.Columns(ctx, result.Schema)
	for i := 0; err == nil && i < len(result.Rows); i++ {
		err = out.Row(ctx, value.FromEngineRow(result.Schema, result.Rows[i]))
	}
	return err
}

// use chooses the current database.
func use(ctx *sql.Context, t *txn.Txn, name string) error {
	c, err := t.Catalog(ctx)
	if err == nil {
		err = access.MayUse(ctx, c, name)
	}
	switch {
	case err != nil:
		return translate(err)
	case name == "":
		return sqlerr.NoDatabase.New()
	case c.Find(catalog.NameOf(name, "")).Database == nil && !strings.EqualFold(name, sql.InformationSchemaDatabaseName):
		return sqlerr.UnknownDatabase.New(name)
	}
	ctx.SetCurrentDatabase(name)
	return nil
}

func (e *executor) kill(ctx *sql.Context, n *ast.Kill) error {
	v, _, err := userValue(ctx, e.planner, n.ConnID)
	if err != nil {
		return err
	}
	id, err := strconv.ParseUint(fmt.Sprint(v), 10, 32)
	processes := ctx.ProcessList.Processes()
	at := slices.IndexFunc(processes, func(p sql.Process) bool { return p.Connection == uint32(id) })
	if err != nil || at < 0 {
		return sqlerr.UnknownThread.New(id)
	}
	if err := access.MayKill(ctx, e.state.txn, processes[at]); err != nil {
		return err
	}
	ctx.ProcessList.Kill(uint32(id))
	if n.Connection {
		return ctx.KillConnection(uint32(id))
	}
	return nil
}

// findLocked fails unless all that LOCK TABLES names exists.
func (e *executor) findLocked(ctx *sql.Context, n *ast.LockTables) error {
	c, err := e.state.txn.Catalog(ctx)
	if err != nil {
		return err
	}
	for _, table := range tree.All[*ast.AliasedTableExpr](n) {
		name, named := table.Expr.(ast.TableName)
		if !named {
			return supported.Refusal("locking " + ast.String(table))
		}
		if _, err := c.Resolve(e.state.GetCurrentDatabase(), name); err != nil {
			return err
		}
	}
	return nil
}
