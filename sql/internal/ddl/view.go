package ddl

import (
	"fmt"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
)

func (s *statement) createView(n *ast.DDL) error {
	spec, name := n.ViewSpec, n.ViewSpec.ViewName.Name.String()
	database, taken, err := s.schema.locate(spec.ViewName)
	switch {
	case err != nil:
		return err
	case taken.Table != nil && n.OrReplace:
		return sqlerr.WrongObject.New(database.Name, name, "VIEW")
	case taken != catalog.Entry{} && !n.OrReplace:
		return failUnless(s.ctx, n.IfNotExists, sqlerr.TableExists.New(name))
	case spec.ViewExpr.GetInto() != nil, s.text.Has(ast.VALUE_ARG), slices.ContainsFunc(tree.All[*ast.ColName](spec.ViewExpr), tree.IsVariable):
		return sqlerr.VariableInView.New()
	case !strings.EqualFold(database.Name, s.ctx.GetCurrentDatabase()) && hasUnqualifiedTable(spec.ViewExpr):
		return supported.Refusal("a view outside the current database, whose tables do not name theirs,")
	}
	query := strings.TrimSpace(string(s.text[n.SubStatementPositionStart:min(n.SubStatementPositionEnd, len(s.text))]))
	star := hasStar(spec.ViewExpr)
	schema, err := s.planner.Describe(s.ctx, spec.ViewExpr)
	if err != nil {
		return err
	}
	selected := make([]string, len(schema))
	for i, column := range schema {
		selected[i] = column.Name
	}
	columns, err := viewColumns(selected, spec.Columns)
	if err != nil {
		return err
	}
	if star && duplicate(selected) == "" { // As in MySQL, the view does not gain the columns that its tables gain.
		query = fmt.Sprintf("select %s from (%s\n) %s", catalog.QuoteAll(selected), query, catalog.Quote(name))
	}
	if slices.Equal(columns, selected) {
		columns = nil
	}
	security, err := access.SecurityOf(s.ctx, s.schema.catalog(), spec)
	if err != nil {
		return err
	}
	if err := s.schema.defineView(database.Name, name, columns, query, string(settings.ModeOf(s.ctx.Session)), security); err != nil {
		return err
	}
	// A view that replaces another may now be among its own tables.
	_, err = s.planner.Describe(s.ctx, tree.SelectAll(spec.ViewName))
	return err
}

// viewColumns returns the names of a view's columns, given those of its query and its own list.
func viewColumns(selected []string, listed ast.Columns) ([]string, error) {
	if len(listed) > 0 && len(listed) != len(selected) {
		return nil, sqlerr.ColumnListLength.New()
	}
	columns := slices.Clone(selected)
	for i := range columns {
		if len(listed) > 0 {
			columns[i] = listed[i].String()
		} else if checkName(columns[i], sqlerr.WrongColumn) != nil {
			columns[i] = fmt.Sprintf("Name_exp_%d", i+1)
		}
	}
	if name := duplicate(columns); name != "" {
		return nil, sqlerr.DuplicateColumn.New(name)
	}
	return columns, nil
}

// duplicate returns a name that is in a list twice, or nothing.
func duplicate(names []string) string {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[strings.ToLower(name)] {
			return name
		}
		seen[strings.ToLower(name)] = true
	}
	return ""
}

func hasStar(query ast.SelectStatement) bool {
	switch q := query.(type) {
	case *ast.ParenSelect:
		return hasStar(q.Select)
	case *ast.SetOp:
		return hasStar(q.Left)
	case *ast.Select:
		return slices.ContainsFunc(q.SelectExprs, func(e ast.SelectExpr) bool {
			_, star := e.(*ast.StarExpr)
			return star
		})
	}
	return false
}

func hasUnqualifiedTable(query ast.SelectStatement) bool {
	return slices.ContainsFunc(tree.All[*ast.AliasedTableExpr](query), func(table *ast.AliasedTableExpr) bool {
		name, named := table.Expr.(ast.TableName)
		return named && name.DbQualifier.IsEmpty()
	})
}
