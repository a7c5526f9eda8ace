package sim

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// readFromFormerLeader stops m, which leads high, while the others make a change and
// overwrite the key. It goes on, still cut off, with a read of u's waiting for it.
func (d drill) readFromFormerLeader(u user, m *machine, change, atWaking func()) {
	wake := d.w.now + 8*time.Second
	m.p.pausedUntil = wake
	d.sever(m.addr, d.machines...)
	d.sever(u.p.name, slices.DeleteFunc(d.cast(), func(other *machine) bool { return other == m })...)
	change()
	d.bump(high)
	d.expect(d.w.now < wake, "the others took too long")
	d.director.sleep(wake - d.w.now - 50*time.Millisecond)
	u.spawn(func() {
		err := u.c.get(d.ctx, high)
		d.expect(errors.Is(err, router.ErrUnavailable), "the former leader answered: %v", err)
	})
	d.director.sleep(60 * time.Millisecond)
	atWaking()
	u.join()
}

func nothing() {}

func TestSurvivesAFormerOwnerThatStillAnswers(t *testing.T) {
	t.Run("split", func(t *testing.T) {
		setup{}.rehearse(t, func(d drill) {
			m := d.cast()[0]
			d.lead(high, m)
			d.readFromFormerLeader(d.newUser(high), m, func() {
				d.bump(low)
				d.must(d.db.Split(d.ctx, []byte(cut)))
			}, nothing)
		})
	})
	t.Run("merge", func(t *testing.T) {
		setup{cuts: cut}.rehearse(t, func(d drill) {
			u := d.newUser(high)
			d.merge(func(d merging) {
				d.miss(d.ms[1])
				d.readFromFormerLeader(u, d.ms[1], nothing, nothing)
			})
		})
	})
}

func TestSurvivesALeaderWhoseClockHasStopped(t *testing.T) {
	t.Run("set back", func(t *testing.T) {
		setup{}.rehearse(t, func(d drill) {
			m := d.cast()[0]
			d.lead(high, m)
			d.readFromFormerLeader(d.newUser(high), m, func() { m.p.skew -= 9 * time.Second }, nothing)
		})
	})
	t.Run("late transfer", func(t *testing.T) {
		setup{}.rehearse(t, func(d drill) {
			ms := d.cast()
			d.lead(high, ms[0])
			u := d.newUser(high)
			held, release := d.hold(func(_, _ *process, m rpc.Message) bool { return carries(m, pb.MsgTimeoutNow) })
			ctx, cancel := d.director.WithTimeout(d.ctx, 300*time.Millisecond)
			defer cancel()
			d.expect(d.db.Transfer(ctx, []byte(keys[high]), ms[1].id) != nil && len(*held) > 0, "the transfer was not held up")
			d.bump(high) // so the leader has given up on it
			d.readFromFormerLeader(u, ms[0], release, nothing)
		})
	})
}

func TestSurvivesOldHeartbeatRepliesToANewRead(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		m := d.cast()[0]
		d.lead(high, m)
		u, earlier := d.newUser(high), d.newUser(high)
		held, release := d.hold(func(_, to *process, msg rpc.Message) bool { return to == m.p && carries(msg, pb.MsgHeartbeatResp) })
		earlier.spawn(func() { _ = earlier.c.get(d.ctx, high) })
		d.director.sleep(250 * time.Millisecond)
		d.expect(len(*held) > 0 && earlier.running > 0, "the earlier read is not waiting for its replies")
		d.readFromFormerLeader(u, m, nothing, release)
		earlier.join()
	})
}

func TestSurvivesLosingTheLeaderOfASleepingGroup(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		ms := d.cast()
		d.lead(low, ms[0])
		d.director.sleep(2 * time.Second)
		d.sever(ms[0].addr, ms[1])
		d.bump(low)
		d.director.sleep(5 * time.Second)
		d.sever(ms[0].addr, ms[2])
		// No request helps to wake the group, and only one survivor has the whole log.
		d.director.sleep(3 * time.Second)
		lagging, _ := ms[1].disk.replica(d.desc(low).ID)
		d.expect(lagging.Applied == d.holders()[low].Applied, "no new leader has brought the follower up to date")
		d.bump(low)
	})
}

