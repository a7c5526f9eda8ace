package ranges

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// Writes are evaluated when they apply, not when they are proposed. The log
// then orders everything that touches a key, so a leader needs no latch for them,
// and increments of one hot key are pipelined like any other writes.

// BeginWrites starts an entry, to which encoded kv.Writes are appended. They are
// stamped in turn, the first just above floor.
func BeginWrites(b []byte, generation kv.Generation, floor kv.Timestamp) []byte {
	return floor.Append(wire.AppendUint(append(b, byte(kindWrites)), generation))
}

// Result is the answer to one write.
type Result struct {
	Code api.Code
	Body []byte
}

func refusal(err error) Result {
	response, _ := api.Final(err)
	return Result{response.Code, response.Body}
}

// about returns a result that names a key.
func about(code api.Code, key []byte) Result { return Result{code, bytes.Clone(key)} }

// write is a kv.Write being applied.
type write struct {
	kv.Write
	b     *batch
	s     *State
	e     *Effect
	stamp kv.Timestamp
	step  kv.TxnStep // if its kind holds one
	// format1 is set if it comes from an entry of kindWrites1.
	format1 bool
}

func applyWrites(b *batch, s *State, entry []byte, e *Effect) error {
	r := wire.NewReader(entry[1:])
	generation := kv.Generation(r.Uint())
	w := write{b: b, s: s, e: e, stamp: kv.ReadTimestamp(r), format1: kind(entry[0]) == kindWrites1}
	if r.Failed() {
		return notUnderstood(fmt.Errorf("the header of its writes: %w", r.Err()))
	}
	e.Refusal = s.CheckServing(generation)
	if e.Refusal != nil {
		return nil
	}
	if w.stamp.Less(s.MaxWriteTS) {
		return fmt.Errorf("writes stamped above %v follow one at %v", w.stamp, s.MaxWriteTS)
	}
	for b.ownLocks = false; r.More(); {
		if err := w.read(r); err != nil {
			return notUnderstood(err)
		}
		result := w.apply()
		if b.wantResults {
			e.Results = append(e.Results, result)
		}
	}
	return nil
}

// read moves on to the entry's next write. Its leader has checked it, so it can be
// refused only by a build that knows less than the leader's.
func (w *write) read(r *wire.Reader) (err error) {
	w.Write, w.stamp = kv.ReadWrite(r), w.stamp.Next()
	if r.Failed() {
		return fmt.Errorf("its last bytes are not a whole write: %w", r.Err())
	}
	if err = w.Check(); err == nil && w.Kind.IsTxnStep() {
		w.step, err = kv.DecodeTxnStep(&w.Write)
	}
	return err
}

func (w *write) apply() (result Result) {
	if w.Retry && w.Kind.Recorded() {
		if earlier, known := w.earlier(); known {
			return earlier
		}
	}
	switch {
	case w.Kind.IsTxnStep():
		return w.applyStep(&w.step)
	case w.Kind == kv.DeleteRange:
		return w.erase()
	case w.s.Locks.On(w.Key) != nil:
		return about(api.Busy, w.Key)
	}
	ver := w.version(w.Value)
	ver.Tombstone = w.Kind == kv.Delete
	switch w.Kind {
	case kv.CompareAndSwap:
		if value, exists := w.b.current(w.s, w.Key); exists != (w.Old != nil) || !bytes.Equal(value, w.Old) {
			return Result{Code: api.Mismatch}
		}
	case kv.Increment:
		result = w.increment()
		if result.Code != api.OK {
			return result
		}
		ver.Value = result.Body
	default:
	}
	w.b.put(w.s, w.Key, ver)
	return result
}

// version returns a version by w: a tombstone if value is nil.
func (w *write) version(value []byte) store.Version {
	return store.Version{TS: w.stamp, Writer: w.ID, Local: true, Tombstone: value == nil, Value: value}
}

// earlier looks for the version that an earlier attempt wrote.
func (w *write) earlier() (result Result, known bool) {
	for ver := range w.b.history(w.Key) {
		if !w.Since.Less(ver.TS) {
			break
		}
		if ver.Writer == w.ID {
			if w.Kind == kv.Increment || w.Kind == kv.DeleteRange {
				result.Body = bytes.Clone(ver.Value)
			}
			return result, true
		}
	}
	if w.Since.Less(w.s.GCThreshold.MaxWriteTS) {
		return refusal(fmt.Errorf("%w: the write of key %s was retried after its record may have been collected",
			kv.ErrUnknownOutcome, kv.Quote(w.Key))), true
	}
	return Result{}, false
}

func (w *write) increment() Result {
	var old int64
	if value, exists := w.b.current(w.s, w.Key); exists {
		var err error
		if old, err = strconv.ParseInt(string(value), 10, 64); err != nil {
			return refusal(fmt.Errorf("%w: cannot increment key %s: its value is not a 64-bit decimal integer", kv.ErrInvalid, kv.Quote(w.Key)))
		}
	}
	total := old + w.Delta
	if (total > old) != (w.Delta > 0) {
		return refusal(fmt.Errorf("%w: adding %d to key %s would overflow 64 bits", kv.ErrInvalid, w.Delta, kv.Quote(w.Key)))
	}
	return Result{Body: strconv.AppendInt(nil, total, 10)}
}
