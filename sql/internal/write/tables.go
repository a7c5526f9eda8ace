package write

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
)

// openTables is the tables that a statement writes, whether it names them or reaches them
// through foreign keys.
type openTables struct {
	ctx     *sql.Context
	env     *value.Env
	txn     *txn.Txn
	catalog *catalog.Catalog
	cache   *Cache
	targets map[catalog.TableID]*target
	// foundParents holds the referenced keys that are known to exist. Whatever may remove a
	// key must clear it.
	foundParents map[string]bool
}

func newOpenTables(env *value.Env, t *txn.Txn, c *catalog.Catalog, cache *Cache) *openTables {
	return &openTables{
		ctx: env.Context(), env: env, txn: t, catalog: c, cache: cache,
		targets: map[catalog.TableID]*target{}, foundParents: map[string]bool{},
	}
}

// named returns the table that a statement names.
func (o *openTables) named(name ast.TableName) (*target, error) {
	if catalog.IsSystem(o.ctx.GetCurrentDatabase(), name) {
		return nil, sqlerr.DatabaseDenied.New(sql.InformationSchemaDatabaseName)
	}
	e, err := o.catalog.Resolve(o.ctx.GetCurrentDatabase(), name)
	if err != nil {
		return nil, err
	}
	if e.View != nil {
		return nil, supported.Refusal("writing through a view")
	}
	return o.open(e.Table)
}

// missing returns the error for a table that a statement reads, and that does not exist, or nil.
// MySQL opens all tables first, so that is its answer to a statement with several faults.
func (o *openTables) missing(statement ast.Statement) (err error) {
	with := &ast.With{Ctes: tree.All[*ast.CommonTableExpr](statement)}
	tree.Inspect(statement, func(n ast.SQLNode) bool {
		if table, ok := n.(*ast.AliasedTableExpr); ok && err == nil {
			err = o.checkExists(table, with)
		}
		_, defines := n.(*ast.With) // A common table may be unused.
		return !defines
	})
	return err
}

func (o *openTables) checkExists(table *ast.AliasedTableExpr, with *ast.With) error {
	name, named := table.Expr.(ast.TableName)
	if !named || isCommonTable(with, name) || strings.EqualFold(name.Name.String(), "dual") {
		return nil
	}
	name.Name = ast.NewTableIdent(strings.TrimSuffix(name.Name.String(), rows.TargetSuffix))
	_, err := o.catalog.Resolve(o.ctx.GetCurrentDatabase(), name)
	if sqlerr.NoSuchTable.Is(err) {
		return err
	}
	return nil
}

// open returns the target for a table, which is the same one throughout the statement.
func (o *openTables) open(table *catalog.Table) (*target, error) {
	if t := o.targets[table.ID]; t != nil {
		return t, nil
	}
	rules, err := o.cache.rulesOf(o.ctx, o.catalog, table)
	if err != nil {
		return nil, err
	}
	t := &target{ctx: o.ctx, env: o.env, tables: o, Rules: rules, writer: rows.Writer{Txn: o.txn, Table: table}, auto: table.AutoIncrement()}
	o.targets[table.ID] = t
	if !settings.On(o.ctx.Session, "foreign_key_checks") {
		return t, nil
	}
	for _, fk := range table.ForeignKeys {
		t.own = append(t.own, NewForeignKey(o.catalog, fk))
	}
	for _, fk := range o.catalog.References(catalog.NameOf(table.Database, table.Name)) {
		t.referencing = append(t.referencing, NewForeignKey(o.catalog, fk))
	}
	slices.SortStableFunc(t.own, func(a, b *ForeignKey) int { return a.childKey - b.childKey })
	slices.SortStableFunc(t.referencing, func(a, b *ForeignKey) int { return cmp.Or(a.parentKey-b.parentKey, cmp.Compare(a.Name, b.Name)) })
	return t, nil
}

// undoOnError calls write, and undoes its writes to every table if it fails.
func (o *openTables) undoOnError(write func() error) error {
	before := o.txn.Savepoint()
	err := write()
	if err != nil {
		o.txn.RollbackTo(before)
		clear(o.foundParents)
	}
	return err
}
