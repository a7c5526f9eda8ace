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
		perform(t, 2, 3, cuts, func(y play) {
			short, stop, added := y.newActor(), false, 0
			for _, write := range []func() error{
				func() error { _, err := short.db.Increment(y.ctx, []byte("a"), 1); return err },
				func() error { return short.db.Update(y.ctx, func(tx *router.Txn) error { return y.add(tx, "a", "b") }) },
				func() error {
					_, err := short.db.Increment(y.ctx, []byte("a"), 1)
					return errors.Join(err, short.overwrite("b1", "c"))
				},
			} {
				for range 2 {
					short.spawn(func() {
						for ; !stop; short.p.sleep(y.w.between(0, 100*time.Millisecond)) {
							y.must(write())
							added++
						}
					})
				}
			}
			runs := 0
			y.must(y.db.Update(y.ctx, func(tx *router.Txn) error {
				runs++
				y.expect(runs <= 5, "the long transaction has run %d times", runs)
				for _, err := range tx.Scan(y.ctx, nil, nil) {
					y.must(err)
				}
				y.director.sleep(4 * time.Second) // longer than a claim lasts by itself
				return y.add(tx, "a", "c1")
			}))
			stop = true
			short.join()
			y.expect(runs > 2 && y.number(y.db, "a") == added+1, "after %d runs and %d short writes, a is %d", runs, added, y.number(y.db, "a"))
		})
	}
}

// The queue takes longer than any one call may.
func TestEveryContenderFinishes(t *testing.T) {
	for _, cuts := range []string{"", "b"} {
		perform(t, 2, 3, cuts, func(y play) {
			const contenders = 100
			a, runs := y.newActor(), 0
			for i := range contenders {
				if i == contenders-1 { // one comes when the queue is at its longest
					y.director.sleep(time.Second)
				}
				a.spawn(func() {
					y.must(a.db.Update(y.ctx, func(tx *router.Txn) error {
						defer a.p.sleep(150 * time.Millisecond)
						runs++
						return y.add(tx, "a", "b")
					}))
				})
			}
			a.join()
			y.expect(y.number(y.db, "a") == contenders && runs < 5*contenders, "a is %d after %d runs", y.number(y.db, "a"), runs)
		})
	}
}

func TestWriteOfManyKeysIsNotStarvedByLocks(t *testing.T) {
	perform(t, 2, 3, "b", func(y play) {
		many, stop := []string{"b00", "b01", "b02", "b03"}, false
		for _, key := range many {
			slow := y.newActor()
			slow.p.onWrite = func(kind kv.WriteKind) {
				if kind == kv.Commit { // so that its key is nearly always locked
					slow.p.pausedUntil = y.w.now + y.w.between(100*time.Millisecond, 300*time.Millisecond)
				}
			}
			slow.spawn(func() {
				for !stop {
					y.must(slow.overwrite("a"+key[2:], key))
				}
			})
		}
		a := y.newActor()
		a.spawn(func() {
			for _, write := range []func() error{
				func() error { return a.db.DeleteRange(y.ctx, []byte("b"), nil) },
				func() error { return a.overwrite(many...) },
				func() error { return a.overwrite(append(many, "a")...) },
				func() error { return a.db.Put(y.ctx, []byte(many[0]), nil) },
			} {
				a.p.sleep(time.Second)
				y.must(write())
			}
			stop = true
		})
		a.join()
	})
}
