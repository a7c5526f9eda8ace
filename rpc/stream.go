// Package rpc carries shardd's traffic. Each connection is one gRPC stream with
// a msgpack codec, and each frame on it holds the requests of many callers, or
// the messages of many Raft groups. It knows nothing of storage or routing.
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
	over     atomic.Bool
}

// Watch starts a watchdog, which the caller must stop.
func Watch(ctx context.Context, rt sched.Runtime, s Stream, patience time.Duration) *Watchdog {
	w := &Watchdog{progress: rt.NewSignal()}
	rt.Go(func() {
		for w.progress.Wait(ctx, patience) && !w.over.Load() {
		}
		if !w.over.Swap(true) {
			s.Close()
		}
	})
	return w
}

// Reset restarts the watchdog's patience.
func (w *Watchdog) Reset() { w.progress.Notify() }

// Stop ends the watch, and reports whether the stream was closed by it.
func (w *Watchdog) Stop() (barked bool) {
	barked = w.over.Swap(true)
	w.progress.Notify()
	return barked
}
