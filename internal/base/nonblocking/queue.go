package nonblocking

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// queueRecords bounds a queue to a few megabytes.
	queueRecords = 4096
	// A flush gives up if the log's reader has taken no line for stallTimeout.
	stallTimeout = time.Second
	flushTimeout = 5 * time.Second
)

// entry is a record, and the handler that has its logger's attributes.
type entry struct {
	handler slog.Handler
	record  slog.Record
}

// queue holds the records of a Handler. Any goroutine may push. The goroutine that drains it
// runs only while there are entries, so a queue needs no closing.
type queue struct {
	// root gets the reports of dropped records.
	root slog.Handler

	mu      sync.Mutex
	entries []entry
	// dropped counts the records that would have followed the last of entries.
	dropped int
	// drained is closed when the draining goroutine ends, and is nil while none runs.
	drained chan struct{}
	// progress is when the goroutine began, or last took an entry.
	progress time.Time
}

func (q *queue) push(e entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) >= queueRecords {
		q.dropped++
		return
	}
	q.reportDropped()
	q.entries = append(q.entries, e)
	if q.drained == nil {
		q.drained = make(chan struct{})
		q.progress = time.Now()
		draining.Store(q, nil)
		go q.drain()
	}
}

func (q *queue) reportDropped() {
	if q.dropped == 0 {
		return
	}
	report := slog.NewRecord(time.Now(), slog.LevelWarn, "log lines were dropped, because the log was not being read fast enough", 0)
	report.Add("lines", q.dropped)
	q.entries = append(q.entries, entry{q.root, report})
	q.dropped = 0
}

func (q *queue) drain() {
	for {
		e, ok := q.pop()
		if !ok {
			return
		}
		_ = e.handler.Handle(context.Background(), e.record) // slog.Logger ignores it too
	}
}

// pop returns the next entry. If there is none, the goroutine must end.
func (q *queue) pop() (entry, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 {
		q.reportDropped()
	}
	if len(q.entries) == 0 {
		draining.Delete(q)
		close(q.drained)
		q.entries = nil
		q.drained = nil
		return entry{}, false
	}
	e := q.entries[0]
	q.entries[0] = entry{}
	q.entries = q.entries[1:]
	q.progress = time.Now()
	return e, true
}

func (q *queue) flush(timeout time.Duration) {
	deadline := time.Now().Add(timeout)
	for {
		q.mu.Lock()
		drained := q.drained
		stalled := q.progress.Add(stallTimeout)
		q.mu.Unlock()
		wait := min(time.Until(stalled), time.Until(deadline))
		if drained == nil || wait <= 0 {
			return
		}
		select {
		case <-drained:
		case <-time.After(wait):
		}
	}
}
