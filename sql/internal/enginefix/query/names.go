package query

import (
	"cmp"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// clause is a part of a query, by the name that errors give it.
type clause string

const (
	fromClause   clause = "from clause"
	onClause     clause = "on clause"
	whereClause  clause = "where clause"
	selectClause clause = "field list"
	groupClause  clause = "group statement"
	havingClause clause = "having clause"
	windowClause clause = "window order by"
	orderClause  clause = "order clause"
	// valueClause is for VALUES, and for the expression of a virtual column.
	valueClause clause = "value list"
)

// afterGrouping reports whether the clause is evaluated for groups, and so may have aggregates.
func (c clause) afterGrouping() bool {
	return c == selectClause || c == havingClause || c == windowClause || c == orderClause
}

// namespace is the names that a FROM, or a part of one, makes visible.
type namespace struct {
	sources []*source
	// columns is what * stands for. A column of USING is there once.
	columns []*column
}

// scope is a place in a query, and resolves the names that stand there.
type scope struct {
	enclosing
	namespace
	block  *block
	clause clause
	// inAggregate and inWindow are set within the arguments of such a function.
	inAggregate, inWindow bool
}

func (s scope) in(c clause) scope {
	s.clause = c
	return s
}

// around returns what encloses a query that stands at s.
func (s scope) around() enclosing {
	in := s.enclosing
	in.outer = &s
	return in
}

// find returns the column that has a name, or nil.
func (n namespace) find(name *ast.ColName, where clause) (found *column, _ error) {
	candidates := n.columns
	if !name.Qualifier.IsEmpty() {
		candidates = nil
		for _, s := range n.sources {
			if s.answersTo(name.Qualifier) {
				candidates = append(slices.Clip(candidates), s.columns...)
			}
		}
	}
	for _, c := range candidates {
		if !strings.EqualFold(c.name, name.Name.String()) {
			continue
		}
		if found != nil {
			return nil, sqlerr.AmbiguousColumn.New(spell(name), where)
		}
		found = c
	}
	return found, nil
}

func (s *source) answersTo(name ast.TableName) bool {
	return strings.EqualFold(s.alias, name.Name.String()) && (name.DbQualifier.IsEmpty() || strings.EqualFold(s.database, name.DbQualifier.String()))
}

func (c *column) answersTo(name *ast.ColName) bool {
	return strings.EqualFold(c.name, name.Name.String()) && (name.Qualifier.IsEmpty() || c.source.answersTo(name.Qualifier))
}

func spell(name *ast.ColName) string {
	parts := []string{name.Qualifier.DbQualifier.String(), name.Qualifier.Name.String(), name.Name.String()}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
}

// beside returns the names of two tables that are joined.
func (n namespace) beside(right namespace) namespace {
	return namespace{slices.Concat(n.sources, right.sources), slices.Concat(n.columns, right.columns)}
}

// star returns the columns of one table or, if the name is empty, of all.
func (n namespace) star(table ast.TableName) ([]*column, error) {
	if table.IsEmpty() {
		if len(n.sources) == 0 {
			return nil, sqlerr.NoTablesUsed.New()
		}
		return n.columns, nil
	}
	at := slices.IndexFunc(n.sources, func(s *source) bool { return s.answersTo(table) })
	if at < 0 {
		return nil, sqlerr.UnknownTable.New(table.Name.String())
	}
	return n.sources[at].visibleColumns(), nil
}

// resolve binds a name in an expression. It looks in each query from the innermost outwards.
func (s scope) resolve(name *ast.ColName) (*expr, error) {
	if e, err := s.resolveOwn(name); e != nil || err != nil {
		return e, err
	}
	for outer := s.outer; outer != nil; outer = outer.outer {
		if e, err := outer.resolveForSubquery(name); e != nil || err != nil {
			return e, err
		}
	}
	return nil, sqlerr.UnknownColumn.New(spell(name), s.clause)
}

// reference returns the expression that reads a column of the scope's block.
func (s scope) reference(c *column) *expr {
	e := &expr{
		typ: c.typ, eval: c.value, nullable: c.nullable || c.source.optional, column: c,
		uses: uses{{kind: useColumn, block: c.source.block, column: c}},
	}
	if !s.seesRollup() {
		return e
	}
	return cmp.Or(s.block.grouping.rolledUp(s.block, e), e)
}

// seesRollup reports whether the keys of GROUP BY are NULL here in the rows that WITH ROLLUP adds.
func (s scope) seesRollup() bool {
	return s.block.grouping.rollup && s.clause.afterGrouping() && !s.inAggregate
}

// resolveOwn binds a name that stands in the scope's own query, or returns nil.
func (s scope) resolveOwn(name *ast.ColName) (*expr, error) {
	if s.clause == havingClause && !s.inAggregate {
		return s.resolveInHaving(name)
	}
	switch c, err := s.find(name, s.clause); {
	case err != nil:
		return nil, err
	case c != nil:
		return s.reference(c), nil
	case s.clause == groupClause, s.clause == havingClause, s.clause == orderClause:
		return s.resolveSelected(name)
	}
	return nil, nil
}

// resolveInHaving looks among the columns of GROUP BY, and then among what is selected.
func (s scope) resolveInHaving(name *ast.ColName) (*expr, error) {
	var found *column
	for _, key := range s.block.grouping.keys {
		if key.column == nil || !key.column.answersTo(name) {
			continue
		}
		if found != nil && found != key.column {
			return nil, sqlerr.AmbiguousColumn.New(spell(name), s.clause)
		}
		found = key.column
	}
	if found != nil {
		return s.reference(found), nil
	}
	return s.resolveSelected(name)
}

// resolveForSubquery binds a name that stands in a subquery at s, or returns nil.
func (s scope) resolveForSubquery(name *ast.ColName) (*expr, error) {
	switch c, err := s.find(name, s.clause); {
	case err != nil:
		return nil, err
	case c != nil:
		return s.reference(c), nil
	case !s.clause.afterGrouping() && s.clause != groupClause:
		return nil, nil
	}
	e, err := s.resolveSelected(name)
	if e == nil && err == nil {
		return nil, checkNotAhead(s.block.unbound, name)
	}
	if e != nil && s.clause != havingClause && e.uses.has(useAggregate, s.block) {
		return nil, sqlerr.IllegalReference.New(spell(name), "reference to group function")
	}
	return e, err
}

// resolveSelected binds a name as that of something selected, or returns nil.
func (s scope) resolveSelected(name *ast.ColName) (*expr, error) {
	at, err := s.block.items.named(name, s.clause)
	if at < 0 {
		return nil, err
	}
	e := *s.block.items[at].expr
	switch {
	case e.uses.has(useWindow, s.block) && (s.clause != orderClause || s.inAggregate || s.inWindow):
		return nil, sqlerr.WindowAlias.New(spell(name))
	case e.uses.has(useAggregate, s.block) && (s.clause == groupClause || s.inAggregate):
		return nil, sqlerr.IllegalReference.New(spell(name), "reference to group function")
	case s.block.assigns && e.uses.volatile():
		return nil, supported.Refusal("naming a column that depends on := in another clause")
	}
	e.uses = e.uses.grouped(s.block)
	if s.clause == havingClause && e.scalar != nil && e.typ.Kind == value.KindDecimal && !e.uses.has(useAggregate, s.block) {
		e.eval = s.block.asStored(s.block.items[at].expr)
	}
	return &e, nil
}
