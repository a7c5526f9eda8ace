package ddl

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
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

// limits is the errors for what one kind of saved expression may not have. A zero Kind allows it.
type limits struct{ subquery, variable, unstable, auto, later sqlerr.Kind }

var (
	generatedLimits = limits{sqlerr.GeneratedDisallowed, sqlerr.DefaultVariable, sqlerr.GeneratedUnstable, sqlerr.GeneratedFromAuto, sqlerr.GeneratedTooEarly}
	indexLimits     = limits{subquery: sqlerr.IndexDisallowed, variable: sqlerr.DefaultVariable, unstable: sqlerr.IndexDisallowed, auto: sqlerr.IndexFromAuto}
	defaultLimits   = limits{subquery: sqlerr.DefaultDisallowed, variable: sqlerr.DefaultVariable, auto: sqlerr.DefaultFromAuto, later: sqlerr.DefaultTooEarly}
	checkLimits     = limits{subquery: sqlerr.CheckDisallowed, variable: sqlerr.CheckVariable, unstable: sqlerr.CheckUnstable, auto: sqlerr.CheckFromAuto}
)

// checkExpression tests the expression of something that has a name, and comes at a position among the columns.
func (d *draft) checkExpression(text, name string, position int, l limits) error {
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
		case other == nil && l == checkLimits && d.old == nil:
			return sqlerr.CheckUnknownColumn.New(name, read)
		case other == nil:
			return sqlerr.UnknownColumn.New(read, name)
		case other.AutoIncrement:
			return l.auto.New(name)
		case l == defaultLimits && other.Generated != "":
			return supported.Refusal("a default that reads a generated column")
		case l.later.Number != 0 && d.position(other) >= position && (other.Generated != "" || l == defaultLimits && other.ComputedDefault()):
			return l.later.New(name)
		}
	}
	return nil
}

// outline returns a table that has only the draft's columns.
func (d *draft) outline() *catalog.Table {
	table := &catalog.Table{Name: d.table.Name}
	for _, c := range d.columns {
		table.Columns = append(table.Columns, c.Column)
	}
	return table
}

// zoned reports whether a generated column's value depends on the session's time zone.
func (d *draft) zoned(c *column) bool { return d.outline().Zoned(d.position(c)) }

// checkUnread fails if an expression of the draft reads a column whose name is gone.
func (d *draft) checkUnread(name string) error {
	if d.column(name) != nil {
		return nil
	}
	for _, check := range d.table.Checks {
		if catalog.ContentsOf(check.CheckExpression).Reads(name) {
			return sqlerr.CheckDepends.New(check.Name, name)
		}
	}
	for _, c := range d.columns {
		switch {
		case c.defined:
		case catalog.ContentsOf(c.Generated).Reads(name) && c.System:
			return sqlerr.IndexDepends.New(name)
		case catalog.ContentsOf(c.Generated).Reads(name):
			return sqlerr.GeneratedDepends.New(name)
		case c.ComputedDefault() && catalog.ContentsOf(c.Default).Reads(name):
			return sqlerr.DefaultDepends.New(name)
		}
	}
	return nil
}

const checkInfix = "_chk_"

func checkNamed(checks []sql.CheckDefinition, name string) int {
	return slices.IndexFunc(checks, func(c sql.CheckDefinition) bool { return strings.EqualFold(c.Name, name) })
}

// addCheck adds a check of the table or, unless that is nil, of one column.
func (d *draft) addCheck(name string, def *ast.CheckConstraintDefinition, of *column) error {
	if name == "" {
		var names []string
		if d.old != nil {
			for _, c := range d.table.Checks {
				names = append(names, c.Name)
			}
		}
		name = nextName(d.table.Name+checkInfix, append(names, d.generatedNames...))
		d.generatedNames = append(d.generatedNames, name)
	}
	text, err := save(bracketed(def.Expr))
	switch {
	case err != nil:
		return err
	case of != nil && slices.ContainsFunc(catalog.ContentsOf(text).Columns, func(read string) bool { return !strings.EqualFold(read, of.Name) }):
		return sqlerr.CheckOfOtherColumn.New(name)
	case !isCondition(def.Expr):
		return sqlerr.CheckNotBoolean.New(name)
	case checkNamed(d.table.Checks, name) >= 0:
		return sqlerr.DuplicateCheck.New(name)
	}
	d.table.Checks = append(d.table.Checks, sql.CheckDefinition{Name: name, CheckExpression: text, Enforced: def.Enforced})
	d.newChecks = append(d.newChecks, name)
	return cmp.Or(checkName(name, sqlerr.WrongIndex), d.checkExpression(text, name, 0, checkLimits))
}

func isCondition(e ast.Expr) bool {
	switch e := bare(e).(type) {
	case *ast.FuncExpr:
		return slices.Contains([]string{"isnull", "json_contains", "json_contains_path", "json_overlaps", "json_valid", "regexp_like", "strcmp"}, e.Name.Lowered())
	case *ast.UnaryExpr:
		return e.Operator == ast.BangStr
	case *ast.ComparisonExpr, *ast.AndExpr, *ast.OrExpr, *ast.XorExpr, *ast.NotExpr, *ast.RangeCond, *ast.IsExpr, *ast.ExistsExpr, ast.BoolVal:
		return true
	}
	return false
}

// nextName returns a prefix with a number above those that it has among some names.
func nextName(prefix string, names []string) string {
	greatest := 0
	for _, name := range names {
		if suffix, ok := strings.CutPrefix(name, prefix); ok {
			n, _ := strconv.Atoi(suffix)
			greatest = max(greatest, n)
		}
	}
	return prefix + strconv.Itoa(greatest+1)
}
