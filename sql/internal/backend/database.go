package backend

import (
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
)

type database struct {
	txn *txn.Txn
	def *catalog.Database
}

var _ interface {
	sql.CollatedDatabase
	sql.IndexedTableCreator
	sql.TableCreator
	sql.TableDropper
	sql.TableRenamer
	sql.TriggerDatabase
	sql.ViewDatabase
} = (*database)(nil)

func (d *database) Name() string { return d.def.Name }

func (d *database) GetCollation(*sql.Context) sql.CollationID {
	return catalog.Collation(d.def.Collation)
}

func (d *database) SetCollation(ctx *sql.Context, collation sql.CollationID) error {
	d.def = &catalog.Database{Name: d.def.Name, Collation: catalog.CollationName(collation)}
	return d.txn.Define(ctx, d.name(""), catalog.Entry{Database: d.def})
}

func (d *database) name(table string) catalog.Name { return catalog.NameOf(d.def.Name, table) }

func (d *database) find(name string) catalog.Entry { return d.txn.Loaded().Find(d.name(name)) }

func (d *database) GetTableInsensitive(_ *sql.Context, name string) (sql.Table, bool, error) {
	if def := d.find(name).Table; def != nil {
		return &table{txn: d.txn, last: def, asOf: d.txn.Loaded()}, true, nil
	}
	return nil, false, nil
}

func (d *database) GetTableNames(*sql.Context) (names []string, _ error) {
	for _, e := range d.txn.Loaded().Within(d.def.Name) {
		if e.Table != nil {
			names = append(names, e.Table.Name)
		}
	}
	return names, nil
}

const maxName = 64

func checkName(name string) error {
	if name == "" || utf8.RuneCountInString(name) > maxName || !utf8.ValidString(name) {
		return mysql.NewSQLError(mysql.ERWrongTableName, mysql.SSClientError, "a name must be 1 to %d characters of UTF-8, which %q is not", maxName, name)
	}
	return nil
}

func (d *database) checkFree(name string) error {
	if err := checkName(name); err != nil || d.find(name) == (catalog.Entry{}) {
		return err
	}
	return sql.ErrTableAlreadyExists.New(name)
}

func (d *database) CreateTable(ctx *sql.Context, name string, schema sql.PrimaryKeySchema, collation sql.CollationID, comment string) error {
	if err := d.checkFree(name); err != nil {
		return err
	}
	id, err := d.txn.NewID(ctx)
	if err != nil {
		return err
	}
	def := &catalog.Table{Database: d.def.Name, Name: name, ID: catalog.TableID(id), KeyFormat: catalog.CollatedKeys, Collation: catalog.CollationName(collation), Comment: comment}
	if err := def.SetSchema(schema); err != nil {
		return err
	}
	return define(ctx, d.txn, def)
}

func (d *database) CreateIndexedTable(ctx *sql.Context, name string, schema sql.PrimaryKeySchema, key sql.IndexDef, collation sql.CollationID, comment string) error {
	if err := checkWholeColumns(key.Columns); err != nil {
		return err
	}
	return d.CreateTable(ctx, name, schema, collation, comment)
}

func checkWholeColumns(primaryKey []sql.IndexColumn) error {
	for _, column := range primaryKey {
		if column.Length > 0 {
			return sql.ErrUnsupportedIndexPrefix.New(column.Name)
		}
	}
	return nil
}

func (d *database) DropTable(ctx *sql.Context, name string) error {
	def := d.find(name).Table
	if def == nil {
		return sql.ErrTableNotFound.New(name)
	}
	return dropTable(ctx, d.txn, def)
}

func dropTable(ctx *sql.Context, t *txn.Txn, def *catalog.Table) error {
	if err := t.Condemn(catalog.Space{Table: def.ID}); err != nil {
		return err
	}
	return t.Define(ctx, catalog.NameOf(def.Database, def.Name), catalog.Entry{})
}

func (d *database) RenameTable(ctx *sql.Context, oldName, newName string) error {
	def := d.find(oldName).Table
	if def == nil {
		return sql.ErrTableNotFound.New(oldName)
	}
	if err := d.txn.Define(ctx, d.name(oldName), catalog.Entry{}); err != nil {
		return err
	}
	if err := d.checkFree(newName); err != nil {
		return err
	}
	def = def.Clone()
	def.Name = newName
	return d.txn.DefineTable(ctx, def)
}

func (d *database) CreateView(ctx *sql.Context, name, query, statement string) error {
	if d.find(name).View != nil {
		return sql.ErrExistingView.New(d.def.Name, name)
	}
	if err := d.checkFree(name); err != nil {
		return err
	}
	view := sql.ViewDefinition{Name: name, TextDefinition: query, CreateViewStatement: statement, SqlMode: sql.LoadSqlMode(ctx).String()}
	return d.txn.Define(ctx, d.name(name), catalog.Entry{View: &catalog.View{Database: d.def.Name, ViewDefinition: view}})
}

func (d *database) DropView(ctx *sql.Context, name string) error {
	if d.find(name).View == nil {
		return sql.ErrViewDoesNotExist.New(d.def.Name, name)
	}
	return d.txn.Define(ctx, d.name(name), catalog.Entry{})
}

func (d *database) GetViewDefinition(_ *sql.Context, name string) (sql.ViewDefinition, bool, error) {
	if view := d.find(name).View; view != nil {
		return view.ViewDefinition, true, nil
	}
	return sql.ViewDefinition{}, false, nil
}

func (d *database) AllViews(*sql.Context) (views []sql.ViewDefinition, _ error) {
	for _, e := range d.txn.Loaded().Within(d.def.Name) {
		if e.View != nil {
			views = append(views, e.View.ViewDefinition)
		}
	}
	return views, nil
}

// GetTriggers returns none. The engine, and dump tools, need to be able to ask.
func (d *database) GetTriggers(*sql.Context) ([]sql.TriggerDefinition, error) { return nil, nil }

func (d *database) CreateTrigger(*sql.Context, sql.TriggerDefinition) error {
	return supported.Refusal("CREATE TRIGGER")
}

func (d *database) DropTrigger(_ *sql.Context, name string) error {
	return sql.ErrTriggerDoesNotExist.New(name)
}
