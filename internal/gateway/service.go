package gateway

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	pb "github.com/shardd/shardd/proto/shardd/v1"
	"github.com/shardd/shardd/router"
)

// service implements shardd.v1.KV. This file has its plain calls.
type service struct {
	db func(context.Context) (*router.DB, error)
}

func (s *service) Get(ctx context.Context, q *pb.GetRequest) (*pb.GetResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	var opts []router.GetOption
	if q.Stale {
		opts = append(opts, router.Stale())
	}
	value, err := db.Get(ctx, q.Key, opts...)
	if err != nil {
		return nil, err
	}
	read := newResults(ctx)
	return &pb.GetResponse{Value: value}, read.add(len(value))
}

func (s *service) GetMany(ctx context.Context, q *pb.GetManyRequest) (*pb.GetManyResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	values, err := db.GetMany(client.WithReadLimit(ctx, maxMessageBytes, errResultsTooLarge), q.Keys)
	if err != nil {
		return nil, err
	}
	read := newResults(ctx)
	response := &pb.GetManyResponse{Values: make([]*pb.Lookup, len(values))}
	for i, value := range values {
		if err := read.add(len(value)); err != nil {
			return nil, err
		}
		response.Values[i] = &pb.Lookup{Found: value != nil, Value: value}
	}
	return response, nil
}

// milliseconds does not overflow, so that the router sees an absurd duration as one.
func milliseconds(n int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(min(max(n, -most), most)) * time.Millisecond
}

// ttl returns the options of a write, which may have a TTL.
func ttl(ms *int64) []router.WriteOption {
	if ms == nil {
		return nil
	}
	return []router.WriteOption{router.TTL(milliseconds(*ms))}
}

func (s *service) Put(ctx context.Context, q *pb.PutRequest) (*pb.PutResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	return &pb.PutResponse{}, db.Put(ctx, q.Key, q.Value, ttl(q.TtlMs)...)
}

func (s *service) PutMany(ctx context.Context, q *pb.PutManyRequest) (*pb.PutManyResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	pairs := make([]router.KeyValue, len(q.Pairs))
	for i, pair := range q.Pairs {
		pairs[i] = router.KeyValue{Key: pair.Key, Value: pair.Value}
	}
	return &pb.PutManyResponse{}, db.PutMany(ctx, pairs, ttl(q.TtlMs)...)
}

func (s *service) Delete(ctx context.Context, q *pb.DeleteRequest) (*pb.DeleteResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	return &pb.DeleteResponse{}, db.Delete(ctx, q.Key)
}

// spanRequest is a request that names a span.
type spanRequest interface {
	GetStart() []byte
	GetEnd() []byte
	GetPrefix() []byte
}

func spanOf(q spanRequest) kv.Span {
	prefix := kv.Span{Start: q.GetPrefix(), End: router.PrefixEnd(q.GetPrefix())}
	return kv.Span{Start: q.GetStart(), End: q.GetEnd()}.Intersect(prefix)
}

func (s *service) DeleteRange(ctx context.Context, q *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	// Fields that were left unset by mistake must not delete everything.
	if unbounded := len(q.Start)+len(q.End)+len(q.Prefix) == 0; unbounded != q.All {
		return nil, fmt.Errorf("%w: DeleteRange takes either bounds or a prefix, or else all", router.ErrInvalid)
	}
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	span := spanOf(q)
	return &pb.DeleteRangeResponse{}, db.DeleteRange(ctx, span.Start, span.End)
}

func (s *service) CompareAndSwap(ctx context.Context, q *pb.CompareAndSwapRequest) (*pb.CompareAndSwapResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	swapped, err := db.CompareAndSwap(ctx, q.Key, q.Old, q.Value, ttl(q.TtlMs)...)
	return &pb.CompareAndSwapResponse{Swapped: swapped}, err
}

func (s *service) Increment(ctx context.Context, q *pb.IncrementRequest) (*pb.IncrementResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	total, err := db.Increment(ctx, q.Key, q.Delta, ttl(q.TtlMs)...)
	return &pb.IncrementResponse{Total: total}, err
}

func (s *service) Renew(ctx context.Context, q *pb.RenewRequest) (*pb.RenewResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	return &pb.RenewResponse{}, db.Renew(ctx, q.Key, milliseconds(q.TtlMs))
}

func (s *service) GetTTL(ctx context.Context, q *pb.GetTTLRequest) (*pb.GetTTLResponse, error) {
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	left, err := db.TTL(ctx, q.Key)
	return &pb.GetTTLResponse{TtlMs: left.Milliseconds()}, err
}
