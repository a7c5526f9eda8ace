package replicastore

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// Quarantine durably marks a replica's data as wrong. The mark is not replicated. It is
// deleted in the same write as the data, when a snapshot replaces the replica or the
// replica is destroyed.
func Quarantine(e store.Engine, id kv.RangeID, replica kv.ReplicaID) error {
	b := e.NewBatch()
	store.Save(b, store.QuarantineKey(id), &replica)
	return b.Commit(true)
}

// Quarantined reports whether a replica has the mark that Quarantine stores.
func Quarantined(v *store.View, id kv.RangeID, replica kv.ReplicaID) bool {
	var marked kv.ReplicaID
	return store.Load(v, store.QuarantineKey(id), &marked) && marked == replica
}
