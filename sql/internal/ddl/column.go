package ddl

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/sql/internal/write"
)

// column is a column of a draft.
type column struct {
	catalog.Column
	typ sql.Type
	// from is its position in the old table, or -1.
	from int
	// defined is set if the statement gives its definition, and saidNull if that says NULL.
	defined, saidNull bool
	// defaultSet is set if the statement gives it only a new default.
	defaultSet bool
}

func (c *column) resolve() error {
	t, err := c.SQLType()
	if err != nil {
		return supported.Refusal(fmt.Sprintf("type %s, of column %s,", c.Type, c.Name))
	}
	c.typ = t
	return nil
}

func isBlob(t sql.Type) bool { return types.IsTextBlob(t) || types.IsJSON(t) || types.IsGeometry(t) }

// newColumn returns the column of a definition, without the keys and the check that it may have.
func newColumn(ctx *sql.Context, def *ast.ColumnDefinition, tableCollation string) (*column, error) {
	t := def.Type
	c := &column{from: -1, defined: true, saidNull: bool(t.Null)}
	c.Name, c.Nullable, c.AutoIncrement = def.Name.String(), !bool(t.NotNull), bool(t.Autoincrement)
	if t.Comment != nil {
		c.Comment = string(t.Comment.Val)
	}
	if err := checkColumnName(c.Name); err != nil {
		return nil, err
	}
	if err := setType(&c.Column, t, tableCollation); err != nil {
		return nil, err
	}
	if err := c.resolve(); err != nil {
		return nil, err
	}
	if c.AutoIncrement {
		if kind := value.TypeOf(c.typ).Kind; kind != value.KindInt && kind != value.KindUint {
			return nil, sqlerr.WrongSpecifier.New(c.Name)
		}
		c.Nullable = c.saidNull
	}
	if t.GeneratedExpr != nil {
		return c, c.setGenerated(t)
	}
	if t.OnUpdate != nil {
		c.OnUpdate = c.currentTimestamp(t.OnUpdate)
		if c.OnUpdate == "" {
			return nil, sqlerr.InvalidOnUpdate.New(c.Name)
		}
	}
	if _, null := t.Default.(*ast.NullVal); t.Default == nil || null && !bool(t.NotNull) {
		c.saidNull = c.saidNull || null && !c.AutoIncrement
		return c, nil
	}
	return c, c.setDefault(ctx, t.Default)
}

func checkColumnName(name string) error {
	if strings.HasPrefix(name, "@") || sql.IsHiddenSystemColumn(name) {
		return supported.Refusal("the column name " + name)
	}
	return checkName(name, sqlerr.WrongColumn)
}

func (c *column) setGenerated(t ast.ColumnType) (err error) {
	switch {
	case t.Default != nil:
		return sqlerr.WrongUsage.New("DEFAULT", "generated column")
	case t.OnUpdate != nil:
		return sqlerr.WrongUsage.New("ON UPDATE", "generated column")
	case c.AutoIncrement:
		return sqlerr.WrongUsage.New("AUTO_INCREMENT", "generated column")
	}
	c.Virtual = !bool(t.Stored)
	c.Generated, err = saveInBrackets(t.GeneratedExpr)
	return err
}

func isNow(e ast.Expr) (*ast.FuncExpr, bool) {
	f, ok := e.(*ast.FuncExpr)
	return f, ok && slices.Contains([]string{"now", "current_timestamp", "localtime", "localtimestamp"}, f.Name.Lowered())
}

// currentTimestamp returns how an expression is saved, if it is the present at the column's precision.
func (c *column) currentTimestamp(e ast.Expr) string {
	f, now := isNow(e)
	t, digits := value.TypeOf(c.typ), "0"
	if now && len(f.Exprs) > 0 {
		digits = ast.String(f.Exprs[0])
	}
	switch {
	case !now || t.Kind != value.KindDateTime || digits != strconv.Itoa(t.Scale):
		return ""
	case t.Scale == 0:
		return "CURRENT_TIMESTAMP"
	}
	return "CURRENT_TIMESTAMP(" + digits + ")"
}

