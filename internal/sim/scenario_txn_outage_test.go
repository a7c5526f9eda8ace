package sim

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
)

// blockedAtMost is how long a client that has stopped may hold others up.
const blockedAtMost = 5 * time.Second

// outage stops a majority of the range that holds key or, if key is empty, of the system
// range, and of no other. It returns the start of a range that keeps its leader.
func (sc scenario) outage(key string) (spared string, strike func()) {
	var infos []router.RangeInfo
	sc.until("replicas are spread out", func() bool {
		last := fmt.Sprint(infos)
		sc.driver.sleep(3 * time.Second)
		infos, _ = sc.db.Ranges(sc.ctx)
		return fmt.Sprint(infos) == last
	})
	described, err := client.InvokeAt(sc.ctx, sc.driver, port{sc.net, sc.driver}, sc.addrs()[0], api.Describe, api.None{})
	sc.must(err)
	system := described.Roster.System.Members.Voters()
	target := system
	for _, r := range infos {
		if key != "" && string(r.Start) == key {
			target = r.Replicas
		}
	}
	for i := range target {
		victims := slices.Delete(slices.Clone(target), i, i+1)
		survives := func(nodes []kv.NodeID) bool {
			return !slices.Contains(nodes, victims[0]) || !slices.Contains(nodes, victims[1])
		}
		for _, r := range infos[1:] {
			if survives(r.Replicas) && !slices.Contains(victims, r.Leader) && (key == "" || survives(system)) {
				return string(r.Start), func() {
					for _, a := range described.Roster.Addresses {
						if slices.Contains(victims, a.Node) {
							sc.machines[slices.Index(sc.addrs(), a.Addr)].crash(true)
						}
					}
				}
			}
		}
	}
	return "", nil
}

func TestKilledClientBlocksOthersBriefly(t *testing.T) {
	for step, at := range map[string]func() func(*api.Request) bool{
		"claim":       func() func(*api.Request) bool { return nth(1, api.Claim.Op) },
		"first lock":  func() func(*api.Request) bool { return nth(1, kv.Prewrite) },
		"second lock": func() func(*api.Request) bool { return nth(2, kv.Prewrite) },
		"last lock":   func() func(*api.Request) bool { return nth(3, kv.Prewrite) },
		"validate":    func() func(*api.Request) bool { return nth(1, api.OpValidate) },
		"decide":      func() func(*api.Request) bool { return nth(1, kv.Commit) },
		"resolve":     func() func(*api.Request) bool { return nth(1, kv.ResolveLocks) },
		"forget":      func() func(*api.Request) bool { return nth(1, kv.DropTxnRecords) },
	} {
		t.Run(step, func(t *testing.T) {
			runUnrecorded(t, 6, 3, "b c d", func(sc scenario) {
				victim, acknowledged := sc.newActor(), false
				victim.before(at(), func() {
					if sc.w.chance(0.5) { // the request dies with it
						for _, m := range sc.machines {
							sc.net.cuts[[2]string{victim.p.name, m.addr}] = true
						}
					}
					sc.w.after(0, victim.p.kill)
				})
				victim.spawn(func() {
					acknowledged = victim.db.Update(sc.ctx, func(tx *router.Txn) error {
						sc.number(tx, "d")
						if step == "claim" {
							victim.put("d", 1)
						}
						return sc.add(tx, "a", "b", "c")
					}) == nil
				})
				sc.until("the client is killed", func() bool { return victim.p.dead })
				killed := sc.w.now - 100*time.Millisecond

				var totals []int64
				for _, key := range []string{"c", "b", "a"} {
					total, err := sc.db.Increment(sc.ctx, []byte(key), 1)
					sc.must(err)
					totals = append(totals, total)
				}
				sc.put("d", 2)
				sc.expect(sc.w.now-killed < blockedAtMost, "others waited for %v", sc.w.now-killed)
				sc.expect(slices.Min(totals) == slices.Max(totals) && (totals[0] == 2 || !acknowledged),
					"one more than it wrote is %v; acknowledged: %v", totals, acknowledged)
				sc.until("no lock or transaction record is left", sc.locksResolved)
			})
		})
	}
}

