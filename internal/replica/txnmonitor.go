package replica

import (
	"maps"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	ranges "github.com/shardd/shardd/range"
)

// abandonedAfterScans is how many scans a transaction may keep locks without a sign of
// life, before leaders resolve them for its client.
const abandonedAfterScans = 4

// txnMonitor finds the transactions whose clients have gone. Each is resolved by a task of
// its own, so one that is large, or whose primary's range is away, holds up no other.
type txnMonitor struct {
	scans int
	// keptAlive has the scan of the last keepalive, for the transactions whose primary is here.
	keptAlive map[kv.RequestID]int
	// firstSeen has the scan that first found each transaction's locks.
	firstSeen map[kv.RequestID]int
	resolving map[kv.RequestID]bool
	// searching is set while a task goes through the locks, of which there may be millions.
	searching bool
}

func (m *txnMonitor) keepAlive(txn kv.RequestID) {
	if m.keptAlive == nil {
		m.keptAlive = map[kv.RequestID]int{}
	}
	m.keptAlive[txn] = m.scans
}

// alive reports whether a transaction's client has lately said that it is still committing.
func (m *txnMonitor) alive(txn kv.RequestID) bool {
	_, ok := m.keptAlive[txn]
	return ok
}

// scan starts resolving the transactions whose locks have been in the range for too long.
func (m *txnMonitor) scan(state *ranges.State, exec executor, ops RangeOps) {
	m.scans++
	maps.DeleteFunc(m.keptAlive, func(_ kv.RequestID, scan int) bool { return m.scans-scan > abandonedAfterScans })
	if m.searching {
		return
	}
	if !state.Locked {
		m.firstSeen = nil
		if len(m.resolving) == 0 {
			m.resolving = nil
		}
		return
	}
	m.searching = true
	locks, firstSeen, scans := state.Locks, m.firstSeen, m.scans
	exec.tasks.Go(func() {
		abandoned, seen := findAbandoned(locks, firstSeen, scans)
		exec.post(func() {
			m.searching = false
			m.firstSeen = seen
			for _, txn := range abandoned {
				m.resolve(txn, exec, ops)
			}
		})
	})
}

// resolve starts a task unless one is running. A later scan finds whatever that task leaves.
func (m *txnMonitor) resolve(txn *kv.UnresolvedTxn, exec executor, ops RangeOps) {
	if m.resolving[txn.Txn] {
		return
	}
	if m.resolving == nil {
		m.resolving = map[kv.RequestID]bool{}
	}
	m.resolving[txn.Txn] = true
	done := func() { exec.post(func() { delete(m.resolving, txn.Txn) }) }
	ops.ResolveLocks(ResolveJob{Txn: txn, Done: done})
}

// findAbandoned returns the transactions that were first seen too many scans ago, and when
// each of those that have locks now was first seen. It runs off the loop, and changes nothing.
func findAbandoned(locks mvcc.Locks, firstSeen map[kv.RequestID]int, scan int) (abandoned []*kv.UnresolvedTxn, seen map[kv.RequestID]int) {
	seen = map[kv.RequestID]int{}
	byID := map[kv.RequestID]*kv.UnresolvedTxn{}
	// A large transaction's locks come in runs, so the maps are consulted once for each run.
	var (
		runID kv.RequestID
		txn   *kv.UnresolvedTxn // nil if the run's transaction is young
	)
	for lock := range locks.Within(kv.Span{}) {
		if lock.Txn != runID {
			runID = lock.Txn
			first, known := firstSeen[runID]
			if !known {
				first = scan
			}
			seen[runID] = first
			txn = byID[runID]
			if txn == nil && scan-first >= abandonedAfterScans {
				txn = &kv.UnresolvedTxn{Txn: runID, Primary: lock.Primary, StartTS: lock.StartTS, Spans: kv.Spans{kv.Point(lock.Key)}}
				byID[runID] = txn
				abandoned = append(abandoned, txn)
			}
		}
		switch {
		case txn == nil || !txn.CommitTS.IsZero():
		case lock.IsTxnRecord(): // its spans cover the locks here too
			*txn = kv.UnresolvedTxn{Txn: runID, Primary: lock.Key, CommitTS: lock.CommitTS, Spans: lock.Spans}
		default:
			txn.Spans[0].End = lock.Key
		}
	}
	for _, txn := range abandoned {
		if txn.CommitTS.IsZero() { // so far its span ends at its last lock, and not after it
			txn.Spans[0].End = kv.After(txn.Spans[0].End)
		}
	}
	return abandoned, seen
}
