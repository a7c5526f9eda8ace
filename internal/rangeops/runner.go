// Package rangeops has the operations on ranges that read much data or call other nodes:
// splits, merges, moves, garbage collection, comparisons of replicas and unsafe recovery.
//
// All of it runs on tasks, and may block. It reaches the Raft loop only through a
// [replica.Handle] or the [replica.Loop]. What the commands do when they apply is in package ranges.
package rangeops

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/commit"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/store"
)

// Config has what the operations use.
type Config struct {
	Self   kv.NodeID
	Tasks  *sched.Group
	Engine store.Engine
	Client *client.Client
	Events *events.Log
	Tracer events.Tracer
}

// Runner starts a task for each job that the Raft loop gives it. It implements
// replica.RangeOps, whose methods do not block.
type Runner struct {
	*Splitter
	*Merger
	*Mover
	*GarbageCollector
	*Comparer
	*lockResolver
}

// NewRunner returns a runner that lives as long as c.Tasks.
func NewRunner(c Config) *Runner {
	return &Runner{
		Splitter:         &Splitter{tasks: c.Tasks, worker: sched.NewWorker(c.Tasks), engine: c.Engine, client: c.Client, events: c.Events, tracer: c.Tracer},
		Merger:           &Merger{tasks: c.Tasks, client: c.Client, events: c.Events, tracer: c.Tracer},
		Mover:            &Mover{self: c.Self, tasks: c.Tasks, events: c.Events, log: c.Tracer.Log},
		GarbageCollector: &GarbageCollector{tasks: c.Tasks, worker: sched.NewWorker(c.Tasks), engine: c.Engine, client: c.Client, tracer: c.Tracer},
		Comparer:         &Comparer{self: c.Self, tasks: c.Tasks, worker: sched.NewWorker(c.Tasks), client: c.Client, tracer: c.Tracer},
		lockResolver:     &lockResolver{tasks: c.Tasks, resolver: commit.NewResolver(c.Client), tracer: c.Tracer},
	}
}

// pollInterval is the pause between two looks at a move that is under way.
const pollInterval = 20 * time.Millisecond
