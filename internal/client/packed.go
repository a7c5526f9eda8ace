package client

import (
	"context"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/rpc"
)

// InvokePacked is Invoke for a method whose response is not in msgpack. The result shares
// a buffer with other responses.
func InvokePacked[Q any](ctx context.Context, c *Client, t api.Target, m api.Method[Q, api.Packed], q Q) (api.Packed, error) {
	request := api.Request{Op: m.Op, Key: t.Key, Body: wire.Marshal(&q)}
	op := operation{target: t, changes: m.Changes, timeout: m.Timeout}
	response, err := c.send(ctx, op, func(api.Route, bool) api.Request { return request })
	return response.Body, err
}

// InvokeNodePacked makes one brief attempt at such a method of a node. It gives up as soon as the
// node is suspected of being down.
func InvokeNodePacked[Q any](ctx context.Context, c *Client, node kv.NodeID, m api.Method[Q, api.Packed], q Q) (api.Packed, error) {
	wait := rpc.Wait{Timeout: AttemptTimeout, Limit: AttemptTimeout, SuspectAfter: rpc.SuspectAfter}
	conn := c.conns.to(node)
	wait.GiveUp = func() bool { return conn.Down(rpc.SuspectAfter + c.conns.dialTime) }
	return callOnce(ctx, conn, api.Request{Op: m.Op, Body: wire.Marshal(&q)}, wait)
}

// KnownNodes returns, in order, the nodes that have replicas in spans, as far as the route cache
// knows. It does not block.
func KnownNodes(c *Client, spans kv.Spans) (nodes []kv.NodeID) {
	c.routes.mu.RLock()
	defer c.routes.mu.RUnlock()
	for interval := range c.routes.ranges.Within(spans.Hull()) {
		if interval.Desc == nil || !spans.Overlaps(interval.Desc.Span) {
			continue
		}
		for _, m := range interval.Desc.Members {
			if i, known := slices.BinarySearch(nodes, m.Node); !known {
				nodes = slices.Insert(nodes, i, m.Node)
			}
		}
	}
	return nodes
}
