package router

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// A node that has frozen closes no connection, so its calls get neither an answer nor an
// error. Each connection tracks how long its node has been unresponsive, over all calls.
// Past a threshold, a call that waits there has the range's other members asked who
// leads, and leaves as soon as one names another node.
//
// Until then it keeps its place. Suspicion alone repeats no request and puts no write in
// doubt, so a node that is only overloaded, or far away, loses nothing by it.

const (
	// suspectGuessAfter replaces rpc.SuspectAfter for a node that nobody has said leads.
	suspectGuessAfter = 50 * time.Millisecond
	probeInterval     = 50 * time.Millisecond
	// downAfter is how long a silence ends a call that no other node could answer.
	downAfter = time.Second
)

func suspectAfter(leaderReported bool) time.Duration {
	if leaderReported {
		return rpc.SuspectAfter
	}
	return suspectGuessAfter
}

// Suspect spares calls the wait for a node that is known to have fallen silent.
// It is for shardd's own nodes.
func Suspect(db *DB, node NodeID) { db.links.client(node).Suspect(rpc.SuspectAfter) }

// superseded reports whether an attempt at an unresponsive node should go elsewhere.
// If that is not known, it starts finding out.
func (db *DB) superseded(r *route, t Target, suspect NodeID) bool {
	if r.ledByOther(suspect) || db.routes.find(t) != r {
		return true
	}
	db.probe(r, t, suspect)
	return false
}

// probe asks a range's other members who leads it, or if none has the range, the directory.
// It runs in the background, so that what it learns outlasts a call with a short deadline.
func (db *DB) probe(r *route, t Target, suspect NodeID) {
	if r.probing.Swap(true) {
		return
	}
	t.Key = append([]byte(nil), t.Key...)
	db.tasks.Go(func() {
		defer r.probing.Store(false)
		ctx, members := db.tasks.Context(), r.desc.Members
		present := make([]bool, len(members))
		_ = sched.Each(db.tasks, len(members), len(members), func(i int) error {
			if members[i].Node == suspect {
				return nil
			}
			// A member that fails to answer reads as one without the range.
			view, _ := InvokeNode(ctx, db, members[i].Node, api.Inspect, r.desc.ID)
			present[i] = view.Present
			r.learnLeader(view.Leader, view.Term)
			return nil
		})
		if !slices.Contains(present, true) {
			db.refresh(r, t)
		}
		sched.Sleep(ctx, db.tasks, probeInterval)
	})
}
