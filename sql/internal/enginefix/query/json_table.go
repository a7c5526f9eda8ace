package query

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// jsonTable is JSON_TABLE: the rows that paths find in a document.
type jsonTable struct {
	document *expr
	root     *jsonLevel
	columns  []field
}

// jsonLevel is a COLUMNS clause. Each match of its path gives a row, or else one for each row of its nested levels.
type jsonLevel struct {
	find    func(*value.JSON) []*value.JSON
	columns []*jsonColumn
	nested  []*jsonLevel
}

// jsonColumn is a column of a jsonTable. One that has no path is FOR ORDINALITY.
type jsonColumn struct {
	value.Column
	// at is its position in the table.
	at      int
	find    func(*value.JSON) []*value.JSON
	options ast.JSONTableColOpts
	// onEmpty and onError are NULL unless it has a DEFAULT for that.
	onEmpty, onError value.Value
}

func jsonTableSource(in enclosing, written *ast.JSONTableExpr) (*source, error) {
	// Extracting the root checks and parses the document as any JSON function does.
	root := &ast.BinaryExpr{Operator: ast.JSONExtractOp, Left: written.Data, Right: ast.NewStrVal([]byte("$"))}
	s := scope{enclosing: in, block: &block{}, clause: valueClause}
	document, err := bindExpr(s, root)
	if err != nil {
		return nil, err
	}
	t := &jsonTable{document: document}
	if t.root, err = t.bindLevel(s, written.Spec); err != nil {
		return nil, err
	}
	return derivedSource(t, written.Alias.String(), nil)
}

func (t *jsonTable) bindLevel(s scope, spec *ast.JSONTableSpec) (level *jsonLevel, err error) {
	level = &jsonLevel{}
	if level.find, err = scalar.JSONPath(spec.Path); err != nil {
		return nil, err
	}
	for _, written := range spec.Columns {
		if written.Spec != nil {
			nested, err := t.bindLevel(s, written.Spec)
			if err != nil {
				return nil, err
			}
			level.nested = append(level.nested, nested)
			continue
		}
		c, err := bindJSONColumn(s, written)
		if err != nil {
			return nil, err
		}
		c.at = len(t.columns)
		t.columns = append(t.columns, field{name: c.Name, typ: c.Type, nullable: true})
		level.columns = append(level.columns, c)
	}
	return level, nil
}

func bindJSONColumn(s scope, written *ast.JSONTableColDef) (c *jsonColumn, err error) {
	c = &jsonColumn{Column: value.Column{Name: written.Name.String(), Type: value.TypeOf(types.Int64)}, options: written.Opts}
	if written.Type.Autoincrement { // That is how the parser marks FOR ORDINALITY.
		return c, nil
	}
	if c.Type, err = jsonColumnType(s.ctx, written.Type); err != nil {
		return nil, err
	}
	if c.find, err = scalar.JSONPath(c.options.Path); err != nil {
		return nil, err
	}
	if c.onEmpty, err = c.bindDefault(s, c.options.ValOnEmpty); err != nil {
		return nil, err
	}
	c.onError, err = c.bindDefault(s, c.options.ValOnError)
	return c, err
}

// jsonColumnTypes is the types that a column of JSON_TABLE can have.
var jsonColumnTypes = []string{
	"tinyint", "smallint", "mediumint", "int", "integer", "bigint", "bool", "boolean", "decimal", "double",
	"char", "varchar", "text", "mediumtext", "longtext", "date", "datetime", "json",
}

// jsonColumnType gives text the connection's collation, unless it names one.
func jsonColumnType(ctx *sql.Context, written ast.ColumnType) (value.Type, error) {
	name := strings.ToLower(written.Type)
	if written.Charset == "" && written.Collate == "" && (strings.HasSuffix(name, "char") || strings.HasSuffix(name, "text")) {
		written.Collate = ctx.GetCollation().Name()
	}
	refusal := supported.Refusal("the type " + ast.String(&written) + " in JSON_TABLE")
	if !slices.Contains(jsonColumnTypes, name) || bool(written.Zerofill) || written.BinaryCollate || (name == "double" || name == "decimal") && bool(written.Unsigned) {
		return value.Type{}, refusal
	}
	declared, err := types.ColumnTypeToType(&written)
	if err != nil || name == "double" && written.Length != nil {
		return value.Type{}, refusal
	}
	if text, ok := declared.(sql.StringType); ok && (!slices.Contains(supported.Collations, text.Collation().Name()) || text.Collation() == sql.Collation_binary) {
		return value.Type{}, refusal
	}
	return value.TypeOf(declared), nil
}

