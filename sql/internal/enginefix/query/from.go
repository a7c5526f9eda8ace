package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// maxSources is MySQL's limit on the tables of a FROM.
const maxSources = 61

// sourceSet has a bit for each of some tables of one FROM.
type sourceSet uint64

func (s sourceSet) within(other sourceSet) bool { return s&^other == 0 }

// source is a table of a FROM.
type source struct {
	block           *block
	bit             sourceSet
	alias, database string
	columns         []*column
	// One of table and derived is set.
	table   *storedTable
	derived relation
	// uses is what the rows of a derived table depend on.
	uses uses
	// optional is set if an outer join may put NULLs in the place of a row.
	optional bool

	reader reader
	row    sourceRow
}

func (s *source) visibleColumns() []*column {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c *column) bool { return c.declared != nil && c.declared.HiddenSystem })
}

// sourceRow is a row of a stored table or of a derived one. The zero sourceRow is all NULL.
type sourceRow struct {
	stored sql.Row
	values []value.Value
}

// column is a column of a source.
type column struct {
	field
	source *source
	at     int
	// declared is nil unless the source is a stored table.
	declared *sql.Column
	// generated, unless nil, is the expression of a virtual column.
	generated *expr
}

func (c *column) value(env *value.Env) value.Value {
	switch row := &c.source.row; {
	case row.stored != nil && c.declared.Virtual:
		return c.compute(env)
	case row.stored != nil:
		return value.FromEngine(c.typ, row.stored[c.at])
	case row.values != nil:
		return row.values[c.at]
	}
	return value.Null
}

func (c *column) String() string { return c.source.alias + "." + c.name }

func (b *binder) column(c *column) *expr {
	u := use{kind: useColumn, block: c.source.block, column: c}
	b.uses = append(b.uses, u)
	return &expr{typ: c.typ, eval: c.value, uses: uses{u}, nullable: c.nullable || c.source.optional, column: c}
}

// joined is a FROM or a part of one.
type joined struct {
	namespace
	group *joinGroup
}

// beside returns the names of two tables that are joined.
func (n namespace) beside(right namespace) namespace {
	return namespace{slices.Concat(n.sources, right.sources), slices.Concat(n.columns, right.columns)}
}

// from binds tables that commas separate. The scope has the tables that a lateral one can name.
func (b *binder) from(s scope, tables ast.TableExprs) (joined, error) {
	all := joined{group: &joinGroup{}}
	for _, table := range tables {
		next, err := b.tableExpression(s, table)
		if err != nil {
			return joined{}, err
		}
		all.namespace, s.namespace = all.beside(next.namespace), s.beside(next.namespace)
		all.group.absorb(next.group)
	}
	return all, nil
}

func (b *binder) tableExpression(s scope, table ast.TableExpr) (joined, error) {
	switch t := table.(type) {
	case *ast.ParenTableExpr:
		return b.from(s, t.Exprs)
	case *ast.JoinTableExpr:
		return b.join(s, t)
	case *ast.AliasedTableExpr:
		if name, ok := t.Expr.(ast.TableName); ok && name.DbQualifier.IsEmpty() && strings.EqualFold(name.Name.String(), "dual") {
			return joined{group: &joinGroup{}}, nil
		}
		src, err := b.source(s, t)
		if err != nil {
			return joined{}, err
		}
		alone, err := s.block.add(src)
		if err == nil && src.table != nil {
			err = b.bindGenerated(src)
		}
		return alone, err
	}
	return joined{}, supported.Refusal("a table function, such as JSON_TABLE,")
}

// add makes a source one of the block's.
func (b *block) add(src *source) (joined, error) {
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
	return joined{namespace{[]*source{src}, src.visibleColumns()}, &joinGroup{members: []*member{only}}}, nil
}

func (b *binder) source(s scope, t *ast.AliasedTableExpr) (*source, error) {
	if t.AsOf != nil || len(t.Partitions) > 0 {
		return nil, supported.Refusal("AS OF or PARTITION after a table's name")
	}
	in := s.enclosing
	if t.Lateral {
		in = s.around()
	}
	var (
		mark    = len(b.uses)
		derived relation
		names   ast.Columns
		err     error
	)
	switch e := t.Expr.(type) {
	case ast.TableName:
		return b.namedSource(s, e, cmp.Or(t.As.String(), strings.TrimSuffix(e.Name.String(), rows.TargetSuffix)), t.Hints)
	case *ast.Subquery:
		names = e.Columns
		derived, err = b.query(in, e.Select)
	case *ast.ValuesStatement:
		names = e.Columns
		derived, err = b.values(in, e.Rows)
	default:
		return nil, supported.Refusal("this kind of table")
	}
	if err != nil {
		return nil, err
	}
	if _, query := t.Expr.(*ast.Subquery); query && t.As.IsEmpty() {
		return nil, sqlerr.DerivedAlias.New()
	}
	return derivedSource(derived, t.As.String(), names, b.since(mark))
}

func (b *binder) join(s scope, j *ast.JoinTableExpr) (joined, error) {
	kind := strings.ToLower(j.Join)
	outer, swapped := strings.Contains(kind, "left") || strings.Contains(kind, "right"), strings.Contains(kind, "right")
	if strings.Contains(kind, "full") {
		return joined{}, supported.Refusal("FULL JOIN")
	}
	left, err := b.tableExpression(s, j.LeftExpr)
	if err != nil {
		return joined{}, err
	}
	lateral := s
	if !swapped {
		lateral.namespace = s.beside(left.namespace)
	}
	right, err := b.tableExpression(lateral, j.RightExpr)
	if err != nil {
		return joined{}, err
	}
	s.namespace = left.beside(right.namespace)
	if swapped {
		left, right = right, left
	}
	var conditions []*condition
	switch {
	case strings.HasPrefix(kind, "natural"):
		s.columns, conditions, err = b.using(s, left.namespace, right.namespace, commonNames(left.columns, right.columns))
	case len(j.Condition.Using) > 0:
		s.columns, conditions, err = b.using(s, left.namespace, right.namespace, j.Condition.Using)
	case j.Condition.On != nil:
		conditions, err = b.conditions(s.in(onClause), j.Condition.On)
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

// using returns the columns and the conditions of a join on columns that have the same names.
// The first table is the one whose rows an outer join keeps.
func (b *binder) using(s scope, first, second namespace, names ast.Columns) (columns []*column, conditions []*condition, _ error) {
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
			shared[c], sides[i] = true, b.column(c).tree()
		}
		equal, err := b.conditions(s.in(onClause), &ast.ComparisonExpr{Operator: ast.EqualStr, Left: sides[0], Right: sides[1]})
		if err != nil {
			return nil, nil, err
		}
		conditions = append(conditions, equal...)
	}
	columns = slices.DeleteFunc(slices.Clone(first.columns), func(c *column) bool { return !shared[c] })
	others := slices.DeleteFunc(slices.Concat(first.columns, second.columns), func(c *column) bool { return shared[c] })
	return append(columns, others...), conditions, nil
}
