package rpc

import (
	"context"
	"errors"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// ErrStreamClosed reports that one end of a stream has closed it.
var ErrStreamClosed = errors.New("the connection was closed")

// Local is a Network within one process: every address leads to Serve.
type Local struct {
	Runtime sched.Runtime
	Serve   func(Stream)
}

// Dial implements Network.
func (l Local) Dial(context.Context, string) (Stream, error) {
	ctx, cancel := l.Runtime.WithCancel(context.Background())
	up, down := newLane(l.Runtime), newLane(l.Runtime)
	l.Runtime.Go(func() {
		server := &pipe{ctx: ctx, cancel: cancel, in: up, out: down}
		defer server.Close()
		l.Serve(server)
	})
	return &pipe{ctx: ctx, cancel: cancel, in: down, out: up}, nil
}

// pipe is one end of an in-process Stream. It encodes its messages, so that the two ends share
// no bytes. One task may send while another receives.
type pipe struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	in, out lane
	arrived [][]byte
}

// lane is one direction of a pipe.
type lane struct {
	messages *sched.Queue[[]byte]
	window   *sched.Budget
}

func newLane(rt sched.Runtime) lane {
	return lane{sched.NewQueue[[]byte](rt), sched.NewBudget(rt, api.FrameBytes)}
}

func (p *pipe) Send(m Message) error {
	data := slices.Concat(Marshal(m)...)
	if p.ctx.Err() != nil || p.out.window.Acquire(p.ctx, len(data)) != nil {
		return ErrStreamClosed
	}
	p.out.messages.Push(data, 0)
	return nil
}

func (p *pipe) Recv(m Message) error {
	if len(p.arrived) == 0 {
		p.arrived = p.in.messages.Take(p.ctx, sched.Forever)
	}
	if len(p.arrived) == 0 { // deliver what was sent before the close
		p.arrived = p.in.messages.Take(context.Background(), 0)
	}
	if len(p.arrived) == 0 {
		return ErrStreamClosed
	}
	data := p.arrived[0]
	p.arrived = p.arrived[1:]
	p.in.window.Release(len(data))
	return Unmarshal(data, m)
}

func (p *pipe) Close() { p.cancel(nil) }
