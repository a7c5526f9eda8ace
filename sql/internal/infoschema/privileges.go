package infoschema

import (
	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/catalog"
)

var userPrivileges = definition{"GRANTEE TABLE_CATALOG PRIVILEGE_TYPE IS_GRANTABLE",
	eachPrivilege(func(r *reader, level catalog.Level, grantee, privilege, grantable string) {
		if level.Database == "" {
			r.add(grantee, def, privilege, grantable)
		}
	})}

var schemaPrivileges = definition{"GRANTEE TABLE_CATALOG TABLE_SCHEMA PRIVILEGE_TYPE IS_GRANTABLE",
	eachPrivilege(func(r *reader, level catalog.Level, grantee, privilege, grantable string) {
		if level.Database != "" && level.Table == "" {
			r.add(grantee, def, level.Database, privilege, grantable)
		}
	})}

var tablePrivileges = definition{"GRANTEE TABLE_CATALOG TABLE_SCHEMA TABLE_NAME PRIVILEGE_TYPE IS_GRANTABLE",
	eachPrivilege(func(r *reader, level catalog.Level, grantee, privilege, grantable string) {
		if level.Table != "" {
			r.add(grantee, def, level.Database, level.Table, privilege, grantable)
		}
	})}

// eachPrivilege returns the rows function that calls add for each privilege of the accounts that the caller may see.
func eachPrivilege(add func(r *reader, level catalog.Level, grantee, privilege, grantable string)) func(*reader) error {
	return func(r *reader) error {
		for _, account := range access.Visible(r.ctx, r.catalog) {
			grantee := "'" + account.User + "'@'" + account.Host + "'"
			for _, g := range access.Rights(account.Grants).Listed() {
				names := (g.Privileges &^ access.GrantOption).Names()
				if names == nil {
					names = []string{"USAGE"}
				}
				for _, name := range names {
					add(r, g.Level, grantee, name, choose(g.Privileges&access.GrantOption != 0, "YES", "NO"))
				}
			}
		}
		return nil
	}
}
