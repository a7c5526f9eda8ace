package router

import (
	"context"
	"slices"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/client"
)

// Recovery is a plan for going on without some nodes.
type Recovery struct {
	Lost []NodeID
	// Ranges has the system range first, if it is lost, and then keys in order.
	Ranges []LostRange

	plan admin.RecoveryPlan
}

// LostRange is keys, or the system range, that no majority holds any longer.
type LostRange struct {
	System bool
	// Start and End bound the keys. An empty one is an open end.
	Start, End []byte
	// Node is where the range will start again.
	Node NodeID
	// From is the range whose replica there is kept, without any writes that it missed.
	// It is zero if no replica survives, and all of the data is lost.
	From RangeID
	// Replicas lists the nodes that voted in that range, and Bytes is about its size.
	Replicas []NodeID
	Bytes    int64
}

func planRecovery(ctx context.Context, c *client.Client, lost []NodeID) (*Recovery, error) {
	plan, err := admin.PlanRecovery(ctx, c, lost)
	if err != nil {
		return nil, err
	}
	recovery := &Recovery{Lost: slices.Clone(plan.Lost), plan: *plan}
	for _, r := range plan.Ranges {
		recovery.Ranges = append(recovery.Ranges, LostRange(r))
	}
	return recovery, nil
}

func recoverAsPlanned(ctx context.Context, c *client.Client, agreed *Recovery) error {
	// The exported fields are what the user agreed to, so they are what must still hold.
	plan := agreed.plan
	plan.Lost = agreed.Lost
	plan.Ranges = nil
	for _, r := range agreed.Ranges {
		plan.Ranges = append(plan.Ranges, admin.LostRange(r))
	}
	return admin.Recover(ctx, c, &plan)
}
