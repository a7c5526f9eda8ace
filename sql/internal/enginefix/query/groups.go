package query

import (
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/value"
)

// groupTable holds the groups of one run of a block.
type groupTable struct {
	grouping *grouping
	sources  sourceList
	byKey    map[string]*group
	// groups is in the order of their first rows.
	groups []*group
	held   buffer
	// key and arguments are reused from row to row.
	key       []byte
	arguments []value.Value
}

// group is the state of one group: its first row, and an accumulator for each aggregate.
type group struct {
	key          string
	first        []sourceRow
	accumulators []accumulator
	nullKeys     int
}

// A group's key has each value after valueFollows, and ends with keyEnds. So the keys sort as
// WITH ROLLUP orders its rows: each total just after the groups that it sums up.
const (
	valueFollows byte = iota
	keyEnds
)

// add adds the current row to its group and, with ROLLUP, to each total that covers that.
func (t *groupTable) add(env *value.Env) {
	keys := t.grouping.keys
	var room [4]*group
	groups := room[:0]
	t.key = t.key[:0]
	for at, key := range keys {
		if t.grouping.rollup {
			groups = append(groups, t.find(env, len(keys)-at))
		}
		t.key = value.AppendKey(append(t.key, valueFollows), key.eval(env).Shown())
	}
	groups = append(groups, t.find(env, 0))
	for at := range t.grouping.aggregates {
		t.accumulate(env, at, groups...)
	}
}

// accumulate gives the current row to one aggregate of some groups, and reports whether it counts.
func (t *groupTable) accumulate(env *value.Env, at int, groups ...*group) bool {
	call := t.grouping.aggregates[at]
	t.arguments = appendAll(env, t.arguments[:0], call.arguments)
	if !call.counts(t.arguments) {
		return false
	}
	for _, g := range groups {
		g.accumulators[at].add(env, t.arguments)
		if state, ok := g.accumulators[at].(storable); ok && t.grouping.stored {
			state.store()
		}
	}
	return true
}

// find returns the group of the values in t.key. If it is new, the current row is its first.
func (t *groupTable) find(env *value.Env, nullKeys int) *group {
	t.key = append(t.key, keyEnds)
	key := t.key
	t.key = key[:len(key)-1]
	if g := t.byKey[string(key)]; g != nil {
		return g
	}
	g := &group{key: string(key), first: t.sources.save(), nullKeys: nullKeys}
	for _, call := range t.grouping.aggregates {
		g.accumulators = append(g.accumulators, call.start(&t.held))
	}
	t.held.charge(env, len(key)+sourceRowsBytes(g.first)+2*entryBytes*(1+len(g.accumulators)))
	t.byKey[g.key] = g
	t.groups = append(t.groups, g)
	return g
}

// addExtreme gives a MIN or a MAX the first value of a join that has them in its order.
func (t *groupTable) addExtreme(env *value.Env, at int, ordered *joinPlan) {
	ordered.run(env, func() bool { return !t.accumulate(env, at, t.find(env, 0)) })
}

// each makes each group current in turn.
func (t *groupTable) each(env *value.Env, yield func() bool) {
	if len(t.groups) == 0 && t.grouping.single() {
		t.sources.clear()
		t.key = t.key[:0]
		t.find(env, 0)
	}
	if t.grouping.rollup {
		slices.SortFunc(t.groups, func(a, b *group) int { return strings.Compare(a.key, b.key) })
	}
	for _, g := range t.groups {
		t.sources.restore(g.first)
		results := make([]value.Value, len(g.accumulators))
		for at, a := range g.accumulators {
			results[at] = a.result(env)
		}
		t.grouping.current = groupValues{results, g.nullKeys}
		if stopped(env) || !yield() {
			return
		}
	}
}
