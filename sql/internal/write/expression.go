package write

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/enginefix/query"
	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// expression computes a value from a row of a table. It reports errors to env.
type expression = scalar.Evaluator

func constant(v value.Value) expression { return func(*value.Env, sql.Row) value.Value { return v } }

// scope is what the names in an expression mean.
type scope struct {
	planner planner.Planner
	table   *catalog.Table
	// alias is the name that may qualify the table's columns. If it is empty, any may.
	alias string
	with  *ast.With
	// other, unless nil, returns what stands for an expression that is not of the table's row, or nil.
	other func(ast.Expr) *slot
}

// compile returns an expression's evaluator. It leaves the tree as it is.
func (s scope) compile(ctx *sql.Context, e ast.Expr) (expression, error) {
	return s.compileAssigned(ctx, e, value.NullType)
}

// compileAssigned is compile for the value of a column, from whose type parameters may take theirs.
func (s scope) compileAssigned(ctx *sql.Context, e ast.Expr, column value.Type) (expression, error) {
	if v, ok := literal(ctx, e); ok {
		return constant(v), nil
	}
	if len(tree.All[*ast.Subquery](e)) > 0 {
		return s.compileQuery(ctx, e, column)
	}
	built, err := s.build(ctx, e)
	if err == nil {
		built, err = scalar.Assigned(ctx, built, column)
	}
	if err == nil && s.typeOfColumn(e).Declared == nil {
		err = checkComputed(scalar.TypeOf(ctx, built), column, isChoice(built))
	}
	if err != nil {
		return nil, err
	}
	return scalar.Compile(ctx, built), nil
}

// compileInRow is compileAssigned for a default, a generated column or one of VALUES.
func (s scope) compileInRow(ctx *sql.Context, e ast.Expr, column value.Type) (expression, error) {
	if err := checkCopyInRow(s.typeOfColumn(e), column); err != nil {
		return nil, err
	}
	return s.compileAssigned(ctx, e, column)
}

// isChoice reports whether an expression is a choice, or a column of a query that selects one.
func isChoice(e sql.Expression) bool {
	read, isSlot := e.(*slot)
	return isSlot && read.provenance == query.Chosen || scalar.IsChoice(e)
}

// build binds an expression that has no subquery.
func (s scope) build(ctx *sql.Context, e ast.Expr) (sql.Expression, error) {
	return scalar.Build(ctx, e, func(e ast.Expr) (sql.Expression, error) {
		if found, err := s.special(ctx, e); found != nil || err != nil {
			return found, err
		}
		switch n := e.(type) {
		case *ast.ColName:
			if tree.IsVariable(n) {
				return nil, nil
			}
			at := s.position(n)
			if at < 0 {
				return nil, sqlerr.UnknownColumn.New(n.String(), "field list")
			}
			return &slot{at: at, column: s.table.Schema.Schema[at]}, nil
		case *ast.GroupConcatExpr:
			return nil, sqlerr.MisplacedGroup.New()
		case *ast.FuncExpr:
			if n.Over != nil {
				return nil, sqlerr.MisplacedWindow.New()
			}
			if supported.Named(supported.Aggregates, n.Name.String()) != nil {
				return nil, sqlerr.MisplacedGroup.New()
			}
		}
		return nil, nil
	})
}

// special returns what stands for a part of an expression that only writes can have, or nil.
func (s scope) special(ctx *sql.Context, e ast.Expr) (sql.Expression, error) {
	if s.other != nil {
		if found := s.other(e); found != nil {
			return found, nil
		}
	}
	switch n := e.(type) {
	case *ast.Default:
		return s.defaultOf(ctx, n.ColName)
	case *ast.ValuesFuncExpr:
		return &slot{row: &sql.Row{nil}, column: &sql.Column{Type: types.Null}}, nil
	}
	return nil, nil
}

