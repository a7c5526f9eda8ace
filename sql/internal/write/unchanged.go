package write

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// MySQL leaves a row as it is if an update would not change it. If it has read the old values of
// all the columns that it writes, it compares values, and otherwise InnoDB compares bytes. The two
// differ only for JSON, in which 1 equals 1.0.

// comparesValues reports whether MySQL would compare values, given the columns that are written.
type comparesValues func(written []bool) (bool, error)

// alwaysComparesValues is for ON DUPLICATE KEY UPDATE, which reads the whole row.
func alwaysComparesValues([]bool) (bool, error) { return true, nil }

// unchanged reports whether an update leaves a row as it is.
func (t *target) unchanged(old rows.Stored, row sql.Row, written []bool, compares comparesValues) (bool, error) {
	same, err := old.Equals(t.ctx, t.table, row)
	if same || err != nil {
		return same, err
	}
	var kept sql.Row
	for at := range t.columns {
		typ := t.columns[at].Type
		if typ.Kind != value.KindJSON || !written[at] || row[at] == nil || old.Row[at] == nil {
			continue
		}
		if value.Compare(value.FromEngine(typ, row[at]), value.FromEngine(typ, old.Row[at])) != 0 {
			return false, nil
		}
		if kept == nil {
			kept = row.Copy()
		}
		kept[at] = old.Row[at]
	}
	if kept == nil {
		return false, nil
	}
	same, err = old.Equals(t.ctx, t.table, kept)
	if !same || err != nil {
		return false, err
	}
	return compares(written)
}

// comparison returns how the rows of one of an UPDATE's targets are compared.
func (u *updater) comparison(t *aliased, list ast.AssignmentExprs) comparesValues {
	return func(written []bool) (bool, error) {
		if u.joined() { // It depends on the plan.
			return false, supported.Refusal("replacing JSON with an equal value that is spelled otherwise, in an UPDATE of a join,")
		}
		read := u.columnsRead(t, list, written)
		allRead := true
		for at := range t.columns {
			if t.columns[at].onUpdate != nil && !written[at] { // MySQL reads all that it writes, to know whether to set this.
				return true, nil
			}
			allRead = allRead && (!written[at] || slices.Contains(read, at))
		}
		return allRead, nil
	}
}

// columnsRead returns the positions of the columns that MySQL reads for an UPDATE of one table.
func (u *updater) columnsRead(t *aliased, list ast.AssignmentExprs, written []bool) (read []int) {
	clauses := []ast.SQLNode{u.query.Where, u.query.OrderBy}
	for _, assigned := range list {
		clauses = append(clauses, assigned.Expr)
	}
	for _, clause := range clauses {
		for _, name := range tree.All[*ast.ColName](clause) {
			read = append(read, u.s.scope(t.target, t.alias, nil).position(name))
		}
	}
	if key := t.table.ClusteredKey(); key != nil {
		read = append(read, key.Columns...)
	}
	for at := range t.columns {
		if c := &t.columns[at]; c.generated != nil && written[at] {
			read = append(append(read, at), c.reads...)
		}
	}
	for _, check := range t.table.Checks {
		if check.Enforced {
			read = append(read, t.table.Positions(catalog.ContentsOf(check.CheckExpression).Columns)...)
		}
	}
	return read
}