func TestSurvivesAPartialPartition(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		ms := d.cast()
		d.lead(low, ms[0])
		term, stop := d.info(low).Term, d.load(low)
		d.sever(ms[0].addr, ms[1])
		d.director.sleep(5 * time.Second)
		delete(d.net.cuts, [2]string{ms[1].addr, ms[0].addr})
		d.director.sleep(5 * time.Second)
		d.expect(d.info(low).Term == term, "one bad link took the term from %d to %d", term, d.info(low).Term)

		d.mend()
		d.director.sleep(2 * time.Second)
		for _, m := range ms[1:] { // the leader is heard, but hears nothing
			d.net.cuts[[2]string{m.addr, ms[0].addr}] = true
		}
		d.director.sleep(5 * time.Second)
		stop()
		now := d.info(low)
		d.expect(now.Leader != 0 && now.Leader != ms[0].id && now.Term <= term+2, "node %d leads in term %d, after term %d", now.Leader, now.Term, term)
	})
}

func TestSurvivesALostQuorumThatReturns(t *testing.T) {
	setup{nodes: 5, cuts: cut}.rehearse(t, func(d drill) {
		d.director.sleep(5 * time.Second)
		var kept, lost []*machine
		for _, m := range d.cast() {
			if _, system := m.disk.replica(kv.SystemRange); system {
				kept = append(kept, m)
			} else {
				lost = append(lost, m)
			}
		}
		d.move(low, kept...)
		d.move(high, kept[0], lost[0], lost[1])
		lost[0].crash(true)
		lost[1].crash(true)
		stop, u := d.load(low), d.newUser()
		u.spawn(func() {
			began, err := d.w.now, u.c.get(d.ctx, high)
			d.expect(errors.Is(err, router.ErrUnavailable) && strings.Contains(err.Error(), d.desc(high).String()) &&
				d.w.now-began < router.DefaultTimeout+time.Second, "after %v, a read gave %v", d.w.now-began, err)
		})
		u.join()
		stop()
	})
}

func TestSurvivesAnOldRouteFromALaggingReplica(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		ms := d.cast()
		d.lead(low, ms[0])
		d.starve(ms[1], d.desc(low).ID)
		d.must(d.db.Split(d.ctx, []byte(cut)))
		u, right, asked := d.newUser(high), d.desc(high), 0
		_, release := d.hold(func(from, to *process, m rpc.Message) bool {
			if frame, ok := m.(*rpc.RequestFrame); ok && from == u.p {
				for _, q := range frame.Requests {
					if q.Op == api.OpGet && to == ms[1].p {
						asked++
					}
					d.expect(q.Op != api.OpGet || q.Range == right.ID, "the router went back to range %d", q.Range)
				}
			}
			return false
		})
		// With no leader to be had, the router tries every replica.
		elect := d.watch.withhold(func(_, _ *machine, g kv.RangeID, _ *pb.Message) bool { return g == right.ID })
		u.spawn(func() { d.must(u.c.get(d.ctx, high)) })
		d.director.sleep(5 * time.Second)
		elect()
		u.join()
		release()
		d.expect(asked > 0 && asked < 50, "the lagging replica was asked %d times in 5 s", asked)
	})
}

func TestSurvivesTheOracleMovingAndItsClockJumping(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		var highest kv.OracleTS
		ms, stop := d.cast(), false
		users := []user{d.newUser(), d.newUser()}
		for _, u := range users {
			u.spawn(func() {
				for ; !stop; u.p.sleep(d.w.between(0, 50*time.Millisecond)) {
					before := highest
					tick, err := router.Invoke(d.ctx, u.db, router.Target{System: true}, api.GetTimestamp, api.None{})
					d.expect(err == nil && tick > before, "after tick %d came %d: %v", before, tick, err)
					highest = max(highest, tick)
				}
			})
		}
		for i, jump := range []time.Duration{time.Hour, 0, -time.Hour, 0, 0} {
			before := highest
			d.leadSystem(ms[i%2])
			ms[i%2].p.skew += jump
			d.until("ticks flow", func() bool { return highest > before })
			d.director.sleep(500 * time.Millisecond)
		}
		d.restart(ms...)
		before := highest
		d.until("ticks flow", func() bool { return highest > before })
		stop = true
		users[0].join()
		users[1].join()
	})
}

func TestStreamsOfAnEarlierLifeDeposeNobodyAsTheyEnd(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		m := d.cast()[0]
		m.crash(true)
		m.start()
		d.lead(low, m)
		term := d.info(low).Term
		d.director.sleep(keepalive + 2*time.Second)
		d.expect(d.info(low).Term == term, "the term went from %d to %d", term, d.info(low).Term)
	})
}
