package ranges

import (
	"fmt"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// A snapshot is a range's state and the engine keys of its extents, read from one
// view. The receiver stages them as files, outside the engine, and then installs
// them with one ingestion. A crash before that leaves only files that the next
// start deletes.

const chunkBytes = 256 << 10

// WriteSnapshot gives a range's data to emit, in chunks that emit may keep. An
// empty chunk ends each extent.
func WriteSnapshot(v *store.View, desc *kv.Descriptor, emit func(chunk []byte) error) error {
	for _, extent := range Extents(desc) {
		var chunk []byte
		for key, value := range v.All(extent) {
			chunk = wire.AppendBytes(wire.AppendBytes(chunk, key), value)
			if len(chunk) >= chunkBytes {
				if err := emit(chunk); err != nil {
					return err
				}
				chunk = make([]byte, 0, chunkBytes+chunkBytes/8)
			}
		}
		err := v.Err()
		if err == nil && len(chunk) > 0 {
			err = emit(chunk)
		}
		if err == nil {
			err = emit(nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// DecodeState returns the state that a snapshot's sender has offered.
func DecodeState(data []byte) (s State, err error) {
	if err = wire.UnmarshalExact(data, &s); err == nil && (s.Desc == nil || s.Desc.Span.Empty() || (s.Merge != nil && s.Merge.Right == nil)) {
		err = wire.ErrMalformed
	}
	return s, err
}

// Incoming is a snapshot being received.
type Incoming struct {
	State
	// Absorbed is set by Install, as in an Effect.
	Absorbed kv.RangeID

	engine    store.Engine
	ingestion *store.Ingestion
}

// NewIncoming begins receiving a snapshot. The caller must Discard it.
func NewIncoming(e store.Engine, s State) *Incoming {
	return &Incoming{State: s, engine: e, ingestion: store.NewIngestion(e)}
}

// Stage writes to files the chunks that next returns.
func (in *Incoming) Stage(next func() ([]byte, error)) error {
	for _, extent := range Extents(in.Desc) {
		err := in.ingestion.Replace(extent, func(set func(key, value []byte) error) error {
			for {
				chunk, err := next()
				if err != nil || len(chunk) == 0 {
					return err
				}
				if err := unpack(chunk, set); err != nil {
					return err
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func unpack(chunk []byte, set func(key, value []byte) error) error {
	r := wire.NewReader(chunk)
	for r.More() {
		if err := set(r.Bytes(), r.Bytes()); err != nil {
			return err
		}
	}
	return r.Err()
}

// Install replaces the replica, if there is one, with the snapshot and the given
// Raft records. Nothing may be applied to the replica meanwhile.
func (in *Incoming) Install(records store.Records) error {
	v := store.NewView(in.engine)
	old, exists := LoadMetadata(v, in.Desc.ID)
	if err := v.Close(); err != nil {
		return err
	}
	if exists {
		if err := in.supersede(&old); err != nil {
			return err
		}
	}
	in.save(records)
	if err := in.ingestion.ReplaceWith(store.ReplicaExtent(in.Desc.ID), records); err != nil {
		return err
	}
	if err := in.ingestion.Commit(); err != nil {
		return err
	}
	v = store.NewView(in.engine)
	in.loadIndexes(v)
	return v.Close()
}

// supersede stages what the snapshot does to the replica that it replaces.
func (in *Incoming) supersede(old *Metadata) error {
	if old.FrozenAs(in.Desc) {
		// The data here is the same, and the left neighbour may be writing to it by now.
		in.ingestion.Discard()
		return nil
	}
	oldEnd, end := old.Desc.Span.End, in.Desc.Span.End
	if kv.CompareEnds(end, oldEnd) > 0 { // the snapshot is past a merge
		if old.Merge == nil {
			return fmt.Errorf("%v has grown to %v without this replica's consent", old.Desc, in.Desc.Span)
		}
		right := old.Merge.Right
		in.Absorbed, oldEnd = right.ID, right.Span.End
		key, records := store.ReplicaTombstoneKey(right.ID), store.Records{}
		store.Save(records, key, new(Gone))
		if err := in.ingestion.ReplaceWith(store.Extent{Lower: key, Upper: kv.After(key)}, records); err != nil {
			return err
		}
	}
	// What splits have taken from the range since belongs to nobody here.
	if kv.CompareEnds(end, oldEnd) < 0 {
		for _, extent := range spanExtents(kv.Span{Start: end, End: oldEnd}) {
			if err := in.ingestion.ReplaceWith(extent, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// Discard deletes the staged files.
func (in *Incoming) Discard() { in.ingestion.Discard() }
