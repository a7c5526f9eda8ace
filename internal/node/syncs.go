package node

import (
	"log/slog"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// slowSync is how long a sync must take to be logged.
	slowSync = 500 * time.Millisecond
	// slowSyncPause is the least time between two lines about slow syncs.
	slowSyncPause = 10 * time.Second
)

// syncMonitor keeps the latencies of the Raft log's syncs, and logs the slow ones. It is safe
// for concurrent use.
type syncMonitor struct {
	tasks *sched.Group
	log   *slog.Logger

	mu        sync.Mutex
	latencies api.Latencies
	// pausing is set from one line until the next may be logged.
	pausing bool
	// unlogged counts the slow syncs in that time, of which slowest took longest.
	unlogged int
	slowest  time.Duration
}

// observe runs on the log stage, after each sync.
func (m *syncMonitor) observe(took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latencies.Add(took)
	if took < slowSync {
		return
	}
	m.unlogged++
	m.slowest = max(m.slowest, took)
	if !m.pausing {
		m.logSlowSyncs()
	}
}

// logSlowSyncs logs those that are waiting, if any, and then pauses. The caller holds m.mu.
func (m *syncMonitor) logSlowSyncs() {
	m.pausing = m.unlogged > 0
	if !m.pausing {
		return
	}
	m.log.Warn("the disk is slow to sync", "syncs", m.unlogged, "slowest", m.slowest.Round(time.Millisecond))
	m.unlogged, m.slowest = 0, 0
	m.tasks.Go(func() {
		sched.Sleep(m.tasks.Context(), m.tasks, slowSyncPause)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.logSlowSyncs()
	})
}

func (m *syncMonitor) totals() api.Latencies {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latencies
}
