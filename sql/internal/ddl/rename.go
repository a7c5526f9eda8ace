package ddl

import (
	"cmp"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

func (s *schemaEditor) renameAll(from, to ast.TableNames) error {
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

func (s *schemaEditor) rename(e catalog.Entry, to ast.TableName) error {
	database, taken, err := s.locate(to)
	if err != nil {
		return err
	}
	name := to.Name.String()
	if taken != (catalog.Entry{}) && (taken != e || e.Table == nil || e.Table.Name == name) {
		return sqlerr.TableExists.New(name)
	}
	children := s.catalog().References(e.Name())
	if err := s.txn.Editor.Define(s.ctx, e.Name(), catalog.Entry{}); err != nil {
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
	if err := cmp.Or(s.checkConstraintNames(table), s.txn.Editor.DefineTable(s.ctx, table)); err != nil {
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

func (s *schemaEditor) renameView(view *catalog.View, database *catalog.Database, name string) error {
	if !strings.EqualFold(view.Database, database.Name) {
		return supported.Refusal("moving a view to another database")
	}
	columns, err := view.Columns()
	if err != nil {
		return err
	}
	return s.defineView(view.Database, name, columns, view.TextDefinition, view.SqlMode, view.Security)
}
