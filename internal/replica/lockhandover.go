package replica

import (
	"context"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/multiraft"
)

// When keys get a leader on another node, their waiting locks follow if they can:
//
//   - After a transfer or a merge, the new leader takes the locks and their queues from the
//     old one, which has stopped granting by then. Requests and writes wait for that one trip.
//   - After an election the locks are lost. Transactions go on, and may conflict. Holders of
//     named locks reclaim theirs, and for reclaimTime nobody else is given one.

const (
	// handoverTimeout bounds how long writes wait for a former leader.
	handoverTimeout = 500 * time.Millisecond
	// reclaimTime is several of a client's keepalives, and the time that it takes to find a new leader.
	reclaimTime = 3 * time.Second
)

// lockHandovers knows of which keys the node's lock table may lack some locks.
type lockHandovers struct {
	clock sched.Runtime
	// pending has the spans whose locks are being fetched.
	pending []*kv.Span
	// gaps has the spans whose locks have been lost, the earliest first.
	gaps []lockGap
	// postponed is called when a handover ends, and otherwise at the next tick.
	postponed []func()
}

type lockGap struct {
	span  kv.Span
	until time.Time
}

func (h *lockHandovers) fetching(span kv.Span) bool {
	return slices.ContainsFunc(h.pending, func(p *kv.Span) bool { return p.Overlaps(span) })
}

// incomplete reports whether holders of named locks in span may yet reclaim them.
func (h *lockHandovers) incomplete(span kv.Span) bool {
	h.dropPastGaps()
	return slices.ContainsFunc(h.gaps, func(g lockGap) bool { return g.span.Overlaps(span) })
}

func (h *lockHandovers) dropPastGaps() {
	for now := h.clock.Now(); len(h.gaps) > 0 && now.After(h.gaps[0].until); {
		h.gaps = h.gaps[1:]
	}
}

func (h *lockHandovers) addGap(span kv.Span) {
	h.dropPastGaps()
	h.gaps = append(h.gaps, lockGap{span, h.clock.Now().Add(reclaimTime)})
}

// postpone reports whether a call must wait until more is known of a span's locks, and if so
// takes over answering it. With named, it waits for reclaims too.
func (h *lockHandovers) postpone(call waiter, span kv.Span, named bool) bool {
	if !h.fetching(span) && (!named || !h.incomplete(span)) {
		return false
	}
	delay := api.Delay{Reason: "a new leader is finding out which keys are locked"}
	call.Waiting(delay.Reason)
	h.postponed = append(h.postponed, func() { call.Reply(delay.Response()) })
	return true
}

func (h *lockHandovers) busy() bool { return len(h.pending) > 0 || len(h.postponed) > 0 }

func (h *lockHandovers) tick() {
	postponed := h.postponed
	h.postponed = nil
	for _, resume := range postponed {
		resume()
	}
}

// termBegan sees to the locks of a range that this node now leads, after a node that may be zero.
func (s *lockService) termBegan(r *replica, previous kv.NodeID) {
	l, span := r.leader, r.state.Desc.Span
	whole := len(span.Start) == 0 && len(span.End) == 0
	switch {
	case r.id == kv.SystemRange:
	case l.number == multiraft.InitialPosition.Term+1 && (whole || !r.inheritedTS.IsZero()):
		// The cluster is new, or this node has split the range off and has its locks.
	case r.group.ElectedByTransfer():
		s.inherit(l, span, previous)
	default:
		s.handovers.addGap(span)
	}
}

// termEnded sends the calls that wait at a former leader to look for the new one.
func (s *lockService) termEnded(l *leader) {
	if l.id != kv.SystemRange {
		s.table.Interrupt(l.state.Desc.Span)
	}
}

// inherit fetches the locks in a span from the node that led it last.
func (s *lockService) inherit(l *leader, span kv.Span, from kv.NodeID) {
	if from == s.self {
		return
	}
	if from == 0 {
		s.handovers.addGap(span)
		return
	}
	s.table.Drop(span) // whatever is left of an earlier term
	s.handovers.pending = append(s.handovers.pending, &span)
	s.keepTicking()
	q := api.TakeLocksRequest{Span: span, Range: l.id, Term: l.number}
	s.exec.tasks.Go(func() {
		complete := s.fetch(from, q)
		s.exec.post(func() {
			if !complete {
				s.handovers.addGap(span)
			}
			s.handovers.pending = slices.DeleteFunc(s.handovers.pending, func(p *kv.Span) bool { return p == &span })
			s.handovers.tick()
		})
	})
}

// fetch runs on a task, and reports whether it got all locks.
func (s *lockService) fetch(from kv.NodeID, q api.TakeLocksRequest) (complete bool) {
	ctx, cancel := s.exec.tasks.WithTimeout(s.exec.tasks.Context(), handoverTimeout)
	defer cancel()
	for {
		page, err := s.peers.TakeLocks(ctx, from, q)
		if err != nil {
			return false
		}
		s.exec.post(func() {
			for _, state := range page.Locks {
				s.table.Restore(state)
			}
		})
		if !page.More {
			return !page.Incomplete
		}
	}
}

// handOver gives up a page of locks, once any that this node is itself fetching have come.
func (s *lockService) handOver(index *index, q api.TakeLocksRequest, done func(api.LockHandover)) {
	if r := index.byID[q.Range]; r != nil && r.leader != nil && r.leader.number > q.Term {
		done(api.LockHandover{Incomplete: true}) // the request is late, and the leadership has come back
		return
	}
	if s.handovers.fetching(q.Span) {
		s.handovers.postponed = append(s.handovers.postponed, func() { s.handOver(index, q, done) })
		return
	}
	page := s.table.Take(q.Span)
	page.Incomplete = s.handovers.incomplete(q.Span)
	done(page)
}

// TakeLocks answers the method of that name.
func (l *Loop) TakeLocks(_ context.Context, q api.TakeLocksRequest) (api.LockHandover, error) {
	return await(l.exec, func(resolve func(api.LockHandover, error)) {
		l.dispatcher.waitingLocks.handOver(l.table.index, q, func(page api.LockHandover) { resolve(page, nil) })
	})
}

// ListLocks answers the method of that name.
func (l *Loop) ListLocks(ctx context.Context, _ api.None) (api.LockReport, error) {
	return peek(ctx, l.exec, l.dispatcher.waitingLocks.table.Report)
}
