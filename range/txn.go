package ranges

import (
	"bytes"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/store"
)

// A transaction within one range is one write, a OnePhaseCommit, which checks its reads as
// it applies. Any other commits in two phases, as in Percolator, with its client as the
// coordinator:
//
//  1. Prewrite, in each range, stores the writes as locks. Each names the primary key.
//  2. The coordinator fetches a commit timestamp, and validates the reads at it.
//  3. Commit, in the primary's range, succeeds if the primary is still locked. It turns that
//     range's locks into versions, and stores the transaction record. The caller is answered.
//  4. ResolveLocks turns the remaining locks into versions, or after an abort drops them.
//  5. Once no lock is left, nobody needs the transaction record. The client's next step in
//     that range drops it, or else a DropTxnRecords does.
//
// A LastAgentCommit takes the place of steps 2 and 3, and of the primary's prewrite. It writes
// its own keys without having locked them, at a timestamp that its leader has just fetched, and
// stores the transaction record.
//
// An async commit does without step 2, and is answered before step 3; see asynccommit.go.
//
// If the coordinator dies, range leaders finish for it. One that has an old lock sends
// CheckTxnStatus to the primary, which returns the commit timestamp or else aborts the
// transaction. One that has an old transaction record does steps 4 and 5.

// txnWrite is a write that is one step of the transaction w.ID.
type txnWrite struct {
	*write
	// step is the decoded Value.
	step *kv.TxnStep
}

func (w txnWrite) applyStep() Result {
	for _, resolved := range w.step.ResolvedRecords {
		record := w.state.Locks.TxnRecord(resolved.Primary, resolved.Txn)
		if record != nil && record.IsTxnRecord() { // a zero ID would find the key's lock
			w.batch.dropLock(w.state, record)
		}
	}
	switch w.Kind {
	case kv.OnePhaseCommit:
		return w.onePhaseCommit()
	case kv.Prewrite:
		return w.prewrite(mvcc.OrdinaryLock)
	case kv.AsyncPrewrite:
		return w.asyncPrewrite(mvcc.AsyncLock)
	case kv.DemotedPrewrite:
		return w.asyncPrewrite(mvcc.OrdinaryLock)
	case kv.DemoteLock:
		return w.demoteLock()
	case kv.PinLocks:
		return w.pinLocks()
	case kv.Commit:
		return w.commit()
	case kv.LastAgentCommit:
		return w.lastAgentCommit()
	case kv.ResolveLocks:
		return Result{Body: w.resolveLocks()}
	case kv.CheckTxnStatus:
		return w.checkTxnStatus()
	case kv.AbortTxn:
		return w.abortUnlessCommitted()
	default: // DropTxnRecords only carries ResolvedRecords
		return Result{}
	}
}

func (w txnWrite) onePhaseCommit() Result {
	return w.writeUnlocked(w.step.Spans, api.Busy)
}

// lastAgentCommit answers with the commit timestamp.
func (w txnWrite) lastAgentCommit() Result {
	if w.step.StartTS < w.state.MinStartTS {
		return Result{Code: api.Aborted}
	}
	if result := w.writeUnlocked(nil, api.Blocked); result.Code != api.OK {
		return result
	}
	w.batch.addLock(w.state, &mvcc.Lock{Key: w.Key, Txn: w.ID, CommitTS: w.ts, Spans: w.step.Spans})
	return Result{Body: w.ts.Append(nil)}
}

// writeUnlocked makes the step's mutations at once, if they and some reads pass evaluation.
func (w txnWrite) writeUnlocked(reads kv.Spans, ifLocked api.Code) Result {
	if result := w.evaluate(reads, ifLocked); result.Code != api.OK {
		return result
	}
	for _, m := range w.step.Mutations {
		w.put(m.Key, w.newVersion(m.Value), m.Expiry.Deadline())
	}
	return Result{}
}

