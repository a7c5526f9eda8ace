package enginefix

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// lookupCheck returns what the rows that a join looks up must pass, or nil. The engine
// converts each key to its column's type, and takes whatever that finds to be equal.
// The check is of the outer row, which has width columns, followed by a row found.
func lookupCheck(ctx *sql.Context, n *plan.IndexedTableAccess, width int) (sql.Expression, error) {
	var checks []sql.Expression
	schema, columns := n.Schema(ctx), n.Index().Expressions()
	for i, key := range n.Expressions() {
		at := schema.IndexOfColName(strings.TrimPrefix(columns[i], n.Index().Table()+"."))
		if at < 0 || alike(schema[at].Type, key.Type(ctx)) {
			continue
		}
		column := expression.NewGetField(width+at, schema[at].Type, schema[at].Name, true)
		equal, _, err := mendExpression(ctx, expression.NewEquals(column, key))
		if err != nil {
			return nil, err
		}
		checks = append(checks, expression.NewOr(expression.NewIsNull(column), equal)) // only <=> finds a NULL
	}
	return expression.JoinAnd(checks...), nil
}

func alike(a, b sql.Type) bool {
	if types.IsTextOnly(a) && types.IsTextOnly(b) {
		return a.(sql.StringType).Collation() == b.(sql.StringType).Collation()
	}
	return types.IsInteger(a) && types.IsInteger(b) || a.Equals(b)
}

// checked is the rows of a lookup that pass a check.
type checked struct {
	sql.RowIter
	outer sql.Row
	check sql.Expression
}

func (c checked) Next(ctx *sql.Context) (sql.Row, error) {
	for {
		row, err := c.RowIter.Next(ctx)
		if err != nil {
			return nil, err
		}
		if passes, err := sql.EvaluateCondition(ctx, c.check, slices.Concat(c.outer, row)); err != nil || sql.IsTrue(passes) {
			return row, err
		}
	}
}

// collateHash has a hash join put equal texts together, whatever their columns' lengths.
func collateHash(ctx *sql.Context, n *plan.HashLookup) {
	left, right := n.LeftProbeKey.Type(ctx), n.RightEntryKey.Type(ctx)
	if collation, ok := collationOf(left); ok && alike(left, right) {
		n.CompareType = types.CreateLongText(collation)
	}
}
