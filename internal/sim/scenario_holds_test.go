package sim

import (
	"errors"
	"testing"
	"time"

	"github.com/shardd/shardd/router"
)

const (
	readerTimeout  = 20 * time.Second
	readersExpired = "idle readers lost their hold on old versions"
)

// makeGarbage overwrites a key, and returns whether anything has been collected since.
func (y play) makeGarbage(key string) (collected func() bool) {
	before := y.w.reached["garbage collected"]
	for n := range 20 {
		y.put(key, 100+n)
	}
	return func() bool { return y.w.reached["garbage collected"] > before }
}

func TestAnIdleReaderLosesItsHold(t *testing.T) {
	// Each reads, calls idle, and returns what comes of going on.
	for name, read := range map[string]func(y play, idle func()) error{
		"transaction": func(y play, idle func()) error {
			tx, err := y.db.Begin(y.ctx)
			y.must(err)
			y.must(y.add(tx, "a"))
			idle()
			return tx.Commit(y.ctx)
		},
		"view": func(y play, idle func()) error {
			return y.db.View(y.ctx, func(tx *router.Txn) error {
				y.number(tx, "a")
				idle()
				return nil
			})
		},
		"snapshot": func(y play, idle func()) error {
			snapshot, err := y.db.Snapshot(y.ctx)
			y.must(err)
			idle()
			_, err = snapshot.Get(y.ctx, []byte("a"))
			return err
		},
		"scan": func(y play, idle func()) error {
			for _, err := range y.db.Scan(y.ctx, nil, nil) {
				if err != nil {
					return err
				}
				idle()
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			perform(t, 1, 3, "m", func(y play) {
				y.must(y.db.SetSetting(y.ctx, "reader-timeout", readerTimeout.String()))
				y.put("a", 1)
				y.put("b", 1)
				err := read(y, func() {
					collected := y.makeGarbage("z")
					y.director.sleep(readerTimeout - 2*time.Second)
					y.expect(!collected(), "versions were collected while the reader had its hold")
					y.until("garbage is collected", collected)
				})
				y.expect(errors.Is(err, router.ErrTooOld), "the reader got %v", err)
				y.expect(y.w.reached[readersExpired] == 1, "the log names it %d times", y.w.reached[readersExpired])
			})
		})
	}
}

func TestAReaderThatKeepsReadingKeepsItsView(t *testing.T) {
	perform(t, 1, 3, "m", func(y play) {
		y.must(y.db.SetSetting(y.ctx, "reader-timeout", readerTimeout.String()))
		for _, key := range []string{"a", "b", "c", "d", "z"} {
			y.put(key, 1)
		}
		forgotten, err := y.db.Snapshot(y.ctx)
		y.must(err)
		tx, err := y.db.Begin(y.ctx)
		y.must(err)
		y.number(tx, "a")
		// The first four pairs come in one page, so the scan sends nothing for three timeouts.
		for pair, err := range y.db.Scan(y.ctx, nil, nil) {
			y.expect(err == nil && string(pair.Value) == "1", "the scan finds %q in %q (%v)", pair.Value, pair.Key, err)
			y.expect(y.number(tx, "z") == 1, "the transaction has lost its view")
			y.makeGarbage("z")
			y.director.sleep(readerTimeout * 3 / 4)
		}
		_, err = forgotten.Get(y.ctx, []byte("a"))
		y.expect(errors.Is(err, router.ErrTooOld), "the idle reader beside them got %v", err)
	})
}

func TestAHungUpdateKeepsWritersWaitingOnlyUntilTheClaimTimeout(t *testing.T) {
	perform(t, 1, 3, "", func(y play) {
		y.must(y.db.SetSetting(y.ctx, "claim-timeout", "6s"))
		a, runs, hung := y.newActor(), 0, true
		a.spawn(func() {
			y.must(a.db.Update(y.ctx, func(tx *router.Txn) error {
				runs++
				err := y.add(tx, "a")
				if runs <= 2 { // so that the third run has a claim
					y.must(a.db.Put(y.ctx, []byte("a"), nil))
				}
				for runs == 3 && hung {
					a.p.sleep(time.Second)
				}
				return err
			}))
		})
		y.until("the function hangs", func() bool { return runs == 3 })
		began := y.w.now
		y.put("a", 10)
		y.expect(y.w.now-began > 4*time.Second, "the claim held the writer back for only %v", y.w.now-began)

		y.director.sleep(5 * time.Second)
		began = y.w.now
		y.put("a", 20)
		y.expect(y.w.now-began < time.Second, "a renewal brought the claim back for %v", y.w.now-began)
		hung = false
		a.join()
		y.expect(y.number(y.db, "a") == 21, "the update did not follow the writes")
	})
}
