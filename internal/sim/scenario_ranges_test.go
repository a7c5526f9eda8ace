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
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

func TestSurvivesSnapshotsOfBothHalvesOfAMissedSplit(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		ms, refused := sc.shuffledMachines(), sc.awaitingStep(events.SnapshotOverlapped)
		sc.transferLeader(low, ms[0])
		release := sc.withholdFromReplica(ms[1], sc.desc(low).ID)
		sc.must(sc.db.Split(sc.ctx, []byte(cut)))
		stop := sc.load(high)
		refused()
		sc.truncatePast(ms[1], ms[0], low)
		sc.expect(len(ms[1].disk.replicas()) == 1, "the right half came before the left had shrunk")
		installed := sc.traced(events.SnapshotInstalled)
		release()
		sc.until("both halves are installed", func() bool { return sc.traced(events.SnapshotInstalled) >= installed+2 })
		stop()
	})
}

func TestSurvivesASplitAppliedAfterItsRightHalfHasMoved(t *testing.T) {
	setup{nodes: 4, noMoves: true}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		late := ms[2]
		sc.move(low, ms[:3]...)
		sc.until("all have the move", func() bool { return sc.laggingMachine(sc.desc(low), sc.holders()[low].Applied.Index) == nil })
		release := sc.withholdFromReplica(late, sc.desc(low).ID)
		sc.must(sc.db.Split(sc.ctx, []byte(cut)))
		right := sc.desc(high)
		old, _ := right.Members.On(late.id)
		sc.transferLeader(high, ms[1])
		_, voted := late.votes[right.ID]
		sc.expect(!voted, "a replica voted before it existed")
		sc.move(high, ms[0], ms[1], ms[3])
		sc.increment(high)

		release()
		sc.until("the split has made the replica, and it is removed", func() bool { return late.disk.removed[replicaName{right.ID, old.Replica}] })
		sc.move(high, late, ms[0], ms[1])
		again, _ := sc.desc(high).Members.On(late.id)
		sc.expect(again.Replica > old.Replica, "replica %d came back as %d", old.Replica, again.Replica)
	})
}

// mergeScenario is a scenario in which ms[0] leads the left range, and ms[1] the right.
type mergeScenario struct {
	scenario
	ms          []*machine
	left, right *kv.Descriptor
}

// hang withholds the merge's outcome, once the right range is frozen.
func (sc mergeScenario) hang() (release func()) {
	sc.watch.when(events.FreezeConfirmed, func(moment) {
		release = sc.watch.withhold(func(_, _ *machine, g kv.RangeID, m *pb.Message) bool {
			return g == sc.left.ID && m.GetType() == pb.MsgApp
		})
	})
	sc.pollUntil("the right range is frozen everywhere", func() bool {
		return release != nil && !slices.ContainsFunc(sc.ms, func(m *machine) bool {
			s, _ := m.disk.replica(sc.right.ID)
			return !s.Frozen
		})
	})
	return release
}

// miss has a node agree to the merge, and hear no more of it.
func (sc mergeScenario) miss(m *machine) (release func()) {
	var atConfirmation func(moment)
	atConfirmation = func(now moment) {
		if now.m == m {
			release = sc.withholdFromReplica(m, sc.left.ID)
		} else {
			sc.watch.when(now.Step, atConfirmation)
		}
	}
	sc.watch.when(events.FreezeConfirmed, atConfirmation)
	sc.until("the others have merged", func() bool { return sc.desc(high).ID == sc.left.ID })
	return release
}

// merge runs a script while a user asks for a merge, which must succeed.
func (sc scenario) merge(steps func(mergeScenario)) {
	m := mergeScenario{sc, sc.shuffledMachines(), sc.desc(low), sc.desc(high)}
	sc.transferLeader(low, m.ms[0])
	sc.transferLeader(high, m.ms[1])
	u := sc.newUser()
	u.spawn(func() {
		ctx, cancel := u.p.WithTimeout(sc.ctx, recoveryTimeout)
		defer cancel()
		sc.must(u.db.Merge(ctx, []byte(cut)))
	})
	steps(m)
	u.join()
	sc.expect(sc.desc(high).ID == sc.desc(low).ID, "the ranges have not merged")
}

