package enginefix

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

// forbidding is more than any other plan costs.
const forbidding = 1e200

// coster favors lookups for the rows that pass a filter. With no statistics the planner
// would read the other table whole, and so conflict with every write to it.
type coster struct{ memo.Coster }

func (c coster) EstimateCost(ctx *sql.Context, n memo.RelExpr, stats sql.StatsProvider) (float64, error) {
	if missesNulls(n) {
		return forbidding, nil
	}
	cost, err := c.Coster.EstimateCost(ctx, n, stats)
	if join, ok := n.(*memo.LookupJoin); ok {
		if rows := join.Left.RelProps.GetStats().RowCount(); rows < assumedRows {
			cost = min(cost, 2*float64(rows)+cost/assumedRows) // the last term keeps the best index ahead
		}
	}
	return cost, err
}

// missesNulls reports whether n would answer NOT IN by finding equal keys. One NULL on
// either side changes that answer.
func missesNulls(n memo.RelExpr) bool {
	switch n.(type) {
	case *memo.LookupJoin, *memo.ConcatJoin, *memo.MergeJoin:
		for other := range n.Group().Iter() {
			if join, ok := other.(memo.JoinRel); ok && join.JoinPrivate().Op.IsExcludeNulls() {
				return true
			}
		}
	}
	return false
}
