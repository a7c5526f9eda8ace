package query

import (
	"bytes"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
)

// The bounds of a session's cache. A plan's size goes with that of its text.
const (
	maxCachedPlans = 128
	maxCachedText  = 64 << 10
)

// Cache keeps the plans of one session's queries, by their text. The session must empty it when
// a setting changes. Only that session's goroutine may use it. The zero Cache is empty.
type Cache struct {
	plans     map[string]*cachedPlan
	textBytes int
	// The plans are of this catalog and this current database.
	catalog  *catalog.Catalog
	database string
}

type cachedPlan struct {
	// plan is nil for a text that has been seen only once, or whose plan cannot be kept.
	plan       *Plan
	parameters []*parameter
	// fit is what binding the plan found of its arguments.
	fit scalar.Fit
	// examined is set once readsSession has been asked, and volatile is its answer.
	examined, volatile bool
}

// Query is a query to be executed.
type Query struct {
	Text string
	// Tree has a placeholder for each of Arguments, which are literals. It is left as it is.
	Tree      ast.SelectStatement
	Arguments []ast.Expr
}

// Plan returns a query's plan, which the caller must Release before it asks for another.
func (c *Cache) Plan(ctx *sql.Context, f Frontend, q Query) (*Plan, error) {
	if !readsTables(q.Tree) { // It needs no catalog, and there is nothing to plan.
		plan, _, err := f.bindQuery(ctx, q)
		return plan, err
	}
	definitions, err := txnOf(ctx).Catalog(ctx)
	if err != nil {
		return nil, err
	}
	if definitions != c.catalog || ctx.GetCurrentDatabase() != c.database {
		*c = Cache{plans: map[string]*cachedPlan{}, catalog: definitions, database: ctx.GetCurrentDatabase()}
	}
	entry, fit := c.plans[q.Text], scalar.FitOf(ctx)
	if entry != nil && entry.plan != nil && entry.fit.OwnTypes == fit.OwnTypes && entry.take(q.Arguments) {
		entry.plan.renew()
		return entry.plan, fit.Add(entry.fit)
	}
	before := *fit
	plan, given, err := f.bindQuery(ctx, q)
	switch {
	case err != nil:
		return nil, err
	case entry == nil: // Most texts with literals in them never come again.
		c.add(q.Text)
	default:
		entry.keep(ctx, q.Tree, plan, given)
		entry.fit = fit.Since(before)
	}
	return plan, nil
}

func readsTables(query ast.SelectStatement) bool {
	plain, ok := query.(*ast.Select)
	return !ok || len(plain.From) > 0
}

// add makes room for a text. The order of a map is random, and so is the choice of what goes.
func (c *Cache) add(text string) {
	if len(text) > maxCachedText/4 {
		return
	}
	for old := range c.plans {
		if len(c.plans) < maxCachedPlans && c.textBytes+len(text) <= maxCachedText {
			break
		}
		delete(c.plans, old)
		c.textBytes -= len(old)
	}
	c.plans[strings.Clone(text)] = &cachedPlan{}
	c.textBytes += len(text)
}

func (e *cachedPlan) take(arguments []ast.Expr) bool {
	return slices.EqualFunc(e.parameters, arguments, (*parameter).take)
}

// keep keeps a plan, unless binding it again could give another or has given a warning.
func (e *cachedPlan) keep(ctx *sql.Context, query ast.SelectStatement, plan *Plan, given []*parameter) {
	if !e.examined {
		e.examined, e.volatile = true, readsSession(query)
	}
	argumentBytes := 0
	for _, p := range given {
		argumentBytes += len(ast.String(p.literal))
	}
	e.plan = nil
	if !e.volatile && !plan.statement.volatile && ctx.WarningCount() == 0 && argumentBytes <= maxCachedText/maxCachedPlans*4 {
		e.plan, e.parameters = plan, given
	}
}

// bindQuery binds a query with its arguments in the place of its placeholders.
func (f Frontend) bindQuery(ctx *sql.Context, q Query) (_ *Plan, given []*parameter, err error) {
	byLiteral, literals := parameters{}, make([]ast.Expr, len(q.Arguments))
	for i, argument := range q.Arguments {
		literals[i] = tree.Copy(argument)
		given = append(given, &parameter{literal: literals[i]})
		if literal, ok := tree.Unmarked(literals[i]).(*ast.SQLVal); ok {
			literal.Val = bytes.Clone(literal.Val) // The plan may outlast the client's packet.
			byLiteral[literal] = given[i]
		}
	}
	if len(literals) > 0 {
		q.Tree = tree.WithArguments(q.Tree, literals)
	}
	plan, err := f.bind(ctx, q.Tree, q.Text, byLiteral, toReader)
	return plan, given, err
}

// readsSession reports whether binding a query may read a variable, the clock or the session. A
// call or a cast of constants counts, since it may be evaluated then, and may be such as NOW().
func readsSession(query ast.SelectStatement) (reads bool) {
	tree.Inspect(query, func(node ast.SQLNode) bool {
		switch n := node.(type) {
		case *ast.ColName:
			reads = reads || tree.IsVariable(n)
		case *ast.FuncExpr:
			ofRows := n.Over != nil || supported.Named(supported.Aggregates, n.Name.String()) != nil
			reads = reads || !ofRows && (n.Name.EqualString("RAND") || !namesColumn(n))
		case *ast.ConvertExpr:
			reads = reads || !namesColumn(n)
		}
		return !reads
	})
	return reads
}

func namesColumn(e ast.Expr) (found bool) {
	tree.Inspect(e, func(node ast.SQLNode) bool {
		_, column := node.(*ast.ColName)
		found = found || column
		return !found
	})
	return found
}

// Release drops the rows that the plan has kept, so that a cached plan holds none.
func (p *Plan) Release() {
	for _, part := range p.statement.stateful {
		part.reset()
	}
}

// renew has each block planned again, if the statistics or the values that its plan rests on may have changed.
func (p *Plan) renew() {
	if !p.statement.estimator.expire() {
		return
	}
	for _, part := range p.statement.stateful {
		if b, ok := part.(*block); ok {
			b.plan = nil
		}
	}
}
