package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

// coldBackup stops a machine for as long as it takes to copy its disk.
func (sc scenario) coldBackup(m *machine) *disk {
	m.crash(false)
	backup := m.disk.backup()
	m.start()
	sc.awaitServing(m)
	return backup
}

func (m *machine) serving() bool {
	if m.node == nil {
		return false
	}
	_, id, _ := m.node.Client()
	return id != 0
}

func (m *machine) clusterID() kv.ClusterID {
	_, _, roster := m.node.Client()
	return roster.Cluster
}

func (sc scenario) awaitServing(ms ...*machine) {
	for _, m := range ms {
		sc.until(m.addr+" serves", m.serving)
	}
}

// expectRefusal starts a machine, and waits for it to refuse its disk without a write.
func (sc scenario) expectRefusal(m *machine, want ...error) {
	var refusal error
	m.onRefusal = func(cause error) { refusal = cause }
	m.disk.onEnable = func() { sc.expect(false, "%s has accepted its disk", m.addr) }
	m.start()
	sc.until(m.addr+" is refused", func() bool { return refusal != nil })
	sc.expect(slices.ContainsFunc(want, func(kind error) bool { return errors.Is(refusal, kind) }), "%s stopped with: %v", m.addr, refusal)
}

// loseWrites has a and b acknowledge writes that c misses, and gives b an earlier disk.
// It leaves all three down.
func (sc scenario) loseWrites(a, b, c *machine, backup func() *disk) {
	c.crash(false)
	earlier := backup()
	sc.transferLeader(low, a)
	sc.increment(low, low, low)
	sc.driver.sleep(time.Second)
	a.crash(false)
	b.crash(false)
	b.disk = earlier
}

func TestARestoredDirectoryWaitsForItsOnlyWitness(t *testing.T) {
	for name, hot := range map[string]bool{"cold": false, "hot": true} {
		t.Run(name, func(t *testing.T) {
			setup{}.run(t, func(sc scenario) {
				ms := sc.shuffledMachines()
				a, b, c := ms[0], ms[1], ms[2]
				sc.loseWrites(a, b, c, func() *disk {
					if hot {
						return b.disk.backup()
					}
					return sc.coldBackup(b)
				})
				b.start()
				c.start()
				sc.driver.sleep(20 * time.Second)
				err := b.node.Ready(sc.ctx)
				sc.expect(!b.serving() && strings.Contains(err.Error(), "is a copy"), "without its witness it says: %v", err)
				a.start()
				sc.expectRefusal(b, node.ErrOutdated)
				b.replaceDisk()
			})
		})
	}
}

func TestADiskThatForgetsIsRefusedByAWitnessThatIsUp(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		a, b, c := ms[0], ms[1], ms[2]
		sc.loseWrites(a, b, c, b.disk.backup)
		b.disk.copied = false
		a.start()
		c.start()
		sc.awaitServing(a, c)
		sc.expectRefusal(b, node.ErrOutdated)
		b.replaceDisk()
	})
}

func TestADiskThatForgetsStopsWhenAWitnessReturns(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		a, b, c := ms[0], ms[1], ms[2]
		sc.loseWrites(a, b, c, b.disk.backup)
		b.disk.copied = false
		var refusal error
		b.onRefusal = func(cause error) { refusal = cause }
		b.start()
		sc.awaitServing(b)
		a.start()
		sc.until("it is refused", func() bool { return refusal != nil })
		b.replaceDisk()
	})
}

// The leader crashes before it has saved what it witnessed, so the copy passes. It lacks
// a write that it acknowledged, and must not elect the node that lacks it too.
func TestACopyThatNoWitnessRemembersKeepsItsAcknowledgements(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		ms, group := sc.shuffledMachines(), sc.desc(low).ID
		a, b, c := ms[0], ms[1], ms[2]
		sc.transferLeader(low, a)
		release := sc.withholdFromReplica(c, group)
		var backup *disk
		sc.pollUntil("a write has gone unwitnessed", func() bool {
			sc.driver.sleep(time.Second)
			backup = b.disk.backup()
			sc.increment(low)
			reached := backup.tracker().Credentials(0).Lineage
			witnessed := func(m *machine) bool { return !reached.Includes(m.disk.tracker().Credentials(b.id).Witnessed) }
			return !witnessed(a) && !witnessed(c)
		})
		for _, m := range ms {
			m.crash(false)
		}
		b.disk = backup
		release()
		release = sc.watch.withhold(func(from, to *machine, _ kv.RangeID, _ *pb.Message) bool { return from == a || to == a })
		sc.restart(ms...)
		sc.awaitServing(ms...)
		brief, cancel := sc.driver.WithTimeout(sc.ctx, 10*time.Second)
		defer cancel()
		err := sc.c.get(brief, low)
		sc.expect(errors.Is(err, router.ErrUnavailable), "without the only node that has the write, a read gave: %v", err)
		release()
	})
}

