// Package enginefix corrects go-mysql-server where it would give a wrong answer, or print
// a definition that does not load. Each correction has a test that fails without it.
package enginefix

import (
	"slices"

	sqle "github.com/dolthub/go-mysql-server"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	"github.com/dolthub/go-mysql-server/sql/transform"

	"github.com/shardd/shardd/sql/internal/supported"
)

// NewEngine returns an engine with the corrections, but for those of Statement.
func NewEngine(provider sql.DatabaseProvider) *sqle.Engine {
	a := analyzer.NewBuilder(provider).AddOverrides(sql.EngineOverrides{SchemaFormatter: formatter{&sql.MySqlSchemaFormatter{}}}).Build()
	a.ExecBuilder.PriorityBuilder = builder{a.ExecBuilder, rowexec.NewBuilder(nil, a.Overrides)}
	a.Catalog.StatsProvider, a.Coster = largeTables{a.Catalog.StatsProvider}, coster{a.Coster}
	return sqle.New(a, nil)
}

// builder corrects a plan as it is run, the one step that the analyzer has no shortcut past.
type builder struct {
	base *rowexec.BaseBuilder
	// plain makes no corrections.
	plain *rowexec.BaseBuilder
}

// Build returns no iterator for a node that the engine can go on with.
func (b builder) Build(ctx *sql.Context, n sql.Node, row sql.Row) (sql.RowIter, error) {
	switch n := n.(type) {
	case *plan.AddColumn:
		return nil, align(ctx, n, n.Table)
	case *plan.ModifyColumn:
		return nil, align(ctx, n, n.Table)
	case *plan.DropColumn:
		return nil, align(ctx, n, n.Table)
	case *plan.AlterPK:
		return nil, align(ctx, n, n.Table)
	case *plan.HashLookup:
		collateHash(ctx, n)
	case *plan.IndexedTableAccess:
		if n.IsStatic() {
			break
		}
		check, err := lookupCheck(ctx, n, len(row))
		if err != nil || check == nil {
			return nil, err
		}
		found, err := b.plain.Build(ctx, n, row)
		return checked{found, row, check}, err
	case *plan.Distinct:
		if mended := collateDistinct(ctx, n); mended != nil {
			return b.base.Build(ctx, mended, row)
		}
	case *plan.SetOp:
		mended, err := collateSetOp(ctx, n)
		if mended == nil {
			return nil, err
		}
		return b.base.Build(ctx, mended, row)
	case *plan.Filter, *plan.Project, *plan.Having, *plan.GroupBy, *plan.JoinNode, *plan.Sort:
		return b.buildWith(ctx, n, row, mendExpression)
	case *plan.UpdateSource:
		return b.buildWith(ctx, n, row, assignments(n.Ignore))
	case *plan.InsertInto:
		return b.buildWith(ctx, n, row, assignments(n.Ignore))
	}
	return nil, nil
}

func (b builder) buildWith(ctx *sql.Context, n sql.Node, row sql.Row, mend transform.ExprFunc) (sql.RowIter, error) {
	mended, same, err := transform.OneNodeExpressions(ctx, n, mend)
	if err != nil || same {
		return nil, err
	}
	return b.base.Build(ctx, mended, row)
}

// align puts the columns that a clause of ALTER TABLE expects in the order in which
// earlier clauses left them. The engine loses track of FIRST and AFTER.
func align(ctx *sql.Context, clause sql.SchemaTarget, table sql.Node) error {
	expected, actual := clause.TargetSchema(), sql.Schema(nil)
	if resolved, ok := table.(*plan.ResolvedTable); ok {
		actual = resolved.UnderlyingTable().Schema(ctx)
	}
	if len(expected) != len(actual) || slices.ContainsFunc(expected, func(c *sql.Column) bool { return actual.IndexOfColName(c.Name) < 0 }) {
		return supported.Refusal("making these changes in one ALTER TABLE")
	}
	slices.SortFunc(expected, func(a, b *sql.Column) int { return actual.IndexOfColName(a.Name) - actual.IndexOfColName(b.Name) })
	return nil
}
