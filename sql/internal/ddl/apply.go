package ddl

import (
	"reflect"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/sql/internal/write"
)

// apply replaces the old table with the draft. It returns the rows that MySQL reports,
// which is all of them if it too would have to convert or test each.
func (d *draft) apply() (affected uint64, err error) {
	table, err := d.finish()
	if err != nil {
		return 0, err
	}
	if err := d.checkReferenced(); err != nil {
		return 0, err
	}
	copies := d.mustCopy(table)
	if copies {
		d.materialize()
		table, err = d.assemble()
		if err != nil {
			return 0, err
		}
	}
	rules, err := write.NewRules(d.s.ctx, table)
	if err != nil {
		return 0, err
	}
	if copies {
		affected, err = d.copyTo(table, rules)
	} else {
		err = d.changeInPlace(table)
	}
	if err == nil {
		err = d.renameReferenced(table)
	}
	if err != nil {
		return 0, err
	}
	tested, err := d.testRows(table, rules)
	if !d.converts() {
		affected = 0
	}
	if err != nil {
		return 0, err
	}
	return max(affected, tested), d.setCounter(table)
}

// retyped reports whether a column of the old table needs its values converted.
func (d *draft) retyped(c *column) bool {
	old := d.old.Columns[c.from]
	return c.defined && (!widens(d.old.Schema.Schema[c.from].Type, c.typ) || c.Unsigned != old.Unsigned)
}

// widens reports whether every value and key of one type is the same in another.
func widens(from, to sql.Type) bool {
	a, b := value.TypeOf(from), value.TypeOf(to)
	switch {
	case from.Type() != to.Type() || a.Collation != b.Collation:
		return false
	case from.Type() == sqltypes.VarChar || from.Type() == sqltypes.VarBinary:
		return a.Length <= b.Length
	case a.Kind == value.KindEnum:
		before, after := from.(interface{ Values() []string }).Values(), to.(interface{ Values() []string }).Values()
		return len(before) <= len(after) && slices.Equal(before, after[:len(before)])
	}
	return a.Length == b.Length && a.Scale == b.Scale && (from.Type() != sqltypes.Geometry || from.Equals(to))
}

// converts reports whether MySQL would make the change row by row, with its algorithm COPY.
// That decides the rows that it reports, and some of its errors.
func (d *draft) converts() bool {
	return len(d.old.PrimaryKey) > 0 && d.primary == nil || slices.ContainsFunc(d.columns, func(c *column) bool {
		keys := slices.DeleteFunc(slices.Clone(d.keys()), func(x *index) bool {
			return !slices.ContainsFunc(x.parts, func(p part) bool { return p.column == c })
		})
		if c.from < 0 {
			unique := slices.ContainsFunc(keys, func(x *index) bool { return x.Unique })
			return c.Generated != "" && (!c.Virtual || unique) || strings.HasPrefix(c.Default, "(")
		}
		old := d.old.Columns[c.from]
		relabelled := len(keys) == 0 && keepsBytes(d.old.Schema.Schema[c.from].Type, c.typ)
		return d.retyped(c) && !relabelled || c.AutoIncrement != old.AutoIncrement || c.Generated != old.Generated && !c.Virtual
	})
}

// keepsBytes reports whether a type differs from another only in a collation that leaves its text as it is.
func keepsBytes(from, to sql.Type) bool {
	before, isCollated := from.(sql.TypeWithCollation)
	after, _ := to.(sql.TypeWithCollation)
	if !isCollated || after == nil {
		return false
	}
	a, b := before.Collation().CharacterSet(), after.Collation().CharacterSet()
	relabelled, err := before.WithNewCollation(after.Collation())
	grows := a == sql.CharacterSet_utf8mb3 && b == sql.CharacterSet_utf8mb4 && from.Type() != sqltypes.Char
	return (a == b || grows) && err == nil && widens(relabelled, to)
}

// mustCopy reports whether any stored row or key would not stay valid as it is.
func (d *draft) mustCopy(table *catalog.Table) bool {
	if d.rebuild || d.converts() || len(d.columns) < len(d.old.Columns) || !slices.Equal(table.PrimaryKey, d.old.PrimaryKey) {
		return true
	}
	for at, c := range d.columns {
		if at >= len(d.old.Columns) { // A row leaves out the NULLs at its end.
			if c.from >= 0 || !c.Nullable || c.Default != "" || c.Generated != "" || c.AutoIncrement {
				return true
			}
		} else if c.from != at || d.retyped(c) || c.Generated != d.old.Columns[at].Generated || !c.Nullable && d.old.Columns[at].Nullable {
			return true
		}
	}
	return slices.ContainsFunc(table.Indexes, func(x catalog.Index) bool {
		if x.ID != 0 {
			return !x.SameKeys(&d.old.Indexes[d.old.IndexByID(x.ID)])
		}
		// Writers could not keep up an index on a column that they do not yet know of.
		return slices.ContainsFunc(x.Columns, func(at int) bool {
			return at >= len(d.old.Columns) || d.columns[at].Virtual && !d.columns[at].Materialized
		})
	})
}

// editsValues reports whether a column of the old table may end with other values than it has.
func (d *draft) editsValues(c *column) bool {
	old := d.old.Columns[c.from]
	losesNulls := old.Nullable && !c.Nullable && (d.converts() || !settings.ModeOf(d.s.ctx.Session).Strict())
	return d.retyped(c) || losesNulls || c.AutoIncrement && !old.AutoIncrement
}

