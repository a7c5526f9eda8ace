package ddl

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// field is a column of a query, or of a table in its FROM.
type field struct {
	// table is the name that qualifies it in a FROM. Name is empty for an expression with no alias.
	table, name string
	shape
}

// fieldFinder traces the columns of a query, which has been planned and so is valid, to those of
// tables and to expressions.
type fieldFinder struct {
	catalog  *catalog.Catalog
	database string
	// strict is set in strict mode, in which MySQL takes any function of text to be nullable.
	strict bool
	// common has the fields of the common tables that are in scope, by their names in lower case.
	common map[string][]field
}

// ofQuery returns what a query selects, or nil if not even the number of its columns is known.
func (f fieldFinder) ofQuery(query ast.SelectStatement) []field {
	switch q := query.(type) {
	case *ast.ParenSelect:
		return f.ofQuery(q.Select)
	case *ast.Select:
		return f.with(q.With).ofSelect(q)
	case *ast.SetOp:
		f = f.with(q.With)
		fields, right := f.ofQuery(q.Left), f.ofQuery(q.Right)
		if len(fields) != len(right) || !strings.HasPrefix(q.Type, "union") {
			return nil
		}
		for i := range fields {
			fields[i].shape = united(fields[i].shape, right[i].shape)
		}
		return fields
	}
	return nil
}

func (f fieldFinder) with(with *ast.With) fieldFinder {
	if with == nil {
		return f
	}
	outer := f.common
	f.common = map[string][]field{}
	maps.Copy(f.common, outer)
	for _, table := range with.Ctes {
		var fields []field
		if query, ok := table.Expr.(*ast.Subquery); ok && !with.Recursive {
			fields = f.ofDerived(query.Select, table.Columns)
		}
		f.common[strings.ToLower(table.As.String())] = fields
	}
	return f
}

func (f fieldFinder) ofSelect(q *ast.Select) (fields []field) {
	from, known := f.ofTables(q.From)
	if !known {
		return nil
	}
	_, rollup := tree.WithoutRollup(q.GroupBy)
	if rollup || len(q.GroupBy) == 0 && hasAggregate(q.SelectExprs) {
		from = from.optional()
	}
	for _, selected := range q.SelectExprs {
		switch e := selected.(type) {
		case *ast.StarExpr:
			fields = append(fields, from.under(e.TableName.Name.String())...)
		case *ast.AliasedExpr:
			one := field{name: e.As.String(), shape: inference{from, f}.of(e.Expr)}
			if name, ok := bare(e.Expr).(*ast.ColName); ok {
				one.name = cmp.Or(one.name, name.Name.String())
			}
			if rollup && !hasAggregate(e) {
				one.shape = one.rolledUp()
			}
			fields = append(fields, one)
		}
	}
	return fields
}

// hasAggregate reports whether a part of a query has an aggregate function outside its subqueries and windows.
func hasAggregate(part ast.SQLNode) (found bool) {
	tree.Inspect(part, func(n ast.SQLNode) bool {
		switch n := n.(type) {
		case *ast.GroupConcatExpr:
			found = true
		case *ast.FuncExpr:
			found = found || n.Over == nil && supported.Named(supported.Aggregates, n.Name.String()) != nil
		case *ast.Subquery:
			return false
		}
		return true
	})
	return found
}

// ofDerived returns the columns of a view, a derived table or a common table.
func (f fieldFinder) ofDerived(query ast.SelectStatement, names ast.Columns) []field {
	fields := f.ofQuery(query)
	for i := range fields {
		fields[i].shape = fields[i].derived(merges(query))
		if len(names) == len(fields) {
			fields[i].name = names[i].String()
		}
	}
	return fields
}

// merges reports whether MySQL would merge a derived table into the query that reads it.
func merges(query ast.SelectStatement) bool {
	q, ok := query.(*ast.Select)
	if !ok {
		return false
	}
	windowed := slices.ContainsFunc(tree.All[*ast.FuncExpr](q.SelectExprs), func(f *ast.FuncExpr) bool { return f.Over != nil })
	return len(q.From) > 0 && len(q.GroupBy) == 0 && q.Having == nil && q.Limit == nil && !q.QueryOpts.Distinct && !windowed && !hasAggregate(q.SelectExprs)
}

