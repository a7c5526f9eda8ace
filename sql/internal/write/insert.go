package write

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// runInsert runs INSERT and REPLACE.
func runInsert(s *statement, n *ast.Insert) (types.OkResult, error) {
	if len(n.Returning) > 0 || len(n.Partitions) > 0 {
		return types.OkResult{}, supported.Refusal("INSERT with RETURNING or PARTITION")
	}
	t, err := s.tables.named(n.Table)
	if err != nil {
		return types.OkResult{}, err
	}
	if err := t.checkSubqueries(n.OnDup); err != nil {
		return types.OkResult{}, err
	}
	given, err := t.listed(n.Columns)
	if err != nil {
		return types.OkResult{}, err
	}
	switch source := n.Rows.(type) {
	case *ast.AliasedValues:
		return insertValues(s, n, t, given, source)
	case ast.SelectStatement:
		return insertSelected(s, n, t, given, source)
	}
	return types.OkResult{}, supported.Refusal("this form of INSERT")
}

func insertValues(s *statement, n *ast.Insert, t *target, given []int, source *ast.AliasedValues) (result types.OkResult, err error) {
	if len(n.Columns) == 0 && len(source.Values[0]) == 0 {
		given = nil
	}
	in := newInserter(s, t, given, len(source.Values))
	in.replace = n.Action == ast.ReplaceStr
	t.nullFails = len(source.Values) == 1 && !s.ignore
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
	if v, ok := literal(in.ctx, e); ok {
		return constant(v), nil
	}
	if err := in.checkSubqueries(e); err != nil {
		return nil, err
	}
	names := in.s.scope(in.target, in.table.Name, n.With)
	compiled, err := names.compileInRow(in.ctx, e, in.columns[at].Type)
	if err != nil || in.nullFails || !in.requiresDocument(names, at, e) {
		return compiled, err
	}
	return func(env *value.Env, row sql.Row) value.Value {
		v := compiled(env, row)
		if !v.IsNull() {
			return v
		}
		row[at] = nil
		in.Require(env, row, at, sqlerr.Truncated, in.rowNumber()) // MySQL has another error for such a NULL.
		return value.FromEngine(in.columns[at].Type, row[at])
	}, nil
}

func isDefault(e ast.Expr) bool {
	d, ok := e.(*ast.Default)
	return ok && d.ColName == ""
}

func (in *inserter) addTuple(tuple []expression) error {
	env, row := in.env, in.newRow()
	for j, e := range tuple {
		at := in.given[j]
		if e == nil {
			in.SetDefault(env, row, at, in.rowNumber())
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
				return &slot{row: in.proposed, at: at, column: in.table.Schema.Schema[at]}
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
	names := in.s.scope(in.target, in.table.Name, n.With)
	for _, values := range tree.All[*ast.ValuesFuncExpr](n.OnDup) {
		if names.position(values.Name) < 0 {
			return sqlerr.UnknownColumn.New(values.Name.String(), "field list")
		}
	}
	names.other = func(e ast.Expr) *slot {
		switch e := e.(type) {
		case *ast.ValuesFuncExpr:
			at := names.position(e.Name)
			return &slot{row: in.proposed, at: at, column: in.table.Schema.Schema[at]}
		case *ast.ColName:
			return other(e)
		}
		return nil
	}
	in.updateChoosesID = choosesID(n.OnDup)
	in.onDuplicate, err = in.compileAssignments(names, ast.AssignmentExprs(n.OnDup))
	for at := range in.columns { // Unlike an UPDATE, it computes all generated columns again.
		if in.columns[at].generated != nil {
			in.onDuplicate = append(in.onDuplicate, assignment{at: at})
		}
	}
	return err
}

func insertSelected(s *statement, n *ast.Insert, t *target, given []int, query ast.SelectStatement) (result types.OkResult, _ error) {
	in, chooses := newInserter(s, t, given, 0), choosesID(query)
	in.replace = n.Action == ast.ReplaceStr
	if n.With != nil {
		query.SetWith(n.With)
	}
	extra, err := in.selectAlso(query, n.OnDup)
	if err != nil {
		return result, err
	}
	plan, err := s.planner.PlanForWrite(s.ctx, query)
	if err != nil {
		return result, err
	}
	schema, provenances := plan.Schema(s.ctx), plan.Provenances()
	if len(schema)-len(extra) != len(given) {
		return result, sqlerr.ValueCount.New(1)
	}
	from := make([]value.Type, len(given))
	for j, at := range given {
		from[j] = typeOfSelected(schema[j], provenances[j])
		if err := cmp.Or(t.checkGenerated(at, true), checkSelected(schema[j], provenances[j], t.columns[at].Type)); err != nil {
			return result, err
		}
	}
	err = in.compileOnDuplicate(n, func(name *ast.ColName) *slot {
		if k := slices.IndexFunc(extra, name.Equal); k >= 0 {
			return &slot{row: in.proposed, at: len(in.columns) + k, column: schema[len(given)+k], provenance: provenances[len(given)+k]}
		}
		return nil
	}, len(extra))
	if err == nil {
		err = in.checkCascadesMiss(query)
	}
	if err != nil {
		return result, err
	}
	// MySQL keeps rows of the target itself in a temporary table, but not their aggregates.
	buffered := slices.Contains(in.tablesRead(query), t.table.Key()) && plan.CheckUngrouped() == nil
	return in.finish(plan.Run(s.ctx, func(selected []value.Value) error {
		row := in.newRow()
		for j, at := range given {
			v := selected[j]
			if buffered {
				v = v.Shown()
			}
			in.copy(row, at, from[j], v)
		}
		for k, column := range schema[len(given):] {
			t := value.TypeOf(column.Type)
			(*in.proposed)[len(row)+k] = value.ToEngine(s.env, s.env.Convert(selected[len(given)+k], t), t)
		}
		return in.add(row)
	}), chooses)
}

// checkCascadesMiss refuses a query that reads a table to which replacing or updating a row may
// cascade. MySQL's plan decides which of those changes the query sees, unless it reads the
// target too, in which case all of its rows are found first.
func (in *inserter) checkCascadesMiss(query ast.SelectStatement) error {
	var changed []sql.ForeignKeyConstraint
	for _, fk := range in.referencing {
		assigns := func(a assignment) bool { return slices.Contains(fk.parentColumns, a.at) }
		if in.replace && acts(fk.OnDelete) || acts(fk.OnUpdate) && slices.ContainsFunc(in.onDuplicate, assigns) {
			changed = append(changed, fk.ForeignKeyConstraint)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	read := in.tablesRead(query)
	reached := reachedBy(in.tables.catalog, changed)
	if !slices.Contains(read, in.table.Key()) && slices.ContainsFunc(read, func(name catalog.Name) bool { return reached[name] }) {
		return supported.Refusal("selecting from a table that the statement's foreign keys cascade to")
	}
	return nil
}

func (in *inserter) tablesRead(query ast.SelectStatement) (read []catalog.Name) {
	for _, table := range tree.All[*ast.AliasedTableExpr](query) {
		if name, named := table.Expr.(ast.TableName); named {
			read = append(read, catalog.NameOf(cmp.Or(name.DbQualifier.String(), in.ctx.GetCurrentDatabase()), name.Name.String()))
		}
	}
	return read
}

// selectAlso adds to a query those of its columns that ON DUPLICATE KEY UPDATE reads, and returns them.
func (in *inserter) selectAlso(query ast.SelectStatement, updates ast.OnDup) (extra []*ast.ColName, err error) {
	own := in.s.scope(in.target, in.table.Name, nil)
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
