package ddl

import (
	"reflect"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/sql/internal/write"
)

// migration takes a table and its rows from the old definition to a draft's.
type migration struct {
	tableDiff
	schema   *schemaEditor
	demanded demands
}

// run replaces the old table with the draft. It returns the rows that MySQL reports,
// which is all of them if it too would have to convert or test each.
func (m *migration) run() (affected uint64, err error) {
	if m.converts() { // MySQL may find this before a fault of the definition.
		if err := m.demanded.check(copying); err != nil {
			return 0, err
		}
	}
	table, err := (&validator{m.draft, m.schema}).validate()
	if err != nil {
		return 0, err
	}
	if err := m.demanded.check(leastAlgorithm(m.tableDiff, m.schema.checksForeignKeys())); err != nil {
		return 0, err
	}
	if m.renamesReferenced() && (m.converts() || m.addsTestedConstraint()) {
		return 0, sqlerr.CopyRenamesColumn.New()
	}
	if err := m.checkReferenced(); err != nil {
		return 0, err
	}
	copies := m.mustCopy(table)
	if copies {
		m.materialize()
		table, err = m.assemble()
		if err != nil {
			return 0, err
		}
	}
	rules, err := write.NewRules(m.ctx, table)
	if err != nil {
		return 0, err
	}
	if copies {
		affected, err = m.copyTo(table, rules)
	} else {
		err = m.changeInPlace(table)
	}
	if err == nil {
		err = m.renameReferenced(table)
	}
	if err != nil {
		return 0, err
	}
	tested, err := m.testRows(table, rules, copies)
	if !m.converts() {
		affected = 0
	}
	if err != nil {
		return 0, err
	}
	return max(affected, tested), m.setCounter(table)
}

// addsTestedConstraint reports whether MySQL would copy the table to test its rows against a new constraint.
func (m *migration) addsTestedConstraint() bool {
	enforced := func(c sql.CheckDefinition) bool { return c.Enforced && slices.Contains(m.newChecks, c.Name) }
	return slices.ContainsFunc(m.table.Checks, enforced) || len(m.newForeignKeys) > 0 && m.schema.checksForeignKeys()
}

// renamesReferenced reports whether a column on either side of a foreign key that stays gets a new name.
func (m *migration) renamesReferenced() bool {
	var names []string
	for _, fk := range m.old.ForeignKeys {
		if foreignKeyNamed(m.table.ForeignKeys, fk.Name) >= 0 {
			names = append(names, fk.Columns...)
		}
	}
	for _, fk := range m.schema.catalog().References(m.old.Key()) {
		if catalog.NameOf(fk.Database, fk.Table) != m.old.Key() || foreignKeyNamed(m.table.ForeignKeys, fk.Name) >= 0 {
			names = append(names, fk.ParentColumns...)
		}
	}
	return !slices.EqualFunc(names, m.renamed(names), strings.EqualFold)
}

// checkReferenced refuses, as MySQL does, to convert the values that a foreign key relies on.
func (m *migration) checkReferenced() error {
	if !m.schema.checksForeignKeys() {
		return nil
	}
	for _, fk := range m.schema.catalog().References(m.old.Key()) {
		if catalog.NameOf(fk.Database, fk.Table) == m.old.Key() && foreignKeyNamed(m.table.ForeignKeys, fk.Name) < 0 {
			continue
		}
		for _, name := range fk.ParentColumns {
			c := m.columnFormerlyNamed(name)
			if c == nil {
				return sqlerr.DropsParentColumn.New(name, fk.Name, fk.Table)
			}
			if m.editsValues(c) {
				return m.referenceError(c, sqlerr.ChangesParentColumn.New(name, fk.Name, fk.Database+"."+fk.Table))
			}
		}
	}
	for _, fk := range m.table.ForeignKeys {
		for _, name := range fk.Columns {
			if c := m.column(name); c.from >= 0 && m.editsValues(c) && !slices.Contains(m.newForeignKeys, fk.Name) {
				return m.referenceError(c, sqlerr.ChangesChildColumn.New(name, fk.Name))
			}
		}
	}
	return nil
}

// referenceError returns MySQL's error for changing a column of a foreign key. MySQL allows a
// new collation alone, under which a child may lose its parent, so that is refused instead.
func (m *migration) referenceError(c *column, err error) error {
	if m.retyped(c) && keepsBytes(m.old.Schema.Schema[c.from].Type, c.typ) {
		return supported.Refusal("changing the collation of a foreign key's column, with foreign_key_checks on,")
	}
	return err
}

// renameReferenced gives other tables' foreign keys the new names of the table's columns.
func (m *migration) renameReferenced(table *catalog.Table) error {
	if !slices.ContainsFunc(m.columns, func(c *column) bool { return c.from >= 0 && c.Name != m.old.Columns[c.from].Name }) {
		return nil
	}
	return m.schema.editReferences(table.Key(), func(fk *sql.ForeignKeyConstraint) {
		if catalog.NameOf(fk.Database, fk.Table) != table.Key() {
			fk.ParentColumns = m.renamed(fk.ParentColumns)
		}
	})
}

