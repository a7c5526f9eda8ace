package ranges

import (
	"bytes"
	"fmt"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/rpc"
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

func (w *write) applyStep(step *kv.Step) Result {
	for _, spent := range step.Spent {
		if verdict := w.s.Locks.verdict(spent.Anchor, spent.Txn); verdict != nil && verdict.IsVerdict() {
			w.b.dropLock(w.s, verdict)
		}
	}
	switch w.Kind {
	case kv.Commit:
		return w.commit(step)
	case kv.Lock:
		return w.lock(step)
	case kv.Decide:
		return w.decide(step)
	case kv.Resolve:
		return Result{Body: w.resolve(step)}
	case kv.Judge:
		return w.judge(step)
	default:
		return Result{}
	}
}

func (w *write) commit(step *kv.Step) Result {
	if result := w.vet(step, rpc.Busy); result.Code != rpc.OK {
		return result
	}
	for _, m := range step.Mutations {
		w.b.put(w.s, m.Key, w.version(m.Value))
	}
	return Result{}
}

func (w *write) lock(step *kv.Step) Result {
	if step.Born < w.s.Fence {
		return Result{Code: rpc.Aborted}
	}
	if result := w.vet(step, rpc.Blocked); result.Code != rpc.OK {
		return result
	}
	for _, m := range step.Mutations {
		if w.s.Locks.On(m.Key) == nil { // or an earlier attempt took it
			w.b.addLock(w.s, &Lock{Key: m.Key, Txn: w.ID, Stamp: w.stamp, Born: step.Born, Anchor: step.Anchor, Value: m.Value})
		}
	}
	w.s.Stamp = w.stamp
	return Result{}
}

// vet says why a step's mutations cannot be made now, if they cannot.
func (w *write) vet(step *kv.Step, locked rpc.Code) Result {
	s, span := w.s, w.s.Desc.Span
	if !step.Spans.Inside(span) || !span.Contains(step.Mutations[len(step.Mutations)-1].Key) {
		return Result{Code: rpc.Spread}
	}
	if err := s.Readable(step.ReadAt); err != nil {
		return refusal(err)
	}
	for _, read := range step.Spans {
		if key := w.changed(read, step.ReadAt); key != nil {
			return about(rpc.Conflict, key)
		}
	}
	for _, m := range step.Mutations {
		if m.Read && w.changed(kv.Point(m.Key), step.ReadAt) != nil {
			return about(rpc.Conflict, m.Key)
		}
	}
	if lock := s.Locks.Foreign(step.Spans, kv.Newest, w.ID); lock != nil {
		return about(locked, lock.Key)
	}
	for _, m := range step.Mutations {
		if lock := s.Locks.On(m.Key); lock != nil && lock.Txn != w.ID {
			return about(locked, m.Key)
		}
		if m.Insert {
			if _, exists := w.b.current(s, m.Key); exists {
				return about(rpc.Exists, m.Key)
			}
		}
	}
	return Result{}
}

// changed returns a key of span that has been written since a tick, until the next read.
func (w *write) changed(span kv.Span, since kv.Tick) []byte {
	if !span.IsPoint() {
		for key, stamp := range w.b.within(span) {
			if since.Stamp().Less(stamp) {
				return key
			}
		}
	} else if ver, ok := w.b.latest(w.s, span.Start); ok && since.Stamp().Less(ver.Stamp) {
		return span.Start
	}
	return w.s.Erasures.between(span, since.Stamp(), kv.Newest)
}

// Readable refuses a tick whose versions may have been collected. Zero is the present.
func (s *Shape) Readable(at kv.Tick) error {
	if at != 0 && at < s.Swept.Tick {
		return fmt.Errorf("%w: %v has collected versions that the reader needs, which was silent for longer than the history setting; start again",
			kv.ErrTooOld, s.Desc)
	}
	return nil
}

// decide answers with the spans that are left to resolve.
func (w *write) decide(step *kv.Step) Result {
	if lock := w.s.Locks.On(w.Key); lock != nil && lock.Txn == w.ID {
		w.unlock(lock, step.CommitAt)
		rest := w.resolve(step)
		verdict := &Lock{Key: w.Key, Txn: w.ID, CommitAt: step.CommitAt}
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
		w.Since = kv.Timestamp{Tick: step.CommitAt - 1, Sub: kv.Newest.Sub}
		if earlier, known := w.earlier(); known && earlier.Code == rpc.OK {
			return Result{Body: kv.Spans{}.Append(nil)}
		} else if known {
			return earlier
		}
	}
	return Result{Code: rpc.Aborted}
}

// resolveBytes is about the most that one step turns into versions. All of a node's
// ranges wait while it applies.
const resolveBytes = 1 << 20

// resolve ends the transaction's locks in the step's spans. If there are too many
// for one step, it returns the key of the first that it leaves.
func (w *write) resolve(step *kv.Step) (rest []byte) {
	var own []*Lock
	room := resolveBytes
gather:
	for _, span := range step.Spans {
		for lock := range w.s.Locks.Within(span) {
			if lock.Txn != w.ID || lock.IsVerdict() {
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
		w.unlock(lock, step.CommitAt)
	}
	return rest
}

// unlock ends a lock by its verdict. Only an oracle's tick stamps the version: the
// lock has kept out all others since before that tick.
func (w *write) unlock(lock *Lock, commitAt kv.Tick) {
	if w.b.dropLock(w.s, lock); commitAt != 0 {
		w.b.put(w.s, lock.Key, store.Version{Stamp: commitAt.Stamp(), Writer: w.ID, Tombstone: lock.Value == nil, Value: lock.Value})
	}
}

// judge answers with the transaction's commit tick, or zero.
//
// An abort leaves no record to collect. The fence keeps the anchor from being
// locked later, and others that it catches only try again with a newer tick.
func (w *write) judge(step *kv.Step) Result {
	var commitAt kv.Tick
	if verdict := w.s.Locks.verdict(w.Key, w.ID); verdict != nil {
		commitAt = verdict.CommitAt
	} else if w.s.Fence <= step.Born {
		w.s.Fence, w.e.Reshaped = step.Born+1, true
	}
	if lock := w.s.Locks.On(w.Key); lock != nil && lock.Txn == w.ID {
		w.b.dropLock(w.s, lock)
	}
	return Result{Body: wire.AppendUint(nil, commitAt)}
}
