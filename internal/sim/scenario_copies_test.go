package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

// coldBackup stops a machine for as long as it takes to copy its disk.
func (d drill) coldBackup(m *machine) *disk {
	m.crash(false)
	backup := m.disk.backup()
	m.start()
	d.awaitServing(m)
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

func (d drill) awaitServing(ms ...*machine) {
	for _, m := range ms {
		d.until(m.addr+" serves", m.serving)
	}
}

// expectRefusal starts a machine, and waits for it to refuse its disk without a write.
func (d drill) expectRefusal(m *machine, want ...error) {
	var refusal error
	m.onRefusal = func(cause error) { refusal = cause }
	m.disk.onEnable = func() { d.expect(false, "%s has accepted its disk", m.addr) }
	m.start()
	d.until(m.addr+" is refused", func() bool { return refusal != nil })
	d.expect(slices.ContainsFunc(want, func(kind error) bool { return errors.Is(refusal, kind) }), "%s stopped with: %v", m.addr, refusal)
}

// loseWrites has a and b acknowledge writes that c misses, and gives b an earlier disk.
// It leaves all three down.
func (d drill) loseWrites(a, b, c *machine, backup func() *disk) {
	c.crash(false)
	earlier := backup()
	d.lead(low, a)
	d.bump(low, low, low)
	d.director.sleep(time.Second)
	a.crash(false)
	b.crash(false)
	b.disk = earlier
}

func TestARestoredDirectoryWaitsForItsOnlyWitness(t *testing.T) {
	for name, hot := range map[string]bool{"cold": false, "hot": true} {
		t.Run(name, func(t *testing.T) {
			setup{}.rehearse(t, func(d drill) {
				ms := d.cast()
				a, b, c := ms[0], ms[1], ms[2]
				d.loseWrites(a, b, c, func() *disk {
					if hot {
						return b.disk.backup()
					}
					return d.coldBackup(b)
				})
				b.start()
				c.start()
				d.director.sleep(20 * time.Second)
				err := b.node.Ready(d.ctx)
				d.expect(!b.serving() && strings.Contains(err.Error(), "is a copy"), "without its witness it says: %v", err)
				a.start()
				d.expectRefusal(b, node.ErrOutdated)
				b.replaceDisk()
			})
		})
	}
}

func TestADiskThatForgetsIsRefusedByAWitnessThatIsUp(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		ms := d.cast()
		a, b, c := ms[0], ms[1], ms[2]
		d.loseWrites(a, b, c, b.disk.backup)
		b.disk.copied = false
		a.start()
		c.start()
		d.awaitServing(a, c)
		d.expectRefusal(b, node.ErrOutdated)
		b.replaceDisk()
	})
}

func TestADiskThatForgetsStopsWhenAWitnessReturns(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		ms := d.cast()
		a, b, c := ms[0], ms[1], ms[2]
		d.loseWrites(a, b, c, b.disk.backup)
		b.disk.copied = false
		var refusal error
		b.onRefusal = func(cause error) { refusal = cause }
		b.start()
		d.awaitServing(b)
		a.start()
		d.until("it is refused", func() bool { return refusal != nil })
		b.replaceDisk()
	})
}

// The leader crashes before it has saved what it witnessed, so the copy passes. It lacks
// a write that it acknowledged, and must not elect the node that lacks it too.
func TestACopyThatNoWitnessRemembersKeepsItsAcknowledgements(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		ms, group := d.cast(), d.desc(low).ID
		a, b, c := ms[0], ms[1], ms[2]
		d.lead(low, a)
		release := d.starve(c, group)
		var backup *disk
		d.soon("a write has gone unwitnessed", func() bool {
			d.director.sleep(time.Second)
			backup = b.disk.backup()
			d.bump(low)
			reached := backup.tracker().Credentials(0).Lineage
			witnessed := func(m *machine) bool { return !reached.Includes(m.disk.tracker().Credentials(b.id).Witnessed) }
			return !witnessed(a) && !witnessed(c)
		})
		for _, m := range ms {
			m.crash(false)
		}
		b.disk = backup
		release()
		release = d.watch.withhold(func(from, to *machine, _ kv.RangeID, _ *pb.Message) bool { return from == a || to == a })
		d.restart(ms...)
		d.awaitServing(ms...)
		brief, cancel := d.director.WithTimeout(d.ctx, 10*time.Second)
		defer cancel()
		err := d.c.get(brief, low)
		d.expect(errors.Is(err, router.ErrUnavailable), "without the only node that has the write, a read gave: %v", err)
		release()
	})
}

func TestATwinNeverDisturbsItsOriginal(t *testing.T) {
	for name, copied := range map[string]bool{"files": true, "block device": false} {
		t.Run(name, func(t *testing.T) {
			setup{cuts: cut}.rehearse(t, func(d drill) {
				m := d.cast()[0]
				d.director.sleep(5 * time.Second) // so that the copy is as late as the original
				d.lead(low, m)
				d.director.sleep(time.Second)
				twin := m.newTwin()
				twin.disk.copied = copied
				for range 3 {
					d.expectRefusal(twin, node.ErrTwin, node.ErrOutdated)
					d.bump(low, high)
				}
				d.expect(d.info(low).Leader == m.id, "the original has lost its leadership")
			})
		})
	}
}

