package enginefix

import (
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
)

// formatter prints ENUM and SET columns for SHOW CREATE TABLE. The engine gives their
// defaults as numbers in quotes, and does not escape a backslash in a member.
type formatter struct{ sql.SchemaFormatter }

var escaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

func (f formatter) GenerateCreateTableColumnDefinition(column *sql.Column, byDefault, onUpdate string, collation sql.CollationID) string {
	var (
		members []string
		name    func(uint64) string
	)
	switch t := column.Type.(type) {
	case sql.EnumType:
		members, name = t.Values(), func(n uint64) string { text, _ := t.At(int(n)); return text }
	case sql.SetType:
		members, name = t.Values(), func(n uint64) string { text, _ := t.BitsToString(n); return text }
	default:
		return f.SchemaFormatter.GenerateCreateTableColumnDefinition(column, byDefault, onUpdate, collation)
	}
	if n, err := strconv.ParseUint(strings.Trim(byDefault, "'"), 10, 64); err == nil {
		byDefault = "'" + escaper.Replace(name(n)) + "'"
	}
	plain := *column
	plain.Type = listed{column.Type.(collated), members}
	return f.SchemaFormatter.GenerateCreateTableColumnDefinition(&plain, byDefault, onUpdate, collation)
}

type collated interface {
	sql.Type
	sql.TypeWithCollation
}

// listed is an ENUM or a SET that prints its members as SQL.
type listed struct {
	collated
	members []string
}

func (l listed) StringWithTableCollation(collation sql.CollationID) string {
	text := l.collated.StringWithTableCollation(collation)
	members := make([]string, len(l.members))
	for i, m := range l.members {
		members[i] = "'" + escaper.Replace(m) + "'"
	}
	return text[:strings.Index(text, "(")+1] + strings.Join(members, ",") + text[strings.LastIndex(text, ")"):]
}
