// Package events records what happens on a node: a short log of changes to the cluster,
// for the dashboard and the metrics, and a trace of protocol steps, for the simulator.
// It also summarizes the lines that a node logs about its ranges.
// Nothing that a node decides depends on these. Any goroutine may use them.
package events

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// keptEvents bounds a Log's events about ranges, and apart from those its events about nodes.
// One outage causes an election in every range, and those must not push out their cause.
const keptEvents = 256

// Log keeps a node's latest events in memory.
type Log struct {
	clock  sched.Runtime
	logger *slog.Logger

	mu                sync.Mutex
	ofRanges, ofNodes []numberedEvent
	total             uint64
	counts            map[api.EventKind]uint64
}

// numberedEvent has an event's place among all, from one.
type numberedEvent struct {
	api.Event
	number uint64
}

// NewLog returns an empty log. It also passes to logger the events that have no line of their own.
func NewLog(clock sched.Runtime, logger *slog.Logger) *Log {
	return &Log{clock: clock, logger: logger, counts: map[api.EventKind]uint64{}}
}

// Add records an event as happening now.
func (l *Log) Add(event api.Event) {
	l.print(event)
	event.At = time.Duration(l.clock.Now().UnixNano())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total++
	l.counts[event.Kind]++
	kept := &l.ofRanges
	if event.Range == 0 {
		kept = &l.ofNodes
	}
	dropped := max(len(*kept)+1-keptEvents, 0)
	*kept = append((*kept)[dropped:], numberedEvent{event, l.total})
}

func (l *Log) print(e api.Event) {
	switch e.Kind {
	case api.EventMove:
		l.logger.Info("range moved", "range", e.Range, "from", e.From, "to", e.To, "reason", e.Reason)
	case api.EventTransfer:
		l.logger.Info("leadership handed over", "range", e.Range, "to", e.Node, "reason", e.Reason)
	case api.EventElection:
		l.logger.Info("elected leader", "range", e.Range, "reason", e.Reason)
	case api.EventJoin:
		l.logger.Info("a node joined", "peer", e.Node, "reason", e.Reason)
	case api.EventDead:
		l.logger.Warn("a node counts as dead", "peer", e.Node, "reason", e.Reason)
	case api.EventSplit, api.EventMerge, api.EventDown, api.EventBack: // these are logged where they are found
	}
}

// After returns what is kept of all but the first seen events, and how many there have been.
func (l *Log) After(seen uint64) (events []api.Event, total uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	unseen := slices.DeleteFunc(slices.Concat(l.ofRanges, l.ofNodes), func(e numberedEvent) bool { return e.number <= seen })
	slices.SortFunc(unseen, func(a, b numberedEvent) int { return cmp.Compare(a.number, b.number) })
	for _, e := range unseen {
		events = append(events, e.Event)
	}
	return events, l.total
}

// Counts returns how many events of each kind there have been.
func (l *Log) Counts() map[api.EventKind]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.counts)
}
