package sim

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// unanswered returns once a write of high has been applied, and its answer lost.
func (sc scenario) unanswered(u user, kind kv.WriteKind, write func()) {
	u.p.onWrite = func(sent kv.WriteKind) {
		if sent == kind {
			u.p.onWrite = nil
			u.dropResponses(true)
		}
	}
	before := sc.number(sc.db, keys[high])
	u.spawn(write)
	sc.until("the write is applied", func() bool { return sc.number(sc.db, keys[high]) != before })
}

func TestSurvivesARetryAfterEverythingHasChanged(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		u, retried := sc.newUser(high), sc.awaiting("write retried in doubt")
		sc.unanswered(u, kv.Increment, func() { sc.must(u.c.increment(sc.ctx, high)) })
		sc.increment(high)
		sc.must(sc.db.Split(sc.ctx, []byte(cut)))
		sc.transferLeader(high, sc.shuffledMachines()[0])
		sc.restart(sc.machines...)
		sc.increment(high)
		u.dropResponses(false)
		u.join()
		retried()
	})
}

func TestARetryWhoseRecordWasCollectedIsNotMadeAgain(t *testing.T) {
	setup{adjust: func(o *Options) { o.Settings.History = time.Second }}.run(t, func(sc scenario) {
		u := sc.newUser(high)
		ctx, cancel := u.p.WithTimeout(sc.ctx, time.Minute)
		defer cancel()
		sc.unanswered(u, kv.Increment, func() {
			err := u.c.increment(ctx, high)
			sc.expect(errors.Is(err, router.ErrUnknownOutcome), "the increment gave %v", err)
		})
		sc.cutLinks(u.p.name, sc.machines...)
		for range 2 { // the first collection may have begun before the overwrites
			sc.increment(high, high, high)
			sc.awaitingStep(events.GarbageCollected)()
		}
		sc.heal()
		u.dropResponses(false)
		u.join()
	})
}

func TestSurvivesALostAnswerToACommit(t *testing.T) {
	for name, c := range map[string]struct {
		then func(u user, cancel context.CancelCauseFunc)
		want error
	}{
		"conflict":     {func(u user, _ context.CancelCauseFunc) { u.dropResponses(false) }, nil},
		"cancellation": {func(_ user, cancel context.CancelCauseFunc) { cancel(nil) }, router.ErrUnknownOutcome},
		"shutdown":     {func(u user, _ context.CancelCauseFunc) { u.spawn(func() { u.must(u.db.Close()) }) }, router.ErrUnknownOutcome},
	} {
		for step, cuts := range map[kv.WriteKind]string{kv.OnePhaseCommit: "", kv.Commit: cut, kv.AsyncPrewrite: cut} {
			t.Run(fmt.Sprintf("%s at step %d", name, step), func(t *testing.T) {
				setup{splits: cuts}.run(t, func(sc scenario) {
					u := sc.newUser(low, high)
					ctx, cancel := u.p.WithCancel(sc.ctx)
					sc.unanswered(u, step, func() {
						err := sc.prepareFor(step, u.c, low, high)(ctx)
						sc.expect(errors.Is(err, c.want), "the commit gave %v", err)
					})
					sc.increment(low, high)
					c.then(u, cancel)
					u.join()
				})
			})
		}
	}
}

func TestSurvivesTheLateLockOfAnAbortedTransaction(t *testing.T) {
	setup{splits: cut}.run(t, func(sc scenario) {
		ms, primary := sc.shuffledMachines(), keyIndex([]byte("a"))
		sc.transferLeader(low, ms[0])
		sc.transferLeader(high, ms[1])
		u, other := sc.newUser(low, high), sc.newUser(low, high)
		locking := map[*process]bool{}
		_, release := sc.hold(func(from, to *process, m rpc.Message) bool {
			_, request := m.(*rpc.RequestFrame)
			return request && locking[from] && to == ms[0].p
		})
		undone := sc.traced(events.AbandonedTxnAborted)
		for i, u := range []user{u, other} {
			u.p.onWrite = func(kv.WriteKind) { locking[u.p] = true }
			u.spawn(func() {
				err := sc.prepare(u.c, primary, high+i)(sc.ctx)
				sc.expect(err == nil || errors.Is(err, router.ErrConflict), "the commit gave %v", err)
			})
		}
		sc.until("both are given up for dead", func() bool { return sc.traced(events.AbandonedTxnAborted) >= undone+2 })
		fenced := sc.awaiting("late lock refused")
		release()
		fenced()
		u.join()
		other.join()
	})
}

