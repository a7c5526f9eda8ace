package router

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/rpc"
)

// fanOut is how many ranges one call talks to at once.
const fanOut = 32

// Get returns the value of key, or ErrNotFound. It sees every write that was
// acknowledged before it began.
func (db *DB) Get(ctx context.Context, key []byte) ([]byte, error) {
	if err := kv.CheckKey(key); err != nil {
		return nil, err
	}
	response, err := db.send(ctx, call{Target: Target{Key: key}}, func(rpc.Route, bool) rpc.Request {
		return rpc.Request{Op: rpc.OpGet, Key: key}
	})
	if err != nil {
		return nil, err
	}
	if response.Code == rpc.NotFound {
		return nil, notFound(bytes.Clone(key))
	}
	return append([]byte{}, response.Body...), nil // a copy, or it would hold its whole frame
}

// notFound is an ErrNotFound whose text is made only if someone wants it.
type notFound []byte

func (key notFound) Error() string { return fmt.Sprintf("%v: %s", ErrNotFound, kv.Quote(key)) }

func (notFound) Unwrap() error { return ErrNotFound }

// GetMany returns the values of keys, in their order, with nil for a key that is
// absent. It asks the keys' ranges in parallel, and each value is as Get would
// return it.
func (db *DB) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	order := make([]int, len(keys))
	for i, key := range keys {
		if err := kv.CheckKey(key); err != nil {
			return nil, err
		}
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return bytes.Compare(keys[a], keys[b]) })

	// A stale or missing route only makes a group span several ranges.
	var groups [][]int
	for len(order) > 0 {
		n := len(order)
		if r := db.routes.find(Target{Key: keys[order[0]]}); r != nil {
			n = leading(keys, order, r.desc.Span)
		}
		groups, order = append(groups, order[:n]), order[n:]
	}
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	values := make([][]byte, len(keys))
	err := sched.Each(db.tasks, len(groups), fanOut, func(i int) error { return db.getGroup(ctx, keys, groups[i], values) })
	if err != nil {
		return nil, err
	}
	return values, nil
}

// leading counts the first keys that lie in span, but at least one.
func leading(keys [][]byte, order []int, span kv.Span) int {
	n := 1
	for n < len(order) && span.Contains(keys[order[n]]) {
		n++
	}
	return n
}

func (db *DB) getGroup(ctx context.Context, keys [][]byte, order []int, values [][]byte) error {
	for len(order) > 0 {
		first := keys[order[0]]
		response, err := db.send(ctx, call{Target: Target{Key: first}}, func(route rpc.Route, _ bool) rpc.Request {
			var body []byte
			for _, i := range order {
				if len(body) > 0 && (len(body) > rpc.FrameBytes/4 || !route.Desc.Span.Contains(keys[i])) {
					break
				}
				body = wire.AppendBytes(body, keys[i])
			}
			return rpc.Request{Op: rpc.OpGetMany, Key: first, Body: body}
		})
		if err != nil {
			return err
		}
		r := wire.NewReader(bytes.Clone(response.Body))
		for more := true; more && len(order) > 0; more = r.More() {
			values[order[0]], order = r.Bytes(), order[1:]
		}
		if err := r.Err(); err != nil {
			return err
		}
	}
	return nil
}
