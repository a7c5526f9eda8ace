package query

import (
	"math"
	"slices"

	"github.com/shardd/shardd/sql/internal/value"
)

// joinGoal is what a block wants of its join.
type joinGoal struct {
	// order, unless empty, is that in which the block would otherwise have to sort the rows.
	order []sortKey
	// wanted is how many rows it needs, if they come in that order.
	wanted float64
	// repeated is set if the join may run more than once.
	repeated bool
}

// joinPlanner chooses the order of one joinGroup's members.
type joinPlanner struct {
	block *block
	group *joinGroup
	// given is the tables outside the group that have current rows.
	given sourceSet
	// shares has, for each of the group's conditions, the share of rows that pass it.
	shares []float64
	// Each member has one of these. An outer join's order is chosen once, apart from the others.
	tables map[*member]*tablePlanner
	outers map[*member]outerJoin
}

// outerJoin is the inner side of an outer join, with the order of its members.
type outerJoin struct {
	planner *joinPlanner
	order   joinOrder
}

// joinOrder is a candidate for a plan.
type joinOrder struct {
	members []*member
	// ordered is set if the first member is read in the order of the goal.
	ordered bool
	// share is how much of the join is expected to run before the goal has its rows.
	share      float64
	rows, cost float64
}

// planJoin plans the FROM of a block. The hint, which may be nil, is true of all rows that matter.
func planJoin(env *value.Env, b *block, goal joinGoal, hint *restriction) *joinPlan {
	p := newJoinPlanner(env, b, b.from, 0, hint, goal)
	return p.build(p.search(goal), 1, goal)
}

func newJoinPlanner(env *value.Env, b *block, g *joinGroup, given sourceSet, hint *restriction, goal joinGoal) *joinPlanner {
	p := &joinPlanner{block: b, group: g, given: given, tables: map[*member]*tablePlanner{}}
	for _, m := range g.members {
		if m.source != nil {
			p.tables[m] = newTablePlanner(env, m.source, g.conditions, hint, goal)
			continue
		}
		inner := joinGoal{wanted: math.Inf(1), repeated: true}
		planner := newJoinPlanner(env, b, m.outer, m.needs, nil, inner)
		if p.outers == nil {
			p.outers = map[*member]outerJoin{}
		}
		p.outers[m] = outerJoin{planner, planner.search(inner)}
	}
	for _, c := range g.conditions {
		p.shares = append(p.shares, shareOf(c))
	}
	return p
}

// search tries each member as the first, and returns the cheapest order. That takes time
// cubic in the members, where trying every order would take exponential time.
func (p *joinPlanner) search(goal joinGoal) joinOrder {
	best := joinOrder{share: 1, rows: 1}
	consider := func(candidate joinOrder) {
		if best.members == nil || candidate.cost < best.cost {
			best = candidate
		}
	}
	for _, first := range p.group.members {
		if !first.needs.within(p.given) {
			continue
		}
		plain := p.priced(joinOrder{members: p.greedyFrom(first), share: 1}, 1)
		// Estimates can be wrong, so a limit is expected to take twice the work that they suggest.
		limited := joinOrder{members: plain.members, share: min(2*goal.wanted/plain.rows, 1)}
		if len(goal.order) == 0 {
			consider(p.priced(limited, 1))
			continue
		}
		if table := p.tables[first]; table != nil && table.choiceAfter(p.given).ordered != nil {
			limited.ordered = true
			consider(p.priced(limited, 1))
		}
		plain.cost += plain.rows * sortCost
		consider(plain)
	}
	return best
}

// greedyFrom takes next, each time, the member that is least work to join and leaves the fewest rows.
func (p *joinPlanner) greedyFrom(first *member) []*member {
	order := []*member{first}
	if len(p.group.members) == 1 {
		return order
	}
	left := slices.DeleteFunc(slices.Clone(p.group.members), func(m *member) bool { return m == first })
	bound := p.given | first.sources
	count, _ := p.estimate(first, p.given, 1, 1, false)
	for len(left) > 0 {
		best, bestCount, least := -1, 0.0, 0.0
		for at, m := range left {
			if !m.needs.within(bound) {
				continue
			}
			after, cost := p.estimate(m, bound, count, 1, false)
			if weight := cost + after*getCost; best < 0 || weight < least {
				best, bestCount, least = at, after, weight
			}
		}
		order = append(order, left[best])
		bound, count = bound|left[best].sources, bestCount
		left = slices.Delete(left, best, best+1)
	}
	return order
}

// priced returns an order with the rows and the cost of so many runs.
func (p *joinPlanner) priced(o joinOrder, runs float64) joinOrder {
	bound := p.given
	o.rows, o.cost = runs, 0
	for at, m := range o.members {
		var cost float64
		o.rows, cost = p.estimate(m, bound, o.rows, o.share, o.ordered && at == 0)
		o.cost += cost
		bound |= m.sources
	}
	return o
}

// estimate returns how many rows there are once a member is joined to so many of some tables,
// and the cost of a share of that.
func (p *joinPlanner) estimate(m *member, bound sourceSet, runs, share float64, ordered bool) (count, cost float64) {
	table, passing := p.tables[m], 1.0
	for at, c := range p.group.conditions {
		local := table != nil && c.needs == m.sources // The table's own estimate covers it.
		if c.needs&m.sources != 0 && c.needs.within(bound|m.sources) && !local {
			passing *= p.shares[at]
		}
	}
	if table == nil {
		outer := p.outers[m]
		joined := outer.planner.priced(outer.order, runs*share)
		return max(max(joined.rows/max(share, minShare), runs)*passing, 1), joined.cost
	}
	found := min(table.matching*passing, table.choiceAfter(bound).fewestRows)
	_, cost = table.prefersHash(bound, runs, share, ordered)
	return min(max(runs*found, 1), maxEstimate), cost
}

// These keep products and quotients of estimates finite.
const maxEstimate, minShare = 1e100, 1e-100

// build makes the plan of an order. Each condition is tried as soon as its tables have rows.
func (p *joinPlanner) build(o joinOrder, runs float64, goal joinGoal) *joinPlan {
	plan := &joinPlan{ordered: o.ordered, rows: o.rows, cost: o.cost, firstBatch: maxBatch}
	if o.share < 1 {
		plan.firstBatch = int(min(max(goal.wanted, 1), maxBatch))
	}
	pending := slices.Clone(p.group.conditions)
	take := func(ready func(*condition) bool) (taken []*expr) {
		pending = slices.DeleteFunc(pending, func(c *condition) bool {
			if ready(c) {
				taken = append(taken, c.expr)
			}
			return ready(c)
		})
		return taken
	}
	bound := p.given
	plan.preconditions = take(func(c *condition) bool { return c.needs.within(bound) })
	for at, m := range o.members {
		s := &joinStep{earlier: p.block.sources.among(bound &^ p.given)}
		ordered := o.ordered && at == 0
		if table := p.tables[m]; table != nil {
			s.reader = table.reader(bound, runs, o.share, ordered, goal.repeated || at > 0)
			if s.reader.alwaysHashed() {
				take(func(c *condition) bool { return c.uses.only(m.source) }) // The hash table tries them.
			}
		} else {
			outer := p.outers[m]
			s.outer = outer.planner.build(outer.order, runs*o.share, joinGoal{repeated: goal.repeated || at > 0})
			s.nulled = p.block.sources.among(m.sources)
		}
		runs, _ = p.estimate(m, bound, runs, o.share, ordered)
		bound |= m.sources
		s.filters = take(func(c *condition) bool { return c.needs.within(bound) })
		plan.steps = append(plan.steps, s)
	}
	return plan
}
