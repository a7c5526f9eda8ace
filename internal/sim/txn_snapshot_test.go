package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/router"
)

var disturbances = []string{"time", "split", "merge", "failover"}

// disturb changes the range of b.
func (y play) disturb(how string) {
	switch how {
	case "split":
		y.must(y.db.Split(y.ctx, []byte("b1")))
	case "merge":
		y.must(y.db.Merge(y.ctx, []byte("c")))
	case "failover":
		for _, m := range y.machines {
			m.crash(false)
			m.start()
			y.number(y.db, "b")
		}
	default:
		y.director.sleep(2 * time.Second)
	}
}

func TestSnapshotStartsAgainOnlyIfAChangedRangeWasWritten(t *testing.T) {
	for _, disturbance := range disturbances {
		for _, written := range []bool{false, true} {
			t.Run(fmt.Sprint(disturbance, " ", written), func(t *testing.T) {
				perform(t, 2, 3, "b c d", func(y play) {
					a, paused, again := y.newActor(), false, false
					y.put("a", 1)
					y.put("b2", 1)
					// The client stops with its barriers up and its tick on the way.
					a.before(nth(2, api.GetTimestamp.Op), func() { a.p.pausedUntil, paused = y.w.now+20*time.Second, true })
					a.before(func(q *api.Request) bool { return paused && q.Op == api.RaiseBarrier.Op }, func() { again = true })
					a.spawn(func() {
						ctx, cancel := a.p.WithTimeout(y.ctx, time.Minute)
						defer cancel()
						snapshot, err := a.db.Snapshot(ctx)
						y.must(err)
						if err == nil {
							y.expect(y.number(snapshot, "a") == y.number(snapshot, "b2"), "the snapshot has a later write without an earlier")
						}
					})
					y.until("the client has stopped", func() bool { return paused })
					y.must(y.db.SetSetting(y.ctx, "history", "1h"))
					y.disturb(disturbance)
					y.director.sleep(2 * time.Second)
					if written {
						y.must(y.db.View(y.ctx, func(tx *router.Txn) error { y.number(tx, "a"); return nil }))
						y.put("a", 2)
						y.put("b2", 2)
					}
					a.join()
					// A merged range cannot tell which of its halves was written last.
					y.expect(again == written || disturbance == "merge", "the snapshot started again: %v", again)
				})
			})
		}
	}
}

func TestSnapshotLastsThroughEverything(t *testing.T) {
	perform(t, 3, 3, "b c d", func(y play) {
		keys := []string{"a", "b2", "c", "d"}
		writer, stop, rounds := y.newActor(), false, 0
		writer.spawn(func() {
			for ; !stop; writer.p.sleep(50 * time.Millisecond) {
				for _, key := range keys {
					writer.put(key, rounds+1)
				}
				rounds++
			}
		})
		y.director.sleep(4 * time.Second) // so that there is older garbage to collect
		snapshot, err := y.db.Snapshot(y.ctx)
		y.must(err)
		if err != nil {
			return
		}
		view := func() (numbers []int) {
			for pair, err := range snapshot.Scan(y.ctx, nil, nil, router.Reverse()) {
				y.must(err)
				n, _ := strconv.Atoi(string(pair.Value))
				numbers = append(numbers, n)
			}
			return numbers
		}
		first := view()
		y.expect(len(first) == len(keys) && slices.IsSorted(first) && first[3]-first[0] <= 1, "no moment had %v", first)
		for _, name := range slices.Concat([]string{"time", "time"}, disturbances) {
			y.disturb(name)
			before := rounds
			y.director.sleep(4 * time.Second)
			y.expect(slices.Equal(view(), first) && rounds > before, "after %s the snapshot has %v, not %v; rounds written: %d", name, view(), first, rounds-before)
		}
		collected := y.w.reached["garbage collected"]
		y.expect(collected > 0, "nothing was collected beneath the snapshot")
		snapshot.Close()
		y.until("its versions are collected", func() bool { return y.w.reached["garbage collected"] > collected })
		stop = true
		writer.join()
	})
}

func TestSilentReaderIsToldItIsTooOld(t *testing.T) {
	perform(t, 2, 3, "b", func(y play) {
		a, runs := y.newActor(), 0
		y.put("b", 1)
		a.spawn(func() {
			snapshot, err := a.db.Snapshot(y.ctx)
			y.must(err)
			y.must(a.db.Update(y.ctx, func(tx *router.Txn) error {
				y.number(tx, "a")
				if runs == 0 {
					a.p.pausedUntil = y.w.now + 30*time.Second
					a.p.Yield()
				}
				runs++
				return y.add(tx, "b")
			}))
			_, err = snapshot.Get(y.ctx, []byte("b"))
			y.expect(errors.Is(err, router.ErrTooOld), "the snapshot gave %v", err)
		})
		y.until("the reader is silent", func() bool { return a.p.pausedUntil > 0 })
		y.put("b", 2)
		a.join()
		y.expect(runs == 2 && y.number(y.db, "b") == 3, "after %d runs, b is %d", runs, y.number(y.db, "b"))
	})
}
