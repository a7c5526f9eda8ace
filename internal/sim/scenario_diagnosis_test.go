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
func (y play) failsWith(phrase string, deadline time.Duration, call func(context.Context) error) {
	ctx, cancel := y.director.WithTimeout(y.ctx, deadline)
	defer cancel()
	text := fmt.Sprint(call(ctx))
	y.w.logf("the error is: %s", text)
	y.expect(strings.Contains(text, phrase) && strings.Contains(text, "majority") == strings.Contains(phrase, "majority"),
		"with a deadline of %v, an error that should say %q is: %s", deadline, phrase, text)
}

func (y play) putOf(key string) func(context.Context) error {
	return func(ctx context.Context) error { return y.db.Put(ctx, []byte(key), nil) }
}

func TestWriterBehindASlowUpdateIsToldSo(t *testing.T) {
	perform(t, 1, 3, "m", func(y play) {
		y.put("a", 0)
		y.leadAll(y.machines[0], "a") // or placement might move the range, and so drop the claim
		a, attempts := y.newActor(), 0
		a.spawn(func() {
			_ = a.db.Update(y.ctx, func(tx *router.Txn) error {
				err := y.add(tx, "a")
				attempts++
				if attempts <= 2 { // two conflicts earn it a claim
					y.must(a.db.Put(y.ctx, []byte("a"), []byte("0")))
				} else {
					a.p.sleep(time.Hour)
				}
				return err
			})
		})
		y.until("the key is claimed", func() bool { return attempts == 3 })
		for _, deadline := range []time.Duration{400 * time.Millisecond, 3 * time.Second} {
			y.failsWith(`a transaction is working on key "a"`, deadline, y.putOf("a"))
			y.failsWith("transaction is w", deadline, func(ctx context.Context) error {
				return y.db.Update(ctx, func(tx *router.Txn) error {
					y.must(tx.Put([]byte("z"), nil))
					return tx.Put([]byte("a"), nil)
				})
			})
		}
	})
}

func TestCallBehindALockIsToldSo(t *testing.T) {
	perform(t, 1, 3, "m", func(y play) {
		y.put("a", 0)
		a, locked := y.newActor(), false
		a.before(nth(1, kv.Commit), func() {
			y.net.delays[[2]string{a.p.name, y.machines[0].addr}], locked = time.Hour, true
			a.p.pausedUntil = y.w.now + time.Hour
		})
		y.leadAll(y.machines[0], "a", "z")
		a.spawn(func() { _ = play{y.scenario, y.ctx, a.db}.overwrite("a", "z") })
		y.until("the keys are locked", func() bool { return locked })
		const phrase = `key "a" is locked by a transaction`
		y.failsWith(phrase, 400*time.Millisecond, func(ctx context.Context) error { return callsOfEveryKind["get"](ctx, y.db) })
		y.failsWith(phrase, time.Second, y.putOf("a"))
	})
}

func TestCallBehindAMergeIsToldSo(t *testing.T) {
	setup{cuts: cut}.rehearse(t, func(d drill) {
		frozen := *d.desc(high)
		d.net.intercept = func(_, _ *process, m rpc.Message, _ func()) bool {
			frame, ok := m.(*rpc.RequestFrame)
			return ok && len(frame.Requests) > 0 && frame.Requests[0].Op == api.AwaitFreeze.Op
		}
		a := d.newActor()
		a.spawn(func() { d.must(a.db.Merge(d.ctx, frozen.Span.Start)) })
		d.soon("the range is frozen", func() bool { return d.holders()[high].Frozen })
		d.failsWith("the range is being merged", 500*time.Millisecond, func(ctx context.Context) error { return d.c.get(ctx, high) })
		d.net.intercept = nil
		a.join()
	})
}

func TestCallAtABusyNodeIsToldSo(t *testing.T) {
	perform(t, 1, 3, "", func(y play) {
		y.put("a", 0)
		for _, m := range y.machines {
			m.disk.stalledUntil = y.w.now + 3*time.Second
		}
		y.director.Go(func() {
			for range 30 {
				y.director.sleep(100 * time.Millisecond)
				_, _ = y.db.Nodes(y.ctx)
			}
		})
		y.failsWith("overloaded", 2*time.Second, y.putOf("a"))
	})
}

func TestMajorityIsBlamedWhenItIsMissing(t *testing.T) {
	for how, lose := range map[string]func(play, *machine){
		"crashed": func(_ play, m *machine) { m.crash(false) },
		"frozen":  func(_ play, m *machine) { m.freeze() },
		"cut off from the other nodes": func(y play, m *machine) {
			drill{play: y}.sever(m.addr, y.machines...)
		},
	} {
		t.Run(how, func(t *testing.T) {
			perform(t, 1, 3, "", func(y play) {
				y.put("a", 0)
				lose(y, y.machines[1])
				lose(y, y.machines[2])
				y.failsWith("a majority of nodes [1 2 3]", 4*time.Second, y.putOf("a"))
			})
		})
	}
}

func TestEveryNodeLogsOutages(t *testing.T) {
	perform(t, 1, 3, "m", func(y play) {
		first, second, last := y.machines[0], y.machines[1], y.machines[2]
		y.leadAll(first)
		logs := func(act func(), want map[string]int) {
			before := maps.Clone(y.w.reached)
			act()
			y.director.sleep(5 * time.Second)
			for _, line := range []string{"a peer is down", "a peer is back", "quorum lost", "quorum regained"} {
				got := y.w.reached[line] - before[line]
				y.expect(got == want[line], "%q was logged %d times, not %d", line, got, want[line])
			}
		}
		underReplicated := func() (count int) {
			done := false
			last.p.Go(func() {
				v, err := last.node.Vitals(y.ctx)
				y.must(err)
				count, done = v.UnderReplicated, true
			})
			y.until("the node has answered", func() bool { return done })
			return count
		}
		logs(func() {}, nil)
		logs(func() { first.crash(false) }, map[string]int{"a peer is down": 2})
		logs(func() { second.crash(true) }, map[string]int{"a peer is down": 1, "quorum lost": 1})
		y.expect(underReplicated() == 3, "of 3 ranges with no quorum, %d count as under-replicated", underReplicated())
		logs(second.start, map[string]int{"a peer is back": 1, "quorum regained": 1, "a peer is down": 1})
		logs(first.start, map[string]int{"a peer is back": 2})
		y.expect(underReplicated() == 0, "with all nodes up, %d ranges count as under-replicated", underReplicated())
	})
}
