package ddl

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/sql/internal/write"
)

// validator tests a finished draft as a whole, and against the other tables. Its tests come in
// MySQL's order, which decides the error of a definition that has several faults.
type validator struct {
	*draft
	schema *schemaEditor
}

// validate returns the draft as a table, if it is a valid one. Its new indexes have no IDs yet.
func (v *validator) validate() (*catalog.Table, error) {
	v.dropImplied()
	v.nameIndexes()
	for _, check := range []func() error{v.checkColumns, v.checkKeys, v.checkAutoIncrement, v.checkRowSize} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	table, err := v.assemble()
	if err != nil {
		return nil, err
	}
	return table, cmp.Or(v.schema.checkConstraintNames(table), v.checkForeignKeys(table), v.checkConversions(table))
}

func (v *validator) checkColumns() error {
	for at, c := range v.columns {
		var err error
		switch {
		case c.System:
			err = v.checkExpression(c.Generated, c.Name, at, indexRules)
		case c.Generated != "":
			err = v.checkExpression(c.Generated, c.Name, at, generatedRules)
			if err == nil && (c.defined || v.readsDefined(c.Generated)) {
				err = v.checkCompared(c.Generated)
			}
		case c.ComputedDefault():
			err = v.checkExpression(c.Default, c.Name, at, defaultRules)
		}
		if err != nil {
			return err
		}
	}
	for _, check := range v.table.Checks {
		if err := cmp.Or(v.checkExpression(check.CheckExpression, check.Name, 0, checkRules), v.checkCompared(check.CheckExpression)); err != nil {
			return err
		}
	}
	return nil
}

// checkCompared refuses an expression that compares a number or a date with a literal which is not one.
// MySQL converts that as it reads the definition, and may fail in strict mode or in an ALTER TABLE.
func (v *validator) checkCompared(text string) error {
	e, err := catalog.ParseExpression(text)
	if err != nil || v.old == nil && !settings.ModeOf(v.ctx.Session).Strict() {
		return err
	}
	var pairs [][2]ast.Expr
	for _, n := range tree.All[*ast.ComparisonExpr](e) {
		if n.Operator != ast.LikeStr && n.Operator != ast.NotLikeStr && n.Operator != ast.RegexpStr && n.Operator != ast.NotRegexpStr {
			pairs = append(pairs, [2]ast.Expr{n.Left, n.Right}, [2]ast.Expr{n.Right, n.Left})
		}
	}
	for _, n := range tree.All[*ast.RangeCond](e) {
		pairs = append(pairs, [2]ast.Expr{n.Left, ast.ValTuple{n.From, n.To}})
	}
	for _, pair := range pairs {
		name, isColumn := pair[0].(*ast.ColName)
		literals, listed := pair[1].(ast.ValTuple)
		if !listed {
			literals = ast.ValTuple{pair[1]}
		}
		for _, literal := range literals {
			if isColumn && !v.converts(v.column(name.Name.String()), literal) {
				return supported.Refusal(fmt.Sprintf("a definition that compares column %s with %s", name.Name.String(), ast.String(literal)))
			}
		}
	}
	return nil
}

// converts reports whether MySQL can compare a column with an expression, as far as it knows beforehand.
func (v *validator) converts(c *column, e ast.Expr) bool {
	literal, isLiteral := e.(*ast.SQLVal)
	if c == nil || !isLiteral {
		return true
	}
	t := value.TypeOf(c.typ)
	if !t.Kind.Temporal() && (!t.Kind.Numeric() || literal.Type != ast.StrVal) {
		return true
	}
	constant, err := write.Constant(v.ctx, literal)
	trial := value.NewEnv(v.ctx).Trial()
	switch {
	case t.Kind == value.KindDateTime: // A TIMESTAMP can be compared with a date beyond its range.
		t = value.TypeOf(types.DatetimeMaxPrecision)
	case t.Kind.Numeric() && !strings.HasPrefix(c.Type, "bigint"): // It can be compared with any number.
		t = value.TypeOf(types.Float64)
	}
	value.Column{Name: c.Name, Type: t}.Store(trial, constant, 1)
	return err == nil && trial.Err() == nil
}

