package replicastore

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// A snapshot is a range's state and the engine keys of its extents, read from one view.
// The receiver stages them as files, outside the engine, and then installs them with one
// ingestion. A crash before that leaves only files, which the next start deletes.

const chunkBytes = 256 << 10

// WriteSnapshot gives a range's data to emit, in chunks that emit may keep. An
// empty chunk ends each extent.
func WriteSnapshot(v *store.View, desc *kv.Descriptor, emit func(chunk []byte) error) error {
	for _, extent := range Extents(desc) {
		if err := writeExtent(v, extent, emit); err != nil {
			return err
		}
	}
	return nil
}

func writeExtent(v *store.View, extent store.Extent, emit func(chunk []byte) error) error {
	var chunk []byte
	for key, value := range v.All(extent) {
		chunk = wire.AppendBytes(chunk, key)
		chunk = wire.AppendBytes(chunk, value)
		if len(chunk) >= chunkBytes {
			if err := emit(chunk); err != nil {
				return err
			}
			chunk = make([]byte, 0, chunkBytes+chunkBytes/8)
		}
	}
	if err := v.Err(); err != nil {
		return err
	}
	if len(chunk) > 0 {
		if err := emit(chunk); err != nil {
			return err
		}
	}
	return emit(nil)
}

// Digest hashes everything that a range replicates, which is just what a snapshot carries.
// It calls stop after each chunk, and gives up if that returns an error.
func Digest(v *store.View, id kv.RangeID, stop func() error) (digest api.ReplicaDigest, err error) {
	s, ok := ranges.Load(v, id)
	if !ok {
		return digest, cmp.Or(v.Err(), fmt.Errorf("range %d is not here", id))
	}
	hash := sha256.New()
	hash.Write(wire.Marshal(&s))
	err = WriteSnapshot(v, s.Desc, func(chunk []byte) error {
		hash.Write(chunk)
		return stop()
	})
	return api.ReplicaDigest(hash.Sum(nil)), err
}

// DecodeState returns the state that a snapshot's sender has offered.
func DecodeState(data []byte) (s ranges.State, err error) {
	if err := wire.UnmarshalExact(data, &s); err != nil {
		return s, err
	}
	if s.Desc == nil || s.Desc.Span.Empty() || (s.Merge != nil && s.Merge.Right == nil) {
		return s, wire.ErrMalformed
	}
	return s, nil
}

// Incoming is a snapshot that is being received. One goroutine at a time uses it.
type Incoming struct {
	ranges.State
	// Absorbed is set by Install if the snapshot is from after a merge that the old replica
	// had only begun. It is the right half, whose replica must be destroyed.
	Absorbed kv.RangeID

	engine    store.Engine
	ingestion *store.Ingestion
}

// NewIncoming begins receiving a snapshot. The caller must Discard it.
func NewIncoming(e store.Engine, s ranges.State) *Incoming {
	return &Incoming{State: s, engine: e, ingestion: store.NewIngestion(e)}
}

// Stage writes to files the chunks that next returns.
func (in *Incoming) Stage(next func() ([]byte, error)) error {
	for _, extent := range Extents(in.Desc) {
		err := in.ingestion.Replace(extent, func(set func(key, value []byte) error) error {
			return readExtent(next, set)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readExtent gives set each pair that writeExtent wrote.
func readExtent(next func() ([]byte, error), set func(key, value []byte) error) error {
	for {
		chunk, err := next()
		if err != nil || len(chunk) == 0 {
			return err
		}
		r := wire.NewReader(chunk)
		for r.More() {
			if err := set(r.Bytes(), r.Bytes()); err != nil {
				return err
			}
		}
		if err := r.Err(); err != nil {
			return err
		}
	}
}

// Install atomically replaces the replica, if there is one, with the snapshot and the given
// Raft records. Nothing may be applied to the replica meanwhile.
func (in *Incoming) Install(records store.Records) error {
	v := store.NewView(in.engine)
	old, exists := ranges.LoadMetadata(v, in.Desc.ID)
	if err := v.Close(); err != nil {
		return err
	}
	if exists {
		if err := in.supersede(&old); err != nil {
			return err
		}
	}
	in.Save(records)
	if err := in.ingestion.ReplaceWith(store.ReplicaExtent(in.Desc.ID), records); err != nil {
		return err
	}
	if err := in.ingestion.Commit(); err != nil {
		return err
	}
	v = store.NewView(in.engine)
	in.LoadIndexes(v)
	return v.Close()
}

// supersede stages the effects of the splits and the merge that the old replica skips.
func (in *Incoming) supersede(old *ranges.Metadata) error {
	if old.FrozenAs(in.Desc) {
		// The data here is the same, and the left neighbour may be writing to it by now.
		in.ingestion.Discard()
		return nil
	}
	oldEnd := old.Desc.Span.End
	newEnd := in.Desc.Span.End
	if kv.CompareEnds(newEnd, oldEnd) > 0 { // the snapshot is from after a merge
		if old.Merge == nil {
			return fmt.Errorf("%v has grown to %v by a merge that this replica never began", old.Desc, in.Desc.Span)
		}
		right := old.Merge.Right
		if err := in.absorb(right.ID); err != nil {
			return err
		}
		oldEnd = right.Span.End
	}
	if kv.CompareEnds(newEnd, oldEnd) < 0 { // the keys that were split off belong to no replica here
		for _, extent := range ranges.SpanExtents(kv.Span{Start: newEnd, End: oldEnd}) {
			if err := in.ingestion.ReplaceWith(extent, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// absorb stages the replica tombstone of the right half of a merge.
func (in *Incoming) absorb(right kv.RangeID) error {
	in.Absorbed = right
	records := store.Records{}
	ranges.SetMinReplicaID(records, right, ranges.Gone)
	key := store.ReplicaTombstoneKey(right)
	return in.ingestion.ReplaceWith(store.Extent{Lower: key, Upper: kv.After(key)}, records)
}

// Discard deletes the staged files.
func (in *Incoming) Discard() { in.ingestion.Discard() }
