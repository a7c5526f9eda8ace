package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
)

// frozenCosts bounds what one frozen node may cost a client. An election takes 1.1 s to
// 1.5 s of it, and the simulator now and then delays a message or a sync by 0.3 s.
const frozenCosts = 2 * time.Second

// leadAll makes m the leader of the system range, and of the ranges that hold keys.
func (sc scenario) leadAll(m *machine, keys ...string) {
	targets := []api.Target{{System: true}}
	for _, key := range keys {
		targets = append(targets, api.Target{Key: []byte(key)})
	}
	for _, target := range targets {
		sc.until(m.addr+" leads", func() bool {
			_, err := client.Invoke(sc.ctx, client.Of(sc.db), target, api.Transfer, api.TransferRequest{To: m.id})
			return err == nil
		})
	}
}

// freeze stops a machine's process for an hour.
func (m *machine) freeze() { m.p.pausedUntil = m.w.now + time.Hour }

// succeedsSoon repeats a call, each time with the given deadline, and expects one to succeed in time.
func (a *actor) succeedsSoon(deadline, within time.Duration, call func(context.Context) error) {
	a.spawn(func() {
		began, err := a.w.now, errors.New("it was never called")
		for err != nil && a.w.now-began < 5*within {
			ctx, cancel := a.p.WithTimeout(a.ctx, deadline)
			err = call(ctx)
			cancel()
		}
		a.must(err)
		a.w.logf("the call succeeded after %v", a.w.now-began)
		a.expect(a.w.now-began < within, "the call succeeded only after %v", a.w.now-began)
	})
	a.join()
}

var callsOfEveryKind = map[string]func(context.Context, *router.DB) error{
	"get": func(ctx context.Context, db *router.DB) error {
		_, err := db.Get(ctx, []byte("a"))
		return err
	},
	"put": func(ctx context.Context, db *router.DB) error { return db.Put(ctx, []byte("z"), nil) },
	"scan": func(ctx context.Context, db *router.DB) error {
		for _, err := range db.Scan(ctx, nil, nil) {
			if err != nil {
				return err
			}
		}
		return nil
	},
	"transaction": func(ctx context.Context, db *router.DB) error {
		return db.Update(ctx, func(tx *router.Txn) error {
			_, err := tx.Get(ctx, []byte("a"))
			return errors.Join(err, tx.Put([]byte("b"), nil), tx.Put([]byte("z"), nil))
		})
	},
	"split": func(ctx context.Context, db *router.DB) error { return db.Split(ctx, []byte("t")) },
	"settings": func(ctx context.Context, db *router.DB) error {
		_, err := db.Settings(ctx)
		return err
	},
	"ranges": func(ctx context.Context, db *router.DB) error {
		_, err := db.Ranges(ctx)
		return err
	},
	"nodes": func(ctx context.Context, db *router.DB) error {
		nodes, err := db.Nodes(ctx)
		for _, n := range nodes {
			if (n.State == router.NodeDown) != (n.Addr == "m1:1") {
				return fmt.Errorf("with the first frozen, the nodes are listed as %v", nodes)
			}
		}
		return err
	},
}

// The frozen node leads everything, and has the first address. If it bootstrapped the cluster, it is
// every router's first guess too.
func TestFrozenLeaderCostsAboutASecond(t *testing.T) {
	for name, call := range callsOfEveryKind {
		for _, deadline := range []time.Duration{200 * time.Millisecond, time.Hour} {
			for _, routes := range []string{"known", "unknown"} {
				t.Run(fmt.Sprint(name, " within ", deadline, " by ", routes, " routes"), func(t *testing.T) {
					runUnrecorded(t, 1, 3, "m", func(sc scenario) {
						sc.put("a", 1)
						sc.leadAll(sc.machines[0], "a", "z")
						a := sc.newActor()
						if routes == "known" {
							a.succeedsSoon(time.Hour, time.Minute, func(ctx context.Context) error { return callsOfEveryKind["transaction"](ctx, a.db) })
						}
						sc.machines[0].freeze()
						a.succeedsSoon(deadline, frozenCosts, func(ctx context.Context) error { return call(ctx, a.db) })
					})
				})
			}
		}
	}
}

// Each command of the CLI dials afresh, so it has no earlier call to learn from.
func TestNewClientGetsPastAFrozenNode(t *testing.T) {
	for _, name := range []string{"get", "put", "ranges", "nodes"} {
		for _, timeout := range []time.Duration{200 * time.Millisecond, time.Hour} {
			t.Run(fmt.Sprint(name, " within ", timeout), func(t *testing.T) {
				runUnrecorded(t, 1, 3, "m", func(sc scenario) {
					sc.put("a", 1)
					sc.machines[0].freeze()
					sc.driver.sleep(3 * time.Second)
					began := sc.w.now
					db, err := router.Dial(sc.ctx, sc.addrs(), sc.options(sc.driver, timeout)...)
					sc.must(err)
					if err == nil {
						sc.must(callsOfEveryKind[name](sc.ctx, db))
					}
					sc.expect(sc.w.now-began < 1500*time.Millisecond, "it took %v", sc.w.now-began)
				})
			})
		}
	}
}

