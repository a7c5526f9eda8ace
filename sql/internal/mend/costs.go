package mend

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/memo"
)

// assumedRows is the size of every table, to the planner. Left to assume a hundred
// rows, it would scan a table that it could look one row up in.
const assumedRows = 1_000_000

type largeTables struct{ sql.StatsProvider }

func (largeTables) RowCount(*sql.Context, string, string, sql.Table) (uint64, error) {
	return assumedRows, nil
}

// coster favors lookups for the rows that pass a filter. With no statistics the planner
// would read the other table whole, and so conflict with every write to it.
type coster struct{ memo.Coster }

func (c coster) EstimateCost(ctx *sql.Context, n memo.RelExpr, stats sql.StatsProvider) (float64, error) {
	cost, err := c.Coster.EstimateCost(ctx, n, stats)
	if join, ok := n.(*memo.LookupJoin); ok {
		if rows := join.Left.RelProps.GetStats().RowCount(); rows < assumedRows {
			cost = min(cost, 2*float64(rows)+cost/assumedRows) // the last term keeps the best index ahead
		}
	}
	return cost, err
}
