package backup

import (
	"bytes"
	"cmp"
	"context"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// A data file is one Zstandard frame of entries in key order. An entry is a key, a value and
// a deadline, packed as package wire does.

// maxDataBytes is far above the size of any data file, uncompressed.
const maxDataBytes = 64 << 20

// entry is one key of a backup.
type entry struct {
	key []byte
	// value is nil if it is the same as in the base.
	value    []byte
	deadline kv.WallTime
}

func (e entry) append(b []byte) []byte {
	b = wire.AppendBytes(b, e.key)
	b = wire.AppendBytes(b, e.value)
	return wire.AppendUint(b, e.deadline)
}

// The options are constants, so making these cannot fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(uploads),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxDataBytes))
		return d
	})
)

// readData returns the bytes of a data file, if they are those that were written.
func readData(ctx context.Context, store Store, m *manifest, f *dataFile) ([]byte, error) {
	data, err := get(ctx, store, m.nameOf(f))
	if err == nil && hash(data) != f.SHA256 {
		return nil, damaged(store, m.nameOf(f), "does not match its checksum")
	}
	return data, err
}

// readEntries gives visit each entry of a data file, in key order. Visit may keep their
// bytes, and so the whole file's. What it was given counts only if there is no error.
func readEntries(ctx context.Context, store Store, m *manifest, f *dataFile, visit func(entry)) error {
	data, err := readData(ctx, store, m, f)
	if err != nil {
		return err
	}
	packed, err := decoder().DecodeAll(data, nil)
	var previous []byte
	r := wire.NewReader(packed)
	for err == nil && r.More() {
		e := entry{key: r.Bytes(), value: r.Bytes(), deadline: kv.WallTime(r.Uint())}
		err = cmp.Or(kv.CheckKey(e.key), kv.CheckValue(e.key, e.value))
		if bytes.Compare(previous, e.key) >= 0 || !f.span().Contains(e.key) {
			r.Fail()
		}
		previous = e.key
		visit(e)
	}
	if err := cmp.Or(err, r.Err()); err != nil {
		return damaged(store, m.nameOf(f), "cannot be decoded: "+err.Error())
	}
	return nil
}
