package access

import (
	"cmp"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
)

// This file checks the statements that read and write rows. Names are not resolved by scope as
// the planner does. Where a name could stand for several things, all of them are checked, so
// that the two can differ only by a denial.

// reads checks SELECT on every table that is named in a FROM, other than one which is only written.
func (k *checker) reads(unread *ast.AliasedTableExpr) error {
	for _, table := range k.tables {
		name, stored := k.stored(table)
		if !stored || table == unread {
			continue
		}
		if err := k.need(Select, name); err != nil {
			return err
		}
		if view := k.entry(name).View; view != nil {
			if err := k.view(view); err != nil {
				return err
			}
		}
	}
	return k.lockingReads()
}

func (k *checker) entry(name ast.TableName) catalog.Entry {
	return k.catalog.Find(catalog.NameOf(k.databaseOf(name), name.Name.String()))
}

// stored returns the name of a table in a FROM, unless that cannot be a stored table or a view.
func (k *checker) stored(table *ast.AliasedTableExpr) (ast.TableName, bool) {
	name, named := table.Expr.(ast.TableName)
	if !named {
		return name, false
	}
	if plain, suffixed := strings.CutSuffix(name.Name.String(), rows.TargetSuffix); suffixed {
		name.Name = ast.NewTableIdent(plain)
	}
	if !name.DbQualifier.IsEmpty() || k.entry(name) != (catalog.Entry{}) {
		return name, true
	}
	defines := func(common *ast.CommonTableExpr) bool {
		return strings.EqualFold(common.As.String(), name.Name.String())
	}
	return name, !strings.EqualFold(name.Name.String(), "dual") && !slices.ContainsFunc(tree.All[*ast.CommonTableExpr](k.root), defines)
}

// lockingReads keeps an account that only reads from making writers wait by FOR UPDATE.
func (k *checker) lockingReads() error {
	const enough = Update | Delete | LockTables
	for _, table := range k.tables {
		name, stored := k.stored(table)
		database := k.databaseOf(name)
		if !stored || (k.rights.OnDatabase(database)|k.rights.OnTable(database, name.Name.String()))&enough != 0 {
			continue
		}
		locks := func(query *ast.Select) bool {
			lock := tree.LockOf(query)
			return lock != nil && !lock.Shared && slices.Contains(joined(query.From), table)
		}
		if slices.ContainsFunc(tree.All[*ast.Select](k.root), locks) {
			return sqlerr.TableForbidden.New("SELECT with locking clause", k.account.User, k.client, name.Name.String())
		}
	}
	return nil
}

// joined returns the tables of a FROM, without those of its subqueries.
func joined(from ast.TableExprs) (tables []*ast.AliasedTableExpr) {
	tree.Inspect(from, func(n ast.SQLNode) bool {
		table, isTable := n.(*ast.AliasedTableExpr)
		if isTable {
			tables = append(tables, table)
		}
		_, subquery := n.(*ast.Subquery)
		return !isTable && !subquery
	})
	return tables
}

// viewUse is a view whose query runs with an account's privileges.
type viewUse struct {
	view    *catalog.View
	account catalog.AccountName
}

// view checks a view's query. A denial does not tell what the view is made of.
func (k *checker) view(v *catalog.View) error {
	use := viewUse{v, v.DefinedBy()}
	if v.Invoker {
		use.account = k.account
	}
	if k.views[use] {
		return nil
	}
	if k.views == nil {
		k.views = map[viewUse]bool{}
	}
	k.views[use] = true
	if find(k.catalog, use.account) == nil {
		return sqlerr.NoSuchDefiner.New(use.account.User, use.account.Host)
	}
	spec, err := v.Parse()
	if err != nil {
		return err
	}
	inner := checker{guard: k.guard, root: spec.ViewExpr, tables: tree.All[*ast.AliasedTableExpr](spec.ViewExpr), database: v.Database, views: k.views}
	if k.explains {
		explainer := inner
		explainer.explains, explainer.views = true, map[viewUse]bool{use: true}
		if k.needOnTable(ShowView, v.Database, v.Name) != nil || explainer.reads(nil) != nil {
			return sqlerr.CannotExplain.New()
		}
	}
	inner.account, inner.rights = use.account, RightsOf(k.catalog, use.account)
	if inner.reads(nil) != nil {
		return sqlerr.InvalidView.New(v.Database, v.Name)
	}
	return nil
}

