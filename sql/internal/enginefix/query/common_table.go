package query

import (
	"iter"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// commonTable is a common table expression. It is bound when it is first named, and all
// that name it share its rows.
type commonTable struct {
	name  string
	names ast.Columns
	tree  ast.SelectStatement
	// in is what the query can name, other than the table itself.
	in        enclosing
	recursive bool

	// recursion is set while a recursive table is being bound.
	recursion *recursionBinder

	relation   relation
	uses       uses
	references int
	saved      savedRows
}

// with adds the tables of a WITH, which may be nil.
func (in enclosing) with(with *ast.With) (enclosing, error) {
	if with == nil {
		return in, nil
	}
	for i, cte := range with.Ctes {
		name := cte.As.String()
		if slices.ContainsFunc(with.Ctes[:i], func(earlier *ast.CommonTableExpr) bool { return strings.EqualFold(earlier.As.String(), name) }) {
			return in, sqlerr.DuplicateAlias.New(name)
		}
		within := in
		within.nested = true
		in.commonTables = &commonTable{name: name, names: cte.Columns, tree: cte.Expr.(*ast.Subquery).Select, in: within, recursive: with.Recursive}
	}
	return in, nil
}

// find returns the innermost table that has a name, from t outwards, or nil.
func (t *commonTable) find(name ast.TableName) *commonTable {
	for ; t != nil && name.DbQualifier.IsEmpty(); t = t.in.commonTables {
		if strings.EqualFold(t.name, name.Name.String()) {
			return t
		}
	}
	return nil
}

// source returns the table as one of a FROM.
func (t *commonTable) source(alias string) (*source, error) {
	if t.recursion != nil {
		return t.recursion.source(alias)
	}
	if t.relation == nil {
		r, err := t.bind()
		if err != nil {
			return nil, err
		}
		// RAND is evaluated once for each row, however often the table is read.
		t.relation, t.uses = r, r.outerUses().withoutKind(useVolatile)
		t.in.stateful = append(t.in.stateful, &t.saved)
	}
	t.references++
	if t.references > 1 && hasOperand(t.tree, isIntersectOrExcept) { // MySQL gives all but one of them the rows that it should drop.
		return nil, supported.Refusal("naming twice a common table expression that is an INTERSECT or an EXCEPT")
	}
	return derivedSource(t, alias, t.names)
}

func (t *commonTable) bind() (relation, error) {
	if t.recursive && t.namedIn(t.tree) {
		return bindRecursion(t)
	}
	return bindQuery(t.in, t.tree)
}

// namedIn reports whether a query has a table with t's name.
func (t *commonTable) namedIn(query ast.SelectStatement) bool {
	return slices.ContainsFunc(tree.All[*ast.AliasedTableExpr](query), func(table *ast.AliasedTableExpr) bool {
		name, ok := table.Expr.(ast.TableName)
		return ok && t.find(name) == t
	})
}

func (t *commonTable) fields() []field                     { return t.relation.fields() }
func (t *commonTable) outerUses() uses                     { return t.uses }
func (t *commonTable) expectedRows(env *value.Env) float64 { return t.relation.expectedRows(env) }

// rows completes a shared table before it yields a row, because a relation cannot have two
// runs under way.
func (t *commonTable) rows(env *value.Env) iter.Seq[[]value.Value] {
	if t.references == 1 {
		return t.relation.rows(env)
	}
	return slices.Values(t.saved.get(env, t.uses, func() iter.Seq[[]value.Value] { return t.relation.rows(env) }))
}
