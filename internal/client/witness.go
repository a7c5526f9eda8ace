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
// Reads of one range share a call to a witness until it is sent. One that has left could have been
// answered before a later read began.
//
// If the witnesses are slow or disagree, the answer is dropped, and the leader is asked again
// to confirm it in its own way.
//
// A read of the past needs less. Any later leader writes above every timestamp that had been
// issued when a term was confirmed, so that term can serve those timestamps with no more witnesses.

const (
	// unwitnessedReads is how many reads a client makes before witnesses are worth connecting to.
	unwitnessedReads = 2
	// Once the leader's answer is in hand, its witnesses may take as long again, and this much more.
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

// witness is a follower, and the call that asks it for its term.
type witness struct {
	node kv.NodeID
	call *rpc.SharedCall
}

// ask appends enough of a route's followers to make a majority with its leader, and asks them.
// It returns none if the leader is to confirm the read itself.
func (ws *witnesses) ask(asked []witness, route api.Route, now time.Time) []witness {
	if ws.reads.Load() < unwitnessedReads {
		ws.reads.Add(1)
		return nil
	}
	asked = ws.choose(asked, route, now)
	for i, w := range asked {
		asked[i].call = ws.conns.to(w.node).Share(api.OpWitness, route.Desc.ID)
	}
	return asked
}

// choose appends followers that make a majority with the leader, or returns none if there are too
// few. It prefers those that failed longest ago, so it keeps to one that works.
func (ws *witnesses) choose(chosen []witness, route api.Route, now time.Time) []witness {
	members := route.Desc.Members
	ws.mu.RLock()
	defer ws.mu.RUnlock()
	counts := func(m kv.Member) bool {
		return m.Node == route.Leader || slices.ContainsFunc(chosen, func(w witness) bool { return w.node == m.Node })
	}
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
		chosen = append(chosen, witness{node: best})
	}
	return chosen
}

func (ws *witnesses) noteFailure(node kv.NodeID) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.failedAt[node] = ws.tasks.Now()
}

// confirm waits for witnesses that were asked at some time, and reports whether all were in the
// term in which the leader answered.
func (ws *witnesses) confirm(ctx context.Context, asked []witness, askedAt time.Time, term kv.Term) bool {
	var wait time.Duration
	if slices.ContainsFunc(asked, func(w witness) bool { return !w.call.Ended() }) {
		wait = ws.tasks.Now().Sub(askedAt) + witnessMargin
	}
	confirmed := true
	for _, w := range asked {
		answer, err := w.call.Await(ctx, wait)
		if err == nil && answer.Term == term && term != 0 {
			continue
		}
		if confirmed && term != 0 && ctx.Err() == nil {
			ws.noteFailure(w.node)
		}
		confirmed = false
		wait = 0
	}
	return confirmed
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
	now := ws.tasks.Now()
	asked := ws.ask(make([]witness, 0, 2), route, now) // room for two stays on the stack
	if len(asked) == 0 {
		response, err := leader.CallWithin(ctx, request, wait)
		response.Term = 0
		return response, err
	}
	request.Witnessed = true
	wait.Companion = asked[0].call
	response, err := leader.CallWithin(ctx, request, wait)
	if err != nil || !needsConfirming(&response) {
		for _, w := range asked {
			_, _ = w.call.Await(ctx, 0) // which gives it up
		}
		response.Term = 0
		return response, err
	}
	if !ws.confirm(ctx, asked, now, response.Term) {
		return api.Response{}, errUnconfirmed
	}
	return response, nil
}
