package query

import (
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
)

// Provenance is what gives a column of a result its values, once MySQL has merged the views and
// the derived tables that it can. It decides how MySQL converts those values for a column of another type.
type Provenance int

const (
	// Stored is a column of a table, which may be the temporary one of a derived table or a set operation.
	Stored Provenance = iota
	// Computed is any expression that is neither Stored nor Chosen.
	Computed
	// Chosen is an aggregate, a window function, or a choice such as COALESCE or CASE.
	Chosen
)

func (e *expr) provenance() Provenance {
	_, isCall := e.source.(*ast.FuncExpr)
	switch {
	case e.column != nil:
		return e.column.provenance
	case scalar.IsChoice(e.scalar), isCall && e.scalar == nil: // Only an aggregate or a window function is a call that is not scalar.
		return Chosen
	}
	return Computed
}
