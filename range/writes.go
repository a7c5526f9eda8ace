package ranges

import (
	"bytes"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/store"
)

// Writes are evaluated when they apply, not when they are proposed. The log then orders
// every access to a key, so a leader needs no latches, and increments of one hot key are
// pipelined like any other writes.

// BeginWrites starts an entry after b, to which the caller appends encoded kv.Writes. They
// get consecutive timestamps, of which the first is just above base.
func BeginWrites(b []byte, generation kv.Generation, base kv.Timestamp) []byte {
	b = append(b, byte(raftcmd.Writes))
	b = wire.AppendUint(b, generation)
	return base.Append(b)
}

// readWritesHeader decodes what BeginWrites wrote after the entry's kind.
func readWritesHeader(r *wire.Reader) (generation kv.Generation, base kv.Timestamp) {
	return kv.Generation(r.Uint()), kv.ReadTimestamp(r)
}

// Result is the answer to one write.
type Result struct {
	Code api.Code
	Body []byte
}

// errorResult returns the result that carries an error to the client.
func errorResult(err error) Result {
	response, _ := api.Final(err)
	return Result{Code: response.Code, Body: response.Body}
}

// keyResult returns a result that names the key which caused it.
func keyResult(code api.Code, key []byte) Result { return Result{Code: code, Body: bytes.Clone(key)} }

// write is a kv.Write that is being applied to a range.
type write struct {
	kv.Write
	// ts is the timestamp that its place in the log gives it.
	ts kv.Timestamp
	// format1 is set if the entry's kind is raftcmd.Format1Writes.
	format1     bool
	wantResults bool

	batch   *Batch
	state   *State
	outcome *Outcome
}

// ApplyWrites applies an entry that holds writes to s. It fills in out.Results only if
// wantResults is set. An error is fatal to the node.
func (b *Batch) ApplyWrites(s *State, entry []byte, wantResults bool, out *Outcome) error {
	r := wire.NewReader(entry[1:])
	generation, base := readWritesHeader(r)
	if r.Failed() {
		return raftcmd.NotUnderstood(fmt.Errorf("the header of its writes: %w", r.Err()))
	}
	out.Refusal = s.CheckServing(generation)
	if out.Refusal != nil {
		return nil
	}
	if base.Less(s.MaxWriteTS) {
		return fmt.Errorf("writes with timestamps just above %v follow one at %v", base, s.MaxWriteTS)
	}
	b.recording = &out.Recording
	w := write{ts: base, format1: raftcmd.KindOf(entry) == raftcmd.Format1Writes, wantResults: wantResults, batch: b, state: s, outcome: out}
	for r.More() {
		step, err := w.readNext(r)
		if err != nil {
			return raftcmd.NotUnderstood(err)
		}
		result := w.apply(&step)
		if wantResults {
			out.Results = append(out.Results, result)
		}
	}
	return nil
}

// readNext moves on to the entry's next write, and returns its step if it has one. The leader
// checked that write before it proposed it, so only a build that knows less can fail here.
func (w *write) readNext(r *wire.Reader) (step kv.TxnStep, err error) {
	w.Write = kv.ReadWrite(r)
	w.ts = w.ts.Next()
	if r.Failed() {
		return step, fmt.Errorf("its last bytes are not a whole write: %w", r.Err())
	}
	err = w.Check()
	if err == nil && w.Kind.IsTxnStep() {
		return kv.DecodeTxnStep(&w.Write)
	}
	return step, err
}

func (w *write) apply(step *kv.TxnStep) Result {
	if w.Retry && w.Kind.DeduplicatesRetries() {
		if result, found := w.earlierAttempt(w.Key, w.Since); found {
			return result
		}
	}
	switch {
	case w.Kind.IsTxnStep():
		return txnWrite{write: w, step: step}.applyStep()
	case w.Kind == kv.DeleteRange:
		return w.deleteRange()
	case w.Kind == kv.Renew:
		return w.renew()
	case w.Kind == kv.Expire:
		return w.expire()
	default:
		return w.applyToKey()
	}
}

// applyToKey applies a Put, Delete, CompareAndSwap or Increment.
func (w *write) applyToKey() (result Result) {
	if w.state.Locks.On(w.Key) != nil {
		return keyResult(api.Busy, w.Key)
	}
	ver := w.newVersion(w.Value)
	ver.Tombstone = w.Kind == kv.Delete
	switch w.Kind {
	case kv.CompareAndSwap:
		value, exists := w.batch.get(w.state, w.Key)
		if exists != (w.Old != nil) || !bytes.Equal(value, w.Old) {
			return Result{Code: api.Mismatch}
		}
	case kv.Increment:
		total, err := kv.AddToCounter(w.Key, w.currentValue(w.Key), w.Delta)
		if err != nil {
			return errorResult(err)
		}
		ver.Value = total
		result.Body = total
	default:
	}
	w.put(w.Key, ver, w.Expiry.Deadline())
	return result
}

// newVersion returns a version at w's timestamp: a tombstone if value is nil.
func (w *write) newVersion(value []byte) store.Version {
	return store.Version{TS: w.ts, Writer: w.ID, Local: true, Tombstone: value == nil, Value: value}
}

// earlierAttempt looks above a timestamp for the version of key that an earlier attempt at w
// wrote, and returns that attempt's result. If GC may have deleted such a version, the
// result says that the outcome is unknown. Otherwise no attempt has taken effect.
func (w *write) earlierAttempt(key []byte, since kv.Timestamp) (result Result, found bool) {
	for ver := range w.batch.data.Versions(key) {
		if !since.Less(ver.TS) {
			break
		}
		if ver.Writer == w.ID {
			switch w.Kind {
			case kv.Increment, kv.DeleteRange:
				result.Body = bytes.Clone(ver.Value)
			case kv.LastAgentCommit, kv.AsyncPrewrite, kv.DemotedPrewrite:
				result.Body = ver.TS.Append(nil)
			default:
			}
			return result, true
		}
	}
	if since.Less(w.state.GCThreshold.MaxWriteTS) {
		return errorResult(fmt.Errorf("%w: the write of key %s was retried after its record may have been collected",
			kv.ErrUnknownOutcome, kv.Quote(key))), true
	}
	return Result{}, false
}

// currentValue returns nil for a key without a value, and never for one with an empty value.
func (w *write) currentValue(key []byte) []byte {
	value, exists := w.batch.get(w.state, key)
	switch {
	case !exists:
		return nil
	case value == nil:
		return []byte{}
	default:
		return value
	}
}