func (w txnWrite) prewrite(kind mvcc.LockKind) Result {
	s, step := w.state, w.step
	if step.StartTS < s.MinStartTS {
		return Result{Code: api.Aborted}
	}
	if result := w.evaluate(nil, api.Blocked); result.Code != api.OK {
		return result
	}
	for _, m := range step.Mutations {
		if s.Locks.On(m.Key) != nil {
			continue // an earlier attempt took the lock
		}
		lock := &mvcc.Lock{Key: m.Key, Txn: w.ID, Kind: kind, TS: w.ts, StartTS: step.StartTS, Primary: step.Primary, Value: m.Value, Deadline: m.Expiry.Deadline()}
		if lock.IsAsync() && bytes.Equal(m.Key, step.Primary) {
			lock.Spans = step.Spans
		}
		w.batch.addLock(s, lock)
	}
	s.MaxWriteTS = w.ts
	return Result{}
}

// evaluate checks the step's mutations, and replaces the delta of each increment with its
// total. A prewrite may do that too, since its lock keeps the key as it is until the commit.
func (w txnWrite) evaluate(reads kv.Spans, ifLocked api.Code) Result {
	if result := w.checkConflicts(reads, ifLocked); result.Code != api.OK {
		return result
	}
	for i, m := range w.step.Mutations {
		if m.Op != kv.MutationIncrement {
			continue
		}
		total, err := m.Over(w.currentValue(m.Key))
		if err != nil {
			return errorResult(err)
		}
		w.step.Mutations[i].Value = total
	}
	return Result{}
}

// checkConflicts returns why the step's mutations cannot be made now, or an OK result.
// ifLocked is the code for meeting another transaction's lock.
func (w txnWrite) checkConflicts(reads kv.Spans, ifLocked api.Code) Result {
	s, step := w.state, w.step
	lastKey := step.Mutations[len(step.Mutations)-1].Key
	if !reads.Inside(s.Desc.Span) || !s.Desc.Span.Contains(lastKey) {
		return Result{Code: api.NotOneRange}
	}
	if err := s.CheckReadable(step.ReadTS); err != nil {
		return errorResult(err)
	}
	for _, read := range reads {
		if key := w.changedSinceRead(read); key != nil {
			return Result{Code: api.Conflict, Body: key}
		}
	}
	for _, m := range step.Mutations {
		if m.Read && w.changedSinceRead(kv.Point(m.Key)) != nil {
			return keyResult(api.Conflict, m.Key)
		}
	}
	if lock := s.Locks.Foreign(reads, kv.MaxTimestamp, w.ID); lock != nil {
		return keyResult(ifLocked, lock.Key)
	}
	for _, m := range step.Mutations {
		if lock := s.Locks.On(m.Key); lock != nil && lock.Txn != w.ID {
			return keyResult(ifLocked, m.Key)
		}
		if m.Op == kv.MutationInsert {
			if _, exists := w.batch.get(s, m.Key); exists {
				return keyResult(api.Exists, m.Key)
			}
		}
	}
	return Result{}
}

// changedSinceRead returns a key of span that was written after the transaction read it.
func (w txnWrite) changedSinceRead(span kv.Span) []byte {
	return w.batch.data.Changed(w.state.CacheGeneration, w.state.RangeTombstones, span, w.step.ReadTS)
}

// ownLock returns the transaction's lock on a key, if it has one.
func (w txnWrite) ownLock(key []byte) *mvcc.Lock {
	if lock := w.state.Locks.On(key); lock != nil && lock.Txn == w.ID {
		return lock
	}
	return nil
}

// commit commits the transaction at its primary key, or finds out what became of it. The
// body of an OK result is the spans in which it may still have locks.
func (w txnWrite) commit() Result {
	if lock := w.ownLock(w.Key); lock != nil {
		return committed(w.commitPrimary(lock))
	}
	if record := w.state.Locks.TxnRecord(w.Key, w.ID); record != nil {
		return committed(record.Spans)
	}
	if !w.Retry {
		return Result{Code: api.Aborted}
	}
	// An earlier attempt may have committed and left no record. Its version would show that.
	belowCommit := kv.Timestamp{Oracle: w.step.CommitTS.Oracle - 1, Logical: kv.MaxTimestamp.Logical}
	earlier, found := w.earlierAttempt(w.Key, belowCommit)
	switch {
	case !found:
		return Result{Code: api.Aborted}
	case earlier.Code == api.OK:
		return committed(nil)
	default:
		return earlier
	}
}