func TestATwinWaitsWhileItsOriginalIsHeard(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		m := d.cast()[0]
		d.director.sleep(5 * time.Second)
		twin := m.newTwin()
		twin.disk.onEnable = func() { d.expect(false, "the twin has taken over") }
		d.sever(twin.addr, m)
		twin.start()
		d.director.sleep(20 * time.Second)
		d.expect(twin.p != nil, "the twin was refused, so the original was not idle")
		d.bump(low)
		d.until("the twin is refused", func() bool { return twin.retired })
	})
}

func TestADirectoryMovesToANewDiskAndAddress(t *testing.T) {
	setup{cuts: cut}.rehearse(t, func(d drill) {
		m, stop := d.cast()[0], d.load(low, high)
		cluster := m.clusterID()
		m.crash(false)
		left := &machine{cluster: d.cluster, addr: m.addr, disk: m.disk}
		m.disk, m.addr = m.disk.backup(), "moved-"+m.addr
		m.start()
		d.lead(low, m)
		d.expect(m.clusterID() == cluster, "the move has changed its cluster")
		d.expectRefusal(left, node.ErrOutdated, node.ErrTwin)
		stop()
	})
}

func TestACopyDoesNotWaitForADecommissionedNode(t *testing.T) {
	setup{nodes: 5}.rehearse(t, func(d drill) {
		ms := d.cast()
		ms[1].crash(false)
		ms[1].disk = ms[1].disk.backup()
		d.must(d.db.Decommission(d.ctx, ms[0].id, nil))
		d.until("it stops", func() bool { return ms[0].retired })
		ms[1].start()
		d.awaitServing(ms[1])
	})
}

func TestACopyOfTheClusterRunsBesideTheOriginal(t *testing.T) {
	for name, c := range map[string]struct{ originalOn, blockDevice bool }{
		"original on": {true, false}, "original off": {false, false}, "block devices": {false, true},
	} {
		t.Run(name, func(t *testing.T) {
			setup{cuts: cut}.rehearse(t, func(d drill) {
				d.put("x", 1)
				original := d.machines[0].clusterID()
				var copies []*machine
				var addrs []string
				for _, m := range d.machines {
					m.crash(false)
				}
				for _, m := range d.cast() {
					twin := m.newTwin()
					twin.onRefusal, twin.disk.onWrite = nil, func(store.Engine) {}
					twin.disk.copied = !c.blockDevice
					copies, addrs = append(copies, twin), append(addrs, twin.addr)
				}
				if c.originalOn {
					d.restart(d.machines...)
					d.put("x", 2)
				}
				for _, m := range copies {
					m.join = addrs
					m.start()
					d.director.sleep(d.w.between(0, 2*time.Second))
				}
				db, err := router.Dial(d.ctx, addrs, d.options(d.director, calmWithin)...)
				d.must(err)
				d.expect(d.number(db, "x") == 1, "the copy does not have the value that was copied")
				for n := 10; n < 13; n++ {
					d.must(db.Put(d.ctx, []byte("x"), fmt.Append(nil, n)))
					d.restart(copies...)
					d.restart(d.machines...)
					d.expect(d.number(d.db, "x") < 10, "a put to the copy has landed in the original")
					d.put("x", 3)
					d.expect(d.number(db, "x") == n, "a put to the original has landed in the copy")
				}
				d.awaitServing(copies...)
				for _, m := range copies {
					d.expect(m.clusterID() != original, "%s is still in the original's cluster", m.addr)
					m.crash(false)
				}
				d.must(d.db.Delete(d.ctx, []byte("x")))
			})
		})
	}
}

func TestAnOriginalOutlivesATwinThatStartsWithIt(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		m := d.cast()[0]
		m.crash(false)
		twin := m.newTwin()
		d.director.sleep(3 * time.Second)
		twin.start()
		d.director.sleep(d.w.between(0, 500*time.Millisecond))
		m.start()
		d.until("the twin is refused", func() bool { return twin.retired })
		d.lead(low, m)
	})
}

func TestAFounderOnAnEmptyDirectoryStopsNoOtherNode(t *testing.T) {
	setup{}.rehearse(t, func(d drill) {
		founder, others := d.machines[0], d.machines[1:]
		founder.crash(false)
		for _, m := range others {
			m.join = []string{founder.addr}
		}
		d.restart(others...)
		d.awaitServing(others...)
		own, id := founder.disk, founder.id
		founder.replaceDisk()
		founder.join = []string{}
		founder.start()
		d.director.sleep(5 * time.Second)
		d.bump(low)
		d.restart(others...)
		d.bump(low)
		founder.crash(false)
		founder.disk, founder.id, founder.join = own, id, nil
	})
}
