package router_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/router"
)

func (s store) lock(tx *router.Txn, key string, opts ...router.LockOption) error {
	_, err := tx.GetManyForUpdate(s.ctx, [][]byte{[]byte(key)}, opts...)
	return err
}

func (s store) getLocked(tx *router.Txn, key string) string {
	s.Helper()
	value, err := tx.GetForUpdate(s.ctx, []byte(key))
	s.must(err)
	return string(value)
}

func (s store) awaitWaiters(key string, n int) {
	s.Helper()
	for {
		info, err := s.db.InspectLock(s.ctx, []byte(key))
		s.must(err)
		if len(info.Waiters) == n {
			return
		}
	}
}

func TestLockModes(t *testing.T) {
	t.Parallel()
	s := open(t)
	modes := map[string]router.LockOption{"shared": router.ForShare(), "intent": router.ForIntent(), "exclusive": router.ForUpdate()}
	for held, first := range modes {
		for wanted, second := range modes {
			holder, other := s.begin(), s.begin()
			s.must(s.lock(holder, "a", first))
			if err := s.lock(other, "a", second, router.NoWait()); held == wanted && held != "exclusive" {
				s.must(err)
			} else {
				s.fails(err, router.ErrLocked, `"a"`)
			}
			s.must(holder.Rollback())
			s.must(s.lock(other, "a", router.NoWait())) // the release came before Rollback returned
			s.must(other.Commit(s.ctx))
		}
	}
}

func TestAWaitThatTimesOutLeavesTheTransactionUsable(t *testing.T) {
	inBothLayouts(t, func(s store) {
		holder, other := s.begin(), s.begin()
		s.must(s.lock(holder, "b"))
		s.must(s.lock(other, "a"))
		s.fails(s.lock(other, "b", router.LockTimeout(time.Millisecond)), router.ErrLocked, `"b"`, "timed out")
		s.set(other, "a=1")
		s.must(other.Commit(s.ctx))

		for _, write := range []func(context.Context) error{
			func(ctx context.Context) error { return s.db.Put(ctx, []byte("b"), nil) },
			func(ctx context.Context) error { return s.db.DeleteRange(ctx, []byte("b"), []byte("c")) },
			func(ctx context.Context) error { return s.db.PutMany(ctx, []router.KeyValue{{Key: []byte("b")}}) },
		} {
			ctx, cancel := context.WithTimeout(s.ctx, 300*time.Millisecond)
			s.fails(write(ctx), context.DeadlineExceeded)
			cancel()
		}
		s.holds("a=1")
	})
}

func TestABlindCommitWaitsForALock(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("b=0")
		holder, blind := s.begin(), s.begin()
		s.equal(s.getLocked(holder, "b"), "0")
		s.set(blind, "a=blind b=blind")
		committed := make(chan error)
		go func() { committed <- blind.Commit(s.ctx) }()
		s.awaitWaiters("b", 1)
		s.set(holder, "a=1 b=1")
		s.must(holder.Commit(s.ctx))
		s.must(<-committed)
		s.holds("a=blind b=blind")
	})
}

func TestALockingReadMovesItsTransactionOnlyIfItsReadsStillHold(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=0 b=0 c=0")
		moved, stuck := s.begin(), s.begin()
		s.equal(s.get(moved, "a")+s.get(moved, "b0")+s.get(stuck, "b0")+s.get(stuck, "c"), "0"+absent+absent+"0")
		s.put("b=1 c=1")
		s.equal(s.getLocked(moved, "b")+s.get(moved, "c"), "11")
		s.must(moved.Commit(s.ctx))
		s.fails(s.lock(stuck, "b"), router.ErrConflict, `"c"`)
		s.fails(stuck.Commit(s.ctx), router.ErrConflict)
	})
}

