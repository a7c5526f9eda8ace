package system

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// waitReportLasts is how long a node's waits count. It repeats them ten times a second.
const waitReportLasts = time.Second

// DeadlockDetector keeps the wait-for graph of the whole cluster, as the latest report of
// each node, and breaks its cycles. A new leader has the graph again after one round of
// reports. It is safe for concurrent use.
type DeadlockDetector struct {
	clock sched.Runtime

	mu     sync.Mutex
	byNode map[kv.NodeID]reportedWaits
}

type reportedWaits struct {
	blockers map[kv.LockOwner][]kv.LockOwner
	expires  time.Time
}

func newDeadlockDetector(clock sched.Runtime) *DeadlockDetector {
	return &DeadlockDetector{clock: clock, byNode: map[kv.NodeID]reportedWaits{}}
}

// Report replaces a node's waits, and returns a victim for each cycle that they are part of:
// the latest of its waiters there. A victim leaves the graph at once, so the report of
// another node on the same cycle finds none.
func (d *DeadlockDetector) Report(_ context.Context, q api.WaitReport) (victims []kv.LockOwner, err error) {
	now := d.clock.Now()
	own := reportedWaits{blockers: map[kv.LockOwner][]kv.LockOwner{}, expires: now.Add(waitReportLasts)}
	for _, w := range q.Waits {
		own.blockers[w.Waiter] = w.Blockers
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.byNode, func(_ kv.NodeID, r reportedWaits) bool { return now.After(r.expires) })
	d.byNode[q.Node] = own

	graph := waitGraph{}
	for _, r := range d.byNode {
		for waiter, blockers := range r.blockers {
			graph[waiter] = append(graph[waiter], blockers...)
		}
	}
	graph.dropUnawaited()
	for _, w := range q.Waits {
		if graph.reaches(w.Waiter, w.Waiter, map[kv.LockOwner]bool{}) {
			victims = append(victims, w.Waiter)
			delete(graph, w.Waiter)
			delete(own.blockers, w.Waiter)
		}
	}
	return victims, nil
}

// waitGraph has the owners that each waiter waits for.
type waitGraph map[kv.LockOwner][]kv.LockOwner

// dropUnawaited removes the waiters that nobody waits for. They are on no cycle, and most are such.
func (g waitGraph) dropUnawaited() {
	awaited := map[kv.LockOwner]bool{}
	for _, blockers := range g {
		for _, blocker := range blockers {
			awaited[blocker] = true
		}
	}
	maps.DeleteFunc(g, func(waiter kv.LockOwner, _ []kv.LockOwner) bool { return !awaited[waiter] })
}

func (g waitGraph) reaches(from, goal kv.LockOwner, visited map[kv.LockOwner]bool) bool {
	visited[from] = true
	for _, next := range g[from] {
		if next == goal || (!visited[next] && g.reaches(next, goal, visited)) {
			return true
		}
	}
	return false
}
