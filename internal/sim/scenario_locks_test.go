package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// addLocked has a transaction lock a key and add one to it.
func (sc scenario) addLocked(tx *router.Txn, key string) error {
	value, err := tx.GetForUpdate(sc.ctx, []byte(key))
	if err != nil && !errors.Is(err, router.ErrNotFound) {
		return err
	}
	n, _ := strconv.Atoi(string(value))
	return tx.Put([]byte(key), fmt.Append(nil, n+1))
}

func (sc scenario) begin() *router.Txn {
	tx, err := sc.db.BeginWith(sc.ctx, router.TxnOptions{LockTimeout: time.Minute})
	sc.must(err)
	return tx
}

func (sc scenario) awaitWaiters(n int) {
	sc.until(fmt.Sprint(n, " wait for locks"), func() bool {
		report, err := sc.db.Locks(sc.ctx)
		return err == nil && report.Waiting == n
	})
}

func (sc scenario) leaderOf(key string) *machine {
	var leader router.NodeID
	sc.until(key+" has a leader", func() bool {
		leader = sc.info(keyIndex([]byte(key))).Leader
		return leader != 0
	})
	return sc.machines[slices.IndexFunc(sc.machines, func(m *machine) bool { return m.id == leader })]
}

// shuffleRanges splits, moves and merges the range of key g.
func (sc scenario) shuffleRanges() {
	for _, m := range sc.shuffledMachines() {
		sc.must(sc.db.Split(sc.ctx, []byte("f")))
		sc.driver.sleep(sc.w.between(0, 100*time.Millisecond))
		sc.transferLeader(keyIndex([]byte("g")), m)
		sc.driver.sleep(sc.w.between(0, 100*time.Millisecond))
		sc.must(sc.db.Merge(sc.ctx, []byte("f")))
	}
}

func TestLockersOfOneKeyNeverConflictThroughSplitsMergesAndTransfers(t *testing.T) {
	runUnrecorded(t, scaled(2, 6), 3, "", func(sc scenario) {
		var actors []*actor
		stop, added := false, 0
		for i := range 8 {
			a := sc.newActor()
			actors = append(actors, a)
			a.spawn(func() {
				for !stop {
					tx := a.begin()
					sc.must(sc.addLocked(tx, "g"))
					a.p.sleep(sc.w.between(0, 20*time.Millisecond))
					sc.must(tx.Put(fmt.Append(nil, "a", i), nil)) // so that some commits take two phases
					sc.must(tx.Commit(sc.ctx))
					added++
				}
			})
		}
		sc.shuffleRanges()
		stop = true
		for _, a := range actors {
			a.join()
		}
		sc.expect(added > 8 && sc.number(sc.db, "g") == added, "g is %d after %d commits", sc.number(sc.db, "g"), added)
	})
}

// forbidClaims fails the scenario if the actor sends a claim. One that outlives its write makes
// the next holder of a lock on those keys conflict.
func (a *actor) forbidClaims() {
	a.before(nth(1, api.Claim.Op), func() { a.expect(false, "%s has claimed its keys", a.p.name) })
}

func TestAWriteThatOnlySeeksItsLeaderClaimsNothing(t *testing.T) {
	runUnrecorded(t, 2, 3, "", func(sc scenario) {
		a := sc.newActor()
		a.forbidClaims()
		a.spawn(func() {
			tx := a.begin()
			sc.must(tx.Put([]byte("g"), []byte("1")))
			sc.leaderOf("g").crash(false)
			sc.must(tx.Commit(sc.ctx))
		})
		a.join()
	})
}

