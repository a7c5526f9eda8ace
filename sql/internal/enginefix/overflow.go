package enginefix

import (
	"math/big"
	"reflect"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
)

// integerOp is +, - or * on integers, which the engine would let wrap around.
type integerOp struct {
	expression.BinaryExpressionStub
	of *expression.Arithmetic
}

func (o *integerOp) String() string                 { return o.of.String() }
func (o *integerOp) Type(ctx *sql.Context) sql.Type { return o.of.Type(ctx) }

func (o *integerOp) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &integerOp{expression.BinaryExpressionStub{LeftChild: children[0], RightChild: children[1]}, o.of}, nil
}

func (o *integerOp) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	left, err := o.LeftChild.Eval(ctx, row)
	if err != nil {
		return nil, err
	}
	right, err := o.RightChild.Eval(ctx, row)
	if err != nil {
		return nil, err
	}
	var a, b big.Int
	switch {
	case !setInteger(&a, left) || !setInteger(&b, right): // NULL, or not of the type that it claims
		return expression.NewArithmetic(expression.NewLiteral(left, o.LeftChild.Type(ctx)), expression.NewLiteral(right, o.RightChild.Type(ctx)), o.of.Op).Eval(ctx, nil)
	case o.of.Op == "+":
		a.Add(&a, &b)
	case o.of.Op == "-":
		a.Sub(&a, &b)
	default:
		a.Mul(&a, &b)
	}
	if unsigned := types.IsUnsigned(o.Type(ctx)); unsigned && a.IsUint64() {
		return a.Uint64(), nil
	} else if !unsigned && a.IsInt64() {
		return a.Int64(), nil
	}
	return nil, mysql.NewSQLError(mysql.ERDataOutOfRange, mysql.SSDataOutOfRange, "%s value is out of range in '%s'", o.Type(ctx), o)
}

func setInteger(to *big.Int, value any) bool {
	v := reflect.ValueOf(value)
	if v.CanInt() {
		to.SetInt64(v.Int())
	} else if v.CanUint() {
		to.SetUint64(v.Uint())
	}
	return v.CanInt() || v.CanUint()
}
