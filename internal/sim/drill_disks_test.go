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
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

func TestSurvivesACrashAtEveryStepOfApplying(t *testing.T) {
	for victim, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			setup{}.rehearse(t, func(d drill) {
				ms, step := d.cast(), 0
				for struck := true; struck; {
					step += scaled(7, 1)
					d.lead(low, ms[0])
					disarm := d.crashAtStep(ms[victim], step)
					d.bump(low, high)
					d.must(d.db.Split(d.ctx, []byte(cut)))
					d.bump(low, high)
					d.must(d.db.Merge(d.ctx, []byte(cut)))
					struck = disarm()
				}
				d.expect(step > 20, "there were only %d steps", step)
			})
		})
	}
}

func TestSurvivesPowerLossJustAfterAReply(t *testing.T) {
	blackout := func(d drill) {
		d.bump(low)
		d.restart(d.machines...)
		d.must(d.c.get(d.ctx, low))
	}
	for name, nodes := range map[string]int{"one voter": 1, "three voters": 3} {
		t.Run(name, func(t *testing.T) {
			setup{nodes: nodes}.rehearse(t, func(d drill) {
				for range 8 {
					blackout(d)
				}
				d.expect(d.w.reached["unsynced writes lost"] > 0, "no crash lost anything")
			})
		})
	}
	t.Run("changing members", func(t *testing.T) {
		setup{}.rehearse(t, func(d drill) {
			u := d.newUser()
			for _, replicas := range []int{1, 3, 1, 3} {
				// The change may be over before the answer comes, or the answer be lost in the blackout.
				u.spawn(func() { _ = u.db.SetSetting(d.ctx, settings.Replicas, strconv.Itoa(replicas)) })
				d.soon("a change is under way", func() bool { return !d.desc(low).Members.Stable() })
				blackout(d)
				u.join()
				d.until("it has ended", func() bool { return d.desc(low).Members.Stable() && len(d.desc(low).Members) == replicas })
			}
		})
	})
}

func TestSurvivesACrashAtEveryStepOfASnapshot(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		ms, step := d.cast(), 0
		for struck := true; struck; {
			step += scaled(3, 1)
			d.lead(low, ms[0])
			group := d.desc(low).ID
			release := d.starve(ms[1], group)
			d.outrun(ms[1], ms[0], low)
			disarm, goal := d.crashAtStep(ms[1], step), d.holders()[low].Applied.Index
			release()
			d.until("it has caught up", func() bool { return d.laggard(d.desc(low), goal) == nil })
			struck = disarm()
		}
		d.expect(step > 6, "there were only %d steps", step)
	})
}

func TestSurvivesUnlikeNodesAndExposesAnAlteredReplica(t *testing.T) {
	setup{cuts: cut}.rehearse(t, func(d drill) {
		for i, m := range d.cast() {
			d.limits = multiraft.Limits{LogBytes: 300 << (6 * i), TruncateBytes: 1 << (8 * i)}
			d.settings.History, d.settings.RangeMaxBytes = time.Second<<(2*i), 2000<<(4*i)
			m.crash(false)
			for range 40 {
				_ = d.c.act(d.ctx) // recorded in the history
			}
			m.start()
			d.director.sleep(2 * time.Second)
		}
		d.bump(low)
		d.expect(d.problems() == "", "unlike nodes have diverged")

		m := d.cast()[0]
		var newest pair
		m.disk.visible.Ascend(pair{key: store.VersionKey([]byte(keys[low]), kv.MaxTimestamp)}, func(p pair) bool { newest = p; return false })
		wait := d.awaiting(rebuilt)
		m.tamper(newest.key, append(bytes.Clone(newest.value), '0'))
		before, found := d.desc(low), d.problems()
		named := func(desc *kv.Descriptor) bool { return strings.Contains(found, desc.String()+" at index") }
		d.expect(named(before) || named(d.desc(low)), "with a value altered, the check found %q", found)
		wait()
	})
}

func TestSurvivesAWipedDirectory(t *testing.T) {
	setup{cuts: cut}.rehearse(t, func(d drill) {
		m, stop := d.cast()[0], d.load(low, high)
		old := m.id
		m.crash(false)
		m.replaceDisk()
		m.start()
		d.until("its replicas are rebuilt", func() bool { return len(m.disk.replicas()) == 2 })
		stop()
		d.expect(m.id == 4, "node %d came back empty as node %d", old, m.id)
	})
}

func TestSurvivesAnotherClustersDirectory(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		m, stop := d.cast()[0], d.load(low)
		m.crash(false)
		own, id := m.disk, m.id
		m.replaceDisk()
		start := func(join []string) *node.Node {
			n, err := node.Start(node.Config{
				Engine: engine{m.disk, d.director}, Advertise: m.addr, Join: join, RowCacheBytes: 1,
				Network: port{d.net, d.director}, Runtime: d.director, Logger: slog.New(slog.DiscardHandler),
			})
			d.must(err)
			d.net.listeners[m.addr] = &listener{d.director, n.Serve}
			return n
		}
		d.must(start(nil).Stop()) // it founds a cluster of its own
		stranger := start(d.addrs())
		d.until("the stranger gives up", func() bool { return stranger.Context().Err() != nil })
		err := stranger.Stop()
		d.expect(errors.Is(err, node.ErrOtherCluster), "it stopped with %v", err)
		stop()
		m.disk, m.id = own, id
	})
}

func TestSurvivesAHangingSync(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		m := d.cast()[0]
		d.lead(low, m)
		d.leadSystem(m)
		began := d.w.now
		m.disk.stalledUntil = began + 20*time.Second
		d.bump(low)
		d.must(d.prepare(d.c, low, high)(d.ctx))
		d.must(d.db.Split(d.ctx, []byte(cut)))
		d.expect(d.w.now-began < router.DefaultTimeout, "a write, a transaction and a split took %v", d.w.now-began)
	})
}

func TestSurvivesADeadFollowerWithABoundedLog(t *testing.T) {
	const limit = 4000
	setup{adjust: func(o *Options) { o.Limits.LogBytes = limit }}.rehearse(t, func(d drill) {
		ms, group := d.cast(), d.desc(low).ID
		d.lead(low, ms[0])
		ms[2].crash(false)
		stop := d.load(low)
		for range 15 {
			d.director.sleep(time.Second)
			for _, m := range ms[:2] {
				s, _ := m.disk.replica(group)
				kept := s.Applied.Index - m.disk.truncated(group)
				d.expect(kept < limit/64, "%s keeps %d entries, each of more than 64 bytes", m.addr, kept)
			}
		}
		d.net.delays[[2]string{ms[0].addr, ms[2].addr}] = 300 * time.Millisecond
		before := d.w.reached["snapshot installed"]
		ms[2].start()
		for range 3 {
			goal := d.holders()[low].Applied.Index
			d.until("it has caught up", func() bool { return d.laggard(d.desc(low), goal) == nil })
		}
		stop()
		d.expect(d.w.reached["snapshot installed"] == before+1, "it took %d snapshots", d.w.reached["snapshot installed"]-before)
	})
}
