package query

import (
	"fmt"
	"strings"

	"github.com/shardd/shardd/sql/internal/value"
)

// outline is a plan as indented lines. Subqueries in expressions are left out.
type outline struct {
	lines []string
	depth int
}

func (o *outline) add(format string, args ...any) {
	o.lines = append(o.lines, strings.Repeat("    ", o.depth)+"-> "+fmt.Sprintf(format, args...))
}

// within adds the outlines of relations beneath the last line.
func (o *outline) within(env *value.Env, relations ...relation) {
	o.depth++
	for _, r := range relations {
		r.explain(env, o)
	}
	o.depth--
}

func (b *block) explain(env *value.Env, out *outline) {
	b.plan(env)
	stages := []string{"Select"}
	for _, stage := range []struct {
		name    string
		present bool
	}{
		{"group", b.grouped()}, {"window", len(b.windows) > 0}, {"distinct", b.distinct},
		{"sort", len(b.orderBy) > 0 && !b.presorted}, {"limit", b.limit != noLimit},
	} {
		if stage.present {
			stages = append(stages, stage.name)
		}
	}
	out.add("%s", strings.Join(stages, ", "))
	b.from.explain(env, out)
}

func (g *joinGroup) explain(env *value.Env, out *outline) {
	out.depth++
	for _, m := range g.members {
		if m.outer != nil {
			out.add("Outer join")
			m.outer.explain(env, out)
			continue
		}
		out.add("%s", m.source.describe())
		if m.source.derived != nil {
			out.within(env, m.source.derived)
		}
	}
	out.depth--
}

func (s *source) describe() string {
	r := s.reader
	text := "Table scan on " + s.alias
	if r.access.narrows() {
		text = fmt.Sprintf("Index lookup on %s using %s", s.alias, r.access.index.Name)
	} else if r.access.index != nil {
		text = fmt.Sprintf("Index scan on %s using %s", s.alias, r.access.index.Name)
	}
	switch {
	case len(r.keys) > 0:
		return text + ", hashed"
	case r.buffered:
		return text + ", buffered"
	}
	return text
}

func (o *setOperation) explain(env *value.Env, out *outline) {
	out.add("%s", strings.ToUpper(string(o.operator)))
	out.within(env, o.left, o.right)
}

func (r *recursion) explain(env *value.Env, out *outline) {
	out.add("Recursion")
	out.within(env, append([]relation{r.anchor}, r.steps...)...)
}

// explain leaves out the plan of a shared table, which would be repeated for each that names it.
func (t *commonTable) explain(env *value.Env, out *outline) {
	if t.references == 1 {
		t.relation.explain(env, out)
	} else {
		out.add("Shared rows of %s", t.name)
	}
}

func (t *systemTable) explain(_ *value.Env, out *outline) { out.add("System table %s", t.table.Name()) }
func (t *valueTable) explain(_ *value.Env, out *outline)  { out.add("%d rows of values", len(t.cells)) }
func (*latestRows) explain(_ *value.Env, out *outline)    { out.add("Rows of the last iteration") }
