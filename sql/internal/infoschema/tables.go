package infoschema

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

func charsetOf(collation string) string { return catalog.Collation(collation).CharacterSet().Name() }

var schemata = definition{"CATALOG_NAME SCHEMA_NAME DEFAULT_CHARACTER_SET_NAME DEFAULT_COLLATION_NAME SQL_PATH DEFAULT_ENCRYPTION", func(r *reader) error {
	all := append(r.catalog.Databases(), &catalog.Database{Name: sql.InformationSchemaDatabaseName, Collation: Text.Collation().Name()})
	slices.SortFunc(all, func(a, b *catalog.Database) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	for _, d := range all {
		if r.rights.SeesDatabase(d.Name) {
			r.add(def, d.Name, charsetOf(d.Collation), d.Collation, nil, "NO")
		}
	}
	return nil
}}

// tables gives no sizes or times.
var tables = definition{`TABLE_CATALOG TABLE_SCHEMA TABLE_NAME TABLE_TYPE ENGINE #VERSION ROW_FORMAT #TABLE_ROWS #AVG_ROW_LENGTH #DATA_LENGTH
	#MAX_DATA_LENGTH #INDEX_LENGTH #DATA_FREE #AUTO_INCREMENT CREATE_TIME UPDATE_TIME CHECK_TIME TABLE_COLLATION #CHECKSUM CREATE_OPTIONS TABLE_COMMENT`,
	func(r *reader) error {
		entries := r.entries()
		var counted []catalog.TableID
		for _, e := range entries {
			if e.Table != nil && e.Table.AutoIncrement() >= 0 {
				counted = append(counted, e.Table.ID)
			}
		}
		last, err := r.txn.Counters.Last(r.ctx, counted)
		for _, e := range entries {
			if v := e.View; v != nil {
				r.add(def, v.Database, v.Name, "VIEW", nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, "VIEW")
				continue
			}
			t := e.Table
			next := when(last[t.ID] > 0, int(min(last[t.ID], math.MaxInt64-1))+1)
			r.add(def, t.Database, t.Name, "BASE TABLE", "InnoDB", 10, "Dynamic", nil, nil, nil, nil, nil, nil, next, nil, nil, nil, t.Collation, nil, "", t.Comment)
		}
		return err
	}}

var views = definition{`TABLE_CATALOG TABLE_SCHEMA TABLE_NAME VIEW_DEFINITION CHECK_OPTION IS_UPDATABLE DEFINER SECURITY_TYPE
	CHARACTER_SET_CLIENT COLLATION_CONNECTION`, func(r *reader) error {
	for _, e := range r.entries() {
		if v := e.View; v != nil {
			const toShow = access.Select | access.ShowView
			shown := r.rights.OnTable(nameOf(e))&toShow == toShow || v.DefinedBy() == access.Caller(r.ctx)
			r.add(def, v.Database, v.Name, choose(shown, v.TextDefinition, ""), "NONE", "NO", v.DefinedBy().String(), v.SecurityType(),
				"utf8mb4", supported.DefaultCollation)
		}
	}
	return nil
}}

var columns = definition{`TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME #ORDINAL_POSITION COLUMN_DEFAULT IS_NULLABLE DATA_TYPE
	#CHARACTER_MAXIMUM_LENGTH #CHARACTER_OCTET_LENGTH #NUMERIC_PRECISION #NUMERIC_SCALE #DATETIME_PRECISION CHARACTER_SET_NAME COLLATION_NAME
	COLUMN_TYPE COLUMN_KEY EXTRA PRIVILEGES COLUMN_COMMENT GENERATION_EXPRESSION #SRS_ID`, func(r *reader) error {
	for _, e := range r.entries() {
		privileges := strings.ToLower(strings.Join((r.rights.OnTable(nameOf(e)) & access.OfColumns).Names(), ","))
		if privileges == "" {
			continue
		}
		t := e.Table
		if e.View != nil {
			t = r.asTable(e.View)
		}
		position := 0
		for at, c := range t.Columns {
			if !c.System {
				position++
				r.addColumn(t, at, position, privileges)
			}
		}
	}
	return nil
}}

// asTable returns a table with a view's columns. As in MySQL, a view that is no longer valid has none.
func (r *reader) asTable(v *catalog.View) *catalog.Table {
	name := ast.TableName{DbQualifier: ast.NewTableIdent(v.Database), Name: ast.NewTableIdent(v.Name)}
	schema, _ := r.database.Describe(r.ctx, tree.SelectAll(name))
	t := &catalog.Table{Database: v.Database, Name: v.Name, Schema: sql.PrimaryKeySchema{Schema: schema}}
	for _, column := range schema {
		c := catalog.Column{Name: column.Name, Nullable: column.Nullable}
		c.SetType(column.Type)
		t.Columns = append(t.Columns, c)
	}
	return t
}

func (r *reader) addColumn(table *catalog.Table, at, position int, privileges string) {
	c, declared := table.Columns[at], table.Schema.Schema[at].Type
	t, printed := value.TypeOf(declared), c.PrintType()
	var characters, bytes, precision, scale, srid any
	switch {
	case types.IsGeometry(declared):
		id, has := declared.(sql.SpatialColumnType).GetSpatialTypeSRID()
		srid = when(has, int(id))
	case types.IsTextBlob(declared):
		characters = catalog.BlobBytes(printed)
		bytes = characters
	case t.Kind == value.KindEnum:
		longest := c.LongestValue()
		characters, bytes = longest, longest*t.Collation.MaxBytes()
	case t.Kind == value.KindText:
		characters, bytes = t.Length, t.Bytes()
	case t.Kind == value.KindBit:
		precision = t.Length
	case t.Kind.Approximate() && t.Length > 0:
		precision, scale = t.Length, t.Scale
	case t.Kind.Approximate():
		precision = cmp.Or(c.ListedPrecision, choose(t.Kind == value.KindFloat, 12, 22))
	case t.Kind.Exact() && t.Kind != value.KindYear:
		precision, scale = choose(strings.HasPrefix(printed, "mediumint"), 7, t.Length), t.Scale
	}
	dataType := printed[:strings.IndexAny(printed+" ", "( ")]
	r.add(def, table.Database, table.Name, c.Name, position, defaultOf(c, table.DefaultsZone), choose(c.Nullable, "YES", "NO"), dataType,
		characters, bytes, precision, scale, when(t.Kind == value.KindDateTime || t.Kind == value.KindTime, t.Scale),
		when(c.HasCharset(), charsetOf(c.Collation)), when(c.HasCharset(), c.Collation),
		printed, keyOf(table, at), extraOf(c), privileges, c.Comment, unbracketed(c.Generated), srid)
}

// unbracketed returns a saved expression without the brackets that it is saved in.
func unbracketed(text string) string {
	if strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")") {
		return text[1 : len(text)-1]
	}
	return text
}

