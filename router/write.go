package router

import (
	"context"
	"fmt"
	"strconv"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/rpc"
)

// Put sets the value of key.
func (db *DB) Put(ctx context.Context, key, value []byte) error {
	_, err := db.write(ctx, kv.Write{Kind: kv.Put, Key: key, Value: value})
	return err
}

// Delete removes key. Deleting an absent key succeeds.
func (db *DB) Delete(ctx context.Context, key []byte) error {
	_, err := db.write(ctx, kv.Write{Kind: kv.Delete, Key: key})
	return err
}

// CompareAndSwap sets key to value if it now holds old, and reports whether it
// did. A nil old means that the key must be absent; an empty one, that its value
// must be empty.
func (db *DB) CompareAndSwap(ctx context.Context, key, old, value []byte) (swapped bool, err error) {
	response, err := db.write(ctx, kv.Write{Kind: kv.CompareAndSwap, Key: key, Old: old, Value: value})
	return err == nil && response.Code == rpc.OK, err
}

// Increment adds delta to the number that key holds as decimal text, or to zero
// if it is absent, and returns the total. If the value is not a number, or the
// total would overflow, the error is ErrInvalid and nothing changes.
func (db *DB) Increment(ctx context.Context, key []byte, delta int64) (total int64, err error) {
	response, err := db.write(ctx, kv.Write{Kind: kv.Increment, Key: key, Delta: delta})
	if err != nil {
		return 0, err
	}
	if total, err = strconv.ParseInt(string(response.Body), 10, 64); err != nil {
		return 0, fmt.Errorf("%w: unreadable total for key %s: %w", ErrUnknownOutcome, kv.Quote(key), err)
	}
	return total, nil
}

func (db *DB) write(ctx context.Context, w kv.Write) (rpc.Response, error) {
	if err := w.Check(); err != nil {
		return rpc.Response{}, err
	}
	w.ID = kv.RequestID{Client: db.id, Seq: db.lastSeq.Add(1)}
	return db.send(ctx, call{Target: Target{Key: w.Key}, changes: true}, func(route rpc.Route, doubt bool) rpc.Request {
		if w.Retry = doubt; !doubt {
			w.Since = route.Stamp
		}
		return rpc.Request{Op: rpc.OpWrite, Body: w.Encode()}
	})
}