func TestAWriteThatWaitsForAHandoverClaimsNothing(t *testing.T) {
	runUnrecorded(t, 2, 3, "", func(sc scenario) {
		a, old := sc.newActor(), sc.leaderOf("g")
		a.forbidClaims()
		_, release := sc.hold(func(_, _ *process, m rpc.Message) bool {
			frame, ok := m.(*rpc.RequestFrame)
			return ok && slices.ContainsFunc(frame.Requests, func(q api.Request) bool { return q.Op == api.TakeLocks.Op })
		})
		defer release()
		stop := false
		a.spawn(func() {
			for !stop {
				sc.must(a.overwrite("g", "h"))
			}
		})
		others := slices.DeleteFunc(sc.shuffledMachines(), func(m *machine) bool { return m == old })
		sc.transferLeader(keyIndex([]byte("g")), others[0])
		sc.driver.sleep(time.Second) // longer than a handover may take
		stop = true
		a.join()
	})
}

// commitAmongOthers has tx write 64 keys, and commit in time while others keep overwriting each.
// Some key is then prewritten at every moment, unless tx keeps the others out.
func (sc scenario) commitAmongOthers(tx *router.Txn, write func(key []byte) error, within time.Duration) {
	others, stop, commits := sc.newActor(), false, 0
	for i := range 64 {
		key := fmt.Sprint("c", i)
		sc.must(write([]byte(key)))
		others.spawn(func() {
			for ; !stop; commits++ {
				_ = others.db.Update(sc.ctx, func(tx *router.Txn) error { // it may fail in a failover
					return errors.Join(tx.Put([]byte(key), []byte("1")), tx.Put([]byte("x"+key), nil))
				})
				others.p.sleep(sc.w.between(0, 20*time.Millisecond))
			}
		})
	}
	sc.until("the others are busy", func() bool { return commits > 100 })
	ctx, cancel := sc.driver.WithTimeout(sc.ctx, within)
	defer cancel()
	sc.must(tx.Commit(ctx))
	stop = true
	others.join()
}

func TestAHolderOfLocksIsNotStarvedByOverlappingCommits(t *testing.T) {
	for _, last := range []string{"b", "y"} { // in one phase, and in two
		runUnrecorded(t, 2, 3, "m", func(sc scenario) {
			tx := sc.begin()
			sc.must(sc.addLocked(tx, "a"))
			sc.must(tx.Put([]byte(last), nil))
			sc.commitAmongOthers(tx, func(key []byte) error { return tx.Put(key, nil) }, 2*time.Second)
		})
	}
}

func TestAHolderOfLocksIsNotStarvedOnItsCounters(t *testing.T) {
	runUnrecorded(t, 2, 3, "m", func(sc scenario) {
		tx := sc.begin()
		sc.must(sc.addLocked(tx, "y"))
		sc.commitAmongOthers(tx, func(key []byte) error { return tx.Increment(key, 1) }, 2*time.Second)
	})
}

func TestAHolderOfLocksIsNotStarvedAfterAFailoverHasLostThem(t *testing.T) {
	runUnrecorded(t, 2, 3, "m", func(sc scenario) {
		tx := sc.begin()
		sc.must(sc.addLocked(tx, "a"))
		sc.must(tx.Put([]byte("b"), nil))
		crasher := sc.newActor()
		crasher.spawn(func() {
			for locked := false; !locked; {
				state, err := crasher.db.InspectLock(sc.ctx, []byte("b"))
				sc.must(err)
				locked = len(state.Holders) > 0
			}
			sc.leaderOf("a").crash(false)
		})
		sc.commitAmongOthers(tx, func(key []byte) error { return tx.Put(key, nil) }, 3*time.Second)
		crasher.join()
	})
}

func TestAHolderOfLocksClaimsNothingHoweverLongItWaits(t *testing.T) {
	runUnrecorded(t, 2, 3, "m", func(sc scenario) {
		writer, holder := sc.newActor(), sc.newActor()
		_, release := sc.hold(writer.sends(isWrite(kv.ResolveLocks)))
		defer release()
		writer.spawn(func() { sc.must(writer.overwrite("a", "x")) })
		writer.join()
		holder.forbidClaims()
		holder.spawn(func() {
			tx := holder.begin()
			sc.must(sc.addLocked(tx, "y"))
			sc.must(tx.Put([]byte("x"), nil))
			began := holder.p.Now()
			sc.must(tx.Commit(sc.ctx))
			waited := holder.p.Now().Sub(began)
			sc.expect(waited > 3*replica.ScanInterval, "the lock on x held the commit up for only %v", waited)
		})
		holder.join()
	})
}

