package query

import (
	"slices"

	"github.com/shardd/shardd/sql/internal/value"
)

// joinGroup is tables that may be joined in any order that gives each what it needs, and the
// conditions on their rows. The outer side of an outer join is among the members of the
// enclosing group, and its inner side is a group of its own, whose conditions are the ON.
type joinGroup struct {
	members    []*member
	conditions []*condition
	// hints is true of all rows that an enclosing query keeps. It serves only to choose what to read.
	hints []*restriction
	// preconditions is the conditions that need none of the members. It is set by planning.
	preconditions []*expr
}

// member is a table, or the inner side of an outer join.
type member struct {
	source *source
	outer  *joinGroup
	// sources is all of its tables, and needs is the others that must have current rows.
	sources, needs sourceSet
	// filters is the conditions that are tried once it has a row. It is set by planning.
	filters []*expr
}

func outerMember(inner *joinGroup) *member {
	m := &member{outer: inner, sources: inner.sources()}
	for _, c := range inner.conditions {
		m.needs |= c.needs
	}
	for _, within := range inner.members {
		m.needs |= within.needs
	}
	m.needs &^= m.sources
	return m
}

func (g *joinGroup) sources() (all sourceSet) {
	for _, m := range g.members {
		all |= m.sources
	}
	return all
}

// absorb joins another group's members to g's.
func (g *joinGroup) absorb(other *joinGroup) {
	g.members = append(g.members, other.members...)
	g.conditions = append(g.conditions, other.conditions...)
}

// simplify makes an inner join of each outer join whose rows of NULLs a condition rejects.
func (g *joinGroup) simplify() {
	for {
		var rejected sourceSet
		for _, c := range g.conditions {
			rejected |= c.rejectsNull
		}
		at := slices.IndexFunc(g.members, func(m *member) bool { return m.outer != nil && m.sources&rejected != 0 })
		if at < 0 {
			break
		}
		inner := g.members[at].outer
		g.members = slices.Replace(g.members, at, at+1, inner.members...)
		g.conditions = append(g.conditions, inner.conditions...)
	}
	for _, m := range g.members {
		if m.outer != nil {
			m.outer.simplify()
		}
	}
}

// run makes each combination of rows that passes the conditions current in turn. It
// returns false if it was stopped, by yield or by an error.
func (g *joinGroup) run(env *value.Env, yield func() bool) bool {
	if !allHold(env, g.preconditions) {
		return env.Err() == nil
	}
	return runMembers(env, g.members, yield)
}

func runMembers(env *value.Env, members []*member, yield func() bool) bool {
	if len(members) == 0 {
		return env.Err() == nil && yield()
	}
	m, found := members[0], false
	next := func() bool {
		found = true
		return !stopped(env) && (!allHold(env, m.filters) || runMembers(env, members[1:], yield))
	}
	if m.source != nil {
		return m.source.each(env, next)
	}
	if !m.outer.run(env, next) {
		return false
	}
	if found {
		return true
	}
	m.outer.clear()
	return next()
}

// clear makes the current rows of the group's tables all NULL.
func (g *joinGroup) clear() {
	for _, m := range g.members {
		if m.source != nil {
			m.source.row = sourceRow{}
		} else {
			m.outer.clear()
		}
	}
}

func allHold(env *value.Env, conditions []*expr) bool {
	for _, c := range conditions {
		if !c.holds(env) {
			return false
		}
	}
	return true
}

// reader is how a source's rows are found.
type reader struct {
	access access
	// buffered is set if they are read once, and then kept in a hash table.
	buffered bool
	// filters need only the source. They are tried before a row is kept.
	filters []*expr
	// A row is kept under its keys, and found by the probes, which need other tables.
	keys, probes []*expr
	comparisons  []value.Comparison
	buckets      map[string][]sourceRow
	buffer       buffer
}

// each makes the source's rows current in turn. It returns false if it was stopped.
func (s *source) each(env *value.Env, yield func() bool) bool {
	r := &s.reader
	if !r.buffered {
		return s.read(env, yield)
	}
	if r.buckets == nil {
		r.buckets = map[string][]sourceRow{}
		s.read(env, func() bool {
			if allHold(env, r.filters) {
				key := comparedKey(env, r.comparisons, evalAll(env, r.keys))
				r.buffer.charge(env, len(key)+s.row.bytes())
				r.buckets[key] = append(r.buckets[key], s.row)
			}
			return !stopped(env)
		})
	}
	if len(r.buckets) == 0 {
		return env.Err() == nil
	}
	probes := evalAll(env, r.probes)
	if slices.ContainsFunc(probes, value.Value.IsNull) {
		return env.Err() == nil
	}
	for _, s.row = range r.buckets[comparedKey(env, r.comparisons, probes)] {
		if !yield() {
			return false
		}
	}
	return env.Err() == nil
}

func (s *source) read(env *value.Env, yield func() bool) bool {
	going := true
	take := func(row sourceRow) bool {
		s.row = row
		going = yield()
		return going
	}
	if s.table != nil {
		s.table.read(env, s.reader.access, take)
	} else {
		s.derived.rows(env)(func(row []value.Value) bool { return take(sourceRow{values: row}) })
	}
	return going && env.Err() == nil
}
