package events

import (
	"context"
	"log/slog"

	"github.com/shardd/shardd/internal/base/kv"
)

// Step is a step of a protocol at which the simulator checks an invariant or injects a
// fault. Its text is only for people to read.
type Step string

// The steps that are traced.
const (
	Serving Step = "serving"

	RangeSplit       Step = "range split"
	MergeBegun       Step = "merge begun"
	FreezeConfirmed  Step = "freeze confirmed"
	RangesMerged     Step = "ranges merged"
	MergeAborted     Step = "merge aborted"
	VotersChanged    Step = "voters changed"
	GarbageCollected Step = "garbage collected"

	ReplicaCreated     Step = "replica created"
	ReplicaRemoved     Step = "replica removed"
	ReplicasCompared   Step = "replicas compared"
	ReplicasDiffer     Step = "replicas differ or are damaged"
	ReplicaQuarantined Step = "replica quarantined until it has been rebuilt"
	ReplicaRebuilt     Step = "replica rebuilt"

	SnapshotSent            Step = "snapshot sent"
	SnapshotInstalled       Step = "snapshot installed"
	SnapshotOfFrozenRange   Step = "snapshot of a frozen range"
	SnapshotCompletedMerge  Step = "snapshot completed a merge"
	SnapshotOverlapped      Step = "overlapping snapshot refused"
	SnapshotOfRemovedMember Step = "snapshot for a removed replica refused"

	AbandonedTxnCommitted Step = "abandoned transaction committed"
	AbandonedTxnAborted   Step = "abandoned transaction aborted"
)

// Trace says which step a node has taken. Range and Replica are zero where they do not apply.
type Trace struct {
	Step    Step
	Node    kv.NodeID
	Range   kv.RangeID
	Replica kv.ReplicaID
}

// Tracer reports a node's steps to its log, and to a hook if it has one.
type Tracer struct {
	Node kv.NodeID
	Log  *slog.Logger
	Hook func(Trace)
}

// Emit reports a step. The attributes go only to the log.
func (t Tracer) Emit(level slog.Level, trace Trace, attrs ...slog.Attr) {
	trace.Node = t.Node
	if trace.Range != 0 {
		attrs = append([]slog.Attr{slog.Uint64("range", uint64(trace.Range))}, attrs...)
	}
	t.Log.LogAttrs(context.Background(), level, string(trace.Step), attrs...)
	if t.Hook != nil {
		t.Hook(trace)
	}
}

// Debug reports a step of a range that operators have no need to see.
func (t Tracer) Debug(step Step, id kv.RangeID, attrs ...slog.Attr) {
	t.Emit(slog.LevelDebug, Trace{Step: step, Range: id}, attrs...)
}

// Info reports a step of a range that operators should see.
func (t Tracer) Info(step Step, id kv.RangeID, attrs ...slog.Attr) {
	t.Emit(slog.LevelInfo, Trace{Step: step, Range: id}, attrs...)
}
