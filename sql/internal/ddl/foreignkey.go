package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/sqltypes"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

const foreignKeyInfix = "_ibfk_"

const (
	cascade = sql.ForeignKeyReferentialAction_Cascade
	setNull = sql.ForeignKeyReferentialAction_SetNull
)

var actions = map[ast.ReferenceAction]sql.ForeignKeyReferentialAction{
	ast.DefaultAction: sql.ForeignKeyReferentialAction_DefaultAction,
	ast.Restrict:      sql.ForeignKeyReferentialAction_Restrict,
	ast.NoAction:      sql.ForeignKeyReferentialAction_NoAction,
	ast.Cascade:       cascade,
	ast.SetNull:       setNull,
}

func foreignKeyNamed(fks []sql.ForeignKeyConstraint, name string) int {
	return slices.IndexFunc(fks, func(fk sql.ForeignKeyConstraint) bool { return strings.EqualFold(fk.Name, name) })
}

// addForeignKey also adds an index for it, which goes again if another can serve.
func (d *draft) addForeignKey(name string, def *ast.ForeignKeyDefinition) error {
	switch {
	case def.OnDelete == ast.SetDefault || def.OnUpdate == ast.SetDefault:
		return supported.Refusal("SET DEFAULT, in a foreign key,")
	case len(def.Source) != len(def.ReferencedColumns):
		return sqlerr.ForeignKeyMismatch.New(cmp.Or(name, "foreign key without name"))
	}
	key := keyDefinition{name: cmp.Or(name, def.Index), implied: true}
	fk := sql.ForeignKeyConstraint{
		Name: name, Database: d.table.Database, Table: d.table.Name, IsResolved: true,
		ParentDatabase: cmp.Or(def.ReferencedTable.DbQualifier.String(), d.table.Database), ParentTable: def.ReferencedTable.Name.String(),
		OnDelete: actions[def.OnDelete], OnUpdate: actions[def.OnUpdate],
	}
	for n, source := range def.Source {
		c := d.column(source.String())
		if c == nil {
			return sqlerr.UnknownKeyColumn.New(source.String())
		}
		key.fields = append(key.fields, &ast.IndexField{Column: source})
		fk.Columns, fk.ParentColumns = append(fk.Columns, c.Name), append(fk.ParentColumns, def.ReferencedColumns[n].String())
	}
	if name == "" {
		var names []string
		for _, other := range d.table.ForeignKeys {
			names = append(names, other.Name)
		}
		fk.Name = nextName(d.table.Name+foreignKeyInfix, names)
	}
	if foreignKeyNamed(d.table.ForeignKeys, fk.Name) >= 0 {
		return sqlerr.DuplicateForeignKey.New(fk.Name)
	}
	d.table.ForeignKeys, d.newForeignKeys = append(d.table.ForeignKeys, fk), append(d.newForeignKeys, fk.Name)
	return cmp.Or(checkName(fk.Name, sqlerr.WrongIndex), d.addKey(key))
}

