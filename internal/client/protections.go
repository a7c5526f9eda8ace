package client

import (
	"container/list"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// Protections keeps the versions that a client's open transactions and snapshots read from
// being garbage collected. In each keepalive round it sends the oldest of their read
// timestamps to the system range, as the client's protected timestamp.
//
// A reader that makes no call for longer than the cluster's reader-timeout expires: it
// protects nothing, and its later calls fail.
type Protections struct {
	scope   Scope
	client  kv.ClientID
	protect protectFunc

	mu   sync.Mutex
	open list.List // of *Protection
}

// protectFunc calls api.ProtectTimestamp.
type protectFunc func(context.Context, api.ProtectRequest) (readerTimeout time.Duration, err error)

// Protection covers one transaction or snapshot. A nil one belongs to a read of the
// present, which needs none. The reader's calls only set flags, so that they read no clock.
type Protection struct {
	set    *Protections
	readTS kv.OracleTS

	used    atomic.Bool  // set if the reader has been used since the last round
	calls   atomic.Int32 // how many of its calls are waiting for the cluster
	expired atomic.Pointer[error]

	// These are guarded by set.mu. The times are those of rounds, and zero before the first.
	element         *list.Element
	began, lastUsed time.Time
}

func newProtections(tasks *sched.Group, client kv.ClientID, protect protectFunc) *Protections {
	return &Protections{scope: Scope{Tasks: tasks}, client: client, protect: protect}
}

// Protect keeps the versions that are visible at readTS, until the protection is released.
func (ps *Protections) Protect(readTS kv.OracleTS) *Protection {
	p := &Protection{set: ps, readTS: readTS}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.element = ps.open.PushBack(p)
	return p
}

// Release ends the protection. It may be called more than once.
func (p *Protection) Release() {
	if p != nil {
		p.set.mu.Lock()
		defer p.set.mu.Unlock()
		p.set.open.Remove(p.element)
	}
}

// Use notes that the reader is not idle, or returns why it has expired.
func (p *Protection) Use() error {
	if p == nil {
		return nil
	}
	if err := p.expired.Load(); err != nil {
		return *err
	}
	if !p.used.Load() {
		p.used.Store(true)
	}
	return nil
}

// BeginCall starts a wait for the cluster, during which the reader does not count as idle.
func (p *Protection) BeginCall() {
	if p != nil {
		p.calls.Add(1)
	}
}

// EndCall ends what BeginCall started.
func (p *Protection) EndCall() {
	if p != nil {
		p.used.Store(true)
		p.calls.Add(-1)
	}
}

func (p *Protection) active() bool { return p.calls.Load() > 0 || p.used.Load() }

// startRenewal runs in each keepalive round, and does not block.
func (ps *Protections) startRenewal() {
	if q := ps.beginRound(); q.Oldest != 0 {
		ps.scope.Background(BriefTimeout, func(ctx context.Context) { ps.renew(ctx, q) })
	}
}

// beginRound notes which readers have been used, and describes the oldest, if there is
// one. A reader counts only from its second round, so most end before they cost a message.
func (ps *Protections) beginRound() api.ProtectRequest {
	q := api.ProtectRequest{Client: ps.client}
	now := ps.scope.Tasks.Now()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for element := ps.open.Front(); element != nil; element = element.Next() {
		p := element.Value.(*Protection)
		if p.began.IsZero() {
			p.began, p.lastUsed = now, now
			continue
		}
		if p.active() {
			p.lastUsed = now
			p.used.Store(false)
		}
		if q.Oldest == 0 || p.readTS < q.Oldest {
			q.Oldest, q.Age, q.Idle = p.readTS, now.Sub(p.began), now.Sub(p.lastUsed)
		}
	}
	return q
}

// renew sends the protected timestamp, expires idle readers, and tells the cluster of them.
func (ps *Protections) renew(ctx context.Context, q api.ProtectRequest) {
	timeout, err := ps.protect(ctx, q)
	if err != nil || timeout == 0 {
		return
	}
	q.Expired = ps.expireIdle(timeout)
	if q.Expired != nil {
		_, _ = ps.protect(ctx, q) // it is only for the log
	}
}

// expireIdle ends the protections that have been idle for longer than timeout. It returns
// nil if there are none.
func (ps *Protections) expireIdle(timeout time.Duration) *api.ExpiredReaders {
	var expired api.ExpiredReaders
	now := ps.scope.Tasks.Now()
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for element := ps.open.Front(); element != nil; {
		p := element.Value.(*Protection)
		element = element.Next()
		if p.began.IsZero() || p.active() || now.Sub(p.lastUsed) <= timeout {
			continue
		}
		err := fmt.Errorf("%w: the transaction or snapshot made no call for longer than the reader-timeout setting, %v; start again",
			kv.ErrTooOld, timeout)
		p.expired.Store(&err)
		ps.open.Remove(p.element)
		expired.Count++
		expired.Age = max(expired.Age, now.Sub(p.began))
	}
	if expired.Count == 0 {
		return nil
	}
	expired.Program = rpc.Program()
	return &expired
}
