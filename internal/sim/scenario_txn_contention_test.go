package sim

import (
	"errors"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

func TestLongUpdateAndShortWritersAllFinish(t *testing.T) {
	for _, cuts := range []string{"", "b c"} {
		runUnrecorded(t, 2, 3, cuts, func(sc scenario) {
			short, stop, added := sc.newActor(), false, 0
			for _, write := range []func() error{
				func() error { _, err := short.db.Increment(sc.ctx, []byte("a"), 1); return err },
				func() error {
					return short.db.Update(sc.ctx, func(tx *router.Txn) error { return sc.add(tx, "a", "b") })
				},
				func() error {
					_, err := short.db.Increment(sc.ctx, []byte("a"), 1)
					return errors.Join(err, short.overwrite("b1", "c"))
				},
			} {
				for range 2 {
					short.spawn(func() {
						for ; !stop; short.p.sleep(sc.w.between(0, 100*time.Millisecond)) {
							sc.must(write())
							added++
						}
					})
				}
			}
			runs := 0
			sc.must(sc.db.Update(sc.ctx, func(tx *router.Txn) error {
				runs++
				sc.expect(runs <= 5, "the long transaction has run %d times", runs)
				for _, err := range tx.Scan(sc.ctx, nil, nil) {
					sc.must(err)
				}
				sc.driver.sleep(4 * time.Second) // longer than a claim lasts by itself
				return sc.add(tx, "a", "c1")
			}))
			stop = true
			short.join()
			sc.expect(runs > 2 && sc.number(sc.db, "a") == added+1, "after %d runs and %d short writes, a is %d", runs, added, sc.number(sc.db, "a"))
		})
	}
}

// The queue takes longer than any one call may.
func TestEveryContenderFinishes(t *testing.T) {
	for _, cuts := range []string{"", "b"} {
		runUnrecorded(t, 2, 3, cuts, func(sc scenario) {
			const contenders = 100
			a, runs := sc.newActor(), 0
			for i := range contenders {
				if i == contenders-1 { // one comes when the queue is at its longest
					sc.driver.sleep(time.Second)
				}
				a.spawn(func() {
					sc.must(a.db.Update(sc.ctx, func(tx *router.Txn) error {
						defer a.p.sleep(150 * time.Millisecond)
						runs++
						return sc.add(tx, "a", "b")
					}))
				})
			}
			a.join()
			sc.expect(sc.number(sc.db, "a") == contenders && runs < 5*contenders, "a is %d after %d runs", sc.number(sc.db, "a"), runs)
		})
	}
}

func TestWriteOfManyKeysIsNotStarvedByLocks(t *testing.T) {
	runUnrecorded(t, 2, 3, "b", func(sc scenario) {
		many, stop := []string{"b00", "b01", "b02", "b03"}, false
		for _, key := range many {
			slow := sc.newActor()
			slow.p.onWrite = func(kind kv.WriteKind) {
				if kind == kv.Commit { // so that its key is nearly always locked
					slow.p.pausedUntil = sc.w.now + sc.w.between(100*time.Millisecond, 300*time.Millisecond)
				}
			}
			slow.spawn(func() {
				for !stop {
					sc.must(slow.overwrite("a"+key[2:], key))
				}
			})
		}
		a := sc.newActor()
		a.spawn(func() {
			for _, write := range []func() error{
				func() error { return a.db.DeleteRange(sc.ctx, []byte("b"), nil) },
				func() error { return a.overwrite(many...) },
				func() error { return a.overwrite(append(many, "a")...) },
				func() error { return a.db.Put(sc.ctx, []byte(many[0]), nil) },
			} {
				a.p.sleep(time.Second)
				sc.must(write())
			}
			stop = true
		})
		a.join()
	})
}
