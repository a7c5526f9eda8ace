package sim

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// failsWith expects a call to run out of time, and its error to have a phrase. It may
// speak of a majority only if the phrase does.
func (sc scenario) failsWith(phrase string, deadline time.Duration, call func(context.Context) error) {
	ctx, cancel := sc.driver.WithTimeout(sc.ctx, deadline)
	defer cancel()
	text := fmt.Sprint(call(ctx))
	sc.w.logf("the error is: %s", text)
	sc.expect(strings.Contains(text, phrase) && strings.Contains(text, "majority") == strings.Contains(phrase, "majority"),
		"with a deadline of %v, an error that should say %q is: %s", deadline, phrase, text)
}

func (sc scenario) putOf(key string) func(context.Context) error {
	return func(ctx context.Context) error { return sc.db.Put(ctx, []byte(key), nil) }
}

func TestWriterBehindASlowUpdateIsToldSo(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		sc.put("a", 0)
		sc.leadAll(sc.machines[0], "a") // or placement might move the range, and so drop the claim
		a, attempts := sc.newActor(), 0
		a.spawn(func() {
			_ = a.db.Update(sc.ctx, func(tx *router.Txn) error {
				err := sc.add(tx, "a")
				attempts++
				if attempts <= 2 { // two conflicts earn it a claim
					sc.must(a.db.Put(sc.ctx, []byte("a"), []byte("0")))
				} else {
					a.p.sleep(time.Hour)
				}
				return err
			})
		})
		sc.until("the key is claimed", func() bool { return attempts == 3 })
		for _, deadline := range []time.Duration{400 * time.Millisecond, 3 * time.Second} {
			sc.failsWith(`a transaction is working on key "a"`, deadline, sc.putOf("a"))
			sc.failsWith("transaction is w", deadline, func(ctx context.Context) error {
				return sc.db.Update(ctx, func(tx *router.Txn) error {
					sc.must(tx.Put([]byte("z"), nil))
					return tx.Put([]byte("a"), nil)
				})
			})
		}
	})
}

func TestCallBehindALockIsToldSo(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		sc.put("a", 0)
		a, locked := sc.newActor(), false
		a.before(nth(1, kv.Commit), func() {
			sc.net.delays[[2]string{a.p.name, sc.machines[0].addr}], locked = time.Hour, true
			a.p.pausedUntil = sc.w.now + time.Hour
		})
		sc.leadAll(sc.machines[0], "a", "z")
		a.spawn(func() { _ = newScenario(sc.ctx, sc.simulation, a.db).overwrite("a", "z") })
		sc.until("the keys are locked", func() bool { return locked })
		const phrase = `key "a" is locked by a transaction`
		sc.failsWith(phrase, 400*time.Millisecond, func(ctx context.Context) error { return callsOfEveryKind["get"](ctx, sc.db) })
		sc.failsWith(phrase, time.Second, sc.putOf("a"))
	})
}

func TestCallBehindAMergeIsToldSo(t *testing.T) {
	setup{splits: cut}.run(t, func(sc scenario) {
		frozen := *sc.desc(high)
		sc.net.intercept = func(_, _ *process, m rpc.Message, _ func()) bool {
			frame, ok := m.(*rpc.RequestFrame)
			return ok && len(frame.Requests) > 0 && frame.Requests[0].Op == api.AwaitFreeze.Op
		}
		a := sc.newActor()
		a.spawn(func() { sc.must(a.db.Merge(sc.ctx, frozen.Span.Start)) })
		sc.pollUntil("the range is frozen", func() bool { return sc.holders()[high].Frozen })
		sc.failsWith("the range is being merged", 500*time.Millisecond, func(ctx context.Context) error { return sc.c.get(ctx, high) })
		sc.net.intercept = nil
		a.join()
	})
}

func TestCallAtABusyNodeIsToldSo(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.put("a", 0)
		for _, m := range sc.machines {
			m.disk.stalledUntil = sc.w.now + 3*time.Second
		}
		sc.driver.Go(func() {
			for range 30 {
				sc.driver.sleep(100 * time.Millisecond)
				_, _ = sc.db.Nodes(sc.ctx)
			}
		})
		sc.failsWith("overloaded", 2*time.Second, sc.putOf("a"))
	})
}

func TestMajorityIsBlamedWhenItIsMissing(t *testing.T) {
	for how, lose := range map[string]func(scenario, *machine){
		"crashed": func(_ scenario, m *machine) { m.crash(false) },
		"frozen":  func(_ scenario, m *machine) { m.freeze() },
		"cut off from the other nodes": func(sc scenario, m *machine) {
			sc.cutLinks(m.addr, sc.machines...)
		},
	} {
		t.Run(how, func(t *testing.T) {
			runUnrecorded(t, 1, 3, "", func(sc scenario) {
				sc.put("a", 0)
				lose(sc, sc.machines[1])
				lose(sc, sc.machines[2])
				sc.failsWith("a majority of nodes [1 2 3]", 4*time.Second, sc.putOf("a"))
			})
		})
	}
}

func TestEveryNodeLogsOutages(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		first, second, last := sc.machines[0], sc.machines[1], sc.machines[2]
		sc.leadAll(first)
		logs := func(act func(), want map[string]int) {
			before := maps.Clone(sc.w.logged)
			act()
			sc.driver.sleep(5 * time.Second)
			for _, line := range []string{"a peer is down", "a peer is back", "quorum lost", "quorum regained"} {
				got := sc.w.logged[line] - before[line]
				sc.expect(got == want[line], "%q was logged %d times, not %d", line, got, want[line])
			}
		}
		underReplicated := func() (count int) {
			done := false
			last.p.Go(func() {
				v, err := last.node.Metrics(sc.ctx)
				sc.must(err)
				count, done = v.UnderReplicated, true
			})
			sc.until("the node has answered", func() bool { return done })
			return count
		}
		logs(func() {}, nil)
		logs(func() { first.crash(false) }, map[string]int{"a peer is down": 2})
		logs(func() { second.crash(true) }, map[string]int{"a peer is down": 1, "quorum lost": 1})
		sc.expect(underReplicated() == 3, "of 3 ranges with no quorum, %d count as under-replicated", underReplicated())
		logs(second.start, map[string]int{"a peer is back": 1, "quorum regained": 1, "a peer is down": 1})
		logs(first.start, map[string]int{"a peer is back": 2})
		sc.expect(underReplicated() == 0, "with all nodes up, %d ranges count as under-replicated", underReplicated())
	})
}