// compileQuery has the engine select an expression from a table whose one row is the
// current one, so that its subqueries can name that row's columns.
func (s scope) compileQuery(ctx *sql.Context, e ast.Expr, column value.Type) (_ expression, failure error) {
	e = tree.Rewrite(e, func(e ast.Expr) ast.Expr {
		found, err := s.special(ctx, e)
		failure = cmp.Or(failure, err)
		if found == nil {
			return nil
		}
		return ast.InjectedExpr{Expression: found.(*slot)}
	})
	if failure != nil {
		return nil, failure
	}
	current, row := new(sql.Row), &ast.Select{}
	for at, c := range s.table.Schema.Schema {
		if !c.HiddenSystem {
			row.SelectExprs = append(row.SelectExprs, &ast.AliasedExpr{Expr: ast.InjectedExpr{Expression: &slot{row: current, at: at, column: c}}, As: ast.NewColIdent(c.Name)})
		}
	}
	selection := tree.Select(e)
	selection.With = tree.Copy(s.with)
	selection.From = ast.TableExprs{&ast.AliasedTableExpr{Expr: &ast.Subquery{Select: row}, As: ast.NewTableIdent(s.alias)}}
	plan, err := s.planner.PlanForWrite(ctx, selection)
	if err != nil {
		return nil, err
	}
	from := value.TypeOf(plan.Schema(ctx)[0].Type)
	if err := checkComputed(from, column, plan.Provenances()[0] == query.Chosen); err != nil {
		return nil, err
	}
	spelled := selectsFromTables(e) && from.Kind.Temporal()
	return func(env *value.Env, row sql.Row) value.Value {
		*current = row
		result, err := plan.First(env.Context())
		if err != nil {
			return env.Fail(err)
		}
		if spelled && !result[0].IsNull() { // MySQL stores a subquery's date or time by way of its text.
			return value.Text(result[0].String(), collation.Default)
		}
		return result[0]
	}, nil
}

// selectsFromTables reports whether an expression is just a subquery that has a FROM.
func selectsFromTables(e ast.Expr) bool {
	subquery, ok := e.(*ast.Subquery)
	return ok && len(tree.All[*ast.AliasedTableExpr](subquery.Select)) > 0
}

// position returns which of the table's columns a name is of, or -1.
func (s scope) position(name *ast.ColName) int {
	table, database := name.Qualifier.Name.String(), name.Qualifier.DbQualifier.String()
	if s.alias != "" && (table != "" && !strings.EqualFold(table, s.alias) || database != "" && !strings.EqualFold(database, s.table.Database)) {
		return -1
	}
	return s.table.ColumnNamed(name.Name.String())
}

// typeOfColumn returns the type of an expression that is only a column, or else the zero Type.
func (s scope) typeOfColumn(e ast.Expr) value.Type {
	if s.other != nil {
		if found := s.other(e); found != nil {
			return typeOfSelected(found.column, found.provenance)
		}
	}
	switch n := e.(type) {
	case *ast.ParenExpr:
		return s.typeOfColumn(n.Expr)
	case *ast.ColName:
		if at := s.position(n); at >= 0 {
			return value.TypeOf(s.table.Schema.Schema[at].Type)
		}
	}
	return value.Type{}
}

// computesJSON reports whether an expression is JSON, and has no subquery.
func (s scope) computesJSON(ctx *sql.Context, e ast.Expr) bool {
	if len(tree.All[*ast.Subquery](e)) > 0 {
		return false
	}
	built, err := s.build(ctx, e)
	return err == nil && scalar.TypeOf(ctx, built).Kind == value.KindJSON
}

// typeOfSelected is typeOfColumn for a column of a query's result.
func typeOfSelected(c *sql.Column, of query.Provenance) value.Type {
	if of != query.Stored {
		return value.Type{}
	}
	return value.TypeOf(c.Type)
}

