// Package rpc carries shardd's traffic. Each connection is one gRPC stream with
// a msgpack codec, and each frame on it holds the requests of many callers, or
// the messages of many Raft groups. It knows nothing of storage or routing.
//
// Programs use package router instead. What is here may change in any release.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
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

// Protocol is the version of the messages in this package.
const Protocol = 1

// Purpose says what a stream will carry.
type Purpose uint8

// The purposes of streams.
const (
	ForCalls    Purpose = iota + 1 // RequestFrames out, ResponseFrames back
	ForRaft                        // Chunks out
	ForSnapshot                    // one snapshot
)

// SessionID is drawn at random by a Client, and lasts across its streams.
type SessionID uint64

// Hello opens every stream. A zero Cluster or To accepts any, for calls only.
type Hello struct {
	Protocol int
	Purpose  Purpose
	Cluster  kv.ClusterID
	To       kv.NodeID
	From     kv.Address // of a node
	Session  SessionID  // of a client
}

// Verdict answers a Hello, and each stage of a snapshot.
type Verdict struct {
	// Refusal is empty when all is well.
	Refusal string
	// Barred is set if the refusal is an ErrBarred.
	Barred bool
}

// ErrRefused wraps the text of a refusal, and of any other final answer that has
// no error of its own.
var ErrRefused = errors.New("refused")

// handshakeTimeout bounds connecting and greeting.
const handshakeTimeout = 3 * time.Second

// Open dials addr and is accepted. Nothing is sent on a stream before that, so a
// node knows of every stream that may still hold a request.
func Open(ctx context.Context, rt sched.Runtime, network Network, addr string, hello Hello) (Stream, error) {
	ctx, cancel := rt.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	s, err := network.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	hello.Protocol = Protocol
	dog := Watch(ctx, rt, s, sched.Forever)
	err = s.Send(&Record[Hello]{hello})
	if err == nil {
		err = AwaitVerdict(s)
	}
	if barked := dog.Stop(); barked {
		err = errors.New("no answer to a greeting")
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", addr, err)
	}
	return s, nil
}

// Accept reads a stream's Hello, and answers with what admit makes of it.
func Accept(ctx context.Context, rt sched.Runtime, s Stream, admit func(Hello) error) error {
	defer Watch(ctx, rt, s, handshakeTimeout).Stop()
	var hello Record[Hello]
	if err := s.Recv(&hello); err != nil {
		return err
	}
	if hello.Value.Protocol != Protocol {
		return SendVerdict(s, fmt.Errorf("this node speaks protocol %d, not %d; run the same shardd release on both ends",
			Protocol, hello.Value.Protocol))
	}
	if fromClient(s) && hello.Value.nodeOnly() {
		return SendVerdict(s, errNotNode)
	}
	return SendVerdict(s, admit(hello.Value))
}

// SendVerdict tells the other end about a refusal, or that there is none.
// It returns the refusal, or else any failure to send.
func SendVerdict(s Stream, refusal error) error {
	if refusal != nil {
		_ = s.Send(&Record[Verdict]{Verdict{refusal.Error(), errors.Is(refusal, ErrBarred)}})
		return refusal
	}
	return s.Send(&Record[Verdict]{})
}

// AwaitVerdict receives what SendVerdict sent.
func AwaitVerdict(s Stream) error {
	var verdict Record[Verdict]
	if err := s.Recv(&verdict); err != nil {
		return err
	}
	if verdict.Value.Barred {
		return fmt.Errorf("this node %w", ErrBarred)
	}
	if text := verdict.Value.Refusal; text != "" {
		return fmt.Errorf("%w: %s", ErrRefused, text)
	}
	return nil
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

// Pet restarts the watchdog's patience.
func (w *Watchdog) Pet() { w.progress.Notify() }

// Stop ends the watch, and reports whether the stream was closed by it.
func (w *Watchdog) Stop() (barked bool) {
	barked = w.over.Swap(true)
	w.progress.Notify()
	return barked
}
