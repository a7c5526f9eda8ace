package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

const (
	// pollTimeout is under the time after which a client suspects a node that has answered nothing.
	pollTimeout = 400 * time.Millisecond
	// closeTimeout is how long a request waits for proposals and locks. One range thus delays
	// the watchers of others by no more than that.
	closeTimeout = 200 * time.Millisecond
	// watchBarrierTime is how long a barrier stays up if its watcher does not lower it.
	watchBarrierTime = time.Second
	// concurrentPages bounds the memory and the processors that watchers who are behind take. So many
	// pages are made from scans at once, and as many from change logs, which must not wait for those.
	concurrentPages = 2
)

var errNotClosed = errors.New("it has a lock or a write that is older than the changes that a watcher asks for")

// ChangeSource answers watchers. Its methods run on tasks, and block. It keeps nothing for any one watcher.
type ChangeSource struct {
	exec   executor
	index  *index
	logs   *changeLogs
	engine store.Engine
	nodes  *rpc.NodeDirectory
	// Each page that is being made takes one from a budget.
	scans, logReads *sched.Budget
}

func decodeSpans(packed []byte) (kv.Spans, error) {
	r := wire.NewReader(packed)
	spans := kv.ReadSpans(r)
	if r.Err() != nil || len(spans) == 0 {
		return nil, api.Malformed(wire.ErrMalformed)
	}
	return spans, nil
}

// replicasIn returns the running replicas that hold keys of spans. It belongs to the loop.
func (s *ChangeSource) replicasIn(spans kv.Spans) []*replica {
	return slices.DeleteFunc(s.index.overlapping(&kv.Descriptor{Span: spans.Hull()}), func(r *replica) bool {
		return r.removing || r.quarantine != nil || !spans.Overlaps(r.state.Desc.Span)
	})
}

// leadersIn returns the leaders among them. It belongs to the loop.
func (s *ChangeSource) leadersIn(spans kv.Spans) (leaders []*leader) {
	for _, r := range s.replicasIn(spans) {
		if r.leader != nil {
			leaders = append(leaders, r.leader)
		}
	}
	return leaders
}

// fenced must be read after the changes are, since a recovery fences nodes before it changes any range.
func (s *ChangeSource) fenced() uint64 { return uint64(len(s.nodes.Roster().Fenced)) }

// Await answers api.AwaitChanges.
func (s *ChangeSource) Await(ctx context.Context, q api.AwaitRequest) (changed bool, err error) {
	spans, err := decodeSpans(q.Spans)
	if err != nil {
		return false, err
	}
	poll := &changePoll{spans: spans, changed: s.exec.tasks.NewSignal()}
	after := q.After.Timestamp()
	s.exec.post(func() {
		s.logs.polls = append(s.logs.polls, poll)
		for _, l := range s.leadersIn(spans) {
			log := s.logs.of(l)
			if after.Less(log.since) || slices.ContainsFunc(log.above(after), poll.matches) {
				poll.changed.Notify()
				return
			}
		}
	})
	changed = poll.changed.Wait(ctx, pollTimeout)
	s.exec.post(func() {
		s.logs.polls = slices.DeleteFunc(s.logs.polls, func(other *changePoll) bool { return other == poll })
	})
	return changed, nil
}

func describeLeader(l *leader) api.LeaderChanges {
	desc := l.state.Desc
	return api.LeaderChanges{Range: desc.ID, Generation: desc.Generation, Term: l.number, Span: desc.Span, Members: desc.Members}
}

// RaiseBarriers answers api.RaiseBarriers.
func (s *ChangeSource) RaiseBarriers(ctx context.Context, q api.CloseRequest) (api.Packed, error) {
	spans, err := decodeSpans(q.Spans)
	if err != nil {
		return nil, err
	}
	var raised []api.LeaderChanges // it belongs to the loop
	done := s.exec.tasks.NewSignal()
	s.exec.post(func() {
		leaders, now := s.leadersIn(spans), s.exec.tasks.Now()
		left := len(leaders)
		if left == 0 {
			done.Notify()
		}
		for _, l := range leaders {
			before := describeLeader(l)
			l.raiseBarrier(nobody{}, api.RaiseRequest{ID: q.Barrier, For: watchBarrierTime}, spans, now, func(_ api.Barrier, err error) {
				if err == nil {
					raised = append(raised, before)
				}
				left--
				if left == 0 {
					done.Notify()
				}
			})
		}
	})
	done.Wait(ctx, closeTimeout)
	response, err := call(s.exec, func() (api.NodeChanges, error) { return api.NodeChanges{Leaders: slices.Clone(raised)}, nil })
	return response.Encode(), err
}

// closeThen begins to close a timestamp at the leaders that choose returns, and calls collect with
// those at which it has closed in time. It calls both functions on the loop.
func (s *ChangeSource) closeThen(ctx context.Context, spans kv.Spans, ts kv.OracleTS, choose func() []*leader, collect func(closed []*leader)) error {
	var leaders []*leader
	wait := &closeWait{spans: spans, ts: ts, done: s.exec.tasks.NewSignal()}
	collected, err := call(s.exec, func() (bool, error) {
		leaders = choose()
		for _, l := range leaders {
			wait.begin(l, s.logs.of(l))
		}
		if wait.open > 0 {
			return false, nil
		}
		collect(leaders)
		return true, nil
	})
	if collected || err != nil {
		return err
	}
	wait.done.Wait(ctx, closeTimeout)
	return s.exec.run(func() error {
		wait.abandoned = true
		collect(slices.DeleteFunc(leaders, func(l *leader) bool { return !wait.closedAt(l) }))
		return nil
	})
}

