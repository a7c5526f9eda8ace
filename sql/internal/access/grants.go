package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// levelOf returns the level that follows ON.
func (a administrator) levelOf(object ast.GrantObjectType, on ast.PrivilegeLevel) (catalog.Level, error) {
	level := catalog.Level{Database: strings.ToLower(cmp.Or(on.Database, a.ctx.GetCurrentDatabase())), Table: strings.ToLower(on.TableRoutine)}
	switch {
	case object != ast.GrantObjectType_Any && object != ast.GrantObjectType_Table:
		return level, supported.Refusal("a privilege on a routine")
	case level.Database == "":
		return level, sqlerr.NoDatabase.New()
	case isSystem(level.Database):
		return level, a.databaseDenied(level.Database)
	case on.Database == "*" && level.Table == "*":
		return catalog.Level{}, nil
	case level.Table == "*":
		level.Table = ""
	}
	return level, nil
}

// privilegesOf returns the set that a statement lists for a level.
func privilegesOf(list []ast.Privilege, level catalog.Level) (set catalog.Privileges, _ error) {
	for _, listed := range list {
		p, known := sql.PrivilegeTypeFromString(strings.ToUpper(listed.String()))
		switch {
		case len(listed.Columns) > 0:
			return 0, supported.Refusal("a privilege on columns")
		case listed.Type == ast.PrivilegeType_All:
			set |= grantable(level) &^ GrantOption
		case known:
			set |= catalog.PrivilegesOf(p)
		case listed.Type != ast.PrivilegeType_Usage:
			return 0, supported.Refusal("the privilege " + strings.ToUpper(listed.String()))
		}
	}
	switch misplaced := set &^ grantable(level); {
	case misplaced != 0 && level.Table != "":
		return 0, sqlerr.IllegalGrant.New(misplaced.Names()[0])
	case misplaced != 0:
		return 0, sqlerr.WrongUsage.New("DB GRANT", "GLOBAL PRIVILEGES")
	}
	return set, nil
}

// mayPass fails unless the caller holds GRANT OPTION and some privileges for all of a level.
func (a administrator) mayPass(p catalog.Privileges, level catalog.Level) error {
	p |= GrantOption
	switch {
	case level.Table != "":
		return a.needOnTable(p, level.Database, level.Table)
	case level.Database != "" && specificity(level.Database) == exact:
		return a.needOnDatabase(p, unescaped(level.Database))
	case p&^(a.rights.Global()|a.rights.at(level)) == 0: // One pattern is not compared with another.
		return nil
	case level.Database != "":
		return a.databaseDenied(level.Database)
	}
	return sqlerr.AccessDenied.New(a.account.User, a.account.Host, "YES")
}

// requested returns what GRANT or REVOKE is about, if the caller may pass that on.
func (a administrator) requested(list []ast.Privilege, object ast.GrantObjectType, on ast.PrivilegeLevel) (g catalog.Grant, err error) {
	g.Level, err = a.levelOf(object, on)
	if err != nil {
		return g, err
	}
	g.Privileges, err = privilegesOf(list, g.Level)
	if err != nil {
		return g, err
	}
	return g, a.mayPass(g.Privileges, g.Level)
}

