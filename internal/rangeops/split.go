package rangeops

import (
	"bytes"
	"context"
	"log/slog"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/replica"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// Splitter splits ranges. It chooses the key, measures the left half, gets an ID for the
// right half from the system range, and logs the split.
type Splitter struct {
	tasks *sched.Group
	// worker runs the automatic splits, one at a time, since each reads its whole range.
	worker sched.Worker
	engine store.Engine
	client *client.Client
	events *events.Log
	tracer events.Tracer
}

// split is one that has been decided on.
type split struct {
	ranges.SplitPoint
	reason string
	// manual is set if a user asked for it. It is then never merged away unasked.
	manual bool
}

// Split implements replica.RangeOps. After a failure, the leader's next scan asks again.
func (s *Splitter) Split(job replica.SplitJob) {
	s.worker.Submit(func() {
		ctx, singleKey := s.tasks.Context(), false
		_ = job.Leader.ChangeBounds(ctx, func(state *ranges.State) error {
			if job.Key != nil {
				return s.splitAt(ctx, job.Leader, state, split{SplitPoint: ranges.SplitPoint{Key: job.Key}, reason: job.Reason})
			}
			if state.Bytes <= job.MaxBytes || state.SizeEstimated { // it has changed while the job waited
				return nil
			}
			v := store.NewView(s.engine)
			point, found := ranges.FindSplitKey(v, state, job.MaxBytes)
			if err := v.Close(); s.tasks.CancelOn(err) {
				return err
			}
			if !found {
				singleKey = true
				return nil
			}
			return s.propose(ctx, job.Leader, state, split{SplitPoint: point, reason: job.Reason})
		})
		job.Done(singleKey)
	})
}

// SplitForUser makes a range start at a key. If one does already, it marks that as the user's choice.
func (s *Splitter) SplitForUser(ctx context.Context, h *replica.Handle, q api.SplitRequest) (api.None, error) {
	if err := kv.CheckKey(q.Key); err != nil {
		return api.None{}, err
	}
	return api.None{}, h.ChangeBounds(ctx, func(state *ranges.State) error {
		if q.Release {
			return releaseCut(h, state.Desc, q.Key)
		}
		return s.splitAt(ctx, h, state, split{SplitPoint: ranges.SplitPoint{Key: q.Key}, reason: api.ReasonUser, manual: true})
	})
}

// releaseCut lets a range that starts at key merge with its left neighbour unasked.
func releaseCut(h *replica.Handle, desc *kv.Descriptor, key []byte) error {
	if !desc.Manual || !bytes.Equal(key, desc.Span.Start) {
		return nil
	}
	_, err := replica.Propose(h, ranges.Split{Generation: desc.Generation, Key: key})
	return err
}

// splitAt measures the left half of a split whose key is given, and proposes it.
func (s *Splitter) splitAt(ctx context.Context, h *replica.Handle, state *ranges.State, planned split) error {
	span := state.Desc.Span
	if !span.Contains(planned.Key) {
		return ranges.ErrStale
	}
	if !bytes.Equal(planned.Key, span.Start) {
		v := store.NewView(s.engine)
		planned.LeftBytes = mvcc.Measure(v, kv.Span{Start: span.Start, End: planned.Key})
		if err := v.Close(); s.tasks.CancelOn(err) {
			return err
		}
	}
	return s.propose(ctx, h, state, planned)
}

func (s *Splitter) propose(ctx context.Context, h *replica.Handle, state *ranges.State, planned split) error {
	desc := state.Desc
	command := ranges.Split{
		Generation: desc.Generation, Key: planned.Key, LeftBytes: planned.LeftBytes, Manual: planned.manual, Measured: state.Applied.Index,
	}
	if bytes.Equal(planned.Key, desc.Span.Start) {
		if desc.Manual || !planned.manual {
			return nil
		}
		_, err := replica.Propose(h, command)
		return err
	}
	right, err := client.Invoke(ctx, s.client, client.SystemRange, api.NewRangeID, api.None{})
	if err != nil {
		return err
	}
	command.Right = right
	if _, err := replica.Propose(h, command); err != nil {
		return err
	}
	s.tracer.Info(events.RangeSplit, desc.ID, slog.Uint64("right", uint64(right)), slog.String("reason", planned.reason))
	s.events.Add(api.Event{Kind: api.EventSplit, Range: desc.ID, Other: right, Key: kv.Quote(planned.Key), Reason: planned.reason})
	return nil
}
