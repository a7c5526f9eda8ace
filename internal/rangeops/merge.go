package rangeops

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replica"
	ranges "github.com/shardd/shardd/range"
)

// The left range's leader drives a merge:
//
//  1. It has the right range moved to the left one's nodes.
//  2. It logs BeginMerge, and has the right range log Freeze.
//  3. It waits until every node has applied both, durably, and the others have stored its
//     promise of that. A node that went back could not catch up, as the right's log is deleted.
//  4. It logs CommitMerge.
//
// If a step fails it logs AbortMerge, unfreezes the right range, and logs EndMerge. If the
// leader is lost, its successor finds the merge in the range's state and does that.

const (
	// colocateTimeout bounds step 1.
	colocateTimeout = 45 * time.Second
	// freezeTimeout bounds how long the right range stays frozen for nothing.
	freezeTimeout = 1500 * time.Millisecond
)

// Merger merges ranges.
type Merger struct {
	tasks  *sched.Group
	client *client.Client
	events *events.Log
	tracer events.Tracer
}

// Merge implements replica.RangeOps. After a failure, placement asks again.
func (m *Merger) Merge(job replica.MergeJob) {
	m.start(job, func(ctx context.Context, left *ranges.State) error {
		if left.Desc.Generation != job.Generation || len(left.Desc.Span.End) == 0 {
			return ranges.ErrStale
		}
		return m.merge(ctx, job.Leader, left, job.Reason, false)
	})
}

// AbortMerge implements replica.RangeOps. After a failure, the leader's next scan asks again.
func (m *Merger) AbortMerge(job replica.MergeJob) {
	m.start(job, func(ctx context.Context, left *ranges.State) error { return m.abort(ctx, job.Leader, left.Merge) })
}

func (m *Merger) start(job replica.MergeJob, do func(context.Context, *ranges.State) error) {
	m.tasks.Go(func() {
		defer job.Done()
		ctx := m.tasks.Context()
		_ = job.Leader.ChangeBounds(ctx, func(left *ranges.State) error { return do(ctx, left) })
	})
}

// MergeForUser removes the boundary at key, if there is one.
func (m *Merger) MergeForUser(ctx context.Context, h *replica.Handle, key []byte) (api.None, error) {
	if err := kv.CheckKey(key); err != nil {
		return api.None{}, err
	}
	return api.None{}, h.ChangeBounds(ctx, func(left *ranges.State) error {
		switch span := left.Desc.Span; {
		case bytes.Equal(key, span.End):
			return m.merge(ctx, h, left, api.ReasonUser, true)
		case api.Target{Key: key, Before: true}.In(span):
			return nil
		default:
			return ranges.ErrStale
		}
	})
}

// merge removes a boundary that a user has made only if a user asks.
func (m *Merger) merge(ctx context.Context, h *replica.Handle, left *ranges.State, reason string, forUser bool) error {
	if err := m.abort(ctx, h, left.Merge); err != nil {
		return err
	}
	id := left.Desc.ID
	right, err := m.colocate(ctx, h, left.Desc)
	if err != nil {
		return err
	}
	if right.Manual && !forUser {
		return ranges.ErrStale
	}
	if _, err := replica.Propose(h, ranges.BeginMerge{Generation: left.Desc.Generation, Right: right}); err != nil {
		return err
	}
	rightAttr := slog.Uint64("right", uint64(right.ID))
	m.tracer.Debug(events.MergeBegun, id, rightAttr)
	if err := m.freeze(ctx, right); err != nil {
		_ = m.abort(ctx, h, &ranges.Merge{Right: right}) // or the next scan will
		return api.Transient(err)
	}
	if _, err := replica.Propose(h, ranges.CommitMerge{Right: right}); err != nil {
		return err
	}
	m.tracer.Info(events.RangesMerged, id, rightAttr, slog.String("reason", reason))
	m.events.Add(api.Event{Kind: api.EventMerge, Range: id, Other: right.ID, Key: kv.Quote(right.Span.Start), Reason: reason})
	return nil
}

