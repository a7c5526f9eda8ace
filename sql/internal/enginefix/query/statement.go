package query

import (
	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// destination is where the rows of a query go.
type destination int

const (
	// toReader is a client or another query. The parameters that are selected get their default types.
	toReader destination = iota
	// toColumns is a write. They are left as they are, since MySQL derives their types from the columns.
	toColumns
)

// statement is what all parts of one statement are bound with.
type statement struct {
	ctx *sql.Context
	// env has the first error of working out a type.
	env *value.Env
	// system is information_schema.
	system     sql.Database
	estimator  *estimator
	parameters parameters
	variables  variables
	// stateful is the parts that keep rows from one run to the next.
	stateful []interface{ reset() }
	// volatile is set if binding relied on something that may differ for the next statement.
	volatile bool
}

// enclosing is what a query can name besides its own tables. Each nested query has a copy.
type enclosing struct {
	*statement
	// outer, unless nil, is where the query stands within another.
	outer *scope
	// commonTables is the innermost common table expression, or nil.
	commonTables *commonTable
	// database is that of tables whose names have none.
	database string
	// nested is unset for the statement's own query, and for the operands of its set operations.
	nested bool
	// destination is where the rows of the query go.
	destination destination
	// views is those being expanded, outermost first.
	views []viewName
	// text is the statement, or the view's definition, that the query was parsed from.
	text string
}

// bindQuery binds a SELECT or a set operation, with its WITH.
func bindQuery(in enclosing, query ast.SelectStatement) (relation, error) {
	switch q := unwrap(query).(type) {
	case *ast.Select:
		in, err := in.with(q.With)
		if err != nil {
			return nil, err
		}
		return bindSelect(in, q)
	case *ast.SetOp:
		in, err := in.with(q.With)
		if err != nil {
			return nil, err
		}
		return bindSetOperation(in, q)
	}
	return nil, supported.Refusal("this form of query")
}

// unwrap returns a query without the parentheses around it.
func unwrap(query ast.SelectStatement) ast.SelectStatement {
	if inner, ok := query.(*ast.ParenSelect); ok {
		return unwrap(inner.Select)
	}
	return query
}
