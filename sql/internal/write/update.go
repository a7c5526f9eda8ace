package write

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// updater is an UPDATE.
type updater struct {
	*source
	assignments map[*aliased][]assignment
}

func runUpdate(s *statement, n *ast.Update) (result types.OkResult, _ error) {
	src, err := newSource(s, &ast.Select{With: n.With, From: n.TableExprs, Where: n.Where, OrderBy: n.OrderBy, Limit: n.Limit})
	if err != nil {
		return result, err
	}
	u, chooses := &updater{source: src, assignments: map[*aliased][]assignment{}}, choosesID(n.Exprs)
	prepare := u.planOne
	if src.joined() {
		prepare = u.planJoin
	}
	plan, err := prepare(n.Exprs)
	if err != nil {
		return result, err
	}
	defer plan.Release()
	var matched, changed uint64
	err = plan.Run(s.ctx, func(selected []value.Value) error {
		for i, t := range src.targets {
			old, ok, err := src.open(t, selected[i])
			if ok && err == nil {
				matched++
				err = s.writeRow(func() error {
					row, written, err := t.evaluate(old, u.assignments[t], int(matched))
					if err == nil && src.joined() {
						err = t.checkRegenerates(row)
					}
					if err != nil {
						return err
					}
					differs, err := t.store(old, row, written, u.comparison(t, n.Exprs), checksOfWritten, int(matched))
					if differs {
						changed++
					}
					return err
				})
			}
			if err != nil && !s.skips(err) {
				return err
			}
		}
		return nil
	})
	result = types.OkResult{RowsAffected: changed, InsertID: s.chosenID(chooses && matched > 0), Info: s.info("Rows matched: %d  Changed: %d", matched, changed)}
	s.ctx.GetLastQueryInfo().FoundRows.Store(int64(matched))
	if s.countsFound() {
		result.RowsAffected = matched
	}
	return result, err
}

// planOne plans an update of one table, whose assignments are computed one after another.
func (u *updater) planOne(list ast.AssignmentExprs) (*planner.Plan, error) {
	t, err := u.target(u.tables[0], "UPDATE")
	if t == nil {
		return nil, err
	}
	readsTarget := cmp.Or(err, t.checkSubqueries(list))
	names := u.s.scope(t.target, t.alias, u.query.With)
	for _, n := range list { // MySQL finds every assigned column before it looks at a value.
		if names.position(n.Name) < 0 {
			return nil, sqlerr.UnknownColumn.New(n.Name.String(), "field list")
		}
	}
	u.assignments[t], err = t.compileAssignments(names, list)
	// MySQL reports an unknown column in a value before a subquery that reads the target.
	if readsTarget != nil && (err == nil || sqlerr.From(err).Num != sqlerr.UnknownColumn.Number) {
		return nil, readsTarget
	}
	if err != nil {
		return nil, err
	}
	return u.plan()
}

// planJoin plans an update over a join, whose query binds the new values. Each is computed only
// once the one before it is stored, which decides the error of a row that has several.
func (u *updater) planJoin(list ast.AssignmentExprs) (*planner.Plan, error) {
	// assigned is where a value goes: a target, and a position among its assignments.
	type assigned struct {
		target   *aliased
		position int
	}
	var (
		values []ast.Expr
		into   []assigned
	)
	for _, n := range list {
		t, err := u.owner(n.Name)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(u.checkIndependent(n.Expr), t.checkSubqueries(list)); err != nil {
			return nil, err
		}
		a := assignment{at: t.table.ColumnNamed(n.Name.Name.String())}
		if isDefault(n.Expr) && t.columns[a.at].computedDefault { // According to its plan, MySQL may store NULL.
			return nil, supported.Refusal("DEFAULT, for a column whose default is an expression, in an UPDATE of a join")
		}
		if !isDefault(n.Expr) {
			if err := t.checkGenerated(a.at, true); err != nil {
				return nil, err
			}
			values, into = append(values, n.Expr), append(into, assigned{t, len(u.assignments[t])})
		}
		u.assignments[t] = append(u.assignments[t], a)
	}
	if err := u.checkKeys(); err != nil {
		return nil, err
	}
	for k, e := range values {
		if err := u.checkOtherTargets(into[k].target, e); err != nil {
			return nil, err
		}
	}
	plan, err := u.plan(values...)
	if err != nil {
		return nil, err
	}
	evaluators, provenances := plan.Defer(len(u.targets)), plan.Provenances()[len(u.targets):]
	for k, column := range plan.Schema(u.s.ctx)[len(u.targets):] {
		t := into[k].target
		a := &u.assignments[t][into[k].position]
		a.value = func(env *value.Env, _ sql.Row) value.Value {
			v := evaluators[k](env)
			env.Fail(t.columns[a.at].checkUnadjusted(env, v))
			return v
		}
		a.from = typeOfSelected(column, provenances[k])
		if err := checkSelected(column, provenances[k], t.columns[a.at].Type); err != nil {
			return nil, err
		}
	}
	return plan, plan.CheckUngrouped()
}