func defaultOf(c catalog.Column, zone time.Duration) any {
	text, literal := c.LiteralDefault(zone)
	switch {
	case c.UnlistedDefault:
		return nil
	case literal && c.Collation == "binary" && text != "":
		listed, _, _ := strings.Cut(text, "\x00") // MySQL stops at the first zero byte.
		return fmt.Sprintf("0x%X", listed)
	case literal:
		return text
	}
	return when(c.HasDefault(), unbracketed(c.Default))
}

func extraOf(c catalog.Column) string {
	var words []string
	switch {
	case c.AutoIncrement:
		return "auto_increment"
	case c.Generated != "":
		return choose(c.Virtual, "VIRTUAL GENERATED", "STORED GENERATED")
	case c.ComputedDefault():
		words = append(words, "DEFAULT_GENERATED")
	}
	if c.OnUpdate != "" {
		words = append(words, "on update "+c.OnUpdate)
	}
	return strings.Join(words, " ")
}

func keyOf(t *catalog.Table, at int) string {
	if clustered := t.ClusteredKey(); clustered != nil && slices.Contains(clustered.Columns, at) {
		return "PRI"
	}
	keys := t.Keys()
	first := slices.IndexFunc(keys, func(x *catalog.Index) bool { return x.Columns[0] == at })
	if first < 0 {
		return ""
	}
	return choose(keys[first].Unique && len(keys[first].Columns) == 1, "UNI", "MUL")
}

// Entry returns a table of information_schema as if it were a view of the catalog.
func Entry(name string) catalog.Entry {
	return catalog.Entry{View: &catalog.View{Database: sql.InformationSchemaDatabaseName, ViewDefinition: sql.ViewDefinition{Name: name}}}
}

// Entries is Entry for each of the tables.
func Entries() (entries []catalog.Entry) {
	for _, name := range supported.SystemTables {
		entries = append(entries, Entry(name))
	}
	return entries
}
