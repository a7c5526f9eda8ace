package sim

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// asyncScenario is of one async commit, which adds one to the primary key a and to x. Ranges are
// cut at "d" and "m", and x has a leader on a machine that leads neither other range.
type asyncScenario struct {
	scenario
	writer *actor
	far    *machine
}

func runAsync(t *testing.T, f func(asyncScenario)) {
	t.Helper()
	runUnrecorded(t, 3, 3, "d m", func(sc scenario) {
		sc.must(sc.db.SetSetting(sc.ctx, "history", "1h"))
		ms := sc.shuffledMachines()
		sc.transferSystemLeader(ms[0])
		for i, key := range []string{"a", "d", "x"} {
			sc.until(key+" has its leader", func() bool { return sc.db.Transfer(sc.ctx, []byte(key), ms[i/2].id) == nil })
		}
		writer := sc.newActor()
		writer.spawn(func() {
			writer.put("a", 0)
			writer.put("x", 0)
		})
		writer.join()
		f(asyncScenario{scenario: sc, writer: writer, far: ms[1]})
	})
}

func (sc asyncScenario) startCommit() {
	sc.writer.spawn(func() {
		ctx, cancel := sc.writer.p.WithTimeout(sc.ctx, time.Minute)
		defer cancel()
		sc.must(sc.writer.db.Update(ctx, func(tx *router.Txn) error { return sc.add(tx, "a", "x") }))
	})
}

// startHalfOfTheCommit returns once a is locked. The prewrite of x is held until release.
func (sc asyncScenario) startHalfOfTheCommit() (release func()) {
	prewrites := sc.writer.sends(isWrite(kv.AsyncPrewrite))
	_, release = sc.hold(func(from, to *process, m rpc.Message) bool { return to == sc.far.p && prewrites(from, to, m) })
	sc.startCommit()
	sc.pollUntil("a is locked", func() bool { return !sc.locksResolved() })
	return release
}

// putBeforeTheCommit writes a key, shows that the commit comes after that, and lets the commit end.
func (sc asyncScenario) putBeforeTheCommit(key string, release func()) {
	sc.put(key, 1)
	sc.expect(sc.number(sc.db, "x") == 0, "the scenario was not staged: x has been written")
	release()
	sc.writer.join()
}

// stallAtPrewrites stops the writer once it has sent its prewrites, for long enough to be given up for dead.
func (sc asyncScenario) stallAtPrewrites(then func()) {
	sc.writer.before(nth(2, kv.AsyncPrewrite), func() {
		sc.writer.p.pausedUntil = sc.w.now + 6*time.Second
		then()
	})
}

func (sc asyncScenario) expectOneCommit() {
	a, x := sc.number(sc.db, "a"), sc.number(sc.db, "x")
	sc.expect(a == 1 && x == 1, "one transaction has left a at %d and x at %d", a, x)
	sc.until("no lock or record is left", sc.locksResolved)
}

func TestAnAcknowledgedAsyncCommitOutlivesItsClient(t *testing.T) {
	runAsync(t, func(sc asyncScenario) {
		sc.hold(sc.writer.sends(isWrite(kv.Commit)))
		sc.startCommit()
		sc.writer.join()
		sc.writer.p.kill()
		killed := sc.w.now
		sc.expect(sc.number(sc.db, "x") == 1 && sc.w.now-killed < blockedAtMost, "x is lost, or was locked for %v", sc.w.now-killed)
		sc.expectOneCommit()
	})
}

func TestALatePrewriteCannotCompleteAnAbortedAsyncCommit(t *testing.T) {
	runAsync(t, func(sc asyncScenario) {
		aborted := sc.awaitingStep(events.AbandonedTxnAborted)
		release := sc.startHalfOfTheCommit()
		sc.driver.sleep(100 * time.Millisecond) // the writer hears that a is locked
		sc.writer.p.pausedUntil = sc.w.now + 3500*time.Millisecond
		aborted()
		release()
		sc.writer.join()
		sc.expectOneCommit()
	})
}

func TestARetriedPrewriteFindsTheCommitThatAResolverHasFinished(t *testing.T) {
	runAsync(t, func(sc asyncScenario) {
		committed := sc.awaitingStep(events.AbandonedTxnCommitted)
		sc.stallAtPrewrites(func() { sc.writer.dropResponses(true) })
		sc.startCommit()
		committed()
		sc.writer.dropResponses(false)
		sc.writer.join()
		sc.expectOneCommit()
	})
}

func TestACommitInDoubtIsNotRolledBackBehindAResolver(t *testing.T) {
	runAsync(t, func(sc asyncScenario) {
		deaf := [2]string{sc.far.addr, sc.writer.p.name}
		sc.stallAtPrewrites(func() { sc.net.cuts[deaf] = true })
		pinned := sc.awaiting("async commit recovered")
		_, releaseResolvers := sc.hold(func(from, to *process, m rpc.Message) bool {
			_, asks := m.(*rpc.RequestFrame)
			_, answers := m.(*rpc.ResponseFrame)
			answers = answers && sc.w.reached["async commit recovered"] > 0
			return from == sc.far.p && to != sc.writer.p && to != sc.driver && (asks || answers)
		})
		rollbacks, releaseRollbacks := sc.hold(sc.writer.sends(isWrite(kv.ResolveLocks)))
		demoting := false
		sc.writer.before(isWrite(kv.DemoteLock), func() { demoting = true })
		sc.startCommit()
		pinned()
		sc.pollUntil("the writer tries to get out", func() bool { return demoting || len(*rollbacks) > 0 })
		sc.driver.sleep(100 * time.Millisecond)
		releaseResolvers()
		sc.expect(sc.number(sc.db, "a") == 1, "the resolver did not commit")
		releaseRollbacks()
		sc.net.cuts[deaf] = false
		sc.writer.join()
		sc.expectOneCommit()
	})
}

