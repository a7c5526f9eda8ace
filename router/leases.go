package router

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
)

// renewEvery is well within the time after which nodes give a router up for dead.
const renewEvery = 400 * time.Millisecond

// leases keeps alive whatever nodes would otherwise let lapse: readers' versions,
// claims and commits. Most end before their first renewal, and cost no message.
type leases struct {
	db      *DB
	readers readLeases

	mu   sync.Mutex
	open list.List
}

type lease struct {
	leases *leases
	renew  func(context.Context)

	place *list.Element
	ripe  bool
}

func startLeases(db *DB) *leases {
	ls := &leases{db: db, readers: readLeases{db: db}}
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
	if oldest := ls.readers.oldest(); oldest != 0 {
		start(func(ctx context.Context) { ls.readers.pin(ctx, oldest) })
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for place := ls.open.Front(); place != nil; place = place.Next() {
		l := place.Value.(*lease)
		if l.ripe {
			start(l.renew)
		}
		l.ripe = true
	}
}
