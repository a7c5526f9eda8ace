package router

import (
	"container/list"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// readLeases keeps the versions of a router's open readers from being collected, by
// pinning the oldest of their ticks. A reader that makes no call for longer than the
// cluster's reader-timeout expires: it holds nothing, and its later calls fail.
type readLeases struct {
	db *DB

	mu   sync.Mutex
	open list.List
}

// readLease is the hold of one transaction or snapshot. A nil one belongs to a read of
// the present, which needs none. Calls only set flags, so that they read no clock.
type readLease struct {
	leases *readLeases
	at     kv.OracleTS

	used    atomic.Bool  // since the last renewal
	calls   atomic.Int32 // under way
	expired atomic.Pointer[error]

	// Guarded by leases.mu. The times are those of renewals, and zero before the first.
	place           *list.Element
	began, lastUsed time.Time
}

func (ls *readLeases) hold(at kv.OracleTS) *readLease {
	l := &readLease{leases: ls, at: at}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.place = ls.open.PushBack(l)
	return l
}

// release may be called more than once.
func (l *readLease) release() {
	if l != nil {
		l.leases.mu.Lock()
		defer l.leases.mu.Unlock()
		l.leases.open.Remove(l.place)
	}
}

// use notes a call of the reader's, or returns why it may make no more.
func (l *readLease) use() error {
	if l == nil {
		return nil
	}
	if err := l.expired.Load(); err != nil {
		return *err
	}
	if !l.used.Load() {
		l.used.Store(true)
	}
	return nil
}

// beginWait and endWait enclose a wait for the cluster, in which the reader is not idle.
func (l *readLease) beginWait() {
	if l != nil {
		l.calls.Add(1)
	}
}

func (l *readLease) endWait() {
	if l != nil {
		l.used.Store(true)
		l.calls.Add(-1)
	}
}

func (l *readLease) active() bool { return l.calls.Load() > 0 || l.used.Load() }

// oldest notes which readers have been used, and returns the tick to pin, if any. Most
// readers end before their second renewal, and cost no message.
func (ls *readLeases) oldest() (oldest kv.OracleTS) {
	now := ls.db.tasks.Now()
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for place := ls.open.Front(); place != nil; place = place.Next() {
		l := place.Value.(*readLease)
		if l.began.IsZero() {
			l.began, l.lastUsed = now, now
			continue
		}
		if l.active() {
			l.lastUsed = now
			l.used.Store(false)
		}
		if oldest == 0 || l.at < oldest {
			oldest = l.at
		}
	}
	return oldest
}

// pin renews the router's pin, and tells the cluster of the readers that expire.
func (ls *readLeases) pin(ctx context.Context, oldest kv.OracleTS) {
	q := api.ProtectRequest{Client: ls.db.id, Oldest: oldest}
	timeout, err := Invoke(ctx, ls.db, Target{System: true}, api.ProtectTimestamp, q)
	if err != nil || timeout == 0 {
		return
	}
	q.Expired = ls.expire(timeout)
	if q.Expired != nil {
		_, _ = Invoke(ctx, ls.db, Target{System: true}, api.ProtectTimestamp, q) // it is only for the log
	}
}

func (ls *readLeases) expire(timeout time.Duration) *api.ExpiredReaders {
	var expired api.ExpiredReaders
	now := ls.db.tasks.Now()
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for place := ls.open.Front(); place != nil; {
		l := place.Value.(*readLease)
		place = place.Next()
		if l.began.IsZero() || l.active() || now.Sub(l.lastUsed) <= timeout {
			continue
		}
		l.expired.Store(new(fmt.Errorf("%w: the transaction or snapshot made no call for longer than the reader-timeout setting, %v; start again",
			ErrTooOld, timeout)))
		ls.open.Remove(l.place)
		expired.Count++
		expired.Age = max(expired.Age, now.Sub(l.began))
	}
	if expired.Count == 0 {
		return nil
	}
	host, _ := os.Hostname() // it is only for the log
	expired.Program = fmt.Sprintf("%s[%d]@%s", filepath.Base(os.Args[0]), os.Getpid(), host)
	return &expired
}
