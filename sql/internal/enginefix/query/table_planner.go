package query

import (
	"math"
	"slices"

	"github.com/shardd/shardd/sql/internal/value"
)

// tablePlanner chooses how one table of a join is read, given the tables that come before it.
type tablePlanner struct {
	env        *value.Env
	source     *source
	conditions []*condition
	goal       joinGoal
	// restriction is what the conditions say of its columns, whatever their operands need.
	restriction *restriction
	// neighbors is the tables that share a condition with it. No others affect its choices.
	neighbors sourceSet
	// once reads it by constants alone, so that its rows can be kept.
	once access
	// matching is how many of its rows pass the conditions that need no other table.
	matching float64
	choices  map[sourceSet]*tableChoice
}

// tableChoice is the ways to read a table after some others.
type tableChoice struct {
	accessChoice
	// keys is the equalities with those tables that a hash table can serve.
	keys []hashKey
}

func newTablePlanner(env *value.Env, s *source, conditions []*condition, hint *restriction, goal joinGoal) *tablePlanner {
	t := &tablePlanner{env: env, source: s, goal: goal, choices: map[sourceSet]*tableChoice{}}
	restrictions := []*restriction{hint}
	for _, c := range conditions {
		if c.needs&s.bit != 0 {
			t.conditions = append(t.conditions, c)
			t.neighbors |= c.needs &^ s.bit
			restrictions = append(restrictions, c.restriction)
		}
	}
	t.restriction = allOf(restrictions...).mapped(func(r *restriction) *restriction {
		if r.column.source != s || s.table != nil && !r.indexable(env) {
			return nil
		}
		return r
	})
	fewest := t.planOnce()
	t.matching = t.matchingRows(fewest)
	return t
}

// planOnce sets once, and returns the fewest rows that it can find.
func (t *tablePlanner) planOnce() (fewest float64) {
	s, constants := t.source, t.restrictionBy(uses.constant)
	e := s.block.estimator
	if s.table == nil {
		e.load()
		giveHint(s, constants)
		count := s.derived.expectedRows(t.env)
		t.once = access{rows: count, cost: count}
		return count
	}
	// The commonest statements read one table in the only sensible way, and need no statistics.
	if len(e.tables) > 1 || t.goal.repeated || s.table.offersChoice(constants, t.goal.order) {
		e.load()
	}
	choice := chooseAccess(t.env, e, s.table, constants, t.goal.order)
	t.once = choice.cheapest
	if t.neighbors == 0 && !t.goal.repeated && s.block.outer.constant() {
		t.choices[0] = &tableChoice{accessChoice: choice}
	}
	return choice.fewestRows
}

// matchingRows starts from what an index finds, and applies the conditions that the index leaves.
func (t *tablePlanner) matchingRows(fewest float64) float64 {
	served := slices.Clone(t.once.union)
	if t.once.width > 0 {
		served = append(served, t.once)
	}
	count := t.once.rows
	for _, c := range t.conditions {
		isServed := func(a access) bool {
			return a.width > 0 && c.restriction != nil &&
				c.restriction.comparesWith(a.index.columns[:a.width], func(r *restriction) bool { return r.uses.constant() })
		}
		if c.needs == t.source.bit && !slices.ContainsFunc(served, isServed) {
			count *= t.shareOf(c)
		}
	}
	return max(min(count, fewest), 1)
}

// shareOf returns the share of the table's rows that pass a condition. Where an index has
// a histogram of its column, that knows best.
func (t *tablePlanner) shareOf(c *condition) float64 {
	table := t.source.table
	if table == nil || table.statistics == nil || !c.uses.only(t.source) {
		return shareOf(c)
	}
	own := c.restriction.mapped(func(r *restriction) *restriction {
		if !r.uses.constant() || !r.indexable(t.env) {
			return nil
		}
		return r
	})
	for _, x := range table.indexes {
		if a := x.accessBy(own, nil); a.narrows() {
			return t.source.block.estimator.priced(t.env, table, a).rows / table.size()
		}
	}
	return shareOf(c)
}

// restrictionBy returns the part of the restriction whose operands pass a test.
func (t *tablePlanner) restrictionBy(usable func(uses) bool) *restriction {
	return t.restriction.mapped(func(r *restriction) *restriction {
		if !usable(r.uses) {
			return nil
		}
		return r
	})
}