func TestWaitersAndPlainWritesKeepTheirTurns(t *testing.T) {
	runUnrecorded(t, 2, 3, "", func(sc scenario) {
		const waiters = 6
		holder, a := sc.begin(), sc.newActor()
		sc.must(sc.addLocked(holder, "g"))
		turns := make([]int, waiters)
		for i := range waiters {
			a.spawn(func() {
				if i == 2 {
					ctx, cancel := a.p.WithTimeout(sc.ctx, time.Minute)
					defer cancel()
					total, err := a.db.Increment(ctx, []byte("g"), 1)
					sc.must(err)
					turns[i] = int(total)
					return
				}
				tx := a.begin()
				sc.must(sc.addLocked(tx, "g"))
				turns[i] = sc.number(tx, "g")
				sc.must(tx.Commit(sc.ctx))
			})
			sc.awaitWaiters(i + 1)
		}
		sc.shuffleRanges()
		sc.driver.sleep(6 * time.Second) // longer than a lock lasts by itself
		sc.must(holder.Commit(sc.ctx))
		a.join()
		sc.expect(slices.Equal(turns, []int{2, 3, 4, 5, 6, 7}), "they counted %v", turns)
	})
}

func TestADeadlockEndsWithinASecondWithOneVictim(t *testing.T) {
	for _, ring := range [][]string{{"a", "g"}, {"a", "d", "g"}} {
		runUnrecorded(t, 3, 3, "c f", func(sc scenario) {
			var (
				actors  []*actor
				txns    []*router.Txn
				victims int
			)
			for i, key := range ring {
				sc.transferLeader(keyIndex([]byte(key)), sc.machines[i])
				actors = append(actors, sc.newActor())
				txns = append(txns, actors[i].begin())
				sc.must(sc.addLocked(txns[i], key))
			}
			began := sc.w.now
			for i, a := range actors {
				a.spawn(func() {
					err := sc.addLocked(txns[i], ring[(i+1)%len(ring)])
					if errors.Is(err, router.ErrDeadlock) && errors.Is(err, router.ErrConflict) {
						victims++
						sc.expect(sc.w.now-began < time.Second, "the deadlock lasted %v", sc.w.now-began)
						return // its locks are gone without a rollback
					}
					sc.must(err)
					sc.must(txns[i].Commit(sc.ctx))
				})
			}
			for _, a := range actors {
				a.join()
			}
			sc.expect(victims == 1, "there were %d victims", victims)
		})
	}
}

func TestTheLocksOfADeadClientLapse(t *testing.T) {
	runUnrecorded(t, 2, 3, "c", func(sc scenario) {
		a := sc.newActor()
		a.spawn(func() {
			sc.must(sc.addLocked(a.begin(), "a"))
			sc.must(a.db.NewLocker("").Lock(sc.ctx, []byte("g")))
		})
		a.join()
		a.p.kill()
		died, tx := sc.w.now, sc.begin()
		sc.must(errors.Join(sc.addLocked(tx, "a"), sc.addLocked(tx, "g"), tx.Commit(sc.ctx)))
		sc.expect(sc.w.now-died < 5*time.Second, "the locks outlived their client by %v", sc.w.now-died)
	})
}

func TestALockLostInAFailoverCostsAConflict(t *testing.T) {
	runUnrecorded(t, 2, 3, "", func(sc scenario) {
		tx := sc.begin()
		sc.must(sc.addLocked(tx, "g"))
		sc.leaderOf("g").crash(false)
		sc.put("g", 7)
		err := tx.Commit(sc.ctx)
		sc.expect(errors.Is(err, router.ErrConflict) && sc.number(sc.db, "g") == 7, "the commit gave %v", err)
	})
}

