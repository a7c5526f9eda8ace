package ranges

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/store"
)

// Plain writes are evaluated when they apply, not when they are proposed. The log
// then orders everything that touches a key, so a leader needs no latch for them,
// and increments of one hot key are pipelined like any other writes.

// BeginWrites starts an entry, to which encoded kv.Writes are appended. They are
// stamped in turn, the first just above floor.
func BeginWrites(b []byte, generation kv.Generation, floor kv.Timestamp) []byte {
	return floor.Append(wire.AppendUint(append(b, byte(kindWrites)), generation))
}

// Result is the answer to one write.
type Result struct {
	// Mismatch is set when a compare-and-swap found another value.
	Mismatch bool
	// Total is an increment's new value.
	Total []byte
	// Err is why an increment could not be made.
	Err error
}

func applyWrites(b *batch, s *State, body []byte, e *Effect, wantResults bool) error {
	r := wire.NewReader(body)
	generation, stamp := kv.Generation(r.Uint()), kv.ReadTimestamp(r)
	if generation != s.Desc.Generation {
		e.Refusal = ErrStale
		return nil
	}
	if stamp.Less(s.Stamp) {
		return fmt.Errorf("writes stamped above %v follow one at %v", stamp, s.Stamp)
	}
	for r.More() {
		w := kv.ReadWrite(r)
		stamp = stamp.Next()
		if result := applyWrite(b, s, &w, stamp); wantResults {
			e.Results = append(e.Results, result)
		}
	}
	return r.Err()
}

func applyWrite(b *batch, s *State, w *kv.Write, stamp kv.Timestamp) (result Result) {
	if w.Retry {
		if earlier, done := findEarlier(b, w); done {
			return earlier
		}
	}
	ver := store.Version{Stamp: stamp, Writer: w.ID, Local: true, Tombstone: w.Kind == kv.Delete, Value: w.Value}
	switch w.Kind {
	case kv.CompareAndSwap:
		if value, exists := b.current(w.Key); exists != (w.Old != nil) || !bytes.Equal(value, w.Old) {
			return Result{Mismatch: true}
		}
	case kv.Increment:
		if result = increment(b, w); result.Err != nil {
			return result
		}
		ver.Value = result.Total
	case kv.Put, kv.Delete:
	}
	b.put(s, w.Key, ver)
	return result
}

// findEarlier looks for the version that an earlier attempt of w wrote.
func findEarlier(b *batch, w *kv.Write) (result Result, done bool) {
	for ver := range b.history(w.Key) {
		if !w.Since.Less(ver.Stamp) {
			break
		}
		if ver.Writer == w.ID {
			if w.Kind == kv.Increment {
				result.Total = bytes.Clone(ver.Value)
			}
			return result, true
		}
	}
	return Result{}, false
}

func increment(b *batch, w *kv.Write) Result {
	var old int64
	if value, exists := b.current(w.Key); exists {
		var err error
		if old, err = strconv.ParseInt(string(value), 10, 64); err != nil {
			return Result{Err: fmt.Errorf("%w: cannot increment key %s: its value is not a 64-bit decimal integer", kv.ErrInvalid, kv.Quote(w.Key))}
		}
	}
	total := old + w.Delta
	if (total > old) != (w.Delta > 0) {
		return Result{Err: fmt.Errorf("%w: adding %d to key %s would overflow 64 bits", kv.ErrInvalid, w.Delta, kv.Quote(w.Key))}
	}
	return Result{Total: strconv.AppendInt(nil, total, 10)}
}
