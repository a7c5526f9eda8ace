package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

const drainPollInterval = 200 * time.Millisecond

// Decommission starts draining a node, and waits until it has been removed. It calls
// progress with the first state of the drain, and with each change.
func Decommission(ctx context.Context, c *client.Client, node kv.NodeID, progress func(api.Drain)) error {
	drain, err := client.Invoke(ctx, c, client.SystemRange, api.Decommission, api.DecommissionRequest{Node: node, Start: true})
	if err != nil {
		return err
	}
	var last api.Drain
	for drain.Membership == kv.Draining {
		if drain != last {
			last = drain
			progress(drain)
		}
		sched.Sleep(ctx, c.Tasks, drainPollInterval)
		drain, err = client.Invoke(ctx, c, client.SystemRange, api.Decommission, api.DecommissionRequest{Node: node})
		if err != nil {
			why := cmp.Or(context.Cause(ctx), err).Error()
			if last.Obstacle != "" {
				why += "; " + last.Obstacle
			}
			return client.UnknownOutcome(fmt.Sprintf("node %d is still draining (replicas left: %d): %s", node, last.Replicas, why), ctx.Err())
		}
	}
	if drain.Membership != kv.Removed {
		return fmt.Errorf("%w: the decommission of node %d has been cancelled", api.ErrRefused, node)
	}
	return nil
}
