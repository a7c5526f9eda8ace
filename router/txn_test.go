package router_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/shardd/shardd/router"
)

func TestInsert(t *testing.T) {
	inBothLayouts(t, func(s store) {
		insert := func(tx *router.Txn, key string) error { return tx.Insert([]byte(key), []byte("new")) }
		s.put("b=old c=old")
		s.must(s.db.Delete(s.ctx, []byte("c")))

		runs := 0
		s.fails(s.db.Update(s.ctx, func(tx *router.Txn) error {
			runs++
			return errors.Join(insert(tx, "a"), insert(tx, "b"), tx.Put([]byte("b"), nil))
		}), router.ErrExists, `"b"`)
		s.holds("b=old")
		if runs != 1 {
			s.Errorf("the function ran %d times", runs)
		}

		first, second := s.begin(), s.begin()
		s.must(errors.Join(insert(first, "a"), insert(first, "c"), insert(second, "c"), insert(second, "d")))
		s.fails(insert(first, "a"), router.ErrExists, `"a"`)
		s.must(errors.Join(first.Delete([]byte("b")), insert(first, "b")))
		s.must(first.Commit(s.ctx))
		s.fails(second.Commit(s.ctx), router.ErrExists, `"c"`)
		s.holds("a=new b=new c=new")
	})
}

func TestInsertChosenByAStaleReadIsRunAgain(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=1")
		s.must(s.db.Update(s.ctx, func(tx *router.Txn) error {
			next := s.get(tx, "a")
			if next == "1" {
				s.put("a=2 b1=theirs")
			}
			return tx.Insert([]byte("b"+next), []byte("mine"))
		}))
		s.holds("a=2 b1=theirs b2=mine")
	})
}

func TestSavepoints(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("c=old")
		tx := s.begin()
		s.set(tx, "a=1")
		outer := tx.Savepoint()
		s.set(tx, "a=2 b=2")
		inner := tx.Savepoint()
		for range 2 {
			s.must(errors.Join(tx.Delete([]byte("a")), tx.Insert([]byte("c"), []byte("3"))))
			s.equal(s.scan(tx, "", ""), "b=2 c=3")
			s.must(tx.RollbackTo(inner))
			s.equal(s.scan(tx, "", ""), "a=2 b=2 c=old")
			s.equal(fmt.Sprint(tx.Buffered()), "2 4")
		}
		s.must(tx.RollbackTo(outer))
		s.fails(tx.RollbackTo(s.begin().Savepoint()), router.ErrInvalid)
		s.fails(tx.RollbackTo(router.Savepoint{}), router.ErrInvalid)
		s.set(tx, "d=4")
		s.must(tx.Commit(s.ctx))
		s.holds("a=1 c=old d=4")
	})
}

func TestTransactionPastALimitWritesNothing(t *testing.T) {
	t.Parallel()
	s := open(t, "b")
	value := make([]byte, router.MaxValueSize)
	for limit, write := range map[string]func(tx *router.Txn, i uint32) error{
		"64 MiB": func(tx *router.Txn, i uint32) error { return tx.Put(binary.BigEndian.AppendUint32(nil, i), value) },
		fmt.Sprint(router.MaxTxnKeys, " keys"): func(tx *router.Txn, i uint32) error {
			return tx.Delete(binary.BigEndian.AppendUint32(nil, i))
		},
	} {
		s.fails(s.db.Update(s.ctx, func(tx *router.Txn) (err error) {
			s.set(tx, "b=1")
			for i := uint32(0); err == nil && i <= router.MaxTxnKeys; i++ {
				err = write(tx, i)
			}
			s.fails(err, router.ErrTooLarge, limit)
			return nil // as a careless caller would
		}), router.ErrTooLarge, limit)
		s.holds("")
	}

	tx := s.begin()
	s.fails(tx.Put(nil, nil), router.ErrInvalid)
	s.fails(tx.Put(make([]byte, router.MaxKeySize+1), nil), router.ErrTooLarge, "8 KiB")
	s.fails(tx.Put([]byte("a"), append(value, 0)), router.ErrTooLarge, "4 MiB")
	for range 20 { // only the last value of a key counts
		s.must(tx.Put([]byte("a"), value))
	}
	s.set(tx, "a=1")
	before := tx.Savepoint()
	for i := 0; tx.Put(fmt.Append(nil, i), value) == nil && i < 20; {
		i++
	}
	s.must(tx.RollbackTo(before))
	s.must(tx.Commit(s.ctx))
	s.holds("a=1")
}

