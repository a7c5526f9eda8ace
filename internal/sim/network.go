package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// network is worse than TCP. Frames of calls and of Raft are lost, delayed,
// reordered and repeated one by one. Greetings and snapshots stay in order, but
// their streams can stall for good. Any link can be cut in one direction.
type network struct {
	w         *world
	listeners map[string]*listener
	cuts      map[[2]string]bool          // by sender and receiver
	delays    map[[2]string]time.Duration // beyond latency
	streams   []*stream
	latency   time.Duration
	// unreliability is the chance of each mishap for each frame.
	unreliability float64
	// onSend is shown each message, and returns the one to carry.
	onSend func(from, to *process, purpose rpc.Purpose, m rpc.Message) rpc.Message
	// intercept, if set, may take a message out of the network, and deliver it later.
	intercept func(from, to *process, m rpc.Message, deliver func()) bool
}

type listener struct {
	p     *process
	serve func(rpc.Stream)
}

// keepalive is how long the far end of a broken stream takes to notice unaided.
const keepalive = 20 * time.Second

// port is the network as one process sees it.
type port struct {
	*network
	p *process
}

func (n *network) blocked(from, to *process) bool { return n.cuts[[2]string{from.name, to.name}] }

func (n port) Dial(ctx context.Context, addr string) (rpc.Stream, error) {
	for {
		n.p.park(ctx, n.w.usually(2*n.latency))
		l := n.listeners[addr]
		switch {
		case ctx.Err() != nil:
			return nil, errors.New("dial: timeout")
		case l == nil || l.p.dead:
			return nil, errors.New("dial: connection refused")
		case n.blocked(n.p, l.p) || n.blocked(l.p, n.p):
			n.p.park(ctx, time.Second)
			continue
		}
		near, far := n.newStream(n.p), n.newStream(l.p)
		near.peer, far.peer = far, near
		l.p.Go(func() { l.serve(far) })
		return near, nil
	}
}

func (n *network) newStream(p *process) *stream {
	s := &stream{network: n, p: p, ready: p.NewSignal()}
	n.streams = append(slices.DeleteFunc(n.streams, func(s *stream) bool { return s.closed || s.p.dead }), s)
	return s
}

// stream is one end of a connection.
type stream struct {
	*network
	p       *process
	peer    *stream
	purpose rpc.Purpose
	inbox   [][]byte
	ready   sched.Signal
	closed  bool
	stalled bool
	// lastArrival is when the last thing sent in order will arrive.
	lastArrival time.Duration
}

func (s *stream) Send(m rpc.Message) error {
	if s.closed {
		return rpc.ErrStreamClosed
	}
	frame := false
	switch m := m.(type) {
	case *rpc.Record[rpc.Hello]:
		s.purpose = m.Value.Purpose
	case *rpc.RequestFrame, *rpc.ResponseFrame:
		frame = true
	case *rpc.Chunk:
		frame = s.purpose == rpc.ForRaft
	}
	m = s.onSend(s.p, s.peer.p, s.purpose, m)
	data := slices.Concat(rpc.Marshal(m)...)
	s.w.record(data)
	arrive := func() { s.deliver(data) }
	if s.intercept != nil && s.intercept(s.p, s.peer.p, m, arrive) {
		return nil
	}

	mishap := func() bool { return frame && s.w.chance(s.unreliability) }
	if s.stalled || s.blocked(s.p, s.peer.p) {
		s.stalled = s.stalled || !frame
		return nil
	}
	if mishap() {
		s.w.reached["frame repeated"]++
		s.w.after(s.w.between(0, 3*time.Second), arrive)
	}
	switch {
	case mishap():
		s.w.reached["frame lost"]++
	case mishap():
		s.w.reached["frame late"]++
		s.w.after(s.w.between(0, pick(s.w, 20*time.Millisecond, 4*time.Second)), arrive)
	default:
		s.inOrder(arrive)
	}
	return nil
}

func (s *stream) inOrder(arrive func()) {
	s.lastArrival = max(s.lastArrival, s.w.now+s.w.usually(s.latency)+s.delays[[2]string{s.p.name, s.peer.p.name}])
	s.w.after(s.lastArrival-s.w.now, arrive)
}

func (s *stream) deliver(data []byte) {
	if to := s.peer; !to.closed && !to.p.dead {
		to.inbox = append(to.inbox, slices.Clone(data))
		to.ready.Notify()
	} else if !s.blocked(to.p, s.p) && (!to.p.dead || s.listeners[to.p.name] != nil) {
		to.inOrder(s.shut) // a reset
	}
}

func (s *stream) Recv(m rpc.Message) error {
	for len(s.inbox) == 0 {
		if s.closed {
			return rpc.ErrStreamClosed
		}
		s.ready.Wait(context.Background(), sched.Forever)
	}
	data := s.inbox[0]
	s.inbox = slices.Delete(s.inbox, 0, 1)
	return rpc.Unmarshal(data, m)
}

func (s *stream) shut() {
	s.closed = true
	s.ready.Notify()
}

func (s *stream) Close() {
	if !s.p.dead { // a dying process's deferred calls do nothing
		s.hangUp(true)
	}
}

// hangUp closes this end. The other end learns soon if it is told and can hear.
func (s *stream) hangUp(tell bool) {
	if s.closed {
		return
	}
	s.shut()
	s.inbox = nil
	if tell && !s.blocked(s.p, s.peer.p) && !s.w.chance(s.unreliability) {
		s.inOrder(s.peer.shut)
	} else {
		s.w.after(keepalive, s.peer.shut)
	}
}

// hangUpAll breaks every stream of a process.
func (n *network) hangUpAll(p *process, tell bool) {
	for _, s := range n.streams {
		if s.p == p {
			s.hangUp(tell)
		}
	}
}