// bindDefault returns the value of a DEFAULT, which is the text of a document.
func (c *jsonColumn) bindDefault(s scope, written ast.Expr) (value.Value, error) {
	if _, null := written.(*ast.NullVal); null || written == nil {
		return value.Null, nil
	}
	refusal := supported.Refusal("a DEFAULT in JSON_TABLE that is not the text of a document that fits its column")
	if text, ok := written.(*ast.SQLVal); !ok || text.Type != ast.StrVal {
		return value.Null, refusal
	}
	document, err := bindExpr(s, &ast.BinaryExpr{Operator: ast.JSONExtractOp, Left: written, Right: ast.NewStrVal([]byte("$"))})
	if err != nil {
		return value.Null, err
	}
	if parsed := document.eval(s.env); !parsed.IsNull() {
		if v, fits := c.convert(s.env, parsed.Root()); fits {
			return v, nil
		}
	}
	return value.Null, cmp.Or(s.env.Err(), refusal)
}

// convert returns a part of a document as a value of the column, if it fits.
func (c *jsonColumn) convert(env *value.Env, j *value.JSON) (_ value.Value, fits bool) {
	v := value.Doc(j)
	switch kind := c.Type.Kind; {
	case j.Kind == value.JSONNull:
		return value.Null, true
	case kind == value.KindJSON:
		return v, true
	case j.Container(), kind.Dated() && (j.Kind == value.JSONNumber || j.Kind == value.JSONBoolean):
		return value.Null, false
	case j.Kind != value.JSONString && kind.Numeric():
	case j.Kind == value.JSONBoolean, j.Kind == value.JSONNumber:
		v = value.Text(j.String(), collation.JSON)
	case kind == value.KindDouble && j.Scalar.String() == "":
		return value.Double(0), true
	case j.Kind == value.JSONString && kind.Integer() && strings.ContainsAny(j.Scalar.String(), ".eE"):
		return value.Null, false // MySQL reads only digits here, though a write would round.
	default:
		v = j.Scalar
	}
	trial := env.Trial()
	v = c.Assign(trial, v, 1)
	return v, trial.Err() == nil
}

// value returns the column's value for the nth match of its level.
func (c *jsonColumn) value(env *value.Env, match *value.JSON, n int) value.Value {
	if c.find == nil {
		return value.Int(n + 1)
	}
	found := c.find(match)
	switch {
	case c.options.Exists:
		return c.Assign(env, value.Bool(len(found) > 0), 1)
	case len(found) == 0 && c.options.ErrorOnEmpty:
		return env.Fail(sqlerr.JSONTableMissing.New(c.Name))
	case len(found) == 0:
		return c.onEmpty
	}
	part := found[0]
	if len(found) > 1 {
		part = value.Array(found...)
	}
	switch v, fits := c.convert(env, part); {
	case fits:
		return v
	case c.options.ErrorOnError && part.Container():
		return env.Fail(sqlerr.JSONTableContainer.New(c.Name))
	case c.options.ErrorOnError:
		return env.Fail(supported.Refusal("a value that does not fit column " + c.Name + " of JSON_TABLE"))
	}
	return c.onError
}

func (t *jsonTable) fields() []field               { return t.columns }
func (t *jsonTable) outerUses() uses               { return t.document.uses }
func (*jsonTable) expectedRows(*value.Env) float64 { return assumedMatches }

func (t *jsonTable) rows(env *value.Env) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		if document := t.document.eval(env); !document.IsNull() {
			t.root.each(env, document.Root(), make([]value.Value, len(t.columns)), yield)
		}
	}
}

// each yields the level's rows within a part of a document. They are copies of the row of the
// levels above. It reports whether there were any, and whether to go on.
func (l *jsonLevel) each(env *value.Env, within *value.JSON, above []value.Value, yield func([]value.Value) bool) (found, going bool) {
	matches := l.find(within)
	for n, match := range matches {
		row := slices.Clone(above)
		for _, c := range l.columns {
			row[c.at] = c.value(env, match, n)
		}
		joined := false
		for _, nested := range l.nested {
			found, going := nested.each(env, match, row, yield)
			if !going {
				return true, false
			}
			joined = joined || found
		}
		if !joined && (stopped(env) || !yield(row)) {
			return true, false
		}
	}
	return len(matches) > 0, true
}
