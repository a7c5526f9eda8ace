package write

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// insert runs INSERT and REPLACE.
func (s *statement) insert(n *ast.Insert) (types.OkResult, error) {
	if len(n.Returning) > 0 || len(n.Partitions) > 0 {
		return types.OkResult{}, supported.Refusal("INSERT with RETURNING or PARTITION")
	}
	t, err := s.targetNamed(n.Table)
	if err != nil {
		return types.OkResult{}, err
	}
	if err := s.checkSubqueries(t, n.OnDup); err != nil {
		return types.OkResult{}, err
	}
	given, err := t.listed(n.Columns)
	if err != nil {
		return types.OkResult{}, err
	}
	switch source := n.Rows.(type) {
	case *ast.AliasedValues:
		return s.insertValues(n, t, given, source)
	case ast.SelectStatement:
		return s.insertSelected(n, t, given, source)
	}
	return types.OkResult{}, supported.Refusal("this form of INSERT")
}

// listed returns the positions of the columns that a statement lists or, if it lists none, of all.
func (t *target) listed(names ast.Columns) (positions []int, _ error) {
	for _, name := range names {
		at := t.table.ColumnNamed(name.String())
		if at < 0 {
			return nil, sqlerr.UnknownColumn.New(name.String(), "field list")
		}
		if slices.Contains(positions, at) {
			return nil, sqlerr.ColumnTwice.New(t.columns[at].Name)
		}
		positions = append(positions, at)
	}
	for at, c := range t.table.Columns {
		if len(names) == 0 && !c.System {
			positions = append(positions, at)
		}
	}
	return positions, nil
}

// checkGenerated refuses a value for a generated column. A dump lists no columns, holds
// values for all, and turns strict mode off, so in that case the value is dropped.
func (t *target) checkGenerated(at int, listed bool) error {
	if t.columns[at].generated == nil || !listed && !t.s.mode().Strict() {
		return nil
	}
	return sqlerr.GeneratedValue.New(t.columns[at].Name, t.table.Name)
}

func (t *target) scope(alias string, with *ast.With) scope {
	return scope{planner: t.s.planner, table: t.table, alias: alias, with: with}
}

func (s *statement) insertValues(n *ast.Insert, t *target, given []int, source *ast.AliasedValues) (result types.OkResult, err error) {
	if len(n.Columns) == 0 && len(source.Values[0]) == 0 {
		given = nil
	}
	in := newInserter(t, given, len(source.Values))
	in.replace = n.Action == ast.ReplaceStr
	s.nullFails = len(source.Values) == 1 && !s.ignore
	tuples, chooses := make([][]expression, len(source.Values)), false
	for i, tuple := range source.Values {
		if len(tuple) != len(given) {
			return result, sqlerr.ValueCount.New(i + 1)
		}
		tuples[i] = make([]expression, len(tuple))
		for j, e := range tuple {
			tuples[i][j], err = in.compileValue(n, given[j], e)
			if err != nil {
				return result, err
			}
			if _, plain := e.(*ast.SQLVal); !plain {
				chooses, in.readsRow = chooses || choosesID(e), true
			}
		}
	}
	alias, err := in.rowAlias(source)
	if err == nil {
		err = in.compileOnDuplicate(n, alias, 0)
	}
	if err != nil {
		return result, err
	}
	for i := 0; err == nil && i < len(tuples); i++ {
		err = in.addTuple(tuples[i])
	}
	return in.finish(err, chooses)
}

// compileValue returns nil for DEFAULT.
func (in *inserter) compileValue(n *ast.Insert, at int, e ast.Expr) (expression, error) {
	if isDefault(e) {
		return nil, nil
	}
	if in.columns[at].generated != nil {
		return nil, in.checkGenerated(at, len(n.Columns) > 0)
	}
	if v, ok := literal(in.s.ctx, e); ok {
		return constant(v), nil
	}
	if err := in.s.checkSubqueries(in.target, e); err != nil {
		return nil, err
	}
	return in.scope(in.table.Name, n.With).compile(in.s.ctx, e)
}

func isDefault(e ast.Expr) bool {
	d, ok := e.(*ast.Default)
	return ok && d.ColName == ""
}

func (in *inserter) addTuple(tuple []expression) error {
	env, row := in.s.env, in.newRow()
	for j, e := range tuple {
		at := in.given[j]
		if e == nil {
			in.SetDefault(env, row, at, in.number())
			continue
		}
		in.set(row, at, e(env, row))
	}
	return in.add(row)
}

