package gateway

import (
	"context"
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
