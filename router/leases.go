package router

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
	"github.com/shardd/shardd/rpc"
)

// renewEvery is well within the time after which nodes give a router up for dead.
const renewEvery = 400 * time.Millisecond

// leases keeps alive whatever nodes would otherwise let lapse: readers' versions,
// claims, and commits. Most end before their first renewal, and cost no message.
type leases struct {
	db *DB

	mu   sync.Mutex
	open list.List
}

type lease struct {
	leases *leases
	// A lease is of a reader at a tick, or else has its own way to renew.
	reading kv.Tick
	renew   func(context.Context)

	place *list.Element
	ripe  bool
}

func startLeases(db *DB) *leases {
	ls := &leases{db: db}
	db.tasks.Go(func() {
		for sched.Sleep(db.tasks.Context(), db.tasks, renewEvery) {
			ls.renewAll()
			db.forgetSpent()
		}
	})
	return ls
}

func (ls *leases) hold(l *lease) *lease {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.leases, l.place = ls, ls.open.PushBack(l)
	return l
}

// release may be called on no lease, and more than once.
func (l *lease) release() {
	if l != nil {
		l.leases.mu.Lock()
		defer l.leases.mu.Unlock()
		l.leases.open.Remove(l.place)
	}
}

func (ls *leases) renewAll() {
	db := ls.db
	start := func(renew func(context.Context)) {
		db.tasks.Go(func() {
			ctx, cancel := db.tasks.WithTimeout(db.tasks.Context(), 2*firstPatience)
			defer cancel()
			renew(ctx)
		})
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	var oldest kv.Tick
	for place := ls.open.Front(); place != nil; place = place.Next() {
		switch l := place.Value.(*lease); {
		case !l.ripe:
			l.ripe = true
		case l.renew != nil:
			start(l.renew)
		case oldest == 0 || l.reading < oldest:
			oldest = l.reading
		}
	}
	if oldest != 0 {
		start(func(ctx context.Context) {
			_, _ = Invoke(ctx, db, Target{System: true}, rpc.Pin, rpc.PinRequest{Client: db.id, Oldest: oldest})
		})
	}
}