func TestLockingScans(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=0 b=0 d=0 e=0")
		tx, other := s.begin(), s.begin()
		s.equal(s.get(tx, "z"), absent)
		s.put("c=1")
		s.set(tx, "a1=own")
		s.must(tx.Delete([]byte("b")))
		s.equal(s.scan(tx, "a", "z", router.ForUpdate(), router.Limit(3)), "a=0 a1=own c=1")
		s.equal(s.scan(other, "", "", router.SkipLocked(), router.Reverse()), "e=0 d=0 b=0")
		s.must(other.Rollback())
		s.put("a2=phantom")
		s.fails(tx.Commit(s.ctx), router.ErrConflict, `"a2"`)

		tx = s.begin()
		s.equal(s.scan(tx, "a", "b", router.AllowPhantoms()), "a=0 a2=phantom")
		s.put("a3=phantom")
		s.set(tx, "a=1")
		s.must(tx.Commit(s.ctx))

		for _, err := range s.db.Scan(s.ctx, nil, nil, router.ForUpdate()) {
			s.fails(err, router.ErrInvalid)
		}
		s.fails(s.db.View(s.ctx, func(tx *router.Txn) error { return s.lock(tx, "a") }), router.ErrReadOnly)
	})
}

// Jobs are under d, and an index of them under a.
func TestWorkersTakeEachJobOnce(t *testing.T) {
	inBothLayouts(t, func(s store) {
		const jobs = 40
		for _, wait := range []router.LockOption{router.SkipLocked(), router.ForUpdate()} {
			for i := range jobs {
				s.put(fmt.Sprintf("a%02d=d%02[1]d d%02[1]d=new", i))
			}
			s.put("e=0")
			var workers sync.WaitGroup
			for range 4 {
				workers.Go(func() {
					for s.takeJob(wait) {
					}
				})
			}
			workers.Wait()
			s.equal(s.scan(s.db, "a", "b")+s.get(s.db, "e"), fmt.Sprint(jobs))
			s.equal(fmt.Sprint(strings.Count(s.scan(s.db, "d", "e"), "done")), fmt.Sprint(jobs))
		}
	})
}

func (s store) takeJob(wait router.LockOption) (found bool) {
	tx, err := s.db.Begin(s.ctx)
	s.must(err)
	job := router.LockVia(func(entry router.KeyValue) []byte { return entry.Value })
	for entry, err := range tx.Scan(s.ctx, []byte("a"), []byte("b"), wait, job, router.Limit(1)) {
		s.must(err)
		s.must(tx.Delete(entry.Key))
		s.must(tx.Put(entry.Value, []byte("done")))
		s.must(tx.Increment([]byte("e"), 1))
		found = true
	}
	s.must(tx.Commit(s.ctx))
	return found
}

func TestSnapshotReadsNeverConflict(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=0 b=0 c=0")
		tx, err := s.db.BeginWith(s.ctx, router.TxnOptions{SnapshotReads: true})
		s.must(err)
		s.equal(s.get(tx, "a"), "0")
		s.put("a=1 b=1 c=1")
		s.equal(s.getLocked(tx, "b"), "1")
		s.set(tx, "b=2")
		s.equal(s.scan(tx, "", ""), "a=0 b=2 c=0")
		tx.RenewSnapshot()
		s.equal(s.scan(tx, "", ""), "a=1 b=2 c=1")
		s.put("a=3")
		s.must(tx.Commit(s.ctx))
		s.holds("a=3 b=2 c=1")
	})
}

func TestALockerLendsItsLocksAndKeepsThem(t *testing.T) {
	inBothLayouts(t, func(s store) {
		locker, rival := s.db.NewLocker("migration"), s.db.NewLocker("rival")
		s.must(locker.Lock(s.ctx, []byte("a")))
		s.must(s.db.UpdateWith(s.ctx, router.TxnOptions{Locker: locker}, func(tx *router.Txn) error {
			s.set(tx, "a=1")
			return s.lock(tx, "b")
		}))
		s.fails(rival.Lock(s.ctx, []byte("a"), router.NoWait()), router.ErrLocked)
		report, err := s.db.Locks(s.ctx)
		s.must(err)
		s.equal(fmt.Sprintf("%d %s %s", report.Locked, report.Locks[0].Key, report.Locks[0].Holders[0].Label), "1 a migration")
		locker.Close()
		s.must(rival.Lock(s.ctx, []byte("a"), router.NoWait()))
		s.must(rival.Unlock(s.ctx, []byte("a")))
		s.must(rival.Err())
	})
}
