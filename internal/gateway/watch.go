package gateway

import (
	"context"
	"fmt"
	"iter"

	pb "github.com/shardd/shardd/proto/shardd/v1"
	"github.com/shardd/shardd/router"
)

// Watch keeps a hold only for its first event. The router would move the hold past each event
// that has been sent, though a client may crash with any number of those unread.
func (s *service) Watch(ctx context.Context, q *pb.WatchRequest, send func(*pb.WatchResponse) error) error {
	if q.Hold != nil {
		first, err := s.setHold(ctx, q)
		if err != nil {
			return err
		}
		if err := sendEvent(ctx, first, send); err != nil {
			return err
		}
		q = &pb.WatchRequest{Start: q.Start, End: q.End, Prefix: q.Prefix, After: &first.Cursor}
	}
	for event, err := range s.watch(ctx, q) {
		if err != nil {
			return err
		}
		if err := sendEvent(ctx, event, send); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) SetHold(ctx context.Context, q *pb.WatchRequest) (*pb.SetHoldResponse, error) {
	if q.Hold == nil {
		return nil, fmt.Errorf("%w: SetHold needs the name of a hold", router.ErrInvalid)
	}
	_, err := s.setHold(ctx, q)
	return &pb.SetHoldResponse{}, err
}

func (s *service) ReleaseHold(ctx context.Context, q *pb.ReleaseHoldRequest) (*pb.ReleaseHoldResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	return &pb.ReleaseHoldResponse{}, db.ReleaseHold(ctx, q.Name)
}

// setHold runs a watch up to its first event, by when its cursor has been checked and its hold set.
func (s *service) setHold(ctx context.Context, q *pb.WatchRequest) (first router.Event, err error) {
	for first, err = range s.watch(ctx, q) {
		break
	}
	return first, err
}

func (s *service) watch(ctx context.Context, q *pb.WatchRequest) iter.Seq2[router.Event, error] {
	opts, err := watchOptions(q)
	var db *router.DB
	if err == nil {
		db, err = s.db(ctx)
	}
	if err != nil {
		return func(yield func(router.Event, error) bool) { yield(router.Event{}, err) }
	}
	span := spanOf(q)
	return db.Watch(ctx, span.Start, span.End, opts...)
}

func watchOptions(q *pb.WatchRequest) (opts []router.WatchOption, err error) {
	if q.After != nil {
		opts = append(opts, router.After(*q.After))
	}
	if q.Initial {
		opts = append(opts, router.Initial())
	}
	switch {
	case q.Hold != nil && q.HoldMaxAgeMs != nil:
		opts = append(opts, router.Hold(*q.Hold, milliseconds(*q.HoldMaxAgeMs)))
	case q.Hold != nil:
		opts = append(opts, router.Hold(*q.Hold, router.DefaultHoldAge))
	case q.HoldMaxAgeMs != nil:
		return nil, fmt.Errorf("%w: a watch has hold_max_age_ms, and no hold", router.ErrInvalid)
	}
	return opts, nil
}

// sendEvent charges the call for an event, which unlike other results may be as large as a transaction.
func sendEvent(ctx context.Context, event router.Event, send func(*pb.WatchResponse) error) error {
	size := 0
	response := &pb.WatchResponse{Changes: make([]*pb.Change, len(event.Changes)), Cursor: event.Cursor, Checkpoint: event.Checkpoint}
	for i, change := range event.Changes {
		response.Changes[i] = &pb.Change{Key: change.Key, Value: change.Value, Deleted: change.Deleted}
		size += len(change.Key) + len(change.Value)
	}
	call := accountOf(ctx)
	defer call.refund(size)
	if err := call.charge(size); err != nil {
		return err
	}
	return send(response)
}