// checkForeignKeys tests the foreign keys of which a table is the child or the parent.
func (d *draft) checkForeignKeys(table *catalog.Table) error {
	for i := range table.ForeignKeys {
		fk := &table.ForeignKeys[i]
		parent := table
		if name := catalog.NameOf(fk.ParentDatabase, fk.ParentTable); name != table.Key() {
			parent = d.s.catalog().Find(name).Table
		}
		isNew := slices.Contains(d.newForeignKeys, fk.Name)
		if err := d.checkChild(table, fk); err != nil {
			return err
		}
		if parent == nil && isNew && d.s.checksForeignKeys() {
			return sqlerr.NoParentTable.New(fk.ParentTable)
		}
		if parent != nil {
			if err := d.checkPair(table, parent, fk, isNew); err != nil {
				return err
			}
		}
	}
	for _, fk := range d.s.catalog().References(table.Key()) {
		if child := d.s.catalog().Find(catalog.NameOf(fk.Database, fk.Table)).Table; child.Key() != table.Key() {
			fk.ParentColumns = d.renamed(fk.ParentColumns)
			if err := d.checkPair(child, table, &fk, d.old == nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// renamed returns the names that columns of the old table have now.
func (d *draft) renamed(names []string) []string {
	names = slices.Clone(names)
	for n, name := range names {
		if c := d.survivor(name); c != nil {
			names[n] = c.Name
		}
	}
	return names
}

// survivor returns what has become of a column of the old table, or nil.
func (d *draft) survivor(name string) *column {
	at := slices.IndexFunc(d.columns, func(c *column) bool { return c.from >= 0 && !c.System && c.from == d.old.ColumnNamed(name) })
	if at < 0 {
		return nil
	}
	return d.columns[at]
}

func (d *draft) checkChild(child *catalog.Table, fk *sql.ForeignKeyConstraint) error {
	nulls := fk.OnDelete == setNull || fk.OnUpdate == setNull
	edits := nulls || fk.OnUpdate == cascade
	for _, name := range fk.Columns {
		switch c := d.column(name); {
		case c == nil:
			return sqlerr.DropsChildColumn.New(name, fk.Name)
		case c.Virtual:
			return sqlerr.VirtualForeignKey.New(fk.Name, name)
		case c.Generated != "" && edits:
			return sqlerr.ActionOnGenerated.New("an ON UPDATE or SET NULL")
		case !c.Nullable && nulls:
			return sqlerr.SetsNotNull.New(name, fk.Name)
		}
		feedsStored := slices.ContainsFunc(d.columns, func(c *column) bool { return !c.Virtual && catalog.ContentsOf(c.Generated).Reads(name) })
		if feedsStored && (edits || fk.OnDelete == cascade) {
			return sqlerr.CannotAddForeignKey.New()
		}
		for _, check := range child.Checks {
			isNew := slices.Contains(d.newChecks, check.Name) || slices.Contains(d.newForeignKeys, fk.Name)
			if edits && isNew && catalog.ContentsOf(check.CheckExpression).Reads(name) {
				return sqlerr.CheckOnActedColumn.New(name, check.Name, fk.Name)
			}
		}
	}
	if child.KeyOn(child.Positions(fk.Columns)) < 0 {
		return d.lostIndex(fk.Columns)
	}
	return nil
}

// lostIndex returns the error for dropping the last index that starts with some columns, if the old table had one.
func (d *draft) lostIndex(columns []string) error {
	if d.old == nil {
		return nil
	}
	if at := d.old.KeyOn(d.old.Positions(columns)); at >= 0 {
		return sqlerr.IndexIsNeeded.New(d.old.Keys()[at].Name)
	}
	return nil
}

// checkPair tests that a foreign key's parent suits it. If the two are new to each other, it
// also spells the parent's names as the parent does.
func (d *draft) checkPair(child, parent *catalog.Table, fk *sql.ForeignKeyConstraint, isNew bool) error {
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
		if !compatible(own.Type, parent.Schema.Schema[at].Type) && (isNew || d.s.checksForeignKeys() || !isText(own.Type)) {
			return sqlerr.IncompatibleColumns.New(own.Name, fk.ParentColumns[n], fk.Name)
		}
	}
	if !isNew {
		if parent.KeyOn(positions) < 0 && parent.Key() == d.table.Key() {
			return d.lostIndex(fk.ParentColumns)
		}
		return nil
	}
	itself := child == parent && slices.Equal(positions, child.Positions(fk.Columns))
	if itself || !slices.ContainsFunc(parent.Keys(), func(x *catalog.Index) bool {
		return x.Unique && len(x.Columns) == len(positions) && x.StartsWith(positions)
	}) {
		if d.old == nil && parent.Key() == d.table.Key() && child != parent && parent.KeyOn(positions) >= 0 {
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