// Every node crashes before its periodic save. The copy could never apply the merge, since no log
// has the freeze any more. Nothing shows that it is a copy, and either peer must refuse it alone.
func TestACopyFromBeforeAMergeIsRefused(t *testing.T) {
	setup{splits: cut}.run(t, func(sc scenario) {
		sc.merge(func(sc mergeScenario) {
			ms := sc.shuffledMachines()
			m, witness, absent := ms[0], ms[1], ms[2]
			var backup *disk
			sc.pollUntil("the ranges have merged", func() bool {
				if s, found := m.disk.replica(sc.right.ID); found && !s.Frozen {
					backup = m.disk.backup()
				}
				return sc.traced(events.RangesMerged) > 0
			})
			for _, m := range ms {
				m.crash(false)
			}
			m.disk, backup.copied = backup, false
			witness.start()
			sc.awaitServing(witness)
			sc.expectRefusal(m, node.ErrOutdated)
			m.replaceDisk()
			m.start()
			absent.start()
			sc.increment(high)
		})
	})
}

// The range's former node has deleted its log, and crashes before its periodic save. If the copy
// were accepted, the range would be on no node.
func TestACopyFromBeforeItGotTheOnlyReplicaIsRefused(t *testing.T) {
	setup{noMoves: true}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		from, to := ms[0], ms[1]
		id := sc.desc(low).ID
		sc.move(low, from)
		sc.driver.sleep(time.Second)
		backup := to.disk.backup()
		sc.pollUntil("the range has left", func() bool {
			if _, isMember := sc.desc(low).Members.On(from.id); isMember {
				_, err := client.Invoke(sc.ctx, client.Of(sc.db), api.Target{Key: []byte(keys[low])}, api.Colocate, []kv.NodeID{to.id})
				sc.must(err)
			}
			_, found := from.disk.replica(id)
			return !found
		})
		for _, m := range ms {
			m.crash(false)
		}
		latest := to.disk
		to.disk = backup
		from.start()
		ms[2].start()
		sc.expectRefusal(to, node.ErrOutdated)
		to.disk = latest
		to.start()
		sc.move(low, ms...)
	})
}

func TestATwinNeverDisturbsItsOriginal(t *testing.T) {
	for name, copied := range map[string]bool{"files": true, "block device": false} {
		t.Run(name, func(t *testing.T) {
			setup{splits: cut}.run(t, func(sc scenario) {
				m := sc.shuffledMachines()[0]
				sc.driver.sleep(5 * time.Second) // so that the copy is as late as the original
				sc.transferLeader(low, m)
				sc.driver.sleep(time.Second)
				twin := m.newTwin()
				twin.disk.copied = copied
				for range 3 {
					sc.expectRefusal(twin, node.ErrTwin, node.ErrOutdated)
					sc.increment(low, high)
				}
				sc.expect(sc.info(low).Leader == m.id, "the original has lost its leadership")
			})
		})
	}
}

func TestATwinWaitsWhileItsOriginalIsHeard(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		m := sc.shuffledMachines()[0]
		sc.driver.sleep(5 * time.Second)
		twin := m.newTwin()
		twin.disk.onEnable = func() { sc.expect(false, "the twin has taken over") }
		sc.cutLinks(twin.addr, m)
		twin.start()
		sc.driver.sleep(20 * time.Second)
		sc.expect(twin.p != nil, "the twin was refused, so the original was not idle")
		sc.increment(low)
		sc.until("the twin is refused", func() bool { return twin.retired })
	})
}

