package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/settings"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// blockedAtMost is how long a client that has stopped may hold others up.
const blockedAtMost = 5 * time.Second

// play is a scripted story of transactions. The director runs it, through db.
type play struct {
	*scenario
	ctx context.Context
	db  *router.DB
}

// perform runs a story under a few seeds, on a cluster that is cut at the given keys.
func perform(t *testing.T, seeds uint64, nodes int, cuts string, story func(play)) {
	t.Helper()
	set := settings.Defaults
	set.AutoSplit, set.History = false, 5*time.Second
	for seed := range seeds {
		result := simulate(seed, Options{Settings: &set}, nodes, func(s *scenario, ctx context.Context, db *router.DB) error {
			y := play{s, ctx, db}
			for cut := range strings.FieldsSeq(cuts) {
				y.must(db.Split(ctx, []byte(cut)))
			}
			story(y)
			return nil
		})
		if result.Failure != nil {
			t.Fatalf("seed %d: %v", seed, result.Failure)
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
func (a *actor) before(matches func(*rpc.Request) bool, f func()) {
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

// nth matches the nth request of a kind: a kv.WriteKind, or an rpc.Op.
func nth[K kv.WriteKind | rpc.Op](n int, kind K) func(*rpc.Request) bool {
	return func(q *rpc.Request) bool {
		if any(q.Op) == any(kind) || (q.Op == rpc.OpWrite && any(kv.WriteKind(q.Body[0])) == any(kind)) {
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

// outage stops a majority of the range that holds key or, if key is empty, of the system
// range, and of no other. It returns the start of a range that keeps its leader.
func (y play) outage(key string) (spared string, strike func()) {
	var infos []router.RangeInfo
	y.until("replicas are spread out", func() bool {
		last := fmt.Sprint(infos)
		y.director.sleep(3 * time.Second)
		infos, _ = y.db.Ranges(y.ctx)
		return fmt.Sprint(infos) == last
	})
	d, err := router.InvokeAt(y.ctx, y.director, port{y.net, y.director}, y.addrs()[0], rpc.Describe, rpc.None{})
	y.must(err)
	system := d.Roster.System.Members.Voters()
	target := system
	for _, r := range infos {
		if key != "" && string(r.Start) == key {
			target = r.Replicas
		}
	}
	for i := range target {
		victims := slices.Delete(slices.Clone(target), i, i+1)
		survives := func(nodes []kv.NodeID) bool {
			return !slices.Contains(nodes, victims[0]) || !slices.Contains(nodes, victims[1])
		}
		for _, r := range infos[1:] {
			if survives(r.Replicas) && !slices.Contains(victims, r.Leader) && (key == "" || survives(system)) {
				return string(r.Start), func() {
					for _, a := range d.Roster.Addresses {
						if slices.Contains(victims, a.Node) {
							y.machines[slices.Index(y.addrs(), a.Addr)].crash(true)
						}
					}
				}
			}
		}
	}
	return "", nil
}

func TestKilledClientBlocksOthersBriefly(t *testing.T) {
	for step, at := range map[string]func() func(*rpc.Request) bool{
		"claim":       func() func(*rpc.Request) bool { return nth(1, rpc.Claim.Op) },
		"first lock":  func() func(*rpc.Request) bool { return nth(1, kv.Lock) },
		"second lock": func() func(*rpc.Request) bool { return nth(2, kv.Lock) },
		"last lock":   func() func(*rpc.Request) bool { return nth(3, kv.Lock) },
		"validate":    func() func(*rpc.Request) bool { return nth(1, rpc.OpValidate) },
		"decide":      func() func(*rpc.Request) bool { return nth(1, kv.Decide) },
		"resolve":     func() func(*rpc.Request) bool { return nth(1, kv.Resolve) },
		"forget":      func() func(*rpc.Request) bool { return nth(1, kv.Forget) },
	} {
		t.Run(step, func(t *testing.T) {
			perform(t, 6, 3, "b c d", func(y play) {
				victim, acknowledged := y.newActor(), false
				victim.before(at(), func() {
					if y.w.chance(0.5) { // the request dies with it
						for _, m := range y.machines {
							y.net.cuts[[2]string{victim.p.name, m.addr}] = true
						}
					}
					y.w.after(0, victim.p.kill)
				})
				victim.spawn(func() {
					acknowledged = victim.db.Update(y.ctx, func(tx *router.Txn) error {
						if y.number(tx, "d"); step == "claim" {
							victim.put("d", 1)
						}
						return y.add(tx, "a", "b", "c")
					}) == nil
				})
				y.until("the client is killed", func() bool { return victim.p.dead })
				killed := y.w.now - 100*time.Millisecond

				var totals []int64
				for _, key := range []string{"c", "b", "a"} {
					total, err := y.db.Increment(y.ctx, []byte(key), 1)
					y.must(err)
					totals = append(totals, total)
				}
				y.put("d", 2)
				y.expect(y.w.now-killed < blockedAtMost, "others waited for %v", y.w.now-killed)
				y.expect(slices.Min(totals) == slices.Max(totals) && (totals[0] == 2 || !acknowledged),
					"one more than it wrote is %v; acknowledged: %v", totals, acknowledged)
				y.until("no lock or verdict is left", y.tidy)
			})
		})
	}
}

func TestCommitWhoseAnswerIsLost(t *testing.T) {
	for _, step := range []kv.WriteKind{kv.Commit, kv.Decide} {
		for _, deafFor := range []time.Duration{6 * time.Second, 2 * router.DefaultTimeout} {
			perform(t, 3, 3, map[kv.WriteKind]string{kv.Decide: "b"}[step], func(y play) {
				y.must(y.db.SetSetting(y.ctx, "history", "1h"))
				a := y.newActor()
				var err error
				a.before(nth(1, step), func() { a.deafen(true) })
				a.spawn(func() {
					a.put("a", 0) // so that it knows the range's term
					err = a.db.Update(y.ctx, func(tx *router.Txn) error { return y.add(tx, "a", "b") })
				})
				y.until("it has committed", func() bool { return y.number(y.db, "a") == 1 })
				y.w.after(deafFor, func() { a.deafen(false) })

				// A retry meets all that would have refused a first attempt.
				y.must(y.db.Update(y.ctx, func(tx *router.Txn) error { return y.add(tx, "a", "b") }))
				y.must(y.db.Split(y.ctx, []byte("a1")))
				y.must(y.db.Transfer(y.ctx, []byte("a"), pick[kv.NodeID](y.w, 1, 2, 3)))
				a.join()
				if deafFor < router.DefaultTimeout {
					y.must(err)
				} else {
					y.expect(errors.Is(err, router.ErrUnknownOutcome), "a commit that was never answered gave %v", err)
				}
				y.expect(y.number(y.db, "a") == 2 && y.number(y.db, "b") == 2, "two transactions did not add 2")
			})
		}
	}
}

func TestPanicLeavesNothingInTheWay(t *testing.T) {
	perform(t, 2, 3, "b", func(y play) {
		a, runs := y.newActor(), 0
		a.spawn(func() {
			defer func() { y.expect(recover() == "boom", "the panic did not reach the caller") }()
			y.must(a.db.Update(y.ctx, func(tx *router.Txn) error {
				if y.must(y.add(tx, "a", "b")); runs == 2 { // by now it has claimed its keys
					panic("boom")
				}
				runs++
				a.put("a", runs)
				return nil
			}))
		})
		a.join()
		began := y.w.now
		y.put("a", 0)
		y.expect(y.number(y.db, "b") == 0 && y.w.now-began < time.Second, "a write waited for %v", y.w.now-began)
		y.until("no lock is left", y.tidy)
	})
}

const outageCuts = "b c d e f g h i"

func TestPlainCallsNeedNoSystemRange(t *testing.T) {
	staged := 0
	perform(t, 3, 5, outageCuts, func(y play) {
		key, strike := y.outage("")
		if strike == nil {
			return
		}
		staged++
		warm, other := y.newActor(), y.newActor()
		warm.spawn(func() { warm.put(key, 0) })
		warm.join()
		other.spawn(func() {
			// Keys enough for two phases, and a tick fresh enough to start them.
			tx, err := other.db.Begin(y.ctx)
			y.must(errors.Join(err, y.add(tx, key), tx.Put([]byte(key+"/large"), make([]byte, 1<<20))))
			strike()
			ctx, cancel := other.p.WithTimeout(y.ctx, 20*time.Second)
			defer cancel()
			err = tx.Commit(ctx)
			y.expect(errors.Is(err, router.ErrUnavailable), "a commit without the oracle gave %v", err)
			_, err = other.db.Snapshot(y.ctx)
			y.expect(errors.Is(err, router.ErrUnavailable), "a snapshot without the oracle gave %v", err)
		})
		y.until("the commit holds a lock", func() bool { return !y.tidy() })
		warm.spawn(func() {
			for n, limit := 1, blockedAtMost; other.running > 0; n, limit = n+1, time.Second {
				began := y.w.now
				warm.put(key, n)
				y.expect(y.number(warm.db, key) == n && y.w.now-began < limit, "plain calls took %v", y.w.now-began)
				warm.p.sleep(y.w.between(0, 3*time.Second))
			}
		})
		warm.join()
	})
	if staged == 0 {
		t.Error("no seed had a range that outlives the system range")
	}
}

func TestCommitStuckOnOneRangeLetsGoOfOthers(t *testing.T) {
	for _, use := range []string{"writes", "reads"} {
		staged := 0
		perform(t, 3, 5, outageCuts, func(y play) {
			key, strike := y.outage("e")
			if strike == nil {
				return
			}
			staged++
			a := y.newActor()
			a.spawn(func() {
				tx, err := a.db.Begin(y.ctx)
				y.must(errors.Join(err, y.add(tx, key)))
				if y.number(tx, "e"); use == "writes" {
					y.must(y.add(tx, "e"))
				}
				strike()
				ctx, cancel := a.p.WithTimeout(y.ctx, 30*time.Second)
				defer cancel()
				err = tx.Commit(ctx)
				y.expect(errors.Is(err, router.ErrUnavailable), "a commit that %s a lost range gave %v", use, err)
			})
			for a.running > 0 {
				began := y.w.now
				y.expect(y.number(y.db, key) == 0 && y.w.now-began < blockedAtMost, "a read waited for %v", y.w.now-began)
				y.director.sleep(200 * time.Millisecond)
			}
		})
		if staged == 0 {
			t.Error("no seed could lose a range alone")
		}
	}
}

func TestLongUpdateAndShortWritersAllFinish(t *testing.T) {
	for _, cuts := range []string{"", "b c"} {
		perform(t, 2, 3, cuts, func(y play) {
			short, stop, added := y.newActor(), false, 0
			for _, write := range []func() error{
				func() error { _, err := short.db.Increment(y.ctx, []byte("a"), 1); return err },
				func() error { return short.db.Update(y.ctx, func(tx *router.Txn) error { return y.add(tx, "a", "b") }) },
				func() error {
					_, err := short.db.Increment(y.ctx, []byte("a"), 1)
					return errors.Join(err, short.overwrite("b1", "c"))
				},
			} {
				for range 2 {
					short.spawn(func() {
						for ; !stop; short.p.sleep(y.w.between(0, 100*time.Millisecond)) {
							y.must(write())
							added++
						}
					})
				}
			}
			runs := 0
			y.must(y.db.Update(y.ctx, func(tx *router.Txn) error {
				runs++
				y.expect(runs <= 5, "the long transaction has run %d times", runs)
				for _, err := range tx.Scan(y.ctx, nil, nil) {
					y.must(err)
				}
				y.director.sleep(4 * time.Second) // longer than a claim lasts by itself
				return y.add(tx, "a", "c1")
			}))
			stop = true
			short.join()
			y.expect(runs > 2 && y.number(y.db, "a") == added+1, "after %d runs and %d short writes, a is %d", runs, added, y.number(y.db, "a"))
		})
	}
}

// The queue takes longer than any one call may.
func TestEveryContenderFinishes(t *testing.T) {
	for _, cuts := range []string{"", "b"} {
		perform(t, 1, 3, cuts, func(y play) {
			const contenders = 100
			a, runs := y.newActor(), 0
			for i := range contenders {
				if i == contenders-1 { // one comes when the queue is at its longest
					y.director.sleep(time.Second)
				}
				a.spawn(func() {
					y.must(a.db.Update(y.ctx, func(tx *router.Txn) error {
						defer a.p.sleep(150 * time.Millisecond)
						runs++
						return y.add(tx, "a", "b")
					}))
				})
			}
			a.join()
			y.expect(y.number(y.db, "a") == contenders && runs < 5*contenders, "a is %d after %d runs", y.number(y.db, "a"), runs)
		})
	}
}

func TestWriteOfManyKeysIsNotStarvedByLocks(t *testing.T) {
	perform(t, 2, 3, "b", func(y play) {
		many, stop := []string{"b00", "b01", "b02", "b03"}, false
		for _, key := range many {
			slow := y.newActor()
			slow.p.onWrite = func(kind kv.WriteKind) {
				if kind == kv.Decide { // so that its key is nearly always locked
					slow.p.pausedUntil = y.w.now + y.w.between(100*time.Millisecond, 300*time.Millisecond)
				}
			}
			slow.spawn(func() {
				for !stop {
					y.must(slow.overwrite("a"+key[2:], key))
				}
			})
		}
		a := y.newActor()
		a.spawn(func() {
			for _, write := range []func() error{
				func() error { return a.db.DeleteRange(y.ctx, []byte("b"), nil) },
				func() error { return a.overwrite(many...) },
				func() error { return a.overwrite(append(many, "a")...) },
				func() error { return a.db.Put(y.ctx, []byte(many[0]), nil) },
			} {
				a.p.sleep(time.Second)
				y.must(write())
			}
			stop = true
		})
		a.join()
	})
}

var disturbances = []string{"time", "split", "merge", "failover"}

// disturb changes the range of b.
func (y play) disturb(how string) {
	switch how {
	case "split":
		y.must(y.db.Split(y.ctx, []byte("b1")))
	case "merge":
		y.must(y.db.Merge(y.ctx, []byte("c")))
	case "failover":
		for _, m := range y.machines {
			m.crash(false)
			m.start()
			y.number(y.db, "b")
		}
	default:
		y.director.sleep(2 * time.Second)
	}
}

func TestSnapshotStartsAgainOnlyIfAChangedRangeWasWritten(t *testing.T) {
	for _, disturbance := range disturbances {
		for _, written := range []bool{false, true} {
			t.Run(fmt.Sprint(disturbance, " ", written), func(t *testing.T) {
				perform(t, 2, 3, "b c d", func(y play) {
					a, paused, again := y.newActor(), false, false
					y.put("a", 1)
					y.put("b2", 1)
					// The client stops with its barriers up and its tick on the way.
					a.before(nth(2, rpc.Tick.Op), func() { a.p.pausedUntil, paused = y.w.now+20*time.Second, true })
					a.before(func(q *rpc.Request) bool { return paused && q.Op == rpc.Raise.Op }, func() { again = true })
					a.spawn(func() {
						ctx, cancel := a.p.WithTimeout(y.ctx, time.Minute)
						defer cancel()
						snapshot, err := a.db.Snapshot(ctx)
						if y.must(err); err == nil {
							y.expect(y.number(snapshot, "a") == y.number(snapshot, "b2"), "the snapshot has a later write without an earlier")
						}
					})
					y.until("the client has stopped", func() bool { return paused })
					y.must(y.db.SetSetting(y.ctx, "history", "1h"))
					y.disturb(disturbance)
					if y.director.sleep(2 * time.Second); written {
						y.must(y.db.View(y.ctx, func(tx *router.Txn) error { y.number(tx, "a"); return nil }))
						y.put("a", 2)
						y.put("b2", 2)
					}
					a.join()
					// A merged range cannot tell which of its halves was written last.
					y.expect(again == written || disturbance == "merge", "the snapshot started again: %v", again)
				})
			})
		}
	}
}

func TestSnapshotLastsThroughEverything(t *testing.T) {
	perform(t, 3, 3, "b c d", func(y play) {
		keys := []string{"a", "b2", "c", "d"}
		writer, stop, rounds := y.newActor(), false, 0
		writer.spawn(func() {
			for ; !stop; writer.p.sleep(50 * time.Millisecond) {
				for _, key := range keys {
					writer.put(key, rounds+1)
				}
				rounds++
			}
		})
		y.director.sleep(4 * time.Second) // so that there is older garbage to collect
		snapshot, err := y.db.Snapshot(y.ctx)
		if y.must(err); err != nil {
			return
		}
		view := func() (numbers []int) {
			for pair, err := range snapshot.Scan(y.ctx, nil, nil, router.Reverse()) {
				y.must(err)
				n, _ := strconv.Atoi(string(pair.Value))
				numbers = append(numbers, n)
			}
			return numbers
		}
		first := view()
		y.expect(len(first) == len(keys) && slices.IsSorted(first) && first[3]-first[0] <= 1, "no moment had %v", first)
		for _, name := range slices.Concat([]string{"time", "time"}, disturbances) {
			y.disturb(name)
			before := rounds
			y.director.sleep(4 * time.Second)
			y.expect(slices.Equal(view(), first) && rounds > before, "after %s the snapshot has %v, not %v; rounds written: %d", name, view(), first, rounds-before)
		}
		collected := y.w.reached["garbage collected"]
		y.expect(collected > 0, "nothing was collected beneath the snapshot")
		snapshot.Close()
		y.until("its versions are collected", func() bool { return y.w.reached["garbage collected"] > collected })
		stop = true
		writer.join()
	})
}

func TestSilentReaderIsToldItIsTooOld(t *testing.T) {
	perform(t, 2, 3, "b", func(y play) {
		a, runs := y.newActor(), 0
		y.put("b", 1)
		a.spawn(func() {
			snapshot, err := a.db.Snapshot(y.ctx)
			y.must(err)
			y.must(a.db.Update(y.ctx, func(tx *router.Txn) error {
				if y.number(tx, "a"); runs == 0 {
					a.p.pausedUntil = y.w.now + 30*time.Second
					a.p.Yield()
				}
				runs++
				return y.add(tx, "b")
			}))
			_, err = snapshot.Get(y.ctx, []byte("b"))
			y.expect(errors.Is(err, router.ErrTooOld), "the snapshot gave %v", err)
		})
		y.until("the reader is silent", func() bool { return a.p.pausedUntil > 0 })
		y.put("b", 2)
		a.join()
		y.expect(runs == 2 && y.number(y.db, "b") == 3, "after %d runs, b is %d", runs, y.number(y.db, "b"))
	})
}
