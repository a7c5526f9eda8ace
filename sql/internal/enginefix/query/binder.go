package query

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// binder binds one statement.
type binder struct {
	ctx    *sql.Context
	env    *value.Env
	system sql.Database
	// uses is a log of what the parts that have been bound depend on. A part's own uses are
	// those that binding it added.
	uses []use
	// subqueries has each subquery that has been bound, since one that stands for a row is
	// bound once for each of its columns.
	subqueries map[*ast.Subquery]*subquery
	// views is those being expanded, outermost first.
	views []viewName
	// text is the statement, or the view's definition, that the tree was parsed from.
	text string
}

func newBinder(ctx *sql.Context, system sql.Database) *binder {
	return &binder{ctx: ctx, env: value.NewEnv(ctx), system: system, text: ctx.Query()}
}

// use is something that can change between two evaluations.
type use struct {
	kind useKind
	// block is the one that has the column, the aggregate or the window function.
	block  *block
	column *column
	// grouped is set if the use needs no check against GROUP BY.
	grouped bool
}

type useKind uint8

const (
	useColumn useKind = iota
	useAggregate
	useWindow
	// useParameter is a value from outside the query, which stays the same during one run.
	useParameter
	// useVolatile is a function such as RAND.
	useVolatile
)

type uses []use

// since returns the uses that have been logged since the log had a length.
func (b *binder) since(mark int) uses { return slices.Clone(b.uses[mark:]) }

// forget removes the uses of a block from the end of the log.
func (b *binder) forget(mark int, of *block) {
	kept := slices.DeleteFunc(b.uses[mark:], func(u use) bool { return u.block == of })
	b.uses = b.uses[:mark+len(kept)]
}

func (us uses) has(kind useKind, of *block) bool {
	return slices.ContainsFunc(us, func(u use) bool { return u.kind == kind && u.block == of })
}

func (us uses) volatile() bool { return us.has(useVolatile, nil) }

// sources returns the tables of a block whose columns are used.
func (us uses) sources(of *block) (set sourceSet) {
	for _, u := range us {
		if u.kind == useColumn && u.block == of {
			set |= u.column.source.bit
		}
	}
	return set
}

// only reports whether nothing is used but the columns of one table.
func (us uses) only(s *source) bool {
	return !slices.ContainsFunc(us, func(u use) bool { return u.kind != useColumn || u.column.source != s })
}

// enclosing is what a query can name besides its own tables.
type enclosing struct {
	// outer, unless nil, is where the query stands within another.
	outer *scope
	// commonTables is the innermost common table expression, or nil.
	commonTables *commonTable
	// database is that of tables whose names have none.
	database string
}

func (b *binder) query(in enclosing, query ast.SelectStatement) (relation, error) {
	switch q := query.(type) {
	case *ast.ParenSelect:
		return b.query(in, q.Select)
	case *ast.Select:
		in, err := in.with(q.With)
		if err != nil {
			return nil, err
		}
		return b.block(in, q)
	case *ast.SetOp:
		in, err := in.with(q.With)
		if err != nil {
			return nil, err
		}
		return b.setOperation(in, q)
	}
	return nil, supported.Refusal("this form of query")
}
