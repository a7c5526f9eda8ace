package rangeops

import (
	"errors"
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replica"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// smallRangeBytes is the size below which reading a range again, in a later term, costs
// less than logging that it has no garbage.
const smallRangeBytes = 64 << 10

var errProtected = errors.New("a reader may still need the versions")

// GarbageCollector reads ranges for old versions, and logs their deletion.
type GarbageCollector struct {
	tasks *sched.Group
	// worker runs the jobs one at a time, since each reads its whole range.
	worker sched.Worker
	engine store.Engine
	client *client.Client
	tracer events.Tracer

	// protected is the lowest timestamp that a reader needs, as of protectedAt, or zero if
	// that is not known. They belong to the worker.
	protected   kv.OracleTS
	protectedAt time.Time
}

// CollectGarbage implements replica.RangeOps.
func (c *GarbageCollector) CollectGarbage(job replica.GCJob) {
	c.worker.Submit(func() { job.Done(c.collect(job)) })
}

func (c *GarbageCollector) collect(job replica.GCJob) (cleanAt kv.Timestamp, err error) {
	if threshold := job.Threshold.OracleTS; threshold != 0 && c.oldestProtected() < threshold {
		return cleanAt, errProtected
	}
	if _, err := job.Leader.State(); err != nil { // the term may have ended while the job waited
		return cleanAt, err
	}
	v := store.NewView(c.engine)
	defer func() { c.tasks.CancelOn(v.Close()) }()
	state, ok := ranges.Load(v, job.Leader.RangeID())
	if !ok || state.Desc.Generation != job.Generation {
		return cleanAt, ranges.ErrStale
	}
	err = ranges.FindGarbage(v, &state, job.Threshold, func(command ranges.GC) error {
		if !worthLogging(&state, &command) {
			if !state.Locked { // a lock may become a version without raising MaxWriteTS
				cleanAt = state.MaxWriteTS
			}
			return nil
		}
		_, err := replica.Propose(job.Leader, command)
		if err == nil && command.Freed > 0 {
			c.tracer.Debug(events.GarbageCollected, state.Desc.ID, slog.Int64("bytes", command.Freed))
		}
		return err
	})
	return cleanAt, err
}

// oldestProtected asks the system range at most once for all the jobs of one scan.
func (c *GarbageCollector) oldestProtected() kv.OracleTS {
	if now := c.tasks.Now(); now.Sub(c.protectedAt) > replica.ScanInterval {
		c.protected, _ = client.InvokeBriefly(c.tasks.Context(), c.client, client.SystemRange, api.OldestProtected, api.None{})
		c.protectedAt = now
	}
	return c.protected
}

// worthLogging is false for a command that would only say that a small range has no garbage.
func worthLogging(state *ranges.State, command *ranges.GC) bool {
	changesData := command.Freed != 0 || state.RangeTombstones.Len() > 0
	correctsSize := state.SizeEstimated || command.Bytes != 0
	leavesGarbage := state.GarbageBytes+command.GarbageBytes != 0
	return state.Bytes >= smallRangeBytes || changesData || correctsSize || leavesGarbage
}
