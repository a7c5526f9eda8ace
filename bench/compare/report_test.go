package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/bench"
)

var testScale = scale{keys: 5000, duration: time.Second, long: 20 * time.Second, capMbit: 5, memory: 1 << 30}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rate(perSecond float64) sample {
	return sample{Result: bench.Result{Ops: 1, Rate: perSecond, P50: 1, P99: 2}}
}

// judged gives a row's trials the samples of each, and returns its verdicts.
func judged(t *testing.T, name string, samples ...[]sample) string {
	t.Helper()
	rows, err := choose(testScale.rows(), []string{name})
	must(t, err)
	measured := map[trial]measurement{}
	for i, tr := range rows[0].trials {
		measured[tr] = measurement{trial: tr, Samples: samples[i]}
	}
	rec, _ := newRecord(rows[0], measured)
	var verdicts []string
	for _, f := range rec.Findings {
		verdicts = append(verdicts, rec.verdict(f))
	}
	return strings.Join(verdicts, ", ")
}

func TestVerdicts(t *testing.T) {
	expect := func(want, row string, samples ...[]sample) {
		t.Helper()
		if got := judged(t, row, samples...); got != want {
			t.Errorf("%s: got %q, want %q", row, got, want)
		}
	}
	one := func(s sample, change func(*sample)) []sample {
		change(&s)
		return []sample{s}
	}
	peer := []sample{rate(100)}
	at := func(perSecond float64) []sample { return []sample{rate(perSecond)} }
	expect("met", "cas", []sample{rate(1), rate(9000), rate(400)}, peer)
	expect("missed", "cas", []sample{rate(399), rate(9000), rate(1)}, peer)
	expect("calls failed", "cas", one(rate(9000), func(s *sample) { s.Errors = 1 }), peer)
	expect("met, missed, met, met, missed", "put", at(170), peer, at(199), peer, at(30), at(10), at(500), peer)
	expect("met", "put-many", at(6), at(bench.PutManyPairs))
	expect("missed", "put-many", at(5.9), at(bench.PutManyPairs))
	expect("met, missed", "queue", one(rate(1), func(s *sample) { s.Queue = queueTimes{New: 1, Used: 3, EarlyTake: 1, LateTake: 2} }))
	expect("missed, met", "queue", one(rate(1), func(s *sample) { s.Queue = queueTimes{New: 1, Used: 4, EarlyTake: 1, LateTake: 1} }))
	expect("missed, met", "capped", []sample{rate(250)}, []sample{rate(101)}, peer)
	expect("missed", "failover", one(rate(1), func(s *sample) { s.FailoverSeconds = 0.71 }), peer)
	expect("missed", "elections", one(rate(1), func(s *sample) { s.Elections = 1 }))

	steady := slices.Repeat([]int64{100}, 16)
	expect("met, met, met", "endurance", one(rate(1), func(s *sample) {
		s.EachSecond, s.PeakBytes = slices.Concat([]int64{900, 900}, steady, []int64{70, 70}), 1<<30
	}))
	expect("missed, missed, missed", "endurance", one(rate(1), func(s *sample) {
		s.EachSecond, s.PeakBytes = slices.Concat([]int64{0, 1}, steady, []int64{70, 69}), 1<<30+1
	}))
}

func TestNewTermsLeaveOutNewGroups(t *testing.T) {
	before := []group{{id: 1, term: 5}, {id: 2, term: 7}}
	if n := newTerms(before, []group{{id: 3, term: 9}, {id: 2, term: 9}, {id: 1, term: 5}}); n != 2 {
		t.Errorf("got %d", n)
	}
}

func TestRowsShareClusters(t *testing.T) {
	rows, err := choose(testScale.rows(), []string{"Get, failover", "cli", "latency"})
	must(t, err)
	joined := batches(rows)
	if len(joined) != 2 || !slices.Equal(rowNames(joined[1]), []string{"failover"}) {
		t.Fatalf("got %v", joined)
	}
	groups := byCluster(trialsOf(joined[0]))
	if len(groups) != 2 {
		t.Fatalf("want a cluster of each system; got %v", groups)
	}
	g := groups[0]
	gets := slices.IndexFunc(g, func(tr trial) bool { return tr.Phase.Workload == bench.Get })
	commands := slices.IndexFunc(g, func(tr trial) bool { return tr.CLI })
	fixed := slices.IndexFunc(g, func(tr trial) bool { return tr.Percent > 0 })
	if gets < 1 || fixed != gets+len(callerCounts) || commands != len(g)-2 {
		t.Errorf("want puts, then gets, then the fixed rates, then commands; got %v", g)
	}
}

func TestTheReportGathersRowsMeasuredApart(t *testing.T) {
	rows := testScale.rows()
	kept := archive{t.TempDir(), rowNames(rows)}
	must(t, kept.publish())
	for _, r := range rows {
		measured := map[trial]measurement{}
		for i, tr := range r.trials {
			must(t, tr.check())
			s := rate(float64(1000 + i))
			s.EachSecond = make([]int64, 20)
			measured[tr] = measurement{trial: tr, Samples: []sample{s}}
		}
		rec, _ := newRecord(r, measured)
		must(t, kept.save(rec))
	}
	must(t, execute(t, "report", "--redraw", "--out", kept.dir))
	for file, phrases := range map[string][]string{
		"report.md":   append(rowNames(rows), "(ranges.svg)", "(nodes.svg)", "(latency.svg)", "1,000 against 1,001"),
		"callers.svg": {">512<", "Two-key transfers"},
		"ranges.svg":  {">48<", ">1,000<"},
		"nodes.svg":   {">9<", "etcd, 5 Mbit/s"},
		"latency.svg": {"shardd, p99"},
	} {
		text, err := os.ReadFile(filepath.Join(kept.dir, file))
		must(t, err)
		for _, phrase := range phrases {
			if !strings.Contains(string(text), phrase) {
				t.Errorf("%s lacks %q", file, phrase)
			}
		}
	}
}

func TestCappedRowsAreSkippedWithoutTheTools(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	rows, err := choose(testScale.rows(), []string{"put, capped, capped-9"})
	must(t, err)
	var log strings.Builder
	if left := rowNames(runnable(t.Context(), rows, &log)); !slices.Equal(left, []string{"put"}) || !strings.Contains(log.String(), "skipping capped, capped-9") {
		t.Errorf("kept %v, and said %q", left, &log)
	}
}