// Close answers api.CloseTimestamp.
func (s *ChangeSource) Close(ctx context.Context, q api.CloseRequest) (api.Packed, error) {
	spans, err := decodeSpans(q.Spans)
	if err != nil {
		return nil, err
	}
	var (
		response api.NodeChanges
		logged   [][]kv.Changes // for each of the response's leaders
		held     = map[*leader]bool{}
		after    = q.After.Timestamp()
	)
	choose := func() (leaders []*leader) {
		for _, r := range s.replicasIn(spans) {
			response.Terms = append(response.Terms, api.ReplicaTerm{Range: r.id, Replica: r.self, Term: r.group.Status().Term})
			if r.leader == nil {
				continue
			}
			leaders = append(leaders, r.leader)
			if r.leader.writes.barriers.lower(q.Barrier) {
				held[r.leader] = true
			}
		}
		return leaders
	}
	err = s.closeThen(ctx, spans, q.Through, choose, func(closed []*leader) {
		for _, l := range closed {
			log, part := s.logs.of(l), describeLeader(l)
			part.BarrierHeld = held[l]
			part.Since = l.state.MaxWriteTS
			if after.Less(l.state.MaxWriteTS) {
				part.Since = after.Max(log.since)
			}
			response.Leaders = append(response.Leaders, part)
			logged = append(logged, log.above(part.Since))
		}
	})
	if err != nil {
		return nil, err
	}
	for i := range response.Leaders {
		response.Changes = appendLogged(response.Changes, &response.Leaders[i], logged[i], spans, q.Through.Timestamp())
	}
	response.Fenced = s.fenced()
	return response.Encode(), nil
}

// appendLogged adds a leader's logged changes to a response. If they do not fit, it adds none,
// and raises the leader's Since to say so.
func appendLogged(all kv.Changes, l *api.LeaderChanges, logged []kv.Changes, spans kv.Spans, through kv.Timestamp) kv.Changes {
	before := len(all)
	for _, changes := range logged {
		for c := range changes.All {
			if !l.Since.Less(c.TS) || through.Less(c.TS) || !l.Span.Contains(c.Key) || !spans.Contains(c.Key) {
				continue
			}
			if len(all)+c.Size() > api.MaxChangeBytes {
				l.Since = through
				return all[:before]
			}
			all = c.Append(all)
		}
	}
	return all
}

// Read answers api.ReadChanges.
func (s *ChangeSource) Read(ctx context.Context, h *Handle, q api.ChangesRequest) (api.Packed, error) {
	if q.Span.Empty() || q.Through == 0 || q.Bytes < 0 || q.Bytes > api.MaxChangeBytes {
		return nil, api.Malformed(wire.ErrMalformed)
	}
	if _, err := h.ConfirmedState(); err != nil {
		return nil, err
	}
	var (
		span     kv.Span
		logged   []kv.Changes
		mustScan bool
		refusal  error
		l        = h.leader
	)
	err := s.closeThen(ctx, kv.Spans{q.Span}, q.Through, func() []*leader { return []*leader{l} }, func(closed []*leader) {
		switch {
		case l.ended:
			refusal = ErrNotLeader
		case l.state.Frozen:
			refusal = ranges.ErrMerging
		case !l.state.Desc.Span.Contains(q.Span.Start):
			refusal = ranges.ErrStale
		case len(closed) == 0:
			refusal = errNotClosed
		default:
			log := s.logs.of(l)
			span = q.Span.Intersect(l.state.Desc.Span)
			mustScan = q.After.Passed().Less(log.since)
			logged = log.above(q.After.Passed())
		}
	})
	if err != nil { // the loop may still be running the function above
		return nil, err
	}
	if refusal != nil {
		return nil, refusal
	}
	turns := s.logReads
	if mustScan {
		turns, logged = s.scans, nil
	}
	if err := turns.Acquire(ctx, 1); err != nil {
		return nil, ErrStopped
	}
	defer turns.Release(1)
	selector := mvcc.NewChangeSelector(q.After, q.Through.Timestamp(), q.Bytes, q.AtLeastOne)
	if mustScan {
		err = s.scan(h.RangeID(), span, q.After, selector)
	} else {
		offerLogged(selector, logged, span)
	}
	if err != nil {
		return nil, err
	}
	page := api.ChangePage{Fenced: s.fenced(), End: span.End}
	page.Changes, page.Next = selector.Page()
	return page.Encode(), nil
}

func offerLogged(selector *mvcc.ChangeSelector, logged []kv.Changes, span kv.Span) {
	for _, changes := range logged {
		for c := range changes.All {
			if span.Contains(c.Key) {
				selector.Offer(c)
			}
		}
	}
}

// scan reads changes from the engine. Any later view will do, since their timestamps are closed.
func (s *ChangeSource) scan(id kv.RangeID, span kv.Span, after kv.ChangeID, selector *mvcc.ChangeSelector) error {
	v := store.NewView(s.engine)
	err := ranges.ScanChanges(v, id, span, after, selector)
	if s.exec.tasks.CancelOn(v.Close()) {
		return ErrStopped
	}
	return err
}