func completeBySnapshot(sc mergeScenario) {
	release, completed := sc.miss(sc.ms[2]), sc.awaitingStep(events.SnapshotCompletedMerge)
	sc.truncatePast(sc.ms[2], sc.ms[0], low)
	release()
	completed()
}

func TestSurvivesAnInterruptedMerge(t *testing.T) {
	for name, steps := range map[string]func(mergeScenario){
		"the driver dies": func(sc mergeScenario) {
			undone := sc.awaitingStep(events.MergeAborted)
			sc.watch.when(events.FreezeConfirmed, func(moment) { sc.w.after(0, func() { sc.restart(sc.ms[0]) }) })
			undone()
		},
		"the driver is deposed with the outcome in doubt": func(sc mergeScenario) {
			release := sc.hang()
			sc.driver.sleep(100 * time.Millisecond)
			sc.cutLinks(sc.ms[0].addr, sc.ms...)
			undone := sc.awaitingStep(events.MergeAborted)
			release()
			undone()
			sc.increment(high)
			sc.heal()
		},
		"a replica lags at the first attempt": func(sc mergeScenario) {
			release, undone := sc.withholdFromReplica(sc.ms[2], sc.right.ID), sc.awaitingStep(events.MergeAborted)
			undone()
			sc.expect(sc.desc(high).ID == sc.right.ID, "the ranges merged without a replica")
			release()
		},
		"the left range is asked to split": func(sc mergeScenario) {
			sc.w.after(time.Second, sc.hang())
			sc.must(sc.db.Split(sc.ctx, []byte("a")))
		},
		"all nodes crash while it is frozen": func(sc mergeScenario) {
			release := sc.hang()
			sc.restart(sc.ms...)
			release()
		},
		"a snapshot completes it": completeBySnapshot,
		"a snapshot replaces a frozen replica": func(sc mergeScenario) {
			proceed := sc.hang()
			release, installed := sc.withholdFromReplica(sc.ms[2], sc.right.ID), sc.awaitingStep(events.SnapshotOfFrozenRange)
			sc.truncatePastWith(sc.ms[2], sc.ms[1], sc.right.ID, func() {
				_, err := client.Invoke(sc.ctx, client.Of(sc.db), api.Target{Key: []byte(cut)}, api.Freeze, *sc.right)
				sc.must(err)
			})
			release()
			installed()
			proceed()
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup{splits: cut}.run(t, func(sc scenario) {
				stop := sc.load(low, high)
				sc.merge(steps)
				stop()
			})
		})
	}
}

func TestSurvivesSnapshotsForARemovedReplica(t *testing.T) {
	setup{nodes: 4, noMoves: true}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		stale, removed := ms[1], ms[2]
		sc.move(low, ms[:3]...)
		sc.until("all have the move", func() bool { return sc.laggingMachine(sc.desc(low), sc.holders()[low].Applied.Index) == nil })
		old, _ := sc.desc(low).Members.On(removed.id)
		// The stale replica goes on asking the removed one for its vote, and offers to create it.
		release := sc.withholdFromReplica(stale, sc.desc(low).ID)
		sc.move(low, ms[0], stale, ms[3])
		sc.restart(stale) // quiesced, it would miss nothing
		sc.awaitingStep(events.SnapshotOfRemovedMember)()
		sc.restart(removed)
		sc.awaitingStep(events.SnapshotOfRemovedMember)()
		release()
		sc.move(low, ms[:3]...)
		again, _ := sc.desc(low).Members.On(removed.id)
		sc.expect(again.Replica > old.Replica, "replica %d came back as %d", old.Replica, again.Replica)
	})
}

func TestSurvivesTheReturnOfARangeThatWasMergedAway(t *testing.T) {
	setup{nodes: 4, splits: cut, noMoves: true}.run(t, func(sc scenario) {
		ms, right := sc.shuffledMachines(), sc.desc(high).ID
		sc.move(high, ms[1:]...)
		orphaned := func() bool { _, ok := ms[3].disk.replica(right); return ok }
		sc.until("the node has its replica", orphaned)
		sc.increment(high)
		sc.driver.sleep(time.Second) // until it has synced what the split made
		ms[3].crash(false)
		sc.move(high, ms[:3]...)
		sc.move(low, ms[:3]...)
		sc.must(sc.db.Merge(sc.ctx, []byte(cut)))
		sc.increment(high)
		sc.driver.sleep(3 * time.Second)
		sc.expect(orphaned(), "the node had no replica to bring back")
		ms[3].start()
		sc.until("the orphan is collected", func() bool { return !orphaned() })
	})
}

