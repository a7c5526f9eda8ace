package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	ranges "github.com/shardd/shardd/range"
)

// Package ranges has the protocol of a merge. Here the left range's leader drives it.

const (
	// alignPatience bounds moving the right range to the left one's nodes.
	alignPatience = 45 * time.Second
	// freezePatience bounds how long the right range stays frozen for nothing.
	freezePatience = 1500 * time.Millisecond
)

// manualMerge waits while it removes the cut at key, if there is one.
func (l *leader) manualMerge(ctx context.Context, key []byte) (none api.None, err error) {
	if err := kv.CheckKey(key); err != nil {
		return none, err
	}
	l.host.Do(func() { l.countReshape(1) })
	return none, l.reshape(ctx, func(s *ranges.State) error {
		switch span := s.Desc.Span; {
		case bytes.Equal(key, span.End):
			return l.merge(ctx, s, byUser)
		case holds(span, api.Target{Key: key, Before: true}):
			return nil
		default:
			return ranges.ErrStale
		}
	})
}

// startMerge runs on the loop.
func (l *leader) startMerge(reason string) {
	generation := l.replica.state.Desc.Generation
	l.startReshape(func(ctx context.Context, s *ranges.State) error {
		if s.Desc.Generation != generation || len(s.Desc.Span.End) == 0 {
			return ranges.ErrStale
		}
		return l.merge(ctx, s, reason)
	})
}

// tendMerge undoes an attempt that nobody is driving.
func (l *leader) tendMerge() {
	if l.replica.state.Merge != nil {
		l.startReshape(func(ctx context.Context, s *ranges.State) error { return l.undoMerge(ctx, s.Merge) })
	}
}

// startReshape does nothing if a split or a merge is under way.
func (l *leader) startReshape(do func(context.Context, *ranges.State) error) {
	if ctx := l.tasks.Context(); l.reshapes == 0 {
		l.countReshape(1)
		l.tasks.Go(func() { _ = l.reshape(ctx, func(s *ranges.State) error { return do(ctx, s) }) })
	}
}

func (l *leader) merge(ctx context.Context, s *ranges.State, reason string) error {
	if err := l.undoMerge(ctx, s.Merge); err != nil {
		return err
	}
	right, err := l.align(ctx, s.Desc)
	if err != nil {
		return err
	}
	if right.Manual && reason != byUser {
		return ranges.ErrStale
	}
	if _, err := commit(l, ranges.BeginMerge{Generation: s.Desc.Generation, Right: right}); err != nil {
		return err
	}
	l.log.Debug("merge begun", "range", s.Desc.ID, "right", right.ID)
	if err := l.freeze(ctx, right); err != nil {
		_ = l.undoMerge(ctx, &ranges.Merge{Right: right}) // or the janitor will
		return errors.New(err.Error())                    // as text only: another attempt may do better
	}
	if _, err := commit(l, ranges.CommitMerge{Right: right}); err != nil {
		return err
	}
	l.log.Info("ranges merged", "range", s.Desc.ID, "right", right.ID, "reason", reason)
	l.note(api.Event{Kind: api.EventMerge, Range: s.Desc.ID, Other: right.ID, Key: kv.Quote(right.Span.Start), Reason: reason})
	return nil
}

// align waits for the right neighbour to be on the left range's nodes, and returns it.
func (l *leader) align(ctx context.Context, left *kv.Descriptor) (*kv.Descriptor, error) {
	ctx, cancel := l.tasks.WithTimeout(ctx, alignPatience)
	defer cancel()
	for {
		st, err := whileLeading(l, l.standing)
		switch {
		case err != nil:
			return nil, err
		case st.desc.Generation != left.Generation || !left.Members.Stable():
			return nil, ranges.ErrStale
		case len(st.lagging) > 0:
			return nil, fmt.Errorf("a merge needs every replica, and node %d is down or behind", st.lagging[0])
		}
		right, err := invokeAt(ctx, l.env, left.Span.End, api.Colocate, left.Members.Voters())
		if err != nil || ranges.Mergeable(left, &right) {
			return &right, err
		}
		sched.Sleep(ctx, l.tasks, relocatePoll)
	}
}

func (l *leader) freeze(ctx context.Context, right *kv.Descriptor) error {
	ctx, cancel := l.tasks.WithTimeout(ctx, freezePatience)
	defer cancel()
	if _, err := invokeAt(ctx, l.env, right.Span.Start, api.Freeze, *right); err != nil {
		return err
	}
	nodes := right.Members.Voters()
	return sched.Each(l.tasks, len(nodes), len(nodes), func(i int) error {
		_, err := client.InvokeNode(ctx, l.db, nodes[i], api.AwaitFreeze, *right)
		return err
	})
}

func (l *leader) undoMerge(ctx context.Context, m *ranges.Merge) error {
	if m == nil {
		return nil
	}
	if !m.Aborted {
		if _, err := commit(l, ranges.AbortMerge{Right: m.Right}); err != nil {
			return err
		}
	}
	if _, err := invokeAt(ctx, l.env, m.Right.Span.Start, api.Unfreeze, *m.Right); err != nil {
		return err
	}
	_, err := commit(l, ranges.EndMerge{Right: m.Right})
	l.log.Debug("merge undone", "range", l.replica.id, "right", m.Right.ID)
	return err
}

// The rest is the right range's part, and each node's.

func (l *leader) answerAlign(_ context.Context, voters []kv.NodeID) (kv.Descriptor, error) {
	return whileLeading(l, func() kv.Descriptor {
		desc := l.replica.state.Desc
		if !desc.Members.Stable() || !slices.Equal(desc.Members.Voters(), voters) {
			l.startRelocation(voters, "to merge with its neighbour")
		}
		return *desc
	})
}

func (l *leader) answerFreeze(_ context.Context, right kv.Descriptor) (none api.None, err error) {
	e, err := commit(l, ranges.Freeze{Right: &right})
	if e != nil && e.Refusal != nil {
		err = fmt.Errorf("%w: %w", api.ErrRefused, err)
	}
	return none, err
}

func (l *leader) answerThaw(_ context.Context, right kv.Descriptor) (none api.None, err error) {
	_, err = commit(l, ranges.Unfreeze{Right: &right})
	return none, err
}

// awaitFreeze syncs last: a crash must not take this node back before the freeze,
// since the two ranges would then apply their logs in any order.
func (s *server) awaitFreeze(ctx context.Context, right kv.Descriptor) (none api.None, err error) {
	ctx, cancel := s.tasks.WithTimeout(ctx, freezePatience)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(2*pause, relocatePoll) {
		ready, _ := onLoop(s.env, func() (bool, error) {
			r := s.table.byID[right.ID]
			return r != nil && !r.leaving && r.state.FrozenAs(&right) && s.table.awaited(r), nil
		})
		if ready {
			if err = s.tracker.Counter().NewBatch().Commit(true); !s.fail(err) {
				s.log.Debug("freeze confirmed", "range", right.ID)
			}
			return none, err
		}
		if !sched.Sleep(ctx, s.tasks, pause) {
			return none, fmt.Errorf("it has not caught up with %v", &right)
		}
	}
}
