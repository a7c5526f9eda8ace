package router

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// Errors of leases.
var (
	// ErrLeaseHeld means that another held the lease for as long as the caller would wait.
	ErrLeaseHeld = errors.New("the lease is held")
	// ErrLeaseLost means that a lease has expired, or may have, or that its key was written by another.
	ErrLeaseLost = errors.New("the lease is lost")
)

// renewalsPerTTL is how often a lease is renewed within its time to live.
const renewalsPerTTL = 3

// Lease is the exclusive hold of a key, which expires unless its DB keeps renewing it. The
// key's value names the holder. A Lease is safe for concurrent use.
//
// A process can be paused for any time just after it has found its lease valid. So what must
// not happen without the lease needs Guard or, outside this cluster, Token.
type Lease struct {
	db  *DB
	key []byte
	// holder is the key's value, which no other lease has had.
	holder []byte
	ttl    time.Duration
	token  uint64
	// swapSent is set once it has tried to take the key.
	swapSent bool

	stopRenewing context.CancelCauseFunc
	done         chan struct{}
	// ended is why done is closed.
	ended error
	end   sync.Once
}

func acquireLease(ctx context.Context, db *DB, key []byte, d time.Duration) (*Lease, error) {
	if _, err := kv.ExpireAfter(d); err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // it is only for people
	id := db.client.NewRequestID()
	l := &Lease{db: db, key: bytes.Clone(key), ttl: d, holder: fmt.Appendf(nil, "%s/%016x.%d", host, id.Client, id.Seq), done: make(chan struct{})}
	var other []byte
	for tries := 0; ; tries++ {
		holder, err := l.tryAcquire(ctx)
		if err != nil && l.swapSent { // the key may be held, and nobody would renew or release it
			db.client.Cleanup.Start(ctx, func(ctx context.Context) { _ = l.deleteKey(ctx) })
		}
		ended := db.client.Expired(ctx)
		switch {
		case err == nil && bytes.Equal(holder, l.holder):
			return l, nil
		case err == nil && holder != nil:
			other = holder
		case other != nil && ended != nil:
			return nil, fmt.Errorf("%w: key %s has the value %s: %w", ErrLeaseHeld, kv.Quote(key), kv.Quote(other), ended)
		case err != nil:
			return nil, err
		}
		sched.Sleep(ctx, db.client.Tasks, db.client.Backoff(tries))
	}
}

// tryAcquire returns the key's holder, or nil if it has just changed. If that is l, it is being renewed.
func (l *Lease) tryAcquire(ctx context.Context) (holder []byte, err error) {
	holder, err = l.db.Get(ctx, l.key)
	if errors.Is(err, ErrNotFound) {
		var swapped bool
		l.swapSent = true
		swapped, err = l.db.CompareAndSwap(ctx, l.key, nil, l.holder, TTL(l.ttl))
		if swapped {
			holder = l.holder
		}
	}
	if err != nil || !bytes.Equal(holder, l.holder) {
		return holder, err
	}
	// The renewal shows that the token was issued while the key was held, and so after the
	// token of every earlier holder.
	c := l.db.client
	token, err := c.Oracle.Next(ctx)
	if err != nil {
		return nil, err
	}
	renewed := c.Tasks.Now()
	if held, err := l.renew(ctx); !held {
		return nil, err
	}
	l.token = uint64(token)
	ctx, l.stopRenewing = c.Tasks.WithCancel(c.Tasks.Context())
	c.Tasks.Go(func() { l.finish(l.keepRenewing(ctx, renewed)) })
	return l.holder, nil
}

func (l *Lease) renew(ctx context.Context) (held bool, err error) {
	response, err := write(ctx, l.db.client, kv.Write{Kind: kv.Renew, Key: l.key, Old: l.holder}, TTL(l.ttl))
	return err == nil && response.Code == api.OK, err
}

// keepRenewing returns why the lease has ended. It counts from when a renewal was sent, which
// is before any leader has counted from.
func (l *Lease) keepRenewing(ctx context.Context, renewed time.Time) error {
	tasks := l.db.client.Tasks
	for sched.Sleep(ctx, tasks, l.ttl/renewalsPerTTL-tasks.Now().Sub(renewed)) {
		sent := tasks.Now()
		bounded, cancel := tasks.WithTimeout(ctx, l.ttl-sent.Sub(renewed))
		held, err := l.renew(bounded)
		cancel()
		switch {
		case held:
			renewed = sent
		case ctx.Err() != nil:
		case err == nil:
			return l.errGone()
		case tasks.Now().Sub(renewed) >= l.ttl:
			return fmt.Errorf("%w: key %s could not be renewed within %v: %s", ErrLeaseLost, kv.Quote(l.key), l.ttl, err.Error())
		default:
			sched.Sleep(ctx, tasks, min(l.ttl/10, l.ttl-tasks.Now().Sub(renewed)))
		}
	}
	return fmt.Errorf("%w: %w", ErrLeaseLost, ErrClosed) // if it has been released, that came first
}

func (l *Lease) errGone() error {
	return fmt.Errorf("%w: key %s has expired, or was deleted or written by another", ErrLeaseLost, kv.Quote(l.key))
}

// finish stops the renewals, and closes done. Only the first reason counts.
func (l *Lease) finish(reason error) {
	l.end.Do(func() {
		l.ended = reason
		close(l.done)
		l.stopRenewing(nil)
	})
}

// Token returns a number that is above those of all earlier holders of the key in this cluster.
// Another system can use it to refuse a holder that has been replaced.
func (l *Lease) Token() uint64 { return l.token }

// Done is closed once the lease is released or lost, or has gone unrenewed for its time to
// live. While clocks run true, that is no later than the key expires.
func (l *Lease) Done() <-chan struct{} { return l.done }

// Err returns nil until Done is closed, and then an ErrLeaseLost that says why.
func (l *Lease) Err() error {
	select {
	case <-l.done:
		return l.ended
	default:
		return nil
	}
}

// Guard makes a transaction depend on the lease: it returns ErrLeaseLost if the lease is gone,
// and otherwise tx cannot commit after it is. No clock is trusted for that.
func (l *Lease) Guard(ctx context.Context, tx *Txn) error {
	var (
		holder []byte
		err    error
	)
	if tx.locks.SnapshotReads { // then only locking reads are validated
		holder, err = tx.GetForUpdate(ctx, l.key, ForShare())
	} else {
		holder, err = tx.Get(ctx, l.key)
	}
	if errors.Is(err, ErrNotFound) || (err == nil && !bytes.Equal(holder, l.holder)) {
		err = l.errGone()
	}
	tx.unguarded = cmp.Or(tx.unguarded, err) // so that it cannot commit even if the error is ignored
	return err
}

// Release ends the lease, and deletes its key unless that has passed to another. It may be
// called more than once. If it fails, the key still expires.
func (l *Lease) Release(ctx context.Context) error {
	l.finish(fmt.Errorf("%w: key %s has been released", ErrLeaseLost, kv.Quote(l.key)))
	return l.deleteKey(ctx)
}

// deleteKey deletes the key if the lease holds it.
func (l *Lease) deleteKey(ctx context.Context) error {
	err := l.db.Update(ctx, func(tx *Txn) error {
		if err := l.Guard(ctx, tx); err != nil {
			return err
		}
		return tx.Delete(l.key)
	})
	if errors.Is(err, ErrLeaseLost) {
		return nil
	}
	return err
}
