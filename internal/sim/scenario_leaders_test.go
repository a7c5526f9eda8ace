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
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// readFromFormerLeader stops m, which leads high, while the others make a change and
// overwrite the key. It goes on, still cut off, with a read of u's waiting for it.
func (sc scenario) readFromFormerLeader(u user, m *machine, change, atWaking func()) {
	wake := sc.w.now + 8*time.Second
	m.p.pausedUntil = wake
	sc.cutLinks(m.addr, sc.machines...)
	sc.cutLinks(u.p.name, slices.DeleteFunc(sc.shuffledMachines(), func(other *machine) bool { return other == m })...)
	change()
	sc.increment(high)
	sc.expect(sc.w.now < wake, "the others took too long")
	sc.driver.sleep(wake - sc.w.now - 50*time.Millisecond)
	u.spawn(func() {
		err := u.c.get(sc.ctx, high)
		sc.expect(errors.Is(err, router.ErrUnavailable), "the former leader answered: %v", err)
	})
	sc.driver.sleep(60 * time.Millisecond)
	atWaking()
	u.join()
}

func nothing() {}

func TestSurvivesAFormerOwnerThatStillAnswers(t *testing.T) {
	t.Run("split", func(t *testing.T) {
		setup{}.run(t, func(sc scenario) {
			m := sc.shuffledMachines()[0]
			sc.transferLeader(high, m)
			sc.readFromFormerLeader(sc.newUser(high), m, func() {
				sc.increment(low)
				sc.must(sc.db.Split(sc.ctx, []byte(cut)))
			}, nothing)
		})
	})
	t.Run("merge", func(t *testing.T) {
		setup{splits: cut}.run(t, func(sc scenario) {
			u := sc.newUser(high)
			sc.merge(func(sc mergeScenario) {
				sc.miss(sc.ms[1])
				sc.readFromFormerLeader(u, sc.ms[1], nothing, nothing)
			})
		})
	})
}

func TestSurvivesALeaderWhoseClockHasStopped(t *testing.T) {
	t.Run("set back", func(t *testing.T) {
		setup{}.run(t, func(sc scenario) {
			m := sc.shuffledMachines()[0]
			sc.transferLeader(high, m)
			sc.readFromFormerLeader(sc.newUser(high), m, func() { m.p.skew -= 9 * time.Second }, nothing)
		})
	})
	t.Run("late transfer", func(t *testing.T) {
		setup{}.run(t, func(sc scenario) {
			ms := sc.shuffledMachines()
			sc.transferLeader(high, ms[0])
			u := sc.newUser(high)
			held, release := sc.hold(func(_, _ *process, m rpc.Message) bool { return carries(m, pb.MsgTimeoutNow) })
			ctx, cancel := sc.driver.WithTimeout(sc.ctx, 300*time.Millisecond)
			defer cancel()
			sc.expect(sc.db.Transfer(ctx, []byte(keys[high]), ms[1].id) != nil && len(*held) > 0, "the transfer was not held up")
			sc.increment(high) // so the leader has given up on it
			sc.readFromFormerLeader(u, ms[0], release, nothing)
		})
	})
}

func TestSurvivesOldHeartbeatRepliesToANewRead(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		m := sc.shuffledMachines()[0]
		sc.transferLeader(high, m)
		u, earlier := sc.newUser(high), sc.newUser(high)
		held, release := sc.hold(func(_, to *process, msg rpc.Message) bool { return to == m.p && carries(msg, pb.MsgHeartbeatResp) })
		earlier.spawn(func() { _ = earlier.c.get(sc.ctx, high) })
		sc.driver.sleep(250 * time.Millisecond)
		sc.expect(len(*held) > 0 && earlier.running > 0, "the earlier read is not waiting for its replies")
		sc.readFromFormerLeader(u, m, nothing, release)
		earlier.join()
	})
}

func TestSurvivesLosingTheLeaderOfAQuiescedGroup(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		sc.transferLeader(low, ms[0])
		sc.driver.sleep(2 * time.Second)
		sc.cutLinks(ms[0].addr, ms[1])
		sc.increment(low)
		sc.driver.sleep(5 * time.Second)
		sc.cutLinks(ms[0].addr, ms[2])
		// No request helps to wake the group, and only one survivor has the whole log.
		sc.driver.sleep(3 * time.Second)
		lagging, _ := ms[1].disk.replica(sc.desc(low).ID)
		sc.expect(lagging.Applied == sc.holders()[low].Applied, "no new leader has brought the follower up to date")
		sc.increment(low)
	})
}

