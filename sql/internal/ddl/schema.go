package ddl

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
)

// schemaEditor reads and changes the catalog in a statement's transaction. It keeps the tables
// consistent with each other: their names, and the foreign keys between them.
type schemaEditor struct {
	ctx *sql.Context
	txn *txn.Txn
}

// catalog returns the catalog with the statement's changes so far.
func (s *schemaEditor) catalog() *catalog.Catalog { return s.txn.Loaded() }

func (s *schemaEditor) checksForeignKeys() bool {
	return settings.On(s.ctx.Session, "foreign_key_checks")
}

// tableNamed returns the table that a statement is to change.
func (s *schemaEditor) tableNamed(name ast.TableName) (*catalog.Table, error) {
	if catalog.IsSystem(s.ctx.GetCurrentDatabase(), name) {
		return nil, sqlerr.DatabaseDenied.New(sql.InformationSchemaDatabaseName)
	}
	e, err := s.catalog().Resolve(s.ctx.GetCurrentDatabase(), name)
	if e.View != nil {
		err = sqlerr.WrongObject.New(e.View.Database, e.View.Name, "BASE TABLE")
	}
	return e.Table, err
}

// locate returns the database in which a table or a view is to have a name, and what has that name now.
func (s *schemaEditor) locate(name ast.TableName) (*catalog.Database, catalog.Entry, error) {
	if catalog.IsSystem(s.ctx.GetCurrentDatabase(), name) {
		return nil, catalog.Entry{}, sqlerr.DatabaseDenied.New(sql.InformationSchemaDatabaseName)
	}
	if err := checkName(name.Name.String(), sqlerr.WrongTable); err != nil {
		return nil, catalog.Entry{}, err
	}
	database, err := s.catalog().DatabaseOf(s.ctx.GetCurrentDatabase(), name)
	if err != nil {
		return nil, catalog.Entry{}, err
	}
	return database, s.catalog().Find(catalog.NameOf(database.Name, name.Name.String())), nil
}

// assignNewID gives a table an ID under which there are no keys yet.
func (s *schemaEditor) assignNewID(table *catalog.Table) error {
	id, err := s.txn.Counters.NewTableID(s.ctx)
	table.ID, table.KeyFormat = catalog.TableID(id), catalog.CollatedKeys
	table.Revision = 0
	table.Indexes = slices.DeleteFunc(table.Indexes, func(x catalog.Index) bool { return x.Building })
	return err
}

// editReferences edits the foreign keys, of any table, that have a parent.
func (s *schemaEditor) editReferences(parent catalog.Name, edit func(*sql.ForeignKeyConstraint)) error {
	for _, reference := range s.catalog().References(parent) {
		child := s.catalog().Find(catalog.NameOf(reference.Database, reference.Table)).Table.Clone()
		fk := &child.ForeignKeys[foreignKeyNamed(child.ForeignKeys, reference.Name)]
		fk.ParentColumns = slices.Clone(fk.ParentColumns)
		edit(fk)
		if err := s.txn.Editor.DefineTable(s.ctx, child); err != nil {
			return err
		}
	}
	return nil
}

// checkConstraintNames fails if a table's constraint has the name of another's in its database.
func (s *schemaEditor) checkConstraintNames(table *catalog.Table) error {
	own := s.txn.Editor.Unchanged().TableByID(table.ID)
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

func (s *schemaEditor) defineView(database, name string, columns []string, query, mode string, security catalog.Security) error {
	view := &catalog.View{Database: database, ViewDefinition: sql.ViewDefinition{Name: name, TextDefinition: tree.Unmark(query), SqlMode: mode}, Security: security}
	view.CreateViewStatement = "CREATE " + catalog.PrintView(name, columns, tree.Mark(query))
	return s.txn.Editor.Define(s.ctx, catalog.NameOf(database, name), catalog.Entry{View: view})
}
