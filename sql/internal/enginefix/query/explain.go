package query

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/value"
)

// Explanation describes a plan twice: as an outline, and table by table.
type Explanation struct {
	// Lines is the outline, in which what a step reads is indented beneath it.
	Lines  []string
	Tables []TableAccess

	// analyzed is set if the plan has run, so that the rows that it read are known.
	analyzed bool
	depth    int
	// selects counts the blocks so far, and role is how the next is used.
	selects int
	role    string
	// shared is the common tables that have been described.
	shared []*commonTable
}

// TableAccess is how one table is read, in the terms of MySQL's EXPLAIN.
type TableAccess struct {
	// Select numbers the blocks from one, and Role is the block's select_type.
	Select int
	Role   string
	// Table is empty for a block that has none.
	Table, Type, Key string
	// PossibleKeys is the indexes that the conditions could narrow.
	PossibleKeys string
	Rows         float64
	Extra        []string
}

// Explain describes the plan. If it is to analyze, it first runs the query and drops its rows.
func (p *Plan) Explain(ctx *sql.Context, analyze bool) (*Explanation, error) {
	p.statement.estimator.load()
	if analyze {
		if err := p.Run(ctx, func([]value.Value) error { return nil }); err != nil {
			return nil, err
		}
	}
	env, out := value.NewEnv(ctx), &Explanation{analyzed: analyze, role: "PRIMARY"}
	p.root.explain(env, out)
	if out.selects == 1 {
		for i := range out.Tables {
			out.Tables[i].Role = "SIMPLE"
		}
	}
	return out, env.Err()
}

func (x *Explanation) line(format string, args ...any) {
	x.Lines = append(x.Lines, strings.Repeat("    ", x.depth)+"-> "+fmt.Sprintf(format, args...))
}

// beneath describes a relation beneath the last line.
func (x *Explanation) beneath(env *value.Env, role string, r relation) {
	x.depth++
	x.role = role
	r.explain(env, x)
	x.depth--
}

func (b *block) explain(env *value.Env, out *Explanation) {
	plan := b.planned(env)
	out.selects++
	first := TableAccess{Select: out.selects, Role: out.role}
	stages := []string{"Select"}
	for _, stage := range []struct {
		name, extra string
		present     bool
	}{
		{"group", "Using temporary", len(b.grouping.keys) > 0}, {"aggregate", "", b.grouping.single()},
		{"window", "Using filesort", b.windows.present()}, {"distinct", "Using temporary", b.distinct},
		{"sort", "Using filesort", b.sorts(plan)}, {"limit", "", b.limit != noLimit},
	} {
		if stage.present {
			stages = append(stages, stage.name)
		}
		if stage.present && stage.extra != "" && !slices.Contains(first.Extra, stage.extra) {
			first.Extra = append(first.Extra, stage.extra)
		}
	}
	out.line("%s  (rows=%.0f)", strings.Join(stages, ", "), b.expectedRows(env))
	if len(b.sources) == 0 {
		first.Extra = []string{"No tables used"}
		out.Tables = append(out.Tables, first)
	}
	joins := plan.extremes
	if joins == nil {
		joins = []*joinPlan{plan.join}
	}
	for _, join := range joins {
		out.join(env, join, &first)
	}
	out.depth++
	for _, q := range b.subqueries {
		if q.uses.constant() {
			out.line("Subquery, run once")
			out.beneath(env, "SUBQUERY", q.relation)
		} else {
			out.line("Subquery, run for each row")
			out.beneath(env, "DEPENDENT SUBQUERY", q.relation)
		}
	}
	out.depth--
}

// join describes the steps of a join. The next table starts from next, whose Extra it takes.
func (x *Explanation) join(env *value.Env, p *joinPlan, next *TableAccess) {
	x.depth++
	for _, s := range p.steps {
		if s.outer != nil {
			x.line("Outer join")
			x.join(env, s.outer, next)
			continue
		}
		table := *next
		next.Extra = nil
		if len(s.filters) > 0 || s.reader.hash != nil && len(s.reader.hash.filters) > 0 {
			table.Extra = slices.Insert(table.Extra, 0, "Using where")
		}
		x.table(s.reader, table)
		if derived := s.reader.source.derived; derived != nil {
			x.beneath(env, "DERIVED", derived)
		}
	}
	x.depth--
}

