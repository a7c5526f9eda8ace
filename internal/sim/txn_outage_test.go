package sim

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// blockedAtMost is how long a client that has stopped may hold others up.
const blockedAtMost = 5 * time.Second

// outage stops a majority of the range that holds key or, if key is empty, of the system
// range, and of no other. It returns the start of a range that keeps its leader.
func (y play) outage(key string) (spared string, strike func()) {
	var infos []router.RangeInfo
	y.until("replicas are spread out", func() bool {
		last := fmt.Sprint(infos)
		y.director.sleep(3 * time.Second)
		infos, _ = y.db.Ranges(y.ctx)
		return fmt.Sprint(infos) == last
	})
	d, err := router.InvokeAt(y.ctx, y.director, port{y.net, y.director}, y.addrs()[0], api.Describe, api.None{})
	y.must(err)
	system := d.Roster.System.Members.Voters()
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
					for _, a := range d.Roster.Addresses {
						if slices.Contains(victims, a.Node) {
							y.machines[slices.Index(y.addrs(), a.Addr)].crash(true)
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
			perform(t, 6, 3, "b c d", func(y play) {
				victim, acknowledged := y.newActor(), false
				victim.before(at(), func() {
					if y.w.chance(0.5) { // the request dies with it
						for _, m := range y.machines {
							y.net.cuts[[2]string{victim.p.name, m.addr}] = true
						}
					}
					y.w.after(0, victim.p.kill)
				})
				victim.spawn(func() {
					acknowledged = victim.db.Update(y.ctx, func(tx *router.Txn) error {
						y.number(tx, "d")
						if step == "claim" {
							victim.put("d", 1)
						}
						return y.add(tx, "a", "b", "c")
					}) == nil
				})
				y.until("the client is killed", func() bool { return victim.p.dead })
				killed := y.w.now - 100*time.Millisecond

				var totals []int64
				for _, key := range []string{"c", "b", "a"} {
					total, err := y.db.Increment(y.ctx, []byte(key), 1)
					y.must(err)
					totals = append(totals, total)
				}
				y.put("d", 2)
				y.expect(y.w.now-killed < blockedAtMost, "others waited for %v", y.w.now-killed)
				y.expect(slices.Min(totals) == slices.Max(totals) && (totals[0] == 2 || !acknowledged),
					"one more than it wrote is %v; acknowledged: %v", totals, acknowledged)
				y.until("no lock or verdict is left", y.tidy)
			})
		})
	}
}

func TestCommitWhoseAnswerIsLost(t *testing.T) {
	for _, step := range []kv.WriteKind{kv.OnePhaseCommit, kv.Commit} {
		for _, deafFor := range []time.Duration{6 * time.Second, 2 * router.DefaultTimeout} {
			perform(t, 3, 3, map[kv.WriteKind]string{kv.Commit: "b"}[step], func(y play) {
				y.must(y.db.SetSetting(y.ctx, "history", "1h"))
				a := y.newActor()
				var err error
				a.before(nth(1, step), func() { a.deafen(true) })
				a.spawn(func() {
					a.put("a", 0) // so that it knows the range's term
					err = a.db.Update(y.ctx, func(tx *router.Txn) error { return y.add(tx, "a", "b") })
				})
				y.until("it has committed", func() bool { return y.number(y.db, "a") == 1 })
				y.w.after(deafFor, func() { a.deafen(false) })

				// A retry meets all that would have refused a first attempt.
				y.must(y.db.Update(y.ctx, func(tx *router.Txn) error { return y.add(tx, "a", "b") }))
				y.must(y.db.Split(y.ctx, []byte("a1")))
				y.must(y.db.Transfer(y.ctx, []byte("a"), pick[kv.NodeID](y.w, 1, 2, 3)))
				a.join()
				if deafFor < router.DefaultTimeout {
					y.must(err)
				} else {
					y.expect(errors.Is(err, router.ErrUnknownOutcome), "a commit that was never answered gave %v", err)
				}
				y.expect(y.number(y.db, "a") == 2 && y.number(y.db, "b") == 2, "two transactions did not add 2")
			})
		}
	}
}

func TestPanicLeavesNothingInTheWay(t *testing.T) {
	perform(t, 2, 3, "b", func(y play) {
		a, runs := y.newActor(), 0
		a.spawn(func() {
			defer func() { y.expect(recover() == "boom", "the panic did not reach the caller") }()
			y.must(a.db.Update(y.ctx, func(tx *router.Txn) error {
				y.must(y.add(tx, "a", "b"))
				if runs == 2 { // by now it has claimed its keys
					panic("boom")
				}
				runs++
				a.put("a", runs)
				return nil
			}))
		})
		a.join()
		began := y.w.now
		y.put("a", 0)
		y.expect(y.number(y.db, "b") == 0 && y.w.now-began < time.Second, "a write waited for %v", y.w.now-began)
		y.until("no lock is left", y.tidy)
	})
}

const outageCuts = "b c d e f g h i"

func TestPlainCallsNeedNoSystemRange(t *testing.T) {
	staged := 0
	perform(t, 3, 5, outageCuts, func(y play) {
		key, strike := y.outage("")
		if strike == nil {
			return
		}
		staged++
		warm, other := y.newActor(), y.newActor()
		warm.spawn(func() { warm.put(key, 0) })
		warm.join()
		other.spawn(func() {
			// Keys enough for two phases, and a tick fresh enough to start them.
			tx, err := other.db.Begin(y.ctx)
			y.must(errors.Join(err, y.add(tx, key), tx.Put([]byte(key+"/large"), make([]byte, 1<<20))))
			strike()
			ctx, cancel := other.p.WithTimeout(y.ctx, 20*time.Second)
			defer cancel()
			err = tx.Commit(ctx)
			y.expect(errors.Is(err, router.ErrUnavailable), "a commit without the oracle gave %v", err)
			_, err = other.db.Snapshot(y.ctx)
			y.expect(errors.Is(err, router.ErrUnavailable), "a snapshot without the oracle gave %v", err)
		})
		y.until("the commit holds a lock", func() bool { return !y.tidy() })
		warm.spawn(func() {
			for n, limit := 1, blockedAtMost; other.running > 0; n, limit = n+1, time.Second {
				began := y.w.now
				warm.put(key, n)
				y.expect(y.number(warm.db, key) == n && y.w.now-began < limit, "plain calls took %v", y.w.now-began)
				warm.p.sleep(y.w.between(0, 3*time.Second))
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
		perform(t, 3, 5, outageCuts, func(y play) {
			key, strike := y.outage("e")
			if strike == nil {
				return
			}
			staged++
			a := y.newActor()
			a.spawn(func() {
				tx, err := a.db.Begin(y.ctx)
				y.must(errors.Join(err, y.add(tx, key)))
				y.number(tx, "e")
				if use == "writes" {
					y.must(y.add(tx, "e"))
				}
				strike()
				ctx, cancel := a.p.WithTimeout(y.ctx, 30*time.Second)
				defer cancel()
				err = tx.Commit(ctx)
				y.expect(errors.Is(err, router.ErrUnavailable), "a commit that %s a lost range gave %v", use, err)
			})
			for a.running > 0 {
				began := y.w.now
				y.expect(y.number(y.db, key) == 0 && y.w.now-began < blockedAtMost, "a read waited for %v", y.w.now-began)
				y.director.sleep(200 * time.Millisecond)
			}
		})
		if staged == 0 {
			t.Error("no seed could lose a range alone")
		}
	}
}
