package sim

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// These scenarios are of the rules that let a call leave out a round trip.

func TestWitnessesDoNotConfirmAFormerLeader(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		m := sc.shuffledMachines()[0]
		sc.transferLeader(high, m)
		u := sc.newUser(high)
		witnessed := false
		u.before(func(q *api.Request) bool { return q.Witnessed }, func() { witnessed = true })
		u.spawn(func() {
			for range 5 {
				sc.must(u.c.get(sc.ctx, high))
			}
		})
		u.join()
		sc.expect(witnessed, "its reads do not use witnesses")

		wake := sc.w.now + 8*time.Second
		m.p.pausedUntil = wake
		sc.cutLinks(m.addr, sc.machines...)
		sc.increment(high)
		sc.expect(sc.w.now < wake, "the others took too long")
		sc.driver.sleep(wake - sc.w.now - 10*time.Millisecond)
		u.spawn(func() { sc.must(u.c.get(sc.ctx, high)) }) // the history is checked for a stale answer
		u.join()
	})
}

// A former leader may serve the timestamps for which it was confirmed, and no read that must be current.
func TestAFormerLeaderServesOnlyThePast(t *testing.T) {
	for name, run := range map[string]func(*router.DB) func(context.Context, func(*router.Txn) error) error{
		"a fresh timestamp":  func(db *router.DB) func(context.Context, func(*router.Txn) error) error { return db.View },
		"a reused timestamp": func(db *router.DB) func(context.Context, func(*router.Txn) error) error { return db.Update },
	} {
		t.Run(name, func(t *testing.T) {
			runUnrecorded(t, 3, 3, "m", func(sc scenario) {
				ms := sc.shuffledMachines()
				sc.transferSystemLeader(ms[1])
				sc.until("x has its leader", func() bool { return sc.db.Transfer(sc.ctx, []byte("x"), ms[0].id) == nil })
				reader := sc.newActor()
				for range 3 {
					reader.fetchTimestamp(sc)
				}
				wake := sc.w.now + 8*time.Second
				ms[0].p.pausedUntil = wake
				sc.cutLinks(ms[0].addr, sc.machines...)
				sc.put("x", 1)
				sc.expect(sc.w.now < wake, "the others took too long")
				sc.driver.sleep(wake - sc.w.now - 10*time.Millisecond)
				reader.p.skew -= 8 * time.Second // so that its timestamp seems young
				reader.spawn(func() {
					seen := 0
					sc.must(run(reader.db)(sc.ctx, func(tx *router.Txn) error {
						seen = sc.number(tx, "x")
						return nil
					}))
					sc.expect(seen == 1, "it read %d after the put of 1", seen)
				})
				reader.join()
			})
		})
	}
}

// readInUpdate returns the numbers that an Update reads, which reuses its client's last
// timestamp. It calls between after the first read of the first run.
func (a *actor) readInUpdate(sc scenario, between func(), keys ...string) (numbers []int) {
	a.spawn(func() {
		sc.must(a.db.Update(sc.ctx, func(tx *router.Txn) error {
			numbers = nil
			for _, key := range keys {
				numbers = append(numbers, sc.number(tx, key))
				between()
				between = nothing
			}
			return nil
		}))
	})
	a.join()
	return numbers
}

// fetchTimestamp gives the actor's client a timestamp to reuse.
func (a *actor) fetchTimestamp(sc scenario) {
	a.spawn(func() {
		sc.must(a.db.View(sc.ctx, func(tx *router.Txn) error {
			sc.number(tx, "a")
			sc.number(tx, "x")
			return nil
		}))
	})
	a.join()
}

func TestAReusedTimestampMissesNoWrite(t *testing.T) {
	t.Run("plain", func(t *testing.T) {
		runUnrecorded(t, 3, 3, "m", func(sc scenario) {
			reader := sc.newActor()
			reader.fetchTimestamp(sc)
			sc.put("x", 1)
			got := reader.readInUpdate(sc, nothing, "x")
			sc.expect(got[0] == 1, "it read %d after the put of 1", got[0])
		})
	})
	t.Run("range deletion", func(t *testing.T) {
		runUnrecorded(t, 3, 3, "m", func(sc scenario) {
			reader := sc.newActor()
			sc.put("x", 1)
			reader.fetchTimestamp(sc)
			sc.must(sc.db.DeleteRange(sc.ctx, []byte("w"), []byte("y")))
			got := reader.readInUpdate(sc, nothing, "x")
			sc.expect(got[0] == 0, "it read %d after the deletion", got[0])
		})
	})
	t.Run("unresolved commit", func(t *testing.T) {
		runUnrecorded(t, 3, 3, "m", func(sc scenario) {
			reader, writer := sc.newActor(), sc.newActor()
			writer.fetchTimestamp(sc)
			reader.fetchTimestamp(sc)
			_, release := sc.hold(writer.sends(isWrite(kv.ResolveLocks)))
			defer release()
			writer.spawn(func() {
				sc.must(writer.db.Update(sc.ctx, func(tx *router.Txn) error {
					return errors.Join(tx.Put([]byte("a"), []byte("1")), tx.Put([]byte("x"), []byte("1")))
				}))
			})
			writer.join()
			got := reader.readInUpdate(sc, nothing, "x")
			sc.expect(got[0] == 1, "it read %d after the commit of 1", got[0])
		})
	})
}

func TestARefreshKeepsReadsToOneState(t *testing.T) {
	runUnrecorded(t, 3, 3, "m", func(sc scenario) {
		reader, writer := sc.newActor(), sc.newActor()
		writer.fetchTimestamp(sc)
		reader.fetchTimestamp(sc)
		got := reader.readInUpdate(sc, func() {
			writer.spawn(func() {
				sc.must(writer.db.Update(sc.ctx, func(tx *router.Txn) error { return sc.add(tx, "a", "x") }))
			})
			for writer.running > 0 {
				reader.p.sleep(time.Millisecond)
			}
		}, "a", "x")
		sc.expect(got[0] == got[1], "it read %v, of keys that are only written together", got)
	})
}
