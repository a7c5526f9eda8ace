package conformance

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// groupVariable has TestEngine run one group's suites itself, and fail where they do.
const groupVariable = "SHARDSQL_TEST_GROUP"

// leastPassing is the share of the core groups' cases that must pass. Every skip counts
// against it, even of a case that the suites turn off for all backends.
const leastPassing = 0.98

var core = []string{"queries", "joins", "writes", "indexes"}

// TestEngine runs every case, in a process for each group, and judges their outcomes. A
// case that fails is skipped if it has an excuse, and an excuse must be needed.
func TestEngine(t *testing.T) {
	if group := os.Getenv(groupVariable); group != "" {
		for _, name := range slices.Sorted(maps.Keys(groups[group])) {
			t.Run(name, func(t *testing.T) {
				h := newHarness(t)
				groups[group][name](t, h)
				h.checkIndexes()
			})
		}
		return
	}
	tallies := map[string]*tally{}
	t.Run("group", func(t *testing.T) {
		for group := range groups {
			count := new(tally)
			tallies[group] = count
			t.Run(group, func(t *testing.T) {
				t.Parallel()
				*count = judge(t, group, runGroup(t, group))
				count.log(t)
			})
		}
	})
	var all tally
	for _, group := range core {
		count := tallies[group]
		all = tally{all.passed + count.passed, all.excused + count.excused, all.disabled + count.disabled}
	}
	if all.log(t); !(all.share() >= leastPassing) {
		t.Errorf("fewer than %v%% of the cases pass", 100*leastPassing)
	}
}

type tally struct{ passed, excused, disabled int }

func (c tally) share() float64 { return float64(c.passed) / float64(c.passed+c.excused+c.disabled) }

func (c tally) log(t *testing.T) {
	t.Logf("%d pass (%.1f%%), %d are excused, and %d are turned off by the suites", c.passed, 100*c.share(), c.excused, c.disabled)
}

// outcome is that of a test or a subtest.
type outcome struct {
	depth         int
	verdict, name string
}

var outcomeLine = regexp.MustCompile(`(?m)^( +)--- (PASS|FAIL|SKIP): TestEngine/(\S+) \(`)

// runGroup returns outcomes, each followed by those of its subtests.
func runGroup(t *testing.T, group string) (outcomes []outcome) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestEngine$", "-test.timeout=9m")
	cmd.Env = append(os.Environ(), groupVariable+"="+group)
	bytes, err := cmd.CombinedOutput()
	if out := string(bytes); !strings.HasSuffix(out, "\nPASS\n") && !strings.HasSuffix(out, "\nFAIL\n") {
		t.Fatalf("the suites did not finish (%v):\n%s", err, out[max(0, len(out)-8000):])
	}
	for _, m := range outcomeLine.FindAllStringSubmatch(string(bytes), -1) {
		outcomes = append(outcomes, outcome{len(m[1]), m[2], m[3]})
	}
	return outcomes
}

// judge counts cases: tests with no subtests, and those that failed though no subtest did.
func judge(t *testing.T, group string, outcomes []outcome) (count tally) {
	needed := map[string]bool{}
	for i, o := range outcomes {
		within := outcomes[i+1:]
		if end := slices.IndexFunc(within, func(next outcome) bool { return next.depth <= o.depth }); end >= 0 {
			within = within[:end]
		}
		switch {
		case o.verdict == "PASS" && len(within) == 0:
			count.passed++
		case o.verdict == "SKIP":
			count.disabled++
			t.Logf("skipped %.100s: the suite turns it off for every backend", o.name)
		case o.verdict == "FAIL" && !slices.ContainsFunc(within, func(o outcome) bool { return o.verdict == "FAIL" }):
			count.excused++
			if start, reason := excuse(o.name); reason != "" {
				needed[start] = true
				t.Logf("skipped %.100s: %s", o.name, reason)
			} else {
				t.Errorf("%s fails; to see how, run go test with %s=%s", o.name, groupVariable, group)
			}
		}
	}
	for _, start := range slices.Concat(slices.Collect(maps.Values(excuses))...) {
		if suite, _, _ := strings.Cut(start, "/"); groups[group][suite] != nil && !needed[start] {
			t.Errorf("%s needs no excuse", start)
		}
	}
	return count
}

func excuse(name string) (start, reason string) {
	for reason, starts := range excuses {
		for _, start := range starts {
			if strings.HasPrefix(name, start) {
				return start, reason
			}
		}
	}
	return "", ""
}
