package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// A read is current if no later leader had been elected when it began. The leader can show that
// by a round of heartbeats, which is a second round trip. Or the client can, in the same trip:
// while it asks the leader, it asks enough followers, its witnesses, which term they are in. If
// they and the leader are a majority in one term, no later term had won an election by then.
//
// If the witnesses are slow or disagree, the answer is dropped, and the leader is asked again
// to confirm it in its own way.
//
// A read of the past needs less. Any later leader writes above every timestamp that had been
// issued when a term was confirmed, so that term can serve those timestamps with no more witnesses.

const (
	// unwitnessedReads is how many reads a client makes before witnesses are worth connecting to.
	unwitnessedReads = 2
	// A witness may take as long again as the leader did, and this much more.
	witnessMargin = 20 * time.Millisecond
	// witnessPause is how long a node is not asked after it has failed as a witness.
	witnessPause = time.Second
)

// witnesses chooses the nodes that confirm a client's reads.
type witnesses struct {
	tasks *sched.Group
	conns *connections
	// reads counts the client's reads, up to about unwitnessedReads.
	reads atomic.Int32

	mu       sync.RWMutex
	failedAt map[kv.NodeID]time.Time
}

// witnessCalls is the calls that one attempt has started at its witnesses.
type witnessCalls struct {
	witnesses *witnesses
	asked     time.Time
	nodes     []kv.NodeID
	answers   []rpc.Pending
}

// ask starts a call at enough of a route's followers to make a majority with its leader. It
// returns nil if the leader is to confirm the read itself.
func (ws *witnesses) ask(route api.Route) *witnessCalls {
	if ws.reads.Load() < unwitnessedReads {
		ws.reads.Add(1)
		return nil
	}
	now := ws.tasks.Now()
	nodes := ws.choose(route, now)
	if len(nodes) == 0 {
		return nil
	}
	t := &witnessCalls{witnesses: ws, asked: now, nodes: nodes}
	for _, node := range nodes {
		t.answers = append(t.answers, ws.conns.to(node).Start(api.Request{Op: api.OpWitness, Range: route.Desc.ID}))
	}
	return t
}

// choose returns followers that make a majority with the leader, or none if there are too few.
// It prefers those that failed longest ago, so it keeps to one that works.
func (ws *witnesses) choose(route api.Route, now time.Time) (nodes []kv.NodeID) {
	members := route.Desc.Members
	ws.mu.RLock()
	defer ws.mu.RUnlock()
	counts := func(m kv.Member) bool { return m.Node == route.Leader || slices.Contains(nodes, m.Node) }
	for !members.Quorum(counts) {
		best := kv.NodeID(0)
		for _, m := range members {
			failedAt := ws.failedAt[m.Node]
			if m.Role == kv.Learner || counts(m) || (!failedAt.IsZero() && now.Sub(failedAt).Abs() < witnessPause) {
				continue
			}
			if best == 0 || failedAt.Before(ws.failedAt[best]) {
				best = m.Node
			}
		}
		if best == 0 {
			return nil
		}
		nodes = append(nodes, best)
	}
	return nodes
}

func (ws *witnesses) noteFailure(node kv.NodeID) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.failedAt[node] = ws.tasks.Now()
}

// confirms waits for the witnesses, and reports whether all were in the term in which the
// leader answered.
func (t *witnessCalls) confirms(ctx context.Context, term kv.Term) bool {
	ws := t.witnesses
	wait := ws.tasks.Now().Sub(t.asked) + witnessMargin
	confirmed := true
	for i, pending := range t.answers {
		answer, err := pending.Await(ctx, wait)
		if err == nil && answer.Term == term && term != 0 {
			continue
		}
		if confirmed && term != 0 && ctx.Err() == nil {
			ws.noteFailure(t.nodes[i])
		}
		confirmed = false
		wait = 0
	}
	return confirmed
}

// abandon stops waiting for the witnesses.
func (t *witnessCalls) abandon(ctx context.Context) {
	for _, pending := range t.answers {
		_, _ = pending.Await(ctx, 0)
	}
}

// errUnconfirmed ends an attempt whose answer may have come from a deposed leader.
var errUnconfirmed = errors.New("the leader's followers did not confirm its answer")

// confirmation records that term was still the range's latest after the timestamp through was issued.
type confirmation struct {
	term    kv.Term
	through kv.OracleTS
}

// callConfirmed is rpc.Client.CallWithin for a read of the past that a confirmation covers.
func (ws *witnesses) callConfirmed(ctx context.Context, leader kv.NodeID, term kv.Term, request api.Request, wait rpc.Wait) (api.Response, error) {
	request.Witnessed = true
	response, err := ws.conns.to(leader).CallWithin(ctx, request, wait)
	if err == nil && needsConfirming(&response) && response.Term != term {
		return api.Response{}, errUnconfirmed
	}
	return response, err
}

func needsConfirming(r *api.Response) bool { return r.Code != api.Redirect && r.Code != api.Busy }

// call is rpc.Client.CallWithin at a route's leader, with witnesses if they are worth asking.
// The response has a Term only if they have confirmed it.
func (ws *witnesses) call(ctx context.Context, route api.Route, request api.Request, wait rpc.Wait) (api.Response, error) {
	leader := ws.conns.to(route.Leader)
	t := ws.ask(route)
	if t == nil {
		response, err := leader.CallWithin(ctx, request, wait)
		response.Term = 0
		return response, err
	}
	request.Witnessed = true
	response, err := leader.CallWithin(ctx, request, wait)
	if err != nil || !needsConfirming(&response) {
		t.abandon(ctx)
		response.Term = 0
		return response, err
	}
	if !t.confirms(ctx, response.Term) {
		return api.Response{}, errUnconfirmed
	}
	return response, nil
}
