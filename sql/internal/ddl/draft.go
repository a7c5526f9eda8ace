package ddl

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// draft is a table while a statement edits it. Its keys point to their columns, and so
// follow them as they move.
type draft struct {
	s *statement
	// old is nil for a new table.
	old *catalog.Table
	// table has all but the columns and the indexes.
	table   *catalog.Table
	columns []*column
	primary *index
	indexes []*index

	// newChecks and newForeignKeys are the constraints that the rows have yet to be tested against.
	newChecks, newForeignKeys []string
	// generatedNames is the names that have been made up for checks.
	generatedNames []string
	// next, unless zero, is what AUTO_INCREMENT is to start from.
	next uint64
	// rebuild is set if the rows must be copied even though their form is the same.
	rebuild bool
}

func (s *statement) draftOf(old *catalog.Table) *draft {
	d := &draft{s: s, old: old, table: old.Clone()}
	for at, c := range old.Columns {
		d.columns = append(d.columns, &column{Column: c, typ: old.Schema.Schema[at].Type, from: at})
	}
	for _, key := range old.Keys() {
		x := &index{Index: *key}
		for n, at := range key.Columns {
			x.parts = append(x.parts, part{d.columns[at], key.Prefix(n), slices.Contains(key.Descending, n)})
		}
		if key.ID == catalog.RowsID {
			d.primary = x
		} else {
			d.indexes = append(d.indexes, x)
		}
	}
	return d
}

// column returns the column with a name, or nil.
func (d *draft) column(name string) *column {
	at := slices.IndexFunc(d.columns, func(c *column) bool { return !c.System && strings.EqualFold(c.Name, name) })
	if at < 0 {
		return nil
	}
	return d.columns[at]
}

func (d *draft) position(c *column) int { return slices.Index(d.columns, c) }

// visible returns how many columns there are before those that only hold expressions for indexes.
func (d *draft) visible() int {
	n := len(d.columns)
	for n > 0 && d.columns[n-1].System {
		n--
	}
	return n
}

// addOwn adds the keys and the check that a column's own definition gives it. As in MySQL,
// a REFERENCES there has no effect.
func (d *draft) addOwn(c *column, t ast.ColumnType) error {
	if t.KeyOpt != 0 {
		// The parser does not export its constants for these, but prints them.
		printed := ast.String(&ast.ColumnType{Type: "int", KeyOpt: t.KeyOpt})
		key := keyDefinition{primary: !strings.Contains(printed, "unique"), unique: true, fields: []*ast.IndexField{{Column: ast.NewColIdent(c.Name)}}}
		if err := d.addKey(key); err != nil {
			return err
		}
	}
	if t.Constraint == nil {
		return nil
	}
	return d.addCheck(t.Constraint.Name, t.Constraint.Details.(*ast.CheckConstraintDefinition), c)
}

func (d *draft) addConstraint(def *ast.ConstraintDefinition) error {
	if fk, ok := def.Details.(*ast.ForeignKeyDefinition); ok {
		return d.addForeignKey(def.Name, fk)
	}
	return d.addCheck(def.Name, def.Details.(*ast.CheckConstraintDefinition), nil)
}

// checkColumnNames fails unless there are columns, each with a name of its own.
func (d *draft) checkColumnNames() error {
	const mostColumns = 1017
	names := make([]string, len(d.columns))
	for i, c := range d.columns {
		names[i] = c.Name
	}
	switch name := duplicate(names); {
	case name != "":
		return sqlerr.DuplicateColumn.New(name)
	case len(names) > mostColumns:
		return sqlerr.TooManyColumns.New()
	case d.visible() > 0:
		return nil
	case d.old == nil:
		return sqlerr.NoColumns.New()
	}
	return sqlerr.DropsAllColumns.New()
}

// finish validates the draft, and returns it as a table. Its new indexes have no IDs yet.
func (d *draft) finish() (*catalog.Table, error) {
	d.dropImplied()
	d.nameIndexes()
	for _, validate := range []func() error{d.checkColumns, d.checkKeys, d.checkAutoIncrement, d.checkRowSize} {
		if err := validate(); err != nil {
			return nil, err
		}
	}
	table, err := d.assemble()
	if err != nil {
		return nil, err
	}
	return table, cmp.Or(d.s.checkConstraintNames(table), d.checkForeignKeys(table))
}

func (d *draft) assemble() (*catalog.Table, error) {
	table := d.table.Clone()
	table.Columns, table.PrimaryKey, table.Indexes = nil, nil, nil
	for _, c := range d.columns {
		table.Columns = append(table.Columns, c.Column)
	}
	if d.primary != nil {
		table.PrimaryKey = d.place(d.primary).Columns
	}
	for _, x := range d.indexes {
		table.Indexes = append(table.Indexes, d.place(x))
	}
	slices.SortFunc(table.Checks, func(a, b sql.CheckDefinition) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return table, table.Resolve()
}

func (d *draft) checkColumns() error {
	for at, c := range d.columns {
		var err error
		switch {
		case c.System:
			err = d.checkExpression(c.Generated, c.Name, at, indexLimits)
		case c.Generated != "":
			err = d.checkExpression(c.Generated, c.Name, at, generatedLimits)
		case c.ComputedDefault():
			err = d.checkExpression(c.Default, c.Name, at, defaultLimits)
		}
		if err != nil {
			return err
		}
	}
	for _, check := range d.table.Checks {
		if err := d.checkExpression(check.CheckExpression, check.Name, 0, checkLimits); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) checkAutoIncrement() error {
	autos := slices.DeleteFunc(slices.Clone(d.columns), func(c *column) bool { return !c.AutoIncrement })
	if len(autos) > 1 || len(autos) == 1 && !slices.ContainsFunc(d.keys(), func(x *index) bool { return x.parts[0].column == autos[0] }) {
		return sqlerr.WrongAutoKey.New()
	}
	return nil
}

// checkRowSize applies MySQL's limit, unless the table was made without it and gains no column.
func (d *draft) checkRowSize() error {
	bytes, nullable := 0, 0
	for _, c := range d.columns {
		size := storedBytes(c.typ)
		if strings.HasPrefix(c.Type, "var") {
			size += 1 + min(size>>8, 1)
		}
		if c.Nullable {
			nullable++
		}
		bytes += size
	}
	if bytes+(nullable+7)/8 > math.MaxUint16 && slices.ContainsFunc(d.columns, func(c *column) bool { return c.defined }) {
		return sqlerr.RowTooLarge.New()
	}
	return nil
}

// checkConstraintNames fails if a table's constraint has the name of another's in its database.
func (s *statement) checkConstraintNames(table *catalog.Table) error {
	own := s.txn.Unchanged().TableByID(table.ID)
	for _, e := range s.catalog().Within(table.Database) {
		if e.Table == nil || e.Table.ID == table.ID {
			continue
		}
		for _, fk := range table.ForeignKeys {
			if foreignKeyNamed(e.Table.ForeignKeys, fk.Name) >= 0 {
				return sqlerr.DuplicateForeignKey.New(fk.Name)
			}
		}
		for _, check := range table.Checks {
			// Tables in format 1 may share the names of checks.
			if checkNamed(e.Table.Checks, check.Name) >= 0 && (own == nil || checkNamed(own.Checks, check.Name) < 0) {
				return sqlerr.DuplicateCheck.New(check.Name)
			}
		}
	}
	return nil
}
