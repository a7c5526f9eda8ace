package system

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

// Client does for all of a node's leaders what they need of the system range: it fetches
// their timestamps, and publishes their descriptors. It implements replica.SystemClient,
// whose methods do not block.
type Client struct {
	tasks       *sched.Group
	client      *client.Client
	unpublished *sched.Queue[*kv.Descriptor]
}

// StartClient returns a client that lives as long as tasks.
func StartClient(tasks *sched.Group, c *client.Client) *Client {
	started := &Client{tasks: tasks, client: c, unpublished: sched.NewQueue[*kv.Descriptor](tasks)}
	tasks.Go(started.keepPublishing)
	return started
}

// RequestTimestamp implements replica.SystemClient.
func (c *Client) RequestTimestamp(done func(kv.OracleTS, error)) { c.client.Oracle.NextAsync(done) }

// Suspect implements replica.SystemClient.
func (c *Client) Suspect(node kv.NodeID) { c.client.Suspect(node) }

// Publish implements replica.SystemClient.
func (c *Client) Publish(descs ...*kv.Descriptor) {
	for _, desc := range descs {
		c.unpublished.Push(desc, 0)
	}
}

// keepPublishing sends a frame's worth of descriptors at a time, until the directory has taken them.
func (c *Client) keepPublishing() {
	var backlog []*kv.Descriptor
	for ctx := c.tasks.Context(); ctx.Err() == nil; {
		wait := sched.Forever
		if len(backlog) > 0 {
			wait = 0
		}
		backlog = newestOfEach(append(backlog, c.unpublished.Take(ctx, wait)...))
		n, size := 0, 0
		for ; n < len(backlog) && size < api.FrameBytes; n++ {
			size += backlog[n].Size()
		}
		if _, err := client.InvokeBriefly(ctx, c.client, client.SystemRange, api.Publish, backlog[:n]); err == nil {
			backlog = backlog[n:]
		}
	}
}

// newestOfEach keeps one descriptor of each range, which bounds the backlog.
func newestOfEach(descs []*kv.Descriptor) []*kv.Descriptor {
	slices.SortFunc(descs, func(a, b *kv.Descriptor) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.Generation, a.Generation))
	})
	return slices.CompactFunc(descs, func(a, b *kv.Descriptor) bool { return a.ID == b.ID })
}
