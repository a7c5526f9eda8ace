package query

import (
	"cmp"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// joined is a FROM or a part of one.
type joined struct {
	namespace
	group *joinGroup
}

// fromBinder binds a FROM, and adds its tables to the scope's block. The scope's namespace
// has the tables to the left, which a lateral table can name.
type fromBinder struct{ scope scope }

// after returns the binder for what is to the right of some tables.
func (f fromBinder) after(left namespace) fromBinder {
	f.scope.namespace = f.scope.beside(left)
	return f
}

// list binds tables that commas separate.
func (f fromBinder) list(tables ast.TableExprs) (joined, error) {
	all := joined{group: &joinGroup{}}
	for _, table := range tables {
		next, err := f.after(all.namespace).table(table)
		if err != nil {
			return joined{}, err
		}
		all.namespace = all.beside(next.namespace)
		all.group.absorb(next.group)
	}
	return all, nil
}

func (f fromBinder) table(table ast.TableExpr) (joined, error) {
	switch t := table.(type) {
	case *ast.ParenTableExpr:
		return f.list(t.Exprs)
	case *ast.JoinTableExpr:
		return f.join(t)
	case *ast.AliasedTableExpr:
		if name, ok := t.Expr.(ast.TableName); ok && name.DbQualifier.IsEmpty() && strings.EqualFold(name.Name.String(), "dual") {
			return joined{group: &joinGroup{}}, nil
		}
		src, err := f.source(t)
		if err != nil {
			return joined{}, err
		}
		return f.add(src)
	case *ast.JSONTableExpr:
		src, err := jsonTableSource(f.scope.around(), t)
		if err != nil {
			return joined{}, err
		}
		return f.add(src)
	}
	return joined{}, supported.Refusal("a table function other than JSON_TABLE")
}

// add makes a source one of the block's.
func (f fromBinder) add(src *source) (joined, error) {
	b := f.scope.block
	if len(b.sources) == maxSources {
		return joined{}, sqlerr.TooManyTables.New(maxSources)
	}
	for _, other := range b.sources {
		if strings.EqualFold(other.alias, src.alias) && strings.EqualFold(other.database, src.database) {
			return joined{}, sqlerr.DuplicateAlias.New(src.alias)
		}
	}
	src.block, src.bit = b, 1<<len(b.sources)
	b.sources = append(b.sources, src)
	only := &member{source: src, sources: src.bit, needs: src.uses.sources(b)}
	alone := joined{namespace{[]*source{src}, src.visibleColumns()}, &joinGroup{members: []*member{only}}}
	if src.table == nil {
		return alone, nil
	}
	return alone, bindGenerated(f.scope.ctx, src)
}

func (f fromBinder) source(t *ast.AliasedTableExpr) (*source, error) {
	if t.AsOf != nil || len(t.Partitions) > 0 {
		return nil, supported.Refusal("AS OF or PARTITION after a table's name")
	}
	in := f.scope.enclosing
	if t.Lateral {
		in = f.scope.around()
	}
	switch e := t.Expr.(type) {
	case ast.TableName:
		return namedSource(in, e, cmp.Or(t.As.String(), strings.TrimSuffix(e.Name.String(), rows.TargetSuffix)), t.Hints)
	case *ast.Subquery:
		derived, err := bindQuery(in, e.Select)
		if err != nil {
			return nil, err
		}
		if t.As.IsEmpty() {
			return nil, sqlerr.DerivedAlias.New()
		}
		return derivedSource(derived, t.As.String(), e.Columns)
	case *ast.ValuesStatement:
		values, err := bindValues(in, e.Rows)
		if err != nil {
			return nil, err
		}
		return derivedSource(values, t.As.String(), e.Columns)
	}
	return nil, supported.Refusal("this kind of table")
}

func (f fromBinder) join(j *ast.JoinTableExpr) (joined, error) {
	kind := strings.ToLower(j.Join)
	outer, swapped := strings.Contains(kind, "left") || strings.Contains(kind, "right"), strings.Contains(kind, "right")
	if strings.Contains(kind, "full") {
		return joined{}, supported.Refusal("FULL JOIN")
	}
	left, err := f.table(j.LeftExpr)
	if err != nil {
		return joined{}, err
	}
	lateral := f
	if !swapped {
		lateral = f.after(left.namespace)
	}
	right, err := lateral.table(j.RightExpr)
	if err != nil {
		return joined{}, err
	}
	s := f.scope
	s.namespace = left.beside(right.namespace)
	if swapped {
		left, right = right, left
	}
	var conditions []*condition
	switch {
	case strings.HasPrefix(kind, "natural"):
		s.columns, conditions, err = joinUsing(s, left.namespace, right.namespace, commonNames(left.columns, right.columns))
	case len(j.Condition.Using) > 0:
		s.columns, conditions, err = joinUsing(s, left.namespace, right.namespace, j.Condition.Using)
	case j.Condition.On != nil:
		conditions, err = bindConditions(s.in(onClause), j.Condition.On)
	}
	if err != nil {
		return joined{}, err
	}
	right.group.conditions = append(right.group.conditions, conditions...)
	if outer {
		for _, src := range right.sources {
			src.optional = true
		}
		left.group.members = append(left.group.members, outerMember(right.group))
	} else {
		left.group.absorb(right.group)
	}
	return joined{s.namespace, left.group}, nil
}

func commonNames(left, right []*column) (names ast.Columns) {
	for _, c := range left {
		if slices.ContainsFunc(right, func(other *column) bool { return strings.EqualFold(c.name, other.name) }) {
			names = append(names, ast.NewColIdent(c.name))
		}
	}
	return names
}

// joinUsing returns the columns and the conditions of a join on columns that have the same names.
// The first table is the one whose rows an outer join keeps.
func joinUsing(s scope, first, second namespace, names ast.Columns) (columns []*column, conditions []*condition, _ error) {
	shared := map[*column]bool{}
	for _, name := range names {
		var sides [2]ast.Expr
		for i, n := range []namespace{first, second} {
			c, err := n.find(&ast.ColName{Name: name}, fromClause)
			if err != nil {
				return nil, nil, err
			}
			if c == nil {
				return nil, nil, sqlerr.UnknownColumn.New(name.String(), fromClause)
			}
			shared[c], sides[i] = true, s.reference(c).tree()
		}
		equal, err := bindConditions(s.in(onClause), &ast.ComparisonExpr{Operator: ast.EqualStr, Left: sides[0], Right: sides[1]})
		if err != nil {
			return nil, nil, err
		}
		conditions = append(conditions, equal...)
	}
	columns = slices.DeleteFunc(slices.Clone(first.columns), func(c *column) bool { return !shared[c] })
	others := slices.DeleteFunc(slices.Concat(first.columns, second.columns), func(c *column) bool { return shared[c] })
	return append(columns, others...), conditions, nil
}