func TestADirectoryMovesToANewDiskAndAddress(t *testing.T) {
	setup{splits: cut}.run(t, func(sc scenario) {
		m, stop := sc.shuffledMachines()[0], sc.load(low, high)
		cluster := m.clusterID()
		m.crash(false)
		left := &machine{cluster: sc.cluster, addr: m.addr, disk: m.disk}
		m.disk, m.addr = m.disk.backup(), "moved-"+m.addr
		m.start()
		sc.transferLeader(low, m)
		sc.expect(m.clusterID() == cluster, "the move has changed its cluster")
		sc.expectRefusal(left, node.ErrOutdated, node.ErrTwin)
		stop()
	})
}

func TestACopyDoesNotWaitForADecommissionedNode(t *testing.T) {
	setup{nodes: 5}.run(t, func(sc scenario) {
		ms := sc.shuffledMachines()
		ms[1].crash(false)
		ms[1].disk = ms[1].disk.backup()
		sc.must(sc.db.Decommission(sc.ctx, ms[0].id, nil))
		sc.until("it stops", func() bool { return ms[0].retired })
		ms[1].start()
		sc.awaitServing(ms[1])
	})
}

func TestACopyOfTheClusterRunsBesideTheOriginal(t *testing.T) {
	for name, c := range map[string]struct{ originalOn, blockDevice bool }{
		"original on": {true, false}, "original off": {false, false}, "block devices": {false, true},
	} {
		t.Run(name, func(t *testing.T) {
			setup{splits: cut}.run(t, func(sc scenario) {
				sc.put("x", 1)
				original := sc.machines[0].clusterID()
				var copies []*machine
				var addrs []string
				for _, m := range sc.machines {
					m.crash(false)
				}
				for _, m := range sc.shuffledMachines() {
					twin := m.newTwin()
					twin.onRefusal, twin.disk.onWrite = nil, func(store.Engine) {}
					twin.disk.copied = !c.blockDevice
					copies, addrs = append(copies, twin), append(addrs, twin.addr)
				}
				if c.originalOn {
					sc.restart(sc.machines...)
					sc.put("x", 2)
				}
				for _, m := range copies {
					m.join = addrs
					m.start()
					sc.driver.sleep(sc.w.between(0, 2*time.Second))
				}
				db, err := router.Dial(sc.ctx, addrs, sc.options(sc.driver, recoveryTimeout)...)
				sc.must(err)
				sc.expect(sc.number(db, "x") == 1, "the copy does not have the value that was copied")
				for n := 10; n < 13; n++ {
					sc.must(db.Put(sc.ctx, []byte("x"), fmt.Append(nil, n)))
					sc.restart(copies...)
					sc.restart(sc.machines...)
					sc.expect(sc.number(sc.db, "x") < 10, "a put to the copy has landed in the original")
					sc.put("x", 3)
					sc.expect(sc.number(db, "x") == n, "a put to the original has landed in the copy")
				}
				sc.awaitServing(copies...)
				for _, m := range copies {
					sc.expect(m.clusterID() != original, "%s is still in the original's cluster", m.addr)
					m.crash(false)
				}
				sc.must(sc.db.Delete(sc.ctx, []byte("x")))
			})
		})
	}
}

func TestAnOriginalOutlivesATwinThatStartsWithIt(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		m := sc.shuffledMachines()[0]
		m.crash(false)
		twin := m.newTwin()
		sc.driver.sleep(3 * time.Second)
		twin.start()
		sc.driver.sleep(sc.w.between(0, 500*time.Millisecond))
		m.start()
		sc.until("the twin is refused", func() bool { return twin.retired })
		sc.transferLeader(low, m)
	})
}

func TestAnInitialNodeOnAnEmptyDirectoryStopsNoOtherNode(t *testing.T) {
	setup{}.run(t, func(sc scenario) {
		firstNode, others := sc.machines[0], sc.machines[1:]
		firstNode.crash(false)
		for _, m := range others {
			m.join = []string{firstNode.addr}
		}
		sc.restart(others...)
		sc.awaitServing(others...)
		own, id := firstNode.disk, firstNode.id
		firstNode.replaceDisk()
		firstNode.join = []string{}
		firstNode.start()
		sc.driver.sleep(5 * time.Second)
		sc.increment(low)
		sc.restart(others...)
		sc.increment(low)
		firstNode.crash(false)
		firstNode.disk, firstNode.id, firstNode.join = own, id, nil
	})
}
