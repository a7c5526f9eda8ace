package sim

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/store"
)

var (
	seeds = flag.Int("seeds", 0, "how many seeds each test runs, if not its own number")
	first = flag.Uint64("seed", 1, "the first of them")
	trace = flag.Bool("account", false, "print an account of each run")
)

// mustReach lists the faults and rare paths that so many seeds never miss, unless the
// simulator has stopped exercising them.
var mustReach = map[int][]string{
	100: {
		"crash", "crash of all nodes", "unsynced writes lost", "clean stop", "pause", "node slowed", "clock jump", "triggered fault",
		"disk stall", "disk filled", "disk lost", "address changed", "client killed", "client stalled", "lock delayed",
		"frame lost", "frame late", "frame repeated", "links cut", "link slowed", "streams broken", "replica kept behind",
		"directory restored", "twin started", "directory refused",

		"incremental backup restored", "key expired", "key renewed",
		"call unavailable", "outcome unknown", "write retried in doubt", "conflict", "insert refused", "keys claimed", "locking read", "lock refused",
		string(events.AbandonedTxnCommitted), string(events.AbandonedTxnAborted), "MinStartTS raised", "barrier lapsed",
		string(events.ReplicasCompared), "range tombstone stored", string(events.GarbageCollected), "reader too old",
		string(events.RangeSplit), string(events.RangesMerged), string(events.MergeAborted), string(events.VotersChanged), "node added", "node decommissioned", string(events.ReplicaRemoved),
		string(events.SnapshotInstalled), string(events.SnapshotOverlapped), "replica created behind a truncated log",
		"async commit recovered", "watch resumed", "checkpoint read", "stale read",
	},
	1000: {
		"async lock demoted", "deadlock", "growth refused", "call too old", "retry's record was collected", "late lock refused", "merge outcome withheld",
		string(events.SnapshotOfRemovedMember), string(events.SnapshotOfFrozenRange), string(events.SnapshotCompletedMerge),
		"synced writes forgotten", "restored directory accepted", "twin took over", "watcher too old",
	},
}

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // a run keeps a few megabytes, and allocates many
	os.Exit(m.Run())
}

// scaled returns how many runs to make: few under -short.
func scaled(short, long int) int {
	if testing.Short() {
		return short
	}
	return long
}

// chosenSeeds returns so many seeds, unless the flags ask for others.
func chosenSeeds(usual int) (chosen []uint64) {
	for i := range cmp.Or(*seeds, usual) {
		chosen = append(chosen, *first+uint64(i))
	}
	return chosen
}

func replay(t *testing.T, seed uint64) string {
	return fmt.Sprintf("replay: go test ./internal/sim -run '^%s$' -seed %d -seeds 1 -v -account", strings.ReplaceAll(t.Name(), "/", "$/^"), seed)
}

func traceLog() io.Writer {
	if *trace {
		return os.Stdout
	}
	return nil
}

// TestSeeds reports every seed that fails, or with -failfast the first.
func TestSeeds(t *testing.T) {
	var (
		mu       sync.Mutex
		reached  = map[string]int{} // by how many seeds
		failed   []uint64
		chosen   = chosenSeeds(scaled(3, 100))
		count    = len(chosen)
		failFast = flag.Lookup("test.failfast").Value.String() == "true"
	)
	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	_ = sched.Each(sched.Real{}, count, runtime.GOMAXPROCS(0), func(i int) error {
		seed := chosen[i]
		result := Run(seed, Options{Log: traceLog(), Abandon: ctx.Done()})
		mu.Lock()
		defer mu.Unlock()
		for what := range result.Reached {
			reached[what]++
		}
		if result.Failure != nil {
			t.Errorf("seed %d: %v", seed, result.Failure)
			failed = append(failed, seed)
			if failFast {
				abandon()
				return result.Failure
			}
		}
		return nil
	})
	slices.Sort(failed)
	if len(failed) > 0 {
		t.Errorf("failing seeds: %v\n%s", failed, replay(t, failed[0]))
	}
	if failFast && t.Failed() {
		return
	}
	t.Logf("of %d seeds, so many reached each path:", count)
	for _, what := range slices.Sorted(maps.Keys(reached)) {
		t.Logf("%9d %s", reached[what], what)
	}
	for enough, paths := range mustReach {
		for _, what := range paths {
			if count >= enough && reached[what] == 0 {
				t.Errorf("no seed reached %q", what)
			}
		}
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	traces, count := map[uint64]bool{}, scaled(1, 5)
	for seed := range uint64(count) {
		plain, logged := Run(seed, Options{}), Run(seed, Options{Log: io.Discard})
		if plain.Trace != logged.Trace {
			t.Errorf("seed %d gave trace %x and then %x", seed, plain.Trace, logged.Trace)
		}
		traces[plain.Trace] = true
	}
	if len(traces) != count {
		t.Errorf("%d seeds gave %d distinct traces", count, len(traces))
	}
}

func TestAcknowledgingBeforeTheSyncIsCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("it may take many seeds")
	}
	for seed := range uint64(100) {
		if failure := Run(seed, Options{AckBeforeSync: true}).Failure; failure != nil {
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

func TestAnExpiryBeginsWithItsOwnValueWhenTheNextIsInItsBatch(t *testing.T) {
	w := newWorld(1, nil)
	tracker := newWriteTracker(w)
	write := func(at time.Duration, versions ...store.Version) {
		w.now = at
		b := &batch{engine: engine{disk: &disk{onWrite: tracker.written}}}
		for _, ver := range versions {
			ver.Writer.Seq = ver.TS.Logical
			new(store.VersionWriter).Put(b, []byte(keys[0]), &ver)
		}
		b.showVersions()
	}
	write(time.Second, store.Version{TS: kv.Timestamp{Logical: 1}, Expires: true, Value: []byte("1")})
	write(2*time.Second,
		store.Version{TS: kv.Timestamp{Logical: 2}, Tombstone: true},
		store.Version{TS: kv.Timestamp{Logical: 3}, Expires: true, Value: []byte("2")})
	if history := tracker.expiries.history; len(history) != 1 || history[0].began != time.Second {
		t.Errorf("the expiries are %v, want one that began after a second", history)
	}
}

func TestCheckerOrdersManyLateWritesByTheirTimestamps(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a million steps")
	}
	history := []*operation{{began: 2000, ended: 2001, outcome: done, accesses: []access{{kind: saw, value: "0"}}}}
	for i := range 40 { // the first to begin has the latest timestamp
		write := []access{{kind: wrote, value: strconv.Itoa(i)}}
		history = append(history, &operation{began: time.Duration(i), appliedAt: 1000, commitTS: kv.Timestamp{Logical: uint64(40 - i)}, accesses: write})
	}
	if err := checkHistory(history); err != nil {
		t.Error(err)
	}
}

func TestCheckerGivesUpOnAHopelessSearch(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a million steps")
	}
	history := []*operation{{began: 3, ended: 4, outcome: done, accesses: []access{{kind: saw, value: "never written"}}}}
	for i := range 40 {
		history = append(history, &operation{began: 1, ended: 2, outcome: done, accesses: []access{{kind: wrote, value: strconv.Itoa(i)}}})
	}
	if err := checkHistory(history); err == nil || !strings.Contains(err.Error(), "no order") {
		t.Errorf("the checker said: %v", err)
	}
}
