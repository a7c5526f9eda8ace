// Package rpc carries shardd's traffic. Each connection is one gRPC stream with
// a msgpack codec, and each frame on it holds the requests of many callers, or
// the messages of many Raft groups. It knows nothing of storage or routing.
//
// A [Client] has one task that sends and one that receives. So does a node's [Conn], which hands
// each frame's calls to a handler that must not block. [Peers] has one task for each node that
// it sends Raft frames to. A task is a goroutine, or the simulator's stand-in for one.
//
// Programs use package router instead. What is here may change in any release.
package rpc

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
)

// Stream is a connection. One task may send while another receives.
type Stream interface {
	// Send may wait for the other end to catch up. Success is not delivery.
	Send(Message) error
	Recv(Message) error
	// Close makes Send and Recv fail. Any task may call it, and more than once.
	Close()
}

// Network opens streams.
type Network interface {
	// Dial connects to addr. The stream outlives ctx.
	Dial(ctx context.Context, addr string) (Stream, error)
}

// Watchdog closes a stream that has gone quiet, or whose context has ended.
type Watchdog struct {
	progress sched.Signal
	ended    atomic.Bool
}

// Watch starts a watchdog, which the caller must stop.
func Watch(ctx context.Context, rt sched.Runtime, s Stream, timeout time.Duration) *Watchdog {
	w := &Watchdog{progress: rt.NewSignal()}
	rt.Go(func() {
		for !w.ended.Load() {
			progressed := w.progress.Wait(ctx, timeout)
			if !progressed {
				break
			}
		}
		stopped := w.ended.Swap(true)
		if !stopped {
			s.Close()
		}
	})
	return w
}

// Reset restarts the watchdog's timeout.
func (w *Watchdog) Reset() { w.progress.Notify() }

// Stop ends the watch, and reports whether the stream was closed by it.
func (w *Watchdog) Stop() (fired bool) {
	fired = w.ended.Swap(true)
	w.progress.Notify()
	return fired
}
