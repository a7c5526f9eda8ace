package sysrange

import (
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// These functions write the system range's records outside any log, while no replica of it
// runs on the node. Package replicastore calls them, and writes the replica's own state.

// rangeIDLeap is how far unsafe recovery advances the range IDs, to pass those of ranges
// that no surviving node has heard of.
const rangeIDLeap = 1_000_000

// Bootstrap writes the records of a new cluster of one node. descs is its user ranges, in
// order of key and of ID.
func Bootstrap(b store.Setter, first kv.NodeRecord, descs []*kv.Descriptor, settings map[string]string) {
	saveNode(b, first)
	saveCounter(b, RangeIDs, uint64(descs[len(descs)-1].ID))
	for _, desc := range descs {
		store.Save(b, directoryKey(desc.Span.Start), desc)
	}
	saveSettings(b, settings)
}

// Rebootstrap is Bootstrap for a cluster that inherits data from the one that s belonged
// to. It keeps the settings, and makes the oracle start above lastTS.
func (s *State) Rebootstrap(b store.Setter, first kv.NodeRecord, descs []*kv.Descriptor, lastTS kv.OracleTS) {
	Bootstrap(b, first, descs, s.Settings())
	saveCounter(b, Timestamps, uint64(lastTS))
}

// UnsafeRecover writes the changes that restart the system range, as desc, on the records
// in s. If the request names no source replica, it also writes a directory and the given
// settings. It does not change s.
func (s *State) UnsafeRecover(b store.Setter, desc *kv.Descriptor, q *api.UnsafeRecoverRequest, settings map[string]string) {
	if q.Source == nil {
		// The directory needs a descriptor for every key. This one has generation zero, so any
		// real one displaces it.
		store.Save(b, directoryKey(nil), &kv.Descriptor{ID: kv.SystemRange + 1, Members: desc.Members})
		saveSettings(b, settings)
	}

	known := s.Nodes()
	for i, record := range q.Nodes {
		if i < len(known) {
			record = recoveredNode(known[i], record)
		}
		saveNode(b, record)
	}

	// Lost replicas may have allocated more than any survivor knows. The generation leaps with
	// every recovery, so the timestamps do too, even if none was stored since the last one.
	timestampLeap := uint64(desc.Generation) << 8
	saveCounter(b, Timestamps, max(s.Allocated(Timestamps), uint64(q.LastTS))+timestampLeap)
	saveCounter(b, RangeIDs, max(s.Allocated(RangeIDs), uint64(q.LastRange))+rangeIDLeap)
}

// recoveredNode combines a node's stored record with the one in a recovery request. A
// survivor keeps its stored membership. Any other node keeps its record, as removed.
func recoveredNode(stored, requested kv.NodeRecord) kv.NodeRecord {
	if requested.Membership == kv.Active {
		requested.Membership = stored.Membership
		return requested
	}
	stored.Membership = kv.Removed
	return stored
}
