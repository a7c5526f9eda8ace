package server

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/shardd/shardd/sql/internal/settings"
)

// fields describes the columns of a result to a client.
func fields(ctx *sql.Context, schema sql.Schema) []*querypb.Field {
	described := make([]*querypb.Field, len(schema))
	for i, column := range schema {
		described[i] = field(ctx, column)
	}
	return described
}

func field(ctx *sql.Context, c *sql.Column) *querypb.Field {
	name, table := encodeName(ctx.Session, c.Name), encodeName(ctx.Session, c.Source)
	f := &querypb.Field{
		Name: name, OrgName: name, Table: table, OrgTable: table, Database: encodeName(ctx.Session, c.DatabaseSource),
		Type: c.Type.Type(), ColumnLength: c.Type.MaxTextResponseByteLength(ctx),
	}
	switch charset := resultCharset(ctx.Session, c.Type); {
	case types.IsJSON(c.Type):
		f.Charset = uint32(sql.Collation_binary)
	case charset == sql.CharacterSet_utf8mb4:
		f.Charset = uint32(settings.DefaultCollation)
	default:
		f.Charset = uint32(charset.DefaultCollation())
	}
	switch t := c.Type.(type) {
	case sql.DecimalType:
		f.Decimals = uint32(t.Scale())
	case sql.DatetimeType:
		f.Decimals = uint32(t.Precision())
	}
	flag := func(flag querypb.MySqlFlag, set bool) {
		if set {
			f.Flags |= uint32(flag)
		}
	}
	flag(querypb.MySqlFlag_NOT_NULL_FLAG, !c.Nullable)
	flag(querypb.MySqlFlag_AUTO_INCREMENT_FLAG, c.AutoIncrement)
	flag(querypb.MySqlFlag_PRI_KEY_FLAG, c.PrimaryKey)
	flag(querypb.MySqlFlag_UNSIGNED_FLAG, types.IsUnsigned(c.Type))
	flag(querypb.MySqlFlag_BINARY_FLAG, types.IsBinaryType(c.Type))
	flag(querypb.MySqlFlag_ENUM_FLAG, types.IsEnum(c.Type))
	flag(querypb.MySqlFlag_SET_FLAG, types.IsSet(c.Type))
	return f
}
