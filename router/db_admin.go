package router

import (
	"context"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/client"
)

// This file has the methods of DB that look at the cluster or change it, and db.go those for keys.

// Split cuts the keyspace so that a range starts at key. It moves no data.
// Asking for a cut that exists succeeds.
func (db *DB) Split(ctx context.Context, key []byte) error {
	return split(ctx, db.client, key)
}

// Merge removes the cut at key, whoever made it, first moving the two ranges to the
// same nodes if need be. All of their replicas must be up. Removing a cut that does
// not exist succeeds.
func (db *DB) Merge(ctx context.Context, key []byte) error {
	return merge(ctx, db.client, key)
}

// Settings lists the cluster's settings.
func (db *DB) Settings(ctx context.Context) ([]Setting, error) {
	return listSettings(ctx, db.client)
}

// SetSetting changes a setting for the whole cluster, or with the value "default"
// restores it. Nodes follow within a second or so.
func (db *DB) SetSetting(ctx context.Context, name, value string) error {
	_, err := client.Invoke(ctx, db.client, client.SystemRange, api.Set, api.Setting{Name: name, Value: value})
	return err
}

// Decommission moves every replica off a node, which then stops for good. It is
// refused if too few nodes would be left. It waits for as long as ctx allows, calling
// progress, if given, at each change; the cluster goes on even if the wait ends.
func (db *DB) Decommission(ctx context.Context, node NodeID, progress func(Drain)) error {
	return decommission(ctx, db.client, node, progress)
}

// CancelDecommission lets a node that is still draining stay.
func (db *DB) CancelDecommission(ctx context.Context, node NodeID) error {
	_, err := client.Invoke(ctx, db.client, client.SystemRange, api.Decommission, api.DecommissionRequest{Node: node, Cancel: true})
	return err
}

// Transfer makes node the leader of the range that holds key, or of the first
// range if key is empty. The node must have a replica of it. For the next minute,
// leaders are balanced by moving other ranges' instead.
func (db *DB) Transfer(ctx context.Context, key []byte, node NodeID) error {
	return transfer(ctx, db.client, key, node)
}

// Ranges lists the user ranges in key order, as their replicas see them. It needs
// no quorum, only an answer from one replica of each.
func (db *DB) Ranges(ctx context.Context) ([]RangeInfo, error) {
	return listRanges(ctx, db.client)
}

// Nodes lists every node that has ever joined, in order of ID.
func (db *DB) Nodes(ctx context.Context) ([]NodeInfo, error) {
	return listNodes(ctx, db.client)
}

// Check verifies that the ranges cover the keyspace exactly once, and that the
// replicas of each, the system range too, hold the same bytes at a common point
// in its log. Traffic may go on meanwhile. Without a deadline it takes as long as
// it needs, while each range has the default timeout to respond.
//
// A problem names any replica that differs from a majority. The cluster then rebuilds it.
// A problem also names any node that has found a file damaged. That node must be replaced.
func (db *DB) Check(ctx context.Context) (CheckReport, error) {
	report, err := admin.Check(ctx, db.client)
	return CheckReport(report), err
}

// PlanRecovery works out how to go on without nodes that are gone for good, and changes
// nothing. It is refused if one of them is alive, if any other node does not answer, or
// if no range has lost its majority. With TLS it needs a node's certificate.
func (db *DB) PlanRecovery(ctx context.Context, lost ...NodeID) (*Recovery, error) {
	return planRecovery(ctx, db.client, lost)
}

// Recover carries out a plan. The lost nodes can never rejoin, and the writes that only they
// held are gone. After an ErrUnknownOutcome part of it may be done: plan and recover again.
func (db *DB) Recover(ctx context.Context, agreed *Recovery) error {
	return recoverAsPlanned(ctx, db.client, agreed)
}

// InspectLock says who holds and awaits the lock on key.
func (db *DB) InspectLock(ctx context.Context, key []byte) (LockInfo, error) {
	return inspectLock(ctx, db.client, key)
}

// Locks lists who holds and awaits locks.
func (db *DB) Locks(ctx context.Context) (LockReport, error) {
	return listLocks(ctx, db.client)
}

// Holds returns the cluster's holds, in order of name.
func (db *DB) Holds(ctx context.Context) (holds []HoldInfo, err error) {
	return listHolds(ctx, db.client)
}

// ReleaseHold removes a hold. Releasing one that does not exist succeeds. A watch that is still
// running sets its hold again.
func (db *DB) ReleaseHold(ctx context.Context, name string) error {
	_, err := client.Invoke(ctx, db.client, client.SystemRange, api.ReleaseHold, name)
	return err
}
