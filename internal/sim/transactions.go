package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// source is a transaction or a snapshot.
type source interface {
	Get(context.Context, []byte) ([]byte, error)
	GetMany(context.Context, [][]byte) ([][]byte, error)
	Scan(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error]
}

// pauseBetweenReads lets the data change under a reader. Once in a while the pause is long.
func (c *caller) pauseBetweenReads() {
	if c.onReaderPause != nil {
		c.onReaderPause(c.p)
	}
	if c.w.chance(0.3) {
		c.p.sleep(c.w.between(0, pick(c.w, 5*time.Millisecond, 50*time.Millisecond, 50*time.Millisecond)))
	} else if c.w.chance(0.01) {
		c.p.sleep(c.w.between(0, 3*time.Second))
	}
}

// readSome adds n reads to op.
func (c *caller) readSome(ctx context.Context, from source, op *operation, n int) (err error) {
	for ; n > 0; n-- {
		var reads []access
		switch c.w.IntN(4) {
		case 0:
			reads, err = c.scanWith(ctx, from.Scan)
		case 1:
			reads, err = c.getManyWith(ctx, from.GetMany)
		default:
			key := c.w.IntN(len(keys))
			var value []byte
			if value, err = from.Get(ctx, []byte(keys[key])); errors.Is(err, router.ErrNotFound) {
				err = nil
			}
			reads = []access{{kind: saw, key: key, value: string(value)}}
		}
		if err != nil {
			return err
		}
		op.accesses = append(op.accesses, reads...)
		c.pauseBetweenReads()
	}
	return nil
}

// snapshot reads from a snapshot. In the history the operation ends when Snapshot returns,
// since its later reads must show that moment.
func (c *caller) snapshot(ctx context.Context) error {
	op := c.begin()
	s, err := c.db.Snapshot(ctx)
	if err != nil {
		return c.end(op, err)
	}
	defer s.Close()
	taken := c.w.now
	c.pauseBetweenReads()
	err = c.end(op, c.readSome(ctx, s, op, 1+c.w.IntN(4)))
	op.ended = taken
	return err
}

var errChangedMind = errors.New("the function has changed its mind")

// attempt is the latest run of a transaction's function.
type attempt struct {
	began time.Duration // when the first attempt began
	op    *operation
	// reads is how many accesses came before the first write.
	reads      int
	inserted   int // the key that it gave to Insert, if any
	lockChance float64
}

// beginAttempt records that any earlier attempt has failed, and returns the operation of the next.
func (c *caller) beginAttempt(a *attempt) *operation {
	if a.op != nil {
		_ = c.end(a.op, router.ErrConflict)
	}
	a.op = c.begin()
	a.op.began = a.began
	return a.op
}

// transact is the function of a transaction: some random reads, so many writes, and perhaps another read.
func (c *caller) transact(ctx context.Context, tx *router.Txn, a *attempt, writes int) error {
	op := c.beginAttempt(a)
	if err := c.readMixed(ctx, tx, op, c.w.IntN(4), a.lockChance); err != nil {
		return err
	}
	a.reads = len(op.accesses)
	if c.w.chance(0.05) {
		return errChangedMind
	}
	for i, key := range c.w.Perm(len(keys))[:writes] {
		k, value := []byte(keys[key]), c.uniqueValue()
		written := access{kind: wrote, key: key, value: value}
		var err error
		switch {
		case i > 0 && c.w.chance(0.3):
			written = access{kind: added, key: key, delta: c.unique()}
			err = tx.Increment(k, written.delta)
		case i == 0 && c.w.chance(0.15):
			a.inserted = key
			op.accesses = append(op.accesses, access{kind: saw, key: key})
			err = tx.Insert(k, []byte(value))
		case i == 0 || c.w.chance(0.7): // the write tracker knows a transaction by a value
			err = tx.Put(k, []byte(value), c.writes.expiries.someTTL(value)...)
		default:
			written.value = ""
			err = tx.Delete(k)
		}
		if i == 0 {
			c.writes.open[writeIdentity{p: c.p, kind: kv.OnePhaseCommit, value: value}] = []*operation{op}
		}
		op.accesses = append(op.accesses, written)
		if c.w.chance(0.1) {
			before := tx.Savepoint()
			err = errors.Join(err, tx.Put([]byte(pick(c.w, keys[:]...)), []byte("undone")), tx.RollbackTo(before))
		}
		if err != nil {
			return err
		}
	}
	return c.readMixed(ctx, tx, op, c.w.IntN(2), a.lockChance)
}

// recordAttempt records how the last attempt ended.
func (c *caller) recordAttempt(a *attempt, err error) error {
	switch {
	case a.op == nil:
		return err
	case errors.Is(err, router.ErrExists):
		a.op.accesses = append(slices.Clone(a.op.accesses[:a.reads]), access{kind: sawNot, key: a.inserted})
		c.w.reached["insert refused"]++
		err = nil
	case errors.Is(err, errChangedMind):
		err = nil
	}
	return c.end(a.op, err)
}

