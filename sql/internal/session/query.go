package session

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// query runs a SELECT.
func (e *executor) query(ctx *sql.Context, statement Statement, out Output) error {
	query := e.withRowLimit(statement.AST.(ast.SelectStatement))
	plan, err := e.planner.Cached(ctx, &e.plans, planner.Query{Text: string(statement.Text), Tree: query, Arguments: statement.arguments})
	if err != nil {
		return err
	}
	defer plan.Release()
	e.state.txn.NoteViews(func() bool { return e.namesView(query) })
	if into := query.GetInto(); into != nil {
		err = e.selectInto(ctx, plan, into.Variables, out)
	} else {
		err = e.sendRows(ctx, plan, out)
	}
	for _, assigned := range plan.Assignments() {
		err = cmp.Or(err, e.setUserVariable(ctx, assigned.Name, assigned.Value, assigned.Type.SQL()))
	}
	return err
}

// namesView reports whether a query that has been planned has the name of a view among its tables.
func (e *executor) namesView(query ast.SelectStatement) bool {
	return slices.ContainsFunc(tree.All[*ast.AliasedTableExpr](query), func(table *ast.AliasedTableExpr) bool {
		name, named := table.Expr.(ast.TableName)
		database := cmp.Or(name.DbQualifier.String(), e.state.GetCurrentDatabase())
		return named && e.state.txn.Loaded().Find(catalog.NameOf(database, name.Name.String())).View != nil
	})
}

func (e *executor) sendRows(ctx *sql.Context, plan *planner.Plan, out Output) error {
	var found int64
	out.Columns(ctx, plan.ResultSchema())
	err := plan.Run(ctx, func(row []value.Value) error {
		found++
		return out.Row(ctx, row)
	})
	if err != nil {
		return err
	}
	e.state.GetLastQueryInfo().RowCount.Store(-1)
	if !plan.CountsAll() {
		e.state.GetLastQueryInfo().FoundRows.Store(found)
	}
	return nil
}

func (e *executor) setUserVariable(ctx *sql.Context, name string, v value.Value, t sql.Type) error {
	held, heldType, err := heldValue(ctx, v, t)
	if err != nil {
		return err
	}
	return e.state.SetUserVariable(ctx, name, held, heldType)
}

// selectInto sets user variables from a query's one row.
func (e *executor) selectInto(ctx *sql.Context, plan *planner.Plan, variables ast.Variables, out Output) error {
	const warnNoData = 1329
	schema := plan.Schema(ctx)
	if len(variables) != len(schema) {
		return sqlerr.DifferentWidths.New()
	}
	var only []value.Value
	err := plan.Run(ctx, func(row []value.Value) error {
		if only != nil {
			return sqlerr.TooManyRows.New()
		}
		only = row
		return nil
	})
	if err != nil {
		return err
	}
	for i, v := range only {
		name, isUserVariable := strings.CutPrefix(variables[i].String(), "@")
		if !isUserVariable {
			return sqlerr.UndeclaredVariable.New(name)
		}
		if err := e.setUserVariable(ctx, name, v, schema[i].Type); err != nil {
			return err
		}
	}
	result := types.OkResult{RowsAffected: 1}
	if only == nil {
		result.RowsAffected = 0
		ctx.Warn(warnNoData, "No data - zero rows fetched, selected, or processed")
	}
	e.state.GetLastQueryInfo().RowCount.Store(int64(result.RowsAffected))
	out.OK(result)
	return nil
}

// describe returns the columns of a query's result, or nil for any other statement.
func (e *executor) describe(ctx *sql.Context, statement ast.Statement) (sql.Schema, error) {
	if query, ok := statement.(ast.SelectStatement); !ok || query.GetInto() != nil {
		return nil, nil
	}
	plan, err := e.planner.Plan(ctx, statement)
	if err != nil {
		return nil, err
	}
	return plan.ResultSchema(), nil
}

// withRowLimit returns a query with sql_select_limit, unless it has a limit of its own.
func (e *executor) withRowLimit(query ast.SelectStatement) ast.SelectStatement {
	most := settings.Number(e.state, "sql_select_limit")
	if most > 1<<62 {
		return query
	}
	limit := &ast.Limit{Rowcount: ast.NewIntVal(strconv.AppendUint(nil, most, 10))}
	switch n := query.(type) {
	case *ast.Select:
		limited := *n
		limited.Limit = cmp.Or(n.Limit, limit)
		return &limited
	case *ast.SetOp:
		limited := *n
		limited.Limit = cmp.Or(n.Limit, limit)
		return &limited
	}
	return query
}
