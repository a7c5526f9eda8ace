package bulk

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// samplesPerRange is how many keys a spool samples for each range that it will fill.
const samplesPerRange = 32

// Spool holds pairs that come in any order, so that all have been checked and sampled before
// any is written. It keeps one part in memory, and the others in a temporary file. One
// goroutine uses it, and must close it.
type Spool struct {
	rangeBytes int64
	samples    []Sample
	// unsampled is the size of the pairs since the last sample.
	unsampled int64

	file     *os.File
	fileSize int64
	// parts is in the order of the input. All but the last are in the file.
	parts []spooledPart
	// last has the packed pairs of the last part.
	last []byte
}

type spooledPart struct {
	offset, length int64
	pairs          int
	// lowest and highest are among its keys.
	lowest, highest []byte
}

// NewSpool returns a spool for a load with the given RangeBytes.
func NewSpool(rangeBytes int64) *Spool { return &Spool{rangeBytes: rangeBytes} }

// Add copies a pair, whose value must not be nil.
func (s *Spool) Add(key, value []byte) error {
	if len(s.parts) == 0 || len(s.last)+s.parts[len(s.parts)-1].pairs*KeyOverhead >= PartBytes {
		if err := s.spill(); err != nil {
			return fmt.Errorf("cannot keep the input in a temporary file; point TMPDIR at a disk with room for it: %w", err)
		}
		s.parts = append(s.parts, spooledPart{offset: s.fileSize, lowest: bytes.Clone(key)})
	}
	s.last = wire.AppendBytes(s.last, key)
	s.last = wire.AppendBytes(s.last, value)

	part := &s.parts[len(s.parts)-1]
	part.length = int64(len(s.last))
	part.pairs++
	if bytes.Compare(key, part.lowest) < 0 {
		part.lowest = append(part.lowest[:0], key...)
	}
	if bytes.Compare(key, part.highest) > 0 {
		part.highest = append(part.highest[:0], key...)
	}

	s.unsampled += int64(len(key) + len(value) + KeyOverhead)
	if s.rangeBytes > 0 && s.unsampled >= s.rangeBytes/samplesPerRange {
		s.samples = append(s.samples, Sample{Key: bytes.Clone(key), Bytes: s.unsampled})
		s.unsampled = 0
	}
	return nil
}

// spill moves the last part, if there is one, to the file.
func (s *Spool) spill() (err error) {
	if len(s.last) == 0 {
		return nil
	}
	if s.file == nil {
		s.file, err = os.CreateTemp("", "shardd-import-")
		if err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that a kill leaves nothing; on Windows, Close removes it
	}
	_, err = s.file.Write(s.last)
	s.fileSize += int64(len(s.last))
	s.last = s.last[:0]
	return err
}

// Close frees the temporary file.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing more is read from it
		_ = os.Remove(s.file.Name())
	}
}

// Load writes all pairs. Of a key that was added twice, the last value counts.
func (s *Spool) Load(ctx context.Context, w Writer) error {
	slices.SortFunc(s.samples, func(a, b Sample) int { return bytes.Compare(a.Key, b.Key) })
	return Prepare(ctx, w.Client, s.samples, s.rangeBytes, func() error {
		// Parts that may share a key are written in turn. Those that ascend are written together.
		for first, end := 0, 1; first < len(s.parts); first, end = end, end+1 {
			for end < len(s.parts) && bytes.Compare(s.parts[end-1].highest, s.parts[end].lowest) < 0 {
				end++
			}
			if err := w.WriteParts(ctx, end-first, func(i int) ([]kv.Mutation, error) { return s.read(first + i) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// read returns a part's pairs in key order.
func (s *Spool) read(i int) ([]kv.Mutation, error) {
	part, packed := &s.parts[i], s.last
	if i < len(s.parts)-1 {
		packed = make([]byte, part.length)
		if _, err := s.file.ReadAt(packed, part.offset); err != nil {
			return nil, fmt.Errorf("cannot read the input back from its temporary file: %w", err)
		}
	}
	mutations := make([]kv.Mutation, part.pairs)
	r := wire.NewReader(packed)
	for i := range mutations {
		mutations[i] = kv.Mutation{Key: r.Bytes(), Value: r.Bytes()}
	}
	return LastOfEachKey(mutations), r.Err()
}
