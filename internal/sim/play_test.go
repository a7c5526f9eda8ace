package sim

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// play is a scripted story of transactions. The director runs it, through db.
type play struct {
	*scenario
	ctx context.Context
	db  *router.DB
}

// perform runs a story under a few seeds, on a cluster that is cut at the given keys.
func perform(t *testing.T, runs int, nodes int, cuts string, story func(play)) {
	t.Helper()
	set := settings.Defaults
	set.AutoSplit, set.History = false, 5*time.Second
	for _, seed := range chosenSeeds(runs) {
		result := simulate(seed, Options{Settings: &set, Log: traceLog()}, nodes, func(s *scenario, ctx context.Context, db *router.DB) error {
			y := play{s, ctx, db}
			for cut := range strings.FieldsSeq(cuts) {
				y.must(db.Split(ctx, []byte(cut)))
			}
			story(y)
			return nil
		})
		if result.Failure != nil {
			t.Fatalf("seed %d: %v\n%s", seed, result.Failure, replay(t, seed))
		}
	}
}

// expect ends the run at the next wait, unless ok.
func (y play) expect(ok bool, format string, args ...any) {
	if !ok {
		y.w.failf(format, args...)
	}
}

func (y play) must(err error) { y.expect(err == nil, "%v", err) }

func (y play) until(what string, holds func() bool) {
	y.expect(y.within(calmWithin, holds), "timed out waiting until %s", what)
}

// actor is another program, with a router of its own that has the default timeout.
type actor struct {
	play
	p       *process
	running int
}

func (y play) newActor() *actor {
	a := &actor{play: y, p: &process{w: y.w, name: fmt.Sprint("actor", len(y.clients))}}
	y.clients = append(y.clients, &client{p: a.p})
	a.spawn(func() {
		var err error
		a.db, err = router.Dial(y.ctx, y.addrs(), y.options(a.p, router.DefaultTimeout)...)
		y.must(err)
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

// deafen loses, or stops losing, all that nodes send to the actor.
func (a *actor) deafen(deaf bool) {
	for _, m := range a.machines {
		a.net.cuts[[2]string{m.addr, a.p.name}] = deaf
	}
}

func (y play) number(from interface {
	Get(context.Context, []byte) ([]byte, error)
}, key string) int {
	value, err := from.Get(y.ctx, []byte(key))
	y.expect(err == nil || errors.Is(err, router.ErrNotFound), "reading %s: %v", key, err)
	n, _ := strconv.Atoi(string(value))
	return n
}

func (y play) put(key string, n int) { y.must(y.db.Put(y.ctx, []byte(key), fmt.Append(nil, n))) }

// add has a transaction add one to each key.
func (y play) add(tx *router.Txn, keys ...string) error {
	for _, key := range keys {
		value, err := tx.Get(y.ctx, []byte(key))
		if err != nil && !errors.Is(err, router.ErrNotFound) {
			return err
		}
		n, _ := strconv.Atoi(string(value))
		y.must(tx.Put([]byte(key), fmt.Append(nil, n+1)))
	}
	return nil
}

func (y play) overwrite(keys ...string) error {
	return y.db.Update(y.ctx, func(tx *router.Txn) error {
		for _, key := range keys {
			y.must(tx.Put([]byte(key), nil))
		}
		return nil
	})
}

// tidy reports whether no disk holds a lock or a verdict.
func (y play) tidy() bool {
	tidy := true
	for _, m := range y.machines {
		v := store.NewView(engine{disk: m.disk})
		for range v.All(store.LockExtent(kv.Span{})) {
			tidy = false
		}
		y.must(v.Close())
	}
	return tidy
}
