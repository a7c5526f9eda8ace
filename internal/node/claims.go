package node

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/rpc"
)

// A transaction that keeps conflicting claims its keys before it reads them again,
// and writes of a later rank wait until it is done. The earliest never waits, so
// none starves and none deadlocks. Claims are no part of correctness: they live
// in the leader's memory, and lapse unless renewed.
//
// Routers renew in the background, whatever becomes of the transaction. So a claim that
// has kept others waiting for the claim-timeout setting is revoked, until its transaction
// asks again at the start of another run.

// claimRounds is how many of the janitor's rounds a claim outlives its last renewal.
const claimRounds = 5

// claims is in order of rank.
type claims []*claim

type claim struct {
	rank  kv.Priority
	spans kv.Spans
	age   int
	// blockedFor counts the janitor's rounds, from one, since it first made another wait.
	blockedFor int
	revoked    bool
	// next is called when the claim ends, and at each of the janitor's rounds.
	next []func(ended bool)
}

func (c *claim) wake(ended bool) {
	next := c.next
	c.next = nil
	for _, f := range next {
		f(ended)
	}
}

func (cs claims) find(rank kv.Priority) (int, bool) {
	return slices.BinarySearchFunc(cs, rank, func(c *claim, rank kv.Priority) int { return cmp.Compare(c.rank, rank) })
}

// ahead returns the last claim before rank whose keys are in the way, and notes that they are.
func (cs claims) ahead(rank kv.Priority, inTheWay func(kv.Spans) bool) *claim {
	if rank != 0 {
		i, _ := cs.find(rank)
		cs = cs[:i]
	}
	for _, c := range slices.Backward(cs) {
		if !c.revoked && inTheWay(c.spans) {
			c.blockedFor = max(c.blockedFor, 1)
			return c
		}
	}
	return nil
}

// holdBack reports whether a write must wait for a claim, and if so answers it.
func (cs claims) holdBack(call *rpc.Call, w *kv.Write, step *kv.TxnStep) bool {
	if len(cs) == 0 || !w.Kind.WaitsForClaims() {
		return false
	}
	key, read := w.Key, false
	c := cs.ahead(w.Priority, func(spans kv.Spans) bool {
		if w.Kind == kv.DeleteRange {
			return spans.Overlaps(kv.Span{Start: w.Key, End: w.Value})
		}
		for _, m := range step.Mutations {
			if spans.Contains(m.Key) {
				key, read = m.Key, m.Read
				return true
			}
		}
		return spans.Contains(w.Key)
	})
	if c == nil {
		return false
	}
	if read && !w.Retry { // after the wait, which may outlast the call, it would all but surely conflict
		call.Reply(api.Response{Code: api.Conflict, Body: key})
		return true
	}
	if w.Kind == kv.Prewrite { // it may hold locks that the claimant is waiting to read
		call.Reply(api.Response{Code: api.Blocked, Body: key})
		return true
	}
	delay := api.Delay{Reason: fmt.Sprintf("a transaction is working on key %s", kv.Quote(key)), Priority: cmp.Or(w.Priority, c.rank+1)}
	call.Waiting(delay.Reason)
	c.next = append(c.next, func(bool) { call.Reply(delay.Response()) })
	return true
}

func (l *leader) claim(call *rpc.Call, q api.ClaimRequest) (bool, error) {
	r := wire.NewReader(q.Spans)
	spans := kv.ReadSpans(r)
	if r.Err() != nil {
		return false, malformed(r.Err())
	}
	return await(l.env, func(resolve func(bool, error)) {
		if l.over {
			resolve(false, errNotLeader)
			return
		}
		l.claims.set(q.Priority, spans, q.Wait)
		var try func(wait bool)
		try = func(wait bool) {
			c := l.claims.ahead(q.Priority, func(other kv.Spans) bool { return slices.ContainsFunc(spans, other.Overlaps) })
			if c != nil && wait {
				call.Waiting(fmt.Sprintf("an earlier transaction is working on keys in %v", spans.Hull()))
				c.next = append(c.next, try)
			} else {
				resolve(c == nil, nil)
			}
		}
		try(q.Wait)
	})
}

// set makes, renews or ends a claim. Anew is set if its transaction has yet to start its run.
func (cs *claims) set(rank kv.Priority, spans kv.Spans, anew bool) {
	switch i, found := cs.find(rank); {
	case found && len(spans) == 0:
		c := (*cs)[i]
		*cs = slices.Delete(*cs, i, i+1)
		c.wake(true)
	case found:
		c := (*cs)[i]
		c.spans, c.age = spans, 0
		if anew {
			c.blockedFor, c.revoked = 0, false
		}
	case len(spans) > 0:
		*cs = slices.Insert(*cs, i, &claim{rank: rank, spans: spans})
	}
}

// revokeOverdue returns the claims that it revokes.
func (cs claims) revokeOverdue(timeout time.Duration) (revoked claims) {
	for _, c := range cs {
		if c.blockedFor == 0 || c.revoked {
			continue
		}
		c.blockedFor++
		if time.Duration(c.blockedFor)*janitorRound > timeout {
			c.revoked = true
			revoked = append(revoked, c)
		}
	}
	return revoked
}

// tend answers whoever waits, so that no router takes a wait for a failure.
func (cs *claims) tend() {
	all := slices.Clone(*cs)
	*cs = slices.DeleteFunc(*cs, func(c *claim) bool {
		c.age++
		return c.age > claimRounds
	})
	for _, c := range all {
		c.wake(false)
	}
}

func (cs *claims) end() {
	all := *cs
	*cs = nil
	for _, c := range all {
		c.wake(false)
	}
}
