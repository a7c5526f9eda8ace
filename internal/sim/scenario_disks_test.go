package sim

import (
	"bytes"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

func TestSurvivesACrashAtEveryStepOfApplying(t *testing.T) {
	for victim, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			setup{}.run(t, func(sc scenario) {
				ms, step := sc.shuffledMachines(), 0
				for struck := true; struck; {
					step += scaled(7, 1)
					sc.transferLeader(low, ms[0])
					disarm := sc.crashAtStep(ms[victim], step)
					sc.increment(low, high)
					sc.must(sc.db.Split(sc.ctx, []byte(cut)))
					sc.increment(low, high)
					sc.must(sc.db.Merge(sc.ctx, []byte(cut)))
					struck = disarm()
				}
				sc.expect(step > 20, "there were only %d steps", step)
			})
		})
	}
}

func TestSurvivesPowerLossJustAfterAReply(t *testing.T) {
	blackout := func(sc scenario) {
		sc.increment(low)
		sc.restart(sc.machines...)
		sc.must(sc.c.get(sc.ctx, low))
	}
	for name, nodes := range map[string]int{"one voter": 1, "three voters": 3} {
		t.Run(name, func(t *testing.T) {
			setup{nodes: nodes}.run(t, func(sc scenario) {
				for range 8 {
					blackout(sc)
				}
				sc.expect(sc.w.reached["unsynced writes lost"] > 0, "no crash lost anything")
			})
		})
	}
	t.Run("changing members", func(t *testing.T) {
		setup{}.run(t, func(sc scenario) {
			u := sc.newUser()
			for _, replicas := range []int{1, 3, 1, 3} {
				// The change may be over before the answer comes, or the answer be lost in the crash.
				u.spawn(func() { _ = u.db.SetSetting(sc.ctx, settings.Replicas, strconv.Itoa(replicas)) })
				sc.pollUntil("a change is under way", func() bool { return !sc.desc(low).Members.Stable() })
				blackout(sc)
				u.join()
				sc.until("it has ended", func() bool { return sc.desc(low).Members.Stable() && len(sc.desc(low).Members) == replicas })
			}
		})
	})
}

func TestSurvivesACrashAtEveryStepOfASnapshot(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		ms, step := sc.shuffledMachines(), 0
		for struck := true; struck; {
			step += scaled(3, 1)
			sc.transferLeader(low, ms[0])
			group := sc.desc(low).ID
			release := sc.withholdFromReplica(ms[1], group)
			sc.truncatePast(ms[1], ms[0], low)
			disarm, goal := sc.crashAtStep(ms[1], step), sc.holders()[low].Applied.Index
			release()
			sc.until("it has caught up", func() bool { return sc.laggingMachine(sc.desc(low), goal) == nil })
			struck = disarm()
		}
		sc.expect(step > 6, "there were only %d steps", step)
	})
}

func TestSurvivesUnlikeNodesAndExposesAnAlteredReplica(t *testing.T) {
	setup{splits: cut}.run(t, func(sc scenario) {
		for i, m := range sc.shuffledMachines() {
			sc.limits = multiraft.Limits{LogBytes: 300 << (6 * i), TruncateBytes: 1 << (8 * i)}
			sc.settings.History, sc.settings.RangeMaxBytes = time.Second<<(2*i), 2000<<(4*i)
			m.crash(false)
			for range 40 {
				_ = sc.c.randomCall(sc.ctx) // recorded in the history
			}
			m.start()
			sc.driver.sleep(2 * time.Second)
		}
		sc.increment(low)
		sc.expect(sc.problems() == "", "unlike nodes have diverged")

		m := sc.shuffledMachines()[0]
		var newest pair
		m.disk.visible.Ascend(pair{key: store.VersionKey([]byte(keys[low]), kv.MaxTimestamp)}, func(p pair) bool { newest = p; return false })
		wait := sc.awaitingStep(events.ReplicaRebuilt)
		m.tamper(newest.key, append(bytes.Clone(newest.value), '0'))
		before, found := sc.desc(low), sc.problems()
		named := func(desc *kv.Descriptor) bool { return strings.Contains(found, desc.String()+" at index") }
		sc.expect(named(before) || named(sc.desc(low)), "with a value altered, the check found %q", found)
		wait()
	})
}

func TestSurvivesAWipedDirectory(t *testing.T) {
	setup{splits: cut}.run(t, func(sc scenario) {
		m, stop := sc.shuffledMachines()[0], sc.load(low, high)
		old := m.id
		m.crash(false)
		m.replaceDisk()
		m.start()
		sc.until("its replicas are rebuilt", func() bool { return len(m.disk.replicas()) == 2 })
		stop()
		sc.expect(m.id == 4, "node %d came back empty as node %d", old, m.id)
	})
}

func TestSurvivesAnotherClustersDirectory(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		m, stop := sc.shuffledMachines()[0], sc.load(low)
		m.crash(false)
		own, id := m.disk, m.id
		m.replaceDisk()
		start := func(join []string) *node.Node {
			n, err := node.Start(node.Config{
				Engine: engine{m.disk, sc.driver}, Advertise: m.addr, Join: join, RowCacheBytes: 1,
				Network: port{sc.net, sc.driver}, Runtime: sc.driver, Logger: slog.New(slog.DiscardHandler),
			})
			sc.must(err)
			sc.net.listeners[m.addr] = &listener{sc.driver, n.Serve}
			return n
		}
		sc.must(start(nil).Stop()) // it bootstraps a cluster of its own
		stranger := start(sc.addrs())
		sc.until("the stranger gives up", func() bool { return stranger.Context().Err() != nil })
		err := stranger.Stop()
		sc.expect(errors.Is(err, node.ErrOtherCluster), "it stopped with %v", err)
		stop()
		m.disk, m.id = own, id
	})
}

func TestSurvivesAHangingSync(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		m := sc.shuffledMachines()[0]
		sc.transferLeader(low, m)
		sc.transferSystemLeader(m)
		began := sc.w.now
		m.disk.stalledUntil = began + 20*time.Second
		sc.increment(low)
		sc.must(sc.prepare(sc.c, low, high)(sc.ctx))
		sc.must(sc.db.Split(sc.ctx, []byte(cut)))
		sc.expect(sc.w.now-began < router.DefaultTimeout, "a write, a transaction and a split took %v", sc.w.now-began)
	})
}

func TestSurvivesADeadFollowerWithABoundedLog(t *testing.T) {
	const limit = 4000
	setup{adjust: func(o *Options) { o.Limits.LogBytes = limit }}.run(t, func(sc scenario) {
		ms, group := sc.shuffledMachines(), sc.desc(low).ID
		sc.transferLeader(low, ms[0])
		ms[2].crash(false)
		stop := sc.load(low)
		for range 15 {
			sc.driver.sleep(time.Second)
			for _, m := range ms[:2] {
				s, _ := m.disk.replica(group)
				kept := s.Applied.Index - m.disk.truncated(group)
				sc.expect(kept < limit/64, "%s keeps %d entries, each of more than 64 bytes", m.addr, kept)
			}
		}
		sc.net.delays[[2]string{ms[0].addr, ms[2].addr}] = 300 * time.Millisecond
		before := sc.traced(events.SnapshotInstalled)
		ms[2].start()
		for range 3 {
			goal := sc.holders()[low].Applied.Index
			sc.until("it has caught up", func() bool { return sc.laggingMachine(sc.desc(low), goal) == nil })
		}
		stop()
		sc.expect(sc.traced(events.SnapshotInstalled) == before+1, "it took %d snapshots", sc.traced(events.SnapshotInstalled)-before)
	})
}
