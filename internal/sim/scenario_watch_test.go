package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
)

// tail is a watch that runs on an actor.
type tail struct {
	*actor
	// changes has "key=value" for each change, and the key alone for a deletion.
	changes      []string
	cursor       string
	atCheckpoint bool
	// err is what has ended it.
	err  error
	stop func()
}

// tail returns once the watch has begun, or has failed.
func (sc scenario) tail(from, to string, opts ...router.WatchOption) *tail {
	t := &tail{actor: sc.newActor()}
	ctx, cancel := t.p.WithCancel(sc.ctx)
	t.stop = func() {
		cancel(nil)
		t.join()
	}
	t.spawn(func() {
		for event, err := range t.db.Watch(ctx, []byte(from), []byte(to), opts...) {
			t.err = err
			if err != nil {
				return
			}
			t.cursor, t.atCheckpoint = event.Cursor, event.Checkpoint
			for _, c := range event.Changes {
				t.changes = append(t.changes, strings.TrimSuffix(fmt.Sprintf("%s=%s", c.Key, c.Value), "="))
			}
		}
	})
	sc.until("the watch has begun", func() bool { return t.cursor != "" || t.err != nil })
	return t
}

// gets waits for a checkpoint after some changes, and expects that there have been no others.
func (t *tail) gets(changes string) {
	want := strings.Fields(changes)
	t.until("the watcher has "+changes, func() bool { return t.err != nil || (len(t.changes) >= len(want) && t.atCheckpoint) })
	t.expect(t.err == nil && slices.Equal(t.changes, want), "the watcher got %v and %v, not %v", t.changes, t.err, want)
	t.changes = nil
}

func (t *tail) endsWith(want error) {
	t.join()
	t.expect(errors.Is(t.err, want) && len(t.changes) == 0, "the watcher got %v and %v, not %v", t.changes, t.err, want)
}

// collect overwrites a key until garbage has been collected.
func (sc scenario) collect(key string) {
	before := sc.traced(events.GarbageCollected)
	sc.until("garbage is collected", func() bool {
		sc.put(key, 0)
		return sc.traced(events.GarbageCollected) > before
	})
}

func TestWatchingWakesNoIdleRange(t *testing.T) {
	runUnrecorded(t, 2, 3, "b c d e f g h i j k l", func(sc scenario) {
		sc.put("a", 1)
		sc.driver.sleep(30 * time.Second) // for placement to spread the leaders
		woken := map[kv.RangeID]bool{}
		sc.watch.withhold(func(_, _ *machine, group kv.RangeID, _ *pb.Message) bool {
			woken[group] = true
			return false
		})
		all := sc.tail("", "")
		for n := range 3 {
			sc.put("c1", n)
			all.gets(fmt.Sprint("c1=", n))
		}
		sc.driver.sleep(12 * time.Second)
		all.stop()
		sc.tail("", "", router.After(all.cursor)).gets("")
		delete(woken, kv.SystemRange)
		written := sc.desc(keyIndex([]byte("c"))).ID
		sc.expect(len(woken) == 1 && woken[written], "range %d was written, and ranges %v woke", written, slices.Sorted(maps.Keys(woken)))
	})
}

func TestAnIdleWatchersCursorOutlastsCollection(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		idle := sc.tail("a", "b")
		first := idle.cursor
		for range 3 {
			sc.collect("other")
		}
		idle.stop()
		sc.put("a", 1)
		sc.tail("a", "b", router.After(idle.cursor)).gets("a=1")
		sc.restart(sc.machines...)
		sc.tail("a", "b", router.After(first)).endsWith(router.ErrTooOld)
	})
}

func TestADeletionIsNotLostToCollection(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.put("a", 1)
		absent := sc.tail("", "")
		absent.stop()
		collected := sc.awaitingStep(events.GarbageCollected)
		sc.must(sc.db.Delete(sc.ctx, []byte("a"))) // the threshold will be exactly its timestamp
		collected()
		sc.restart(sc.machines...)
		sc.tail("", "", router.After(absent.cursor)).endsWith(router.ErrTooOld)
	})
}