// The commit's timestamp is below the reader's, although the commit follows a put that the reader has missed.
func TestAReaderThatSawAnAsyncCommitValidates(t *testing.T) {
	for name, missed := range map[string]string{"in one range": "b", "across ranges": "d"} {
		t.Run(name, func(t *testing.T) {
			runAsync(t, func(sc asyncScenario) {
				release := sc.startHalfOfTheCommit()
				sc.must(sc.db.View(sc.ctx, func(tx *router.Txn) error { // so that the leader of a takes an age mark
					sc.number(tx, "c")
					return nil
				}))
				sc.driver.sleep(1500 * time.Millisecond)
				tx, err := sc.db.Begin(sc.ctx)
				sc.must(err)
				sc.number(tx, missed)
				sc.putBeforeTheCommit(missed, release)
				sc.expect(sc.number(tx, "a") == 1, "the scenario was not staged: the commit is above the reader")
				err = tx.Commit(sc.ctx)
				sc.expect(errors.Is(err, router.ErrConflict), "it saw the later write without the earlier, and its commit gave %v", err)
			})
		})
	}
}

// startScan scans the ranges of a and d, and fails the run if it sees the commit without the put of d.
func (sc asyncScenario) startScan(scanner *actor) {
	scanner.spawn(func() {
		seen := map[string]string{}
		for pair, err := range scanner.db.Scan(sc.ctx, []byte("a"), []byte("m")) {
			sc.must(err)
			seen[string(pair.Key)] = string(pair.Value)
		}
		sc.expect(seen["a"] == "0" || seen["d"] == "1", "it saw the later write without the earlier: %v", seen)
	})
}

func TestASnapshotWaitsForAnAsyncCommit(t *testing.T) {
	runAsync(t, func(sc asyncScenario) {
		scanner := sc.newActor()
		// A scan asks its first range for a page before it takes a snapshot, so that comes before the lock.
		barriers, releaseBarriers := sc.hold(scanner.sends(func(q *api.Request) bool { return q.Op == api.RaiseBarrier.Op }))
		sc.startScan(scanner)
		sc.pollUntil("the scan needs a snapshot", func() bool { return len(*barriers) > 0 })
		release := sc.startHalfOfTheCommit()
		releaseBarriers()
		sc.driver.sleep(300 * time.Millisecond)
		sc.putBeforeTheCommit("d", release)
		scanner.join()
	})
}

func TestAPrewriteBehindABarrierIsDemoted(t *testing.T) {
	runAsync(t, func(sc asyncScenario) {
		scanner, raising := sc.newActor(), false
		scanner.before(nth(1, api.RaiseBarrier.Op), func() { raising = true })
		fetches, releaseFetches := sc.hold(scanner.sends(func(q *api.Request) bool { return raising && q.Op == api.GetTimestamp.Op }))
		sc.startScan(scanner)
		sc.pollUntil("the barriers are up", func() bool { return len(*fetches) > 0 })
		release := sc.startHalfOfTheCommit()
		releaseFetches()
		sc.driver.sleep(300 * time.Millisecond)
		sc.putBeforeTheCommit("d", release)
		scanner.join()
		sc.expectOneCommit()
	})
}

func TestABarrierIgnoresAsyncLocksOnOtherKeys(t *testing.T) {
	runAsync(t, func(sc asyncScenario) {
		release := sc.startHalfOfTheCommit()
		began := sc.w.now
		around := kv.Union([]kv.Span{kv.Point([]byte("A")), kv.Point([]byte("b"))})
		snapshot, err := client.TakeSnapshot(sc.ctx, client.Of(sc.db), around)
		sc.expect(err == nil && sc.w.now-began < time.Second, "it took %v: %v", sc.w.now-began, err)
		snapshot.Protection.Release()
		release()
		sc.writer.join()
	})
}

// The prewrite of x is never answered, and its range is silent to resolvers too.
func TestAnAsyncCommitInDoubtReleasesItsOtherLocks(t *testing.T) {
	for name, then := range map[string]func(sc asyncScenario, cancel context.CancelCauseFunc){
		"when cancelled": func(_ asyncScenario, cancel context.CancelCauseFunc) { cancel(nil) },
		"although its keepalives are lost": func(sc asyncScenario, _ context.CancelCauseFunc) {
			sc.hold(sc.writer.sends(func(q *api.Request) bool { return q.Op == api.TxnKeepalive.Op }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			runAsync(t, func(sc asyncScenario) {
				sc.hold(func(from, to *process, m rpc.Message) bool {
					return to == sc.far.p && (&actor{p: from}).sends(func(q *api.Request) bool { return q.Op == api.OpWrite })(from, to, m)
				})
				ctx, cancel := sc.writer.p.WithCancel(sc.ctx)
				sc.writer.spawn(func() { _ = sc.writer.db.Update(ctx, func(tx *router.Txn) error { return sc.add(tx, "a", "x") }) })
				sc.pollUntil("a is locked", func() bool { return !sc.locksResolved() })
				began := sc.w.now
				then(sc, cancel)
				sc.expect(sc.number(sc.db, "a") == 0 && sc.w.now-began < blockedAtMost, "a was locked for %v", sc.w.now-began)
			})
		})
	}
}
