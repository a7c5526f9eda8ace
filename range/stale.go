package ranges

import (
	"bytes"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/store"
)

// GetApplied returns a copy of the latest value that a view's replica has of key, or nil if it
// has none. It passes over any lock. It fails if the replica does not hold the key.
func GetApplied(v *store.View, id kv.RangeID, key []byte) ([]byte, error) {
	m, ok := LoadMetadata(v, id)
	if !ok || !m.Desc.Span.Contains(key) || MinReplicaID(v, id) == Gone {
		return nil, ErrStale
	}
	deletedAt := mvcc.LoadRangeTombstones(v, m.Desc.Span).DeletedAt(key, kv.MaxTimestamp)
	ver, ok := v.At(key, kv.MaxTimestamp)
	if !ok || ver.Tombstone || ver.TS.Less(deletedAt) {
		return nil, nil
	}
	return bytes.Clone(ver.Value), nil
}