func (x *Explanation) table(r *reader, table TableAccess) {
	a := r.firstAccess()
	table.Table, table.Type, table.Key, table.Rows = r.source.alias, a.joinType(), a.indexNames(), math.Ceil(a.rows)
	table.PossibleKeys = r.possibleKeys()
	if r.wanted > 0 {
		table.Rows = min(table.Rows, float64(r.wanted))
	}
	text := "Table scan on " + table.Table
	switch {
	case a.union != nil:
		text = fmt.Sprintf("Index union on %s using %s", table.Table, table.Key)
	case a.narrows():
		text = fmt.Sprintf("Index lookup on %s using %s", table.Table, table.Key)
	case a.index != nil:
		text = fmt.Sprintf("Index scan on %s using %s", table.Table, table.Key)
	}
	if a.reverse {
		text += ", reverse"
		table.Extra = append(table.Extra, "Backward index scan")
	}
	switch {
	case r.startsHashed() && len(r.hash.keys) > 0:
		text += ", hashed"
		table.Extra = append(table.Extra, "Using join buffer (hash join)")
	case r.startsHashed():
		text += ", buffered"
		table.Extra = append(table.Extra, "Using join buffer")
	case r.hash != nil && r.hash.buckets != nil:
		text += ", then hashed"
	}
	text += fmt.Sprintf("  (rows=%.0f)", table.Rows)
	if x.analyzed {
		text += fmt.Sprintf(" (read=%d loops=%d)", r.rowsRead, r.runs)
	}
	x.line("%s", text)
	x.Tables = append(x.Tables, table)
}

func (r *reader) possibleKeys() string {
	if r.source.table == nil || r.restriction == nil {
		return ""
	}
	var names []string
	for _, x := range r.source.table.indexes {
		if !x.ignored && r.restriction.comparesWith(x.columns[:1], func(*restriction) bool { return true }) {
			names = append(names, x.Name)
		}
	}
	return strings.Join(names, ",")
}

// joinType returns MySQL's name for the kind of an access.
func (a access) joinType() string {
	switch {
	case a.union != nil:
		return "index_merge"
	case a.index == nil:
		return "ALL"
	case a.width == 0:
		return "index"
	}
	columns := a.index.columns[:a.width]
	switch {
	case slices.ContainsFunc(columns, func(c *column) bool { return a.restriction.narrowing(c) != toOneValue }):
		return "range"
	case !a.findsOneRow():
		return "ref"
	case a.restriction.comparesWith(columns, func(r *restriction) bool { return !r.uses.constant() }):
		return "eq_ref"
	}
	return "const"
}

func (a access) indexNames() string {
	var names []string
	for _, part := range append([]access{a}, a.union...) {
		if part.index != nil && !slices.Contains(names, part.index.Name) {
			names = append(names, part.index.Name)
		}
	}
	return strings.Join(names, ",")
}

func (o *setOperation) explain(env *value.Env, out *Explanation) {
	name := strings.ToUpper(string(o.operator))
	out.line("%s", name)
	out.beneath(env, out.role, o.left)
	out.beneath(env, name, o.right)
}

func (r *recursion) explain(env *value.Env, out *Explanation) {
	out.line("Recursion")
	out.beneath(env, out.role, r.anchor)
	for _, step := range r.steps {
		out.beneath(env, "UNION", step)
	}
}

// explain describes a shared table where it is first named.
func (t *commonTable) explain(env *value.Env, out *Explanation) {
	if slices.Contains(out.shared, t) {
		out.line("Shared rows of %s", t.name)
		return
	}
	out.shared = append(out.shared, t)
	t.relation.explain(env, out)
}

func (t *systemTable) explain(_ *value.Env, out *Explanation) {
	out.line("System table %s", t.table.Name())
}
func (t *valueTable) explain(_ *value.Env, out *Explanation) {
	out.line("%d rows of values", len(t.cells))
}
func (*latestRows) explain(_ *value.Env, out *Explanation) { out.line("Rows of the last iteration") }

func (*jsonTable) explain(_ *value.Env, out *Explanation) { out.line("Rows of a JSON document") }