func TestAHoldKeepsChangesUpToItsMaximumAge(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		restartWithTrueClocks := func() { // a hold's age goes by the clocks of the system range's leaders
			sc.restart(sc.machines...)
			for _, m := range sc.machines {
				m.p.skew = 0
			}
		}
		restartWithTrueClocks()
		hold := router.Hold("copy", 100*time.Second)
		sc.tail("a", "b", hold).stop()
		sc.put("a", 1)
		sc.put("a", 2)
		sc.must(sc.db.Delete(sc.ctx, []byte("a")))
		restartWithTrueClocks()
		sc.driver.sleep(80 * time.Second)
		resumed := sc.tail("a", "b", hold)
		resumed.gets("a=1 a=2 a")
		sc.collect("other") // the hold follows the watcher
		resumed.stop()

		sc.put("a", 3)
		sc.driver.sleep(101 * time.Second)
		holds, err := sc.db.Holds(sc.ctx)
		sc.expect(err == nil && len(holds) == 1 && holds[0].Expired(), "the holds are %+v: %v", holds, err)
		sc.collect("a")
		sc.tail("a", "b", hold).endsWith(router.ErrTooOld)
		holds, err = sc.db.Holds(sc.ctx)
		sc.expect(err == nil && len(holds) == 1 && holds[0].Expired(), "a failed watch has left the holds as %+v: %v", holds, err)
	})
}

func TestAWatcherDoesNotBelieveADeposedLeader(t *testing.T) {
	runUnrecorded(t, 3, 3, "", func(sc scenario) {
		ms := sc.shuffledMachines()
		old, others := ms[0], ms[1:]
		sc.transferLeader(low, old)
		sc.transferSystemLeader(others[0])
		all := sc.tail("", "")
		all.gets("")
		sc.driver.sleep(3 * time.Second) // the group quiesces, so its leader will not step down
		for _, m := range others {
			sc.net.delays[[2]string{m.addr, all.p.name}] = 20 * time.Millisecond
		}
		sc.cutLinks(old.addr, others...)
		sc.cutLinks(sc.driver.name, old)
		for n := range 3 {
			sc.put("a", n)
		}
		all.gets("a=0 a=1 a=2")
	})
}

func TestARangeThatIsDownHoldsUpOnlyItsOwnWatchers(t *testing.T) {
	runUnrecorded(t, 1, 3, cut, func(sc scenario) {
		a, sawLow, sawHigh := sc.newActor(), 0, 0
		count := func(from, to string, n *int) {
			a.spawn(func() {
				for event, err := range a.db.Watch(sc.ctx, []byte(from), []byte(to)) {
					sc.must(err)
					*n += len(event.Changes)
				}
			})
		}
		count("", cut, &sawLow)
		count(cut, "", &sawHigh)
		sc.driver.sleep(3 * time.Second)
		down := sc.desc(high).ID
		release := sc.watch.withhold(func(_, _ *machine, group kv.RangeID, _ *pb.Message) bool { return group == down })
		sc.restart(sc.machines...)
		sc.put("a", 1)
		sc.until("the first watcher has its change", func() bool { return sawLow == 1 })
		sc.driver.sleep(70 * time.Second) // longer than any timeout
		release()
		sc.put("z", 1)
		sc.until("the second watcher has its change", func() bool { return sawHigh == 1 })
	})
}

func TestAWatcherThatWaitsForARangeIsNotIdle(t *testing.T) {
	runUnrecorded(t, 1, 3, cut, func(sc scenario) {
		sc.must(sc.db.SetSetting(sc.ctx, "reader-timeout", "10s"))
		all := sc.tail("", "")
		all.gets("")
		down := sc.desc(high).ID
		release := sc.watch.withhold(func(_, _ *machine, group kv.RangeID, _ *pb.Message) bool { return group == down })
		sc.restart(sc.machines...)
		sc.put("a", 1)
		sc.put("a", 2)
		sc.driver.sleep(40 * time.Second)
		sc.restart(sc.machines...) // so that the changes can come only from the stored versions
		release()
		all.gets("a=1 a=2")
	})
}

func TestARecoveryEndsEveryCursor(t *testing.T) {
	runUnrecorded(t, 2, 3, "", func(sc scenario) {
		live := sc.tail("", "")
		plan, err := sc.db.PlanRecovery(sc.ctx, abandon(sc.shuffledMachines()[:2]...)...)
		sc.must(err)
		sc.must(sc.db.Recover(sc.ctx, plan))
		sc.put("a", 1)
		live.endsWith(router.ErrBadCursor)
		sc.tail("", "", router.After(live.cursor)).endsWith(router.ErrBadCursor)
		sc.tail("", "", router.Initial()).gets("a=1")
	})
}

func TestARestoreEndsEveryCursor(t *testing.T) {
	runUnrecorded(t, 1, 1, "", func(sc scenario) {
		live := sc.tail("", "")
		_, err := client.Invoke(context.Background(), client.Of(sc.db), client.SystemRange, api.NoteRestore, api.None{})
		sc.must(err)
		live.endsWith(router.ErrBadCursor)
		sc.restart(sc.machines...)
		sc.tail("", "", router.After(live.cursor)).endsWith(router.ErrBadCursor)
	})
}
