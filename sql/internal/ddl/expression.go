package ddl

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/write"
)

// save returns the text under which a definition holds an expression. It reads the text
// back, and refuses the expression unless that gives the same tree.
func save(e ast.Expr) (string, error) {
	e = plain(e)
	text := ast.String(tree.Rewrite(e, func(e ast.Expr) ast.Expr {
		if name, ok := e.(*ast.ColName); ok && !tree.IsVariable(name) {
			return ast.InjectedExpr{Expression: quoted(name.Name.String())}
		}
		return nil
	}))
	reread, err := catalog.ParseExpression(text)
	if err == nil && !reflect.DeepEqual(plain(reread), e) {
		err = supported.Refusal("storing the expression " + text)
	}
	return text, err
}

// saveInBrackets is save for an expression that its definition encloses in brackets.
func saveInBrackets(e ast.Expr) (string, error) { return save(&ast.ParenExpr{Expr: bracketed(e)}) }

// bracketed returns an expression with brackets around each operation, and no others, as MySQL prints it.
func bracketed(e ast.Expr) ast.Expr {
	e = bare(e)
	root := true
	e = tree.Rewrite(e, func(part ast.Expr) ast.Expr {
		if root {
			root = false
			return nil
		}
		return bracketed(part)
	})
	switch n := e.(type) {
	case *ast.AndExpr:
		if left, ok := bare(n.Left).(*ast.AndExpr); ok {
			n.Left = left
		}
	case *ast.OrExpr:
		if left, ok := bare(n.Left).(*ast.OrExpr); ok {
			n.Left = left
		}
	case *ast.BinaryExpr, *ast.ComparisonExpr, *ast.XorExpr, *ast.NotExpr, *ast.RangeCond, *ast.IsExpr, *ast.CollateExpr:
	case *ast.UnaryExpr:
		if strings.HasPrefix(n.Operator, "_") {
			return e
		}
	default:
		return e
	}
	return &ast.ParenExpr{Expr: e}
}

// bare returns an expression without the brackets around it.
func bare(e ast.Expr) ast.Expr {
	if bracketed, ok := e.(*ast.ParenExpr); ok {
		return bare(bracketed.Expr)
	}
	return e
}

// plain returns a copy of a tree without what depends on how and where it was written.
func plain(e ast.Expr) ast.Expr {
	e = tree.Copy(e)
	tree.Inspect(e, func(n ast.SQLNode) bool {
		switch n := n.(type) {
		case *ast.AliasedExpr:
			*n = ast.AliasedExpr{Expr: n.Expr}
		case *ast.ColName:
			if !tree.IsVariable(n) {
				*n = ast.ColName{Name: ast.NewColIdent(n.Name.String())}
			}
		case *ast.FuncExpr:
			n.Name, n.Auth = ast.NewColIdent(n.Name.Lowered()), ast.AuthInformation{}
			if len(n.Exprs) == 0 {
				n.Exprs = nil
			}
		case *ast.ConvertExpr:
			n.Name = strings.ToLower(n.Name)
		}
		return true
	})
	return e
}

// quoted prints a column's name in backquotes, which the parser's own printer leaves out.
type quoted string

func (q quoted) String() string { return catalog.Quote(string(q)) }

func (q quoted) WithResolvedChildren(context.Context, []any) (any, error) { return q, nil }

// expressionRules is the errors for what one kind of saved expression may not have. A zero Kind allows it.
type expressionRules struct{ subquery, variable, unstable, auto, later sqlerr.Kind }

var (
	generatedRules = expressionRules{sqlerr.GeneratedDisallowed, sqlerr.DefaultVariable, sqlerr.GeneratedUnstable, sqlerr.GeneratedFromAuto, sqlerr.GeneratedTooEarly}
	indexRules     = expressionRules{subquery: sqlerr.IndexDisallowed, variable: sqlerr.DefaultVariable, unstable: sqlerr.IndexDisallowed, auto: sqlerr.IndexFromAuto}
	defaultRules   = expressionRules{subquery: sqlerr.DefaultDisallowed, variable: sqlerr.DefaultVariable, auto: sqlerr.DefaultFromAuto, later: sqlerr.DefaultTooEarly}
	checkRules     = expressionRules{subquery: sqlerr.CheckDisallowed, variable: sqlerr.CheckVariable, unstable: sqlerr.CheckUnstable, auto: sqlerr.CheckFromAuto}
)

// checkExpression tests the expression of something that has a name, and comes at a position among the columns.
func (d *draft) checkExpression(text, name string, position int, l expressionRules) error {
	c := catalog.ContentsOf(text)
	switch {
	case c.Subquery:
		return l.subquery.New(name)
	case c.Variable:
		return l.variable.New(name)
	case c.Unstable && l.unstable.Number != 0:
		return l.unstable.New(name)
	}
	for _, read := range c.Columns {
		switch other := d.column(read); {
		case other == nil && l == checkRules && d.old == nil:
			return sqlerr.CheckUnknownColumn.New(name, read)
		case other == nil:
			return sqlerr.UnknownColumn.New(read, name)
		case other.AutoIncrement:
			return l.auto.New(name)
		case l == defaultRules && other.Generated != "":
			return supported.Refusal("a default that reads a generated column")
		case l.later.Number != 0 && d.position(other) >= position && (other.Generated != "" || l == defaultRules && other.ComputedDefault()):
			return l.later.New(name)
		}
	}
	return nil
}

// columnsOnly returns a table that has only the draft's columns.
func (d *draft) columnsOnly() *catalog.Table {
	table := &catalog.Table{Name: d.table.Name}
	for _, c := range d.columns {
		table.Columns = append(table.Columns, c.Column)
	}
	return table
}

// zoned reports whether a generated column's value depends on the session's time zone.
func (d *draft) zoned(c *column) bool { return d.columnsOnly().Zoned(d.position(c)) }

// checkConversions refuses a default or a generated column whose value MySQL converts in several ways.
// One that the statement leaves alone is accepted, so that a stored table can still be changed.
// Any other fault of an expression is reported later, when the table's rules are compiled.
func (d *draft) checkConversions(table *catalog.Table) error {
	for at, c := range d.columns {
		text := cmp.Or(c.Generated, c.Default)
		if c.System || c.Generated == "" && !c.ComputedDefault() || !c.defined && !c.defaultSet && !d.readsDefined(text) {
			continue
		}
		if err := write.CheckSaved(d.ctx, table, at, text); supported.IsRefusal(err) {
			return err
		}
	}
	return nil
}

// readsDefined reports whether an expression reads a column whose definition the statement gives.
func (d *draft) readsDefined(text string) bool {
	return slices.ContainsFunc(catalog.ContentsOf(text).Columns, func(name string) bool { return d.column(name).defined })
}
