package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

func TestSurvivesSnapshotsOfBothHalvesOfAMissedSplit(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		ms, refused := d.cast(), d.awaiting("overlapping snapshot refused")
		d.lead(low, ms[0])
		release := d.starve(ms[1], d.desc(low).ID)
		d.must(d.db.Split(d.ctx, []byte(cut)))
		stop := d.load(high)
		refused()
		d.outrun(ms[1], ms[0], low)
		d.expect(len(ms[1].disk.replicas()) == 1, "the right half came before the left had shrunk")
		installed := d.w.reached["snapshot installed"]
		release()
		d.until("both halves are installed", func() bool { return d.w.reached["snapshot installed"] >= installed+2 })
		stop()
	})
}

func TestSurvivesASplitAppliedAfterItsRightHalfHasMoved(t *testing.T) {
	setup{nodes: 4, still: true}.rehearse(t, func(d drill) {
		ms := d.cast()
		late := ms[2]
		d.move(low, ms[:3]...)
		d.until("all have the move", func() bool { return d.laggard(d.desc(low), d.holders()[low].Applied.Index) == nil })
		release := d.starve(late, d.desc(low).ID)
		d.must(d.db.Split(d.ctx, []byte(cut)))
		right := d.desc(high)
		old, _ := right.Members.On(late.id)
		d.lead(high, ms[1])
		_, voted := late.votes[right.ID]
		d.expect(!voted, "a replica voted before it existed")
		d.move(high, ms[0], ms[1], ms[3])
		d.bump(high)

		release()
		d.until("the split has made the replica, and it is removed", func() bool { return late.disk.removed[hosted{right.ID, old.Replica}] })
		d.move(high, late, ms[0], ms[1])
		again, _ := d.desc(high).Members.On(late.id)
		d.expect(again.Replica > old.Replica, "replica %d came back as %d", old.Replica, again.Replica)
	})
}

// merging is a drill in which ms[0] leads the left range, and ms[1] the right.
type merging struct {
	drill
	ms          []*machine
	left, right *kv.Descriptor
}

// hang withholds the verdict, once the right range is frozen.
func (d merging) hang() (release func()) {
	d.watch.when("freeze confirmed", func(moment) {
		release = d.watch.withhold(func(_, _ *machine, g kv.RangeID, m *pb.Message) bool {
			return g == d.left.ID && m.GetType() == pb.MsgApp
		})
	})
	d.soon("the right range is frozen everywhere", func() bool {
		return release != nil && !slices.ContainsFunc(d.ms, func(m *machine) bool {
			s, _ := m.disk.replica(d.right.ID)
			return !s.Frozen
		})
	})
	return release
}

// miss has a node agree to the merge, and hear no more of it.
func (d merging) miss(m *machine) (release func()) {
	var atConfirmation func(moment)
	atConfirmation = func(now moment) {
		if now.m == m {
			release = d.starve(m, d.left.ID)
		} else {
			d.watch.when(now.what, atConfirmation)
		}
	}
	d.watch.when("freeze confirmed", atConfirmation)
	d.until("the others have merged", func() bool { return d.desc(high).ID == d.left.ID })
	return release
}

// merge runs a story while a user asks for a merge, which must succeed.
func (d drill) merge(story func(merging)) {
	m := merging{d, d.cast(), d.desc(low), d.desc(high)}
	d.lead(low, m.ms[0])
	d.lead(high, m.ms[1])
	u := d.newUser()
	u.spawn(func() {
		ctx, cancel := u.p.WithTimeout(d.ctx, calmWithin)
		defer cancel()
		d.must(u.db.Merge(ctx, []byte(cut)))
	})
	story(m)
	u.join()
	d.expect(d.desc(high).ID == d.desc(low).ID, "the ranges have not merged")
}

func completeBySnapshot(d merging) {
	release, completed := d.miss(d.ms[2]), d.awaiting("snapshot completed a merge")
	d.outrun(d.ms[2], d.ms[0], low)
	release()
	completed()
}

