package client

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
)

// keepaliveInterval is well within the time after which nodes give a client up for dead.
const keepaliveInterval = 400 * time.Millisecond

// Keepalives renews whatever nodes would otherwise let lapse, such as claims and commits
// under way. One task runs a round every keepaliveInterval. A keepalive is first sent in
// its second round, so most are stopped before they cost a message.
type Keepalives struct {
	scope Scope

	mu         sync.Mutex
	open       list.List // of *Keepalive
	everyRound []func()
}

// Keepalive is one thing that is being kept alive.
type Keepalive struct {
	set  *Keepalives
	send func(context.Context)

	// These are guarded by set.mu.
	element  *list.Element
	sawRound bool
}

func startKeepalives(tasks *sched.Group) *Keepalives {
	ks := &Keepalives{scope: Scope{Tasks: tasks}}
	tasks.Go(func() {
		for sched.Sleep(tasks.Context(), tasks, keepaliveInterval) {
			ks.round()
		}
	})
	return ks
}

// Start has send called on a new task in each round, until the keepalive is stopped.
func (ks *Keepalives) Start(send func(context.Context)) *Keepalive {
	k := &Keepalive{set: ks, send: send}
	ks.mu.Lock()
	defer ks.mu.Unlock()
	k.element = ks.open.PushBack(k)
	return k
}

// Stop ends the keepalive. A send that has begun may still be running.
func (k *Keepalive) Stop() {
	k.set.mu.Lock()
	defer k.set.mu.Unlock()
	k.set.open.Remove(k.element)
}

// EveryRound has the timer's task call f in each round, for as long as the client lives.
// F must not block, or start or stop a keepalive.
func (ks *Keepalives) EveryRound(f func()) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	ks.everyRound = append(ks.everyRound, f)
}

func (ks *Keepalives) round() {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	for _, f := range ks.everyRound {
		f()
	}
	for element := ks.open.Front(); element != nil; element = element.Next() {
		k := element.Value.(*Keepalive)
		if k.sawRound {
			ks.scope.Background(BriefTimeout, k.send)
		}
		k.sawRound = true
	}
}
