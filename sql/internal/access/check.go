package access

import (
	"cmp"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
)

// Check fails unless the caller may run a statement. It does not edit the tree. A kind of
// statement that is not known here is for root alone.
func Check(ctx *sql.Context, t *txn.Txn, statement ast.Statement, text tree.Text) error {
	caller := Caller(ctx)
	if caller == catalog.Root {
		return nil
	}
	tables := tree.All[*ast.AliasedTableExpr](statement)
	switch statement.(type) {
	case nil, ast.SelectStatement, *ast.Set, *ast.Prepare, *ast.Deallocate, *ast.Kill:
		if len(tables) == 0 { // It need not wait for the catalog.
			return nil
		}
	}
	c, err := t.Catalog(ctx)
	if err != nil {
		return err
	}
	k := checker{guard: newGuard(ctx, c), root: statement, tables: tables, database: ctx.GetCurrentDatabase(), text: text}
	return k.statement(statement)
}

// guard holds one account's rights against what is asked of it, and words the denials.
type guard struct {
	catalog *catalog.Catalog
	account catalog.AccountName
	rights  Rights
	// client is the address that the statement came from.
	client string
}

func newGuard(ctx *sql.Context, c *catalog.Catalog) guard {
	return guard{catalog: c, account: Caller(ctx), rights: RightsOf(c, Caller(ctx)), client: ctx.Client().Address}
}

// MayUse fails unless the caller may choose a database, which need not exist.
func MayUse(ctx *sql.Context, c *catalog.Catalog, database string) error {
	return newGuard(ctx, c).mayUse(database)
}

// MayKill fails unless a connection is of the caller's user, or the caller has SUPER.
func MayKill(ctx *sql.Context, t *txn.Txn, victim sql.Process) error {
	caller := Caller(ctx)
	if caller == catalog.Root || caller.User == victim.User {
		return nil
	}
	c, err := t.Catalog(ctx)
	if err == nil && RightsOf(c, caller).Global()&Super == 0 {
		err = sqlerr.NotOwnerOfThread.New(victim.Connection)
	}
	return err
}

func (g guard) mayUse(database string) error {
	if database != "" && !g.rights.MayUse(database) {
		return g.databaseDenied(database)
	}
	return nil
}

func (g guard) databaseDenied(database string) error {
	return sqlerr.DatabaseForbidden.New(g.account.User, g.account.Host, database)
}

func (g guard) tableDenied(missing catalog.Privileges, table string) error {
	return sqlerr.TableForbidden.New(strings.Join(missing.Names(), ", "), g.account.User, g.client, table)
}

func (g guard) needGlobal(p catalog.Privileges) error {
	if missing := p &^ g.rights.Global(); missing != 0 {
		return sqlerr.NeedsPrivilege.New(strings.Join(missing.Names(), ", "))
	}
	return nil
}

func (g guard) needOnDatabase(p catalog.Privileges, database string) error {
	switch {
	case database == "":
		return sqlerr.NoDatabase.New()
	case p&^g.rights.OnDatabase(database) != 0, isSystem(database):
		return g.databaseDenied(database)
	}
	return nil
}

func (g guard) needOnTable(p catalog.Privileges, database, table string) error {
	missing := p &^ g.rights.OnTable(database, table)
	switch {
	case database == "":
		return sqlerr.NoDatabase.New()
	case missing != 0 && isSystem(database):
		return g.databaseDenied(database)
	case missing != 0:
		return g.tableDenied(missing, table)
	}
	return nil
}

// checker finds what one statement, or the query of one view, needs of an account.
type checker struct {
	guard
	root ast.SQLNode
	// tables is all that root names in a FROM, at any depth.
	tables []*ast.AliasedTableExpr
	// database is that of the names that give none.
	database string
	text     tree.Text
	// explains is set if the plan will be shown, and with it what views are made of.
	explains bool
	// views is those whose queries have been checked, or are being checked.
	views map[viewUse]bool
}

func (k *checker) databaseOf(name ast.TableName) string {
	return cmp.Or(name.DbQualifier.String(), k.database)
}

// need fails unless privileges are held on each of some tables.
func (k *checker) need(p catalog.Privileges, names ...ast.TableName) error {
	for _, name := range names {
		if err := k.needOnTable(p, k.databaseOf(name), name.Name.String()); err != nil {
			return err
		}
	}
	return nil
}

