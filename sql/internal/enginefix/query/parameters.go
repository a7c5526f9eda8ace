package query

import (
	"reflect"
	"strconv"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// maxSlotsInList bounds the parameters of an IN that get slots. A longer list of constants is
// searched by a hash table, which is made as it is bound.
const maxSlotsInList = 16

// parameters is those of a prepared statement, by the literals that stand for them in its tree.
//
// Types and conversions can depend on the value of a constant, so in general a plan is good only
// for the values that it was bound with. The exception is a plain integer or text that is compared
// with a column of its kind. That is read from a slot, which later executions can fill anew.
type parameters map[*ast.SQLVal]*parameter

type parameter struct {
	// literal is what the statement was bound with.
	literal ast.Expr
	// slot, unless nil, reads current.
	slot    *expr
	current value.Value
}

// offer gives slots to the parameters among the operands that a column is compared with.
func (ps parameters) offer(s scope, left ast.Expr, operands ...ast.Expr) {
	name, named := left.(*ast.ColName)
	if len(ps) == 0 || !named || len(operands) > maxSlotsInList || s.clause != whereClause && s.clause != onClause {
		return
	}
	c, _ := s.find(name, s.clause) // An ambiguous name is reported when it is bound.
	if c == nil {
		return
	}
	var offered []*parameter
	for _, operand := range operands {
		argument, _ := tree.MarkedParameter(operand)
		literal, _ := argument.(*ast.SQLVal)
		if ps[literal] == nil || !suits(c.typ, literal) {
			return // How the others are compared may depend on this one.
		}
		offered = append(offered, ps[literal])
	}
	for _, p := range offered {
		p.open(s.env.Collation())
		s.env.Fail(scalar.FitOf(s.ctx).Check(s.env, p.sent(s.env), scalar.PeerType(c.typ)))
	}
}

// suits reports whether every plain literal of this one's kind is compared with a column in the same way.
func suits(column value.Type, literal *ast.SQLVal) bool {
	switch v, plain := plainValue(literal, collation.Default); {
	case !plain:
		return false
	case v.Kind() == value.KindText:
		return column.Kind == value.KindText
	}
	return column.Kind == value.KindInt || column.Kind == value.KindUint || column.Kind == value.KindDecimal
}

// plainValue returns that of a literal that is a signed integer, or text in ASCII.
func plainValue(e ast.Expr, c *collation.Collation) (_ value.Value, plain bool) {
	literal, ok := tree.Unmarked(e).(*ast.SQLVal)
	switch {
	case ok && literal.Type == ast.IntVal:
		n, err := strconv.ParseInt(string(literal.Val), 10, 64)
		return value.Int(n), err == nil
	case ok && literal.Type == ast.StrVal:
		return value.Text(string(literal.Val), c), collation.IsASCII(string(literal.Val))
	}
	return value.Null, false
}

func (p *parameter) open(c *collation.Collation) {
	p.current, _ = plainValue(p.literal, c)
	typ := value.IntType
	if p.current.Kind() == value.KindText {
		typ = value.TextType(c, value.Coercible, value.MaxLength)
		typ.ASCII = true
	}
	p.slot = &expr{typ: typ, eval: func(*value.Env) value.Value { return p.current }}
}

// sent returns the value in the slot as the client sent it.
func (p *parameter) sent(env *value.Env) value.Value {
	if tree.IsUnsigned(p.literal) {
		return value.Uint(env.Bits(p.current))
	}
	return p.current
}

// slotOf returns nil unless a literal is a parameter that has a slot.
func (ps parameters) slotOf(literal *ast.SQLVal) *expr {
	if p := ps[literal]; p != nil {
		return p.slot
	}
	return nil
}

// take reports whether the plan is good for another literal, and if so puts that in the slot.
func (p *parameter) take(literal ast.Expr) bool {
	if p.slot == nil {
		return reflect.DeepEqual(p.literal, literal)
	}
	v, plain := plainValue(literal, p.slot.typ.Collation)
	if !plain || v.Kind() != p.slot.typ.Kind || tree.IsUnsigned(literal) != tree.IsUnsigned(p.literal) {
		return false
	}
	p.current = v
	return true
}