// colocate waits for the right neighbour to be on the left range's nodes, and returns it.
func (m *Merger) colocate(ctx context.Context, h *replica.Handle, left *kv.Descriptor) (*kv.Descriptor, error) {
	ctx, cancel := m.tasks.WithTimeout(ctx, colocateTimeout)
	defer cancel()
	for {
		health, err := h.Health()
		switch {
		case err != nil:
			return nil, err
		case health.Desc.Generation != left.Generation || !left.Members.Stable():
			return nil, ranges.ErrStale
		case len(health.Lagging) > 0:
			return nil, fmt.Errorf("a merge needs every replica, and node %d is down or behind", health.Lagging[0])
		}
		right, err := client.InvokeBriefly(ctx, m.client, api.Target{Key: left.Span.End}, api.Colocate, left.Members.Voters())
		if err != nil || ranges.Mergeable(left, &right) {
			return &right, err
		}
		sched.Sleep(ctx, m.tasks, pollInterval)
	}
}

func (m *Merger) freeze(ctx context.Context, right *kv.Descriptor) error {
	ctx, cancel := m.tasks.WithTimeout(ctx, freezeTimeout)
	defer cancel()
	if _, err := client.Invoke(ctx, m.client, api.Target{Key: right.Span.Start}, api.Freeze, *right); err != nil {
		return err
	}
	nodes := right.Members.Voters()
	promises := make([]api.Promise, len(nodes))
	err := sched.Each(m.tasks, len(nodes), len(nodes), func(i int) (err error) {
		promises[i], err = client.InvokeNode(ctx, m.client, nodes[i], api.AwaitFreeze, *right)
		return err
	})
	if err != nil {
		return err
	}
	return sched.Each(m.tasks, len(nodes), len(nodes), func(i int) error {
		_, err := client.InvokeNode(ctx, m.client, nodes[i], api.StorePromises, promises)
		return err
	})
}

// abort undoes a merge, if there is one, from whichever step it has reached.
func (m *Merger) abort(ctx context.Context, h *replica.Handle, merge *ranges.Merge) error {
	if merge == nil {
		return nil
	}
	right := merge.Right
	if !merge.Aborted {
		if _, err := replica.Propose(h, ranges.AbortMerge{Right: right}); err != nil {
			return err
		}
	}
	if _, err := client.InvokeBriefly(ctx, m.client, api.Target{Key: right.Span.Start}, api.Unfreeze, *right); err != nil {
		return err
	}
	_, err := replica.Propose(h, ranges.EndMerge{Right: right})
	m.tracer.Debug(events.MergeAborted, h.RangeID(), slog.Uint64("right", uint64(right.ID)))
	return err
}

// Freeze is the right range's part in step 2.
func Freeze(_ context.Context, h *replica.Handle, right kv.Descriptor) (api.None, error) {
	effect, err := replica.Propose(h, ranges.Freeze{Right: &right})
	if effect != nil && effect.Refusal != nil { // the descriptor names one attempt, so no retry can succeed
		err = fmt.Errorf("%w: %w", api.ErrRefused, err)
	}
	return api.None{}, err
}

// Unfreeze is the right range's part in an abort.
func Unfreeze(_ context.Context, h *replica.Handle, right kv.Descriptor) (api.None, error) {
	_, err := replica.Propose(h, ranges.Unfreeze{Right: &right})
	return api.None{}, err
}

// FreezeConfirmer is each node's part in step 3.
type FreezeConfirmer struct {
	Tasks *sched.Group
	Loop  *replica.Loop
	// Promise syncs the node's engine, and says how far its data directory has got.
	Promise func() (api.Promise, error)
	Tracer  events.Tracer
}

// Confirm syncs last. If a crash took this node back to before the freeze, the two ranges
// would apply their logs in any order.
func (f FreezeConfirmer) Confirm(ctx context.Context, right kv.Descriptor) (api.Promise, error) {
	ctx, cancel := f.Tasks.WithTimeout(ctx, freezeTimeout)
	defer cancel()
	if f.Loop.AwaitFrozen(ctx, &right) != nil {
		return api.Promise{}, fmt.Errorf("it has not caught up with %v", &right)
	}
	promise, err := f.Promise()
	if f.Tasks.CancelOn(err) {
		return api.Promise{}, err
	}
	f.Tracer.Debug(events.FreezeConfirmed, right.ID)
	return promise, nil
}