func (k *checker) statement(statement ast.Statement) (err error) {
	switch n := statement.(type) {
	case *ast.Explain:
		k.explains = true
		return k.statement(n.Statement)
	case *ast.Update:
		return k.update(n)
	case *ast.Delete:
		return k.delete(n)
	case ast.SelectStatement, *ast.Set, *ast.Kill:
	case *ast.Insert:
		err = k.insert(n)
	case *ast.Load:
		err = k.need(Insert|when(strings.EqualFold(strings.TrimSpace(n.IgnoreOrReplace), ast.ReplaceStr), Delete), n.Table)
	case *ast.LockTables:
		err = k.lock()
	case *ast.DBDDL:
		err = k.changeDatabase(n)
	case *ast.AlterTable:
		err = k.alterTable(n)
	case *ast.DDL:
		err = k.define(n)
	case *ast.Analyze:
		err = k.need(Select|when(k.text.First() != ast.CHECK, Insert), n.Tables...)
	case *ast.Show:
		err = k.show(n)
	case *ast.Flush:
		err = k.needGlobal(Reload)
	case *ast.Use, *ast.CreateUser, *ast.DropUser, *ast.RenameUser, *ast.GrantPrivilege, *ast.RevokePrivilege, *ast.ShowGrants:
		// MayUse, Run and ShowGrants check these.
	default:
		err = sqlerr.NeedsPrivilege.New("root's")
	}
	if err != nil {
		return err
	}
	return k.reads(nil)
}

func when(condition bool, p catalog.Privileges) catalog.Privileges {
	if condition {
		return p
	}
	return 0
}

func (k *checker) lock() error {
	for _, table := range k.tables {
		name, _ := table.Expr.(ast.TableName)
		if err := k.needOnDatabase(LockTables, k.databaseOf(name)); err != nil {
			return err
		}
	}
	return nil
}

func (k *checker) changeDatabase(n *ast.DBDDL) error {
	switch n.Action {
	case ast.CreateStr:
		return k.needOnDatabase(Create, n.DBName)
	case ast.DropStr:
		return k.needOnDatabase(Drop, n.DBName)
	}
	return k.needOnDatabase(Alter, cmp.Or(n.DBName, k.database))
}

func (k *checker) alterTable(n *ast.AlterTable) error {
	needed := Alter
	if first := k.text.First(); first == ast.CREATE || first == ast.DROP { // These are of an index.
		needed = Index
	}
	err := k.need(needed, n.Table)
	for _, clause := range n.Statements {
		if clause.Action == ast.RenameStr {
			err = cmp.Or(err, k.rename(ast.TableNames{n.Table}, clause.ToTables))
		}
	}
	return cmp.Or(err, k.references(n.Table))
}

func (k *checker) rename(from, to ast.TableNames) error {
	return cmp.Or(k.need(Alter|Drop, from...), k.need(Create|Insert, to...))
}

// references checks the parents of the foreign keys that a table is to get.
func (k *checker) references(child ast.TableName) error {
	for _, key := range tree.All[*ast.ForeignKeyDefinition](k.root) {
		parent := key.ReferencedTable
		if err := k.needOnTable(References, cmp.Or(parent.DbQualifier.String(), k.databaseOf(child)), parent.Name.String()); err != nil {
			return err
		}
	}
	return nil
}

func (k *checker) define(n *ast.DDL) error {
	switch {
	case IsAccountChange(n): // Run checks it.
		return nil
	case n.ViewSpec != nil:
		return k.need(CreateView|when(n.OrReplace, Drop), n.ViewSpec.ViewName)
	case n.Action == ast.CreateStr:
		err := k.need(Create|when(n.OptSelect != nil, Insert), n.Table)
		if n.OptLike != nil {
			err = cmp.Or(err, k.need(Select, n.OptLike.LikeTables...))
		}
		return cmp.Or(err, k.references(n.Table))
	case n.Action == ast.DropStr:
		return cmp.Or(k.need(Drop, n.FromTables...), k.need(Drop, n.FromViews...))
	case n.Action == ast.TruncateStr:
		return k.need(Drop, n.Table)
	case n.Action == ast.RenameStr:
		return k.rename(n.FromTables, n.ToTables)
	}
	return sqlerr.NeedsPrivilege.New("root's")
}

// show checks what SHOW names. What it lists is filtered by information_schema.
func (k *checker) show(n *ast.Show) error {
	database := n.Database
	if n.ShowTablesOpt != nil {
		database = n.ShowTablesOpt.DbName
	}
	kind := strings.ToLower(n.Type)
	if n.Table.IsEmpty() {
		if kind == "tables" || kind == ast.TableStatusStr {
			database = cmp.Or(database, k.database)
			if k.rights.hasTableIn(database, catalog.AllPrivileges) {
				return nil
			}
		}
		return k.mayUse(database)
	}
	database, table := cmp.Or(database, k.databaseOf(n.Table)), n.Table.Name.String()
	held := k.rights.OnTable(database, table) &^ GrantOption
	if kind != ast.CreateTableStr && k.rights.at(tableLevel(database, table)) == 0 { // MySQL asks for SELECT, or for a grant on the table itself.
		held &= Select
	}
	isView := k.catalog.Find(catalog.NameOf(database, table)).View != nil
	switch {
	case kind == ast.CreateViewStr, kind == ast.CreateTableStr && isView:
		return k.needOnTable(Select|ShowView, database, table)
	case held == 0:
		return k.needOnTable(Select, database, table)
	}
	return nil
}