func TestSurvivesAnOlderCommitAfterARead(t *testing.T) {
	for name, change := range map[string]func(scenario){
		"new leader": func(sc scenario) {
			for _, m := range sc.shuffledMachines()[:2] {
				sc.transferLeader(high, m)
			}
		},
		"merge": func(sc scenario) { sc.must(sc.db.Merge(sc.ctx, []byte(cut))) },
		"merge by snapshot": func(sc scenario) {
			sc.merge(func(sc mergeScenario) {
				completeBySnapshot(sc)
				sc.transferLeader(high, sc.ms[2])
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup{splits: cut}.run(t, func(sc scenario) {
				older := sc.prepare(sc.c, high)
				reader, err := sc.db.Begin(sc.ctx)
				sc.must(err)
				seen := sc.number(reader, keys[high])
				change(sc)
				sc.must(older(sc.ctx))
				sc.expect(sc.number(reader, keys[high]) == seen, "a commit has landed beneath a read")
				sc.must(reader.Rollback())
			})
		})
	}
}

func TestSurvivesCollectionAroundReadersAndLocks(t *testing.T) {
	setup{splits: cut, adjust: func(o *Options) { o.Settings.History = time.Second }}.run(t, func(sc scenario) {
		silent, dying := sc.newUser(), sc.newUser(low, high)
		silent.spawn(func() {
			snapshot, err := silent.db.Snapshot(sc.ctx)
			sc.must(err)
			defer snapshot.Close()
			silent.p.pausedUntil = sc.w.now + 20*time.Second
			silent.p.Yield()
			_, err = snapshot.Get(sc.ctx, []byte(keys[low]))
			sc.expect(errors.Is(err, router.ErrTooOld), "the silent reader got %v", err)
		})
		sc.until("the reader is silent", func() bool { return silent.p.pausedUntil > 0 })

		// The primary's version is overwritten and collected while the other lock stands.
		dying.p.onWrite = func(kind kv.WriteKind) {
			if kind == kv.ResolveLocks {
				sc.cutLinks(dying.p.name, sc.machines...)
				sc.w.after(0, dying.p.kill)
			}
		}
		dying.spawn(func() { _ = sc.prepare(dying.c, low, high)(sc.ctx) })
		sc.pollUntil("the writer is dead", func() bool { return dying.p.dead })
		sc.increment(low, low)
		sc.must(sc.db.Merge(sc.ctx, []byte(cut)))
		sc.awaitingStep(events.GarbageCollected)()

		live, err := sc.db.Snapshot(sc.ctx)
		sc.must(err)
		defer live.Close()
		seen := sc.number(live, keys[low])
		sc.increment(low, low, low, high)
		silent.join()
		sc.expect(sc.number(live, keys[low]) == seen, "the live reader's view has changed")
	})
}

// Every replica stops rather than apply a write beneath its range's last.
func TestTimestampFromNoOracleStopsNoNode(t *testing.T) {
	setup{splits: cut}.run(t, func(sc scenario) {
		_, err := client.Invoke(sc.ctx, client.Of(sc.db), api.Target{Key: []byte(cut)}, api.LowerBarrier, api.LowerRequest{ReadTS: 1 << 60})
		sc.must(err)
		for _, m := range sc.shuffledMachines() {
			sc.increment(high)
			sc.transferLeader(high, m)
		}
		sc.must(sc.db.Merge(sc.ctx, []byte(cut)))
		sc.increment(low, high)
	})
}