// fromFields is the columns of some tables of a FROM.
type fromFields struct {
	// qualified has all of them. In unqualified, each pair that USING joins is one.
	qualified, unqualified []field
}

func (s fromFields) beside(other fromFields) fromFields {
	return fromFields{slices.Concat(s.qualified, other.qualified), slices.Concat(s.unqualified, other.unqualified)}
}

// optional returns the same columns, able to be NULL.
func (s fromFields) optional() fromFields {
	s = s.beside(fromFields{})
	for _, fields := range [][]field{s.qualified, s.unqualified} {
		for i := range fields {
			fields[i].nullable = true
		}
	}
	return s
}

// under returns the columns of one table or, if its name is empty, of all.
func (s fromFields) under(table string) []field {
	if table == "" {
		return s.unqualified
	}
	return slices.DeleteFunc(slices.Clone(s.qualified), func(f field) bool { return !strings.EqualFold(f.table, table) })
}

func fieldNamed(fields []field, name string) int {
	return slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, name) })
}

func (f fieldFinder) ofTables(tables ast.TableExprs) (all fromFields, known bool) {
	for _, table := range tables {
		next, known := f.ofTable(table)
		if !known {
			return fromFields{}, false
		}
		all = all.beside(next)
	}
	return all, true
}

func (f fieldFinder) ofTable(table ast.TableExpr) (_ fromFields, known bool) {
	switch t := table.(type) {
	case *ast.ParenTableExpr:
		return f.ofTables(t.Exprs)
	case *ast.JoinTableExpr:
		return f.ofJoin(t)
	case *ast.AliasedTableExpr:
		var fields []field
		alias := t.As.String()
		switch e := t.Expr.(type) {
		case ast.TableName:
			if e.DbQualifier.IsEmpty() && strings.EqualFold(e.Name.String(), "dual") {
				return fromFields{}, true
			}
			fields, alias = f.ofNamed(e), cmp.Or(alias, e.Name.String())
		case *ast.Subquery:
			fields = f.ofDerived(e.Select, e.Columns)
		}
		for i := range fields {
			fields[i].table = alias
		}
		return fromFields{fields, fields}, fields != nil
	}
	return fromFields{}, false
}

func (f fieldFinder) ofJoin(j *ast.JoinTableExpr) (_ fromFields, known bool) {
	left, leftKnown := f.ofTable(j.LeftExpr)
	right, rightKnown := f.ofTable(j.RightExpr)
	kind := strings.ToLower(j.Join)
	if strings.Contains(kind, "left") {
		right = right.optional()
	}
	if strings.Contains(kind, "right") {
		left = left.optional()
	}
	joined, natural := left.beside(right), strings.HasPrefix(kind, "natural")
	if natural || len(j.Condition.Using) > 0 {
		if strings.Contains(kind, "right") {
			left, right = right, left
		}
		unshared := func(c field) bool {
			if natural {
				return fieldNamed(left.unqualified, c.name) < 0 || fieldNamed(right.unqualified, c.name) < 0
			}
			return j.Condition.Using.FindColumn(ast.NewColIdent(c.name)) < 0
		}
		shared := slices.DeleteFunc(slices.Clone(left.unqualified), unshared)
		rest := slices.DeleteFunc(slices.Concat(left.unqualified, right.unqualified), func(c field) bool { return !unshared(c) })
		joined.unqualified = append(shared, rest...)
	}
	return joined, leftKnown && rightKnown
}

func (f fieldFinder) ofNamed(name ast.TableName) (fields []field) {
	if common, ok := f.common[strings.ToLower(name.Name.String())]; ok && name.DbQualifier.IsEmpty() {
		return slices.Clone(common)
	}
	e := f.catalog.Find(catalog.NameOf(cmp.Or(name.DbQualifier.String(), f.database), name.Name.String()))
	if e.View != nil {
		spec, err := e.View.Parse()
		if err != nil {
			return nil
		}
		f.database, f.common = e.View.Database, nil
		return f.ofDerived(spec.ViewExpr, spec.Columns)
	}
	if e.Table == nil {
		return nil
	}
	for at := range e.Table.Columns {
		if c := &e.Table.Columns[at]; !c.System {
			fields = append(fields, field{name: c.Name, shape: shapeOfColumn(c, value.TypeOf(e.Table.Schema.Schema[at].Type))})
		}
	}
	return fields
}