// bounded keeps a transaction from being retried for the rest of the run.
func (c *caller) bounded(ctx context.Context, run func(context.Context, func(*router.Txn) error) error, writes int) error {
	ctx, cancel := c.p.WithTimeout(ctx, pick(c.w, time.Second, 10*time.Second))
	defer cancel()
	a := attempt{began: c.w.now}
	if writes > 0 { // View takes no locks
		a.lockChance = c.lockChance
	}
	err := run(ctx, func(tx *router.Txn) error { return c.transact(ctx, tx, &a, writes) })
	return c.recordAttempt(&a, err)
}

func (c *caller) update(ctx context.Context) error {
	update := func(ctx context.Context, f func(*router.Txn) error) error {
		return c.db.UpdateWith(ctx, router.TxnOptions{Ordered: c.ordered}, f)
	}
	return c.bounded(ctx, update, 1+c.w.IntN(3))
}

// readModifyWrite overwrites a few keys and reads no other, so it can commit async.
func (c *caller) readModifyWrite(ctx context.Context) error {
	ctx, cancel := c.p.WithTimeout(ctx, pick(c.w, time.Second, 10*time.Second))
	defer cancel()
	a := attempt{began: c.w.now}
	written := c.w.Perm(len(keys))[:2+c.w.IntN(2)]
	err := c.db.UpdateWith(ctx, router.TxnOptions{Ordered: c.ordered}, func(tx *router.Txn) error {
		op := c.beginAttempt(&a)
		for _, key := range written {
			if c.w.chance(0.7) {
				old, err := tx.GetMany(ctx, [][]byte{[]byte(keys[key])})
				if err != nil {
					return err
				}
				op.accesses = append(op.accesses, access{kind: saw, key: key, value: string(old[0])})
			}
			value := c.uniqueValue()
			op.accesses = append(op.accesses, access{kind: wrote, key: key, value: value})
			c.writes.open[writeIdentity{p: c.p, kind: kv.OnePhaseCommit, value: value}] = []*operation{op}
			if err := tx.Put([]byte(keys[key]), []byte(value)); err != nil {
				return err
			}
		}
		return nil
	})
	return c.recordAttempt(&a, err)
}

func (c *caller) view(ctx context.Context) error { return c.bounded(ctx, c.db.View, 0) }

func (c *caller) explicitTxn(ctx context.Context) error {
	tx, err := c.db.BeginWith(ctx, router.TxnOptions{Ordered: c.ordered})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	a := attempt{began: c.w.now, lockChance: c.lockChance}
	if err = c.transact(ctx, tx, &a, c.w.IntN(3)); err == nil || errors.Is(err, errChangedMind) {
		err = tx.Commit(ctx)
	}
	return c.recordAttempt(&a, err)
}

// locking returns a source with a random mode of locking and of waiting.
func (c *caller) locking(tx *router.Txn) source {
	mode := pick(c.w, router.ForUpdate(), router.ForUpdate(), router.ForShare(), router.ForIntent())
	wait := pick(c.w, mode, mode, router.NoWait(), router.LockTimeout(300*time.Millisecond))
	c.w.reached["locking read"]++
	return lockingSource{tx, []router.LockOption{mode, wait}}
}

// readMixed is readSome for a transaction whose reads may each take locks.
func (c *caller) readMixed(ctx context.Context, tx *router.Txn, op *operation, n int, lockChance float64) error {
	for range n {
		var from source = tx
		if c.w.chance(lockChance) {
			from = c.locking(tx)
		}
		if err := c.readSome(ctx, from, op, 1); err != nil {
			return err
		}
	}
	return nil
}

// snapshotTxn is a transaction with SnapshotReads, and two operations in the history. Its plain
// reads take effect during the first of them, whatever becomes of the transaction. Its locking
// reads and its write take effect together, at its commit.
func (c *caller) snapshotTxn(ctx context.Context) error {
	tx, err := c.db.BeginWith(ctx, router.TxnOptions{SnapshotReads: true, Ordered: c.ordered})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	plain := c.begin()
	if err := c.readSome(ctx, tx, plain, 1); err != nil {
		return c.end(plain, err)
	}
	taken := c.w.now
	locked := c.begin()
	err = c.readSome(ctx, c.locking(tx), locked, c.w.IntN(3))
	if err == nil {
		err = c.readSome(ctx, tx, plain, 1+c.w.IntN(3))
	}
	_ = c.end(plain, nil) // a read that failed has added nothing to it
	plain.ended = taken
	if err != nil {
		return c.end(locked, err)
	}
	key, value := c.w.IntN(len(keys)), c.uniqueValue()
	locked.accesses = append(locked.accesses, access{kind: wrote, key: key, value: value})
	c.writes.open[writeIdentity{p: c.p, kind: kv.OnePhaseCommit, value: value}] = []*operation{locked}
	err = tx.Put([]byte(keys[key]), []byte(value))
	if err == nil {
		err = tx.Commit(ctx)
	}
	return c.end(locked, err)
}