// changeInPlace stores a definition under which the rows stay as they are.
func (m *migration) changeInPlace(table *catalog.Table) error {
	for i := range table.Indexes {
		if x := &table.Indexes[i]; x.ID == 0 {
			if err := m.attachEntries(table, x); err != nil {
				return err
			}
		}
	}
	table.NumberIndexes()
	for _, x := range m.old.Indexes {
		switch {
		case table.IndexByID(x.ID) >= 0:
		case x.Building: // It is another statement's.
			table.Indexes = append(table.Indexes, x)
		default:
			if err := m.schema.txn.Editor.MarkForGC(table.Space(x.ID)); err != nil {
				return err
			}
		}
	}
	if reflect.DeepEqual(table, m.old) { // Dumps are full of such statements, and each change fails the open transactions.
		return nil
	}
	return m.schema.txn.Editor.DefineTable(m.ctx, table)
}

// attachEntries gives a new index the entries that an earlier run of the statement has built for it, or asks for them.
func (m *migration) attachEntries(table *catalog.Table, x *catalog.Index) error {
	t := m.schema.txn
	for _, built := range m.old.Indexes {
		if space := table.Space(built.ID); built.Building && built.SameKeys(x) && t.Job.Holds(space) && table.IndexByID(built.ID) < 0 {
			x.ID = built.ID
			return t.Editor.Keep(space)
		}
	}
	some, _, err := t.Now(table.ID).Page(m.ctx, txn.SpanOf(table.Space(catalog.RowsID).Prefix()), false, 1)
	if err != nil || len(some) == 0 {
		return err
	}
	return t.Fail(&rows.Unbuilt{Table: table.ID, Index: *x})
}

// rowsInOrder returns a table's rows in InnoDB's order, which decides their new AUTO_INCREMENT
// values and the first error. A rebuild reads no index, since it may be repairing them.
func (m *migration) rowsInOrder(table *catalog.Table) (*rows.Cursor, error) {
	reader := m.schema.txn.Now(table.ID)
	if x := table.ClusteredKey(); x != nil && x.ID != catalog.RowsID && !m.forced && table.KeyFormat == catalog.CollatedKeys {
		return rows.Matching(m.ctx, reader, table, x, nil)
	}
	return rows.Scan(reader, table), nil
}

// testRows reads the table, if it has new constraints or dates that a copy would have tested, and
// returns how many rows it read.
func (m *migration) testRows(table *catalog.Table, rules *write.Rules, copied bool) (read uint64, err error) {
	var fks []*write.ForeignKey
	for _, fk := range table.ForeignKeys {
		if slices.Contains(m.newForeignKeys, fk.Name) && m.schema.checksForeignKeys() {
			fks = append(fks, write.NewForeignKey(m.schema.catalog(), fk))
		}
	}
	checks := slices.ContainsFunc(table.Checks, func(c sql.CheckDefinition) bool { return c.Enforced && slices.Contains(m.newChecks, c.Name) })
	checks = checks || m.retestsChecks()
	dates := !copied && m.converts() && slices.ContainsFunc(m.columns, func(c *column) bool { return isRechecked(c.typ) })
	if len(fks) == 0 && !checks && !dates {
		return 0, nil
	}
	source, err := m.rowsInOrder(table)
	if err != nil {
		return 0, err
	}
	env := value.NewEnv(m.ctx)
	err = source.Each(m.ctx, func(stored rows.Stored) error {
		read++
		for at, c := range m.columns { // MySQL adds a constraint by copying the table.
			if isRechecked(c.typ) && c.Generated == "" {
				rules.Set(env, stored.Row, at, value.FromEngine(value.TypeOf(c.typ), stored.Row[at]), int(read))
			}
		}
		if err := env.Err(); err != nil {
			return err
		}
		if checks {
			if err := rules.Check(env, stored.Row); err != nil {
				return err
			}
		}
		for _, fk := range fks {
			if err := fk.Check(m.ctx, m.schema.txn, stored.Row); err != nil {
				return err
			}
		}
		return nil
	})
	return read, err
}

// setCounter acts on AUTO_INCREMENT = n, though it sets no less than the rows require.
func (m *migration) setCounter(table *catalog.Table) error {
	at := table.AutoIncrement()
	if m.autoIncrement == 0 || at < 0 {
		return nil
	}
	counter, last := m.schema.txn.Counters.Of(table.ID), m.autoIncrement-1
	stored, err := counter.Last(m.ctx)
	if err == nil && last < stored {
		err = rows.Scan(m.schema.txn.Now(table.ID), table).Each(m.ctx, func(stored rows.Stored) error {
			last = max(last, write.Count(stored.Row[at]))
			return nil
		})
	}
	if err == nil {
		// Transactions that hold values must not commit.
		err = m.schema.txn.Editor.DefineTable(m.ctx, m.schema.catalog().Find(table.Key()).Table)
	}
	if err != nil {
		return err
	}
	return counter.Reset(m.ctx, last)
}