// checkDateDefaults rejects a default of the zero date, which an earlier sql_mode allowed, if the present one forbids it.
func checkDateDefaults(d *draft) error {
	if mode := settings.ModeOf(d.ctx.Session); !mode.Strict() || !mode.Has("NO_ZERO_DATE") {
		return nil
	}
	for _, c := range d.columns {
		if value.TypeOf(c.typ).Kind.Dated() && strings.HasPrefix(c.Default, "'0000-00-00") {
			return sqlerr.InvalidDefault.New(c.Name)
		}
	}
	return nil
}

func (v *validator) checkAutoIncrement() error {
	autos := slices.DeleteFunc(slices.Clone(v.columns), func(c *column) bool { return !c.AutoIncrement })
	if len(autos) > 1 || len(autos) == 1 && !slices.ContainsFunc(v.keys(), func(x *index) bool { return x.parts[0].column == autos[0] }) {
		return sqlerr.WrongAutoKey.New()
	}
	return nil
}

// checkRowSize applies MySQL's limit, unless the table was made without it and gains no column.
func (v *validator) checkRowSize() error {
	bytes, nullable := 0, 0
	for _, c := range v.columns {
		size := storedBytes(c.typ)
		if strings.HasPrefix(c.Type, "var") {
			size += 1 + min(size>>8, 1)
		}
		if c.Nullable {
			nullable++
		}
		bytes += size
	}
	if bytes+(nullable+7)/8 > math.MaxUint16 && slices.ContainsFunc(v.columns, func(c *column) bool { return c.defined }) {
		return sqlerr.RowTooLarge.New()
	}
	return nil
}

func (v *validator) checkKeys() error {
	var names []string
	for _, x := range v.indexes {
		names = append(names, x.Name)
	}
	if name := duplicate(names); name != "" {
		return sqlerr.DuplicateKey.New(name)
	}
	if len(v.keys()) > mostKeys {
		return sqlerr.TooManyKeys.New(mostKeys)
	}
	for _, x := range v.keys() {
		if err := v.checkKey(x); err != nil {
			return err
		}
	}
	return nil
}

// wasNarrowEnum reports whether a column was an ENUM or a SET whose characters take one byte.
func (v *validator) wasNarrowEnum(c *column) bool {
	if c.from < 0 {
		return false
	}
	old := value.TypeOf(v.old.Schema.Schema[c.from].Type)
	return old.Kind == value.KindEnum && old.Collation.MaxBytes() == 1
}

func (v *validator) checkKey(x *index) error {
	changed, bytes := x.ID == 0 || slices.ContainsFunc(x.parts, func(p part) bool { return p.column.defined }), 0
	for n := range x.parts {
		p := &x.parts[n]
		c, t := p.column, value.TypeOf(p.column.typ)
		if !types.IsText(c.typ) || !isBlob(c.typ) && p.prefix >= t.Length { // Its column has changed.
			p.prefix = 0
		}
		switch {
		case c.Virtual && v.zoned(c):
			return supported.Refusal("an index on an expression or a VIRTUAL column that depends on the time zone, unlike a STORED one,")
		case !changed: // Tables in format 1 may break the rules that follow.
		case x.ID != 0 && t.Kind == value.KindText && v.wasNarrowEnum(c): // MySQL would index only its first character.
			return supported.Refusal("changing an indexed ENUM or SET of a single-byte character set to text")
		case types.IsJSON(c.typ):
			return sqlerr.JSONKey.New(c.Name)
		case types.IsGeometry(c.typ):
			return supported.Refusal("an index on a geometry")
		case isBlob(c.typ) && p.prefix == 0:
			return sqlerr.BlobKey.New(c.Name)
		case t.Kind == value.KindText && t.Length == 0:
			return sqlerr.UnindexableColumn.New(c.Name)
		case x != v.primary:
		case c.saidNull:
			return sqlerr.NullInPrimaryKey.New()
		case c.Virtual:
			return sqlerr.GeneratedMisuse.New("Defining a virtual generated column as primary key")
		case p.prefix > 0:
			return supported.Refusal("a prefix of a column in a primary key")
		default:
			c.Nullable = false
		}
		if p.prefix > 0 {
			bytes += p.prefix * t.Collation.MaxBytes()
		} else {
			bytes += storedBytes(c.typ)
		}
	}
	switch {
	case changed && len(x.parts) > mostKeyParts:
		return sqlerr.TooManyKeyParts.New(mostKeyParts)
	case changed && bytes > mostKeyBytes:
		return sqlerr.KeyTooLong.New(mostKeyBytes)
	}
	return nil
}
