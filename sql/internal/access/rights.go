// Package access decides who may log in and what their statements may do, and runs the
// statements that change accounts.
//
// Accounts are entries of the catalog, so a statement is judged by the grants of the same
// moment as the tables that it sees, on whichever frontend it runs. Check judges it by its
// tree, before it is planned. The engine's own checks are part of its planner, which is not used.
//
// The package keeps no state. It runs on the goroutine of a connection, as that logs in or runs a
// statement. The accounts that it reads are shared by all connections, so a change edits a copy.
package access

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
)

// The privileges that statements need. The others can be granted, and allow only what is refused anyway.
const (
	Select        catalog.Privileges = 1 << sql.PrivilegeType_Select
	Insert        catalog.Privileges = 1 << sql.PrivilegeType_Insert
	Update        catalog.Privileges = 1 << sql.PrivilegeType_Update
	Delete        catalog.Privileges = 1 << sql.PrivilegeType_Delete
	Create        catalog.Privileges = 1 << sql.PrivilegeType_Create
	Drop          catalog.Privileges = 1 << sql.PrivilegeType_Drop
	Reload        catalog.Privileges = 1 << sql.PrivilegeType_Reload
	Process       catalog.Privileges = 1 << sql.PrivilegeType_Process
	GrantOption   catalog.Privileges = 1 << sql.PrivilegeType_GrantOption
	References    catalog.Privileges = 1 << sql.PrivilegeType_References
	Index         catalog.Privileges = 1 << sql.PrivilegeType_Index
	Alter         catalog.Privileges = 1 << sql.PrivilegeType_Alter
	ShowDatabases catalog.Privileges = 1 << sql.PrivilegeType_ShowDB
	Super         catalog.Privileges = 1 << sql.PrivilegeType_Super
	LockTables    catalog.Privileges = 1 << sql.PrivilegeType_LockTables
	CreateView    catalog.Privileges = 1 << sql.PrivilegeType_CreateView
	ShowView      catalog.Privileges = 1 << sql.PrivilegeType_ShowView
	CreateUser    catalog.Privileges = 1 << sql.PrivilegeType_CreateUser
)

// OfColumns is the privileges that concern a table's columns, without which those are hidden.
const OfColumns = Select | Insert | Update | References

// The privileges that can be held on a table, and on a database.
var (
	ofTables    = OfColumns | Delete | Create | Drop | GrantOption | Index | Alter | CreateView | ShowView | catalog.PrivilegesOf(sql.PrivilegeType_Trigger)
	ofDatabases = ofTables | LockTables | catalog.PrivilegesOf(
		sql.PrivilegeType_CreateTempTable, sql.PrivilegeType_Execute, sql.PrivilegeType_CreateRoutine, sql.PrivilegeType_AlterRoutine, sql.PrivilegeType_Event)
)

// grantable returns the privileges that can be held at a level.
func grantable(level catalog.Level) catalog.Privileges {
	switch {
	case level.Table != "":
		return ofTables
	case level.Database != "":
		return ofDatabases
	}
	return catalog.AllPrivileges
}

// Caller returns the account that a statement's connection has logged in to.
func Caller(ctx *sql.Context) catalog.AccountName {
	return ctx.Session.(interface{ Account() catalog.AccountName }).Account()
}

var root = &catalog.Account{AccountName: catalog.Root, Grants: []catalog.Grant{{Privileges: catalog.AllPrivileges}}}

// find returns an account, or nil.
func find(c *catalog.Catalog, name catalog.AccountName) *catalog.Account {
	if name == catalog.Root {
		return root
	}
	return c.Find(name.Name()).Account
}

// Rights is all that an account has been granted.
type Rights []catalog.Grant

// RightsOf returns an account's rights. One that has been dropped has none.
func RightsOf(c *catalog.Catalog, name catalog.AccountName) Rights {
	if account := find(c, name); account != nil {
		return account.Grants
	}
	return nil
}

// at returns what has been granted at just one level.
func (r Rights) at(level catalog.Level) catalog.Privileges {
	for _, g := range r {
		if g.Level == level {
			return g.Privileges
		}
	}
	return 0
}

// Global returns the privileges that hold everywhere.
func (r Rights) Global() catalog.Privileges { return r.at(catalog.Level{}) }

// OnDatabase returns the privileges that hold for all of a database. As in MySQL, of several
// patterns that match it only the most specific counts.
func (r Rights) OnDatabase(name string) catalog.Privileges {
	name = strings.ToLower(name)
	var granted catalog.Privileges
	best := -1
	for _, g := range r {
		if g.Database != "" && g.Table == "" && specificity(g.Database) > best && matches(g.Database, name) {
			granted, best = g.Privileges, specificity(g.Database)
		}
	}
	return granted | r.Global()&ofDatabases
}

// OnTable returns the privileges that hold for a table or a view. Anyone may read information_schema.
func (r Rights) OnTable(database, table string) catalog.Privileges {
	if isSystem(database) {
		return Select
	}
	return (r.OnDatabase(database) | r.at(tableLevel(database, table))) & ofTables
}

func tableLevel(database, table string) catalog.Level {
	return catalog.Level{Database: strings.ToLower(database), Table: strings.ToLower(table)}
}

// hasTableIn reports whether one of some privileges has been granted on a table of a database.
func (r Rights) hasTableIn(database string, p catalog.Privileges) bool {
	return slices.ContainsFunc(r, func(g catalog.Grant) bool {
		return g.Table != "" && g.Database == strings.ToLower(database) && g.Privileges&p != 0
	})
}

// MayUse reports whether anything but GRANT OPTION is held in a database.
func (r Rights) MayUse(database string) bool {
	return isSystem(database) || r.OnDatabase(database)&^GrantOption != 0 || r.hasTableIn(database, ^GrantOption)
}

// SeesDatabase reports whether a database is listed.
func (r Rights) SeesDatabase(database string) bool {
	return r.Global()&ShowDatabases != 0 || r.MayUse(database) || r.OnDatabase(database) != r.Global()&ofDatabases || r.hasTableIn(database, GrantOption)
}

// SeesTable reports whether a table or a view is listed.
func (r Rights) SeesTable(database, table string) bool {
	return r.OnTable(database, table)&^GrantOption != 0 || r.at(tableLevel(database, table)) != 0
}

// ReadsAccounts reports whether the grants of others are shown. MySQL keeps them in a database of this name.
func (r Rights) ReadsAccounts() bool { return r.OnDatabase(accountsDatabase)&Select != 0 }

const accountsDatabase = "mysql"

func isSystem(database string) bool {
	return strings.EqualFold(database, sql.InformationSchemaDatabaseName)
}