func TestLargeTransactionCommitsWhole(t *testing.T) {
	inBothLayouts(t, func(s store) {
		const small = 40_000
		large := bytes.Repeat([]byte("v"), router.MaxValueSize)
		s.must(s.db.Update(s.ctx, func(tx *router.Txn) error {
			for i := range small {
				s.must(tx.Put(fmt.Append(nil, "a", i), nil))
			}
			return errors.Join(tx.Put([]byte("b1"), large), tx.Put([]byte("b2"), large))
		}))
		pairs, size := 0, 0
		for pair, err := range s.db.Scan(s.ctx, nil, nil) {
			s.must(err)
			pairs, size = pairs+1, size+len(pair.Value)
		}
		if pairs != small+2 || size != 2*len(large) {
			s.Errorf("%d pairs are stored, with %d bytes of values", pairs, size)
		}
	})
}

func TestUseAfterTheEnd(t *testing.T) {
	t.Parallel()
	s, key := open(t), []byte("a")
	readsFail := func(from source) {
		_, err := getFrom(s.ctx, from, key)
		s.fails(err, router.ErrDone)
		_, err = from.GetMany(s.ctx, [][]byte{key})
		s.fails(err, router.ErrDone)
		err = nil
		for _, err = range from.Scan(s.ctx, nil, nil) {
		}
		s.fails(err, router.ErrDone)
	}

	committed, rolledBack := s.begin(), s.begin()
	ended := []*router.Txn{committed, rolledBack}
	s.set(rolledBack, "a=1")
	s.must(errors.Join(committed.Commit(s.ctx), rolledBack.Rollback()))
	s.fails(committed.Commit(s.ctx), router.ErrDone)
	s.fails(rolledBack.Commit(s.ctx), router.ErrDone)
	s.fails(s.db.Update(s.ctx, func(tx *router.Txn) error {
		ended = append(ended, tx)
		s.set(tx, "a=1")
		s.fails(tx.Commit(s.ctx), router.ErrInvalid)
		return tx.Rollback()
	}), router.ErrDone)
	s.must(s.db.View(s.ctx, func(tx *router.Txn) error {
		ended = append(ended, tx)
		return nil
	}))
	for _, tx := range ended {
		readsFail(tx)
		for _, err := range []error{tx.Put(key, nil), tx.Insert(key, nil), tx.Delete(key), tx.RollbackTo(tx.Savepoint())} {
			s.fails(err, router.ErrDone)
		}
	}
	snapshot, err := s.db.Snapshot(s.ctx)
	s.must(err)
	snapshot.Close()
	snapshot.Close()
	readsFail(snapshot)
	s.holds("")

	tx := s.begin()
	s.set(tx, "a=1")
	s.must(s.db.Close())
	s.fails(tx.Commit(s.ctx), router.ErrClosed)
	_, err = s.db.Begin(s.ctx)
	s.fails(err, router.ErrClosed)
}

func TestViewCannotWrite(t *testing.T) {
	t.Parallel()
	s, key := open(t), []byte("a")
	s.put("a=1")
	s.fails(s.db.View(s.ctx, func(tx *router.Txn) error {
		for _, err := range []error{tx.Put(key, nil), tx.Insert(key, nil), tx.Delete(key)} {
			s.fails(err, router.ErrReadOnly, `"a"`)
		}
		return nil
	}), router.ErrReadOnly)
	s.holds("a=1")
}

