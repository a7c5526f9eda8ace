package sim

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/shardd/shardd/internal/sched"
)

var (
	seeds = flag.Int("seeds", 100, "how many seeds TestSeeds runs")
	first = flag.Uint64("seed", 1, "the first of them")
	trace = flag.Bool("trace", false, "print an account of each run")
)

// mustReach lists what a hundred seeds never miss, unless the simulator has lost its teeth.
var mustReach = []string{
	"crash of all nodes", "unsynced writes lost", "frame lost", "frame late", "frame repeated", "links cut",
	"outcome unknown", "write retried in doubt", "range split", "snapshot installed", "replica removed",
	"ranges merged", "merge undone", "node decommissioned", "disk lost", "garbage collected", "conflict", "insert refused",
	"client killed", "abandoned transaction finished", "abandoned transaction undone", "clock jump",
}

func TestSeeds(t *testing.T) {
	var (
		mu      sync.Mutex
		reached = map[string]int{}
		options Options
	)
	if *trace {
		options.Log = os.Stdout
	}
	err := sched.Each(sched.Real{}, *seeds, runtime.GOMAXPROCS(0), func(i int) error {
		seed := *first + uint64(i)
		result := Run(seed, options)
		if result.Failure != nil {
			return fmt.Errorf("seed %d: %w\nreplay: go test ./internal/sim -run TestSeeds -seed %d -seeds 1 -trace", seed, result.Failure, seed)
		}
		mu.Lock()
		defer mu.Unlock()
		for what, n := range result.Reached {
			reached[what] += n
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, what := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%9d %s", reached[what], what)
	}
	for _, what := range mustReach {
		if *seeds >= 100 && reached[what] == 0 {
			t.Errorf("no seed reached %q", what)
		}
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	traces := map[uint64]bool{}
	for seed := range uint64(5) {
		plain, logged := Run(seed, Options{}), Run(seed, Options{Log: io.Discard})
		if plain.Trace != logged.Trace {
			t.Errorf("seed %d gave trace %x and then %x", seed, plain.Trace, logged.Trace)
		}
		traces[plain.Trace] = true
	}
	if len(traces) != 5 {
		t.Errorf("5 seeds gave %d distinct traces", len(traces))
	}
}

func TestAcknowledgingBeforeTheSyncIsCaught(t *testing.T) {
	for seed := range uint64(100) {
		if failure := Run(seed, Options{LyingDisks: true}).Failure; failure != nil {
			if honest := Run(seed, Options{}).Failure; honest != nil {
				t.Fatalf("seed %d fails with honest disks too: %v", seed, honest)
			}
			t.Logf("seed %d: %.300s", seed, failure)
			return
		}
	}
	t.Fatal("100 seeds passed although syncs returned early")
}

func TestCheckerRefusesAnomalies(t *testing.T) {
	write := &operation{began: 1, ended: 2, outcome: done, accesses: []access{{kind: wrote, value: "1"}}}
	read := func(value string) *operation {
		return &operation{began: 3, ended: 4, outcome: done, accesses: []access{{kind: saw, value: value}}}
	}
	if err := checkHistory([]*operation{write, read("1")}); err != nil {
		t.Errorf("a fresh read was refused: %v", err)
	}
	for name, history := range map[string][]*operation{
		"stale read":           {write, read("")},
		"read of no write":     {read("1")},
		"not done but applied": {{outcome: notDone, appliedAt: 5, accesses: write.accesses}},
	} {
		if checkHistory(history) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