func TestSurvivesDataDeletedUnderARead(t *testing.T) {
	for name, remove := range map[string]func(scenario, []*machine){
		"removal": func(sc scenario, ms []*machine) { sc.move(high, ms[1:]...) },
		"snapshot": func(sc scenario, ms []*machine) {
			sc.transferLeader(low, ms[1])
			release := sc.withholdFromReplica(ms[0], sc.desc(low).ID)
			sc.must(sc.db.Split(sc.ctx, []byte(cut)))
			sc.withholdFromReplica(ms[0], sc.desc(high).ID)
			sc.truncatePast(ms[0], ms[1], low)
			release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup{nodes: 4, noMoves: true}.run(t, func(sc scenario) {
				ms := sc.shuffledMachines()
				sc.move(high, ms[:3]...)
				m, u, group := ms[0], sc.newUser(high), sc.desc(high).ID
				sc.driver.sleep(3 * time.Second) // so that nothing else is reading
				held := false
				m.disk.onRead = func() {
					m.disk.onRead = nil
					held = true
					for held {
						m.p.sleep(10 * time.Millisecond)
					}
				}
				u.spawn(func() { sc.must(u.c.get(sc.ctx, high)) })
				sc.pollUntil("the read is past its check", func() bool { return held })
				remove(sc, ms)
				sc.pollUntil("the key is gone, if only to come back in another range", func() bool {
					s, ok := m.disk.replica(group)
					return !ok || !s.Desc.Span.Contains([]byte(keys[high]))
				})
				answered := false
				_, release := sc.hold(func(from, to *process, msg rpc.Message) bool {
					frame, ok := msg.(*rpc.ResponseFrame)
					if ok && from == m.p && to == u.p && !answered && frame.Responses[0].Tag != 0 { // a heartbeat has no tag
						answered = true
						sc.expect(frame.Responses[0].Code == api.Redirect, "the read was answered with code %d", frame.Responses[0].Code)
					}
					return false
				})
				held = false
				sc.until("the read is answered", func() bool { return answered })
				release()
				u.join()
			})
		})
	}
}

func TestWritesThatRaceASplitLeaveNoSlivers(t *testing.T) {
	const most, writers, each = 16 << 10, 16, 60
	setup{adjust: func(o *Options) { o.Settings.RangeMaxBytes, o.Settings.AutoMerge = most, false }}.run(t, func(sc scenario) {
		sc.must(sched.Each(sc.driver, writers, writers, func(int) (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = sc.db.Put(sc.ctx, fmt.Appendf(nil, "k%09d", sc.w.IntN(1e9)), make([]byte, 400))
				sc.driver.sleep(sc.w.between(0, 100*time.Millisecond))
			}
			return err
		}))
		sc.driver.sleep(20 * time.Second)
		infos, err := sc.db.Ranges(sc.ctx)
		sc.must(err)
		for _, r := range infos {
			sc.expect(r.Bytes > most/5 && r.Bytes <= most, "the range at %q was left with %d bytes", r.Start, r.Bytes)
		}
	})
}

func TestARangeThatWentColdBetweenCutsMergesWhenOneIsReleased(t *testing.T) {
	setup{splits: "c f", adjust: func(o *Options) { o.Settings.MergeAfter = time.Minute }}.run(t, func(sc scenario) {
		count := func() int {
			ranges, err := sc.db.Ranges(sc.ctx)
			sc.must(err)
			return len(ranges)
		}
		sc.driver.sleep(3 * time.Minute)
		before, cut := count(), []byte("f")
		_, err := client.Invoke(sc.ctx, client.Of(sc.db), api.Target{Key: cut}, api.Split, api.SplitRequest{Key: cut, Release: true})
		sc.must(err)
		sc.driver.sleep(30 * time.Second)
		sc.expect(count() == before-1, "%d ranges have become %d", before, count())
	})
}