func TestFunctionsOwnErrorIsReturnedAndWritesNothing(t *testing.T) {
	t.Parallel()
	s := open(t)
	// The last two may come from another transaction or snapshot, and say nothing of this one.
	for _, own := range []error{errors.New("no"), router.ErrConflict, router.ErrTooOld} {
		runs := 0
		s.fails(s.db.Update(s.ctx, func(tx *router.Txn) error {
			runs++
			if runs > 1 {
				s.Fatalf("%v caused another run", own)
			}
			s.get(tx, "a")
			s.set(tx, "a=1")
			return own
		}), own)
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.fails(s.db.Update(ctx, func(tx *router.Txn) error {
		s.set(tx, "a=1")
		cancel()
		return nil
	}), context.Canceled)
	s.holds("")
}

func TestViewOutlastsWritersWithoutHoldingThem(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=0 b=0")
		runs, saw := 0, ""
		s.must(s.db.View(s.ctx, func(tx *router.Txn) error {
			runs++
			if runs > 3 {
				s.Fatal("the function ran a fourth time")
			}
			saw = s.get(tx, "a")
			s.put(fmt.Sprintf("a=%d b=%[1]d", runs))
			saw += s.get(tx, "b")
			return nil
		}))
		s.equal(saw, fmt.Sprintf("%d%[1]d", runs-1))
	})
}

func TestConcurrentUpdatesAllCount(t *testing.T) {
	inBothLayouts(t, func(s store) {
		const callers, each = 50, 4
		s.put("a=0 b=0")
		keys := [][]byte{[]byte("a"), []byte("b")}
		add := func(tx *router.Txn) error {
			values, err := tx.GetMany(s.ctx, keys)
			for i, value := range values {
				n, _ := strconv.Atoi(string(value))
				err = errors.Join(err, tx.Put(keys[i], fmt.Append(nil, n+1)))
			}
			return err
		}
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				for range each {
					if err := s.db.Update(s.ctx, add); err != nil {
						s.Error(err)
					}
				}
			})
		}
		wg.Wait()
		s.holds(fmt.Sprintf("a=%d b=%[1]d", callers*each))
	})
}

func TestIncrementsInTransactionsDoNotConflict(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("c=10")
		first, second := s.begin(), s.begin()
		for i, tx := range []*router.Txn{first, second} {
			s.equal(s.get(tx, "e"), absent)
			s.must(errors.Join(tx.Put(fmt.Appendf(nil, "a%d", i), []byte("x")), tx.Increment([]byte("c"), 2), tx.Increment([]byte("d"), -1)))
		}
		s.must(errors.Join(first.Commit(s.ctx), second.Commit(s.ctx)))
		s.holds("a0=x a1=x c=14 d=-2")
	})
}

func TestATransactionSeesItsIncrements(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=10 c=10 d=10 e=10")
		tx := s.begin()
		add := func(key string) error { return tx.Increment([]byte(key), 1) }
		s.must(errors.Join(add("a"), add("a"), add("b"), tx.Delete([]byte("c")), add("c"), add("d")))
		s.set(tx, "d=5 e=7")
		s.must(add("e"))
		s.fails(tx.Insert([]byte("b"), nil), router.ErrExists)
		const want = "a=12 b=1 c=1 d=5 e=8"
		s.equal(s.scan(tx, "", ""), want)
		s.equal(s.get(tx, "a")+" "+s.get(tx, "b"), "12 1")
		values, err := tx.GetMany(s.ctx, [][]byte{[]byte("b"), []byte("a"), []byte("e")})
		s.must(err)
		s.equal(fmt.Sprintf("%s", values), "[1 12 8]")
		s.must(tx.Commit(s.ctx))
		s.holds(want)

		tx = s.begin()
		s.must(add("a"))
		s.equal(s.get(tx, "a"), "13")
		s.put("a=20")
		s.fails(tx.Commit(s.ctx), router.ErrConflict, `"a"`)
	})
}

func TestAnIncrementThatFailsCommitsNothing(t *testing.T) {
	inBothLayouts(t, func(s store) {
		const stored = "b= c=text d=9223372036854775807"
		s.put(stored)
		for key, cause := range map[string]string{"b": "not a 64-bit", "c": "not a 64-bit", "d": "overflow"} {
			s.fails(s.db.Update(s.ctx, func(tx *router.Txn) error {
				return errors.Join(tx.Put([]byte("a"), nil), tx.Increment([]byte(key), 1))
			}), router.ErrInvalid, cause, key)
		}
		s.holds(stored)
	})
}
