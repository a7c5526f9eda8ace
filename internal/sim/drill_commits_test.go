package sim

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// unanswered returns once a write of high has been applied, and its answer lost.
func (d drill) unanswered(u user, kind kv.WriteKind, write func()) {
	u.p.onWrite = func(sent kv.WriteKind) {
		if sent == kind {
			u.p.onWrite = nil
			u.deafen(true)
		}
	}
	before := d.number(d.db, keys[high])
	u.spawn(write)
	d.until("the write is applied", func() bool { return d.number(d.db, keys[high]) != before })
}

func TestSurvivesARetryAfterEverythingHasChanged(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		u, retried := d.newUser(high), d.awaiting("write retried in doubt")
		d.unanswered(u, kv.Increment, func() { d.must(u.c.increment(d.ctx, high)) })
		d.bump(high)
		d.must(d.db.Split(d.ctx, []byte(cut)))
		d.lead(high, d.cast()[0])
		d.restart(d.machines...)
		d.bump(high)
		u.deafen(false)
		u.join()
		retried()
	})
}

func TestSurvivesALostAnswerToACommit(t *testing.T) {
	for name, c := range map[string]struct {
		then func(u user, cancel context.CancelCauseFunc)
		want error
	}{
		"conflict":     {func(u user, _ context.CancelCauseFunc) { u.deafen(false) }, nil},
		"cancellation": {func(_ user, cancel context.CancelCauseFunc) { cancel(nil) }, router.ErrUnknownOutcome},
		"shutdown":     {func(u user, _ context.CancelCauseFunc) { u.spawn(func() { u.must(u.db.Close()) }) }, router.ErrUnknownOutcome},
	} {
		for cuts, step := range map[string]kv.WriteKind{"": kv.OnePhaseCommit, cut: kv.Commit} {
			t.Run(fmt.Sprintf("%s in %d ranges", name, 1+len(cuts)), func(t *testing.T) {
				setup{cuts: cuts}.rehearse(t, func(d drill) {
					u := d.newUser(low, high)
					ctx, cancel := u.p.WithCancel(d.ctx)
					d.unanswered(u, step, func() {
						err := d.prepare(u.c, low, high)(ctx)
						d.expect(errors.Is(err, c.want), "the commit gave %v", err)
					})
					d.bump(low, high)
					c.then(u, cancel)
					u.join()
				})
			})
		}
	}
}

func TestSurvivesTheLateLockOfAnAbortedTransaction(t *testing.T) {
	setup{cuts: cut}.rehearse(t, func(d drill) {
		ms, anchor := d.cast(), keyIndex([]byte("a"))
		d.lead(low, ms[0])
		d.lead(high, ms[1])
		u, other := d.newUser(low, high), d.newUser(low, high)
		locking := map[*process]bool{}
		_, release := d.hold(func(from, to *process, m rpc.Message) bool {
			_, request := m.(*rpc.RequestFrame)
			return request && locking[from] && to == ms[0].p
		})
		undone := d.w.reached["abandoned transaction undone"]
		for i, u := range []user{u, other} {
			u.p.onWrite = func(kv.WriteKind) { locking[u.p] = true }
			u.spawn(func() {
				err := d.prepare(u.c, anchor, high+i)(d.ctx)
				d.expect(err == nil || errors.Is(err, router.ErrConflict), "the commit gave %v", err)
			})
		}
		d.until("both are given up for dead", func() bool { return d.w.reached["abandoned transaction undone"] >= undone+2 })
		fenced := d.awaiting("lock fenced out")
		release()
		fenced()
		u.join()
		other.join()
	})
}

func TestSurvivesAnOlderCommitAfterARead(t *testing.T) {
	for name, change := range map[string]func(drill){
		"new leader": func(d drill) {
			for _, m := range d.cast()[:2] {
				d.lead(high, m)
			}
		},
		"merge": func(d drill) { d.must(d.db.Merge(d.ctx, []byte(cut))) },
		"merge by snapshot": func(d drill) {
			d.merge(func(d merging) {
				completeBySnapshot(d)
				d.lead(high, d.ms[2])
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup{cuts: cut}.rehearse(t, func(d drill) {
				older := d.prepare(d.c, high)
				reader, err := d.db.Begin(d.ctx)
				d.must(err)
				seen := d.number(reader, keys[high])
				change(d)
				d.must(older(d.ctx))
				d.expect(d.number(reader, keys[high]) == seen, "a commit has landed beneath a read")
				d.must(reader.Rollback())
			})
		})
	}
}

func TestSurvivesCollectionAroundReadersAndLocks(t *testing.T) {
	setup{cuts: cut, adjust: func(o *Options) { o.Settings.History = time.Second }}.rehearse(t, func(d drill) {
		silent, dying := d.newUser(), d.newUser(low, high)
		silent.spawn(func() {
			snapshot, err := silent.db.Snapshot(d.ctx)
			d.must(err)
			defer snapshot.Close()
			silent.p.pausedUntil = d.w.now + 20*time.Second
			silent.p.Yield()
			_, err = snapshot.Get(d.ctx, []byte(keys[low]))
			d.expect(errors.Is(err, router.ErrTooOld), "the silent reader got %v", err)
		})
		d.until("the reader is silent", func() bool { return silent.p.pausedUntil > 0 })

		// The anchor's version is overwritten and collected while the other lock stands.
		dying.p.onWrite = func(kind kv.WriteKind) {
			if kind == kv.ResolveLocks {
				d.sever(dying.p.name, d.machines...)
				d.w.after(0, dying.p.kill)
			}
		}
		dying.spawn(func() { _ = d.prepare(dying.c, low, high)(d.ctx) })
		d.soon("the writer is dead", func() bool { return dying.p.dead })
		d.bump(low, low)
		d.must(d.db.Merge(d.ctx, []byte(cut)))
		d.awaiting("garbage collected")()

		live, err := d.db.Snapshot(d.ctx)
		d.must(err)
		defer live.Close()
		seen := d.number(live, keys[low])
		d.bump(low, low, low, high)
		silent.join()
		d.expect(d.number(live, keys[low]) == seen, "the live reader's view has changed")
	})
}

// Every replica stops rather than apply a write beneath its range's last.
func TestTickFromNoOracleStopsNoNode(t *testing.T) {
	setup{cuts: cut}.rehearse(t, func(d drill) {
		_, err := router.Invoke(d.ctx, d.db, router.Target{Key: []byte(cut)}, api.LowerBarrier, api.LowerRequest{ReadTS: 1 << 60})
		d.must(err)
		for _, m := range d.cast() {
			d.bump(high)
			d.lead(high, m)
		}
		d.must(d.db.Merge(d.ctx, []byte(cut)))
		d.bump(low, high)
	})
}
