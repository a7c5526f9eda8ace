package kv

import "fmt"

// SyncPoint identifies a state of a data directory, by which start of the node wrote it and how
// many syncs had been made. Package lineage uses it to detect outdated directories.
type SyncPoint struct {
	Incarnation Incarnation
	// Nonce is drawn at each start, so two copies of a directory that have each been
	// started differ even where their incarnations are equal.
	Nonce uint64
	// Syncs counts the syncs of the Raft log, over all incarnations.
	Syncs uint64
}

func (p SyncPoint) String() string {
	return fmt.Sprintf("sync %d of start %d (%08x)", p.Syncs, p.Incarnation, uint32(p.Nonce))
}

// Lineage has the point at which each of a directory's latest incarnations ended,
// oldest first.
type Lineage []SyncPoint

// Last returns the latest point, which is zero if there is none.
func (l Lineage) Last() SyncPoint {
	if len(l) == 0 {
		return SyncPoint{}
	}
	return l[len(l)-1]
}

// Includes reports whether the directory has passed through p, and so holds all that was synced
// by then. A point older than the whole lineage is assumed to be included.
func (l Lineage) Includes(p SyncPoint) bool {
	for _, end := range l {
		if end.Incarnation == p.Incarnation {
			return end.Nonce == p.Nonce && end.Syncs >= p.Syncs
		}
	}
	return p == SyncPoint{} || (len(l) > 0 && p.Incarnation < l[0].Incarnation)
}
