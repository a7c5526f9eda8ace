package watch

import (
	"sync"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// inboxBytes bounds the changes that wait for one watcher.
const inboxBytes = 12 << 20

// batch is what some rounds have found for one watcher, since its last batch.
type batch struct {
	// through is the last round's timestamp. It is zero if there has been no round.
	through kv.OracleTS
	// changes is in order. It has all changes up to through, except in gaps.
	changes kv.Changes
	gaps    kv.Spans
	// checkpoint is the last timestamp at which the watched keys really were as they read, or zero.
	checkpoint kv.OracleTS
	// epoch is as far as the rounds have learned it.
	epoch kv.Epoch
}

// subscription is one watcher's place in a feed. The feed's task fills its inbox, and the watcher empties it.
type subscription struct {
	span kv.Span
	// ready is notified when the inbox has more than a later timestamp.
	ready sched.Signal

	mu    sync.Mutex
	inbox batch
	// The inbox holds the interval (taken, filled].
	taken, filled kv.Timestamp
	// started is set by the first round, which the watcher waits for even if it finds nothing.
	started bool
	// needsCheckpoint is set if there may have been changes since the last checkpoint.
	needsCheckpoint bool
	// overflowed is set from when the inbox has been dropped until the watcher next looks at it.
	// Meanwhile the subscription is not in the feed, and costs no node anything.
	overflowed bool
}

// deliver adds a round's results to the inbox, and reports whether they fitted.
func (s *subscription) deliver(r *round, epoch kv.Epoch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes, gaps := r.changesIn(s.span, s.filled), r.gaps(s.span, s.filled)
	for _, c := range changes {
		if len(s.inbox.changes) > 0 && len(s.inbox.changes)+c.Size() > inboxBytes {
			s.inbox = batch{}
			s.filled = s.taken
			s.needsCheckpoint = true
			s.overflowed = true
			s.ready.Notify()
			return false
		}
		s.inbox.changes = c.Append(s.inbox.changes)
	}
	if len(gaps) > 0 {
		s.inbox.gaps = kv.Union(s.inbox.gaps, cloneSpans(gaps))
	}
	news := len(changes) > 0 || len(gaps) > 0 || !s.started || epoch != s.inbox.epoch
	s.needsCheckpoint = s.needsCheckpoint || len(changes) > 0 || len(gaps) > 0
	if s.needsCheckpoint && r.checkpointed.Covers(s.span) {
		s.inbox.checkpoint = r.through
		s.needsCheckpoint = false
		news = true
	}
	s.inbox.through = r.through
	s.inbox.epoch = epoch
	s.filled = r.through.Timestamp()
	s.started = true
	if news {
		s.ready.Notify()
	}
	return true
}

// cloneSpans keeps gaps from holding on to the responses that their bounds came in.
func cloneSpans(spans []kv.Span) []kv.Span {
	for i, s := range spans {
		spans[i] = kv.Span{Start: append([]byte(nil), s.Start...), End: append([]byte(nil), s.End...)}
	}
	return spans
}

func (s *subscription) wantsCheckpoint() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.needsCheckpoint
}

// take empties the inbox. After an overflow, the caller must add the subscription to its feed again.
func (s *subscription) take() (taken batch, overflowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken, overflowed = s.inbox, s.overflowed
	s.inbox = batch{epoch: taken.epoch}
	s.taken = s.filled
	s.overflowed = false
	return taken, overflowed
}
