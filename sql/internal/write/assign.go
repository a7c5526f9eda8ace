package write

import (
	"cmp"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// assignment is one part of SET.
type assignment struct {
	at int
	// value is nil for DEFAULT.
	value expression
	// from is the type of the column that value is, if it is one.
	from value.Type
	// toItself is set for c = c, which keeps even a value that could not be stored anew.
	toItself bool
	// document is set if value is a function whose result is JSON, and the column is JSON NOT NULL.
	document bool
}

func (t *target) compileAssignments(names scope, list ast.AssignmentExprs) ([]assignment, error) {
	assignments := make([]assignment, len(list))
	for i, n := range list {
		a := &assignments[i]
		a.at = names.position(n.Name)
		if a.at < 0 {
			return nil, sqlerr.UnknownColumn.New(n.Name.String(), "field list")
		}
		if isDefault(n.Expr) {
			continue
		}
		source, isColumn := n.Expr.(*ast.ColName)
		a.toItself = isColumn && names.position(source) == a.at
		err := t.checkGenerated(a.at, true)
		a.from = names.typeOfColumn(n.Expr)
		if err == nil && !sameDeclaration(a.from, t.columns[a.at].Type) {
			err = CheckCopy(a.from, t.columns[a.at].Type)
		}
		if err == nil {
			a.value, err = names.compileAssigned(t.ctx, n.Expr, t.columns[a.at].Type)
		}
		if err != nil {
			return nil, err
		}
		a.document = a.from.Declared == nil && t.requiresDocument(names, a.at, n.Expr)
	}
	return assignments, nil
}

// requiresDocument reports whether a column is JSON NOT NULL, and its value is computed as JSON.
func (t *target) requiresDocument(names scope, at int, e ast.Expr) bool {
	c := &t.columns[at]
	return c.Type.Kind == value.KindJSON && !c.nullable && names.computesJSON(t.ctx, e)
}

// sameDeclaration compares both ways, since the engine's DOUBLE holds itself equal to one with a scale.
func sameDeclaration(a, b value.Type) bool {
	return a.Declared != nil && a.Declared.Equals(b.Declared) && b.Declared.Equals(a.Declared)
}

// require is Require for a value that the statement gives.
func (t *target) require(row sql.Row, at int) {
	if c := &t.columns[at]; t.nullFails && row[at] == nil && !c.nullable {
		t.env.Fail(sqlerr.NotNull.New(c.Name))
	}
	t.Require(t.env, row, at, sqlerr.NotNull)
}

// evaluate returns what assignments make of a row, and which of its columns they write. Each
// assignment sees the values of those before it.
func (t *target) evaluate(old rows.Stored, assignments []assignment, number int) (row sql.Row, written []bool, err error) {
	env := t.env
	row = old.Row.Copy()
	written = make([]bool, len(row))
	for _, a := range assignments {
		switch {
		case t.columns[a.at].generated != nil, a.toItself:
			written[a.at] = true
			continue
		case a.value == nil:
			t.SetDefault(env, row, a.at, number)
		default:
			t.Copy(env, row, a.at, a.from, a.value(env, row), number)
		}
		if a.document && !t.nullFails { // MySQL has another error for such a NULL.
			t.Require(env, row, a.at, sqlerr.Truncated, number)
		}
		t.require(row, a.at)
		written[a.at] = true
	}
	t.regenerate(env, row, written, number)
	return row, written, env.Err()
}

// store replaces a row with what evaluate has made of it, unless that is the same.
func (t *target) store(old rows.Stored, row sql.Row, written []bool, compares comparesValues, checks checkScope, number int) (changed bool, err error) {
	env := t.env
	if same, err := t.unchanged(old, row, written, compares); same || err != nil {
		return false, err
	}
	for at := range t.columns {
		if c := &t.columns[at]; c.onUpdate != nil && !written[at] {
			t.Set(env, row, at, c.onUpdate(env, row), number)
			written[at] = true
			t.regenerate(env, row, written, number)
		}
	}
	if err := t.check(env, row, checks, written); err != nil {
		return false, err
	}
	err = t.update(old, row, nil)
	return err == nil, err
}

// listed returns the positions of the columns that a statement lists or, if it lists none, of all.
func (t *target) listed(names ast.Columns) (positions []int, _ error) {
	for _, name := range names {
		at := t.table.ColumnNamed(name.String())
		if at < 0 {
			return nil, sqlerr.UnknownColumn.New(name.String(), "field list")
		}
		if slices.Contains(positions, at) {
			return nil, sqlerr.ColumnTwice.New(t.columns[at].Name)
		}
		positions = append(positions, at)
	}
	for at, c := range t.table.Columns {
		if len(names) == 0 && !c.System {
			positions = append(positions, at)
		}
	}
	return positions, nil
}

// checkGenerated refuses a value for a generated column. A dump lists no columns, holds
// values for all, and turns strict mode off, so in that case the value is dropped.
func (t *target) checkGenerated(at int, listed bool) error {
	if t.columns[at].generated == nil || !listed && !settings.ModeOf(t.ctx.Session).Strict() {
		return nil
	}
	return sqlerr.GeneratedValue.New(t.columns[at].Name, t.table.Name)
}

// checkSubqueries refuses, as MySQL does, a subquery that reads t other than through a derived table.
func (t *target) checkSubqueries(clauses ast.SQLNode) (err error) {
	var inspect func(n ast.SQLNode, within bool)
	inspect = func(root ast.SQLNode, within bool) {
		tree.Inspect(root, func(n ast.SQLNode) bool {
			switch n := n.(type) {
			case *ast.With:
				return false
			case *ast.Subquery:
				inspect(n.Select, true)
				return false
			case *ast.AliasedTableExpr:
				name, _ := n.Expr.(ast.TableName)
				database := cmp.Or(name.DbQualifier.String(), t.ctx.GetCurrentDatabase())
				if within && catalog.NameOf(database, name.Name.String()) == catalog.NameOf(t.table.Database, t.table.Name) {
					err = sqlerr.TargetInSubquery.New(t.table.Name)
				}
				return false
			}
			return true
		})
	}
	inspect(clauses, false)
	return err
}