// rowAlias returns what finds the columns of the proposed row, as VALUES (...) AS alias names them.
func (in *inserter) rowAlias(source *ast.AliasedValues) (func(*ast.ColName) *slot, error) {
	alias := source.As.String()
	if strings.EqualFold(alias, in.table.Name) {
		return nil, sqlerr.DuplicateAlias.New(alias)
	}
	if len(source.Columns) > 0 && len(source.Columns) != len(in.given) {
		return nil, sqlerr.ColumnListLength.New()
	}
	return func(name *ast.ColName) *slot {
		qualified := alias != "" && strings.EqualFold(name.Qualifier.Name.String(), alias)
		if !qualified && (!name.Qualifier.IsEmpty() || in.table.ColumnNamed(name.Name.String()) >= 0) {
			return nil
		}
		for j, at := range in.given {
			if len(source.Columns) > 0 && source.Columns[j].Equal(name.Name) || len(source.Columns) == 0 && name.Name.EqualString(in.columns[at].Name) {
				return &slot{in.proposed, at, in.table.Schema.Schema[at]}
			}
		}
		return nil
	}, nil
}

// compileOnDuplicate compiles ON DUPLICATE KEY UPDATE. Other finds the columns that are not
// the table's, for which the proposed row has room for so many more.
func (in *inserter) compileOnDuplicate(n *ast.Insert, other func(*ast.ColName) *slot, more int) (err error) {
	if len(n.OnDup) == 0 {
		return nil
	}
	*in.proposed = make(sql.Row, len(in.columns)+more)
	names := in.scope(in.table.Name, n.With)
	for _, values := range tree.All[*ast.ValuesFuncExpr](n.OnDup) {
		if names.position(values.Name) < 0 {
			return sqlerr.UnknownColumn.New(values.Name.String(), "field list")
		}
	}
	names.other = func(e ast.Expr) *slot {
		switch e := e.(type) {
		case *ast.ValuesFuncExpr:
			at := names.position(e.Name)
			return &slot{in.proposed, at, in.table.Schema.Schema[at]}
		case *ast.ColName:
			return other(e)
		}
		return nil
	}
	in.updateChoosesID = choosesID(n.OnDup)
	in.onDuplicate, err = in.compileAssignments(names, ast.AssignmentExprs(n.OnDup))
	return err
}

func (s *statement) insertSelected(n *ast.Insert, t *target, given []int, query ast.SelectStatement) (result types.OkResult, _ error) {
	in, chooses := newInserter(t, given, 0), choosesID(query)
	in.replace = n.Action == ast.ReplaceStr
	if n.With != nil {
		query.SetWith(n.With)
	}
	extra, err := in.selectAlso(query, n.OnDup)
	if err != nil {
		return result, err
	}
	plan, err := s.planner.Plan(s.ctx, query)
	if err != nil {
		return result, err
	}
	schema := plan.Schema(s.ctx)
	if len(schema)-len(extra) != len(given) {
		return result, sqlerr.ValueCount.New(1)
	}
	for j, at := range given {
		if err := cmp.Or(t.checkGenerated(at, true), CheckCopy(value.TypeOf(schema[j].Type), t.columns[at].Type)); err != nil {
			return result, err
		}
	}
	err = in.compileOnDuplicate(n, func(name *ast.ColName) *slot {
		if k := slices.IndexFunc(extra, name.Equal); k >= 0 {
			return &slot{in.proposed, len(in.columns) + k, schema[len(given)+k]}
		}
		return nil
	}, len(extra))
	if err != nil {
		return result, err
	}
	return in.finish(plan.Run(s.ctx, func(selected []value.Value) error {
		row := in.newRow()
		for j, at := range given {
			in.set(row, at, selected[j])
		}
		for k, column := range schema[len(given):] {
			t := value.TypeOf(column.Type)
			(*in.proposed)[len(row)+k] = s.env.ToEngine(s.env.Convert(selected[len(given)+k], t), t)
		}
		return in.add(row)
	}), chooses)
}

// selectAlso adds to a query those of its columns that ON DUPLICATE KEY UPDATE reads, and returns them.
func (in *inserter) selectAlso(query ast.SelectStatement, updates ast.OnDup) (extra []*ast.ColName, err error) {
	own := in.scope(in.table.Name, nil)
	plain, isPlain := query.(*ast.Select)
	isPlain = isPlain && len(plain.GroupBy) == 0 && !plain.QueryOpts.Distinct
	for _, update := range updates {
		tree.Inspect(update.Expr, func(n ast.SQLNode) bool {
			switch n := n.(type) {
			case *ast.Subquery, *ast.ValuesFuncExpr:
				return false
			case *ast.ColName:
				switch {
				case !isPlain || tree.IsVariable(n) || slices.ContainsFunc(extra, n.Equal):
				case own.position(n) < 0:
					extra = append(extra, n)
				case in.s.canSelect(plain, n):
					err = sqlerr.AmbiguousColumn.New(n.String(), "field list")
				}
			}
			return true
		})
	}
	for _, name := range extra {
		plain.SelectExprs = append(plain.SelectExprs, &ast.AliasedExpr{Expr: tree.Copy(name)})
	}
	return extra, err
}

// canSelect reports whether the tables of a query have a column.
func (s *statement) canSelect(query *ast.Select, name *ast.ColName) bool {
	probe := tree.Select(name)
	probe.With, probe.From = query.With, query.From
	_, err := s.planner.Describe(s.ctx, tree.Copy(probe))
	return err == nil
}
