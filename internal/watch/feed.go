package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

const (
	// idleInterval is the longest time between two rounds. They move idle watchers' cursors, and
	// find the ranges that have moved to nodes which are not being polled.
	idleInterval = time.Second
	// retryInterval replaces it after a round that could not close everything.
	retryInterval = 100 * time.Millisecond
	// checkpointInterval is the least time between two rounds with barriers.
	checkpointInterval = time.Second
	// pausePerRange spaces out rounds over many ranges, each of which costs its node a visit.
	pausePerRange = 10 * time.Microsecond
)

// Feed fetches changes for all of a client's watchers together. It has a task only while it has
// subscriptions. It is safe for concurrent use.
type Feed struct {
	client *client.Client
	// wake brings the next round forward.
	wake sched.Signal

	mu            sync.Mutex
	subscriptions []*subscription
	// version rises whenever the subscriptions change.
	version int
	running bool
}

// NewFeed returns a feed, which costs nothing until it is watched.
func NewFeed(c *client.Client) *Feed { return &Feed{client: c, wake: c.Tasks.NewSignal()} }

// add has a subscription filled from the next round on.
func (f *Feed) add(s *subscription) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscriptions = append(f.subscriptions, s)
	f.version++
	if !f.running {
		f.running = true
		f.client.Tasks.Go((&feedTask{Feed: f}).run)
	}
	f.wake.Notify()
}

// remove drops one of the places that a subscription has in the feed. It can have two for a
// moment: its watcher may add it again before the feed's task has removed it for overflowing.
func (f *Feed) remove(s *subscription) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := slices.Index(f.subscriptions, s); i >= 0 {
		f.subscriptions = slices.Delete(f.subscriptions, i, i+1)
		f.version++
	}
}

// wakeAll lets the watchers find that the client has been closed.
func (f *Feed) wakeAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running = false
	for _, s := range f.subscriptions {
		s.ready.Notify()
	}
}

// feedTask is the state of the task that runs a feed's rounds.
type feedTask struct {
	*Feed
	// members is the subscriptions as of membersVersion. Spans and nodes are theirs.
	members        []*subscription
	membersVersion int
	spans          kv.Spans
	nodes          []kv.NodeID
	polls          *polls

	closed         kv.OracleTS
	epoch          kv.Epoch
	epochAskedAt   time.Time
	barrierTriedAt time.Time
}

func (t *feedTask) run() {
	tasks := t.client.Tasks
	ctx := tasks.Context()
	defer func() { t.polls.stop() }()
	for ctx.Err() == nil {
		if !t.updateMembers() {
			return
		}
		r := &round{client: t.client, spans: t.spans, nodes: t.nodes, after: t.closed}
		if err := r.run(ctx, t.barrierSpans()); err != nil {
			sched.Sleep(ctx, tasks, retryInterval)
			continue
		}
		t.closed = r.through
		t.deliver(ctx, r)
		wait := idleInterval
		if !coversAll(r.complete, t.spans) {
			t.nodes = nil // the watchers' own reads will have corrected the routes
			wait = retryInterval
		}
		sched.Sleep(ctx, tasks, time.Duration(len(r.closed))*pausePerRange)
		t.polls.start(r.nodes, t.closed)
		if slices.ContainsFunc(t.members, (*subscription).wantsCheckpoint) {
			wait = min(wait, t.untilCheckpoint())
		}
		t.wake.Wait(ctx, wait)
	}
	t.wakeAll()
}

// updateMembers reports whether the feed has any subscriptions. If not, the task must end.
func (t *feedTask) updateMembers() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.subscriptions) == 0 {
		t.running = false
		return false
	}
	if t.membersVersion != t.version {
		t.members, t.membersVersion = slices.Clone(t.subscriptions), t.version
		t.spans = spansOf(t.members)
		t.nodes = nil
		t.polls.stop()
		t.polls = newPolls(t.client, t.spans, t.wake)
	}
	if t.nodes == nil {
		t.nodes = client.KnownNodes(t.client, t.spans)
	}
	return true
}

// spansOf returns the keys of some subscriptions, or more if those do not fit in a request.
func spansOf(subscriptions []*subscription) kv.Spans {
	each := make([]kv.Span, len(subscriptions))
	for i, s := range subscriptions {
		each[i] = s.span
	}
	spans := kv.Union(each)
	if spans.Size() > client.RequestBytes {
		return kv.Spans{spans.Hull()}
	}
	return spans
}

func (t *feedTask) untilCheckpoint() time.Duration {
	return checkpointInterval - t.client.Tasks.Now().Sub(t.barrierTriedAt)
}

// barrierSpans returns the keys that the next round should make a checkpoint of.
func (t *feedTask) barrierSpans() kv.Spans {
	if t.untilCheckpoint() > 0 {
		return nil
	}
	wanting := slices.DeleteFunc(slices.Clone(t.members), func(s *subscription) bool { return !s.wantsCheckpoint() })
	if len(wanting) == 0 {
		return nil
	}
	t.barrierTriedAt = t.client.Tasks.Now()
	return spansOf(wanting)
}

func (t *feedTask) deliver(ctx context.Context, r *round) {
	// A recovery can lose changes, so every node's answer tells of it. A restore only adds
	// changes, so it is enough to hear of it a little later.
	t.epoch.Fenced = max(t.epoch.Fenced, r.fenced)
	if now := t.client.Tasks.Now(); now.Sub(t.epochAskedAt) >= idleInterval {
		t.epochAskedAt = now
		if epoch, err := client.InvokeBriefly(ctx, t.client, client.SystemRange, api.GetEpoch, api.None{}); err == nil {
			t.epoch.Restores = epoch.Restores
		}
	}
	for _, s := range t.members {
		if !s.deliver(r, t.epoch) {
			t.remove(s)
		}
	}
}

// polls keeps one long poll at each node, for one set of spans. It is safe for concurrent use.
type polls struct {
	client  *client.Client
	spans   []byte
	changed sched.Signal
	ctx     context.Context
	cancel  context.CancelCauseFunc

	mu sync.Mutex
	// after is the last timestamp that has been closed.
	after kv.OracleTS
	open  map[kv.NodeID]bool
}

func newPolls(c *client.Client, spans kv.Spans, changed sched.Signal) *polls {
	p := &polls{client: c, spans: spans.Append(nil), changed: changed, open: map[kv.NodeID]bool{}}
	p.ctx, p.cancel = c.Tasks.WithCancel(c.Tasks.Context())
	return p
}

// start polls those of some nodes that are not being polled already.
func (p *polls) start(nodes []kv.NodeID, after kv.OracleTS) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.after = after
	for _, node := range nodes {
		if !p.open[node] {
			p.open[node] = true
			p.client.Tasks.Go(func() { p.poll(node) })
		}
	}
}

// poll ends at the first change. It also ends at a failure, which the next round finds out about.
func (p *polls) poll(node kv.NodeID) {
	var (
		changed bool
		err     error
	)
	for !changed && err == nil {
		p.mu.Lock()
		q := api.AwaitRequest{Spans: p.spans, After: p.after}
		p.mu.Unlock()
		changed, err = client.InvokeNode(p.ctx, p.client, node, api.AwaitChanges, q)
	}
	p.mu.Lock()
	delete(p.open, node)
	p.mu.Unlock()
	if changed {
		p.changed.Notify()
	}
}

// stop ends all polls. It does nothing on a nil receiver.
func (p *polls) stop() {
	if p != nil {
		p.cancel(nil)
	}
}