func TestCommitWhoseAnswerIsLost(t *testing.T) {
	for _, step := range []kv.WriteKind{kv.OnePhaseCommit, kv.Commit, kv.AsyncPrewrite} {
		for _, deafFor := range []time.Duration{6 * time.Second, 2 * router.DefaultTimeout} {
			runUnrecorded(t, 3, 3, map[kv.WriteKind]string{kv.Commit: "b", kv.AsyncPrewrite: "b"}[step], func(sc scenario) {
				deafFor := deafFor
				sc.must(sc.db.SetSetting(sc.ctx, "history", "1h"))
				a := sc.newActor()
				var err error
				a.before(nth(1, step), func() { a.dropResponses(true) })
				a.spawn(func() {
					a.put("a", 0) // so that it knows the ranges' terms
					a.put("b", 0)
					err = a.db.Update(sc.ctx, func(tx *router.Txn) error {
						sc.chooseCommitPoint(tx, step, "a")
						return sc.add(tx, "a", "b")
					})
				})
				sc.until("it has committed", func() bool { return sc.number(sc.db, "a") == 1 })
				if step == kv.AsyncPrewrite { // it took a resolver some seconds to show that
					deafFor -= 4 * time.Second
				}
				sc.w.after(deafFor, func() { a.dropResponses(false) })

				// A retry meets all that would have refused a first attempt.
				sc.must(sc.db.Update(sc.ctx, func(tx *router.Txn) error { return sc.add(tx, "a", "b") }))
				sc.must(sc.db.Split(sc.ctx, []byte("a1")))
				sc.must(sc.db.Transfer(sc.ctx, []byte("a"), pick[kv.NodeID](sc.w, 1, 2, 3)))
				a.join()
				if deafFor < router.DefaultTimeout {
					sc.must(err)
				} else {
					sc.expect(errors.Is(err, router.ErrUnknownOutcome), "a commit that was never answered gave %v", err)
				}
				sc.expect(sc.number(sc.db, "a") == 2 && sc.number(sc.db, "b") == 2, "two transactions did not add 2")
			})
		}
	}
}

func TestPanicLeavesNothingInTheWay(t *testing.T) {
	runUnrecorded(t, 2, 3, "b", func(sc scenario) {
		a, runs := sc.newActor(), 0
		a.spawn(func() {
			defer func() { sc.expect(recover() == "boom", "the panic did not reach the caller") }()
			sc.must(a.db.Update(sc.ctx, func(tx *router.Txn) error {
				sc.must(sc.add(tx, "a", "b"))
				if runs == 2 { // by now it has claimed its keys
					panic("boom")
				}
				runs++
				a.put("a", runs)
				return nil
			}))
		})
		a.join()
		began := sc.w.now
		sc.put("a", 0)
		sc.expect(sc.number(sc.db, "b") == 0 && sc.w.now-began < time.Second, "a write waited for %v", sc.w.now-began)
		sc.until("no lock is left", sc.locksResolved)
	})
}

const outageCuts = "b c d e f g h i"

func TestPlainCallsNeedNoSystemRange(t *testing.T) {
	staged := 0
	runUnrecorded(t, 3, 5, outageCuts, func(sc scenario) {
		key, strike := sc.outage("")
		if strike == nil {
			return
		}
		staged++
		warm, other := sc.newActor(), sc.newActor()
		warm.spawn(func() { warm.put(key, 0) })
		warm.join()
		other.spawn(func() {
			// Keys enough for two phases, and a timestamp fresh enough to start them.
			tx, err := other.db.Begin(sc.ctx)
			sc.must(errors.Join(err, sc.add(tx, key), tx.Put([]byte(key+"/large"), make([]byte, 1<<20))))
			strike()
			ctx, cancel := other.p.WithTimeout(sc.ctx, 20*time.Second)
			defer cancel()
			err = tx.Commit(ctx)
			sc.expect(errors.Is(err, router.ErrUnavailable), "a commit without the oracle gave %v", err)
			_, err = other.db.Snapshot(sc.ctx)
			sc.expect(errors.Is(err, router.ErrUnavailable), "a snapshot without the oracle gave %v", err)
		})
		sc.until("the commit holds a lock", func() bool { return !sc.locksResolved() })
		warm.spawn(func() {
			for n, limit := 1, blockedAtMost; other.running > 0; n, limit = n+1, time.Second {
				began := sc.w.now
				warm.put(key, n)
				sc.expect(sc.number(warm.db, key) == n && sc.w.now-began < limit, "plain calls took %v", sc.w.now-began)
				warm.p.sleep(sc.w.between(0, 3*time.Second))
			}
		})
		warm.join()
	})
	if staged == 0 {
		t.Error("no seed had a range that outlives the system range")
	}
}

func TestCommitStuckOnOneRangeLetsGoOfOthers(t *testing.T) {
	for _, use := range []string{"writes", "reads"} {
		staged := 0
		runUnrecorded(t, 3, 5, outageCuts, func(sc scenario) {
			key, strike := sc.outage("e")
			if strike == nil {
				return
			}
			staged++
			a := sc.newActor()
			a.spawn(func() {
				tx, err := a.db.Begin(sc.ctx)
				sc.must(errors.Join(err, sc.add(tx, key)))
				sc.number(tx, "e")
				if use == "writes" {
					sc.must(sc.add(tx, "e"))
				}
				strike()
				ctx, cancel := a.p.WithTimeout(sc.ctx, 30*time.Second)
				defer cancel()
				err = tx.Commit(ctx)
				sc.expect(errors.Is(err, router.ErrUnavailable), "a commit that %s a lost range gave %v", use, err)
			})
			for a.running > 0 {
				began := sc.w.now
				sc.expect(sc.number(sc.db, key) == 0 && sc.w.now-began < blockedAtMost, "a read waited for %v", sc.w.now-began)
				sc.driver.sleep(200 * time.Millisecond)
			}
		})
		if staged == 0 {
			t.Error("no seed could lose a range alone")
		}
	}
}
