package router_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/shardd/shardd/router"
)

func TestLostUpdate(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=0")
		first, second := s.begin(), s.begin()
		s.equal(s.get(first, "a")+s.get(second, "a"), "00")
		s.set(first, "a=1 b=first")
		s.set(second, "a=1 c=second")
		s.must(first.Commit(s.ctx))
		s.fails(second.Commit(s.ctx), router.ErrConflict, `"a"`)
		s.holds("a=1 b=first")
	})
}

func TestWriteSkew(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=on b=on")
		first, second := s.begin(), s.begin()
		s.equal(s.get(first, "b")+s.get(second, "a"), "onon")
		s.set(first, "a=off")
		s.set(second, "b=off")
		s.must(first.Commit(s.ctx))
		s.fails(second.Commit(s.ctx), router.ErrConflict, `"a"`)
		s.holds("a=off b=on")
	})
}

func TestPhantom(t *testing.T) {
	inBothLayouts(t, func(s store) {
		first, second := s.begin(), s.begin()
		s.equal(s.scan(first, "a", "e")+s.scan(second, "a", "e", router.Reverse()), "")
		s.set(first, "b=only")
		s.set(second, "c=only")
		s.must(first.Commit(s.ctx))
		s.equal(s.scan(second, "a", "e"), "c=only")
		s.fails(second.Commit(s.ctx), router.ErrConflict, `"b"`)
		s.holds("b=only")
	})
}

func TestReadSkew(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=50 b=50")
		reader, writer, mover := s.begin(), s.begin(), s.begin()
		s.equal(s.get(reader, "a")+s.get(writer, "a"), "5050")
		s.set(mover, "a=10 b=90")
		s.must(mover.Commit(s.ctx))
		s.equal(s.get(reader, "b")+s.get(writer, "b"), "5050")
		s.equal(s.scan(reader, "", ""), "a=50 b=50")
		s.set(writer, "c=100")
		s.fails(writer.Commit(s.ctx), router.ErrConflict)
		s.holds("a=10 b=90")
	})
}

// A reader reads a. Put(a) completes, and then Put(b), which another range may give a timestamp
// below the reader's. Nobody may be left believing in the new b with the old a.
func TestLaterWriteIsNotSeenWithoutEarlier(t *testing.T) {
	story := func(s store, from source, interfere bool) string {
		a := s.get(from, "a")
		if interfere {
			s.put("a=new b=new")
		}
		return a + " " + s.get(from, "b")
	}
	inBothLayouts(t, func(s store) {
		s.put("a=old b=old")
		tx := s.begin()
		if saw := story(s, tx, true); s.multiRange {
			s.equal(saw, "old new") // or this test would show nothing
			s.fails(tx.Validate(s.ctx), router.ErrConflict, `"a"`)
			s.fails(tx.Commit(s.ctx), router.ErrConflict, `"a"`)
		} else {
			s.equal(saw, "old old")
			s.must(tx.Validate(s.ctx))
			s.equal(s.get(tx, "a"), "old")
		}

		for _, returned := range []error{nil, errors.New("the function's own error")} {
			s.put("a=old b=old")
			var saw string
			err := s.db.View(s.ctx, func(tx *router.Txn) error {
				saw = story(s, tx, saw == "")
				return returned
			})
			if !errors.Is(err, returned) || (saw != "old old" && saw != "new new") {
				s.Errorf("View saw %q and returned %v, want %v", saw, err, returned)
			}
		}

		s.put("a=old b=old")
		snapshot, err := s.db.Snapshot(s.ctx)
		s.must(err)
		defer snapshot.Close()
		s.equal(story(s, snapshot, true), "old old")
	})
}

func TestEveryKindOfWriteConflictsWithEveryKindOfRead(t *testing.T) {
	inBothLayouts(t, func(s store) {
		b := []byte("b")
		reads := []func(*router.Txn){
			func(tx *router.Txn) { s.get(tx, "b") },
			func(tx *router.Txn) { s.scan(tx, "a", "d") },
			func(tx *router.Txn) { s.scan(tx, "", "d", router.Reverse(), router.Limit(1)) },
			func(tx *router.Txn) {
				_, err := tx.GetMany(s.ctx, [][]byte{[]byte("d"), b})
				s.must(err)
			},
			func(tx *router.Txn) { // a rollback does not unread
				before := tx.Savepoint()
				s.get(tx, "b")
				s.must(tx.RollbackTo(before))
			},
			func(tx *router.Txn) { // nor do many other reads
				s.get(tx, "b")
				for i := range 80 {
					s.get(tx, fmt.Sprint("d", i%40))
				}
			},
		}
		writes := []func() error{
			func() error { return s.db.Put(s.ctx, b, []byte("1")) },
			func() error { return s.db.Delete(s.ctx, b) },
			func() error { return s.db.DeleteRange(s.ctx, b, []byte("c")) },
			func() error { _, err := s.db.Increment(s.ctx, b, 1); return err },
			func() error { _, err := s.db.CompareAndSwap(s.ctx, b, []byte("1"), nil); return err },
			func() error {
				return s.db.Update(s.ctx, func(tx *router.Txn) error { return errors.Join(tx.Delete(b), tx.Delete([]byte("e"))) })
			},
		}
		for _, read := range reads {
			for _, write := range writes {
				s.put("b=1")
				tx := s.begin()
				read(tx)
				s.must(write())
				s.set(tx, "e=1")
				s.fails(tx.Commit(s.ctx), router.ErrConflict, `"b"`)
				s.equal(s.get(s.db, "e"), absent)
			}
		}
	})
}

func TestScanConflictsOnlyAsFarAsItGot(t *testing.T) {
	inBothLayouts(t, func(s store) {
		for _, reverse := range []bool{false, true} {
			for _, stop := range []string{"limit", "break", "commit in the loop"} {
				for _, key := range []string{"a", "b", "c", "c\x00", "bz", "d", "e"} {
					s.must(s.db.DeleteRange(s.ctx, nil, nil))
					s.put("b=1 c=1 d=1")
					var opts []router.ScanOption
					if reverse {
						opts = append(opts, router.Reverse())
					}
					if stop == "limit" {
						opts = append(opts, router.Limit(2))
					}
					tx := s.begin()
					finish := func() {
						s.put(key + "=2")
						s.set(tx, "e9=1")
						if err := tx.Commit(s.ctx); key == "c" || (key > "c") == reverse {
							s.fails(err, router.ErrConflict, fmt.Sprintf("%q", key))
						} else if err != nil {
							s.Errorf("reverse %v, stopped at c by %s, and %q written: %v", reverse, stop, key, err)
						}
					}
					for pair, err := range tx.Scan(s.ctx, nil, nil, opts...) {
						s.must(err)
						if string(pair.Key) == "c" && stop != "limit" {
							if stop != "break" {
								finish()
							}
							break
						}
					}
					if stop != "commit in the loop" {
						finish()
					}
				}
			}
		}
	})
}

func TestWritesAloneNeverConflict(t *testing.T) {
	inBothLayouts(t, func(s store) {
		tx := s.begin()
		s.get(tx, "c")
		s.set(tx, "a=mine b=mine")
		s.equal(s.get(tx, "a"), "mine") // which reads nothing stored
		s.put("a=theirs b=theirs")
		s.must(tx.Commit(s.ctx))
		s.holds("a=mine b=mine")
	})
}
