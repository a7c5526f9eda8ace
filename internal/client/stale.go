package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// GetStale returns the value that some replica has of key, or nil if that has none. It needs
// neither a leader nor the system range.
func GetStale(ctx context.Context, c *Client, key []byte) (value []byte, err error) {
	err = c.Retry(ctx, func(ctx context.Context) error {
		if ended := c.Ended(ctx, c.Timeout); ended != nil {
			return ended
		}
		var failures []error
		q := api.StaleRequest{Key: key}
		var likely []kv.NodeID
		if r := c.routes.find(api.Target{Key: key}); r != nil {
			route, _ := r.get()
			q.Generation = route.Desc.Generation
			likely = append([]kv.NodeID{route.Leader}, route.Desc.Members.Voters()...)
		}
		for _, node := range staleCandidates(c, likely) {
			found, err := getStaleAt(ctx, c, node, q)
			if err == nil {
				value = found
				return nil
			}
			failures = append(failures, fmt.Errorf("node %d: %w", node, err))
		}
		c.conns.rediscover(ctx)
		return api.Transient(fmt.Errorf("no replica of key %s answers: %w", kv.Quote(key), errors.Join(failures...)))
	})
	return value, err
}

// staleCandidates returns every known node once. The likely ones come first, in their order,
// and those that seem to be down come last.
func staleCandidates(c *Client, likely []kv.NodeID) []kv.NodeID {
	roster := c.Directory.Roster()
	for _, address := range roster.Addresses {
		likely = append(likely, address.Node)
	}
	var up, down []kv.NodeID
	listed := map[kv.NodeID]bool{}
	for _, node := range likely {
		switch {
		case listed[node] || slices.Contains(roster.Fenced, node) || slices.Contains(roster.Removed, node):
		case c.conns.unreachable(node) != nil:
			down = append(down, node)
		default:
			up = append(up, node)
		}
		listed[node] = true
	}
	return append(up, down...)
}

func getStaleAt(ctx context.Context, c *Client, node kv.NodeID, q api.StaleRequest) ([]byte, error) {
	body, err := InvokeNodePacked(ctx, c, node, api.GetStale, q)
	if err != nil {
		return nil, err
	}
	found, err := api.DecodeStaleValue(body)
	if found.Hint != nil {
		c.routes.learn(decodeHint(api.Response{Body: found.Hint}))
	}
	return bytes.Clone(found.Value), err
}
