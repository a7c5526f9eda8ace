package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/sql/internal/write"
)

// MySQL's limits on keys.
const (
	mostKeys     = 64
	mostKeyParts = 16
	mostKeyBytes = 3072
)

// index is an index of a draft. Its ID is zero if it is new, and its parts take the place of its columns.
type index struct {
	catalog.Index
	parts []part
}

type part struct {
	column *column
	// prefix is how many characters count, or 0 for all.
	prefix     int
	descending bool
}

// keyDefinition is a key as any of the clauses that make one gives it.
type keyDefinition struct {
	name                     string
	primary, unique, implied bool
	fields                   []*ast.IndexField
	options                  []*ast.IndexOption
}

func (d *draft) keys() []*index {
	if d.primary == nil {
		return d.indexes
	}
	return append([]*index{d.primary}, d.indexes...)
}

func (d *draft) indexNamed(name string) int {
	return slices.IndexFunc(d.indexes, func(x *index) bool { return strings.EqualFold(x.Name, name) })
}

func (d *draft) addKey(def keyDefinition) error {
	x := &index{Index: catalog.Index{Name: def.name, Unique: def.unique, Implied: def.implied}}
	for _, option := range def.options {
		if strings.EqualFold(option.Name, "comment") {
			x.Comment = string(option.Value.Val)
		}
	}
	for n, field := range def.fields {
		p, err := d.newPart(field, cmp.Or(x.Name, expressionIndex), n, def.primary)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(x.parts, func(other part) bool { return other.column == p.column }) {
			return sqlerr.DuplicateColumn.New(p.column.Name)
		}
		x.parts = append(x.parts, p)
	}
	switch {
	case def.primary && d.primary != nil:
		return sqlerr.TwoPrimaryKeys.New()
	case def.primary:
		d.primary = x
		return nil
	}
	d.indexes = append(d.indexes, x)
	if x.Name == "" {
		return nil
	}
	return checkIndexName(x.Name)
}

func checkIndexName(name string) error {
	if strings.EqualFold(name, "primary") {
		return sqlerr.WrongIndex.New(name)
	}
	return checkName(name, sqlerr.WrongIndex)
}

const expressionIndex = "functional_index"

// nameIndexes names the indexes that were given no name.
func (d *draft) nameIndexes() {
	for _, x := range d.indexes {
		base := x.parts[0].column.Name
		if slices.ContainsFunc(x.parts, func(p part) bool { return p.column.System }) {
			base = expressionIndex
		}
		for n, name := 2, base; x.Name == ""; n, name = n+1, fmt.Sprintf("%s_%d", base, n) {
			if d.indexNamed(name) < 0 && !strings.EqualFold(name, "primary") {
				x.Name = name
			}
		}
	}
}

func (d *draft) newPart(field *ast.IndexField, indexName string, n int, primary bool) (p part, err error) {
	p = part{prefix: size(field.Length, 0), descending: field.Order == ast.DescScr}
	if field.Expression != nil {
		if primary {
			return p, sqlerr.ExpressionInPrimary.New()
		}
		p.column, err = d.addExpression(field.Expression, indexName, n)
		return p, err
	}
	p.column = d.column(field.Column.String())
	if p.column == nil {
		return p, sqlerr.UnknownKeyColumn.New(field.Column.String())
	}
	t := p.column.typ
	switch length := value.TypeOf(t).Length; {
	case field.Length == nil:
	case p.prefix == 0:
		return p, sqlerr.EmptyKeyPart.New(p.column.Name)
	case types.IsJSON(t):
		return p, sqlerr.JSONKey.New(p.column.Name)
	case !types.IsText(t): // MySQL allows one that is as long as the stored value.
		return p, supported.Refusal("a prefix of a column that is not a string")
	case p.prefix > length && !isBlob(t):
		return p, sqlerr.WrongPrefix.New()
	case p.prefix == length && !isBlob(t):
		p.prefix = 0
	}
	return p, nil
}

// addExpression adds the hidden column that holds an expression for an index.
func (d *draft) addExpression(e ast.Expr, indexName string, n int) (_ *column, err error) {
	if _, isColumn := bare(e).(*ast.ColName); isColumn {
		return nil, sqlerr.ColumnAsExpression.New()
	}
	c := &column{from: -1, defined: true}
	c.Name, c.Nullable, c.Virtual, c.System = sql.HiddenSystemColumnName(indexName, n), true, true, true
	for slices.ContainsFunc(d.columns, func(other *column) bool { return other.Name == c.Name }) { // Its index was renamed.
		c.Name += "0"
	}
	c.Generated, err = saveInBrackets(e)
	if err == nil {
		err = d.checkExpression(c.Generated, indexName, len(d.columns), indexRules)
	}
	if err == nil {
		c.Nullable, err = d.retype(c)
	}
	if err == nil && types.IsText(c.typ) && value.TypeOf(c.typ).Length > longestVarChar { // Only for a new index is that a TEXT.
		err = sqlerr.BlobExpressionKey.New()
	}
	d.columns = append(d.columns, c)
	return c, err
}

// retype gives the hidden column of an index the type that its expression now has. It reports
// whether that is nullable, which MySQL asks only as it makes the index.
func (d *draft) retype(c *column) (nullable bool, _ error) {
	table := d.columnsOnly()
	if err := table.Resolve(); err != nil {
		return false, err
	}
	result, nullable, err := write.TypeOf(d.ctx, table, c.Generated)
	if err != nil {
		return false, err
	}
	t := result.SQL()
	switch {
	case result.Kind == value.KindUint && result.Declared == nil && result.Length <= widestInt:
		t = types.Uint32
	case types.IsTextBlob(t):
		return false, sqlerr.BlobExpressionKey.New()
	case isBlob(t):
		return false, sqlerr.JSONExpressionKey.New()
	}
	c.SetType(t)
	return nullable, c.resolve()
}

// dropIndex drops the index at a position, and the hidden columns of its expressions.
func (d *draft) dropIndex(at int) {
	for _, p := range d.indexes[at].parts {
		d.columns = slices.DeleteFunc(d.columns, func(c *column) bool { return c.System && c == p.column })
	}
	d.indexes = slices.Delete(d.indexes, at, at+1)
}

// dropImplied drops each index that was made only for a foreign key, if another can serve that.
func (d *draft) dropImplied() {
	for at := len(d.indexes) - 1; at >= 0; at-- {
		x := d.indexes[at]
		serves := func(other *index) bool {
			placed := d.positioned(other)
			newer := len(other.parts) == len(x.parts) && other.Implied && slices.Index(d.indexes, other) < at
			reversed := len(placed.Descending) > 0 && placed.Descending[0] < len(x.parts)
			return other != x && !newer && !reversed && placed.StartsWith(d.positioned(x).Columns)
		}
		if x.Implied && slices.ContainsFunc(d.keys(), serves) {
			d.dropIndex(at)
		}
	}
}

// positioned returns an index with the positions that its columns now have.
func (d *draft) positioned(x *index) catalog.Index {
	placed := x.Index
	placed.Columns, placed.Prefixes, placed.Descending = nil, nil, nil
	for n, p := range x.parts {
		placed.Columns, placed.Prefixes = append(placed.Columns, d.position(p.column)), append(placed.Prefixes, uint16(p.prefix))
		if p.descending {
			placed.Descending = append(placed.Descending, n)
		}
	}
	if slices.Max(placed.Prefixes) == 0 {
		placed.Prefixes = nil
	}
	return placed
}
