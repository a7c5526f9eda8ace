package ddl

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

func (s *schemaEditor) dropTables(n *ast.DDL) error {
	return s.dropNamed(n.FromTables, n.IfExists, func(e catalog.Entry) (bool, error) { return e.Table != nil, nil })
}

func (s *schemaEditor) dropViews(n *ast.DDL) error {
	return s.dropNamed(n.FromViews, n.IfExists, func(e catalog.Entry) (bool, error) {
		if e.Table != nil {
			return false, sqlerr.WrongObject.New(e.Table.Database, e.Table.Name, "VIEW")
		}
		return e.View != nil, nil
	})
}

// dropNamed drops all of the named tables or views, or none.
func (s *schemaEditor) dropNamed(names ast.TableNames, ifExists bool, wanted func(catalog.Entry) (bool, error)) error {
	var (
		entries []catalog.Entry
		missing []string
	)
	for _, name := range names {
		_, e, err := s.locate(name)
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
		if err := failUnless(s.ctx, ifExists, sqlerr.UnknownTable.New(strings.Join(missing, ","))); err != nil {
			return err
		}
	}
	return s.drop(entries)
}

// drop drops tables and views, unless a table that stays references one.
func (s *schemaEditor) drop(entries []catalog.Entry) error {
	for _, e := range entries {
		if e.Table != nil {
			if err := s.txn.Editor.MarkForGC(catalog.Space{Table: e.Table.ID}); err != nil {
				return err
			}
		}
		if err := s.txn.Editor.Define(s.ctx, e.Name(), catalog.Entry{}); err != nil {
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
func (s *schemaEditor) truncate(name ast.TableName) error {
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
	if err := s.assignNewID(empty); err != nil {
		return err
	}
	return errors.Join(s.txn.Editor.MarkForGC(catalog.Space{Table: table.ID}), s.txn.Editor.DefineTable(s.ctx, empty))
}
