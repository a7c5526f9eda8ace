package ddl

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

const (
	cascade = sql.ForeignKeyReferentialAction_Cascade
	setNull = sql.ForeignKeyReferentialAction_SetNull
)

// checkForeignKeys tests the foreign keys of which a table is the child or the parent.
func (v *validator) checkForeignKeys(table *catalog.Table) error {
	for i := range table.ForeignKeys {
		fk := &table.ForeignKeys[i]
		parent := table
		if name := catalog.NameOf(fk.ParentDatabase, fk.ParentTable); name != table.Key() {
			parent = v.schema.catalog().Find(name).Table
		}
		isNew := slices.Contains(v.newForeignKeys, fk.Name)
		if err := v.checkChild(table, fk); err != nil {
			return err
		}
		if parent == nil && isNew && v.schema.checksForeignKeys() {
			return sqlerr.NoParentTable.New(fk.ParentTable)
		}
		if parent != nil {
			if err := v.checkPair(table, parent, fk, isNew); err != nil {
				return err
			}
		}
	}
	for _, fk := range v.schema.catalog().References(table.Key()) {
		if child := v.schema.catalog().Find(catalog.NameOf(fk.Database, fk.Table)).Table; child.Key() != table.Key() {
			fk.ParentColumns = v.renamed(fk.ParentColumns)
			if err := v.checkPair(child, table, &fk, v.old == nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *validator) checkChild(child *catalog.Table, fk *sql.ForeignKeyConstraint) error {
	nulls := fk.OnDelete == setNull || fk.OnUpdate == setNull
	edits := nulls || fk.OnUpdate == cascade
	for _, name := range fk.Columns {
		switch c := v.column(name); {
		case c == nil:
			return sqlerr.DropsChildColumn.New(name, fk.Name)
		case c.Virtual:
			return sqlerr.VirtualForeignKey.New(fk.Name, name)
		case c.Generated != "" && edits:
			return sqlerr.ActionOnGenerated.New("an ON UPDATE or SET NULL")
		case !c.Nullable && nulls:
			return sqlerr.SetsNotNull.New(name, fk.Name)
		}
		feedsStored := slices.ContainsFunc(v.columns, func(c *column) bool { return !c.Virtual && catalog.ContentsOf(c.Generated).Reads(name) })
		if feedsStored && (edits || fk.OnDelete == cascade) {
			return sqlerr.CannotAddForeignKey.New()
		}
		for _, check := range child.Checks {
			isNew := slices.Contains(v.newChecks, check.Name) || slices.Contains(v.newForeignKeys, fk.Name)
			if edits && isNew && catalog.ContentsOf(check.CheckExpression).Reads(name) {
				return sqlerr.CheckOnActedColumn.New(name, check.Name, fk.Name)
			}
		}
	}
	if child.KeyOn(child.Positions(fk.Columns)) < 0 {
		return v.lostIndex(fk.Columns)
	}
	return nil
}

// lostIndex returns the error for dropping the last index that starts with some columns, if the old table had one.
func (v *validator) lostIndex(columns []string) error {
	if v.old == nil {
		return nil
	}
	if at := v.old.KeyOn(v.old.Positions(columns)); at >= 0 {
		return sqlerr.IndexIsNeeded.New(v.old.Keys()[at].Name)
	}
	return nil
}

// checkPair tests that a foreign key's parent suits it. If the two are new to each other, it
// also spells the parent's names as the parent does.
func (v *validator) checkPair(child, parent *catalog.Table, fk *sql.ForeignKeyConstraint, isNew bool) error {
	positions := parent.Positions(fk.ParentColumns)
	for n, at := range positions {
		switch {
		case at < 0 && isNew:
			return sqlerr.NoParentColumn.New(fk.ParentColumns[n], fk.Name, parent.Name)
		case at < 0:
			return sqlerr.DropsParentColumn.New(fk.ParentColumns[n], fk.Name, child.Name)
		case parent.Columns[at].Virtual:
			return sqlerr.VirtualForeignKey.New(fk.Name, fk.ParentColumns[n])
		}
		own := child.Schema.Schema[child.ColumnNamed(fk.Columns[n])]
		if isNew && comparedAsBytes(own.Type, parent.Schema.Schema[at].Type) {
			return supported.Refusal("a foreign key between columns that differ in their precision or their members")
		}
		// With the checks off, the two sides may be converted to another character set in turn.
		inTransit := !isNew && !v.schema.checksForeignKeys() && types.IsTextOnly(own.Type) && types.IsTextOnly(parent.Schema.Schema[at].Type)
		if !compatible(own.Type, parent.Schema.Schema[at].Type) && !inTransit {
			if !isIntegerOrText(own.Type) || !isIntegerOrText(parent.Schema.Schema[at].Type) { // InnoDB allows some pairs that it stores alike.
				return supported.Refusal("a foreign key between columns of different types")
			}
			return sqlerr.IncompatibleColumns.New(own.Name, fk.ParentColumns[n], fk.Name)
		}
	}
	if !isNew {
		if parent.KeyOn(positions) < 0 && parent.Key() == v.table.Key() {
			return v.lostIndex(fk.ParentColumns)
		}
		return nil
	}
	itself := child == parent && slices.Equal(positions, child.Positions(fk.Columns))
	unique := slices.DeleteFunc(slices.Clone(parent.Keys()), func(x *catalog.Index) bool {
		return !x.Unique || len(x.Columns) != len(positions) || !x.StartsWith(positions)
	})
	if itself && len(unique) > 1 {
		return supported.Refusal("a foreign key from columns to themselves") // MySQL allows it if they have a second unique index.
	}
	if itself || len(unique) == 0 {
		if v.old == nil && parent.Key() == v.table.Key() && child != parent && parent.KeyOn(positions) >= 0 {
			return nil // A dump of tables in format 1 may reference a key that is not unique.
		}
		return sqlerr.NoUniqueKeyForParent.New(fk.Name, parent.Name)
	}
	fk.ParentDatabase, fk.ParentTable = parent.Database, parent.Name
	for n, at := range positions {
		fk.ParentColumns[n] = parent.Columns[at].Name
	}
	return nil
}

func isText(t sql.Type) bool { return value.TypeOf(t).Kind == value.KindText }

func isIntegerOrText(t sql.Type) bool { return types.IsInteger(t) || isText(t) }

// comparedAsBytes reports whether InnoDB allows a foreign key between two types that store one value as different bytes.
func comparedAsBytes(a, b sql.Type) bool {
	x, y := value.TypeOf(a), value.TypeOf(b)
	return x.Kind == y.Kind && slices.Contains([]value.Kind{value.KindDecimal, value.KindDateTime, value.KindTime, value.KindEnum}, x.Kind) &&
		(!widens(a, b) || !widens(b, a))
}

// compatible reports whether a column of one type can reference a column of another.
func compatible(a, b sql.Type) bool {
	if isText(a) && isText(b) {
		return value.TypeOf(a).Collation == value.TypeOf(b).Collation
	}
	return a.Type() == b.Type() && (a.Type() != sqltypes.Decimal || value.TypeOf(a).Scale == value.TypeOf(b).Scale)
}
