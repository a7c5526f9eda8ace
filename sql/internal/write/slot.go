package write

import (
	"context"
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/enginefix/query"
	"github.com/shardd/shardd/sql/internal/value"
)

// slot is an expression that reads a column.
type slot struct {
	// row, unless nil, takes the place of the row that the expression is evaluated on.
	row    *sql.Row
	at     int
	column *sql.Column
	// provenance is Stored unless the column is of a query's result.
	provenance query.Provenance
}

func (s *slot) Eval(_ *sql.Context, row sql.Row) (any, error) {
	if s.row != nil {
		row = *s.row
	}
	if s.at >= len(row) { // The planner is trying it.
		return nil, nil
	}
	return row[s.at], nil
}

// String differs between any two slots, since a planner may take expressions that print alike to be one.
func (s *slot) String() string { return fmt.Sprintf("%s@%p", s.column.Name, s) }

func (s *slot) Type(*sql.Context) sql.Type { return s.column.Type }
func (*slot) IsNullable(*sql.Context) bool { return true }
func (*slot) IsColumn() bool               { return true }
func (*slot) Resolved() bool               { return true }
func (*slot) Children() []sql.Expression   { return nil }

// IsNonDeterministic keeps a subquery that has the slot from being run only once.
func (s *slot) IsNonDeterministic() bool { return s.row != nil }

func (s *slot) WithResolvedChildren(context.Context, []any) (any, error) { return s, nil }

func (s *slot) WithChildren(*sql.Context, ...sql.Expression) (sql.Expression, error) { return s, nil }

func (s *slot) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	collation, _ := s.column.Type.CollationCoercibility(ctx)
	return collation, byte(value.Implicit)
}
