package sim

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/lineage"
)

// These faults give a node a directory that is not its latest. The node may refuse it, which
// loses a disk, so each needs a run that has one to spare.

// rollBack takes a backup of a machine's disk, and puts it back later.
func (n *faultInjector) rollBack() {
	m := n.anyMachine()
	if !n.canLoseDisk || m.id == 0 || m.retired {
		return
	}
	n.canLoseDisk = false
	if n.w.chance(0.5) { // then the machine is part of every quorum
		n.withholdFromReplica(n.anyMachine(), 0)
	}
	n.w.after(n.w.between(0, 300*time.Millisecond), func() {
		backup := m.disk.backup()
		n.w.after(n.w.between(0, pick(n.w, 20*time.Millisecond, 150*time.Millisecond, 3*time.Second)), func() {
			if !n.healed {
				n.restore(m, backup)
			}
		})
	})
}

func (n *faultInjector) restore(m *machine, backup *disk) {
	// A disk that forgets leaves no sign of it, and only a witness can tell.
	backup.copied = !n.allWitnessedPast(m, backup)
	if backup.copied {
		n.w.note("directory restored", m.addr)
	} else {
		n.w.note("synced writes forgotten", m.addr)
	}
	if n.w.chance(0.6) {
		n.crashAllNow()
	}
	n.crashAndRestart(m)
	m.disk = backup
	backup.onEnable = func() { n.w.note("restored directory accepted", m.addr) }
	m.onRefusal = func(error) {
		m.onRefusal = nil
		m.replaceDisk()
		m.start()
	}
}

// allWitnessedPast reports whether every other machine has stored a later point of m than a backup has.
func (c *cluster) allWitnessedPast(m *machine, backup *disk) bool {
	reached := backup.tracker().Credentials(0).Lineage
	return !slices.ContainsFunc(c.machines, func(other *machine) bool {
		if other == m || other.retired {
			return false
		}
		return len(other.disk.unsynced) > 0 || reached.Includes(other.disk.tracker().Credentials(m.id).Witnessed)
	})
}

func (d *disk) tracker() *lineage.Tracker {
	t, err := lineage.Load(engine{disk: d}, nil)
	if err != nil {
		d.w.failf("a disk is unreadable: %v", err)
	}
	return t
}

// newTwin returns a machine that is not part of the cluster, with a copy of m's disk.
func (m *machine) newTwin() *machine {
	twin := &machine{cluster: m.cluster, addr: "twin-" + m.addr, disk: m.disk.backup(), votes: map[kv.RangeID]vote{}}
	twin.disk.onSync = func() {}
	twin.onRefusal = func(error) { twin.retired = true }
	return twin
}

// runTwin starts a copy of a node at another address. If the original is out of reach and
// has done nothing since, that is a move, and the original is the one to be refused.
func (n *faultInjector) runTwin() {
	m := n.anyMachine()
	if !n.canLoseDisk || n.moved || n.initialNodes < 3 || m.id == 0 || m.retired {
		return
	}
	n.canLoseDisk = false
	n.moved = true
	if n.w.chance(0.5) {
		pick(n.w, n.crashAndRestart, n.isolate)(m)
	}
	twin, tookOver := m.newTwin(), false
	twin.disk.onEnable = func() {
		n.w.note("twin took over", m.addr)
		twin.disk.onEnable = nil
		tookOver = true
		n.machines = append(n.machines, twin)
		m.onRefusal = func(error) { m.retired = true }
	}
	n.w.note("twin started", twin.addr)
	twin.start()
	n.onHeal = append(n.onHeal, func() {
		loser := twin
		if tookOver {
			loser = m
		}
		loser.crash(false)
		loser.retired = true
	})
}
