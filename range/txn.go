package ranges

import (
	"bytes"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// A transaction within one range is one write, a Commit, that checks its reads as
// it applies. Any other is driven by its router:
//
//  1. Lock, in each range, stores the writes as locks.
//  2. The router fetches a tick, and validates the reads at it.
//  3. Decide, at the anchor, commits if the anchor's lock still stands. It turns
//     that range's locks into versions, and stores the verdict. The caller is answered.
//  4. Resolve turns the remaining locks into versions, or with no verdict drops them.
//  5. Once no lock is left that could ask for the verdict, it is spent. The router's
//     next step in that range drops it, or else a Forget.
//
// If the router dies, leaders finish for it. One that has an old lock sends Judge
// to the anchor, which returns the verdict or makes sure that there will be none.
// One that has an old verdict does steps 4 and 5.

func (w *write) applyStep(step *kv.TxnStep) Result {
	for _, spent := range step.ResolvedRecords {
		if verdict := w.s.Locks.verdict(spent.Primary, spent.Txn); verdict != nil && verdict.IsTxnRecord() {
			w.b.dropLock(w.s, verdict)
		}
	}
	switch w.Kind {
	case kv.OnePhaseCommit:
		return w.commit(step)
	case kv.Prewrite:
		return w.lock(step)
	case kv.Commit:
		return w.decide(step)
	case kv.ResolveLocks:
		return Result{Body: w.resolve(step)}
	case kv.CheckTxnStatus:
		return w.judge(step)
	default:
		return Result{}
	}
}

func (w *write) commit(step *kv.TxnStep) Result {
	if result := w.vet(step, api.Busy); result.Code != api.OK {
		return result
	}
	for _, m := range step.Mutations {
		w.b.put(w.s, m.Key, w.version(m.Value))
	}
	return Result{}
}

func (w *write) lock(step *kv.TxnStep) Result {
	if step.StartTS < w.s.MinStartTS {
		return Result{Code: api.Aborted}
	}
	if result := w.vet(step, api.Blocked); result.Code != api.OK {
		return result
	}
	for _, m := range step.Mutations {
		if w.s.Locks.On(m.Key) == nil { // or an earlier attempt took it
			w.b.addLock(w.s, &Lock{Key: m.Key, Txn: w.ID, TS: w.stamp, StartTS: step.StartTS, Primary: step.Primary, Value: m.Value})
		}
	}
	w.s.MaxWriteTS = w.stamp
	return Result{}
}

// vet says why a step's mutations cannot be made now, if they cannot.
func (w *write) vet(step *kv.TxnStep, locked api.Code) Result {
	s, span := w.s, w.s.Desc.Span
	if !step.Spans.Inside(span) || !span.Contains(step.Mutations[len(step.Mutations)-1].Key) {
		return Result{Code: api.NotOneRange}
	}
	if err := s.CheckReadable(step.ReadTS); err != nil {
		return refusal(err)
	}
	for _, read := range step.Spans {
		if key := w.changed(read, step.ReadTS); key != nil {
			return about(api.Conflict, key)
		}
	}
	for _, m := range step.Mutations {
		if m.Read && w.changed(kv.Point(m.Key), step.ReadTS) != nil {
			return about(api.Conflict, m.Key)
		}
	}
	if lock := s.Locks.Foreign(step.Spans, kv.MaxTimestamp, w.ID); lock != nil {
		return about(locked, lock.Key)
	}
	for _, m := range step.Mutations {
		if lock := s.Locks.On(m.Key); lock != nil && lock.Txn != w.ID {
			return about(locked, m.Key)
		}
		if m.Insert {
			if _, exists := w.b.current(s, m.Key); exists {
				return about(api.Exists, m.Key)
			}
		}
	}
	return Result{}
}

// changed returns a key of span that has been written since a tick, until the next read.
func (w *write) changed(span kv.Span, since kv.OracleTS) []byte {
	if !span.IsPoint() {
		for key, stamp := range w.b.within(span) {
			if since.Timestamp().Less(stamp) {
				return key
			}
		}
	} else if ver, ok := w.b.latest(w.s, span.Start); ok && since.Timestamp().Less(ver.TS) {
		return span.Start
	}
	return w.s.RangeTombstones.between(span, since.Timestamp(), kv.MaxTimestamp)
}

// CheckReadable refuses a tick whose versions may have been collected. Zero is the present.
func (s *Metadata) CheckReadable(at kv.OracleTS) error {
	if at != 0 && at < s.GCThreshold.OracleTS {
		return fmt.Errorf("%w: %v has collected versions that the reader needs, which was silent for longer than the history setting; start again",
			kv.ErrTooOld, s.Desc)
	}
	return nil
}

// decide answers with the spans that are left to resolve.
func (w *write) decide(step *kv.TxnStep) Result {
	if lock := w.s.Locks.On(w.Key); lock != nil && lock.Txn == w.ID {
		w.unlock(lock, step.CommitTS)
		rest := w.resolve(step)
		verdict := &Lock{Key: w.Key, Txn: w.ID, CommitTS: step.CommitTS}
		for _, span := range step.Spans {
			if rest != nil || !w.s.Desc.Span.Covers(span) {
				verdict.Spans = append(verdict.Spans, span)
			}
		}
		if len(verdict.Spans) > 0 {
			w.b.addLock(w.s, verdict)
		}
		return Result{Body: verdict.Spans.Append(nil)}
	}
	if verdict := w.s.Locks.verdict(w.Key, w.ID); verdict != nil {
		return Result{Body: verdict.Spans.Append(nil)}
	}
	if w.Retry {
		w.Since = kv.Timestamp{Oracle: step.CommitTS - 1, Logical: kv.MaxTimestamp.Logical}
		if earlier, known := w.earlier(); known && earlier.Code == api.OK {
			return Result{Body: kv.Spans{}.Append(nil)}
		} else if known {
			return earlier
		}
	}
	return Result{Code: api.Aborted}
}

// resolveBytes is about the most that one step turns into versions. All of a node's
// ranges wait while it applies.
const resolveBytes = 1 << 20

// resolve ends the transaction's locks in the step's spans. If there are too many
// for one step, it returns the key of the first that it leaves.
func (w *write) resolve(step *kv.TxnStep) (rest []byte) {
	var own []*Lock
	room := resolveBytes
gather:
	for _, span := range step.Spans {
		for lock := range w.s.Locks.Within(span) {
			if lock.Txn != w.ID || lock.IsTxnRecord() {
				continue
			}
			if room <= 0 {
				rest = bytes.Clone(lock.Key)
				break gather
			}
			own, room = append(own, lock), room-len(lock.Key)-len(lock.Value)-64
		}
	}
	for _, lock := range own {
		w.unlock(lock, step.CommitTS)
	}
	return rest
}

// unlock ends a lock by its verdict. Only an oracle's tick stamps the version: the
// lock has kept out all others since before that tick.
func (w *write) unlock(lock *Lock, commitAt kv.OracleTS) {
	w.b.dropLock(w.s, lock)
	if commitAt != 0 {
		w.b.put(w.s, lock.Key, store.Version{TS: commitAt.Timestamp(), Writer: w.ID, Tombstone: lock.Value == nil, Value: lock.Value})
	}
}

// judge answers with the transaction's commit tick, or zero.
//
// An abort leaves no record to collect. The fence keeps the anchor from being
// locked later, and others that it catches only try again with a newer tick.
func (w *write) judge(step *kv.TxnStep) Result {
	var commitAt kv.OracleTS
	if verdict := w.s.Locks.verdict(w.Key, w.ID); verdict != nil {
		commitAt = verdict.CommitTS
	} else if w.s.MinStartTS <= step.StartTS {
		w.s.MinStartTS, w.e.MetadataChanged = step.StartTS+1, true
	}
	if lock := w.s.Locks.On(w.Key); lock != nil && lock.Txn == w.ID {
		w.b.dropLock(w.s, lock)
	}
	return Result{Body: wire.AppendUint(nil, commitAt)}
}
