package query

import (
	"iter"
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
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
	// references is the sources that name the table in the step that is being bound.
	references []*source
}

// latestRows is what a step reads under the table's name.
type latestRows struct {
	columns []field
	added   [][]value.Value
}

func (l *latestRows) fields() []field                         { return l.columns }
func (l *latestRows) rows(*value.Env) iter.Seq[[]value.Value] { return slices.Values(l.added) }

// namedIn reports whether a query has a table with t's name.
func (t *commonTable) namedIn(query ast.SelectStatement) bool {
	return slices.ContainsFunc(tree.All[*ast.AliasedTableExpr](query), func(table *ast.AliasedTableExpr) bool {
		name, ok := table.Expr.(ast.TableName)
		return ok && t.find(name) == t
	})
}

func (b *binder) recursiveQuery(t *commonTable) (relation, error) {
	if !t.namedIn(t.tree) {
		return b.query(t.in, t.tree)
	}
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
	if r.anchor, err = b.query(t.in, anchor); err != nil {
		return nil, err
	}
	for _, f := range r.anchor.fields() {
		r.columns = append(r.columns, field{name: f.name, typ: b.unite("UNION", []value.Type{f.typ}), nullable: true})
	}
	r.latest.columns = r.columns

	t.recursion = r
	defer func() { t.recursion = nil }()
	in := t.in
	in.commonTables = t
	for _, step := range steps {
		if err := b.recursiveStep(in, t, step); err != nil {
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

func (b *binder) recursiveStep(in enclosing, t *commonTable, query ast.SelectStatement) error {
	r, mark := t.recursion, len(b.uses)
	r.references = nil
	bound, err := b.query(in, query)
	if err != nil {
		return err
	}
	switch step, _ := bound.(*block); {
	case len(r.references) != 1 || r.references[0].block != step:
		return sqlerr.RecursionReference.New(t.name)
	case step.grouped() || len(step.windows) > 0:
		return sqlerr.RecursionAggregates.New(t.name)
	case r.references[0].optional:
		return sqlerr.RecursionOuterJoin.New(t.name)
	case step.distinct || len(step.orderBy) > 0 || step.limit != noLimit:
		return supported.Refusal("DISTINCT, ORDER BY or LIMIT in the recursive part of a common table expression")
	case len(step.items) != len(r.columns):
		return sqlerr.DifferentWidths.New()
	}
	r.steps = append(r.steps, bound)
	// The latest rows are a parameter of the step, but not of the whole table.
	at := mark + slices.Index(b.uses[mark:], use{kind: useParameter})
	b.uses = slices.Delete(b.uses, at, at+1)
	return nil
}

func (b *binder) recursiveSource(t *commonTable, alias string) (*source, error) {
	changing := use{kind: useParameter}
	b.uses = append(b.uses, changing)
	src, err := derivedSource(&t.recursion.latest, alias, t.names, uses{changing})
	t.recursion.references = append(t.recursion.references, src)
	return src, err
}

func (r *recursion) fields() []field { return r.columns }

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
