package client

import (
	"sync"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/rpc"
)

// routeCache maps keys to what is known of their ranges. Only a newer generation
// displaces a route.
type routeCache struct {
	directory *rpc.NodeDirectory // the source of the system range's descriptor

	mu     sync.RWMutex
	ranges kv.IntervalMap[*route]
	system *route
}

// find returns nil if nothing is known of the target.
func (rc *routeCache) find(t api.Target) *route {
	if t.System {
		return rc.findSystem()
	}
	rc.mu.RLock()
	defer rc.mu.RUnlock()
	if t.Before {
		return rc.ranges.Before(t.Key).Value
	}
	return rc.ranges.At(t.Key).Value
}

func (rc *routeCache) findSystem() *route {
	desc := rc.directory.System()
	rc.mu.Lock()
	defer rc.mu.Unlock()
	if desc != nil && (rc.system == nil || desc.Generation > rc.system.desc.Generation) {
		rc.system = newRoute(desc)
	}
	return rc.system
}

// learn takes in the routes and addresses that a node has sent.
func (rc *routeCache) learn(hint *api.Hint) {
	rc.directory.Learn(api.Roster{Addresses: hint.Addresses})
	for _, update := range hint.Routes {
		if update.Desc == nil || len(update.Desc.Members) == 0 {
			continue
		}
		r := rc.install(update.Desc)
		if r == nil || r.desc.ID != update.Desc.ID {
			continue
		}
		if r.desc.Generation != update.Desc.Generation {
			// The timestamp of another generation was taken over other keys.
			update.MaxWriteTS = kv.Timestamp{}
		}
		r.learn(update)
	}
}

// install offers a descriptor to the cache, and returns the route that now holds its first key.
func (rc *routeCache) install(desc *kv.Descriptor) *route {
	if desc.ID == kv.SystemRange {
		rc.directory.Learn(api.Roster{System: desc})
		return rc.findSystem()
	}
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.ranges.Learn(desc, newRoute(desc))
	return rc.ranges.At(desc.Span.Start).Value
}

// route is the cache's entry for one descriptor.
type route struct {
	desc *kv.Descriptor
	// confirmed is the latest that witnesses have shown, or nil.
	confirmed atomic.Pointer[confirmation]
	// These keep the background refresh and the leader probe to one task each.
	refreshing, probing atomic.Bool

	mu sync.Mutex
	// known is where the next attempt goes. After a failure its Leader is only a guess.
	known api.Route
	// reported is the leader in reportedTerm, as some replica has said. It is never a guess.
	// That term may be later than known.Term, which rises only together with known.MaxWriteTS.
	reported     kv.NodeID
	reportedTerm kv.Term
}

func newRoute(desc *kv.Descriptor) *route {
	return &route{desc: desc, known: api.Route{Desc: desc, Leader: desc.Members[0].Node}}
}

// get returns where to send the next attempt, and whether any replica has named a leader.
func (r *route) get() (known api.Route, reported bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known, r.reported != 0
}

// learn takes in a replica's view of the range. It never lowers the term or MaxWriteTS.
func (r *route) learn(update api.Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if update.Leader != 0 {
		r.setLeaderLocked(update.Leader, update.Term)
		r.known.Term = max(r.known.Term, update.Term)
	}
	r.known.MaxWriteTS = r.known.MaxWriteTS.Max(update.MaxWriteTS)
}

// learnLeader takes in a leader that came without a MaxWriteTS, and so leaves known.Term
// alone. The next write names the old term, and the leader answers it with its full route.
// That way no write is put in doubt while it carries a timestamp that is too old.
func (r *route) learnLeader(leader kv.NodeID, term kv.Term) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setLeaderLocked(leader, term)
}

// setLeaderLocked turns to a leader, unless one of a later term is known.
func (r *route) setLeaderLocked(leader kv.NodeID, term kv.Term) {
	if leader != 0 && term >= r.reportedTerm {
		r.known.Leader = leader
		r.reported, r.reportedTerm = leader, term
	}
}

// ledBy reports whether the latest report names node as the leader.
func (r *route) ledBy(node kv.NodeID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reported == node
}

// ledByOther reports whether the latest report names a leader other than node.
func (r *route) ledByOther(node kv.NodeID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reported != 0 && r.reported != node
}

// tryNextAfter guesses that the member after node leads, unless another call has
// already turned away from node.
func (r *route) tryNextAfter(node kv.NodeID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known.Leader != node {
		return
	}
	members := r.desc.Members
	next := 0
	for i, m := range members {
		if m.Node == node {
			next = (i + 1) % len(members)
		}
	}
	r.known.Leader = members[next].Node
}
