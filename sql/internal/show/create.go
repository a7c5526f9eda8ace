package show

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

func (s statement) createDatabase() (Result, error) {
	database, err := s.catalog.DatabaseOf("", ast.TableName{DbQualifier: ast.NewTableIdent(s.Database)})
	if err != nil {
		return Result{}, err
	}
	text := "CREATE DATABASE "
	if s.IfNotExists {
		text += "/*!32312 IF NOT EXISTS*/ "
	}
	text += catalog.Quote(database.Name) + " /*!40100 DEFAULT CHARACTER SET " + charsetOf(database.Collation)
	if needsName(database.Collation) {
		text += " COLLATE " + database.Collation
	}
	result := Texts("Database", "Create Database")
	result.Rows = []sql.Row{{database.Name, text + " */ /*!80016 DEFAULT ENCRYPTION='N' */"}}
	return result, nil
}

func charsetOf(collation string) string { return catalog.Collation(collation).CharacterSet().Name() }

// needsName reports whether MySQL prints a collation after its character set.
func needsName(collation string) bool {
	charset := catalog.Collation(collation).CharacterSet()
	return charset == sql.CharacterSet_utf8mb4 || charset.DefaultCollation().Name() != collation
}

func (s statement) create(view bool) (Result, error) {
	if catalog.IsSystem(s.ctx.GetCurrentDatabase(), s.Table) {
		return Result{}, supported.Refusal("SHOW CREATE for information_schema")
	}
	e, err := s.catalog.Resolve(s.ctx.GetCurrentDatabase(), s.Table)
	switch {
	case err != nil:
		return Result{}, err
	case e.View != nil:
		columns, err := e.View.Columns()
		text := "CREATE ALGORITHM=UNDEFINED DEFINER=" + e.View.DefinedBy().Quoted() + " SQL SECURITY " + e.View.SecurityType() + " " +
			catalog.PrintView(e.View.Name, columns, e.View.TextDefinition)
		result := Texts("View", "Create View", "character_set_client", "collation_connection")
		result.Rows = []sql.Row{{e.View.Name, text, "utf8mb4", supported.DefaultCollation}}
		return result, err
	case view:
		return Result{}, sqlerr.WrongObject.New(e.Table.Database, e.Table.Name, "VIEW")
	}
	var last uint64
	if at := e.Table.AutoIncrement(); at >= 0 {
		last, err = s.txn.Counters.Of(e.Table.ID).Last(s.ctx)
		if t := value.TypeOf(e.Table.Schema.Schema[at].Type); t.Kind.Integer() { // The next value stops at the column's greatest.
			_, greatest := t.Range()
			last = min(last, value.NewEnv(s.ctx).Bits(greatest)-1)
		}
	}
	result := Texts("Table", "Create Table")
	result.Rows = []sql.Row{{e.Table.Name, printTable(e.Table, last, value.ZoneOf(s.ctx).Go())}}
	return result, err
}

// printTable returns a table's CREATE TABLE. Last is its greatest AUTO_INCREMENT value so far.
func printTable(t *catalog.Table, last uint64, zone time.Duration) string {
	var lines []string
	for _, c := range t.Columns {
		if !c.System {
			lines = append(lines, printColumn(c, t.Collation, zone))
		}
	}
	for _, x := range t.Keys() {
		lines = append(lines, printKey(t, x))
	}
	for _, fk := range t.ForeignKeys {
		lines = append(lines, catalog.PrintForeignKey(fk))
	}
	for _, check := range t.Checks {
		line := fmt.Sprintf("CONSTRAINT %s CHECK (%s)", catalog.Quote(check.Name), check.CheckExpression)
		if !check.Enforced {
			line += " /*!80016 NOT ENFORCED */"
		}
		lines = append(lines, line)
	}
	text := fmt.Sprintf("CREATE TABLE %s (\n  %s\n) ENGINE=InnoDB", catalog.Quote(t.Name), strings.Join(lines, ",\n  "))
	if last > 0 {
		text += fmt.Sprintf(" AUTO_INCREMENT=%d", last+1)
	}
	text += " DEFAULT CHARSET=" + charsetOf(t.Collation)
	if needsName(t.Collation) {
		text += " COLLATE=" + t.Collation
	}
	if t.Comment != "" {
		text += " COMMENT=" + catalog.QuoteText(t.Comment)
	}
	return text
}

func printColumn(c catalog.Column, tableCollation string, zone time.Duration) string {
	words := []string{catalog.Quote(c.Name), c.PrintType()}
	add := func(condition bool, more ...string) {
		if condition {
			words = append(words, more...)
		}
	}
	own := c.HasCharset() && c.Collation != tableCollation
	add(own, "CHARACTER SET", charsetOf(c.Collation))
	add(own || c.HasCharset() && needsName(c.Collation) && c.Collation != supported.DefaultCollation, "COLLATE", c.Collation)
	add(c.Generated != "", "GENERATED ALWAYS AS", c.Generated)
	add(c.Virtual, "VIRTUAL")
	add(c.Generated != "" && !c.Virtual, "STORED")
	add(!c.Nullable, "NOT NULL")
	add(c.Nullable && strings.HasPrefix(c.Type, "timestamp"), "NULL")
	_, srid, hasSRID := strings.Cut(c.Type, " SRID ")
	add(hasSRID, "/*!80003 SRID", srid, "*/")
	isBlob := strings.HasSuffix(c.PrintType(), "text") || strings.HasSuffix(c.PrintType(), "blob")
	switch text, literal := c.LiteralDefault(zone); {
	case c.UnlistedDefault:
	case literal && (isBlob || c.Type == "json"): // Format 1 allowed what MySQL allows only in brackets.
		add(true, "DEFAULT", "("+catalog.QuoteText(text)+")")
	case literal:
		add(true, "DEFAULT", catalog.QuoteText(text))
	case c.HasDefault():
		add(true, "DEFAULT", c.Default)
	default:
		add(c.Nullable && !c.NoDefault && !isBlob && c.Generated == "" && !c.AutoIncrement, "DEFAULT NULL")
	}
	add(c.OnUpdate != "", "ON UPDATE", c.OnUpdate)
	add(c.AutoIncrement, "AUTO_INCREMENT")
	add(c.Comment != "", "COMMENT", catalog.QuoteText(c.Comment))
	return strings.Join(words, " ")
}

func printKey(t *catalog.Table, x *catalog.Index) string {
	parts := make([]string, len(x.Columns))
	for n, at := range x.Columns {
		parts[n] = catalog.Quote(t.Columns[at].Name)
		if t.Columns[at].System {
			parts[n] = t.Columns[at].Generated
			if !strings.HasPrefix(parts[n], "(") {
				parts[n] = "(" + parts[n] + ")"
			}
		}
		if x.Prefix(n) > 0 {
			parts[n] += fmt.Sprintf("(%d)", x.Prefix(n))
		}
		if slices.Contains(x.Descending, n) {
			parts[n] += " DESC"
		}
	}
	text := "KEY " + catalog.Quote(x.Name)
	switch {
	case x.ID == catalog.RowsID:
		text = "PRIMARY KEY"
	case x.Unique:
		text = "UNIQUE " + text
	}
	text += " (" + strings.Join(parts, ",") + ")"
	if x.Comment != "" {
		text += " COMMENT " + catalog.QuoteText(x.Comment)
	}
	return text
}
