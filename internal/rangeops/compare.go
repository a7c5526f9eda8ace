package rangeops

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/consistency"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/replicastore"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// A leader compares its range's replicas once in each period, when a user checks them,
// and before the range is copied:
//
//  1. It logs a Checksum, and each replica digests its contents at that index.
//  2. It collects the digests of the voters that are keeping up, and waits for the
//     others only if it needs them for a majority.
//  3. It has those that differ from a majority quarantined, which may include its own.
//
// Nothing of this is stored. If it is cut short, the next comparison finds the same.

const (
	// restFactor is how many times as long as a periodic comparison took, the next waits.
	restFactor = 3
	// digestWait is how long a request for a digest waits before it says how far the replica is.
	digestWait = 500 * time.Millisecond
)

// Comparer compares the replicas of the ranges that this node leads, and digests its own.
type Comparer struct {
	self  kv.NodeID
	tasks *sched.Group
	// worker runs the periodic comparisons, one at a time.
	worker sched.Worker
	client *client.Client
	tracer events.Tracer
}

// Compare implements replica.RangeOps.
func (c *Comparer) Compare(h *replica.Handle) {
	c.tasks.Go(func() { c.compare(h, false) })
}

// QueueComparison implements replica.RangeOps.
func (c *Comparer) QueueComparison(h *replica.Handle, period time.Duration) {
	c.worker.Submit(func() {
		began := c.tasks.Now()
		c.compare(h, true)
		sched.Sleep(c.tasks.Context(), c.tasks, min(restFactor*c.tasks.Now().Sub(began), period))
	})
}

func (c *Comparer) compare(h *replica.Handle, periodic bool) {
	comparison := h.BeginComparison(periodic)
	started, err := logChecksum(h)
	if err != nil {
		comparison.End(true)
		return
	}
	c.finish(h, comparison, started)
}

// CompareForUser returns after step 1, since the user's check collects the digests too.
func (c *Comparer) CompareForUser(_ context.Context, h *replica.Handle, _ api.None) (api.ChecksumStarted, error) {
	started, err := logChecksum(h)
	if err == nil {
		comparison := h.BeginComparison(false)
		c.tasks.Go(func() { c.finish(h, comparison, started) })
	}
	return started, err
}

func logChecksum(h *replica.Handle) (api.ChecksumStarted, error) {
	effect, err := replica.Propose(h, ranges.Checksum{})
	if err != nil {
		return api.ChecksumStarted{}, err
	}
	return api.ChecksumStarted{Desc: effect.State.Desc, Index: effect.State.Applied.Index}, nil
}

// finish is steps 2 and 3, which go on even if the term ends.
func (c *Comparer) finish(h *replica.Handle, comparison replica.Comparison, started api.ChecksumStarted) {
	ctx := c.tasks.Context()
	result := c.collectDigests(ctx, h, started)
	finding := result.Err()
	faulty := finding != nil && !errors.Is(finding, consistency.ErrIncomplete)
	if faulty {
		c.tracer.Emit(slog.LevelError, events.Trace{Step: events.ReplicasDiffer, Range: started.Desc.ID}, slog.Any("finding", finding))
	} else {
		c.tracer.Debug(events.ReplicasCompared, started.Desc.ID, slog.Any("failure", finding))
	}
	wrong := result.Wrong()
	disputed := result.Disputed() || slices.Contains(wrong, c.self)
	if disputed || result.Decided() {
		comparison.SetDisputed(disputed)
	}
	for _, node := range wrong {
		_, _ = client.InvokeNode(ctx, c.client, node, api.Quarantine, started) // or the next comparison will
	}
	comparison.End(faulty)
}

func (c *Comparer) collectDigests(ctx context.Context, h *replica.Handle, started api.ChecksumStarted) consistency.Result {
	health, _ := h.Health() // after the term, no follower is known to lag
	voters := consistency.Voters(started.Desc.Members)
	keepingUp := slices.DeleteFunc(slices.Clone(voters), func(node kv.NodeID) bool { return slices.Contains(health.Lagging, node) })
	result := admin.CompareReplicas(ctx, c.client, started, keepingUp)
	if result.Disputed() && len(keepingUp) < len(voters) {
		result = admin.CompareReplicas(ctx, c.client, started, voters)
	}
	return result
}

// Digest implements replica.RangeOps. A damaged file is an answer like any other: the
// comparison decides what becomes of the replica.
func (c *Comparer) Digest(job replica.DigestJob) {
	c.tasks.Go(func() {
		sum, err := replicastore.Digest(job.View, job.Range, c.tasks.Context().Err)
		err = cmp.Or(job.View.Close(), err)
		if errors.Is(err, store.ErrDamaged) {
			job.Done(api.DigestResponse{Damage: err.Error()})
		} else if !c.tasks.CancelOn(err) {
			job.Done(api.DigestResponse{Digest: sum})
		}
	})
}

// ComparedNode is each node's part in steps 2 and 3.
type ComparedNode struct {
	Tasks  *sched.Group
	Loop   *replica.Loop
	Client *client.Client
}

// Digest returns a replica's digest, or after a while how far it is from having one.
func (n ComparedNode) Digest(ctx context.Context, q api.DigestRequest) (api.DigestResponse, error) {
	ctx, cancel := n.Tasks.WithTimeout(ctx, digestWait)
	defer cancel()
	return n.Loop.AwaitDigest(ctx, q)
}

// Quarantine withdraws a replica that has been found wrong, and has any range compared to
// which its keys have passed since.
func (n ComparedNode) Quarantine(ctx context.Context, compared api.ChecksumStarted) (api.None, error) {
	if compared.Desc == nil {
		return api.None{}, api.Malformed(errors.New("no range is named"))
	}
	successors, err := n.Loop.Quarantine(compared)
	for _, desc := range successors {
		_, _ = client.InvokeBriefly(ctx, n.Client, api.Target{Key: desc.Span.Start}, api.Checksum, api.None{}) // or its turn will come
	}
	return api.None{}, err
}
