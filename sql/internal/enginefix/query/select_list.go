package query

import (
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// item is something that a query selects.
type item struct {
	name string
	expr *expr
}

// selectList is what a query selects.
type selectList []item

func (l selectList) expressions() []*expr {
	all := make([]*expr, len(l))
	for i, item := range l {
		all[i] = item.expr
	}
	return all
}

// named returns the position of what is selected under a name, or -1. A column is
// found by its own name too, if nothing is selected as that.
func (l selectList) named(name *ast.ColName, where clause) (found int, _ error) {
	found, renamed := -1, -1
	for at, item := range l {
		c := item.expr.column
		named := name.Qualifier.IsEmpty() && strings.EqualFold(item.name, name.Name.String())
		switch {
		case named && c == nil:
			return at, nil
		case named && found >= 0 && l[found].expr.column != c:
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

// bindSelectList appends to the items of the scope's block. A subquery can name the earlier ones.
func bindSelectList(s scope, list ast.SelectExprs) error {
	defer func() { s.block.unbound = nil }()
	for at, selected := range list {
		s.block.unbound = list[at:]
		switch e := selected.(type) {
		case *ast.StarExpr:
			columns, err := s.star(e.TableName)
			if err != nil {
				return err
			}
			for _, c := range columns {
				s.block.items = append(s.block.items, item{c.name, s.reference(c)})
			}
		case *ast.AliasedExpr:
			bound, err := bindExpr(s, e.Expr)
			if err == nil && s.destination == toReader {
				bound, err = bound.derived(s.ctx, scalar.DefaultType(s.ctx, bound.scalar))
			}
			if err != nil {
				return err
			}
			name := itemName(s.text, e)
			if c := bound.column; c != nil && e.As.IsEmpty() && c.source.isSystem() && len(s.views) == 0 { // It is in upper case, however it is written.
				name = c.name
			}
			s.block.items = append(s.block.items, item{name, bound})
		default:
			return supported.Refusal("selecting " + ast.String(selected))
		}
	}
	return nil
}

// checkNotAhead fails if a subquery names an item that has not been bound yet, or a column that such
// an item is. MySQL then looks no further out.
func checkNotAhead(unbound ast.SelectExprs, name *ast.ColName) error {
	named := func(selected ast.SelectExpr) bool {
		item, ok := selected.(*ast.AliasedExpr)
		if !ok {
			return false
		}
		column, isColumn := bare(item.Expr).(*ast.ColName)
		sameColumn := isColumn && column.Name.Equal(name.Name)
		if name.Qualifier.IsEmpty() {
			return sameColumn || item.As.Equal(name.Name)
		}
		return sameColumn && strings.EqualFold(column.Qualifier.Name.String(), name.Qualifier.Name.String())
	}
	switch at := slices.IndexFunc(unbound, named); {
	case at < 0:
		return nil
	case slices.ContainsFunc(unbound[at+1:], named): // MySQL may find that ambiguous.
		return supported.Refusal("a subquery that names two later items of a select list")
	}
	return sqlerr.IllegalReference.New(spell(name), "forward reference in item list")
}
