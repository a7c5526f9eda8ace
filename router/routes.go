package router

import (
	"sync"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// Target names a range by a key that it holds. It is for shardd's own nodes.
type Target struct {
	Key []byte
	// Before means the range that holds the keys just below Key, an end bound.
	Before bool
	// System means the system range.
	System bool
}

// route is the cache's entry for one descriptor.
type route struct {
	desc       *kv.Descriptor
	refreshing atomic.Bool
	probing    atomic.Bool

	mu    sync.Mutex
	known api.Route // its Leader is a guess after a failure
	// reported is the leader in reportedTerm, as some replica has said. It is never a guess.
	// That term may be later than known.Term, which rises only together with the stamp.
	reported     NodeID
	reportedTerm kv.Term
}

func newRoute(desc *kv.Descriptor) *route {
	return &route{desc: desc, known: api.Route{Desc: desc, Leader: desc.Members[0].Node}}
}

// get also reports whether any replica has named a leader.
func (r *route) get() (known api.Route, reported bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known, r.reported != 0
}

// learn never lowers the term or the stamp.
func (r *route) learn(news api.Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if news.Leader != 0 {
		r.follow(news.Leader, news.Term)
		r.known.Term = max(r.known.Term, news.Term)
	}
	r.known.MaxWriteTS = r.known.MaxWriteTS.Max(news.MaxWriteTS)
}

// learnLeader is learn for news that has no stamp. The next write names the old term, so the
// leader answers it with its route, and the write is not put in doubt with a stamp too old.
func (r *route) learnLeader(leader NodeID, term kv.Term) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.follow(leader, term)
}

// follow turns to a leader, unless a later one is known. The caller holds r.mu.
func (r *route) follow(leader NodeID, term kv.Term) {
	if leader != 0 && term >= r.reportedTerm {
		r.known.Leader, r.reported, r.reportedTerm = leader, leader, term
	}
}

// ledByOther reports whether the latest word is that some other node leads.
func (r *route) ledByOther(node NodeID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reported != 0 && r.reported != node
}

// passOver turns to the next member, unless another call already has.
func (r *route) passOver(node NodeID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known.Leader != node {
		return
	}
	members, next := r.desc.Members, 0
	for i, m := range members {
		if m.Node == node {
			next = (i + 1) % len(members)
		}
	}
	r.known.Leader = members[next].Node
}

// routes is the route cache. Only a newer generation displaces a route.
type routes struct {
	book    *rpc.NodeDirectory
	lookups *sched.Budget // one at a time for unknown keys: it will answer for others too

	mu     sync.RWMutex
	atlas  kv.IntervalMap[*route]
	system *route
}

// find returns nil if nothing is known of the target.
func (rs *routes) find(t Target) *route {
	if t.System {
		return rs.findSystem()
	}
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	if t.Before {
		return rs.atlas.Before(t.Key).Value
	}
	return rs.atlas.At(t.Key).Value
}

func (rs *routes) findSystem() *route {
	desc := rs.book.System()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if desc != nil && (rs.system == nil || desc.Generation > rs.system.desc.Generation) {
		rs.system = newRoute(desc)
	}
	return rs.system
}

func (rs *routes) learn(hint *api.Hint) {
	rs.book.Learn(api.Roster{Addresses: hint.Addresses})
	for _, news := range hint.Routes {
		if news.Desc == nil || len(news.Desc.Members) == 0 {
			continue
		}
		if r := rs.install(news.Desc); r != nil && r.desc.ID == news.Desc.ID {
			if r.desc.Generation != news.Desc.Generation {
				news.MaxWriteTS = kv.Timestamp{} // it says nothing of keys that have since left
			}
			r.learn(news)
		}
	}
}

// install returns the route that now holds desc's first key.
func (rs *routes) install(desc *kv.Descriptor) *route {
	if desc.ID == kv.SystemRange {
		rs.book.Learn(api.Roster{System: desc})
		return rs.findSystem()
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.atlas.Learn(desc, newRoute(desc))
	return rs.atlas.At(desc.Span.Start).Value
}
