package replica

import (
	"context"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/locktable"
	"github.com/shardd/shardd/internal/replica/readpool"
	ranges "github.com/shardd/shardd/range"
)

// LockPeers is what the lock table needs of other nodes. Its methods block, and tasks call them.
type LockPeers interface {
	TakeLocks(ctx context.Context, from kv.NodeID, q api.TakeLocksRequest) (api.LockHandover, error)
	ReportWaits(ctx context.Context, q api.WaitReport) (victims []kv.LockOwner, err error)
}

// lockService serves the waiting locks of all of a node's leaders, from one table:
//
//  1. A request takes its keys in order, and queues at the first that is taken.
//  2. Once it has them all it may read them, and says so if one is newer than its timestamp.
//  3. Another's write of a locked key is turned away, and its client joins the queue.
//  4. While any wait is long, the node reports them all to the deadlock detector at each tick.
//
// lockhandover.go says what becomes of locks when their keys get another leader.
type lockService struct {
	self      kv.NodeID
	exec      executor
	peers     LockPeers
	reads     *readPath
	table     *locktable.Table
	handovers lockHandovers

	// ticking is set while a task drives the table's clock. An idle node has none.
	ticking bool
	// reporting is set while a report is on its way, and reported if the last one had waits.
	reporting, reported bool
	// unownedTicks is above zero if a write that holds no locks was admitted lately.
	unownedTicks int
}

// acquire takes over answering a request for locks, or says why not.
func (s *lockService) acquire(l *leader, read *readpool.Read) error {
	span := l.state.Desc.Span
	if !read.Inside(span) {
		return ranges.ErrStale
	}
	read.ServedIn = l.number // for its witnesses, whatever the answer
	s.keepTicking()
	if s.handovers.postpone(read.Call, span, read.Lock.Kind == api.LockNamed) {
		return nil
	}
	if read.Lock.Wait > 0 {
		s.takeInTurn(l, read, read.Lock.Keys)
		return nil
	}
	var granted []byte
	for _, key := range read.Lock.Keys {
		granted = wire.AppendBool(granted, s.takeIfFree(read, key, span))
	}
	s.answer(l, read, granted)
	return nil
}

func partyOf(read *readpool.Read) api.LockParty {
	q := read.Lock
	return api.LockParty{Owner: read.Owner, Client: read.Client(), Label: q.Label, Mode: q.Mode, Named: q.Kind == api.LockNamed || q.Kind == api.LockReclaim}
}

func (s *lockService) take(party api.LockParty, key []byte) (granted bool) {
	granted = s.table.Acquire(party, key)
	if granted {
		s.handovers.noteUse(party, key)
	}
	return granted
}

func (s *lockService) takeIfFree(read *readpool.Read, key []byte, span kv.Span) bool {
	party := partyOf(read)
	reclaims := read.Lock.Kind == api.LockReclaim
	if reclaims && s.handovers.passedOver(party, key) {
		return false
	}
	if !reclaims || s.table.Holds(party.Owner, key) {
		return s.take(party, key)
	}
	// A leader that knows all locks and not this one has let it lapse, and another may have held it since.
	return s.handovers.incomplete(span) && s.table.Restore(api.LockState{Key: key, Holders: []api.LockParty{party}})
}

// takeInTurn takes the rest of a request's keys, and waits for each that is taken.
func (s *lockService) takeInTurn(l *leader, read *readpool.Read, keys [][]byte) {
	party := partyOf(read)
	for i, key := range keys {
		if s.take(party, key) {
			continue
		}
		read.Waiting(fmt.Sprintf("key %s is locked by another", kv.Quote(key)))
		s.table.Wait(party, key, read.Lock.Wait, func(outcome locktable.Outcome) {
			switch err := l.check(&request{Call: read.Call, target: read.Target}); {
			case outcome == locktable.Deadlocked:
				s.reads.refuse(read, fmt.Errorf("%w: the holder of key %s waits, itself or through others, for this caller", kv.ErrDeadlock, kv.Quote(key)))
			case err != nil:
				s.reads.refuse(read, err)
			case outcome == locktable.Granted:
				s.handovers.noteUse(party, key)
				s.takeInTurn(l, read, keys[i+1:])
			case outcome == locktable.TimedOut:
				read.Reply(api.Response{Code: api.Locked, Body: key})
			default:
				read.Reply(api.Response{Code: api.Locked})
			}
		})
		return
	}
	s.answer(l, read, nil)
}

// answer ends a request that has nothing more to wait for.
func (s *lockService) answer(l *leader, read *readpool.Read, granted []byte) {
	reply := func(err error) {
		if err != nil {
			s.reads.refuse(read, err)
		} else {
			read.Reply(api.Response{Body: granted})
		}
	}
	switch read.Lock.Kind {
	case api.LockForTxn: // a deposed leader's grant is only a lock that has been lost
		reply(nil)
	case api.LockAndRead:
		s.afterUnownedWrites(l, func() {
			if err := s.reads.start(l, read); err != nil {
				s.reads.refuse(read, err)
			}
		})
	default:
		l.confirm(reply)
	}
}

