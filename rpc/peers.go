package rpc

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
)

const (
	// peerQueueBytes bounds the frames waiting for one peer. Raft makes up for
	// those dropped beyond it.
	peerQueueBytes  = 32 << 20
	peerRedialPause = 100 * time.Millisecond
)

// Peers sends Raft frames to other nodes, with one stream and one task for each.
// One task at a time may use it.
type Peers struct {
	tasks  *sched.Group
	open   func(context.Context, kv.NodeID) (Stream, error)
	queues map[kv.NodeID]*sched.Queue[[]byte]
}

// NewPeers returns a transport that lives as long as tasks, and connects with open.
func NewPeers(tasks *sched.Group, open func(context.Context, kv.NodeID) (Stream, error)) *Peers {
	return &Peers{tasks: tasks, open: open, queues: map[kv.NodeID]*sched.Queue[[]byte]{}}
}

// Send takes over a frame, and never blocks.
func (p *Peers) Send(to kv.NodeID, frame []byte) {
	q := p.queues[to]
	if q == nil {
		q = sched.NewQueue[[]byte](p.tasks)
		p.queues[to] = q
		p.tasks.Go(func() { p.run(to, q) })
	}
	if q.Bytes() < peerQueueBytes {
		q.Push(frame, len(frame)+64)
	}
}

func (p *Peers) run(to kv.NodeID, q *sched.Queue[[]byte]) {
	ctx := p.tasks.Context()
	for ctx.Err() == nil {
		frames := q.Take(ctx, sched.Forever)
		if s, err := p.open(ctx, to); err == nil {
			p.pump(ctx, s, q, frames)
		} else {
			sched.Sleep(ctx, p.tasks, peerRedialPause)
		}
	}
}

func (p *Peers) pump(ctx context.Context, s Stream, q *sched.Queue[[]byte], frames [][]byte) {
	defer s.Close()
	defer Watch(ctx, p.tasks, s, sched.Forever).Stop()
	for ; len(frames) > 0; frames = q.Take(ctx, sched.Forever) {
		for _, frame := range frames {
			if s.Send(&Chunk{frame}) != nil {
				return
			}
		}
	}
}
