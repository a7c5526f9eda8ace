package query

import (
	"slices"
)

// joinGroup is tables that may be joined in any order that gives each what it needs, and the
// conditions on their rows. The outer side of an outer join is among the members of the
// enclosing group, and its inner side is a group of its own, whose conditions are the ON.
type joinGroup struct {
	members    []*member
	conditions []*condition
	// hint, unless nil, is true of all rows that an enclosing query keeps. It serves only to choose what to read.
	hint *restriction
}

// member is a table, or the inner side of an outer join.
type member struct {
	source *source
	outer  *joinGroup
	// sources is all of its tables, and needs is the others that must have current rows.
	sources, needs sourceSet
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

// uses returns those of the group's conditions and derived tables.
func (g *joinGroup) uses() (all uses) {
	for _, c := range g.conditions {
		all = append(all, c.uses...)
	}
	for _, m := range g.members {
		if m.outer != nil {
			all = append(all, m.outer.uses()...)
		} else {
			all = append(all, m.source.uses...)
		}
	}
	return all
}