func committed(unresolved kv.Spans) Result { return Result{Body: unresolved.Append(nil)} }

// commitPrimary resolves the primary's lock, and the transaction's other locks in this
// range. If any may be left, here or elsewhere, it stores a transaction record and returns
// their spans.
func (w txnWrite) commitPrimary(primary *mvcc.Lock) (unresolved kv.Spans) {
	w.resolveLock(primary)
	leftSomeHere := w.resolveLocks() != nil
	for _, span := range w.step.Spans {
		if leftSomeHere || !w.state.Desc.Span.Covers(span) {
			unresolved = append(unresolved, span)
		}
	}
	if len(unresolved) > 0 {
		w.batch.addLock(w.state, &mvcc.Lock{Key: w.Key, Txn: w.ID, CommitTS: w.step.CommitTS, Spans: unresolved})
	}
	return unresolved
}

const (
	// resolveBytes is about the most that one step turns into versions, because all of a
	// node's ranges wait while it applies.
	resolveBytes = 1 << 20
	// resolveOverhead is what a lock counts for beyond its key and value.
	resolveOverhead = 64
)

// resolveLocks resolves the transaction's locks in the step's spans. If there are too many
// for one step, it returns the key of the first that it leaves.
func (w txnWrite) resolveLocks() (resume []byte) {
	var own []*mvcc.Lock
	budget := resolveBytes
gather:
	for _, span := range w.step.Spans {
		for lock := range w.state.Locks.Within(span) {
			if lock.Txn != w.ID || lock.IsTxnRecord() {
				continue
			}
			if budget <= 0 {
				resume = bytes.Clone(lock.Key)
				break gather
			}
			own = append(own, lock)
			budget -= len(lock.Key) + len(lock.Value) + resolveOverhead
		}
	}
	for _, lock := range own {
		w.resolveLock(lock)
	}
	return resume
}

// resolveLock drops a lock and, if its transaction has committed, writes its value at the
// commit timestamp. That version is the key's newest, because the lock has kept out every
// other write since a lower timestamp.
func (w txnWrite) resolveLock(lock *mvcc.Lock) {
	w.batch.dropLock(w.state, lock)
	if w.step.CommitTS.IsZero() {
		return
	}
	w.put(lock.Key, store.Version{
		TS:        w.step.CommitTS,
		Writer:    w.ID,
		Tombstone: lock.Value == nil,
		Value:     lock.Value,
	}, lock.Deadline)
}

// checkTxnStatus is abortUnlessCommitted, except that an async lock cannot decide by itself.
func (w txnWrite) checkTxnStatus() Result {
	if lock := w.ownLock(w.Key); lock.IsAsync() {
		return Result{Code: api.Undecided, Body: lock.Spans.Append(nil)}
	}
	return w.abortUnlessCommitted()
}

// abortUnlessCommitted answers with the transaction's commit timestamp. If the primary has no
// record of one, this aborts it and answers zero.
func (w txnWrite) abortUnlessCommitted() Result {
	var commitTS kv.Timestamp
	if record := w.state.Locks.TxnRecord(w.Key, w.ID); record != nil {
		commitTS = record.CommitTS
	} else {
		w.refuseLatePrewrites()
	}
	if lock := w.ownLock(w.Key); lock != nil {
		w.batch.dropLock(w.state, lock)
	}
	return Result{Body: commitTS.Append(nil)}
}

// refuseLatePrewrites raises the range's MinStartTS above the transaction's, in place of a rollback
// record that would have to be collected. Other transactions that this catches just try again with
// a newer start timestamp.
func (w txnWrite) refuseLatePrewrites() {
	if w.state.MinStartTS <= w.step.StartTS {
		w.state.MinStartTS = w.step.StartTS + 1
		w.outcome.MetadataChanged = true
	}
}
