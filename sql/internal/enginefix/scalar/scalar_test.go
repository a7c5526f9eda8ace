package scalar

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// columns is the name, the type and the value of each column that an expression may use.
var columns = [][3]string{
	{"i", "INT", "7"}, {"u", "INT UNSIGNED", "1"}, {"big", "BIGINT", "9007199254740993"}, {"nothing", "INT", "NULL"},
	{"price", "DECIMAL(8,2)", "10.25"}, {"f", "FLOAT", "1.1"}, {"g", "DOUBLE", "2.5"},
	{"s", "VARCHAR(20) COLLATE utf8mb4_0900_ai_ci", "'Héllo'"}, {"padded", "VARCHAR(20) COLLATE utf8mb4_general_ci", "'a '"},
	{"latin", "VARCHAR(20) COLLATE latin1_swedish_ci", "'é'"}, {"raw", "VARBINARY(20)", "'ab'"},
	{"e", "ENUM('new','done') COLLATE utf8mb4_0900_ai_ci", "'done'"}, {"st", "SET('a','b','c') COLLATE utf8mb4_0900_ai_ci", "'a,c'"},
	{"d", "DATE", "'2024-02-29'"}, {"dt", "DATETIME(3)", "'2021-01-03 23:30:45.678'"}, {"tm", "TIME(6)", "'10:30:00.5'"},
	{"y", "YEAR", "2024"}, {"bits", "BIT(10)", "65"},
	{"j", "JSON", `'{"id": 1234567890123456789, "a": [1, 2.5, "x", {"b": null}], "s": "é"}'`},
}

type column struct{ *expression.GetField }

func (column) IsColumn() bool { return true }

// table is one row of the columns, in a session.
type table struct {
	ctx    *sql.Context
	fields map[string]sql.Expression
	row    sql.Row
}

// asRoot is a session that has logged in.
type asRoot struct{ sql.Session }

func (asRoot) Account() catalog.AccountName { return catalog.Root }

func newTable(t *testing.T) *table {
	table := &table{ctx: sql.NewEmptyContext(), fields: map[string]sql.Expression{}}
	table.ctx.Session = asRoot{table.ctx.Session}
	table.set(t, "collation_connection", supported.DefaultCollation)
	table.set(t, "sql_mode", "TRADITIONAL")
	table.set(t, "time_zone", "+02:00")
	for at, c := range columns {
		declared, err := planbuilder.ParseColumnTypeString(t.Context(), c[1])
		require.NoError(t, err)
		literal, err := table.build(c[2])
		require.NoError(t, err)
		env := value.NewEnv(table.ctx)
		table.row = append(table.row, value.Column{Type: value.TypeOf(declared)}.Store(env, Eval(env, literal, nil), 1))
		require.NoError(t, env.Err())
		table.fields[c[0]] = column{expression.NewGetField(at, declared, c[0], true)}
	}
	return table
}

func (table *table) set(t *testing.T, variable, to string) {
	require.NoError(t, table.ctx.SetSessionVariable(table.ctx, variable, to))
}

func (table *table) build(text string) (sql.Expression, error) {
	text, err := Respell("SELECT "+text, false)
	if err != nil {
		return nil, err
	}
	parsed, err := ast.Parse(text)
	if err != nil {
		return nil, err
	}
	return Build(table.ctx, parsed.(*ast.Select).SelectExprs[0].(*ast.AliasedExpr).Expr, func(e ast.Expr) (sql.Expression, error) {
		if n, ok := e.(*ast.ColName); ok {
			return table.fields[n.Name.Lowered()], nil
		}
		return nil, nil
	})
}

// answer returns an expression's value as a client would see it, or its error's number.
func (table *table) answer(text string) string {
	env := value.NewEnv(table.ctx)
	var v value.Value
	if e, err := table.build(text); err != nil {
		env.Fail(err)
	} else {
		v = Eval(env, e, table.row)
	}
	if failure, ok := errors.AsType[*mysql.SQLError](env.Err()); ok {
		return fmt.Sprint("error ", failure.Num)
	} else if env.Err() != nil {
		return env.Err().Error()
	}
	return v.String()
}

