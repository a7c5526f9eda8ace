// Package conformance runs the cases of go-mysql-server's own suites on shardsql.
//
// The suites run in parallel, each on a goroutine and a server of its own. They share only the
// cases, the excuses and the clock, which never change, and the total of their tallies.
package conformance

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/enginetest"
	"github.com/dolthub/go-mysql-server/enginetest/queries"
	"github.com/dolthub/go-mysql-server/enginetest/scriptgen/setup"
	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// scenario is statements that run in turn, in a new database.
type scenario struct {
	setup []string
	steps []step
}

// step is a statement, and what its suite expects of it.
type step struct {
	query    string
	bindings map[string]ast.Expr
	want     []sql.Row
	fails    bool
	// unchecked is set if any result will do, and disabled if the suite turns the case off.
	unchecked, disabled bool
	newSession          bool
}

// suites is the cases, by what they test.
func suites() map[string][]scenario {
	mytable := tables(setup.MytableData)
	written := tables(setup.MytableData, setup.Mytable_del_idxData, setup.KeylessData, setup.NiltableData, setup.TypestableData,
		setup.EmptytableData, setup.AutoincrementData, setup.OthertableData, setup.FloattableData, setup.Pk_tablesData, setup.TabletestData)
	joined := tables(setup.MytableData, setup.Pk_tablesData, setup.OthertableData, setup.NiltableData, setup.XyData, setup.FooData, setup.Comp_index_tablesData)
	return map[string][]scenario{
		"queries": slices.Concat(
			reads(tables(setup.SimpleSetup...), queries.QueryTests, queries.FunctionQueryTests, queries.KeylessQueries),
			reads(tables(setup.BlobData), queries.BlobQueries),
			scripts(nil, queries.OrderByGroupByScriptTests, queries.ViewScripts, queries.CharsetCollationEngineTests)),
		"joins": slices.Concat(reads(joined, queries.JoinQueryTests), scripts(nil, queries.JoinScriptTests), joinOperations()),
		"writes": slices.Concat(
			writes(written, queries.InsertQueries, queries.ReplaceQueries, queries.UpdateWriteQueryTests, queries.UpdateIgnoreTests,
				queries.DeleteTests, queries.DeleteJoinTests),
			failures(written, queries.InsertErrorTests, queries.ReplaceErrorTests, queries.GenericUpdateErrorTests),
			scripts(nil, queries.InsertScripts, queries.InsertIgnoreScripts, queries.InsertDuplicateKeyKeyless, queries.InsertErrorScripts,
				queries.IgnoreWithDuplicateUniqueKeyKeylessScripts, queries.UpdateScriptTests, queries.UpdateIgnoreScripts,
				queries.UpdateErrorScripts, queries.ChecksOnInsertScripts, queries.ChecksOnUpdateScriptTests)),
		"indexes": slices.Concat(
			reads(tables(setup.ComplexIndexSetup...), queries.ComplexIndexQueries),
			reads(tables(setup.NullsSetup...), queries.NullRangeTests),
			scripts(nil, queries.IndexQueries, queries.IndexPrefixQueries, queries.IndexedExpressionsScriptTests)),
		"schemas": slices.Concat(
			writes(mytable, queries.CreateTableQueries),
			scripts(mytable, queries.AddColumnScripts, queries.ModifyColumnScripts, queries.DropColumnScripts, queries.RenameColumnScripts),
			scripts(tables(setup.Pk_tablesData), queries.AlterTableScripts),
			scripts(tables(setup.Parent_childData), queries.ForeignKeyTests),
			scripts(nil, queries.CreateTableScriptTests, queries.CreateTableAutoIncrementTests, queries.AddDropPrimaryKeyScripts,
				queries.ColumnDefaultTests, queries.GeneratedColumnTests, queries.CreateCheckConstraintsScripts)),
		"scripts": scripts(nil, queries.ScriptTests),
		"windows": scripts(mytable, queries.WindowFunctionsScriptTests, queries.WindowRowFramesScriptTests,
			queries.WindowRangeFramesScriptTests, queries.NamedWindowsScriptTests),
		"json":         scripts(tables(setup.BlobData), queries.JsonScripts),
		"prepared":     scripts(nil, queries.PreparedScriptTests),
		"transactions": transactions(),
	}
}

