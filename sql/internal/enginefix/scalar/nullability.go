package scalar

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// Nullability tells whether MySQL takes an expression to be nullable.
type Nullability struct {
	// Strict is set in strict mode.
	Strict bool
	// OfLeaf answers for the expressions that a Leaf gave.
	OfLeaf func(sql.Expression) bool
}

// Of reports whether a bound expression is nullable.
func (n Nullability) Of(e sql.Expression) bool {
	switch e := e.(type) {
	case *constant:
		return e.v.IsNull()
	case *call:
		return n.ofCall(e)
	}
	return n.OfLeaf(e)
}

func (n Nullability) ofCall(c *call) bool {
	nullable := func(o operand) bool { return n.Of(o.expr) }
	switch c.function.Name {
	case "COALESCE", "IFNULL":
		return !slices.ContainsFunc(c.args, func(o operand) bool { return !nullable(o) })
	case "IF", "CASE WHEN", "CASE OF":
		return slices.ContainsFunc(c.alternatives(), nullable)
	}
	switch c.nullability() {
	case supported.NotNullable:
		return false
	case supported.NullableByArgs:
		return slices.ContainsFunc(c.args, nullable)
	case supported.NullableIfStrict:
		return n.Strict || slices.ContainsFunc(c.args, nullable)
	}
	return true
}

// nullability is that of the function or, for a cast, that of the functions whose results are of its type.
func (c *call) nullability() supported.Nullability {
	switch {
	case c.function.Name != "CAST AS", c.typ.Kind.Numeric():
		return c.function.Nullability
	case c.typ.Kind == value.KindText:
		return supported.NullableIfStrict
	}
	return supported.Nullable
}
