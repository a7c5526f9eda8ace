package conformance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/differential"
	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

var update = flag.Bool("update", false, "ask MySQL about each case that fails, and rewrite testdata/as-mysql-*.txt")

// leastAnswered is the share of the cases that must pass, or be answered as MySQL answers them.
// Much of the rest tests what MySQL does not have.
const leastAnswered = 0.8

// A case is named by its suite, its scenario and its step, such as joins/12.3. A case that
// is not answered as its suite expects must be refused, or have an excuse. Each excuse holds
// the digest of the answer that it excuses.

func caseName(suite string, scenario, step int) string {
	return fmt.Sprintf("%s/%d.%d", suite, scenario, step)
}

func asMySQLPath(suite string) string { return "testdata/as-mysql-" + suite + ".txt" }

// asMySQL returns the digests of the cases that MySQL too answers unlike the suite, and like shardsql.
func asMySQL(t *testing.T, suite string) map[string]string {
	text, err := os.ReadFile(asMySQLPath(suite))
	require.NoError(t, err)
	digests := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, digest, _ := strings.Cut(strings.TrimSpace(line), " ")
		digests[name] = digest
	}
	return digests
}

func excused(suite string) map[string]string {
	digests := map[string]string{}
	for _, cases := range excuses {
		for entry := range slices.Chunk(strings.Fields(cases), 2) {
			if strings.HasPrefix(entry[0], suite+"/") {
				digests[entry[0]] = entry[1]
			}
		}
	}
	return digests
}

type tally struct{ passed, asMySQL, excused, refused, disabled int }

func (c tally) String() string {
	return fmt.Sprintf("%d pass, %d are answered as MySQL does, %d are excused, %d are refused or follow a refusal, and %d are turned off",
		c.passed, c.asMySQL, c.excused, c.refused, c.disabled)
}

func TestMain(m *testing.M) { os.Exit(differential.WithClockStopped(m.Run)) }

func TestSuites(t *testing.T) {
	if testing.Short() {
		t.Skip("the suites take minutes under the race detector")
	}
	var reference string
	if *update {
		reference = differential.MySQL(t)
	}
	var (
		mu    sync.Mutex
		total tally
	)
	t.Cleanup(func() {
		t.Log(total)
		answered := total.passed + total.asMySQL
		require.GreaterOrEqual(t, float64(answered), leastAnswered*float64(answered+total.excused+total.refused))
	})
	for suite, scenarios := range suites() {
		t.Run(suite, func(t *testing.T) {
			if !*update { // The suites would share one MySQL.
				t.Parallel()
			}
			count := judge(t, suite, scenarios, reference)
			t.Log(count)
			mu.Lock()
			defer mu.Unlock()
			total = tally{total.passed + count.passed, total.asMySQL + count.asMySQL, total.excused + count.excused, total.refused + count.refused, total.disabled + count.disabled}
		})
	}
}

// varyingQueries have answers that differ from run to run.
var varyingQueries = []string{"show full processlist", "SHOW VARIABLES"}

// judge runs a suite. Given the address of MySQL, it also finds out which answers are that server's too.
func judge(t *testing.T, suite string, scenarios []scenario, reference string) (count tally) {
	addr, db := servetest.Start(t)
	agreed, own := map[string]string{}, excused(suite)
	if reference == "" {
		agreed = asMySQL(t, suite)
	}
	var used []string
	for n, s := range scenarios {
		c := open(t, addr)
		answers := c.run(s, func(int) bool { return true })
		_, err := sqltest.CheckIndexes(t.Context(), db)
		require.NoError(t, err, caseName(suite, n, 0))
		c.close()
		theirs := sync.OnceValue(func() map[int]answer { return askMySQL(t, reference, s, answers) })
		for at, step := range s.all() {
			name, isCase := caseName(suite, n, at), 0
			if at >= len(s.setup) {
				isCase = 1
			}
			a, reached := answers[at]
			switch {
			case step.disabled, slices.Contains(varyingQueries, step.query):
				count.disabled++
			case !reached || a.refused():
				count.refused += isCase
				if reached {
					t.Logf("%s: %s", name, a.err.Message)
				}
			case a.meets(step):
				count.passed += isCase
			case own[name] == a.digest():
				count.excused += isCase
				delete(own, name)
			case agreed[name] == a.digest(), reference != "" && theirs()[at].digest() == a.digest():
				count.asMySQL += isCase
				used = append(used, name+" "+a.digest()+"\n")
				delete(agreed, name)
			default:
				t.Errorf("%s %s\n%s\nwanted: %.600v (or an error: %v)\ngot:    %.600s\nMySQL:  %.600s", name, a.digest(), step.query, fmt.Sprint(step.want), step.fails, a, theirs()[at])
			}
		}
	}
	require.Empty(t, slices.Concat(slices.Sorted(maps.Keys(own)), slices.Sorted(maps.Keys(agreed))), "these cases have excuses that they do not use")
	if reference != "" {
		require.NoError(t, os.WriteFile(asMySQLPath(suite), []byte(strings.Join(used, "")), 0o644))
	}
	return count
}

// askMySQL runs the steps of a scenario that shardsql has not refused.
func askMySQL(t *testing.T, addr string, s scenario, ours map[int]answer) map[int]answer {
	if addr == "" {
		return nil
	}
	c := open(t, addr)
	defer c.close()
	return c.run(s, func(at int) bool { return ours[at].answered() && !ours[at].refused() })
}
