package router_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shardd/shardd/router"
)

// hasTTL checks that keys have about so long left. Zero is for keys that do not expire.
func (s store) hasTTL(want time.Duration, keys ...string) {
	s.Helper()
	for _, key := range keys {
		left, err := s.db.TTL(s.ctx, []byte(key))
		s.must(err)
		if left > want || left < want*9/10 {
			s.Errorf("key %s has %v left, want %v", key, left, want)
		}
	}
}

func (s store) awaitContents(pairs string) {
	s.Helper()
	for limit := time.Now().Add(time.Minute); s.scan(s.db, "", "") != pairs && time.Now().Before(limit); {
		time.Sleep(10 * time.Millisecond)
	}
	s.holds(pairs)
}

func TestEveryWriteTakesATTL(t *testing.T) {
	inBothLayouts(t, func(s store) {
		one := []byte("1")
		writeAll := func(old []byte, opts ...router.WriteOption) []error {
			_, swapErr := s.db.CompareAndSwap(s.ctx, []byte("a2"), old, one, opts...)
			_, incrementErr := s.db.Increment(s.ctx, []byte("a3"), 1, opts...)
			return []error{
				swapErr, incrementErr,
				s.db.Put(s.ctx, []byte("a1"), one, opts...),
				s.db.PutMany(s.ctx, []router.KeyValue{{Key: []byte("a4")}}, opts...),
				s.db.Update(s.ctx, func(tx *router.Txn) error {
					return errors.Join(tx.Put([]byte("b"), one, router.TTL(time.Minute)), tx.Delete([]byte("d")),
						tx.Put([]byte("b"), one, opts...), tx.Increment([]byte("c"), 1, opts...), tx.Insert([]byte("d"), one, opts...))
				}),
			}
		}
		for _, bad := range []time.Duration{0, -time.Second, router.MaxTTL + 1} {
			for _, err := range append(writeAll(nil, router.TTL(bad)), s.db.Renew(s.ctx, one, bad)) {
				s.fails(err, router.ErrInvalid, "TTL")
			}
			_, err := s.db.Lease(s.ctx, one, bad)
			s.fails(err, router.ErrInvalid, "TTL")
		}
		s.holds("")

		keys := []string{"a1", "a2", "a3", "a4", "b", "c", "d"}
		s.must(errors.Join(writeAll(nil, router.TTL(router.MaxTTL))...))
		s.hasTTL(router.MaxTTL, keys...)
		s.must(errors.Join(writeAll(one)...))
		s.hasTTL(0, keys...)
		s.put("e=kept")
		s.must(errors.Join(writeAll(one, router.TTL(time.Nanosecond))...))
		s.awaitContents("e=kept")
		_, err := s.db.TTL(s.ctx, []byte("b"))
		s.fails(err, router.ErrNotFound)
	})
}

func TestAnExpiryIsADeleteAndARenewalIsNoWrite(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.must(s.db.Put(s.ctx, []byte("a"), []byte("1"), router.TTL(time.Minute)))
		readAndWrite := func() *router.Txn {
			tx := s.begin()
			s.equal(s.get(tx, "a"), "1")
			s.set(tx, "b=2")
			return tx
		}
		tx := readAndWrite()
		s.must(s.db.Renew(s.ctx, []byte("a"), time.Hour))
		s.must(tx.Commit(s.ctx))
		s.hasTTL(time.Hour, "a")
		s.fails(s.db.Renew(s.ctx, []byte("b"), time.Hour), router.ErrInvalid, "has no TTL")

		tx = readAndWrite()
		snapshot, err := s.db.Snapshot(s.ctx)
		s.must(err)
		defer snapshot.Close()
		s.must(s.db.Renew(s.ctx, []byte("a"), time.Millisecond))
		s.awaitContents("b=2")
		s.equal(s.get(snapshot, "a"), "1")
		s.fails(tx.Commit(s.ctx), router.ErrConflict)
		s.fails(s.db.Renew(s.ctx, []byte("a"), time.Hour), router.ErrNotFound)
	})
}

func TestAGuardHoldsInATransactionThatReadsASnapshot(t *testing.T) {
	inBothLayouts(t, func(s store) {
		lease, err := s.db.Lease(s.ctx, []byte("a"), time.Hour)
		s.must(err)
		tx, err := s.db.BeginWith(s.ctx, router.TxnOptions{SnapshotReads: true})
		s.must(err)
		s.must(lease.Guard(s.ctx, tx))
		s.set(tx, "b=stale")
		s.must(s.db.Renew(s.ctx, []byte("a"), time.Millisecond))
		s.awaitContents("")
		s.fails(tx.Commit(s.ctx), router.ErrConflict)
	})
}

// lateContext has a deadline whose timer has yet to fire.
type lateContext struct {
	context.Context
	deadline time.Time
}

func (c lateContext) Deadline() (time.Time, bool) { return c.deadline, true }

func TestALeaseIsReportedHeldEvenIfTheTimerOfTheContextIsLate(t *testing.T) {
	inBothLayouts(t, func(s store) {
		key := []byte("a")
		_, err := s.db.Lease(s.ctx, key, time.Hour)
		s.must(err)
		_, err = s.db.Lease(lateContext{s.ctx, time.Now().Add(time.Second)}, key, time.Hour)
		s.fails(err, router.ErrLeaseHeld)
		s.fails(err, context.DeadlineExceeded)
	})
}

func TestALeaseExcludesOthersAndGuardsCommits(t *testing.T) {
	inBothLayouts(t, func(s store) {
		key := []byte("a")
		first, err := s.db.Lease(s.ctx, key, time.Hour)
		s.must(err)
		guarded := func(l *router.Lease, pairs string) error {
			return s.db.Update(s.ctx, func(tx *router.Txn) error {
				before := tx.Savepoint()
				_ = l.Guard(s.ctx, tx) // it must hold even so
				s.must(tx.RollbackTo(before))
				s.set(tx, pairs)
				return nil
			})
		}
		s.must(guarded(first, "b=first"))
		impatient, cancel := context.WithTimeout(s.ctx, time.Second)
		defer cancel()
		_, err = s.db.Lease(impatient, key, time.Hour)
		s.fails(err, router.ErrLeaseHeld, s.get(s.db, "a"))
		s.must(first.Err())

		s.must(first.Release(s.ctx))
		<-first.Done()
		s.fails(first.Err(), router.ErrLeaseLost, "released")
		second, err := s.db.Lease(s.ctx, key, time.Hour)
		s.must(err)
		if second.Token() <= first.Token() {
			s.Errorf("token %d follows %d", second.Token(), first.Token())
		}
		s.must(first.Release(s.ctx))
		s.fails(guarded(first, "b=stale"), router.ErrLeaseLost)
		s.must(guarded(second, "c=second"))
		s.equal(s.scan(s.db, "b", ""), "b=first c=second")

		s.must(s.db.Close())
		<-second.Done()
		s.fails(second.Err(), router.ErrClosed)
	})
}