// defaultOf returns what DEFAULT(column) stands for.
func (s scope) defaultOf(ctx *sql.Context, name string) (sql.Expression, error) {
	at := s.table.ColumnNamed(name)
	if at < 0 {
		return nil, sqlerr.UnknownColumn.New(name, "field list")
	}
	c, column := s.table.Columns[at], s.table.Schema.Schema[at]
	switch {
	case c.Generated != "" || c.ComputedDefault() || c.AutoIncrement || c.Default == "" && types.IsEnum(column.Type):
		return nil, supported.Refusal("DEFAULT() of a column whose default is not a literal")
	case c.Default == "" && c.Nullable:
		return &slot{row: &sql.Row{nil}, column: column}, nil
	case c.Default == "":
		return nil, sqlerr.NoDefault.New(c.Name)
	}
	env := value.NewEnv(ctx)
	saved, err := compileSaved(ctx, s.table, c.DefaultIn(env.Zone().Go()))
	if err != nil {
		return nil, err
	}
	stored := value.Column{Name: c.Name, Type: value.TypeOf(column.Type)}.Store(env, saved(env, nil), 1)
	return &slot{row: &sql.Row{stored}, column: column}, env.Err()
}

// compileSaved compiles an expression of a table's definition, for use in many statements.
func compileSaved(ctx *sql.Context, table *catalog.Table, text string) (expression, error) {
	e, err := catalog.ParseExpression(text)
	if err != nil {
		return nil, err
	}
	compiled, err := scope{table: table}.compile(settings.WithDefaultCollation(ctx), e)
	if err != nil || !catalog.ContentsOf(text).Unstable {
		return compiled, err
	}
	// It may hold on to the time at which its statement began.
	return func(env *value.Env, row sql.Row) value.Value {
		if env.Context() != ctx {
			ctx = env.Context()
			compiled, err = scope{table: table}.compile(settings.WithDefaultCollation(ctx), e)
		}
		if err != nil {
			return env.Fail(err)
		}
		return compiled(env, row)
	}, nil
}

// literal returns the value of the commonest literals, which are most of a large INSERT, without the planner.
func literal(ctx *sql.Context, e ast.Expr) (value.Value, bool) {
	if _, null := e.(*ast.NullVal); null {
		return value.Null, true
	}
	n, ok := e.(*ast.SQLVal)
	if !ok {
		return value.Null, false
	}
	switch text := string(n.Val); n.Type {
	case ast.IntVal:
		integer, err := strconv.ParseInt(text, 10, 64)
		return value.Int(integer), err == nil
	case ast.FloatVal:
		if len(text) > value.MaxScale || slices.Contains(n.Val, 'e') || slices.Contains(n.Val, 'E') {
			return value.Null, false
		}
		decimal, fits := value.ParseDecimal(text)
		return value.Decimal(decimal), fits
	case ast.StrVal:
		return value.Text(text, collation.Of(ctx.GetCollation())), utf8.ValidString(text)
	default:
		return value.Null, false
	}
}

// Constant returns the value of an expression that reads no column.
func Constant(ctx *sql.Context, e ast.Expr) (value.Value, error) {
	compiled, err := scope{table: &catalog.Table{}}.compile(ctx, e)
	if err != nil {
		return value.Null, err
	}
	env := value.NewEnv(ctx)
	v := compiled(env, nil)
	return v, env.Err()
}

// TypeOf returns the type of an expression of a table's definition, and whether MySQL takes it to be nullable.
func TypeOf(ctx *sql.Context, table *catalog.Table, text string) (_ value.Type, nullable bool, _ error) {
	e, err := catalog.ParseExpression(text)
	if err != nil {
		return value.Type{}, false, err
	}
	built, err := scope{table: table}.build(settings.WithDefaultCollation(ctx), e)
	if err != nil {
		return value.Type{}, false, err
	}
	nullability := scalar.Nullability{
		Strict: settings.ModeOf(ctx.Session).Strict(),
		OfLeaf: func(leaf sql.Expression) bool { return leaf.(*slot).column.Nullable },
	}
	return scalar.TypeOf(ctx, built), nullability.Of(built), nil
}
