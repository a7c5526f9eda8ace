package write

import (
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/tree"
)

// Template is what lets the query of a prepared UPDATE or DELETE be planned once. The zero
// Template is that of any other statement.
type Template struct {
	text string
	// where has placeholders, and is never edited.
	where *ast.Where
	// filters has, for each parameter, whether it is in where.
	filters   []bool
	arguments []ast.Expr
}

// NewTemplate returns the template of a statement that has some parameters.
func NewTemplate(n ast.Statement, text string, parameters int) Template {
	t := Template{text: text, filters: make([]bool, parameters)}
	switch n := n.(type) {
	case *ast.Update:
		t.where = n.Where
	case *ast.Delete:
		t.where = n.Where
	}
	if t.where == nil {
		return Template{}
	}
	for _, e := range tree.All[*ast.SQLVal](t.where) {
		if at, ok := tree.ParameterAt(e, parameters); ok {
			t.filters[at] = true
		}
	}
	return t
}

// With returns the template of one execution.
func (t Template) With(arguments []ast.Expr) Template {
	t.arguments = arguments
	return t
}

// query returns a source's query as a cache takes it, if its parameters can only be in its WHERE.
func (t Template) query(src *source) (_ planner.Query, ok bool) {
	q := *src.query
	_, stored := src.tables[0].Expr.(ast.TableName)
	if t.where == nil || src.joined() || !stored || q.With != nil || q.Limit != nil || len(q.OrderBy) > 0 {
		return planner.Query{}, false
	}
	q.Where = t.where
	arguments := slices.Clone(t.arguments)
	for at, filters := range t.filters {
		if !filters { // The values that are assigned do not bear on the plan.
			arguments[at] = &ast.NullVal{}
		}
	}
	return planner.Query{Text: t.text, Tree: &q, Arguments: arguments}, true
}