// choiceAfter returns the ways to read the table once some others have rows.
func (t *tablePlanner) choiceAfter(bound sourceSet) *tableChoice {
	bound &= t.neighbors
	if known := t.choices[bound]; known != nil {
		return known
	}
	s := t.source
	available := func(us uses) bool { return us.sources(s.block).within(bound) }
	choice := &tableChoice{accessChoice{cheapest: t.once, fewestRows: t.once.rows}, t.hashKeys(available)}
	if s.table != nil {
		choice.accessChoice = chooseAccess(t.env, s.block.estimator, s.table, t.restrictionBy(available), t.goal.order)
	}
	t.choices[bound] = choice
	return choice
}

// hashKeys returns the equalities between the table and what has values before it.
func (t *tablePlanner) hashKeys(available func(uses) bool) (keys []hashKey) {
	for _, c := range t.conditions {
		for i, key := range c.equated {
			probe := c.equated[1-i]
			if key.uses.constant() || probe.uses.constant() || !key.uses.only(t.source) || !available(probe.uses) {
				continue
			}
			if comparison := value.NewOperation(t.env.Trial(), "=").Comparison(key.typ, probe.typ); comparison.Hashable() {
				keys = append(keys, hashKey{key, probe, comparison})
			}
		}
	}
	return keys
}

// keepable reports whether the table has the same rows for every run. A derived table with
// RAND has: it is computed once.
func (t *tablePlanner) keepable() bool {
	return !slices.ContainsFunc(t.source.uses, func(u use) bool { return u.kind != useVolatile })
}

// hashingCost is that of reading the table once, and keeping its rows.
func (t *tablePlanner) hashingCost() float64 { return t.once.cost + t.matching*hashCost }

// prefersHash chooses between a read for each run and a hash table, and returns the cost of that.
func (t *tablePlanner) prefersHash(bound sourceSet, runs, share float64, ordered bool) (hash bool, cost float64) {
	choice := t.choiceAfter(bound)
	if ordered {
		return false, spanCost + runs*share*choice.ordered.cost
	}
	lookups, probed := runs*share*choice.cheapest.cost, t.matching
	if t.source.table == nil { // A derived table must be computed, however few of its rows are wanted.
		lookups = max(lookups, t.once.cost)
	}
	if len(choice.keys) > 0 {
		probed = min(probed, choice.fewestRows, assumedMatches)
	}
	hashing := t.hashingCost() + runs*share*probed*hashCost/2
	if t.keepable() && runs*share > 1 && hashing < lookups {
		return true, hashing
	}
	return false, lookups
}

// reader returns the table's reader. It is repeated if it may run more than once.
func (t *tablePlanner) reader(bound sourceSet, runs, share float64, ordered, repeated bool) *reader {
	choice := t.choiceAfter(bound)
	r := &reader{source: t.source, lookup: choice.cheapest, restriction: t.restriction}
	if ordered {
		r.lookup = *choice.ordered
	}
	if share < 1 && runs <= 1 {
		r.wanted = int(min(math.Ceil(share*r.lookup.rows), math.MaxInt32))
	}
	if !t.keepable() || !repeated && !t.source.uses.volatile() || ordered && !t.once.ordered {
		return r
	}
	// Lookups are worth their round trips only if the other tables narrow them.
	narrowed := r.lookup.cost < t.once.cost
	hash, _ := t.prefersHash(bound, runs, share, ordered)
	if narrowed && !hash && len(choice.keys) == 0 {
		return r
	}
	r.hash = &hashTable{source: t.source, access: t.once, keys: choice.keys, optional: narrowed}
	for _, c := range t.conditions {
		if c.uses.only(t.source) {
			r.hash.filters = append(r.hash.filters, c.expr)
		}
	}
	// A subquery's lookups cannot be batched, so if it is known to run often, they are not even begun.
	budget := t.hashingCost() + minLookupBudget
	frequent := narrowed && t.source.table.statistics != nil && t.source.block.expectedRuns*r.lookup.costAlone() > budget
	if narrowed && !hash && !frequent {
		r.lookupBudget = budget
	}
	return r
}

// minLookupBudget keeps a few lookups from turning into a scan, which conflicts with more writes.
const minLookupBudget = 64 * roundTripCost
