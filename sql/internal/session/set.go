package session

import (
	"errors"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// setter runs one SET statement.
type setter struct {
	ctx           *sql.Context
	planner       planner.Planner
	inTransaction bool
	// next receives what is chosen for the next transaction alone.
	next *characteristics
}

// run runs SET. As in MySQL, every value is computed and checked before any variable changes.
func (s setter) run(statement Statement, n *ast.Set) error {
	type assignment struct {
		name  string
		value any
		typ   sql.Type
	}
	var (
		changes     []settings.Change
		assignments []assignment
	)
	if err := s.checkArguments(n); err != nil {
		return err
	}
	collations := statement.namedCollations()
	for _, e := range n.Exprs {
		var (
			more []settings.Change
			err  error
		)
		switch name := strings.ToLower(e.Name.String()); {
		case e.Scope == ast.SetScope_User:
			a := assignment{name: name}
			a.value, a.typ, err = userValue(s.ctx, s.planner, e.Expr)
			if _, null := e.Expr.(*ast.NullVal); null { // The variable keeps its type.
				a.typ, _, err = s.ctx.GetUserVariable(s.ctx, name)
			}
			assignments = append(assignments, a)
		case name == "names" && len(collations) > 0:
			more, err = setNames(e.Expr, collations[0])
			collations = collations[1:]
		case name == "charset":
			more, err = s.setCharset(e.Expr)
		case name == ast.TransactionStr:
			more, err = s.setTransaction(e)
		default:
			more, err = s.setSystem(name, e.Expr)
		}
		if err != nil {
			return err
		}
		changes = append(changes, more...)
	}
	for _, a := range assignments {
		if err := s.ctx.SetUserVariable(s.ctx, a.name, a.value, a.typ); err != nil {
			return err
		}
	}
	return settings.Apply(s.ctx, changes)
}

// checkArguments finds out whether a SET must be bound anew before it computes any value, since one may have an effect.
func (s setter) checkArguments(n *ast.Set) error {
	for _, e := range n.Exprs {
		if !tree.HasMarkedParameter(e.Expr) {
			continue
		}
		if _, err := s.planner.Plan(s.ctx, tree.Select(e.Expr)); errors.Is(err, scalar.ErrPrepareAgain) {
			return err
		}
	}
	return nil
}

// namedCollations returns the COLLATE, if any, of each SET NAMES. The parser drops it.
func (s Statement) namedCollations() (collations []string) {
	var last [3]int
	for token, text := range s.Text.Tokens() {
		switch {
		case token == ast.NAMES:
			collations = append(collations, "")
		case last[0] == ast.NAMES && last[2] == ast.COLLATE && token != ast.DEFAULT:
			collations[len(collations)-1] = text
		}
		last = [3]int{last[1], last[2], token}
	}
	return collations
}

func charsetNamed(e ast.Expr) string {
	if name, ok := e.(*ast.SQLVal); ok {
		return string(name.Val)
	}
	return settings.DefaultCollation.CharacterSet().Name()
}

func setNames(charset ast.Expr, collation string) ([]settings.Change, error) {
	id, err := settings.ParseCollation(charsetNamed(charset), collation)
	if err != nil {
		return nil, err
	}
	return settings.Names(id)
}

// setCharset is SET NAMES, but that the connection takes the database's collation.
func (s setter) setCharset(charset ast.Expr) ([]settings.Change, error) {
	changes, err := setNames(charset, "")
	if err != nil {
		return nil, err
	}
	more, err := s.setSystem("collation_connection", ast.NewColName("@@collation_database"))
	return append(changes, more...), err
}

func (s setter) setTransaction(e *ast.SetVarExpr) ([]settings.Change, error) {
	characteristic := charsetNamed(e.Expr)
	level, isLevel := strings.CutPrefix(characteristic, "isolation level ")
	level = strings.ToUpper(strings.ReplaceAll(level, " ", "-"))
	forNext := e.Scope == ast.SetScope_None
	switch {
	case forNext && s.inTransaction:
		return nil, sqlerr.InTransaction.New()
	case forNext && isLevel:
		s.next.isolation = level
		return nil, nil
	case forNext:
		s.next.access = characteristic
		return nil, nil
	case isLevel:
		s.next.isolation = ""
		return settings.Check(s.ctx, "transaction_isolation", settings.Given{Text: level})
	}
	s.next.access = ""
	given := settings.Given{Text: "OFF"}
	if characteristic == ast.TxReadOnly {
		given.Text = "ON"
	}
	return settings.Check(s.ctx, "transaction_read_only", given)
}

func (s setter) setSystem(name string, e ast.Expr) ([]settings.Change, error) {
	if _, byDefault := e.(*ast.Default); byDefault {
		return settings.Check(s.ctx, name, settings.Given{Kind: settings.GivenDefault})
	}
	if word, ok := e.(*ast.ColName); ok && !tree.IsVariable(word) {
		return settings.Check(s.ctx, name, settings.Given{Text: word.Name.String()})
	}
	v, t, err := userValue(s.ctx, s.planner, e)
	if err != nil {
		return nil, err
	}
	if v == nil {
		return settings.Check(s.ctx, name, settings.Given{Kind: settings.GivenNull, Text: "NULL"})
	}
	printed, err := t.SQL(s.ctx, nil, v)
	if err != nil {
		return nil, err
	}
	given := settings.Given{Text: printed.ToString()}
	switch {
	case printed.IsIntegral():
		given.Kind = settings.GivenInteger
	case printed.IsFloat(), printed.Type() == sqltypes.Decimal:
		given.Kind = settings.GivenFraction
	}
	return settings.Check(s.ctx, name, given)
}

// userValue computes an expression as a user variable holds it: as a number, as text or as bytes.
func userValue(ctx *sql.Context, p planner.Planner, e ast.Expr) (any, sql.Type, error) {
	values, schema, err := p.Values(ctx, tree.Select(e))
	if err != nil {
		return nil, nil, err
	}
	return heldValue(ctx, values[0], schema[0].Type)
}

func heldValue(ctx *sql.Context, computed value.Value, t sql.Type) (_ any, _ sql.Type, err error) {
	env := value.NewEnv(ctx)
	if computed.Kind() == value.KindDecimal { // It keeps just the digits that it has, whatever its type shows.
		digits := value.Decimal(env.Decimal(computed))
		own := value.DecimalType(value.MaxPrecision, digits.Scale())
		return value.ToEngine(env, digits, own), own.SQL(), nil
	}
	v := value.ToEngine(env, computed, value.TypeOf(t))
	var held sql.Type
	switch {
	case env.Err() != nil:
		return nil, nil, env.Err()
	case types.IsUnsigned(t) && types.IsInteger(t), types.IsBit(t), types.IsYear(t):
		held = types.Uint64
	case types.IsInteger(t):
		held = types.Int64
	case types.IsFloat(t):
		held = types.Float64
	case types.IsDecimal(t):
		held = t
	default:
		return userText(ctx, v, t)
	}
	v, _, err = held.Convert(ctx, v)
	return v, held, err
}

func userText(ctx *sql.Context, v any, t sql.Type) (any, sql.Type, error) {
	collation := ctx.GetCollation()
	if collated, ok := t.(sql.TypeWithCollation); ok {
		collation = collated.Collation()
	}
	held := types.CreateLongText(collation)
	if v == nil {
		return nil, held, nil
	}
	printed, err := t.SQL(ctx, nil, v)
	if collation == sql.Collation_binary || types.IsGeometry(t) {
		return printed.Raw(), types.LongBlob, err
	}
	return printed.ToString(), held, err
}