func (c *column) setDefault(ctx *sql.Context, e ast.Expr) (err error) {
	if _, now := isNow(e); now || c.AutoIncrement || c.Generated != "" {
		c.Default = c.currentTimestamp(e)
		if c.Default == "" {
			return sqlerr.InvalidDefault.New(c.Name)
		}
		return nil
	}
	switch e.(type) {
	case *ast.ParenExpr:
		c.Default, err = saveInBrackets(e)
		return err
	case *ast.NullVal:
		c.Default = ""
		if !c.Nullable {
			return sqlerr.InvalidDefault.New(c.Name)
		}
		return nil
	case *ast.SQLVal, *ast.UnaryExpr, ast.BoolVal, *ast.ConvertExpr:
		return c.setLiteralDefault(ctx, e)
	}
	return sqlerr.Syntax.New("a default that is not a literal must be in brackets")
}

// setLiteralDefault saves a default as the column would hold it.
func (c *column) setLiteralDefault(ctx *sql.Context, e ast.Expr) error {
	env := value.NewEnv(ctx).Trial()
	v, err := write.Constant(ctx, e)
	switch {
	case err != nil:
		return err
	case isBlob(c.typ) && v.String() == "" && !settings.ModeOf(ctx.Session).Strict():
		return failUnless(ctx, true, sqlerr.BlobDefault.New(c.Name))
	case isBlob(c.typ):
		return sqlerr.BlobDefault.New(c.Name)
	}
	t, given := value.TypeOf(c.typ), v.String()
	if t.Kind == value.KindEnum { // Here a number is a label too.
		v = value.Text(given, t.Collation)
	}
	v = value.FromEngine(t, value.Column{Name: c.Name, Type: t, Unsigned: c.Unsigned}.Store(env, v, 1))
	switch text := v.String(); {
	case supported.IsRefusal(env.Err()), t.Kind == value.KindDecimal && sqlerr.WrongValue.Is(env.Err()) && numeralFirst.MatchString(given):
		return env.Err()
	case env.Err() != nil, t.Kind == value.KindTime && strings.TrimSpace(given) == "", t.Kind == value.KindEnum && isNumber(given) && !slices.Contains(c.Members, given):
		return sqlerr.InvalidDefault.New(c.Name)
	case t.Kind == value.KindBit:
		c.Default = fmt.Sprintf("b'%b'", env.Bits(v))
	case t.Binary() && (!utf8.ValidString(text) || !collation.IsASCII(text)):
		c.Default = "0x" + strings.ToUpper(hex.EncodeToString([]byte(text)))
	default:
		c.Default = catalog.QuoteText(text)
		c.Default = c.DefaultIn(-env.Zone().Go())
	}
	return nil
}

// setZeroDefault gives a column the zero of its type for a default, as MySQL does to one that a query computes.
func (c *column) setZeroDefault(ctx *sql.Context) error {
	switch t := value.TypeOf(c.typ); {
	case t.Kind == value.KindJSON: // MySQL gives it a literal default, and cannot load its own dump of that.
		return supported.Refusal(fmt.Sprintf("inferring the default of the JSON column '%s', unless CREATE TABLE defines it before the SELECT,", c.Name))
	case isBlob(c.typ):
		c.Default, c.UnlistedDefault = catalog.QuoteText(""), true
		return nil
	case t.Kind.Dated():
		if !settings.ModeOf(ctx.Session).Strict() {
			c.Default = catalog.QuoteText(value.FromEngine(t, value.ToEngine(value.NewEnv(ctx), value.Moment(0, 0), t)).String())
		}
		return nil
	case t.Kind == value.KindText, c.Type == "set":
		return c.setLiteralDefault(ctx, ast.NewStrVal(nil))
	case t.Kind == value.KindEnum:
		return c.setLiteralDefault(ctx, ast.NewStrVal([]byte(c.Members[0])))
	}
	return c.setLiteralDefault(ctx, ast.NewIntVal([]byte("0")))
}

// numeralFirst matches a text that starts with a number.
var numeralFirst = regexp.MustCompile(`^\s*[-+]?\.?\d`)

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}
