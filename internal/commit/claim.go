package commit

import (
	"context"
	"math"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

const (
	// OptimisticAttempts is how many times a transaction is tried before it claims its keys.
	OptimisticAttempts = 2
	// starvingWaits is how often a single write waits for others before it keeps them off its keys.
	starvingWaits = 3
	// maxClaimSpans is the most spans claimed in one range. For more, one covers them all.
	maxClaimSpans = 64
	// priorityRandomBits is how many random bits follow the timestamp in a priority.
	priorityRandomBits = 16
)

// Claim keeps later writers off the keys of a transaction that has kept failing. It lasts
// over the transaction's attempts, and costs nothing until keys are added to it.
// Only the transaction's goroutine calls its methods; renewals run in the background.
type Claim struct {
	client *client.Client
	// priority is zero, and keepalive nil, until keys are added. A lower priority goes first.
	priority  kv.Priority
	keepalive *client.Keepalive
	// mutex guards spans, and is held while they are sent, so that no renewal arrives after
	// the release. It is a Budget because its holder waits for the network.
	mutex *sched.Budget
	spans kv.Spans
}

// NewClaim returns a claim on no keys.
func NewClaim(c *client.Client) *Claim { return &Claim{client: c} }

// Active reports whether any keys are claimed.
func (cl *Claim) Active() bool { return cl.keepalive != nil }

// Extend adds spans, and waits until no earlier claim is on any of them. FirstTS is a
// timestamp of the transaction's first attempt, so that the oldest transaction goes first.
func (cl *Claim) Extend(ctx context.Context, firstTS kv.OracleTS, spans kv.Spans) error {
	return cl.send(ctx, cl.add(ctx, firstTS, spans), acquireClaim)
}

// add returns all that is now claimed, and tells no range yet.
func (cl *Claim) add(ctx context.Context, firstTS kv.OracleTS, spans kv.Spans) kv.Spans {
	if !cl.Active() {
		tieBreak := cl.client.Tasks.Uint64()>>(64-priorityRandomBits) | 1
		cl.priority = kv.Priority(uint64(firstTS)<<priorityRandomBits | tieBreak)
		cl.mutex = sched.NewBudget(cl.client.Tasks, 1)
		cl.keepalive = cl.client.Keepalives.Start(cl.renew)
	}
	cl.locked(ctx, func() {
		cl.spans = kv.Union(cl.spans, spans)
		spans = cl.spans
	})
	return spans
}

// renew sends the claim again. It lets the claim lapse while the oracle is away, since the
// transaction could then only wait.
func (cl *Claim) renew(ctx context.Context) {
	_, err := cl.client.Oracle.Recent(ctx)
	if err == nil {
		cl.locked(ctx, func() { _ = cl.send(ctx, cl.spans, renewClaim) })
	}
}

// Write sends a write that needs many keys to be free of locks at one moment, which may
// never come by chance. If the write keeps waiting, it claims the keys.
func (cl *Claim) Write(ctx context.Context, w *kv.Write, keys func() kv.Spans) (api.Response, error) {
	claimed := false
	return cl.client.WriteContended(ctx, w, whileStarving(func() {
		if claimed {
			return
		}
		claimed = true
		// The new claim stays behind any that the write has been waiting for.
		earned := kv.OracleTS(w.Priority >> priorityRandomBits)
		cl.add(ctx, max(w.Since.Oracle, cl.client.Oracle.Latest(), earned+1), keys())
		cl.client.Cleanup.Start(ctx, cl.renew)
		w.Priority = cl.priority
	}))
}

// whileStarving returns a hook for WriteContended that calls f after every starvingWaits waits.
func whileStarving(f func()) (waited func()) {
	waits := 0
	return func() {
		waits++
		if waits%starvingWaits == 0 {
			f()
		}
	}
}

// Release ends the claim, in the background.
func (cl *Claim) Release(ctx context.Context) {
	if !cl.Active() {
		return
	}
	cl.keepalive.Stop()
	cl.keepalive = nil
	cl.client.Cleanup.Start(ctx, func(ctx context.Context) {
		cl.locked(ctx, func() {
			_ = cl.send(ctx, cl.spans, releaseClaim) // or it will lapse
			cl.spans = nil
		})
	})
}

// locked runs f under the mutex, unless ctx ends first.
func (cl *Claim) locked(ctx context.Context, f func()) {
	if err := cl.mutex.Acquire(ctx, 1); err != nil {
		return
	}
	defer cl.mutex.Release(1)
	f()
}

// claimAction is what send asks of each range.
type claimAction int

const (
	acquireClaim claimAction = iota // record the claim, and wait for its turn
	renewClaim                      // record the claim
	releaseClaim                    // forget the claim
)

func (cl *Claim) send(ctx context.Context, spans kv.Spans, action claimAction) error {
	return cl.client.FanOut(ctx, spans.Seek, func(part kv.Span) ([]byte, error) {
		var within kv.Spans
		if action != releaseClaim {
			within, _ = spans.Within(part, math.MaxInt)
			if len(within) > maxClaimSpans {
				within = kv.Spans{within.Hull()}
			}
		}
		q := api.ClaimRequest{Priority: cl.priority, Spans: within.Append(nil), Wait: action == acquireClaim}
		for {
			granted, err := client.Invoke(ctx, cl.client, api.Target{Key: part.Start}, api.Claim, q)
			if err != nil || granted || !q.Wait {
				return part.End, err
			}
		}
	})
}
