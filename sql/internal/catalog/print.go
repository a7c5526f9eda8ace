package catalog

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// Quote returns a name as an identifier of SQL.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

var escaper = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", `\0`, "\n", `\n`, "\r", `\r`)

// QuoteText returns a text as a literal of SQL.
func QuoteText(text string) string { return "'" + escaper.Replace(text) + "'" }

// QuoteAll returns a list of identifiers.
func QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// PrintForeignKey returns a foreign key as SHOW CREATE TABLE and errors give it.
func PrintForeignKey(fk sql.ForeignKeyConstraint) string {
	parent := Quote(fk.ParentTable)
	if !strings.EqualFold(fk.ParentDatabase, fk.Database) {
		parent = Quote(fk.ParentDatabase) + "." + parent
	}
	text := fmt.Sprintf("CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s)", Quote(fk.Name), QuoteAll(fk.Columns), parent, QuoteAll(fk.ParentColumns))
	return text + printAction("DELETE", fk.OnDelete) + printAction("UPDATE", fk.OnUpdate)
}

func printAction(event string, action sql.ForeignKeyReferentialAction) string {
	if action == "" || action == sql.ForeignKeyReferentialAction_DefaultAction || action == sql.ForeignKeyReferentialAction_NoAction {
		return ""
	}
	return " ON " + event + " " + string(action)
}

// PrintView returns the end of a CREATE VIEW. Columns is nil if they have the names that the query gives them.
func PrintView(name string, columns []string, query string) string {
	if columns == nil {
		return fmt.Sprintf("VIEW %s AS %s", Quote(name), query)
	}
	return fmt.Sprintf("VIEW %s (%s) AS %s", Quote(name), QuoteAll(columns), query)
}

// Parse returns the tree of a view's definition.
func (v *View) Parse() (*ast.ViewSpec, error) {
	statement, err := ast.ParseWithOptions(context.Background(), v.CreateViewStatement, sql.NewSqlModeFromString(v.SqlMode).ParserOptions())
	if create, ok := statement.(*ast.DDL); ok && create.ViewSpec != nil {
		return create.ViewSpec, nil
	}
	return nil, cmp.Or[error](err, sqlerr.InvalidView.New(v.Database, v.Name))
}

// Columns returns the list of names in a view's definition, if it has one.
func (v *View) Columns() (names []string, _ error) {
	spec, err := v.Parse()
	if err != nil {
		return nil, err
	}
	for _, name := range spec.Columns {
		names = append(names, name.String())
	}
	return names, nil
}

// PrintType returns a column's type as MySQL spells it, without its collation.
func (c Column) PrintType() string {
	if c.Members != nil {
		members := make([]string, len(c.Members))
		for i, member := range c.Members {
			members[i] = QuoteText(member)
		}
		return c.Type + "(" + strings.Join(members, ",") + ")"
	}
	name := c.Type
	for _, clause := range []string{" CHARACTER SET ", " COLLATE ", " SRID "} {
		name, _, _ = strings.Cut(name, clause)
	}
	if strings.Contains(name, "time") {
		name = strings.TrimSuffix(name, "(0)")
	}
	if c.Unsigned {
		name += " unsigned"
	}
	return name
}

// HasCharset reports whether a column holds text, and not bytes.
func (c Column) HasCharset() bool { return c.Collation != "" && c.Collation != "binary" }

// LiteralDefault returns the column's default in a time zone, if that is a text or a number.
func (c Column) LiteralDefault(zone time.Duration) (text string, ok bool) {
	e, _ := ParseExpression(c.DefaultIn(zone)) // It is nil if there is no default.
	literal, ok := e.(*ast.SQLVal)
	if !ok || literal.Type != ast.StrVal && literal.Type != ast.IntVal && literal.Type != ast.FloatVal {
		return "", false
	}
	text = string(literal.Val)
	if n, err := strconv.Atoi(text); err == nil && literal.Type == ast.IntVal && c.Members != nil { // Format 1 may have a member's number.
		var labels []string
		for i, member := range c.Members {
			if c.Type == "enum" && n == i+1 || c.Type == "set" && n>>i&1 == 1 {
				labels = append(labels, member)
			}
		}
		text = strings.Join(labels, ",")
	}
	return text, true
}

// HasDefault reports whether a column has a default other than NULL.
func (c Column) HasDefault() bool { return c.Default != "" && !strings.EqualFold(c.Default, "NULL") }
