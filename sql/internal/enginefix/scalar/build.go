package scalar

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// Leaf answers for the parts of an expression that are not scalar operations, such as columns,
// aggregates and subqueries. For any other part it returns nil.
type Leaf func(ast.Expr) (sql.Expression, error)

// Build binds a parsed expression. It asks leaf first about each of its parts, and may ask twice.
func Build(ctx *sql.Context, e ast.Expr, leaf Leaf) (sql.Expression, error) {
	t := &translator{Env: value.NewEnv(ctx), leaf: leaf, whole: e}
	built := t.expression(e)
	if t.Err() != nil {
		return nil, t.Err()
	}
	return built, nil
}

// Parts returns the name in supported.Scalars and the arguments of a call, or else no name. A
// constant that is compared with a column may have been converted to its type.
func Parts(e sql.Expression) (name string, args []sql.Expression) {
	c, ok := e.(*call)
	if !ok {
		return "", nil
	}
	return c.function.Name, c.Children()
}

// Not returns the negation of a bound condition.
func Not(ctx *sql.Context, condition sql.Expression) (sql.Expression, error) {
	return bind(ctx, supported.Scalar("NOT"), condition)
}

// translator turns syntax into calls. After an error it gives NULL in place of each.
type translator struct {
	*value.Env
	leaf Leaf
	// whole is the expression that is being built.
	whole ast.Expr
}

var null = &constant{typ: value.NullType, source: word("NULL")}

func (t *translator) fail(err error) sql.Expression {
	t.Fail(err)
	return null
}

func (t *translator) call(name string, args ...ast.Expr) sql.Expression {
	bound := make([]sql.Expression, len(args))
	for i, arg := range args {
		bound[i] = t.expression(arg)
	}
	return t.bind(name, bound...)
}

func (t *translator) bind(name string, args ...sql.Expression) sql.Expression {
	if t.Err() != nil {
		return null
	}
	c, err := bind(t.Context(), supported.Scalar(name), args...)
	if err != nil {
		return t.fail(err)
	}
	return c
}

func keyword(text string) sql.Expression {
	return &constant{typ: value.IntType, v: value.Int(0), source: word(text)}
}

func (t *translator) literal(source ast.Expr, c *constant, err error) sql.Expression {
	if err != nil {
		return t.fail(err)
	}
	c.source = printer{source}
	return c
}

// variable reads a variable now, since no statement can change one and then use it.
func (t *translator) variable(n *ast.ColName) sql.Expression {
	name, scope, written, err := ast.VarScopeForColName(n)
	switch {
	case err != nil:
		return t.fail(err)
	case scope == ast.SetScope_None:
		return t.fail(sqlerr.UnknownColumn.New(n, "field list"))
	case scope == ast.SetScope_User:
		declared, native, err := t.Context().GetUserVariable(t.Context(), name.Name.String())
		if declared == nil && t.whole != n { // One that was never set takes its type from the operation.
			return t.literal(n, &constant{typ: value.NullType}, err)
		}
		typ := value.TypeOf(declared)
		if typ.Kind == value.KindNull {
			typ = value.TypeOf(types.LongBlob)
		}
		v := value.FromEngine(typ, native).WithOrigin(value.Variable)
		if typ.Kind == value.KindDecimal { // Alone it is printed with its own digits, and in an operation with all.
			typ = value.DecimalType(value.MaxPrecision, value.MaxScale)
		}
		typ.Declared = nil
		return t.literal(n, &constant{typ: typ, v: v}, err)
	}
	c, err := systemVariable(t.Context(), strings.ToLower(name.Name.String()), scope, written)
	return t.literal(n, c, err)
}

func systemVariable(ctx *sql.Context, name string, scope ast.SetScope, written string) (*constant, error) {
	variable, native, ok := sql.SystemVariables.GetGlobal(name)
	switch {
	case !ok:
		return nil, sql.ErrUnknownSystemVariable.New(name)
	case scope != ast.SetScope_Global && written != "" && variable.IsGlobalOnly():
		return nil, sql.ErrSystemVariableGlobalOnly.New(name)
	case scope != ast.SetScope_Global && !variable.IsGlobalOnly():
		var err error
		if native, err = ctx.GetSessionVariable(ctx, name); err != nil {
			return nil, err
		}
	}
	typ := value.TypeOf(variable.GetType())
	typ.Declared = nil
	if typ.Kind.Textual() {
		typ = nameType
	}
	return &constant{typ: typ, v: value.FromEngine(typ, native)}, nil
}
