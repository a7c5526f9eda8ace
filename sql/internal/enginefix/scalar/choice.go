package scalar

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// IsChoice reports whether an expression is COALESCE, CASE or another that gives one of its arguments.
func IsChoice(e sql.Expression) bool {
	c, isCall := e.(*call)
	return isCall && (c.function.Derivation == supported.Choice || c.function.Name == "NULLIF" || strings.HasPrefix(c.function.Name, "CASE"))
}

// ChoosesEnum reports whether an expression is a choice that has an ENUM or a SET among its arguments.
func ChoosesEnum(e sql.Expression) bool {
	return IsChoice(e) && operand{expr: e}.choosesAmong(kindIs(value.KindEnum))
}

// IsFixedWidth reports whether an expression of some type is a CHAR or a BINARY, or a choice among those.
func IsFixedWidth(e sql.Expression, t value.Type) bool {
	if !IsChoice(e) {
		return t.FixedWidth()
	}
	args := e.(*call).args
	varies := func(o operand) bool { return o.Kind == value.KindText && !IsFixedWidth(o.expr, o.Type) }
	return some(args, kindIs(value.KindText)) && !slices.ContainsFunc(args, varies)
}
