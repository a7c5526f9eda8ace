package sched

// CancelOn cancels the group if there is an error, and reports whether there is. It is
// how a task stops its node for a fault of the disk.
func (g *Group) CancelOn(err error) bool {
	if err != nil {
		g.Cancel(err)
	}
	return err != nil
}

// Worker runs jobs one at a time, in order, on a task of its own. Any task may submit them.
type Worker struct{ jobs *Queue[func()] }

// NewWorker starts a worker that lives as long as the group.
func NewWorker(g *Group) Worker {
	jobs := NewQueue[func()](g)
	g.Go(func() {
		for ctx := g.Context(); ctx.Err() == nil; {
			for _, job := range jobs.Take(ctx, Forever) {
				job()
			}
		}
	})
	return Worker{jobs}
}

// Submit queues a job. It never blocks.
func (w Worker) Submit(job func()) { w.jobs.Push(job, 0) }
