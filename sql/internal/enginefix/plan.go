// Package enginefix corrects go-mysql-server where it would give a wrong answer, or print
// a definition that does not load. Each correction has a test that fails without it.
package enginefix

import (
	sqle "github.com/dolthub/go-mysql-server"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// NewEngine returns an engine with the corrections, but for those of Statement.
func NewEngine(provider sql.DatabaseProvider) *sqle.Engine {
	a := analyzer.NewBuilder(provider).Build()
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
