package scalar

import (
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/value"
)

// nameType is that of the name of a database, a user or a setting's value.
var nameType = value.TextType(collation.System, value.SystemConstant, 1024)

var sessionFacts = map[string]builder{
	"DATABASE":      name((*sql.Context).GetCurrentDatabase),
	"SCHEMA":        name((*sql.Context).GetCurrentDatabase),
	"VERSION":       name(func(ctx *sql.Context) string { return settings.Text(ctx.Session, "version") }),
	"USER":          name(client),
	"SESSION_USER":  name(client),
	"SYSTEM_USER":   name(client),
	"CURRENT_USER":  name(account),
	"CONNECTION_ID": number(value.UintType, func(ctx *sql.Context) int64 { return int64(ctx.ID()) }),
	"ROW_COUNT":     number(value.IntType, func(ctx *sql.Context) int64 { return ctx.GetLastQueryInfo().RowCount.Load() }),
	"FOUND_ROWS":    number(value.IntType, func(ctx *sql.Context) int64 { return ctx.GetLastQueryInfo().FoundRows.Load() }),
}

func client(ctx *sql.Context) string { return ctx.Client().User + "@" + ctx.Client().Address }

// account returns the name of the account that the client logged in to.
func account(ctx *sql.Context) string {
	return ctx.Session.(interface{ Account() catalog.AccountName }).Account().String()
}

// name binds a name that the session has, which is NULL if it is empty.
func name(get func(*sql.Context) string) builder {
	return func(*binder) binding {
		return strict(nameType, func(e *value.Env, _ []value.Value) value.Value {
			if text := get(e.Context()); text != "" {
				return value.Text(text, nameType.Collation)
			}
			return value.Null
		})
	}
}

func number(t value.Type, get func(*sql.Context) int64) builder {
	return func(*binder) binding {
		return strict(t, func(e *value.Env, _ []value.Value) value.Value { return value.Int(get(e.Context())) })
	}
}
