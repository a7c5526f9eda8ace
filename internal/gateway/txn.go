package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/shardd/shardd/internal/client"
	pb "github.com/shardd/shardd/proto/shardd/v1"
	"github.com/shardd/shardd/router"
)

func (s *service) Txn(ctx context.Context, q *pb.TxnRequest) (*pb.TxnResponse, error) {
	if slices.ContainsFunc(q.Conditions, func(c *pb.Condition) bool { return c.Test == nil }) {
		return nil, fmt.Errorf("%w: a condition has neither equals nor exists", router.ErrInvalid)
	}
	db, err := s.db(ctx)
	if err != nil {
		return nil, err
	}
	response, read := &pb.TxnResponse{}, newResults(ctx)
	err = db.Update(ctx, func(tx *router.Txn) (err error) {
		read.drop()
		response.Succeeded, err = allHold(ctx, tx, q.Conditions)
		if err != nil {
			return err
		}
		operations := q.Otherwise
		if response.Succeeded {
			operations = q.Then
		}
		response.Results, err = runAll(ctx, tx, operations, &read)
		return err
	})
	return response, err
}

func allHold(ctx context.Context, tx *router.Txn, conditions []*pb.Condition) (bool, error) {
	keys := make([][]byte, len(conditions))
	for i, c := range conditions {
		keys[i] = c.Key
	}
	values, err := tx.GetMany(client.WithReadLimit(ctx, maxMessageBytes, errResultsTooLarge), keys)
	if err != nil {
		return false, err
	}
	for i, c := range conditions {
		exists := values[i] != nil
		holds := exists == c.GetExists()
		if test, ok := c.Test.(*pb.Condition_Equals); ok {
			holds = exists && bytes.Equal(values[i], test.Equals)
		}
		if !holds {
			return false, nil
		}
	}
	return true, nil
}

func (s *service) Transact(ctx context.Context, receive func() (*pb.TransactRequest, error), send func(*pb.TransactResponse) error) error {
	db, err := s.db(ctx)
	if err != nil {
		return err
	}
	tx, err := db.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it cannot fail
	read := newResults(ctx)
	for {
		q, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		response := &pb.TransactResponse{Committed: q.Commit}
		response.Results, err = runAll(ctx, tx, q.Operations, &read)
		if err == nil && q.Commit {
			err = tx.Commit(ctx)
		}
		if err == nil {
			err = send(response)
		}
		if err != nil || q.Commit {
			return err
		}
		read.drop()
	}
}

func runAll(ctx context.Context, tx *router.Txn, operations []*pb.Operation, read *results) ([]*pb.Result, error) {
	all := make([]*pb.Result, len(operations))
	for i, operation := range operations {
		var err error
		all[i], err = run(ctx, tx, operation, read)
		if err != nil {
			return nil, fmt.Errorf("%w (operation %d)", err, i+1)
		}
	}
	return all, nil
}

func run(ctx context.Context, tx *router.Txn, operation *pb.Operation, read *results) (*pb.Result, error) {
	if operation.GetGet().GetStale() || operation.GetGetForUpdate().GetStale() {
		return nil, fmt.Errorf("%w: a get in a transaction cannot be stale", router.ErrInvalid)
	}
	switch op := operation.Kind.(type) {
	case *pb.Operation_Get:
		value, err := tx.Get(ctx, op.Get.Key)
		return lookupResult(value, err, read)
	case *pb.Operation_GetForUpdate:
		value, err := tx.GetForUpdate(ctx, op.GetForUpdate.Key)
		return lookupResult(value, err, read)
	case *pb.Operation_Scan:
		return scanResult(ctx, tx, op.Scan, read)
	case *pb.Operation_Put:
		return &pb.Result{}, tx.Put(op.Put.Key, op.Put.Value, ttl(op.Put.TtlMs)...)
	case *pb.Operation_Insert:
		return &pb.Result{}, tx.Insert(op.Insert.Key, op.Insert.Value, ttl(op.Insert.TtlMs)...)
	case *pb.Operation_Delete:
		return &pb.Result{}, tx.Delete(op.Delete.Key)
	case *pb.Operation_Increment:
		return &pb.Result{}, tx.Increment(op.Increment.Key, op.Increment.Delta, ttl(op.Increment.TtlMs)...)
	default:
		return nil, fmt.Errorf("%w: an operation is empty, or of a kind that this node does not know", router.ErrInvalid)
	}
}

func lookupResult(value []byte, err error, read *results) (*pb.Result, error) {
	if err != nil && !errors.Is(err, router.ErrNotFound) {
		return nil, err
	}
	return &pb.Result{Kind: &pb.Result_Get{Get: &pb.Lookup{Found: err == nil, Value: value}}}, read.add(len(value))
}

func scanResult(ctx context.Context, tx *router.Txn, q *pb.ScanRequest, read *results) (*pb.Result, error) {
	all := &pb.ScanResponse{}
	for pair, err := range scan(ctx, tx, q) {
		if err == nil {
			err = addPair(all, pair, read)
		}
		if err != nil {
			return nil, err
		}
	}
	return &pb.Result{Kind: &pb.Result_Scan{Scan: all}}, nil
}
