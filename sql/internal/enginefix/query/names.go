package query

import (
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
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

// scope is a place in a query.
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

// name binds a name in an expression. It looks in each query from the innermost outwards.
func (b *binder) name(s scope, name *ast.ColName) (*expr, error) {
	if e, err := b.ownName(s, name); e != nil || err != nil {
		return e, err
	}
	for outer := s.outer; outer != nil; outer = outer.outer {
		if e, err := b.outerName(*outer, name); e != nil || err != nil {
			return e, err
		}
	}
	return nil, sqlerr.UnknownColumn.New(spell(name), s.clause)
}

func (b *binder) ownName(s scope, name *ast.ColName) (*expr, error) {
	if s.clause == havingClause && !s.inAggregate {
		return b.havingName(s, name)
	}
	switch c, err := s.find(name, s.clause); {
	case err != nil:
		return nil, err
	case c != nil:
		return b.column(c), nil
	case s.clause == groupClause, s.clause == havingClause, s.clause == orderClause:
		return b.selectedName(s, name)
	}
	return nil, nil
}

// havingName looks among the columns of GROUP BY, and then among what is selected.
func (b *binder) havingName(s scope, name *ast.ColName) (*expr, error) {
	var found *column
	for _, key := range s.block.groupBy {
		if key.column == nil || !key.column.answersTo(name) {
			continue
		}
		if found != nil && found != key.column {
			return nil, sqlerr.AmbiguousColumn.New(spell(name), s.clause)
		}
		found = key.column
	}
	if found != nil {
		return b.column(found), nil
	}
	return b.selectedName(s, name)
}

func (b *binder) outerName(s scope, name *ast.ColName) (*expr, error) {
	switch c, err := s.find(name, s.clause); {
	case err != nil:
		return nil, err
	case c != nil:
		return b.column(c), nil
	case !s.clause.afterGrouping() && s.clause != groupClause:
		return nil, nil
	}
	e, err := b.selectedName(s, name)
	if e != nil && s.clause != havingClause && e.uses.has(useAggregate, s.block) {
		return nil, sqlerr.IllegalReference.New(spell(name), "reference to group function")
	}
	return e, err
}

// selectedName binds a name as that of something selected, or returns nil.
func (b *binder) selectedName(s scope, name *ast.ColName) (*expr, error) {
	at, err := s.block.itemNamed(name, s.clause)
	if at < 0 {
		return nil, err
	}
	e := s.block.items[at].expr
	switch {
	case e.uses.has(useWindow, s.block) && (s.clause != orderClause || s.inAggregate || s.inWindow):
		return nil, sqlerr.WindowAlias.New(spell(name))
	case e.uses.has(useAggregate, s.block) && (s.clause == groupClause || s.inAggregate):
		return nil, sqlerr.IllegalReference.New(spell(name), "reference to group function")
	}
	for _, u := range e.uses {
		u.grouped = u.grouped || u.block == s.block
		b.uses = append(b.uses, u)
	}
	return e, nil
}

// itemNamed returns the position of what is selected under a name, or -1. A column is
// found by its own name too, if nothing is selected as that.
func (b *block) itemNamed(name *ast.ColName, where clause) (found int, _ error) {
	found, renamed := -1, -1
	for at, item := range b.items {
		c := item.expr.column
		named := name.Qualifier.IsEmpty() && strings.EqualFold(item.name, name.Name.String())
		switch {
		case named && c == nil:
			return at, nil
		case named && found >= 0 && b.items[found].expr.column != c:
			return -1, sqlerr.AmbiguousColumn.New(spell(name), where)
		case named:
			found = at
		case c != nil && c.answersTo(name):
			renamed = at
		}
	}
	if found < 0 {
		return renamed, nil
	}
	return found, nil
}
