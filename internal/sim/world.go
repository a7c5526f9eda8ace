// Package sim runs a whole cluster and its clients in one thread, under one seed.
//
// The nodes and routers are the production code. Beneath them the simulator
// supplies the runtime, the engine and the network, so that it decides every
// interleaving, delay and fault, and a seed replays exactly. It then checks what
// the clients saw against a model.
//
// A run uses one goroutine at a time. The tasks of nodes and clients are coroutines, which
// the world's event loop resumes one by one, so nothing here needs a lock.
package sim

import (
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"sort"
	"time"
)

// world is virtual time and the one queue of events.
type world struct {
	*rand.Rand
	now     time.Duration
	events  []event // the next is last: most are due soon, so few have to move
	seq     uint64
	running *task
	failure error

	trace uint64    // a hash of all that crosses a disk or a network
	log   io.Writer // nil unless someone is reading
	// reached counts the rare things that happened.
	reached map[string]int
	// logged counts the messages of all nodes' logs.
	logged map[string]int
}

func newWorld(seed uint64, log io.Writer) *world {
	return &world{Rand: rand.New(rand.NewPCG(seed, 0)), log: log, reached: map[string]int{}, logged: map[string]int{}}
}

type event struct {
	ticket
	do func()
}

// ticket is an event's place in the queue.
type ticket struct {
	at  time.Duration
	seq uint64
}

func (w *world) find(t ticket) int {
	return sort.Search(len(w.events), func(i int) bool {
		e := &w.events[i]
		return e.at < t.at || (e.at == t.at && e.seq <= t.seq)
	})
}

func (w *world) after(d time.Duration, do func()) ticket {
	w.seq++
	t := ticket{w.now + max(d, 0), w.seq}
	w.events = slices.Insert(w.events, w.find(t), event{t, do})
	return t
}

// cancel drops an event, if it is still to come.
func (w *world) cancel(t ticket) {
	if t == (ticket{}) {
		return
	}
	if i := w.find(t); i < len(w.events) && w.events[i].ticket == t {
		w.events = slices.Delete(w.events, i, i+1)
	}
}

// maxEvents ends a run in which something spins without time passing.
const maxEvents = 10_000_000

func (w *world) runUntil(done func() bool) {
	for w.failure == nil && !done() {
		if len(w.events) == 0 || w.seq > maxEvents {
			w.failf("the world is stuck after %d events", w.seq)
			return
		}
		last := len(w.events) - 1
		e := w.events[last]
		w.events = w.events[:last]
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

// note counts and logs a fault or a rare path.
func (w *world) note(what string, details ...any) {
	w.reached[what]++
	w.logf("%s %v", what, details)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// record adds bytes that cross a disk or a network to the trace.
func (w *world) record(parts ...[]byte) {
	var sum uint32
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	const prime = 1099511628211
	w.trace = ((w.trace^uint64(w.now))*prime ^ uint64(sum)) * prime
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
