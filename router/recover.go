package router

import (
	"context"
	"slices"

	"github.com/shardd/shardd/internal/admin"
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

// PlanRecovery works out how to go on without nodes that are gone for good, and changes
// nothing. It is refused if one of them is alive, if any other node does not answer, or
// if no range has lost its majority. With TLS it needs a node's certificate.
func (db *DB) PlanRecovery(ctx context.Context, lost ...NodeID) (*Recovery, error) {
	plan, err := admin.PlanRecovery(ctx, db.client, lost)
	if err != nil {
		return nil, err
	}
	recovery := &Recovery{Lost: slices.Clone(plan.Lost), plan: *plan}
	for _, r := range plan.Ranges {
		recovery.Ranges = append(recovery.Ranges, LostRange(r))
	}
	return recovery, nil
}

// Recover carries out a plan. The lost nodes can never rejoin, and the writes that only they
// held are gone. After an ErrUnknownOutcome part of it may be done: plan and recover again.
func (db *DB) Recover(ctx context.Context, agreed *Recovery) error {
	// The exported fields are what the user agreed to, so they are what must still hold.
	plan := agreed.plan
	plan.Lost = agreed.Lost
	plan.Ranges = nil
	for _, r := range agreed.Ranges {
		plan.Ranges = append(plan.Ranges, admin.LostRange(r))
	}
	return admin.Recover(ctx, db.client, &plan)
}