func TestSurvivesAPartialPartition(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		sc.transferLeader(low, ms[0])
		term, stop := sc.info(low).Term, sc.load(low)
		sc.cutLinks(ms[0].addr, ms[1])
		sc.driver.sleep(5 * time.Second)
		delete(sc.net.cuts, [2]string{ms[1].addr, ms[0].addr})
		sc.driver.sleep(5 * time.Second)
		sc.expect(sc.info(low).Term == term, "one bad link took the term from %d to %d", term, sc.info(low).Term)

		sc.heal()
		sc.driver.sleep(2 * time.Second)
		for _, m := range ms[1:] { // the leader is heard, but hears nothing
			sc.net.cuts[[2]string{m.addr, ms[0].addr}] = true
		}
		sc.driver.sleep(5 * time.Second)
		stop()
		now := sc.info(low)
		sc.expect(now.Leader != 0 && now.Leader != ms[0].id && now.Term <= term+2, "node %d leads in term %d, after term %d", now.Leader, now.Term, term)
	})
}

func TestSurvivesALostQuorumThatReturns(t *testing.T) {
	setup{nodes: 5, splits: cut}.run(t, func(sc scenario) {
		sc.driver.sleep(5 * time.Second)
		var kept, lost []*machine
		for _, m := range sc.shuffledMachines() {
			if _, system := m.disk.replica(kv.SystemRange); system {
				kept = append(kept, m)
			} else {
				lost = append(lost, m)
			}
		}
		sc.move(low, kept...)
		sc.move(high, kept[0], lost[0], lost[1])
		lost[0].crash(true)
		lost[1].crash(true)
		stop, u := sc.load(low), sc.newUser()
		u.spawn(func() {
			began, err := sc.w.now, u.c.get(sc.ctx, high)
			sc.expect(errors.Is(err, router.ErrUnavailable) && strings.Contains(err.Error(), sc.desc(high).String()) &&
				sc.w.now-began < router.DefaultTimeout+time.Second, "after %v, a read gave %v", sc.w.now-began, err)
		})
		u.join()
		stop()
	})
}

func TestSurvivesAnOldRouteFromALaggingReplica(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		sc.transferLeader(low, ms[0])
		sc.withholdFromReplica(ms[1], sc.desc(low).ID)
		sc.must(sc.db.Split(sc.ctx, []byte(cut)))
		u, right, asked := sc.newUser(high), sc.desc(high), 0
		_, release := sc.hold(func(from, to *process, m rpc.Message) bool {
			if frame, ok := m.(*rpc.RequestFrame); ok && from == u.p {
				for _, q := range frame.Requests {
					if q.Op == api.OpGet && to == ms[1].p {
						asked++
					}
					sc.expect(q.Op != api.OpGet || q.Range == right.ID, "the router went back to range %d", q.Range)
				}
			}
			return false
		})
		// With no leader to be had, the router tries every replica.
		elect := sc.watch.withhold(func(_, _ *machine, g kv.RangeID, _ *pb.Message) bool { return g == right.ID })
		u.spawn(func() { sc.must(u.c.get(sc.ctx, high)) })
		sc.driver.sleep(5 * time.Second)
		elect()
		u.join()
		release()
		sc.expect(asked > 0 && asked < 50, "the lagging replica was asked %d times in 5 s", asked)
	})
}

func TestSurvivesTheOracleMovingAndItsClockJumping(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		var highest kv.OracleTS
		ms, stop := sc.shuffledMachines(), false
		users := []user{sc.newUser(), sc.newUser()}
		for _, u := range users {
			u.spawn(func() {
				for ; !stop; u.p.sleep(sc.w.between(0, 50*time.Millisecond)) {
					before := highest
					ts, err := client.Invoke(sc.ctx, client.Of(u.db), api.Target{System: true}, api.GetTimestamp, api.None{})
					sc.expect(err == nil && ts > before, "after timestamp %d came %d: %v", before, ts, err)
					highest = max(highest, ts)
				}
			})
		}
		for i, jump := range []time.Duration{time.Hour, 0, -time.Hour, 0, 0} {
			before := highest
			sc.transferSystemLeader(ms[i%2])
			ms[i%2].p.skew += jump
			sc.until("timestamps are issued", func() bool { return highest > before })
			sc.driver.sleep(500 * time.Millisecond)
		}
		sc.restart(ms...)
		before := highest
		sc.until("timestamps are issued", func() bool { return highest > before })
		stop = true
		users[0].join()
		users[1].join()
	})
}

func TestStreamsOfAnEarlierLifeDeposeNobodyAsTheyEnd(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		m := sc.shuffledMachines()[0]
		m.crash(true)
		m.start()
		sc.transferLeader(low, m)
		term := sc.info(low).Term
		sc.driver.sleep(keepalive + 2*time.Second)
		sc.expect(sc.info(low).Term == term, "the term went from %d to %d", term, sc.info(low).Term)
	})
}
