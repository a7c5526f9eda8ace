package replica

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// A transaction that keeps conflicting claims its keys before it reads them again, and
// writes of a later priority wait until it is done. The earliest never waits, so none
// starves and none deadlocks. Claims are no part of correctness: they live in the leader's
// memory, and expire unless renewed.
//
// Clients renew in the background, whatever becomes of the transaction. So a claim that has
// kept others waiting for the claim-timeout setting is revoked, until its transaction asks
// again at the start of another run.

// claimScans is how many scans a claim outlives its last renewal.
const claimScans = 5

// claims is those on one range.
type claims struct {
	// held is in order of priority, the earliest first.
	held []*claim
}

type claim struct {
	priority kv.Priority
	spans    kv.Spans
	// unrenewedScans counts the scans since the claim was made or renewed.
	unrenewedScans int
	// blockingScans counts, from one, the scans since the claim first made another wait.
	blockingScans int
	revoked       bool
	// waiters are called when the claim is released, and otherwise at the next scan.
	waiters []func(released bool)

	// These are only for operators. scans counts those since the claim was made.
	client         kv.ClientID
	scans          int
	waitingClients []kv.ClientID
}

func (c *claim) addWaiter(call waiter, wake func(released bool)) {
	c.waiters = append(c.waiters, wake)
	c.waitingClients = append(c.waitingClients, call.Client())
}

func (c *claim) wake(released bool) {
	waiters := c.waiters
	c.waiters, c.waitingClients = nil, nil
	for _, waiter := range waiters {
		waiter(released)
	}
}

func (cs *claims) search(priority kv.Priority) (i int, found bool) {
	return slices.BinarySearchFunc(cs.held, priority, func(c *claim, p kv.Priority) int { return cmp.Compare(c.priority, p) })
}

// blocker returns the last claim ahead of a priority whose spans conflict, and notes that
// it is blocking. Priority zero is behind every claim.
func (cs *claims) blocker(priority kv.Priority, conflicts func(kv.Spans) bool) *claim {
	ahead := cs.held
	if priority != 0 {
		i, _ := cs.search(priority)
		ahead = ahead[:i]
	}
	for _, c := range slices.Backward(ahead) {
		if !c.revoked && conflicts(c.spans) {
			c.blockingScans = max(c.blockingScans, 1)
			return c
		}
	}
	return nil
}

// block reports whether a write must wait for a claim, and if so takes over answering it.
func (cs *claims) block(call waiter, w *kv.Write, step *kv.TxnStep) bool {
	if len(cs.held) == 0 || !w.Kind.WaitsForClaims() {
		return false
	}
	key, wasRead := w.Key, false
	c := cs.blocker(w.Priority, func(claimed kv.Spans) bool {
		if w.Kind == kv.DeleteRange {
			return claimed.Overlaps(kv.Span{Start: w.Key, End: w.Value})
		}
		for _, m := range step.Mutations {
			if claimed.Contains(m.Key) {
				key, wasRead = m.Key, m.Read
				return true
			}
		}
		return claimed.Contains(w.Key)
	})
	switch {
	case c == nil:
		return false
	case wasRead && !w.Retry: // after the wait, which may outlast the call, it would almost surely conflict
		call.Reply(api.Response{Code: api.Conflict, Body: key})
	case w.Kind.MayCommit() && w.Retry: // only the log can say whether it has been made
		return false
	case w.Kind.FollowsLocks():
		call.Reply(api.Response{Code: api.Blocked, Body: key})
	default:
		delay := api.Delay{Reason: fmt.Sprintf("a transaction is working on key %s", kv.Quote(key)), Priority: cmp.Or(w.Priority, c.priority+1), Contended: true}
		call.Waiting(delay.Reason)
		c.addWaiter(call, func(bool) { call.Reply(delay.Response()) })
	}
	return true
}

// request makes, renews or, with no spans, releases a claim. It tells done whether no
// earlier claim is in its way. With wait, which a transaction sets before it starts a run,
// it first waits for such claims to be released, until the next scan at the latest.
func (cs *claims) request(call waiter, priority kv.Priority, spans kv.Spans, wait bool, done func(granted bool)) {
	cs.set(call.Client(), priority, spans, wait)
	var try func(mayWait bool)
	try = func(mayWait bool) {
		c := cs.blocker(priority, func(claimed kv.Spans) bool { return slices.ContainsFunc(spans, claimed.Overlaps) })
		if c == nil || !mayWait {
			done(c == nil)
			return
		}
		call.Waiting(fmt.Sprintf("an earlier transaction is working on keys in %v", spans.Hull()))
		c.addWaiter(call, try)
	}
	try(wait)
}

func (cs *claims) set(client kv.ClientID, priority kv.Priority, spans kv.Spans, newRun bool) {
	switch i, found := cs.search(priority); {
	case found && len(spans) == 0:
		c := cs.held[i]
		cs.held = slices.Delete(cs.held, i, i+1)
		c.wake(true)
	case found:
		c := cs.held[i]
		c.spans = spans
		c.unrenewedScans = 0
		if newRun {
			c.blockingScans = 0
			c.revoked = false
		}
	case len(spans) > 0:
		cs.held = slices.Insert(cs.held, i, &claim{client: client, priority: priority, spans: spans})
	}
}

// scan drops the claims that have expired, and revokes and returns those that have blocked
// others for longer than timeout. It answers whoever waits, so that no client takes a long
// wait for a failure.
func (cs *claims) scan(timeout time.Duration) (revoked []*claim) {
	all := cs.held
	cs.held = nil
	for _, c := range all {
		if c.blockingScans > 0 && !c.revoked {
			c.blockingScans++
			c.revoked = time.Duration(c.blockingScans)*ScanInterval > timeout
			if c.revoked {
				revoked = append(revoked, c)
			}
		}
		c.scans++
		c.unrenewedScans++
		if c.unrenewedScans <= claimScans {
			cs.held = append(cs.held, c)
		}
	}
	for _, c := range all {
		c.wake(false)
	}
	return revoked
}

// releaseAll answers whoever waits at the end of the term.
func (cs *claims) releaseAll() {
	all := cs.held
	cs.held = nil
	for _, c := range all {
		c.wake(false)
	}
}
