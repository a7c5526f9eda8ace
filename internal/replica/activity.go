package replica

import (
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
)

// activeScans is for how many scans a replica stays active after a request or a change.
const activeScans = 10

// activity tracks which replicas have changed or been used lately. It keeps the cost of
// scans and of status reports in proportion to those, and not to all that the node has.
type activity struct {
	// version rises with anything that a status report would show.
	version uint64
	// lastRemoval is the version at which a replica was last removed. A report that lists
	// only changes cannot show a removal, so one from before it must be replaced whole.
	lastRemoval uint64
	// active has the replicas whose activeScans is above zero.
	active []*member
}

// newActivity starts above every version of the node's earlier incarnations.
func newActivity(incarnation kv.Incarnation) *activity {
	first := uint64(incarnation) << 40
	return &activity{version: first, lastRemoval: first}
}

// markActive has the scanner visit a replica in each of its next scans.
func (a *activity) markActive(m *member) {
	if m.activeScans == 0 {
		a.active = append(a.active, m)
	}
	m.activeScans = activeScans
}

// markChanged notes that a replica's status may have changed.
func (a *activity) markChanged(m *member) {
	a.version++
	m.changedAt = a.version
	a.markActive(m)
}

// markNodeChanged notes a change in the status of the node itself.
func (a *activity) markNodeChanged() { a.version++ }

func (a *activity) markRemoval() {
	a.version++
	a.lastRemoval = a.version
}

// endScan counts a scan against each active replica.
func (a *activity) endScan() {
	a.active = slices.DeleteFunc(a.active, func(m *member) bool {
		m.activeScans--
		return m.activeScans == 0
	})
}
