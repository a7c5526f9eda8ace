package sim

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// setClocksRight makes the nodes agree until one restarts. No clock starts further ahead, so none is put back.
func (sc scenario) setClocksRight() {
	for _, m := range sc.machines {
		m.p.skew = time.Hour
	}
}

// putFor writes a key with a TTL, and returns the earliest time at which it may expire.
func (sc scenario) putFor(key string, ttl time.Duration) (due time.Duration) {
	due = sc.w.now + ttl
	sc.must(sc.db.Put(sc.ctx, []byte(key), []byte("1"), router.TTL(ttl)))
	return due
}

func (sc scenario) exists(key string) bool {
	_, err := sc.db.Get(sc.ctx, []byte(key))
	sc.expect(err == nil || errors.Is(err, router.ErrNotFound), "%v", err)
	return err == nil
}

// expires waits for a key to go, which must not be before due, or much after.
func (sc scenario) expires(key string, due, late time.Duration) {
	for sc.exists(key) && sc.w.now <= due+late {
		sc.driver.sleep(20 * time.Millisecond)
	}
	sc.expect(sc.w.now >= due, "key %s went %v early", key, due-sc.w.now)
	sc.expect(sc.w.now <= due+late, "key %s is over %v late", key, late)
}

func TestKeysExpireOnTimeWhateverAMinorityOfClocksSays(t *testing.T) {
	runUnrecorded(t, scaled(1, 2), 3, "", func(sc scenario) {
		sc.driver.sleep(replica.ExpiryGrace)
		for _, m := range sc.machines {
			for _, jump := range []time.Duration{time.Hour, -time.Hour} {
				sc.setClocksRight()
				sc.driver.sleep(11 * time.Second) // all readings of clocks are old by then
				before, renewed := sc.putFor("before", time.Second), sc.putFor("renewed", time.Second)
				m.p.skew += jump
				after := sc.putFor("after", 2*time.Second)
				renewed += 2 * time.Second
				sc.must(sc.db.Renew(sc.ctx, []byte("renewed"), 3*time.Second))
				sc.expires("before", before, time.Second)
				sc.expires("after", after, time.Second)
				sc.expires("renewed", renewed, time.Second)
			}
		}
	})
}

func TestDeadlinesFollowTheirKeys(t *testing.T) {
	runUnrecorded(t, scaled(1, 3), 4, "", func(sc scenario) {
		sc.allowMoves(2)
		sc.setClocksRight()
		sc.put("a", 0) // so that the next writes wait for no election
		var due []time.Duration
		for i := range 4 {
			due = append(due, sc.putFor(fmt.Sprint("z", i), time.Duration(i+1)*15*time.Second))
		}
		sc.must(sc.db.Split(sc.ctx, []byte(cut)))
		sc.expires("z0", due[0], time.Second)
		sc.must(sc.db.Merge(sc.ctx, []byte(cut))) // into a range that has had no deadline
		sc.expires("z1", due[1], time.Second)
		sc.move(high, sc.shuffledMachines()[:3]...)
		sc.expires("z2", due[2], time.Second)
		sc.restart(sc.machines...)
		sc.setClocksRight()
		sc.expires("z3", due[3], time.Second)
	})
}

func TestANewLeaderWaitsForRenewalsAndRestartsNoTTL(t *testing.T) {
	runUnrecorded(t, scaled(1, 3), 3, "", func(sc scenario) {
		sc.setClocksRight()
		sc.putFor("renewed", time.Second)
		forgotten, long := sc.putFor("forgotten", time.Second), sc.putFor("long", 15*time.Second)
		for _, m := range sc.machines {
			m.crash(false)
		}
		sc.driver.sleep(5 * time.Second)
		for _, m := range sc.machines {
			m.start()
		}
		sc.setClocksRight()
		sc.expect(sc.exists("renewed"), "the key went before it could be renewed")
		sc.driver.sleep(time.Second)
		renewed := sc.w.now + 20*time.Second
		sc.must(sc.db.Renew(sc.ctx, []byte("renewed"), 20*time.Second))
		sc.expires("forgotten", forgotten, sc.w.now-forgotten+replica.ExpiryGrace)
		sc.expires("long", long, time.Second)
		sc.expires("renewed", renewed, time.Second)
	})
}

