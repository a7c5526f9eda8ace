package catalog

import "github.com/dolthub/vitess/go/mysql"

// Unsupported returns MySQL's error 1235, for something that shardsql does not do.
func Unsupported(what string) error {
	return mysql.NewSQLError(mysql.ERNotSupportedYet, mysql.SSClientError, "%s is not supported", what)
}
