package gateway

import (
	"context"
	"fmt"
	"iter"
	"math"

	pb "github.com/shardd/shardd/proto/shardd/v1"
	"github.com/shardd/shardd/router"
)

// scanPageBytes is the size at which a scan's message is full.
const scanPageBytes = 256 << 10

// scanner is a DB or a transaction.
type scanner interface {
	Scan(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error]
}

func scan(ctx context.Context, in scanner, q *pb.ScanRequest) iter.Seq2[router.KeyValue, error] {
	var opts []router.ScanOption
	if q.Limit > 0 {
		opts = append(opts, router.Limit(int(min(q.Limit, math.MaxInt32))))
	}
	if q.Reverse {
		opts = append(opts, router.Reverse())
	}
	span := spanOf(q)
	return in.Scan(ctx, span.Start, span.End, opts...)
}

func addPair(page *pb.ScanResponse, pair router.KeyValue, read *results) error {
	page.Pairs = append(page.Pairs, &pb.KeyValue{Key: pair.Key, Value: pair.Value})
	return read.add(len(pair.Key) + len(pair.Value))
}

func (s *service) Scan(ctx context.Context, q *pb.ScanRequest, send func(*pb.ScanResponse) error) error {
	db, err := s.db(ctx)
	if err != nil {
		return err
	}
	page, read := &pb.ScanResponse{}, newResults(ctx)
	for pair, err := range scan(ctx, db, q) {
		if err == nil {
			err = addPair(page, pair, &read)
		}
		if err == nil && read.size >= scanPageBytes {
			err = send(page)
			page = &pb.ScanResponse{}
			read.drop()
		}
		if err != nil {
			return err
		}
	}
	if len(page.Pairs) == 0 {
		return nil
	}
	return send(page)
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

func (s *service) Watch(ctx context.Context, q *pb.WatchRequest, send func(*pb.WatchResponse) error) error {
	opts, err := watchOptions(q)
	if err != nil {
		return err
	}
	db, err := s.db(ctx)
	if err != nil {
		return err
	}
	span := spanOf(q)
	for event, err := range db.Watch(ctx, span.Start, span.End, opts...) {
		if err != nil {
			return err
		}
		response := &pb.WatchResponse{Changes: make([]*pb.Change, len(event.Changes)), Cursor: event.Cursor, Checkpoint: event.Checkpoint}
		for i, change := range event.Changes {
			response.Changes[i] = &pb.Change{Key: change.Key, Value: change.Value, Deleted: change.Deleted}
		}
		if err := send(response); err != nil {
			return err
		}
	}
	return nil
}
