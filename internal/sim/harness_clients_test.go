package sim

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// actor is another program, with a router of its own that has the default timeout.
type actor struct {
	scenario
	p       *process
	running int
}

func (sc scenario) newActor() *actor {
	a := &actor{scenario: sc, p: &process{w: sc.w, name: fmt.Sprint("actor", len(sc.clients))}}
	sc.clients = append(sc.clients, &clientProgram{p: a.p})
	a.spawn(func() {
		var err error
		a.db, err = router.Dial(sc.ctx, sc.addrs(), sc.options(a.p, router.DefaultTimeout)...)
		sc.must(err)
	})
	a.join()
	return a
}

func (a *actor) spawn(f func()) {
	a.running++
	a.p.Go(func() {
		f()
		a.running--
	})
}

func (a *actor) join() { a.until(a.p.name+" is done", func() bool { return a.running == 0 }) }

// before calls f, once, when the actor is about to send the first request that matches.
func (a *actor) before(matches func(*api.Request) bool, f func()) {
	next := a.net.onSend
	a.net.onSend = func(p, to *process, purpose rpc.Purpose, m rpc.Message) rpc.Message {
		if frame, ok := m.(*rpc.RequestFrame); ok && p == a.p {
			for i := range frame.Requests {
				if f != nil && matches(&frame.Requests[i]) {
					f()
					f = nil
				}
			}
		}
		return next(p, to, purpose, m)
	}
}

// nth matches the nth request of a kind: a kv.WriteKind, or an api.Op.
func nth[K kv.WriteKind | api.Op](n int, kind K) func(*api.Request) bool {
	return func(q *api.Request) bool {
		if any(q.Op) == any(kind) || (q.Op == api.OpWrite && any(kv.WriteKind(q.Body[0])) == any(kind)) {
			n--
		}
		return n == 0
	}
}

// dropResponses loses, or stops losing, all that nodes send to the actor.
func (a *actor) dropResponses(deaf bool) {
	for _, m := range a.machines {
		a.net.cuts[[2]string{m.addr, a.p.name}] = deaf
	}
}

// readable is a DB, a transaction or a snapshot.
type readable interface {
	GetMany(context.Context, [][]byte) ([][]byte, error)
}

func (sc scenario) number(from readable, key string) int {
	var (
		value []byte
		err   error
	)
	if db, ok := from.(*router.DB); ok { // its Get takes options too
		value, err = db.Get(sc.ctx, []byte(key))
	} else {
		value, err = from.(source).Get(sc.ctx, []byte(key))
	}
	sc.expect(err == nil || errors.Is(err, router.ErrNotFound), "reading %s: %v", key, err)
	n, _ := strconv.Atoi(string(value))
	return n
}

func (sc scenario) put(key string, n int) {
	sc.must(sc.db.Put(sc.ctx, []byte(key), fmt.Append(nil, n)))
}

// add has a transaction add one to each key.
func (sc scenario) add(tx *router.Txn, keys ...string) error {
	for _, key := range keys {
		value, err := tx.Get(sc.ctx, []byte(key))
		if err != nil && !errors.Is(err, router.ErrNotFound) {
			return err
		}
		n, _ := strconv.Atoi(string(value))
		sc.must(tx.Put([]byte(key), fmt.Append(nil, n+1)))
	}
	return nil
}

func (sc scenario) overwrite(keys ...string) error {
	return sc.db.Update(sc.ctx, func(tx *router.Txn) error {
		for _, key := range keys {
			sc.must(tx.Put([]byte(key), nil))
		}
		return nil
	})
}

// locksResolved reports whether no disk holds a lock or a transaction record.
func (sc scenario) locksResolved() bool {
	resolved := true
	for _, m := range sc.machines {
		v := store.NewView(engine{disk: m.disk})
		for range v.All(store.LockExtent(kv.Span{})) {
			resolved = false
		}
		sc.must(v.Close())
	}
	return resolved
}
