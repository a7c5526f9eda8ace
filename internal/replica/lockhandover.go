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
	// used has the locks that transactions have been given since, by key. One of several owners has none.
	used map[string]api.LockParty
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
	h.gaps = append(h.gaps, lockGap{span, h.clock.Now().Add(reclaimTime), map[string]api.LockParty{}})
}

// noteUse records a transaction's lock on a key whose named lock may have yet to be reclaimed.
func (h *lockHandovers) noteUse(p api.LockParty, key []byte) {
	for _, g := range h.gaps {
		if p.Named || !g.span.Contains(key) {
			continue
		}
		use := api.LockParty{Owner: p.Owner, Mode: p.Mode}
		if earlier, known := g.used[string(key)]; known {
			use.Mode = earlier.Mode.Join(p.Mode)
			if earlier.Owner != p.Owner {
				use.Owner = 0
			}
		}
		g.used[string(key)] = use
	}
}

// passedOver reports whether another has been given a lock that a reclaimed one would have kept out.
func (h *lockHandovers) passedOver(p api.LockParty, key []byte) bool {
	h.dropPastGaps()
	return slices.ContainsFunc(h.gaps, func(g lockGap) bool {
		use, known := g.used[string(key)]
		return known && use.Owner != p.Owner && !use.Mode.Admits(p.Mode)
	})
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
	h.dropPastGaps()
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
		s.inherit(l, api.TakeLocksRequest{Span: span, Generation: r.state.Desc.Generation}, previous)
	default:
		if previous != s.self && previous != 0 { // whatever is left here is older than that node's term
			s.table.Drop(span)
		}
		s.handovers.addGap(span)
	}
}

// termEnded sends the calls that wait at a former leader to look for the new one.
func (s *lockService) termEnded(l *leader) {
	if l.id != kv.SystemRange {
		s.table.Interrupt(l.state.Desc.Span)
	}
}

// merged sees to the locks of a range that r has absorbed. A replica that does not lead may have
// done so until just now, and must not hand the whole on as complete.
func (s *lockService) merged(r, absorbed *replica) {
	if span := absorbed.state.Desc.Span; r.leader != nil {
		s.inherit(r.leader, api.TakeLocksRequest{Span: span}, absorbed.leaders.last)
	} else {
		s.handovers.addGap(span)
	}
}

// inherit fetches the locks in a span from the node that led it last.
func (s *lockService) inherit(l *leader, q api.TakeLocksRequest, from kv.NodeID) {
	span := q.Span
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
	q.Range, q.Term = l.id, l.number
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
	r := index.byID[q.Range]
	if r != nil && r.leader != nil && r.leader.number > q.Term {
		done(api.LockHandover{Incomplete: true}) // the request is late, and the leadership has come back
		return
	}
	if s.handovers.fetching(q.Span) {
		s.handovers.postponed = append(s.handovers.postponed, func() { s.handOver(index, q, done) })
		return
	}
	page := s.table.Take(q.Span)
	page.Incomplete = s.handovers.incomplete(q.Span) || (r != nil && r.state.Desc.Generation < q.Generation)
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