// checkUnadjusted refuses a value that a DOUBLE(M,D) would have to round or to limit. Over a join,
// MySQL's plan decides whether it does that, or stores the value as it is.
func (c *column) checkUnadjusted(env *value.Env, v value.Value) error {
	if c.Type.Kind != value.KindDouble || c.Type.Length == 0 || v.IsNull() {
		return nil
	}
	const lastBits = 1e-14 // Rounding changes those even of a value that fits.
	quiet := env.Quiet()
	given, stored := quiet.Float(v), quiet.Float(c.Assign(quiet, v, 0))
	if quiet.Err() == nil && math.Abs(stored-given) > lastBits*max(1, math.Abs(given)) {
		return supported.Refusal("a value that must be adjusted to fit a DOUBLE(M,D), in an UPDATE of a join,")
	}
	return nil
}

// owner returns the table of the join that has an assigned column.
func (u *updater) owner(name *ast.ColName) (*aliased, error) {
	var owners []*ast.AliasedTableExpr
	for _, table := range u.tables {
		if qualifier := name.Qualifier.Name.String(); qualifier != "" && !strings.EqualFold(qualifier, aliasOf(table)) {
			continue
		}
		has := false
		if stored, ok := u.stored(table); ok {
			e, err := u.s.tables.catalog.Resolve(u.s.ctx.GetCurrentDatabase(), stored)
			if err != nil {
				return nil, err
			}
			has = e.Table != nil && e.Table.ColumnNamed(name.Name.String()) >= 0
			if e.Table != nil && !has {
				continue
			}
		}
		if has || u.s.canSelect(&ast.Select{With: u.query.With, From: ast.TableExprs{table}}, name) {
			owners = append(owners, table)
		}
	}
	switch len(owners) {
	case 0:
		return nil, sqlerr.UnknownColumn.New(name.String(), "field list")
	case 1:
		return u.target(owners[0], "UPDATE")
	}
	return nil, sqlerr.AmbiguousColumn.New(name.String(), "field list")
}

// checkIndependent refuses a value that reads a column which has been assigned before it.
// Over a join, MySQL gives it the old or the new value, according to its plan.
func (u *updater) checkIndependent(e ast.Expr) error {
	for _, t := range u.targets {
		if name := u.readsAssigned(e, t); name != nil {
			return supported.Refusal("reading " + name.String() + " after setting it, in an UPDATE of a join,")
		}
	}
	return nil
}

// checkOtherTargets refuses a value that may read what the statement writes to another table than its
// own. MySQL may write that table first, wherever its assignments stand.
func (u *updater) checkOtherTargets(own *aliased, e ast.Expr) error {
	for _, t := range u.targets {
		if t != own && (u.readsAssigned(e, t) != nil || len(tree.All[*ast.AliasedTableExpr](e)) > 0) {
			return supported.Refusal("a value that has a subquery, or reads a column that is set in another table, in an UPDATE of two tables,")
		}
	}
	return nil
}

// readsAssigned returns a column of a target that a value reads and that has an assignment, or nil.
func (u *updater) readsAssigned(e ast.Expr, t *aliased) *ast.ColName {
	for _, name := range tree.All[*ast.ColName](e) {
		at := u.s.scope(t.target, t.alias, nil).position(name)
		if slices.ContainsFunc(u.assignments[t], func(a assignment) bool { return a.at == at }) {
			return name
		}
	}
	return nil
}

// checkRegenerates refuses a row whose generated columns were adjusted to fit, or computed in another
// time zone. Over a join, MySQL's plan decides whether it computes again even those that the
// statement leaves alone.
func (t *aliased) checkRegenerates(row sql.Row) error {
	if !slices.ContainsFunc(t.columns, func(c column) bool { return c.generated != nil }) {
		return nil
	}
	env, again := t.env.Quiet(), row.Copy()
	if t.env.Strict() {
		env = t.env.Trial()
	}
	t.Generate(env, again, 1)
	stale := t.env.Strict() && env.Err() != nil
	for at, c := range t.columns {
		if c.generated != nil && !stale && env.Err() == nil {
			stale = value.Compare(value.FromEngine(c.Type, row[at]), value.FromEngine(c.Type, again[at])) != 0
		}
	}
	if stale {
		return supported.Refusal("updating, over a join, a row whose generated column does not hold its expression's value")
	}
	return nil
}

// checkKeys refuses, as MySQL does, to change the primary key of a table that is updated under two names.
func (u *updater) checkKeys() error {
	for _, t := range u.targets {
		other := slices.IndexFunc(u.targets, func(o *aliased) bool { return o != t && o.table == t.table })
		if other >= 0 && slices.ContainsFunc(u.assignments[t], func(a assignment) bool { return slices.Contains(t.table.PrimaryKey, a.at) }) {
			return sqlerr.KeyUpdatedTwice.New(t.alias, u.targets[other].alias)
		}
	}
	return nil
}