func (k *checker) insert(n *ast.Insert) error {
	err := k.need(Insert|when(n.Action == ast.ReplaceStr, Delete)|when(len(n.OnDup) > 0, Update), n.Table)
	for _, assignment := range n.OnDup {
		err = cmp.Or(err, k.readsColumns(n.Table, assignment.Expr))
	}
	return err
}

// readsColumns checks SELECT on a table that is written, if some clauses may read its columns.
func (k *checker) readsColumns(table ast.TableName, clauses ...ast.SQLNode) error {
	if k.need(Select, table) == nil {
		return nil
	}
	definition := k.entry(table).Table
	for _, clause := range clauses {
		for _, column := range tree.All[*ast.ColName](clause) {
			if definition != nil && definition.ColumnNamed(column.Name.String()) >= 0 {
				return sqlerr.ColumnForbidden.New(k.account.User, k.client, column.Name.String(), definition.Name)
			}
		}
	}
	return nil
}

// changeOne checks an UPDATE or a DELETE without a join, which needs SELECT only if it reads a column.
func (k *checker) changeOne(p catalog.Privileges, table *ast.AliasedTableExpr, clauses ...ast.SQLNode) error {
	name, stored := k.stored(table)
	if !stored {
		return k.reads(nil)
	}
	return cmp.Or(k.need(p, name), k.reads(table), k.readsColumns(name, clauses...))
}

// changeJoined checks an UPDATE or a DELETE of a join, which may write the tables that isTarget reports.
func (k *checker) changeJoined(p catalog.Privileges, from ast.TableExprs, isTarget func(alias string, table *catalog.Table) bool) error {
	for _, table := range joined(from) {
		name, stored := k.stored(table)
		if stored && isTarget(cmp.Or(table.As.String(), name.Name.String()), k.entry(name).Table) {
			if err := k.need(p, name); err != nil {
				return err
			}
		}
	}
	return k.reads(nil)
}

// only returns the table of a FROM that has just one, or nil.
func only(from ast.TableExprs) *ast.AliasedTableExpr {
	if len(from) != 1 {
		return nil
	}
	table, _ := from[0].(*ast.AliasedTableExpr)
	return table
}

func (k *checker) update(n *ast.Update) error {
	if table := only(n.TableExprs); table != nil {
		clauses := []ast.SQLNode{n.Where, n.OrderBy}
		for _, assignment := range n.Exprs {
			clauses = append(clauses, assignment.Expr)
		}
		return k.changeOne(Update, table, clauses...)
	}
	return k.changeJoined(Update, n.TableExprs, func(alias string, table *catalog.Table) bool {
		return slices.ContainsFunc(n.Exprs, func(a *ast.AssignmentExpr) bool {
			if qualifier := a.Name.Qualifier.Name.String(); qualifier != "" {
				return strings.EqualFold(qualifier, alias)
			}
			return table == nil || table.ColumnNamed(a.Name.Name.String()) >= 0
		})
	})
}

func (k *checker) delete(n *ast.Delete) error {
	if table := only(n.TableExprs); table != nil {
		return k.changeOne(Delete, table, n.Where, n.OrderBy)
	}
	return k.changeJoined(Delete, n.TableExprs, func(alias string, _ *catalog.Table) bool {
		return len(n.Targets) == 0 || slices.ContainsFunc(n.Targets, func(t ast.TableName) bool { return strings.EqualFold(t.Name.String(), alias) })
	})
}
