package sim

import (
	"errors"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
)

const (
	readerTimeout  = 20 * time.Second
	readersExpired = "idle readers lost their hold on old versions"
)

// makeGarbage overwrites a key, and returns whether anything has been collected since.
func (sc scenario) makeGarbage(key string) (collected func() bool) {
	before := sc.traced(events.GarbageCollected)
	for n := range 20 {
		sc.put(key, 100+n)
	}
	return func() bool { return sc.traced(events.GarbageCollected) > before }
}

func TestAnIdleReaderLosesItsHold(t *testing.T) {
	// Each reads, calls idle, and returns what comes of going on.
	for name, read := range map[string]func(sc scenario, idle func()) error{
		"transaction": func(sc scenario, idle func()) error {
			tx, err := sc.db.Begin(sc.ctx)
			sc.must(err)
			sc.must(sc.add(tx, "a"))
			idle()
			return tx.Commit(sc.ctx)
		},
		"view": func(sc scenario, idle func()) error {
			return sc.db.View(sc.ctx, func(tx *router.Txn) error {
				sc.number(tx, "a")
				idle()
				return nil
			})
		},
		"snapshot": func(sc scenario, idle func()) error {
			snapshot, err := sc.db.Snapshot(sc.ctx)
			sc.must(err)
			idle()
			_, err = snapshot.Get(sc.ctx, []byte("a"))
			return err
		},
		"scan": func(sc scenario, idle func()) error {
			for _, err := range sc.db.Scan(sc.ctx, nil, nil) {
				if err != nil {
					return err
				}
				idle()
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			runUnrecorded(t, 1, 3, "m", func(sc scenario) {
				sc.must(sc.db.SetSetting(sc.ctx, "reader-timeout", readerTimeout.String()))
				sc.put("a", 1)
				sc.put("b", 1)
				err := read(sc, func() {
					collected := sc.makeGarbage("z")
					sc.driver.sleep(readerTimeout - 2*time.Second)
					sc.expect(!collected(), "versions were collected while the reader had its hold")
					sc.until("garbage is collected", collected)
				})
				sc.expect(errors.Is(err, router.ErrTooOld), "the reader got %v", err)
				sc.expect(sc.w.logged[readersExpired] == 1, "the log names it %d times", sc.w.logged[readersExpired])
			})
		})
	}
}

func TestAReaderThatKeepsReadingKeepsItsView(t *testing.T) {
	runUnrecorded(t, 1, 3, "m", func(sc scenario) {
		sc.must(sc.db.SetSetting(sc.ctx, "reader-timeout", readerTimeout.String()))
		for _, key := range []string{"a", "b", "c", "d", "z"} {
			sc.put(key, 1)
		}
		forgotten, err := sc.db.Snapshot(sc.ctx)
		sc.must(err)
		tx, err := sc.db.Begin(sc.ctx)
		sc.must(err)
		sc.number(tx, "a")
		// The first four pairs come in one page, so the scan sends nothing for three timeouts.
		for pair, err := range sc.db.Scan(sc.ctx, nil, nil) {
			sc.expect(err == nil && string(pair.Value) == "1", "the scan finds %q in %q (%v)", pair.Value, pair.Key, err)
			sc.expect(sc.number(tx, "z") == 1, "the transaction has lost its view")
			sc.makeGarbage("z")
			sc.driver.sleep(readerTimeout * 3 / 4)
		}
		_, err = forgotten.Get(sc.ctx, []byte("a"))
		sc.expect(errors.Is(err, router.ErrTooOld), "the idle reader beside them got %v", err)
	})
}

func TestAHungUpdateKeepsWritersWaitingOnlyUntilTheClaimTimeout(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.must(sc.db.SetSetting(sc.ctx, "claim-timeout", "6s"))
		a, runs, hung := sc.newActor(), 0, true
		a.spawn(func() {
			sc.must(a.db.Update(sc.ctx, func(tx *router.Txn) error {
				runs++
				err := sc.add(tx, "a")
				if runs <= 2 { // so that the third run has a claim
					sc.must(a.db.Put(sc.ctx, []byte("a"), nil))
				}
				for runs == 3 && hung {
					a.p.sleep(time.Second)
				}
				return err
			}))
		})
		sc.until("the function hangs", func() bool { return runs == 3 })
		began := sc.w.now
		sc.put("a", 10)
		sc.expect(sc.w.now-began > 4*time.Second, "the claim held the writer back for only %v", sc.w.now-began)

		sc.driver.sleep(5 * time.Second)
		began = sc.w.now
		sc.put("a", 20)
		sc.expect(sc.w.now-began < time.Second, "a renewal brought the claim back for %v", sc.w.now-began)
		hung = false
		a.join()
		sc.expect(sc.number(sc.db, "a") == 21, "the update did not follow the writes")
	})
}
