package watch

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

// round is one attempt at closing a timestamp on some spans, with one call to each of their nodes.
type round struct {
	client *client.Client
	spans  kv.Spans
	nodes  []kv.NodeID
	// through is the timestamp being closed, and after that of the round before.
	after, through kv.OracleTS

	// raised has the leaders that had raised the round's barrier before through was issued.
	raised map[leadership]bool
	// unconfirmed has the leaders that have closed it, and that no majority has vouched for yet.
	unconfirmed []*api.LeaderChanges
	terms       map[api.ReplicaTerm]bool

	// The rest is the result.

	// closed has the ranges on which the timestamp is closed.
	closed []*api.LeaderChanges
	// complete is the keys whose changes in (after, through] are all in changes.
	complete kv.Spans
	// checkpointed is the keys whose state at the timestamp really existed.
	checkpointed kv.Spans
	// changes is in order of key. A change may be there twice.
	changes []kv.Change
	fenced  uint64
}

// leadership is one leader of one set of keys.
type leadership struct {
	id         kv.RangeID
	generation kv.Generation
	term       kv.Term
}

func leadershipOf(l *api.LeaderChanges) leadership { return leadership{l.Range, l.Generation, l.Term} }

// run fails only if there is no timestamp to be had. With barrierSpans, it tries for a checkpoint of those.
func (r *round) run(ctx context.Context, barrierSpans kv.Spans) error {
	q := api.CloseRequest{Spans: r.spans.Append(nil)}
	if len(barrierSpans) > 0 {
		// Writes behind a barrier need the oracle, so none is raised while that is away.
		if _, err := r.client.Oracle.Recent(ctx); err != nil {
			return err
		}
		q.Barrier = r.client.NewRequestID()
		r.raiseBarriers(ctx, q.Barrier, barrierSpans)
	}
	var err error
	r.through, err = r.client.Oracle.Next(ctx)
	if err != nil {
		return err // the barriers expire by themselves
	}
	if r.after == 0 {
		r.after = r.through
	}
	q.After, q.Through = r.after, r.through
	r.terms = map[api.ReplicaTerm]bool{}
	r.ask(ctx, api.CloseTimestamp, q, r.takeClosed)

	r.complete = r.closedWhere(func(l *api.LeaderChanges) bool { return !r.after.Timestamp().Less(l.Since) })
	for _, held := range r.closedWhere(func(l *api.LeaderChanges) bool { return l.BarrierHeld && r.raised[leadershipOf(l)] }) {
		wanted, _ := barrierSpans.Within(held, math.MaxInt)
		r.checkpointed = append(r.checkpointed, wanted...)
	}
	slices.SortFunc(r.changes, func(a, b kv.Change) int { return bytes.Compare(a.Key, b.Key) })
	return nil
}

func (r *round) raiseBarriers(ctx context.Context, id kv.RequestID, spans kv.Spans) {
	var covered kv.Spans
	r.raised = map[leadership]bool{}
	r.ask(ctx, api.RaiseBarriers, api.CloseRequest{Spans: spans.Append(nil), Barrier: id}, func(answer *api.NodeChanges) bool {
		for i := range answer.Leaders {
			r.raised[leadershipOf(&answer.Leaders[i])] = true
			covered = append(covered, answer.Leaders[i].Span)
		}
		covered = kv.Union(covered)
		return coversAll(covered, spans)
	})
}

// takeClosed takes in one node's answer, and reports whether the timestamp is now closed on all spans.
func (r *round) takeClosed(answer *api.NodeChanges) bool {
	r.fenced = max(r.fenced, answer.Fenced)
	for rest := answer.Changes; len(rest) > 0; {
		change, others, err := rest.Cut()
		if err != nil {
			return false
		}
		r.changes = append(r.changes, change)
		rest = others
	}
	for _, term := range answer.Terms {
		r.terms[term] = true
	}
	for i := range answer.Leaders {
		r.unconfirmed = append(r.unconfirmed, &answer.Leaders[i])
	}
	r.unconfirmed = slices.DeleteFunc(r.unconfirmed, func(l *api.LeaderChanges) bool {
		confirmed := l.Members.Quorum(func(m kv.Member) bool {
			return r.terms[api.ReplicaTerm{Range: l.Range, Replica: m.Replica, Term: l.Term}]
		})
		if confirmed {
			r.closed = append(r.closed, l)
		}
		return confirmed
	})
	return coversAll(r.closedWhere(func(*api.LeaderChanges) bool { return true }), r.spans)
}

