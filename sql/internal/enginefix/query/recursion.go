package query

import (
	"iter"
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// recursion is a recursive common table expression. Its anchor gives the first rows and the
// types. Each iteration runs the steps on the rows that the one before it added.
type recursion struct {
	anchor   relation
	steps    []relation
	columns  []field
	distinct bool
	limit    limit
	latest   latestRows
}

// latestRows is what a step reads under the table's name.
type latestRows struct {
	columns []field
	added   [][]value.Value
}

func (l *latestRows) fields() []field                         { return l.columns }
func (l *latestRows) reset()                                  { l.added = nil }
func (*latestRows) outerUses() uses                           { return uses{{kind: useIteration}} }
func (*latestRows) expectedRows(*value.Env) float64           { return assumedMatches }
func (l *latestRows) rows(*value.Env) iter.Seq[[]value.Value] { return slices.Values(l.added) }

// recursionBinder binds the steps of a recursion, in which the table's name stands for its latest rows.
type recursionBinder struct {
	table  *commonTable
	result *recursion
	// references is the sources that name the table in the step that is being bound.
	references []*source
}

// bindRecursion binds a common table expression that names itself.
func bindRecursion(t *commonTable) (relation, error) {
	union, ok := unwrap(t.tree).(*ast.SetOp)
	if !ok {
		return nil, sqlerr.RecursionNeedsUnion.New(t.name)
	}
	if union.With != nil || len(union.OrderBy) > 0 {
		return nil, supported.Refusal("WITH or ORDER BY in a recursive common table expression")
	}
	r := &recursion{}
	anchor, steps, err := r.split(t, union)
	if err != nil {
		return nil, err
	}
	if r.limit, err = limitOf(union.Limit); err != nil {
		return nil, err
	}
	if r.anchor, err = bindQuery(t.in, anchor); err != nil {
		return nil, err
	}
	for _, f := range r.anchor.fields() {
		r.columns = append(r.columns, field{name: f.name, typ: unite(t.in.env, "UNION", []value.Type{f.typ}), nullable: true})
	}
	r.latest.columns = r.columns

	t.recursion = &recursionBinder{table: t, result: r}
	t.in.stateful = append(t.in.stateful, &r.latest)
	defer func() { t.recursion = nil }()
	in := t.in
	in.commonTables = t
	for _, step := range steps {
		if err := t.recursion.step(in, step); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// split returns the operands of a UNION that do not name the table, and then those that do.
func (r *recursion) split(t *commonTable, union *ast.SetOp) (anchor ast.SelectStatement, steps []ast.SelectStatement, _ error) {
	for anchor = union; t.namedIn(anchor); {
		operation, ok := anchor.(*ast.SetOp)
		if !ok || !t.namedIn(operation.Right) {
			return nil, nil, sqlerr.RecursionNeedsAnchor.New(t.name)
		}
		operator, all := operatorOf(operation)
		if operator != unionOperator || len(steps) > 0 && all == r.distinct {
			return nil, nil, supported.Refusal("a recursive common table expression with operators other than one kind of UNION")
		}
		anchor, steps, r.distinct = operation.Left, slices.Insert(steps, 0, operation.Right), !all
	}
	return anchor, steps, nil
}

func (b *recursionBinder) step(in enclosing, query ast.SelectStatement) error {
	t, r := b.table, b.result
	b.references = nil
	bound, err := bindQuery(in, query)
	if err != nil {
		return err
	}
	switch step, _ := bound.(*block); {
	case len(b.references) != 1 || b.references[0].block != step:
		return sqlerr.RecursionReference.New(t.name)
	case step.grouping.present() || step.windows.present():
		return sqlerr.RecursionAggregates.New(t.name)
	case b.references[0].optional:
		return sqlerr.RecursionOuterJoin.New(t.name)
	case step.distinct || len(step.orderBy) > 0 || step.limit != noLimit:
		return supported.Refusal("DISTINCT, ORDER BY or LIMIT in the recursive part of a common table expression")
	case len(step.items) != len(r.columns):
		return sqlerr.DifferentWidths.New()
	}
	r.steps = append(r.steps, bound)
	return nil
}

func (b *recursionBinder) source(alias string) (*source, error) {
	src, err := derivedSource(&b.result.latest, alias, b.table.names)
	b.references = append(b.references, src)
	return src, err
}

func (r *recursion) fields() []field { return r.columns }

func (r *recursion) outerUses() uses {
	all := r.anchor.outerUses()
	for _, step := range r.steps {
		all = slices.Concat(all, step.outerUses())
	}
	return all.withoutKind(useIteration)
}

func (r *recursion) expectedRows(env *value.Env) float64 {
	const assumedIterations = 10
	return assumedIterations * r.anchor.expectedRows(env)
}

func (r *recursion) rows(env *value.Env) iter.Seq[[]value.Value] {
	return r.limit.apply(func(yield func([]value.Value) bool) {
		maxDepth := settings.Number(env.Context().Session, "cte_max_recursion_depth")
		var distinct, latest buffer
		defer distinct.Release()
		defer latest.Release()
		seen, parts := rowCounts{buffer: &distinct}, []relation{r.anchor}
		for depth := uint64(0); depth == 0 || len(r.latest.added) > 0; depth++ {
			if depth > maxDepth {
				env.Fail(sqlerr.RecursionTooDeep.New(depth))
				return
			}
			var added [][]value.Value
			latest.Release()
			for _, part := range parts {
				for row := range part.rows(env) {
					row = r.store(env, row, len(added)+1)
					if r.distinct && seen.add(env, row) > 1 {
						continue
					}
					latest.charge(env, rowBytes(row))
					if stopped(env) || !yield(row) {
						return
					}
					added = append(added, row)
				}
			}
			r.latest.added, parts = added, r.steps
		}
	})
}

// store converts a row to the anchor's types. As in a write, a value must fit in strict mode.
func (r *recursion) store(env *value.Env, row []value.Value, number int) []value.Value {
	storing := env
	if settings.ModeOf(env.Context().Session).Strict() {
		storing = env.Trial()
	}
	stored := make([]value.Value, len(row))
	for i, v := range row {
		if f := r.columns[i]; !v.IsNull() {
			stored[i] = value.Column{Name: f.name, Type: value.TypeOf(f.typ.SQL())}.Assign(storing, v, number)
		}
	}
	env.Fail(storing.Err())
	return stored
}