// checkReferenced refuses, as MySQL does, to convert the values that a foreign key relies on.
func (d *draft) checkReferenced() error {
	if !d.s.checksForeignKeys() {
		return nil
	}
	for _, fk := range d.table.ForeignKeys {
		for _, name := range fk.Columns {
			if c := d.column(name); c.from >= 0 && d.editsValues(c) && !slices.Contains(d.newForeignKeys, fk.Name) {
				return sqlerr.ChangesChildColumn.New(name, fk.Name)
			}
		}
	}
	for _, fk := range d.s.catalog().References(d.old.Key()) {
		if catalog.NameOf(fk.Database, fk.Table) == d.old.Key() && foreignKeyNamed(d.table.ForeignKeys, fk.Name) < 0 {
			continue
		}
		for _, name := range fk.ParentColumns {
			c := d.survivor(name)
			if c == nil {
				return sqlerr.DropsParentColumn.New(name, fk.Name, fk.Table)
			}
			if d.editsValues(c) {
				return sqlerr.ChangesParentColumn.New(name, fk.Name, fk.Database+"."+fk.Table)
			}
		}
	}
	return nil
}

// renameReferenced gives other tables' foreign keys the new names of the table's columns.
func (d *draft) renameReferenced(table *catalog.Table) error {
	if !slices.ContainsFunc(d.columns, func(c *column) bool { return c.from >= 0 && c.Name != d.old.Columns[c.from].Name }) {
		return nil
	}
	return d.s.editReferences(table.Key(), func(fk *sql.ForeignKeyConstraint) {
		if catalog.NameOf(fk.Database, fk.Table) != table.Key() {
			fk.ParentColumns = d.renamed(fk.ParentColumns)
		}
	})
}

// changeInPlace stores a definition under which the rows stay as they are.
func (d *draft) changeInPlace(table *catalog.Table) error {
	for i := range table.Indexes {
		if x := &table.Indexes[i]; x.ID == 0 {
			if err := d.fill(table, x); err != nil {
				return err
			}
		}
	}
	table.NumberIndexes()
	for _, x := range d.old.Indexes {
		switch {
		case table.IndexByID(x.ID) >= 0:
		case x.Building: // It is another statement's.
			table.Indexes = append(table.Indexes, x)
		default:
			if err := d.s.txn.Condemn(table.Space(x.ID)); err != nil {
				return err
			}
		}
	}
	if reflect.DeepEqual(table, d.old) { // Dumps are full of such statements, and each change fails the open transactions.
		return nil
	}
	return d.s.txn.DefineTable(d.s.ctx, table)
}

// fill gives a new index the entries that an earlier run of the statement has built for it, or asks for them.
func (d *draft) fill(table *catalog.Table, x *catalog.Index) error {
	t := d.s.txn
	for _, built := range d.old.Indexes {
		if space := table.Space(built.ID); built.Building && built.SameKeys(x) && t.Job.Holds(space) && table.IndexByID(built.ID) < 0 {
			x.ID = built.ID
			return t.Keep(space)
		}
	}
	some, _, err := t.Now(table.ID).Page(d.s.ctx, txn.SpanOf(table.Space(catalog.RowsID).Prefix()), false, 1)
	if err != nil || len(some) == 0 {
		return err
	}
	return t.Fail(&rows.Unbuilt{Table: table.ID, Index: *x})
}

// testRows reads the table, if it has new constraints, and returns how many rows it read.
func (d *draft) testRows(table *catalog.Table, rules *write.Rules) (read uint64, err error) {
	var fks []*write.ForeignKey
	for _, fk := range table.ForeignKeys {
		if slices.Contains(d.newForeignKeys, fk.Name) && d.s.checksForeignKeys() {
			fks = append(fks, write.NewForeignKey(d.s.catalog(), fk))
		}
	}
	checks := slices.ContainsFunc(table.Checks, func(c sql.CheckDefinition) bool { return c.Enforced && slices.Contains(d.newChecks, c.Name) })
	if len(fks) == 0 && !checks {
		return 0, nil
	}
	env := value.NewEnv(d.s.ctx)
	err = rows.Scan(d.s.txn.Now(table.ID), table).Each(d.s.ctx, func(stored rows.Stored) error {
		read++
		if checks {
			if err := rules.Check(env, stored.Row); err != nil {
				return err
			}
		}
		for _, fk := range fks {
			if err := fk.Check(d.s.ctx, d.s.txn, stored.Row); err != nil {
				return err
			}
		}
		return nil
	})
	return read, err
}

// setCounter acts on AUTO_INCREMENT = n, though it sets no less than the rows require.
func (d *draft) setCounter(table *catalog.Table) error {
	at := table.AutoIncrement()
	if d.next == 0 || at < 0 {
		return nil
	}
	counter, last := d.s.txn.Counter(table.ID), d.next-1
	stored, err := counter.Last(d.s.ctx)
	if err == nil && last < stored {
		err = rows.Scan(d.s.txn.Now(table.ID), table).Each(d.s.ctx, func(stored rows.Stored) error {
			last = max(last, write.Count(stored.Row[at]))
			return nil
		})
	}
	if err == nil {
		// Transactions that hold values must not commit.
		err = d.s.txn.DefineTable(d.s.ctx, d.s.catalog().Find(table.Key()).Table)
	}
	if err != nil {
		return err
	}
	return counter.Reset(d.s.ctx, last)
}
