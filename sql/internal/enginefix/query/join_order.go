package query

import (
	"math"
	"slices"
	"strconv"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/memo"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// maxSearched is the most members whose orders the engine searches. The time that it takes
// triples with each.
const maxSearched = 6

// joinOrder returns the members in the order in which to join them.
func (p groupPlanner) joinOrder() []*member {
	if len(p.group.members) < 2 {
		return p.group.members
	}
	order := p.greedyOrder()
	if len(order) == 2 || len(order) > maxSearched {
		return order
	}
	if searched := p.searchedOrder(order); searched != nil && p.cost(searched) < p.cost(order) {
		return searched
	}
	return order
}

// cost returns the work of joining members in an order, which is infinite if one comes before
// a table that it needs.
func (p groupPlanner) cost(order []*member) (total float64) {
	bound, rows := p.given, p.runs
	for _, m := range order {
		if !m.needs.within(bound) {
			return math.Inf(1)
		}
		var work float64
		rows, work = p.estimate(m, bound, rows)
		bound, total = bound|m.sources, total+work
	}
	return total
}

// greedyOrder takes next, each time, the member that is least work to join.
func (p groupPlanner) greedyOrder() (order []*member) {
	bound, rows, left := p.given, p.runs, slices.Clone(p.group.members)
	for len(left) > 0 {
		best, bestRows, least := 0, 0.0, math.Inf(1)
		for at, m := range left {
			if after, work := p.estimate(m, bound, rows); m.needs.within(bound) && work+after < least {
				best, bestRows, least = at, after, work+after
			}
		}
		order, bound, rows = append(order, left[best]), bound|left[best].sources, bestRows
		left = slices.Delete(left, best, best+1)
	}
	return order
}

// searchedOrder gives the engine's optimizer a table for each member, and an equality for each
// two that a condition connects. Only the order is taken from its plan, because it may lose or
// misplace conditions. The result is nil if it finds none.
func (p groupPlanner) searchedOrder(members []*member) []*member {
	ctx := p.env.Context()
	var joins sql.Node
	for at, m := range members {
		var edges []sql.Expression
		for earlier, other := range members[:at] {
			if p.connects(m, other) {
				edges = append(edges, expression.NewEquals(standInColumn(at, earlier), standInColumn(earlier, at)))
			}
		}
		switch {
		case at == 0:
			joins = standIn(at)
		case len(edges) == 0:
			return nil
		default:
			joins = plan.NewInnerJoin(ctx, joins, standIn(at), expression.JoinAnd(edges...))
		}
	}
	costs := orderCoster{p, members}
	search := memo.NewMemo(ctx, nil, nil, costs, &sql.QueryFlags{})
	memo.NewJoinOrderBuilder(search).ReorderJoin(ctx, joins)
	if err := search.OptimizeRoot(ctx); err != nil {
		p.env.Fail(err)
		return nil
	}
	return costs.orderOf(search.Root().Best)
}

func (p groupPlanner) connects(a, b *member) bool {
	return a.needs&b.sources != 0 || b.needs&a.sources != 0 ||
		slices.ContainsFunc(p.group.conditions, func(c *condition) bool { return c.needs&a.sources != 0 && c.needs&b.sources != 0 })
}

// standIn returns the table for the member at a position. It has a column for each other member.
func standIn(at int) sql.Node {
	var (
		schema  sql.Schema
		columns sql.ColSet
	)
	for other := range maxSearched {
		c := standInColumn(at, other)
		schema = append(schema, &sql.Column{Name: c.Name(), Source: c.Table(), Type: types.Int64})
		columns.Add(c.Id())
	}
	return plan.NewEmptyTableWithSchema(schema).(plan.TableIdNode).WithId(sql.TableId(at + 1)).WithColumns(columns)
}

func standInColumn(at, other int) *expression.GetField {
	return expression.NewGetFieldWithTable(at*maxSearched+other+1, at+1, types.Int64, "", strconv.Itoa(at), strconv.Itoa(other), false)
}

// orderCoster prices the engine's joins by the orders of members that they stand for.
type orderCoster struct {
	planner groupPlanner
	members []*member
}

// EstimateCost returns the cost of a join beyond that of its inputs, which the engine adds.
func (c orderCoster) EstimateCost(_ *sql.Context, join memo.RelExpr, _ sql.StatsProvider) (float64, error) {
	const forbidding = 1e200
	inputs := join.Children()
	return min(c.planner.cost(c.orderOf(join)), forbidding) - inputs[0].Cost - inputs[1].Cost, nil
}

func (c orderCoster) orderOf(r memo.RelExpr) (order []*member) {
	if table, ok := r.(memo.SourceRel); ok {
		return []*member{c.members[table.TableIdNode().Id()-1]}
	}
	for _, input := range r.Children() {
		order = append(order, c.orderOf(input.Best)...)
	}
	return order
}