// with returns rights that have just some privileges at a level. They are sorted: the global
// level, then databases, then tables.
func (r Rights) with(level catalog.Level, p catalog.Privileges) Rights {
	r = slices.DeleteFunc(slices.Clone(r), func(g catalog.Grant) bool { return g.Level == level })
	if p != 0 {
		r = append(r, catalog.Grant{Level: level, Privileges: p})
	}
	slices.SortFunc(r, func(a, b catalog.Grant) int {
		return cmp.Or(cmp.Compare(min(len(a.Table), 1), min(len(b.Table), 1)), cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
	})
	return r
}

func (a administrator) grant(n *ast.GrantPrivilege) error {
	if n.As != nil {
		return supported.Refusal("GRANT ... AS")
	}
	g, err := a.requested(n.Privileges, n.ObjectType, n.PrivilegeLevel)
	if err != nil {
		return err
	}
	if g.Table != "" && g.Privileges&Create == 0 && a.catalog.Find(catalog.NameOf(g.Database, g.Table)) == (catalog.Entry{}) {
		return sqlerr.NoSuchTable.New(g.Database, g.Table)
	}
	for _, user := range n.To {
		account, err := a.open(nameOf(user))
		if err != nil {
			return err
		}
		if account == nil {
			return sqlerr.GrantToNobody.New()
		}
		held := Rights(account.Grants)
		account.Grants = held.with(g.Level, held.at(g.Level)|g.Privileges|when(n.WithGrantOption, GrantOption))
		if err := a.save(account); err != nil {
			return err
		}
	}
	return nil
}

func (a administrator) revoke(n *ast.RevokePrivilege) error {
	if n.Auth.AuthType == ast.AuthType_REVOKE_ALL {
		return a.revokeAll(n)
	}
	g, err := a.requested(n.Privileges, n.ObjectType, n.PrivilegeLevel)
	if err != nil {
		return err
	}
	all := n.Privileges[0].Type == ast.PrivilegeType_All
	for _, user := range n.From {
		name := nameOf(user)
		account, err := a.open(name)
		if err != nil {
			return err
		}
		absent := sqlerr.NoSuchGrant.New(name.User, name.Host)
		if g.Table != "" {
			absent = sqlerr.NoSuchTableGrant.New(name.User, name.Host, g.Table)
		}
		switch {
		case account == nil && n.IgnoreUnknownUser:
			a.warn("Warning", sqlerr.NoSuchAccount.New(name.User, name.Host))
		case account == nil:
			err = absent
		case Rights(account.Grants).revocable(g, all):
			err = a.withdraw(account, g, all)
		case n.IfExists:
			a.warn("Warning", absent)
		default:
			err = absent
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// revocable reports whether REVOKE finds what it lists, or anything if it says ALL. At the global level it need not.
func (r Rights) revocable(g catalog.Grant, all bool) bool {
	held := r.at(g.Level)
	return g.Database == "" || held != 0 && (all || g.Privileges&^held == 0)
}

// withdraw takes privileges from an account. As in MySQL, ALL ON *.* takes those of every level.
func (a administrator) withdraw(account *catalog.Account, g catalog.Grant, all bool) error {
	held := Rights(account.Grants)
	account.Grants = held.with(g.Level, held.at(g.Level)&^g.Privileges)
	if all && g.Database == "" {
		account.Grants = nil
	}
	return a.save(account)
}

// revokeAll runs REVOKE ALL, GRANT OPTION.
func (a administrator) revokeAll(n *ast.RevokePrivilege) error {
	if err := a.needGlobal(CreateUser); err != nil {
		return err
	}
	for _, user := range n.From {
		account, err := a.open(nameOf(user))
		switch {
		case err != nil:
		case account != nil:
			err = a.withdraw(account, catalog.Grant{}, true)
		case !n.IgnoreUnknownUser:
			err = sqlerr.CannotRevokeAll.New()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Visible returns the accounts whose grants the caller may see.
func Visible(ctx *sql.Context, c *catalog.Catalog) []*catalog.Account {
	g, all := newGuard(ctx, c), append(c.Accounts(), root)
	return slices.DeleteFunc(all, func(a *catalog.Account) bool { return a.AccountName != g.account && !g.rights.ReadsAccounts() })
}

// ShowGrants returns the account that SHOW GRANTS is about, and the statements that would give it its rights.
func ShowGrants(ctx *sql.Context, c *catalog.Catalog, n *ast.ShowGrants) (name catalog.AccountName, statements []string, _ error) {
	g := newGuard(ctx, c)
	name = g.account
	if n.For != nil {
		name = nameOf(*n.For)
	}
	account := find(c, name)
	switch {
	case len(n.Using) > 0:
		return name, nil, supported.Refusal("a role")
	case name != g.account && !g.rights.ReadsAccounts():
		return name, nil, g.tableDenied(Select, "user")
	case account == nil:
		return name, nil, sqlerr.NoSuchGrant.New(name.User, name.Host)
	}
	for _, grant := range Rights(account.Grants).Listed() {
		statements = append(statements, printGrant(grant, name))
	}
	return name, statements, nil
}

// Listed returns the grants, with one for the global level even if that is empty.
func (r Rights) Listed() []catalog.Grant {
	if r.Global() == 0 {
		return append([]catalog.Grant{{}}, r...)
	}
	return r
}

func printGrant(g catalog.Grant, to catalog.AccountName) string {
	held := g.Privileges &^ GrantOption
	list := cmp.Or(strings.Join(held.Names(), ", "), "USAGE")
	if g.Database != "" && held|GrantOption == grantable(g.Level) {
		list = "ALL PRIVILEGES"
	}
	text := "GRANT " + list + " ON " + quoteOrAll(g.Database) + "." + quoteOrAll(g.Table) + " TO " + to.Quoted()
	if g.Privileges&GrantOption != 0 {
		text += " WITH GRANT OPTION"
	}
	return text
}

func quoteOrAll(name string) string {
	if name == "" {
		return "*"
	}
	return catalog.Quote(name)
}