// afterUnownedWrites lets the writes that were admitted while a key was free apply before
// its new holder reads it, or that holder would conflict. Those that are not yet proposed
// will be once the proposals ahead of them have applied.
func (s *lockService) afterUnownedWrites(l *leader, f func()) {
	p := &l.writes
	if s.unownedTicks == 0 || (len(p.waiting) == 0 && p.awaitingOracle == nil && !p.proposals.mayWriteBelow(kv.MaxTimestamp)) {
		f()
		return
	}
	p.afterVisibleWrites(0, func() {
		l.confirm(func(error) { p.afterVisibleWrites(0, f) }) // the read confirms again
	})
}

// block reports whether a write must wait for a lock, and if so takes over answering it.
// A retry in doubt passes, since it could not be told that it has not been made.
func (s *lockService) block(l *leader, q *request, w *kv.Write, step *kv.TxnStep) bool {
	if !w.Kind.WaitsForClaims() {
		return false
	}
	if s.handovers.postpone(q.Call, l.state.Desc.Span, false) {
		return true
	}
	if !w.Retry && !s.table.Empty() {
		if key := s.lockedKey(q.Owner, l.state.Desc.Span, w, step); key != nil {
			q.Reply(api.Response{Code: api.Locked, Body: key})
			return true
		}
	}
	if q.Owner == 0 {
		s.unownedTicks = 2
		return false
	}
	key := claimedRead(&l.contention.claims, w, step)
	if key != nil {
		q.Reply(api.Response{Code: api.Conflict, Body: key})
	}
	return key != nil
}

// claimedRead is what claims mean to a writer that holds locks. It never waits for one, whose
// transaction may be waiting for those locks. It gives way if it has read a claimed key.
func claimedRead(cs *claims, w *kv.Write, step *kv.TxnStep) (key []byte) {
	if w.Retry {
		return nil
	}
	cs.blocker(w.Priority, func(claimed kv.Spans) bool {
		for _, m := range step.Mutations {
			if m.Read && claimed.Contains(m.Key) {
				key = m.Key
			}
		}
		return key != nil
	})
	return key
}

// lockedKey returns a key of a write, within its range, that another owner has locked.
func (s *lockService) lockedKey(writer kv.LockOwner, span kv.Span, w *kv.Write, step *kv.TxnStep) []byte {
	if w.Kind == kv.DeleteRange {
		return s.table.FirstKeepingOut(writer, span.Intersect(kv.Span{Start: w.Key, End: w.Value}))
	}
	for _, m := range step.Mutations {
		if span.Contains(m.Key) && s.table.KeepsOut(writer, m.Key) {
			return m.Key
		}
	}
	if len(step.Mutations) == 0 && s.table.KeepsOut(writer, w.Key) {
		return w.Key
	}
	return nil
}

func (s *lockService) keepTicking() {
	if s.ticking {
		return
	}
	s.ticking = true
	tasks := s.exec.tasks
	tasks.Go(func() {
		for again := true; again && sched.Sleep(tasks.Context(), tasks, locktable.TickInterval); {
			again, _ = call(s.exec, func() (bool, error) { return s.tick(), nil }) // it fails only as the node stops
		}
	})
}

// tick reports whether another is needed.
func (s *lockService) tick() (again bool) {
	s.unownedTicks = max(s.unownedTicks-1, 0)
	s.table.Tick()
	s.handovers.tick()
	s.reportWaits()
	s.ticking = !s.table.Empty() || s.reported || s.handovers.busy()
	return s.ticking
}

func (s *lockService) reportWaits() {
	if s.reporting {
		return
	}
	report := api.WaitReport{Node: s.self, Waits: s.table.LongWaits()}
	if len(report.Waits) == 0 && !s.reported {
		return
	}
	s.reporting = true
	s.reported = len(report.Waits) > 0
	s.exec.tasks.Go(func() {
		victims, _ := s.peers.ReportWaits(s.exec.tasks.Context(), report) // the next tick tries again
		s.exec.post(func() {
			s.reporting = false
			for _, victim := range victims {
				s.table.Abort(victim)
			}
		})
	})
}

func serveRenewLocks(c methodCall, owner kv.LockOwner, done func([]byte, error)) {
	c.locks.table.Renew(owner)
	done(c.leader.state.Desc.Span.End, nil)
}

func serveReleaseLocks(c methodCall, owner kv.LockOwner, done func([]byte, error)) {
	if span := c.leader.state.Desc.Span; !c.locks.handovers.postpone(c.Call, span, false) {
		c.locks.table.Release(owner)
		done(span.End, nil)
	}
}

func serveUnlock(c methodCall, owner kv.LockOwner, done func(api.None, error)) {
	if !c.locks.handovers.postpone(c.Call, c.leader.state.Desc.Span, false) {
		c.locks.table.Unlock(owner, c.Key)
		done(api.None{}, nil)
	}
}

func serveInspectLock(c methodCall, _ api.None, done func(api.LockState, error)) {
	c.locks.keepTicking()
	if !c.locks.handovers.postpone(c.Call, c.leader.state.Desc.Span, true) {
		c.leader.confirm(func(err error) { done(c.locks.table.State(c.Key), err) })
	}
}