func TestSurvivesAscendingBurstsAndOneBusyRange(t *testing.T) {
	const most = 16 << 10
	setup{nodes: 5, splits: "d g i", adjust: func(o *Options) { o.Settings.RangeMaxBytes = most }}.run(t, func(sc scenario) {
		for i := range 120 {
			sc.must(sc.db.Put(sc.ctx, fmt.Appendf(nil, "i%04d", i), make([]byte, 1000)))
			sc.driver.sleep(100 * time.Millisecond)
			if i%40 == 39 {
				sc.driver.sleep(10 * time.Second)
			}
		}
		infos, err := sc.db.Ranges(sc.ctx)
		sc.must(err)
		sc.expect(len(infos) > 10 && sc.traced(events.RangesMerged) == 0, "%d ranges are left after %d merges", len(infos), sc.traced(events.RangesMerged))
		for _, r := range infos[3 : len(infos)-1] {
			sc.expect(r.Bytes > most*6/10 && r.Bytes <= most, "the range at %q was left with %d bytes", r.Start, r.Bytes)
		}

		layout := func() string {
			infos, err := sc.db.Ranges(sc.ctx)
			sc.must(err)
			for i := range infos {
				infos[i].Bytes = 0
			}
			return fmt.Sprint(infos)
		}
		stop := sc.load(high)
		sc.driver.sleep(5 * time.Second)
		before := layout()
		sc.driver.sleep(10 * time.Second)
		sc.expect(layout() == before, "under a steady load, %s became %s", before, layout())
		stop()
	})
}

// Operators to even out the leaders of new ranges are on their way while the user chooses.
func TestSurvivesAnOperatorThatWasPlannedBeforeAUsersTransfer(t *testing.T) {
	setup{nodes: 3}.run(t, func(sc scenario) {
		sc.driver.sleep(2 * time.Second)
		chosen := sc.info(low).Leader
		for _, key := range keys[1:] {
			sc.must(sc.db.Split(sc.ctx, []byte(key)))
		}
		for _, key := range keys {
			sc.driver.sleep(sc.w.between(0, 60*time.Millisecond))
			sc.must(sc.db.Transfer(sc.ctx, []byte(key), chosen))
		}
		sc.driver.sleep(3 * time.Second)
		for key := range keys {
			sc.expect(sc.info(key).Leader == chosen, "the range of %q has left node %d", keys[key], chosen)
		}
	})
}

// A new leader's measured load starts at zero, which must not pass for a cool range.
func TestSurvivesHotRangesThatLookCoolAfterATransfer(t *testing.T) {
	setup{nodes: 3, splits: "b c d e f g h i"}.run(t, func(sc scenario) {
		const ranges = 9
		leaders := func() (all [ranges]router.NodeID) {
			infos, err := sc.db.Ranges(sc.ctx)
			sc.must(err)
			for i := range all {
				all[i] = infos[i].Leader
			}
			return all
		}
		sc.driver.sleep(3 * time.Second)
		u, stopped, last := sc.newUser(), false, leaders()
		for i, leader := range last {
			pause := 50 * time.Millisecond
			if leader == last[0] {
				pause = sc.w.between(2*time.Millisecond, 6*time.Millisecond)
			}
			for range 2 {
				u.spawn(func() {
					for ; !stopped; u.p.sleep(pause) {
						_, err := u.c.db.GetMany(sc.ctx, [][]byte{{byte('a' + i)}})
						sc.must(err)
					}
				})
			}
		}
		var former [ranges][]router.NodeID
		for range 120 {
			sc.driver.sleep(100 * time.Millisecond)
			for i, leader := range leaders() {
				if leader != 0 && leader != last[i] {
					sc.expect(!slices.Contains(former[i], leader), "the lead of range %c went from %v to %d, and back to %d", 'a'+i, former[i], last[i], leader)
					last[i], former[i] = leader, append(former[i], last[i])
				}
			}
		}
		stopped = true
		u.join()
		sc.expect(len(slices.Concat(former[:]...)) > 0, "one node still leads every hot range")
	})
}
