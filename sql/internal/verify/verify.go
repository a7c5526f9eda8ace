// Package verify runs CHECK TABLE, which compares a table's rows with its indexes, its
// columns and its constraints.
//
// It keeps no state, and reads one table after another on the goroutine of the statement.
package verify

import (
	"cmp"
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/show"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/write"
)

// Run checks tables, as of a transaction that should be a snapshot.
func Run(ctx *sql.Context, t *txn.Txn, p planner.Planner, names ast.TableNames) (show.Result, error) {
	result := show.Texts("Table", "Op", "Msg_type", "Msg_text")
	c, err := t.Catalog(ctx)
	if err != nil {
		return result, err
	}
	for _, name := range names {
		report := func(kind, text string) {
			result.Rows = append(result.Rows, sql.Row{cmp.Or(name.DbQualifier.String(), ctx.GetCurrentDatabase()) + "." + name.Name.String(), "check", kind, text})
		}
		e, err := c.Resolve(ctx.GetCurrentDatabase(), name)
		var problems []string
		switch {
		case sqlerr.NoDatabase.Is(err):
			return result, err
		case err != nil:
			report("Error", sqlerr.From(err).Message)
			report("status", "Operation failed")
			continue
		case e.View != nil:
			if _, err := p.Describe(ctx, tree.SelectAll(name)); err != nil {
				problems = []string{sqlerr.From(err).Message}
			}
		default:
			problems, err = checkTable(ctx, t, e.Table)
			if err != nil {
				return result, err
			}
		}
		for _, problem := range problems {
			report("Warning", problem)
		}
		if len(problems) > 0 {
			report("error", "Corrupt")
		} else {
			report("status", "OK")
		}
	}
	return result, nil
}

// findings counts the rows that have each problem, and names the first.
type findings struct {
	table    *catalog.Table
	problems []string
	count    map[string]int
	first    map[string]string
}

func (f *findings) add(problem string, row sql.Row) {
	if f.count[problem] == 0 {
		key := f.table.PrimaryKey
		for at := 0; len(f.table.PrimaryKey) == 0 && at < len(row); at++ {
			key = append(key, at)
		}
		f.problems, f.first[problem] = append(f.problems, problem), rows.Describe(f.table, key, row)
	}
	f.count[problem]++
}

func checkTable(ctx *sql.Context, t *txn.Txn, table *catalog.Table) (problems []string, _ error) {
	rules, err := write.NewRules(ctx, table)
	if err != nil {
		return []string{"Its rows cannot be written: " + sqlerr.From(err).Message}, nil //nolint:nilerr // The error is a finding.
	}
	f := &findings{table: table, count: map[string]int{}, first: map[string]string{}}
	audit := &rows.Audit{Reader: t.Now(table.ID), Table: table, Missing: func(x *catalog.Index, row rows.Stored) {
		f.add(fmt.Sprintf("Index '%s' lacks the entry", x.Name), row.Row)
	}}
	var fks []*write.ForeignKey
	for _, fk := range table.ForeignKeys {
		fks = append(fks, write.NewForeignKey(t.Loaded(), fk))
	}
	err = rows.Scan(audit.Reader, table).Each(ctx, func(row rows.Stored) error {
		for _, problem := range rules.Violations(ctx, row.Row) {
			f.add(problem, row.Row)
		}
		for _, fk := range fks {
			if err := fk.Check(ctx, t, row.Row); sqlerr.NoReferencedRow.Is(err) {
				f.add(fmt.Sprintf("Foreign key '%s' finds no parent", fk.Name), row.Row)
			} else if err != nil {
				return err
			}
		}
		return audit.Add(ctx, row)
	})
	if err != nil {
		return nil, err
	}
	for _, x := range table.Keys() {
		if x.ID == catalog.RowsID {
			continue
		}
		strays, err := audit.Strays(ctx, x)
		if err != nil {
			return nil, err
		}
		if strays > 0 {
			problems = append(problems, fmt.Sprintf("Index '%s' has entries of no row: %d", x.Name, strays))
		}
	}
	for _, problem := range f.problems {
		problems = append(problems, fmt.Sprintf("%s in %d of the rows, such as '%.200s'", problem, f.count[problem], f.first[problem]))
	}
	return problems, nil
}
