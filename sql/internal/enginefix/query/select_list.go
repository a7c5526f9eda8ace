package query

import (
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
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
	for _, selected := range list {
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
			if err != nil {
				return err
			}
			s.block.items = append(s.block.items, item{itemName(s.text, e), bound})
		default:
			return supported.Refusal("selecting " + ast.String(selected))
		}
	}
	return nil
}

// itemName returns an item's alias, or else the name that MySQL makes from its text.
func itemName(statement string, e *ast.AliasedExpr) string {
	const longest = 255
	if !e.As.IsEmpty() {
		return strings.TrimLeft(e.As.String(), " ")
	}
	name := tree.Unmark(written(statement, e))
	switch inner := bare(e.Expr).(type) {
	case *ast.ColName:
		if !tree.IsVariable(inner) {
			return inner.Name.String()
		}
	case *ast.NullVal:
		return "NULL"
	case *ast.SQLVal:
		switch inner.Type {
		case ast.StrVal:
			name = strings.TrimLeft(string(inner.Val), " \t\n")
		case ast.IntVal, ast.FloatVal:
			name = strings.Trim(name, "() ")
		}
	}
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}

// written returns an item as the client wrote it. The parser's own copy loses any quotes at its ends.
func written(statement string, e *ast.AliasedExpr) string {
	if e.StartParsePos < e.EndParsePos && e.EndParsePos <= len(statement) {
		text := strings.TrimSpace(statement[e.StartParsePos:e.EndParsePos])
		if strings.Contains(text, e.InputExpression) {
			return text
		}
	}
	if e.InputExpression != "" {
		return e.InputExpression
	}
	return ast.String(e.Expr)
}
