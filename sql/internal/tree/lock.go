package tree

import (
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// ShareMarker stands for FOR SHARE, which the parser lacks, as the first table of a FOR UPDATE OF.
// It is too long to be the name of a table or an alias in MySQL.
var ShareMarker = strings.Repeat("shared", 43)

// Lock is the locking clause of a query.
type Lock struct {
	Shared, NoWait, SkipLocked bool
	// Tables is empty if it is for all of the FROM.
	Tables ast.TableNames
}

// LockOf returns the locking clause of a query, or nil.
func LockOf(query *ast.Select) *Lock {
	n := query.Lock
	if n == nil || n.Type == "" {
		return nil
	}
	lock := &Lock{
		Shared: n.Type == ast.ShareModeStr, NoWait: strings.HasSuffix(n.Type, " nowait"),
		SkipLocked: strings.HasSuffix(n.Type, " skip locked"), Tables: n.Tables,
	}
	if len(n.Tables) > 0 && n.Tables[0].Name.String() == ShareMarker {
		lock.Shared, lock.Tables = true, n.Tables[1:]
	}
	return lock
}