func TestSurvivesAnInterruptedMerge(t *testing.T) {
	for name, story := range map[string]func(merging){
		"the driver dies": func(d merging) {
			undone := d.awaiting("merge undone")
			d.watch.when("freeze confirmed", func(moment) { d.w.after(0, func() { d.restart(d.ms[0]) }) })
			undone()
		},
		"the driver is deposed with its verdict in doubt": func(d merging) {
			release := d.hang()
			d.director.sleep(100 * time.Millisecond)
			d.sever(d.ms[0].addr, d.ms...)
			undone := d.awaiting("merge undone")
			release()
			undone()
			d.bump(high)
			d.mend()
		},
		"a replica lags at the first attempt": func(d merging) {
			release, undone := d.starve(d.ms[2], d.right.ID), d.awaiting("merge undone")
			undone()
			d.expect(d.desc(high).ID == d.right.ID, "the ranges merged without a replica")
			release()
		},
		"the left range is asked to split": func(d merging) {
			d.w.after(time.Second, d.hang())
			d.must(d.db.Split(d.ctx, []byte("a")))
		},
		"all nodes crash while it is frozen": func(d merging) {
			release := d.hang()
			d.restart(d.ms...)
			release()
		},
		"a snapshot completes it": completeBySnapshot,
		"a snapshot replaces a frozen replica": func(d merging) {
			proceed := d.hang()
			release, installed := d.starve(d.ms[2], d.right.ID), d.awaiting("snapshot of a frozen range")
			d.outrunBy(d.ms[2], d.ms[1], d.right.ID, func() {
				_, err := router.Invoke(d.ctx, d.db, router.Target{Key: []byte(cut)}, api.Freeze, *d.right)
				d.must(err)
			})
			release()
			installed()
			proceed()
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup{cuts: cut}.rehearse(t, func(d drill) {
				stop := d.load(low, high)
				d.merge(story)
				stop()
			})
		})
	}
}

func TestSurvivesSnapshotsForARemovedReplica(t *testing.T) {
	setup{nodes: 4, still: true}.rehearse(t, func(d drill) {
		ms := d.cast()
		stale, removed := ms[1], ms[2]
		d.move(low, ms[:3]...)
		d.until("all have the move", func() bool { return d.laggard(d.desc(low), d.holders()[low].Applied.Index) == nil })
		old, _ := d.desc(low).Members.On(removed.id)
		// The stale replica goes on asking the removed one for its vote, and offers to create it.
		release := d.starve(stale, d.desc(low).ID)
		d.move(low, ms[0], stale, ms[3])
		d.restart(stale) // asleep, it would miss nothing
		d.awaiting("snapshot for a removed replica refused")()
		d.restart(removed)
		d.awaiting("snapshot for a removed replica refused")()
		release()
		d.move(low, ms[:3]...)
		again, _ := d.desc(low).Members.On(removed.id)
		d.expect(again.Replica > old.Replica, "replica %d came back as %d", old.Replica, again.Replica)
	})
}

func TestSurvivesTheReturnOfARangeThatWasMergedAway(t *testing.T) {
	setup{nodes: 4, cuts: cut, still: true}.rehearse(t, func(d drill) {
		ms, right := d.cast(), d.desc(high).ID
		d.move(high, ms[1:]...)
		orphaned := func() bool { _, ok := ms[3].disk.replica(right); return ok }
		d.until("the node has its replica", orphaned)
		d.bump(high)
		d.director.sleep(time.Second) // until it has synced what the split made
		ms[3].crash(false)
		d.move(high, ms[:3]...)
		d.move(low, ms[:3]...)
		d.must(d.db.Merge(d.ctx, []byte(cut)))
		d.bump(high)
		d.director.sleep(3 * time.Second)
		d.expect(orphaned(), "the node had no replica to bring back")
		ms[3].start()
		d.until("the orphan is collected", func() bool { return !orphaned() })
	})
}

func TestSurvivesDataDeletedUnderARead(t *testing.T) {
	for name, remove := range map[string]func(drill, []*machine){
		"removal": func(d drill, ms []*machine) { d.move(high, ms[1:]...) },
		"snapshot": func(d drill, ms []*machine) {
			d.lead(low, ms[1])
			release := d.starve(ms[0], d.desc(low).ID)
			d.must(d.db.Split(d.ctx, []byte(cut)))
			d.starve(ms[0], d.desc(high).ID)
			d.outrun(ms[0], ms[1], low)
			release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup{nodes: 4, still: true}.rehearse(t, func(d drill) {
				ms := d.cast()
				d.move(high, ms[:3]...)
				m, u, group := ms[0], d.newUser(high), d.desc(high).ID
				d.director.sleep(3 * time.Second) // so that nothing else is reading
				held := false
				m.disk.onRead = func() {
					for m.disk.onRead, held = nil, true; held; {
						m.p.sleep(10 * time.Millisecond)
					}
				}
				u.spawn(func() { d.must(u.c.get(d.ctx, high)) })
				d.soon("the read is past its check", func() bool { return held })
				remove(d, ms)
				d.soon("the key is gone, if only to come back in another range", func() bool {
					s, ok := m.disk.replica(group)
					return !ok || !s.Desc.Span.Contains([]byte(keys[high]))
				})
				answered := false
				_, release := d.hold(func(from, to *process, msg rpc.Message) bool {
					if frame, ok := msg.(*rpc.ResponseFrame); ok && from == m.p && to == u.p && !answered {
						answered = true
						d.expect(frame.Responses[0].Code == api.Redirect, "the read was answered with code %d", frame.Responses[0].Code)
					}
					return false
				})
				held = false
				d.until("the read is answered", func() bool { return answered })
				release()
				u.join()
			})
		})
	}
}

