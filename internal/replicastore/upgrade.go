package replicastore

import (
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// Upgrade moves range tombstones out of the replicas' metadata, where storage format 1 kept
// them, into records of their own. It must run before any replica is loaded. It is atomic,
// and does nothing the second time.
func Upgrade(e store.Engine) error {
	var outdated []ranges.Metadata
	v := store.NewView(e)
	for _, id := range v.Replicas() {
		m, ok := ranges.LoadMetadata(v, id)
		if ok && m.Format1RangeTombstones != nil && !absorbed(v, id) {
			outdated = append(outdated, m)
		}
	}
	if err := v.Close(); err != nil || len(outdated) == 0 {
		return err
	}
	b := e.NewBatch()
	for _, m := range outdated {
		for _, tombstone := range m.Format1RangeTombstones {
			tombstone.Save(b)
		}
		m.Format1RangeTombstones = nil
		store.Save(b, store.StateKey(m.Desc.ID), &m)
	}
	return b.Commit(true)
}
