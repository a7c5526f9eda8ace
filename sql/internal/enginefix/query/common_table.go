package query

import (
	"iter"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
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
	recursion *recursion

	relation   relation
	uses       uses
	references int
	// saved has the rows once they are complete, unless they can change.
	saved    [][]value.Value
	complete bool
	buffer   buffer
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
		in.commonTables = &commonTable{name: name, names: cte.Columns, tree: cte.Expr.(*ast.Subquery).Select, in: in, recursive: with.Recursive}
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

func (b *binder) commonSource(t *commonTable, alias string) (*source, error) {
	if t.recursion != nil {
		return b.recursiveSource(t, alias)
	}
	if t.relation == nil {
		mark := len(b.uses)
		r, err := b.commonQuery(t)
		if err != nil {
			return nil, err
		}
		// RAND is evaluated once for each row, however often the table is read.
		t.relation, t.uses = r, slices.DeleteFunc(b.since(mark), func(u use) bool { return u.kind == useVolatile })
		b.uses = b.uses[:mark]
	}
	t.references++
	b.uses = append(b.uses, t.uses...)
	return derivedSource(t, alias, t.names, t.uses)
}

func (b *binder) commonQuery(t *commonTable) (relation, error) {
	if t.recursive {
		return b.recursiveQuery(t)
	}
	return b.query(t.in, t.tree)
}

func (t *commonTable) fields() []field { return t.relation.fields() }

// rows completes a shared table before it yields a row, because a relation cannot have two
// runs under way.
func (t *commonTable) rows(env *value.Env) iter.Seq[[]value.Value] {
	if t.references == 1 {
		return t.relation.rows(env)
	}
	if !t.complete {
		t.saved = t.buffer.collect(env, t.relation.rows(env))
		t.complete = len(t.uses) == 0 && env.Err() == nil
	}
	return slices.Values(t.saved)
}
