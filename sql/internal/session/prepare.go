package session

import (
	"math"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/write"
)

// Prepared is a statement with parameters. Its tree is never edited.
type Prepared struct {
	template Statement
	// Parameters is how many it has.
	Parameters int
}

func (e *executor) prepare(ctx *sql.Context, text string) (Prepared, sql.Schema, error) {
	template, _, err := DialectOf(e.state).Parse(ctx, text, false)
	if err != nil {
		return Prepared{}, nil, err
	}
	var p Prepared
	for token := range template.Text.Tokens() {
		if token == ast.VALUE_ARG {
			p.Parameters++
		}
	}
	if p.Parameters > math.MaxUint16 {
		return p, nil, sqlerr.TooManyParameters.New()
	}
	switch template.AST.(type) {
	case *ast.Prepare, *ast.Execute, *ast.Deallocate, *ast.Use, *ast.LockTables, *ast.UnlockTables, *ast.Load:
		return p, nil, sqlerr.NotPreparable.New()
	}
	if p.Parameters > 0 {
		template.AST = tree.MarkParameters(template.AST)
	}
	p.template = template
	p.template.write = write.NewTemplate(template.AST, string(template.Text), p.Parameters)
	if _, _, err := template.classify(); err != nil {
		return p, nil, err
	}
	if err := e.authorize(ctx, template); err != nil {
		return p, nil, err
	}
	// Zero can stand wherever a parameter can, even in a LIMIT. Each execution describes its own result.
	zeros := make([]ast.Expr, p.Parameters)
	for i := range zeros {
		zeros[i] = ast.NewIntVal([]byte("0"))
	}
	var schema sql.Schema
	err = e.state.fitArguments(func() (err error) {
		schema, err = e.describe(ctx, tree.WithArguments(template.AST, zeros))
		return err
	})
	if err != nil && p.Parameters > 0 && !isOfNames(err) {
		return p, nil, nil
	}
	return p, schema, err
}

// isOfNames reports whether an error would arise whatever a statement's parameters.
func isOfNames(err error) bool {
	e := sqlerr.From(err)
	return sqlerr.NoSuchTable.Is(e) || sqlerr.NoDatabase.Is(e) || sqlerr.UnknownDatabase.Is(e) || sqlerr.AmbiguousColumn.Is(e) ||
		sqlerr.UnknownColumn.Is(e) && !strings.Contains(e.Message, "0")
}

// Bind returns the statement with values for its parameters, which are given as literals.
func (p Prepared) Bind(literals []ast.Expr) Statement {
	if _, query := p.template.AST.(ast.SelectStatement); query { // Its plan may be cached, so its tree is copied only if needed.
		template := p.template.AST
		return Statement{AST: template, Text: p.template.Text, arguments: literals, again: func() (ast.Statement, error) { return template, nil }}
	}
	bind := func() ast.Statement {
		return tree.WithArguments(p.template.AST, tree.Copy(ast.Exprs(literals)))
	}
	return Statement{AST: bind(), Text: p.template.Text, write: p.template.write.With(literals), again: func() (ast.Statement, error) { return bind(), nil }}
}

// Literal returns an expression for a value of a type, which is given as a client would get it.
func Literal(t sqltypes.Value) ast.Expr {
	text := t.Raw()
	switch {
	case t.IsNull():
		return &ast.NullVal{}
	case t.IsUnsigned():
		return tree.Unsigned(ast.NewIntVal(text))
	case t.IsIntegral():
		return ast.NewIntVal(text)
	case t.IsFloat() && !strings.ContainsAny(string(text), "eE"):
		return ast.NewFloatVal([]byte(string(text) + "e0"))
	case t.IsFloat(), t.Type() == sqltypes.Decimal && strings.Contains(string(text), "."):
		return ast.NewFloatVal(text)
	case t.Type() == sqltypes.Decimal:
		return ast.NewIntVal(text)
	case t.IsBinary():
		return &ast.UnaryExpr{Operator: ast.UBinaryStr, Expr: ast.NewStrVal(text)}
	}
	return ast.NewStrVal(text)
}

// prepareNamed runs PREPARE.
func (e *executor) prepareNamed(ctx *sql.Context, n *ast.Prepare) error {
	name, text := strings.ToLower(n.Name), n.Expr
	delete(e.named, name)
	if len(e.named) >= settings.MaxPrepared {
		return sqlerr.TooManyPrepared.New(settings.MaxPrepared)
	}
	if strings.HasPrefix(text, "@") {
		v, err := userVariable(ctx, text)
		if err != nil {
			return err
		}
		text = v.ToString()
		if v.IsNull() {
			text = "NULL"
		}
	}
	p, _, err := e.prepare(ctx, text)
	if err == nil {
		e.named[name] = p
	}
	return err
}

// namedStatements is those of PREPARE, by their names in lower case.
type namedStatements map[string]Prepared

// bind returns the statement that EXECUTE is to run.
func (s namedStatements) bind(ctx *sql.Context, n *ast.Execute) (Statement, error) {
	p, known := s[strings.ToLower(n.Name)]
	if !known {
		return Statement{}, sqlerr.UnknownStatement.New(n.Name, "EXECUTE")
	}
	if len(n.VarList) != p.Parameters {
		return Statement{}, sqlerr.WrongArguments.New("EXECUTE")
	}
	literals := make([]ast.Expr, len(n.VarList))
	for i, name := range n.VarList {
		v, err := userVariable(ctx, name)
		if err != nil {
			return Statement{}, err
		}
		literals[i] = Literal(v)
	}
	for _, at := range tree.LimitParameters(p.template.AST, p.Parameters) {
		if count, ok := literals[at].(*ast.SQLVal); ok && count.Type != ast.IntVal { // Only a driver may send digits as text.
			return Statement{}, sqlerr.WrongArguments.New("EXECUTE")
		}
	}
	return p.Bind(literals), nil
}

func (s namedStatements) deallocate(n *ast.Deallocate) error {
	name := strings.ToLower(n.Name)
	if _, known := s[name]; !known {
		return sqlerr.UnknownStatement.New(n.Name, "DEALLOCATE PREPARE")
	}
	delete(s, name)
	return nil
}

func userVariable(ctx *sql.Context, name string) (sqltypes.Value, error) {
	t, v, err := ctx.GetUserVariable(ctx, strings.TrimPrefix(name, "@"))
	if err != nil || v == nil || t == types.Null {
		return sqltypes.NULL, err
	}
	return t.SQL(ctx, nil, v)
}
