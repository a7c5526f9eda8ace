package expiry

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/replica"
)

const (
	// A reading that is used is taken again after refreshAfter, and counts until usableFor.
	refreshAfter = time.Second
	usableFor    = 10 * time.Second
	// closeEnough is how far apart clocks may be, and still spare a wait for the others.
	closeEnough = 100 * time.Millisecond
	// retryAfter is how soon a node that did not answer is asked again.
	retryAfter = 200 * time.Millisecond
)

var errNoMajority = errors.New("no majority of the range's nodes has told it the time")

// Clock tells the median time of a range's voters, so that a minority of wrong clocks moves
// no deadline. It asks other nodes only while someone asks it. It implements replica.Clock,
// and is safe for concurrent use.
type Clock struct {
	self  kv.NodeID
	tasks *sched.Group
	read  func(context.Context, kv.NodeID) (unixNanos int64, err error)

	mu    sync.Mutex
	peers map[kv.NodeID]*peerClock
}

// peerClock is the latest attempt to read another node's clock.
type peerClock struct {
	// The node read its clock between sent and received. Those are by this node's monotonic
	// clock, so setting this node's time changes nothing here.
	sent, received time.Time
	// reading is zero if the node did not answer.
	reading time.Time

	asking bool
	// waiting is called when the attempt under way ends.
	waiting []func()
}

// NewClock returns the clock of a node, which reaches the others through c.
func NewClock(self kv.NodeID, tasks *sched.Group, c *client.Client) *Clock {
	return &Clock{self: self, tasks: tasks, peers: map[kv.NodeID]*peerClock{}, read: func(ctx context.Context, node kv.NodeID) (int64, error) {
		return client.InvokeNode(ctx, c, node, api.ReadClock, api.None{})
	}}
}

// Read answers api.ReadClock.
func (c *Clock) Read(context.Context, api.None) (int64, error) { return c.tasks.Now().UnixNano(), nil }

// Now implements replica.Clock.
func (c *Clock) Now(members kv.Members, retry func()) (kv.Now, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var (
		local   = c.tasks.Now()
		voters  int
		pending []*peerClock
		// These hold the bounds of each known clock, in Unix nanoseconds.
		lower, upper = make([]int64, 0, 8), make([]int64, 0, 8)
	)
	for _, m := range members {
		if m.Role != kv.Voter && m.Role != kv.Incoming {
			continue
		}
		voters++
		if m.Node == c.self {
			lower, upper = append(lower, local.UnixNano()), append(upper, local.UnixNano())
			continue
		}
		p := c.refreshed(m.Node, local)
		switch age := local.Sub(p.received); {
		case age < 0 || age > usableFor:
			pending = append(pending, p)
		case !p.reading.IsZero():
			lower = append(lower, p.reading.Add(age).UnixNano())
			upper = append(upper, p.reading.Add(local.Sub(p.sent)).UnixNano())
		}
	}
	majority := voters/2 + 1
	slices.Sort(lower)
	slices.Sort(upper)
	// Once a majority agrees, no other answer can move the median by much.
	agreed := len(lower) >= majority && time.Duration(upper[majority-1]-lower[len(lower)-majority]) < closeEnough
	if pending != nil && !agreed {
		once := sync.OnceFunc(retry)
		for _, p := range pending {
			p.waiting = append(p.waiting, once)
		}
		return kv.Now{}, replica.ErrClocksPending
	}
	if len(lower) < majority {
		return kv.Now{}, errNoMajority
	}
	// A time of zero would mean that a key never expires.
	milliseconds := func(nanos int64) kv.WallTime { return kv.WallTime(max(nanos/1e6, 1)) }
	return kv.Now{Earliest: milliseconds(lower[len(lower)-majority]), Latest: milliseconds(upper[majority-1]) + 1}, nil
}

// refreshed returns what is known of a node's clock, and starts another attempt if that is old.
func (c *Clock) refreshed(node kv.NodeID, local time.Time) *peerClock {
	p := c.peers[node]
	if p == nil {
		p = &peerClock{}
		c.peers[node] = p
	}
	age := local.Sub(p.received)
	if !p.asking && (age < 0 || age > refreshAfter || (p.reading.IsZero() && age > retryAfter)) {
		p.asking = true
		c.tasks.Go(func() { c.ask(node, p) })
	}
	return p
}

func (c *Clock) ask(node kv.NodeID, p *peerClock) {
	attempt := peerClock{sent: c.tasks.Now()}
	nanos, err := c.read(c.tasks.Context(), node)
	attempt.received = c.tasks.Now()
	// A longer round trip means that this process was stopped, and bounds the reading too loosely.
	if trip := attempt.received.Sub(attempt.sent); err == nil && trip >= 0 && trip <= client.BriefTimeout {
		attempt.reading = time.Unix(0, nanos)
	}
	c.mu.Lock()
	waiting := p.waiting
	*p = attempt
	c.mu.Unlock()
	for _, retry := range waiting {
		retry()
	}
}

// await is Now for a task.
func (c *Clock) await(ctx context.Context, members kv.Members) (kv.Now, error) {
	for answered := c.tasks.NewSignal(); ; {
		now, err := c.Now(members, answered.Notify)
		if !errors.Is(err, replica.ErrClocksPending) || !answered.Wait(ctx, sched.Forever) {
			return now, err
		}
	}
}
