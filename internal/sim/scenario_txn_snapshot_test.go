package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
)

var disturbances = []string{"time", "split", "merge", "failover"}

// changeCluster changes the range of b.
func (sc scenario) changeCluster(how string) {
	switch how {
	case "split":
		sc.must(sc.db.Split(sc.ctx, []byte("b1")))
	case "merge":
		sc.must(sc.db.Merge(sc.ctx, []byte("c")))
	case "failover":
		for _, m := range sc.machines {
			m.crash(false)
			m.start()
			sc.number(sc.db, "b")
		}
	default:
		sc.driver.sleep(2 * time.Second)
	}
}

func TestSnapshotStartsAgainOnlyIfAChangedRangeWasWritten(t *testing.T) {
	for _, disturbance := range disturbances {
		for _, written := range []bool{false, true} {
			t.Run(fmt.Sprint(disturbance, " ", written), func(t *testing.T) {
				runUnrecorded(t, 2, 3, "b c d", func(sc scenario) {
					a, paused, again := sc.newActor(), false, false
					sc.put("a", 1)
					sc.put("b2", 1)
					// The client stops with its barriers up and its timestamp on the way.
					a.before(nth(2, api.GetTimestamp.Op), func() { a.p.pausedUntil, paused = sc.w.now+20*time.Second, true })
					a.before(func(q *api.Request) bool { return paused && q.Op == api.RaiseBarrier.Op }, func() { again = true })
					a.spawn(func() {
						ctx, cancel := a.p.WithTimeout(sc.ctx, time.Minute)
						defer cancel()
						snapshot, err := a.db.Snapshot(ctx)
						sc.must(err)
						if err == nil {
							sc.expect(sc.number(snapshot, "a") == sc.number(snapshot, "b2"), "the snapshot has a later write without an earlier")
						}
					})
					sc.until("the client has stopped", func() bool { return paused })
					sc.must(sc.db.SetSetting(sc.ctx, "history", "1h"))
					sc.changeCluster(disturbance)
					sc.driver.sleep(2 * time.Second)
					if written {
						sc.must(sc.db.View(sc.ctx, func(tx *router.Txn) error { sc.number(tx, "a"); return nil }))
						sc.put("a", 2)
						sc.put("b2", 2)
					}
					a.join()
					// A merged range cannot tell which of its halves was written last.
					sc.expect(again == written || disturbance == "merge", "the snapshot started again: %v", again)
				})
			})
		}
	}
}

func TestSnapshotLastsThroughEverything(t *testing.T) {
	runUnrecorded(t, 3, 3, "b c d", func(sc scenario) {
		keys := []string{"a", "b2", "c", "d"}
		writer, stop, rounds := sc.newActor(), false, 0
		writer.spawn(func() {
			for ; !stop; writer.p.sleep(50 * time.Millisecond) {
				for _, key := range keys {
					writer.put(key, rounds+1)
				}
				rounds++
			}
		})
		sc.driver.sleep(4 * time.Second) // so that there is older garbage to collect
		snapshot, err := sc.db.Snapshot(sc.ctx)
		sc.must(err)
		if err != nil {
			return
		}
		view := func() (numbers []int) {
			for pair, err := range snapshot.Scan(sc.ctx, nil, nil, router.Reverse()) {
				sc.must(err)
				n, _ := strconv.Atoi(string(pair.Value))
				numbers = append(numbers, n)
			}
			return numbers
		}
		first := view()
		sc.expect(len(first) == len(keys) && slices.IsSorted(first) && first[3]-first[0] <= 1, "no moment had %v", first)
		for _, name := range slices.Concat([]string{"time", "time"}, disturbances) {
			sc.changeCluster(name)
			before := rounds
			sc.driver.sleep(4 * time.Second)
			sc.expect(slices.Equal(view(), first) && rounds > before, "after %s the snapshot has %v, not %v; rounds written: %d", name, view(), first, rounds-before)
		}
		collected := sc.traced(events.GarbageCollected)
		sc.expect(collected > 0, "nothing was collected beneath the snapshot")
		snapshot.Close()
		sc.until("its versions are collected", func() bool { return sc.traced(events.GarbageCollected) > collected })
		stop = true
		writer.join()
	})
}

func TestSilentReaderIsToldItIsTooOld(t *testing.T) {
	runUnrecorded(t, 2, 3, "b", func(sc scenario) {
		a, runs := sc.newActor(), 0
		sc.put("b", 1)
		a.spawn(func() {
			snapshot, err := a.db.Snapshot(sc.ctx)
			sc.must(err)
			sc.must(a.db.Update(sc.ctx, func(tx *router.Txn) error {
				sc.number(tx, "a")
				if runs == 0 {
					a.p.pausedUntil = sc.w.now + 30*time.Second
					a.p.Yield()
				}
				runs++
				return sc.add(tx, "b")
			}))
			_, err = snapshot.Get(sc.ctx, []byte("b"))
			sc.expect(errors.Is(err, router.ErrTooOld), "the snapshot gave %v", err)
		})
		sc.until("the reader is silent", func() bool { return a.p.pausedUntil > 0 })
		sc.put("b", 2)
		a.join()
		sc.expect(runs == 2 && sc.number(sc.db, "b") == 3, "after %d runs, b is %d", runs, sc.number(sc.db, "b"))
	})
}