func TestANamedLockOutlastsAFailoverButNotALongSilence(t *testing.T) {
	runUnrecorded(t, 3, 3, "", func(sc scenario) {
		key, first, second := []byte("g"), sc.newActor(), sc.newActor()
		holder, rival, rivalHolds := first.db.NewLocker("first"), second.db.NewLocker("second"), false
		first.spawn(func() { sc.must(holder.Lock(sc.ctx, key)) })
		first.join()
		second.spawn(func() {
			sc.must(rival.Lock(sc.ctx, key, router.LockTimeout(time.Minute)))
			rivalHolds = true
			sc.must(rival.Unlock(sc.ctx, key))
		})
		sc.awaitWaiters(1)
		sc.leaderOf("g").crash(false)
		sc.driver.sleep(8 * time.Second)
		sc.expect(!rivalHolds && holder.Err() == nil, "the lock did not outlast the failover: %v", holder.Err())

		first.p.pausedUntil = sc.w.now + 6*time.Second
		second.join()
		sc.until("the holder knows of its loss", func() bool { return errors.Is(holder.Err(), router.ErrLockLost) })
	})
}

func TestANamedLockThatATransactionPassedInAFailoverIsLost(t *testing.T) {
	runUnrecorded(t, 2, 3, "", func(sc scenario) {
		a := sc.newActor()
		holder := a.db.NewLocker("")
		a.spawn(func() { sc.must(holder.Lock(sc.ctx, []byte("g"))) })
		a.join()
		a.p.pausedUntil = sc.w.now + 2500*time.Millisecond // so that it reclaims late, and yet in time
		sc.leaderOf("g").crash(false)
		tx := sc.begin()
		sc.must(errors.Join(sc.addLocked(tx, "g"), tx.Commit(sc.ctx)))
		sc.until("the holder knows of its loss", func() bool { return errors.Is(holder.Err(), router.ErrLockLost) })
	})
}

// The scan has fetched g before its loop locks c and so moves to a later timestamp.
func TestAScanSeesWhatALockInItsLoopHasMovedPast(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.put("a", 1)
		sc.put("g", 1)
		tx, seen := sc.begin(), ""
		for pair, err := range tx.Scan(sc.ctx, nil, nil) {
			sc.must(err)
			if seen == "" {
				sc.put("c", 2)
				sc.put("g", 2)
				sc.must(sc.addLocked(tx, "c"))
			}
			seen += fmt.Sprintf("%s=%s ", pair.Key, pair.Value)
		}
		sc.must(tx.Commit(sc.ctx))
		sc.expect(seen == "a=1 c=2 g=2 ", "it saw %s", seen)
	})
}

// No snapshot here raises a barrier, and no reader validates.
func TestOrderedTransactionsAreStrictlySerializable(t *testing.T) {
	setup{splits: "c f i"}.run(t, func(sc scenario) {
		sc.workload.ordered = true
		sc.workload.calls = []func(*caller, context.Context) error{
			(*caller).snapshotTxn, (*caller).snapshotTxn, (*caller).explicitTxn, (*caller).update, (*caller).orderedPut, (*caller).orderedPut,
			func(c *caller, ctx context.Context) error { return c.get(ctx, c.w.IntN(len(keys))) },
		}
		for range 3 {
			sc.addClient(sc.work, sc.work)
		}
		sc.driver.sleep(2 * time.Second)
		sc.restart(sc.shuffledMachines()[0])
		sc.driver.sleep(3 * time.Second)
		sc.stopping = true
		sc.until("the clients have stopped", func() bool { return !slices.ContainsFunc(sc.clients, (*clientProgram).working) })
	})
}

// orderedPut is a transaction that reads nothing, and so tells its range of no timestamp.
func (c *caller) orderedPut(ctx context.Context) error {
	key, value := c.w.IntN(len(keys)), c.uniqueValue()
	op := c.begin(access{kind: wrote, key: key, value: value})
	c.writes.open[writeIdentity{p: c.p, kind: kv.OnePhaseCommit, value: value}] = []*operation{op}
	return c.end(op, c.db.UpdateWith(ctx, router.TxnOptions{Ordered: true}, func(tx *router.Txn) error {
		return tx.Put([]byte(keys[key]), []byte(value))
	}))
}
