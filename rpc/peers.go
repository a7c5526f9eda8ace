package rpc

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const peerRedialPause = 100 * time.Millisecond

// Peers sends Raft frames to other nodes, with one stream and one task for each.
// One task at a time may use it.
type Peers struct {
	tasks *sched.Group
	open  func(context.Context, kv.NodeID) (Stream, error)
	syncs func() uint64
	byID  map[kv.NodeID]*peerQueue
	limit int64
	total atomic.Int64
}

// peerQueue is the frames that wait for one node, and their size.
type peerQueue struct {
	frames *sched.Queue[[]byte]
	unsent atomic.Int64
}

// NewPeers returns a transport that lives as long as tasks, and connects with open.
// It keeps about limit bytes waiting, and drops frames beyond that: Raft makes up for them.
// Each frame carries what syncs returns as it is sent.
func NewPeers(tasks *sched.Group, limit int, syncs func() uint64, open func(context.Context, kv.NodeID) (Stream, error)) *Peers {
	return &Peers{tasks: tasks, open: open, syncs: syncs, byID: map[kv.NodeID]*peerQueue{}, limit: int64(limit)}
}

// Send takes ownership of a frame, and never blocks. Each peer may always queue about one frame,
// so peers that are stuck cannot starve the others.
func (ps *Peers) Send(to kv.NodeID, frame []byte) {
	p := ps.byID[to]
	if p == nil {
		p = &peerQueue{frames: sched.NewQueue[[]byte](ps.tasks)}
		ps.byID[to] = p
		ps.tasks.Go(func() { ps.run(to, p) })
	}
	if own := p.unsent.Load(); own < api.FrameBytes || (own < ps.limit/3 && ps.total.Load() < ps.limit) {
		ps.count(p, frame, 1)
		p.frames.Push(frame, 0)
	}
}

// count adds a frame's size to the unsent totals, or subtracts it if sign is -1.
func (ps *Peers) count(p *peerQueue, frame []byte, sign int) {
	size := int64(sign * (len(frame) + 64))
	p.unsent.Add(size)
	ps.total.Add(size)
}

// run is one node's sender task. Frames that it cannot send are dropped.
func (ps *Peers) run(to kv.NodeID, p *peerQueue) {
	ctx := ps.tasks.Context()
	for ctx.Err() == nil {
		frames := p.frames.Take(ctx, sched.Forever)
		if s, err := ps.open(ctx, to); err == nil {
			frames = ps.sendFrames(ctx, s, p, frames)
		} else {
			sched.Sleep(ctx, ps.tasks, peerRedialPause)
		}
		for _, frame := range frames {
			ps.count(p, frame, -1)
		}
	}
}

// sendFrames sends until the stream breaks. It returns the frames that it had taken by then.
func (ps *Peers) sendFrames(ctx context.Context, s Stream, p *peerQueue, frames [][]byte) [][]byte {
	defer s.Close()
	defer Watch(ctx, ps.tasks, s, sched.Forever).Stop()
	for ; len(frames) > 0; frames = p.frames.Take(ctx, sched.Forever) {
		for i, frame := range frames {
			if s.Send(&Chunk{Payload: frame, Syncs: ps.syncs()}) != nil {
				return frames[i:]
			}
			ps.count(p, frame, -1)
			frames[i] = nil
		}
	}
	return nil
}
