package api

import (
	"github.com/shardd/shardd/internal/base/kv"
)

// SnapshotOffer opens a snapshot. If the receiver accepts it, Chunks of packed engine
// keys and values follow, in order; an empty one ends each of the range's
// extents, and a second Acceptance says whether the snapshot was installed.
type SnapshotOffer struct {
	From, To kv.ReplicaID
	// Term is zero if the sender does not lead.
	Term kv.Term
	// State is the range's encoded state.
	State []byte
}