func TestInitGetsPastAFrozenNode(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.machines[0].freeze()
		began := sc.w.now
		err := router.Init(sc.ctx, sc.addrs(), 3, sc.options(sc.driver, time.Hour)...)
		sc.expect(errors.Is(err, router.ErrRefused) && sc.w.now-began < time.Second, "after %v: %v", sc.w.now-began, err)
	})
}

// A digest may take minutes, but not those of a node that is frozen.
func TestCheckNamesAFrozenNodeSoon(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		sc.machines[0].freeze()
		began := sc.w.now
		report, err := sc.db.Check(sc.ctx)
		sc.must(err)
		sc.expect(len(report.Problems) > 0 && sc.w.now-began < frozenCosts, "after %v: %v", sc.w.now-began, report)
	})
}

// A call is too short to judge a node by, but a refused connection needs no judging.
func TestShortCallsLeaveACrashedLeader(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.put("a", 1)
		sc.leadAll(sc.machines[0], "a")
		a := sc.newActor()
		get := func(ctx context.Context) error { return callsOfEveryKind["get"](ctx, a.db) }
		a.succeedsSoon(time.Hour, time.Minute, get)
		sc.machines[0].crash(false)
		a.succeedsSoon(200*time.Millisecond, frozenCosts, get)
	})
}

// The history shows each increment once, though the frozen node resumes with an attempt at each in hand.
func TestCallsThatLeaveAFrozenLeaderTakeEffectOnce(t *testing.T) {
	setup{splits: cut}.run(t, func(sc scenario) {
		m := sc.shuffledMachines()[0]
		sc.leadAll(m, keys[low], keys[high])
		stop := sc.load(low, high)
		sc.driver.sleep(time.Second)
		m.p.pausedUntil = sc.w.now + 2500*time.Millisecond
		sc.driver.sleep(4 * time.Second)
		stop()
	})
}

// Suspicion alone must repeat nothing, or it would feed an overload.
func TestLateAnswerIsAwaitedNotAskedForAgain(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.leadAll(sc.machines[0], "a")
		a := sc.newActor()
		put := func(ctx context.Context) error { return callsOfEveryKind["put"](ctx, a.db) }
		a.succeedsSoon(time.Hour, time.Minute, put)
		sc.net.delays[[2]string{sc.machines[0].addr, a.p.name}] = 800 * time.Millisecond
		a.before(nth(2, api.OpWrite), func() { sc.expect(false, "the write was sent again") })
		a.succeedsSoon(time.Hour, time.Second, put)
	})
}

// Had its first attempt counted as in doubt, the range could no longer say what became of it.
func TestWriteLeavesAFrozenGuessWithoutDoubt(t *testing.T) {
	runUnrecorded(t, 2, 3, "m", func(sc scenario) {
		sc.put("z", 1)
		sc.put("z", 2)
		sc.until("old versions are collected", func() bool { return sc.traced(events.GarbageCollected) > 0 })
		firstNode := slices.IndexFunc(sc.machines, func(m *machine) bool { return m.id == 1 })
		sc.leadAll(sc.machines[(firstNode+1)%3], "z")
		a := sc.newActor()
		a.succeedsSoon(time.Hour, time.Second, func(ctx context.Context) error { return callsOfEveryKind["settings"](ctx, a.db) })
		sc.machines[firstNode].freeze()
		a.spawn(func() { sc.must(a.db.Put(sc.ctx, []byte("z"), nil)) })
		a.join()
	})
}

// A freeze makes short deadlines fall in the middle of commits.
func TestCommitThatEndsInDoubtFreesItsLocksAtOnce(t *testing.T) {
	cancelCommitAt(t, 1, kv.Commit)
	cancelCommitAt(t, 2, kv.AsyncPrewrite)
}

// cancelCommitAt ends a commit's context as it sends so many writes of the kind that commits it.
func cancelCommitAt(t *testing.T, count int, point kv.WriteKind) {
	runUnrecorded(t, 2, 3, "m", func(sc scenario) {
		a := sc.newActor()
		a.spawn(func() {
			ctx, cancel := a.p.WithCancel(sc.ctx)
			a.put("a", 0) // so that it knows both ranges' terms
			a.put("z", 0)
			a.before(nth(count, point), func() { cancel(nil) })
			err := a.db.Update(ctx, func(tx *router.Txn) error {
				sc.chooseCommitPoint(tx, point, "a")
				return sc.add(tx, "a", "z")
			})
			sc.expect(errors.Is(err, router.ErrUnknownOutcome), "the commit ended with %v", err)
		})
		a.join()
		sc.expect(sc.within(time.Second, func() bool { return sc.number(sc.db, "a") == 1 && sc.number(sc.db, "z") == 1 }), "the commit has not taken effect")
		sc.expect(sc.traced(events.AbandonedTxnCommitted) == 0, "it was left to the leaders")
	})
}
