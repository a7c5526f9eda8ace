package ddl

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

func (s *statement) dropTables(n *ast.DDL) error {
	return s.dropNamed(n.FromTables, n.IfExists, func(e catalog.Entry) (bool, error) { return e.Table != nil, nil })
}

func (s *statement) dropViews(n *ast.DDL) error {
	return s.dropNamed(n.FromViews, n.IfExists, func(e catalog.Entry) (bool, error) {
		if e.Table != nil {
			return false, sqlerr.WrongObject.New(e.Table.Database, e.Table.Name, "VIEW")
		}
		return e.View != nil, nil
	})
}

// dropNamed drops all of the named tables or views, or none.
func (s *statement) dropNamed(names ast.TableNames, ifExists bool, wanted func(catalog.Entry) (bool, error)) error {
	var (
		entries []catalog.Entry
		missing []string
	)
	for _, name := range names {
		_, e, err := s.place(name)
		if err != nil && !sqlerr.UnknownDatabase.Is(err) {
			return err
		}
		found, err := wanted(e)
		switch {
		case err != nil:
			return err
		case !found:
			missing = append(missing, cmp.Or(name.DbQualifier.String(), s.ctx.GetCurrentDatabase())+"."+name.Name.String())
		case slices.Contains(entries, e):
			return sqlerr.DuplicateAlias.New(name.Name.String())
		default:
			entries = append(entries, e)
		}
	}
	if len(missing) > 0 {
		if err := s.unless(ifExists, sqlerr.UnknownTable.New(strings.Join(missing, ","))); err != nil {
			return err
		}
	}
	return s.drop(entries)
}

// drop drops tables and views, unless a table that stays references one.
func (s *statement) drop(entries []catalog.Entry) error {
	for _, e := range entries {
		if e.Table != nil {
			if err := s.txn.Condemn(catalog.Space{Table: e.Table.ID}); err != nil {
				return err
			}
		}
		if err := s.txn.Define(s.ctx, e.Name(), catalog.Entry{}); err != nil {
			return err
		}
	}
	for _, e := range entries {
		if children := s.catalog().References(e.Name()); e.Table != nil && len(children) > 0 && s.checksForeignKeys() {
			return sqlerr.DropsParent.New(e.Table.Name, children[0].Name, children[0].Table)
		}
	}
	return nil
}

// truncate gives a table new keys.
func (s *statement) truncate(name ast.TableName) error {
	table, err := s.tableNamed(name)
	if sqlerr.WrongObject.Is(err) {
		return sqlerr.NoSuchTable.New(cmp.Or(name.DbQualifier.String(), s.ctx.GetCurrentDatabase()), name.Name.String())
	}
	if err != nil {
		return err
	}
	for _, fk := range s.catalog().References(table.Key()) {
		if s.checksForeignKeys() && catalog.NameOf(fk.Database, fk.Table) != table.Key() {
			return sqlerr.TruncatesParent.New(catalog.Quote(fk.Database) + "." + catalog.Quote(fk.Table) + ", CONSTRAINT " + catalog.Quote(fk.Name))
		}
	}
	empty := table.Clone()
	if err := s.renew(empty); err != nil {
		return err
	}
	return errors.Join(s.txn.Condemn(catalog.Space{Table: table.ID}), s.txn.DefineTable(s.ctx, empty))
}

// renew gives a table an ID under which there are no keys yet.
func (s *statement) renew(table *catalog.Table) error {
	id, err := s.txn.NewID(s.ctx)
	table.ID, table.KeyFormat = catalog.TableID(id), catalog.CollatedKeys
	table.Indexes = slices.DeleteFunc(table.Indexes, func(x catalog.Index) bool { return x.Building })
	return err
}

func (s *statement) renameAll(from, to ast.TableNames) error {
	for i := range from {
		e, err := s.catalog().Resolve(s.ctx.GetCurrentDatabase(), from[i])
		if err == nil {
			err = s.rename(e, to[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *statement) rename(e catalog.Entry, to ast.TableName) error {
	database, taken, err := s.place(to)
	if err != nil {
		return err
	}
	name := to.Name.String()
	if taken != (catalog.Entry{}) && (taken != e || e.Table == nil || e.Table.Name == name) {
		return sqlerr.TableExists.New(name)
	}
	children := s.catalog().References(e.Name())
	if err := s.txn.Define(s.ctx, e.Name(), catalog.Entry{}); err != nil {
		return err
	}
	if e.View != nil {
		return s.renameView(e.View, database, name)
	}
	table := e.Table.Clone()
	table.Database, table.Name = database.Name, name
	for i := range table.ForeignKeys {
		fk := &table.ForeignKeys[i]
		fk.Database, fk.Table, fk.Name = table.Database, name, renumbered(fk.Name, e.Table.Name, name, foreignKeyInfix)
	}
	for i := range table.Checks {
		table.Checks[i].Name = renumbered(table.Checks[i].Name, e.Table.Name, name, checkInfix)
	}
	if err := cmp.Or(s.checkConstraintNames(table), s.txn.DefineTable(s.ctx, table)); err != nil {
		return err
	}
	if len(children) == 0 {
		return nil
	}
	return s.editReferences(e.Name(), func(fk *sql.ForeignKeyConstraint) { fk.ParentDatabase, fk.ParentTable = table.Database, name })
}

// renumbered returns the name that a constraint takes when its table is renamed.
func renumbered(constraint, from, to, infix string) string {
	if number, generated := strings.CutPrefix(constraint, from+infix); generated {
		return to + infix + number
	}
	return constraint
}

// editReferences edits the foreign keys, of any table, that have a parent.
func (s *statement) editReferences(parent catalog.Name, edit func(*sql.ForeignKeyConstraint)) error {
	for _, reference := range s.catalog().References(parent) {
		child := s.catalog().Find(catalog.NameOf(reference.Database, reference.Table)).Table.Clone()
		fk := &child.ForeignKeys[foreignKeyNamed(child.ForeignKeys, reference.Name)]
		fk.ParentColumns = slices.Clone(fk.ParentColumns)
		edit(fk)
		if err := s.txn.DefineTable(s.ctx, child); err != nil {
			return err
		}
	}
	return nil
}
