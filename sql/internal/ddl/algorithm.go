package ddl

import (
	"slices"
	"strings"

	"github.com/dolthub/vitess/go/sqltypes"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// algorithm is how MySQL makes a change. Each can make all the changes that those before it can.
type algorithm int

const (
	instant algorithm = iota
	inPlace
	copying
)

// demands is the ALGORITHM and the LOCK of an ALTER TABLE, in upper case, or empty. They do not
// choose how a change is made here. A statement is refused unless MySQL could meet them.
type demands struct{ algorithm, lock string }

// demandsOf reads the clauses from the text, since the parser leaves them out of its tree.
func demandsOf(text tree.Text) (d demands) {
	var clause []string
	end := func() {
		clause = slices.DeleteFunc(clause, func(word string) bool { return word == "=" })
		switch n := len(clause); {
		case n < 2:
		case clause[n-2] == "ALGORITHM" && slices.Contains([]string{"INSTANT", "INPLACE", "COPY"}, clause[n-1]):
			d.algorithm = clause[n-1]
		case clause[n-2] == "LOCK" && slices.Contains([]string{"NONE", "SHARED", "EXCLUSIVE"}, clause[n-1]):
			d.lock = clause[n-1]
		}
		clause = nil
	}
	for token, word := range text.Tokens() {
		switch token {
		case ',':
			end()
		case '=':
			clause = append(clause, "=")
		case ast.STRING:
			clause = append(clause, "")
		default:
			clause = append(clause, strings.ToUpper(word))
		}
	}
	end()
	return d
}

// checkClauses tests what MySQL does before it looks at the table.
func (d demands) checkClauses(clauses []*ast.DDL) error {
	if d.algorithm == "INSTANT" && d.lock != "" {
		return sqlerr.WrongUsage.New("ALGORITHM=INSTANT", "LOCK=NONE/SHARED/EXCLUSIVE")
	}
	for _, clause := range clauses {
		if clause.ConstraintAction != ast.AddStr {
			continue
		}
		if _, isCheck := clause.TableSpec.Constraints[0].Details.(*ast.CheckConstraintDefinition); isCheck {
			return d.check(copying)
		}
	}
	return nil
}

// check refuses the demands unless a change that needs some algorithm can meet them.
func (d demands) check(least algorithm) error {
	switch {
	case d.algorithm == "INSTANT" && least > instant, d.algorithm == "INPLACE" && least > inPlace:
		return supported.Refusal("ALGORITHM=" + d.algorithm + " for this change")
	case d.lock == "NONE" && (least == copying || d.algorithm == "COPY"):
		return supported.Refusal("LOCK=NONE for this change")
	}
	return nil
}

// leastAlgorithm returns the first algorithm with which MySQL can make a change, or in doubt a later one.
func leastAlgorithm(d tableDiff, checksForeignKeys bool) algorithm {
	if d.converts() || len(d.newChecks) > 0 || len(d.newForeignKeys) > 0 && checksForeignKeys {
		return copying
	}
	least := instant
	if d.forced || d.autoIncrement > 0 || d.setsOptions ||
		len(d.table.ForeignKeys)+len(d.old.ForeignKeys) > 0 || len(d.table.Checks) != len(d.old.Checks) || !keepsKeys(d) {
		least = inPlace
	}
	computed := slices.ContainsFunc(d.columns, func(c *column) bool { return c.Generated != "" })
	for at, c := range d.columns {
		switch {
		case c.from < 0 && (c.AutoIncrement || computed), c.from >= 0 && c.from != at && computed:
			return copying
		case c.from < 0 && c.startsAsZeroDate():
			least = inPlace // In any sql_mode, MySQL looks for a row that would get that date.
		case c.from < 0:
		case c.Name != d.old.Columns[c.from].Name && computed, d.editsValues(c):
			return copying
		case c.Name != d.old.Columns[c.from].Name && !c.defined:
			least = inPlace // A foreign key of another table may reference it.
		case c.defined:
			if computed || len(c.Members) != len(d.old.Columns[c.from].Members) && len(c.Members) > 8 {
				return copying
			}
			least = inPlace
		}
	}
	return least
}

// startsAsZeroDate reports whether a new DATE or DATETIME column has nothing else to give the old rows.
func (c *column) startsAsZeroDate() bool {
	return value.TypeOf(c.typ).Kind.Dated() && c.typ.Type() != sqltypes.Timestamp && !c.Nullable && c.Default == ""
}

// keepsKeys reports whether a draft has just the keys of the old table.
func keepsKeys(d tableDiff) bool {
	old := d.old.Keys()
	return slices.EqualFunc(d.keys(), old, func(x *index, was *catalog.Index) bool {
		return x.ID == was.ID && x.Name == was.Name && len(x.parts) == len(was.Columns)
	})
}
