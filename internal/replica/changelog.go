package replica

import (
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// changeLogBytes bounds the memory of all of a node's change logs.
	changeLogBytes = 16 << 20
	// loggedEntryOverhead is what an entry takes in a change log beyond its changes.
	loggedEntryOverhead = 96
	// changeLogLinger is how long, at least, a leader keeps its log after a watcher's last request.
	changeLogLinger = 3 * time.Second
)

// changeLog is the latest changes of a leader that is being watched. It is only a cache of the
// stored versions, which are scanned for anything older.
type changeLog struct {
	// since is the timestamp above which the log has every change that has applied.
	since   kv.Timestamp
	entries []loggedEntry
	// wanted is set by each request, and cleared every changeLogLinger.
	wanted bool
	// closing has the requests that wait for a timestamp to close.
	closing []*closeWait
}

type loggedEntry struct {
	// upTo is the range's MaxWriteTS after the entry. It rises along the log, and bounds the
	// entry's timestamps, which do not: a lock can be resolved long after its commit.
	upTo    kv.Timestamp
	changes kv.Changes
}

func (e *loggedEntry) size() int { return cap(e.changes) + loggedEntryOverhead }

// above returns the changes of all entries that may have any above a timestamp. They are never
// written again, so a task may read them.
func (g *changeLog) above(ts kv.Timestamp) (found []kv.Changes) {
	first := sort.Search(len(g.entries), func(i int) bool { return ts.Less(g.entries[i].upTo) })
	for _, entry := range g.entries[first:] {
		found = append(found, entry.changes)
	}
	return found
}

// changePoll is a watcher's wait for any change in some spans.
type changePoll struct {
	spans   kv.Spans
	changed sched.Signal
}

func (p *changePoll) matches(changes kv.Changes) bool {
	for c := range changes.All {
		if p.spans.Contains(c.Key) {
			return true
		}
	}
	return false
}

// changeLogs has the change logs of a node's leaders. While nobody watches, it is empty, and the
// apply stage records nothing.
type changeLogs struct {
	exec executor
	// recording tells the apply stage that there are logs.
	recording *atomic.Bool
	byLeader  map[*leader]*changeLog
	// evictionOrder names a log once for each of its entries, oldest first.
	evictionOrder []*changeLog
	bytes         int
	polls         []*changePoll
}

// of returns a leader's log, which it starts if need be.
func (ls *changeLogs) of(l *leader) *changeLog {
	log := ls.byLeader[l]
	if log == nil {
		if ls.byLeader == nil {
			ls.start()
		}
		log = &changeLog{since: l.state.MaxWriteTS}
		ls.byLeader[l] = log
	}
	log.wanted = true
	return log
}

// start begins recording, and a task that ends it once no log is left.
func (ls *changeLogs) start() {
	ls.byLeader = map[*leader]*changeLog{}
	ls.recording.Store(true)
	tasks := ls.exec.tasks
	tasks.Go(func() {
		for running := true; running && sched.Sleep(tasks.Context(), tasks, changeLogLinger); {
			running, _ = call(ls.exec, func() (bool, error) { return ls.dropUnwanted(), nil }) // it fails only as the node stops
		}
	})
}

// dropUnwanted drops the logs that nobody has asked for since the last call, and reports whether any is left.
func (ls *changeLogs) dropUnwanted() bool {
	for l, log := range ls.byLeader {
		if !log.wanted || l.ended {
			delete(ls.byLeader, l)
		}
		log.wanted = false
	}
	if len(ls.byLeader) > 0 {
		return true
	}
	ls.byLeader = nil
	ls.evictionOrder = nil
	ls.bytes = 0
	ls.recording.Store(false)
	return false
}

// applied takes in an entry that a leader has just applied.
func (ls *changeLogs) applied(l *leader, e *apply.Effect) {
	if (ls.byLeader == nil && len(ls.polls) == 0) || l.id == kv.SystemRange {
		return
	}
	log := ls.byLeader[l]
	listed := log != nil && e.Recording.Complete && e.Absorbed == 0
	for _, poll := range ls.polls {
		if poll.spans.Overlaps(l.state.Desc.Span) && (!listed || poll.matches(e.Recording.Changes)) {
			poll.changed.Notify()
		}
	}
	switch {
	case log == nil:
		return
	case !listed:
		log.since = l.state.MaxWriteTS
	case len(e.Recording.Changes) > 0:
		ls.add(log, loggedEntry{upTo: l.state.MaxWriteTS, changes: e.Recording.Changes})
	}
	log.closing = slices.DeleteFunc(log.closing, func(w *closeWait) bool { return w.recheck(l) })
}

// add appends an entry to a log, and evicts the node's oldest entries to make up for it.
func (ls *changeLogs) add(log *changeLog, entry loggedEntry) {
	log.entries = append(log.entries, entry)
	ls.evictionOrder = append(ls.evictionOrder, log)
	ls.bytes += entry.size()
	for ls.bytes > changeLogBytes {
		oldest := ls.evictionOrder[0]
		ls.evictionOrder[0] = nil
		ls.evictionOrder = ls.evictionOrder[1:]
		ls.bytes -= oldest.entries[0].size()
		oldest.since = oldest.since.Max(oldest.entries[0].upTo)
		oldest.entries[0] = loggedEntry{}
		oldest.entries = oldest.entries[1:]
	}
}

// closeWait is one request's wait for a timestamp to close at some leaders.
type closeWait struct {
	spans kv.Spans
	ts    kv.OracleTS
	// open counts the leaders at which it has yet to close. Then done is notified.
	open      int
	done      sched.Signal
	abandoned bool
}

// begin keeps a leader from writing at or below the timestamp, and waits for what it has under way.
func (w *closeWait) begin(l *leader, log *changeLog) {
	l.writes.timestamps.observe(w.ts)
	if !w.closedAt(l) {
		w.open++
		log.closing = slices.DeleteFunc(log.closing, func(other *closeWait) bool { return other.abandoned })
		log.closing = append(log.closing, w)
	}
}

// closedAt reports whether a leader on which the wait has begun has applied every change of the
// spans up to the timestamp, provided that no later term had begun when the timestamp was issued.
func (w *closeWait) closedAt(l *leader) bool {
	if l.ended || l.state.Frozen || l.writes.readMustWait(w.ts) {
		return false
	}
	if !l.state.Locked {
		return true
	}
	// A lock's transaction may have committed below the timestamp.
	within, _ := w.spans.Within(l.state.Desc.Span, w.spans.Size())
	return l.state.Locks.Foreign(within, w.ts.Timestamp(), kv.RequestID{}) == nil
}

// recheck reports whether the wait for a leader is over.
func (w *closeWait) recheck(l *leader) bool {
	if !w.abandoned && !w.closedAt(l) {
		return false
	}
	w.open--
	if w.open == 0 {
		w.done.Notify()
	}
	return true
}
