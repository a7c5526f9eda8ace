// Package sim runs a whole cluster and its clients in one thread, under one seed.
//
// The nodes and routers are the production code. Beneath them the simulator
// supplies the runtime, the engine and the network, so that it decides every
// interleaving, delay and fault, and a seed replays exactly. It then checks what
// the clients saw against a model.
package sim

import (
	"container/heap"
	"encoding/binary"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"time"
)

// world is virtual time and the one queue of events.
type world struct {
	*rand.Rand
	now     time.Duration
	events  eventHeap
	seq     uint64
	running *task
	failure error

	trace hash.Hash64 // of all that crosses a disk or a network
	log   io.Writer   // nil unless someone is reading
	// reached counts the rare things that happened.
	reached map[string]int
}

func newWorld(seed uint64, log io.Writer) *world {
	return &world{Rand: rand.New(rand.NewPCG(seed, 0)), trace: fnv.New64a(), log: log, reached: map[string]int{}}
}

type event struct {
	at  time.Duration
	seq uint64
	do  func()
}

type eventHeap []*event

func (h eventHeap) Len() int { return len(h) }
func (h eventHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || (h[i].at == h[j].at && h[i].seq < h[j].seq)
}
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(e any)   { *h = append(*h, e.(*event)) }
func (h *eventHeap) Pop() any {
	e := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return e
}

func (w *world) after(d time.Duration, do func()) {
	w.seq++
	heap.Push(&w.events, &event{w.now + max(d, 0), w.seq, do})
}

// maxEvents ends a run in which something spins without time passing.
const maxEvents = 30_000_000

func (w *world) runUntil(done func() bool) {
	for w.failure == nil && !done() {
		if len(w.events) == 0 || w.seq > maxEvents {
			w.failf("the world is stuck after %d events", w.seq)
			return
		}
		e := heap.Pop(&w.events).(*event)
		w.now = e.at
		e.do()
	}
}

func (w *world) failf(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf("at %v: "+format, append([]any{w.now}, args...)...)
	}
}

func (w *world) logf(format string, args ...any) {
	if w.log != nil {
		fmt.Fprintf(w.log, "%12.6f "+format+"\n", append([]any{w.now.Seconds()}, args...)...)
	}
}

// note counts and logs something rare.
func (w *world) note(what string, details ...any) {
	w.reached[what]++
	w.logf("%s %v", what, details)
}

func (w *world) record(parts ...[]byte) {
	w.trace.Write(binary.BigEndian.AppendUint64(nil, uint64(w.now)))
	for _, part := range parts {
		w.trace.Write(part)
	}
}

func (w *world) chance(p float64) bool { return w.Float64() < p }

func (w *world) between(lo, hi time.Duration) time.Duration {
	return lo + time.Duration(w.Int64N(int64(hi-lo)+1))
}

// usually returns up to typical, but once in a while up to a hundred times that.
func (w *world) usually(typical time.Duration) time.Duration {
	if w.IntN(200) == 0 {
		typical *= 100
	}
	return w.between(typical/10, typical)
}

func pick[T any](w *world, from ...T) T { return from[w.IntN(len(from))] }
