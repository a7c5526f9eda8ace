package rangeops

import (
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/commit"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replica"
)

// lockResolver finishes the transactions whose clients have gone.
type lockResolver struct {
	tasks    *sched.Group
	resolver *commit.Resolver
	tracer   events.Tracer
}

// ResolveLocks implements replica.RangeOps.
func (r *lockResolver) ResolveLocks(job replica.ResolveJob) {
	r.tasks.Go(func() {
		defer job.Done()
		committed, err := r.resolver.Resolve(r.tasks.Context(), job.Txn)
		switch {
		case err != nil: // a later scan finds the locks again
		case committed:
			r.tracer.Debug(events.AbandonedTxnCommitted, 0)
		default:
			r.tracer.Debug(events.AbandonedTxnAborted, 0)
		}
	})
}