// tables returns the statements that make some tables. It leaves out those that make mydb, and
// what MySQL rejects: vectors, a foreign key to a key that is not unique, and the Z after a time.
func tables(data ...[]setup.SetupScript) (statements []string) {
	for _, s := range slices.Concat(slices.Concat(data...)...) {
		if !slices.Contains(setup.MydbData[0], s) && !strings.Contains(strings.ToLower(s), "vector") && !starts(s, "alter table fk_tbl") {
			s = emptyMember.ReplaceAllString(s, "set(")
			statements = append(statements, zulu.ReplaceAllString(s, "${1}'"))
		}
	}
	return statements
}

var (
	zulu        = regexp.MustCompile(`(:\d\d)Z'`)
	emptyMember = regexp.MustCompile(`(?i)set ?\('', ?`) // which shardsql refuses
)

func reads(tables []string, lists ...[]queries.QueryTest) []scenario {
	s := scenario{setup: tables}
	for _, q := range slices.Concat(lists...) {
		s.steps = append(s.steps, step{
			query: q.Query, bindings: q.Bindings, want: q.Expected, fails: q.ExpectedErr != nil || q.ExpectedErrStr != "", disabled: q.Skip,
		})
	}
	return []scenario{s}
}

// needed leaves out the statements about tables that a case does not name, which would take most of its time.
func needed(tables []string, text string) []string {
	return slices.DeleteFunc(slices.Clone(tables), func(s string) bool {
		name := tableOf.FindStringSubmatch(s)
		return name != nil && !strings.Contains(strings.ToLower(text), strings.ToLower(name[1]))
	})
}

var tableOf = regexp.MustCompile("(?i)(?:table|into|on) +`?(\\w+)")

func writes(tables []string, lists ...[]queries.WriteQueryTest) (all []scenario) {
	for _, q := range slices.Concat(lists...) {
		disabled := q.Skip || q.Dialect == "postgres"
		all = append(all, scenario{needed(tables, q.WriteQuery+q.SelectQuery), []step{
			{query: q.WriteQuery, bindings: q.Bindings, want: q.ExpectedWriteResult, disabled: disabled},
			{query: q.SelectQuery, want: q.ExpectedSelect, disabled: disabled},
		}})
	}
	return all
}

func failures(tables []string, lists ...[]queries.GenericErrorQueryTest) (all []scenario) {
	for _, q := range slices.Concat(lists...) {
		all = append(all, scenario{needed(tables, q.Query), []step{{query: q.Query, fails: true}}})
	}
	return all
}

func scripts(tables []string, lists ...[]queries.ScriptTest) (all []scenario) {
	for _, script := range slices.Concat(lists...) {
		if len(script.Assertions) == 0 {
			script.Assertions = []queries.ScriptTestAssertion{{Query: script.Query, Expected: script.Expected, ExpectedErr: script.ExpectedErr}}
		}
		s := scenario{setup: slices.Concat(tables, script.SetUpScript)}
		for _, a := range script.Assertions {
			s.steps = append(s.steps, step{
				query: a.Query, bindings: a.Bindings, want: a.Expected, fails: a.ExpectedErr != nil || a.ExpectedErrStr != "", newSession: a.NewSession,
				unchecked: a.SkipResultsCheck || a.ExpectedWarning != 0 && a.Expected == nil,
				disabled:  a.Skip || script.Skip || a.Dialect == "postgres" || script.Dialect == "postgres",
			})
		}
		all = append(all, s)
	}
	return all
}

func transactions() (all []scenario) {
	for _, t := range queries.TransactionTests {
		all = append(all, scripts(nil, []queries.ScriptTest{{SetUpScript: t.SetUpScript, Assertions: t.Assertions}})...)
	}
	return all
}

// joinOperations reads its cases by reflection, since the engine does not export their fields.
func joinOperations() (all []scenario) {
	for i := range enginetest.DefaultJoinOpTests {
		group := reflect.ValueOf(&enginetest.DefaultJoinOpTests[i]).Elem()
		var cases []queries.QueryTest
		for _, q := range *(*[]enginetest.JoinOpTests)(group.FieldByName("tests").Addr().UnsafePointer()) {
			cases = append(cases, queries.QueryTest{Query: q.Query, Expected: q.Expected, Skip: q.Skip})
		}
		statements := slices.Concat(*(*[][]string)(group.FieldByName("setup").Addr().UnsafePointer())...)
		all = append(all, reads(tables([]setup.SetupScript{statements}), cases)...)
	}
	return all
}

// starts compares texts without regard to case.
func starts(text, start string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), start)
}