func TestAKeyDoesNotExpireUnderALock(t *testing.T) {
	runUnrecorded(t, scaled(1, 3), 3, cut, func(sc scenario) {
		sc.setClocksRight()
		sc.driver.sleep(replica.ExpiryGrace)
		a := sc.newActor()
		sc.putFor("counter", 500*time.Millisecond)
		a.before(nth(1, kv.Commit), func() { a.p.pausedUntil = sc.w.now + time.Second })
		held, release := sc.hold(func(from, _ *process, m rpc.Message) bool { return from == a.p && a.p.pausedUntil != 0 })
		a.spawn(func() {
			sc.must(a.db.Update(sc.ctx, func(tx *router.Txn) error {
				return errors.Join(tx.Put([]byte("counter"), []byte("2")), tx.Put([]byte("z"), nil))
			}))
		})
		sc.until("the commit is held up", func() bool { return len(*held) > 0 })
		sc.driver.sleep(800 * time.Millisecond)
		release()
		a.join()
		sc.expect(sc.exists("counter"), "the committed value is gone")
		sc.expect(sc.w.reached["key expired"] == 0, "the key expired while a commit had it locked")
	})
}

func TestACutOffHolderLosesItsLeaseAndCannotCommit(t *testing.T) {
	runUnrecorded(t, scaled(1, 3), 3, cut, func(sc scenario) {
		sc.setClocksRight()
		var (
			a     = sc.newActor()
			first *router.Lease
			tx    *router.Txn
			err   error
		)
		a.spawn(func() {
			first, err = a.db.Lease(sc.ctx, []byte("a lease"), 5*time.Second)
			sc.must(err)
		})
		a.join()
		sc.driver.sleep(3 * time.Second)
		old := sc.leaderOf("a")
		old.crash(false)
		sc.driver.sleep(10 * time.Second)
		sc.expect(first.Err() == nil && sc.exists("a lease"), "the lease did not outlast a failover: %v", first.Err())

		a.spawn(func() {
			tx, err = a.db.Begin(sc.ctx)
			sc.must(err)
			sc.must(errors.Join(first.Guard(sc.ctx, tx), tx.Put([]byte("z"), []byte("stale"))))
		})
		a.join()
		sc.cutLinks(a.p.name, sc.machines...)
		second, err := sc.db.Lease(sc.ctx, []byte("a lease"), 5*time.Second)
		sc.must(err)
		sc.expect(errors.Is(first.Err(), router.ErrLeaseLost), "both hold the lease")
		sc.expect(first.Token() < second.Token(), "token %d follows %d", second.Token(), first.Token())

		clear(sc.net.cuts)
		a.spawn(func() {
			err = tx.Commit(sc.ctx)
			sc.expect(errors.Is(err, router.ErrConflict), "the former holder's commit: %v", err)
			sc.must(first.Release(sc.ctx))
		})
		a.join()
		sc.expect(!sc.exists("z") && sc.exists("a lease") && second.Err() == nil, "the former holder has changed something")
	})
}

func TestCollectionDropsTheDeadlinesOfDeletedKeys(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		for i := range 300 {
			sc.putFor(fmt.Sprint("k", i), 1000*time.Hour)
		}
		sc.must(sc.db.DeleteRange(sc.ctx, nil, []byte("k99")))
		sc.driver.sleep(80 * time.Second)
		var left []string
		sc.leaderOf("a").disk.read(func(v *store.View) {
			for d := range mvcc.Deadlines(v, kv.Span{}) {
				left = append(left, string(d.Key))
			}
		})
		sc.expect(fmt.Sprint(left) == "[k99]" && sc.exists("k99"), "deadlines are left for %q", left)
	})
}
