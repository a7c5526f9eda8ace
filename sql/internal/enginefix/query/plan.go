package query

import (
	"cmp"
	"math"
	"slices"

	"github.com/shardd/shardd/sql/internal/value"
)

// maxExtremes bounds the MIN and MAX of one block that each get a plan of their own.
const maxExtremes = 8

// blockPlan is how a block finds the rows of its FROM.
type blockPlan struct {
	join *joinPlan
	// extremes, unless nil, is run in the place of join. It has a join for each aggregate, a MIN
	// or a MAX, whose first row settles that.
	extremes []*joinPlan
}

// planned returns the block's plan, which it chooses at the first call.
func (b *block) planned(env *value.Env) *blockPlan {
	if b.plan != nil {
		return b.plan
	}
	goal := joinGoal{wanted: math.Inf(1), repeated: !b.outer.constant()}
	if !b.grouping.present() && !b.windows.present() {
		goal.order = b.orderBy
		if b.limit != noLimit && !b.countsAll {
			goal.wanted = float64(b.limit.end())
		}
	}
	b.plan = &blockPlan{join: planJoin(env, b, goal, b.from.hint)}
	b.plan.extremes = b.planExtremes(env, goal.repeated)
	for _, q := range b.subqueries {
		if inner, ok := q.relation.(*block); ok {
			inner.expectedRuns = min(b.plan.join.rows, goal.wanted)
		}
	}
	return b.plan
}

// planExtremes returns nil unless indexes give all aggregates for less than reading the rows takes.
func (b *block) planExtremes(env *value.Env, repeated bool) (plans []*joinPlan) {
	orders, cost := b.grouping.extremeOrders(), 0.0
	if len(orders) > maxExtremes {
		return nil
	}
	for _, key := range orders {
		goal := joinGoal{order: []sortKey{key}, wanted: 1, repeated: repeated}
		plan := planJoin(env, b, goal, &restriction{column: key.column, operator: isNotNull})
		cost += plan.cost
		if !plan.ordered || cost > b.plan.join.cost+spanCost {
			return nil
		}
		plans = append(plans, plan)
	}
	return plans
}

func (b *block) expectedRows(env *value.Env) float64 {
	count := b.planned(env).join.rows
	if b.grouping.present() {
		groups := 1.0
		for _, key := range b.grouping.keys {
			groups *= cmp.Or(distinctValues(key), count*assumedShare)
		}
		count = min(count, groups)
	}
	return max(min(count, float64(b.limit.count)), 1)
}

// reset forgets the rows that the plan's readers have kept.
func (b *block) reset() {
	if b.plan == nil {
		return
	}
	b.sources.clear()
	b.grouping.current = groupValues{}
	for _, join := range append([]*joinPlan{b.plan.join}, b.plan.extremes...) {
		for r := range join.readers {
			r.reset()
		}
	}
}

// giveHint passes a restriction of a derived table's columns on to the tables that they come from.
func giveHint(s *source, r *restriction) {
	inner, ok := blockOf(s.derived)
	common, isCommon := s.derived.(*commonTable)
	if !ok || isCommon && common.references > 1 || inner.plan != nil {
		return
	}
	if inner.limit != noLimit || inner.windows.present() || inner.assigns { // Each row depends on the others.
		return
	}
	inner.from.hint = r.mapped(func(r *restriction) *restriction {
		within := *r
		within.column = inner.items[r.column.at].expr.column
		isKey := func(key *expr) bool { return key.column == within.column }
		if within.column == nil || inner.grouping.present() && !slices.ContainsFunc(inner.grouping.keys, isKey) {
			return nil
		}
		return &within
	})
}
