// Package events records what happens on a node: a short log of changes to the cluster,
// for the dashboard and the metrics, and a trace of protocol steps, for the simulator.
// Nothing that a node decides depends on either. Any goroutine may use them.
package events

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// keptEvents bounds a Log.
const keptEvents = 256

// Log keeps a node's latest events in memory.
type Log struct {
	clock sched.Runtime

	mu     sync.Mutex
	latest []api.Event
	total  uint64
	counts map[api.EventKind]uint64
}

// NewLog returns an empty log.
func NewLog(clock sched.Runtime) *Log {
	return &Log{clock: clock, counts: map[api.EventKind]uint64{}}
}

// Add records an event as happening now.
func (l *Log) Add(event api.Event) {
	event.At = time.Duration(l.clock.Now().UnixNano())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total++
	l.counts[event.Kind]++
	dropped := max(len(l.latest)+1-keptEvents, 0)
	l.latest = append(l.latest[dropped:], event)
}

// After returns what is kept of all but the first seen events, and how many there have been.
func (l *Log) After(seen uint64) (events []api.Event, total uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	unseen := min(l.total-min(seen, l.total), uint64(len(l.latest)))
	return slices.Clone(l.latest[len(l.latest)-int(unseen):]), l.total
}

// Counts returns how many events of each kind there have been.
func (l *Log) Counts() map[api.EventKind]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.counts)
}
