package write

import (
	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// assignment is one part of SET.
type assignment struct {
	at int
	// value is nil for DEFAULT.
	value expression
	// toItself is set for c = c, which keeps even a value that could not be stored anew.
	toItself bool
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
		if err == nil {
			a.value, err = names.compile(t.s.ctx, n.Expr)
		}
		if err != nil {
			return nil, err
		}
	}
	return assignments, nil
}

// require is Require for a value that the statement gives.
func (t *target) require(row sql.Row, at int) {
	if c := &t.columns[at]; t.s.nullFails && row[at] == nil && !c.nullable {
		t.s.env.Fail(sqlerr.NotNull.New(c.Name))
	}
	t.Require(t.s.env, row, at, sqlerr.NotNull)
}

// assign updates a row. Each assignment sees the values of those before it.
func (t *target) assign(old rows.Stored, assignments []assignment, number int) (row sql.Row, changed bool, err error) {
	env := t.s.env
	row = old.Row.Copy()
	written := make([]bool, len(row))
	for _, a := range assignments {
		switch {
		case t.columns[a.at].generated != nil, a.toItself:
			written[a.at] = true
			continue
		case a.value == nil:
			t.SetDefault(env, row, a.at, number)
		default:
			t.Set(env, row, a.at, a.value(env, row), number)
		}
		t.require(row, a.at)
		written[a.at] = true
	}
	t.regenerate(env, row, written, number)
	if err := env.Err(); err != nil {
		return nil, false, err
	}
	if same, err := old.Equals(t.s.ctx, t.table, row); same || err != nil {
		return row, false, err
	}
	for at := range t.columns {
		if c := &t.columns[at]; c.onUpdate != nil && !written[at] {
			t.Set(env, row, at, c.onUpdate(env, row), number)
			written[at] = true
			t.regenerate(env, row, written, number)
		}
	}
	if err := t.Check(env, row); err != nil {
		return row, false, err
	}
	err = t.update(old, row, nil)
	return row, err == nil, err
}
