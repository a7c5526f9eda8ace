package replica

import (
	"errors"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// ExpiryGrace is how long a new leader expires nothing, so that the renewals which the
// election has held up can arrive.
const ExpiryGrace = 3 * time.Second

// Expirer logs the expiry of the keys in the ranges that a node leads. The loop calls it, so
// none of its methods may block.
type Expirer interface {
	// Lead says that a term has begun, in which nothing may expire before a time. Follow says that it has ended.
	Lead(h *Handle, notBefore time.Time)
	Follow(h *Handle)
	// Applied takes in what an entry has done to deadlines. It must not keep the effect's bytes.
	Applied(h *Handle, e *apply.Effect)
}

// Clock tells the time by the clocks of a range's members.
type Clock interface {
	// Now does not block. If it fails with ErrClocksPending, it calls retry, on any goroutine,
	// once asking again may help.
	Now(members kv.Members, retry func()) (kv.Now, error)
}

// ErrClocksPending means that some members have been asked for the time, and have yet to answer.
var ErrClocksPending = errors.New("it is asking the range's other nodes for the time")

var errExpiryGrace = errors.New("a new leader expires nothing until renewals have had time to arrive")

// expiryGate is a leader's part in expiry: it puts the time into the writes that need it.
type expiryGate struct {
	*term
	exec    executor
	clock   Clock
	expirer Expirer
	// notBefore is when the grace period ends.
	notBefore time.Time
}

// needsTime reports whether a write must pass the gate.
func needsTime(w *kv.Write, step *kv.TxnStep) bool {
	return w.Expiry.IsTTL() || w.Kind == kv.Expire || slices.ContainsFunc(step.Mutations, func(m kv.Mutation) bool { return m.Expiry.IsTTL() })
}

// now returns the range's time. If ok is false and there is no error, it has taken over
// answering the request, which the client will send again.
func (g *expiryGate) now(q request) (now kv.Now, ok bool, err error) {
	now, err = g.clock.Now(g.state.Desc.Members, func() { q.Reply(api.Delay{Reason: ErrClocksPending.Error()}.Response()) })
	if errors.Is(err, ErrClocksPending) {
		return now, false, nil
	}
	return now, err == nil, err
}

// stamp replaces the request's body with one that has deadlines in place of times to live, or
// for an Expire the time. Each takes the bound that makes a key expire later. It reports
// what now does.
func (g *expiryGate) stamp(q request, w kv.Write, step *kv.TxnStep) (ok bool, err error) {
	if left := g.notBefore.Sub(g.exec.tasks.Now()); w.Kind == kv.Expire && left > 0 && left <= ExpiryGrace {
		return false, errExpiryGrace
	}
	now, ok, err := g.now(q)
	if !ok {
		return false, err
	}
	w.Expiry = w.Expiry.From(now.Latest)
	if w.Kind == kv.Expire {
		w.Expiry = kv.ExpireAt(now.Earliest)
	}
	if w.Kind.IsTxnStep() {
		for i := range step.Mutations {
			step.Mutations[i].Expiry = step.Mutations[i].Expiry.From(now.Latest)
		}
		w.Value = step.Encode()
	}
	body := w.Encode()
	if len(body) != len(q.Body) { // admission control has counted the request by its size
		return false, api.Malformed(wire.ErrMalformed)
	}
	q.Body = body
	return true, nil
}

func serveRangeTime(c methodCall, _ api.None, done func(kv.Now, error)) {
	if now, ok, err := c.leader.expiry.now(c.request); ok || err != nil {
		done(now, err)
	}
}
