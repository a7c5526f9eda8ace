package backend

import (
	"errors"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
)

type database struct {
	txn *txn.Txn
	def *catalog.Database
}

var _ interface {
	sql.CollatedDatabase
	sql.ViewDatabase
} = (*database)(nil)

func (d *database) Name() string { return d.def.Name }

func (d *database) GetCollation(*sql.Context) sql.CollationID {
	return catalog.Collation(d.def.Collation)
}

func (d *database) name(table string) catalog.Name { return catalog.NameOf(d.def.Name, table) }

func (d *database) find(name string) catalog.Entry { return d.txn.Loaded().Find(d.name(name)) }

func (d *database) GetTableInsensitive(_ *sql.Context, name string) (sql.Table, bool, error) {
	name, target := strings.CutSuffix(name, rows.TargetSuffix)
	if def := d.find(name).Table; def != nil {
		return &table{txn: d.txn, def: def, target: target}, true, nil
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

// maxViews is how often one statement may use views. It ends views that name each other,
// whose expansion would overflow the stack.
const maxViews = 1000

func (d *database) GetViewDefinition(_ *sql.Context, name string) (sql.ViewDefinition, bool, error) {
	if view := d.find(name).View; view != nil {
		if d.txn.OpenView() > maxViews {
			return sql.ViewDefinition{}, false, d.txn.Fail(sqlerr.ViewRecursion.New(d.def.Name, name))
		}
		return view.ViewDefinition, true, nil
	}
	return sql.ViewDefinition{}, false, nil
}

// The engine reads views only from a database that has these methods too.

var errReadOnly = errors.New("the engine only reads")

func (*database) AllViews(*sql.Context) ([]sql.ViewDefinition, error)   { return nil, errReadOnly }
func (*database) CreateView(*sql.Context, string, string, string) error { return errReadOnly }
func (*database) DropView(*sql.Context, string) error                   { return errReadOnly }
func (*database) SetCollation(*sql.Context, sql.CollationID) error      { return errReadOnly }