// ask calls all of the round's nodes, and passes their answers to take until it has had enough.
// So a node that is slow, and that leads nothing here, delays nobody.
func (r *round) ask(ctx context.Context, m api.Method[api.CloseRequest, api.Packed], q api.CloseRequest, take func(*api.NodeChanges) (enough bool)) {
	tasks := r.client.Tasks
	ctx, cancel := tasks.WithCancel(ctx)
	defer cancel(nil)
	answers := sched.NewQueue[*api.NodeChanges](tasks) // nil stands for a failure
	for _, node := range r.nodes {
		tasks.Go(func() { answers.Push(r.askNode(ctx, node, m, q), 0) })
	}
	for left := len(r.nodes); left > 0 && ctx.Err() == nil; {
		for _, answer := range answers.Take(ctx, sched.Forever) {
			left--
			if answer != nil && take(answer) {
				return
			}
		}
	}
}

// askNode returns nil after any failure. Its ranges become gaps, whose reads find out what is wrong.
func (r *round) askNode(ctx context.Context, node kv.NodeID, m api.Method[api.CloseRequest, api.Packed], q api.CloseRequest) *api.NodeChanges {
	body, err := client.InvokeNodePacked(ctx, r.client, node, m, q)
	if err != nil {
		return nil
	}
	answer, err := api.DecodeNodeChanges(body)
	if err != nil {
		return nil
	}
	return &answer
}

// closedWhere returns the keys of some of the closed ranges.
func (r *round) closedWhere(match func(*api.LeaderChanges) bool) kv.Spans {
	var spans []kv.Span
	for _, l := range r.closed {
		if match(l) {
			spans = append(spans, l.Span)
		}
	}
	return kv.Union(spans)
}

// gaps returns the parts of span of which the round may lack changes above a timestamp.
func (r *round) gaps(span kv.Span, after kv.Timestamp) []kv.Span {
	if !after.Less(r.after.Timestamp()) {
		return subtract(span, r.complete)
	}
	return subtract(span, r.closedWhere(func(l *api.LeaderChanges) bool { return !after.Less(l.Since) && l.Span.Overlaps(span) }))
}

// changesIn returns the round's changes of span above a timestamp, in order, and each once.
func (r *round) changesIn(span kv.Span, after kv.Timestamp) (found []*kv.Change) {
	first, _ := slices.BinarySearchFunc(r.changes, span.Start, func(c kv.Change, key []byte) int { return bytes.Compare(c.Key, key) })
	for i := first; i < len(r.changes) && span.Contains(r.changes[i].Key); i++ {
		if after.Less(r.changes[i].TS) {
			found = append(found, &r.changes[i])
		}
	}
	slices.SortFunc(found, func(a, b *kv.Change) int { return a.Compare(&b.ChangeID) })
	return slices.CompactFunc(found, func(a, b *kv.Change) bool { return a.Compare(&b.ChangeID) == 0 })
}

func coversAll(covered, wanted kv.Spans) bool {
	return !slices.ContainsFunc(wanted, func(span kv.Span) bool { return !covered.Covers(span) })
}

// subtract returns the keys of span that are not in some others.
func subtract(span kv.Span, others kv.Spans) (left []kv.Span) {
	if others.Covers(span) {
		return nil
	}
	within, _ := others.Within(span, others.Size())
	for _, other := range within {
		if bytes.Compare(span.Start, other.Start) < 0 {
			left = append(left, kv.Span{Start: span.Start, End: other.Start})
		}
		if kv.CompareEnds(other.End, span.End) == 0 {
			return left
		}
		span.Start = other.End
	}
	return append(left, span)
}