// answers reads the files of testdata. A line is an expression, " => ", and what MySQL 8.4 gives
// for it in a session like newTable's. In refused.txt, it is what is given instead.
func answers(t *testing.T) map[string][][2]string {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	files := map[string][][2]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			expr, want, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " => ")
			require.True(t, ok, line)
			files[filepath.Base(path)] = append(files[filepath.Base(path)], [2]string{expr, want})
		}
	}
	return files
}

func TestAnswersAsMySQL(t *testing.T) {
	for file, cases := range answers(t) {
		t.Run(file, func(t *testing.T) {
			table := newTable(t)
			before := fmt.Sprint(table.row)
			for _, c := range cases {
				if got := table.answer(c[0]); got != c[1] {
					t.Errorf("%s gives %s, not %s", c[0], got, c[1])
				}
			}
			require.Equal(t, before, fmt.Sprint(table.row), "an expression changed its row")
		})
	}
}

func TestPrintedExpressionsKeepTheirMeaning(t *testing.T) {
	table := newTable(t)
	for _, cases := range answers(t) {
		for _, c := range cases {
			if e, err := table.build(c[0]); err == nil {
				require.Equal(t, c[1], table.answer(e.String()), "%s is printed as %s", c[0], e)
			}
		}
	}
}

func TestEveryListedFunctionIsBuiltAndTested(t *testing.T) {
	// Named locks need a cluster, so the server's tests have them.
	tested := map[string]bool{"GET_LOCK": true, "RELEASE_LOCK": true, "RELEASE_ALL_LOCKS": true, "IS_FREE_LOCK": true, "IS_USED_LOCK": true}
	var note func(sql.Expression)
	note = func(e sql.Expression) {
		name, args := Parts(e)
		tested[name] = true
		for _, arg := range args {
			note(arg)
		}
	}
	table := newTable(t)
	for _, cases := range answers(t) {
		for _, c := range cases {
			e, _ := table.build(c[0])
			note(e)
		}
	}
	var listed, untested []string
	for _, group := range supported.Scalars {
		for _, f := range group.Functions {
			listed = append(listed, f.Name)
			if !tested[f.Name] {
				untested = append(untested, f.Name)
			}
		}
	}
	require.ElementsMatch(t, listed, slices.Collect(maps.Keys(builders)))
	require.Empty(t, untested)
}

// writing is a session in a statement that writes in strict mode.
type writing struct{ sql.Session }

func (writing) StrictWrite() bool { return true }

func TestWarningsAreErrorsInAStrictWrite(t *testing.T) {
	table := newTable(t)
	cases := map[string][2]string{"1/0": {"NULL", "error 1365"}, "'12abc'+1": {"13", "error 1292"}, "DATE('soon')": {"NULL", "error 1292"}}
	for expr, want := range cases {
		require.Equal(t, want[0], table.answer(expr))
	}
	require.Len(t, table.ctx.Warnings(), len(cases))
	table.ctx.Session = writing{table.ctx.Session}
	for expr, want := range cases {
		require.Equal(t, want[1], table.answer(expr))
	}
	require.Equal(t, "0", table.answer("IF(i>0, 0, 1/0)"), "a branch that is not taken cannot fail")
}

func TestLongSearchesStopWithTheirStatement(t *testing.T) {
	table := newTable(t)
	ctx, stop := context.WithCancel(t.Context())
	table.ctx = table.ctx.WithContext(ctx)
	stop()
	for _, expr := range []string{
		"REPEAT('a', 1e6) LIKE CONCAT('%', REPEAT('a', 1e5), 'b')", "LOCATE(CONCAT(REPEAT('a', 100), 'b'), REPEAT('a', 1e7))", "SLEEP(3600)",
	} {
		require.Equal(t, context.Canceled.Error(), table.answer(expr), expr)
	}
}