func TestWritesThatRaceASplitLeaveNoSlivers(t *testing.T) {
	const most, writers, each = 16 << 10, 16, 60
	setup{adjust: func(o *Options) { o.Settings.RangeMaxBytes, o.Settings.AutoMerge = most, false }}.rehearse(t, func(d drill) {
		d.must(sched.Each(d.director, writers, writers, func(int) (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = d.db.Put(d.ctx, fmt.Appendf(nil, "k%09d", d.w.IntN(1e9)), make([]byte, 400))
				d.director.sleep(d.w.between(0, 100*time.Millisecond))
			}
			return err
		}))
		d.director.sleep(20 * time.Second)
		infos, err := d.db.Ranges(d.ctx)
		d.must(err)
		for _, r := range infos {
			d.expect(r.Bytes > most/5 && r.Bytes <= most, "the range at %q was left with %d bytes", r.Start, r.Bytes)
		}
	})
}

func TestSurvivesAscendingBurstsAndOneBusyRange(t *testing.T) {
	const most = 16 << 10
	setup{nodes: 5, cuts: "d g i", adjust: func(o *Options) { o.Settings.RangeMaxBytes = most }}.rehearse(t, func(d drill) {
		for i := range 120 {
			d.must(d.db.Put(d.ctx, fmt.Appendf(nil, "i%04d", i), make([]byte, 1000)))
			d.director.sleep(100 * time.Millisecond)
			if i%40 == 39 {
				d.director.sleep(10 * time.Second)
			}
		}
		infos, err := d.db.Ranges(d.ctx)
		d.must(err)
		d.expect(len(infos) > 10 && d.w.reached["ranges merged"] == 0, "%d ranges are left after %d merges", len(infos), d.w.reached["ranges merged"])
		for _, r := range infos[3 : len(infos)-1] {
			d.expect(r.Bytes > most*6/10 && r.Bytes <= most, "the range at %q was left with %d bytes", r.Start, r.Bytes)
		}

		layout := func() string {
			infos, err := d.db.Ranges(d.ctx)
			d.must(err)
			for i := range infos {
				infos[i].Bytes = 0
			}
			return fmt.Sprint(infos)
		}
		stop := d.load(high)
		d.director.sleep(5 * time.Second)
		before := layout()
		d.director.sleep(10 * time.Second)
		d.expect(layout() == before, "under a steady load, %s became %s", before, layout())
		stop()
	})
}

// Orders to even out the leaders of new ranges are on their way while the user chooses.
func TestSurvivesAnOrderThatWasPlannedBeforeAUsersTransfer(t *testing.T) {
	setup{nodes: 3}.rehearse(t, func(d drill) {
		d.director.sleep(2 * time.Second)
		chosen := d.info(low).Leader
		for _, key := range keys[1:] {
			d.must(d.db.Split(d.ctx, []byte(key)))
		}
		for _, key := range keys {
			d.director.sleep(d.w.between(0, 60*time.Millisecond))
			d.must(d.db.Transfer(d.ctx, []byte(key), chosen))
		}
		d.director.sleep(3 * time.Second)
		for key := range keys {
			d.expect(d.info(key).Leader == chosen, "the range of %q has left node %d", keys[key], chosen)
		}
	})
}

// A new leader's meter starts at zero, which must not pass for a cool range.
func TestSurvivesHotRangesThatLookCoolAfterATransfer(t *testing.T) {
	setup{nodes: 3, cuts: "b c d e f g h i"}.rehearse(t, func(d drill) {
		const ranges = 9
		leaders := func() (all [ranges]router.NodeID) {
			infos, err := d.db.Ranges(d.ctx)
			d.must(err)
			for i := range all {
				all[i] = infos[i].Leader
			}
			return all
		}
		d.director.sleep(3 * time.Second)
		u, stopped, last := d.newUser(), false, leaders()
		for i, leader := range last {
			pause := 50 * time.Millisecond
			if leader == last[0] {
				pause = d.w.between(2*time.Millisecond, 6*time.Millisecond)
			}
			for range 2 {
				u.spawn(func() {
					for ; !stopped; u.p.sleep(pause) {
						_, err := u.c.db.GetMany(d.ctx, [][]byte{{byte('a' + i)}})
						d.must(err)
					}
				})
			}
		}
		var former [ranges][]router.NodeID
		for range 120 {
			d.director.sleep(100 * time.Millisecond)
			for i, leader := range leaders() {
				if leader != 0 && leader != last[i] {
					d.expect(!slices.Contains(former[i], leader), "the lead of range %c went from %v to %d, and back to %d", 'a'+i, former[i], last[i], leader)
					last[i], former[i] = leader, append(former[i], last[i])
				}
			}
		}
		stopped = true
		u.join()
		d.expect(len(slices.Concat(former[:]...)) > 0, "one node still leads every hot range")
	})
}
