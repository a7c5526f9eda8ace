package multiraft

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/store"
)

const (
	// NoticeableLag is the least lag that Host.Lag keeps up to date on an idle node.
	NoticeableLag = 50 * time.Millisecond

	// Lag is the median of lagWindow samples, each of which stands for lagInterval.
	lagInterval = 100 * time.Millisecond
	lagWindow   = 30
	// maxPauseSamples keeps a single pause, however long, from deciding the median.
	maxPauseSamples = lagWindow / 3
	// retestAfter is how long a slow sync stands, on an idle disk, before another is timed.
	retestAfter = 500 * time.Millisecond
)

// lagMonitor measures how long the machine keeps this node waiting, for a processor or for
// a sync. It has a task of its own, so that a Raft loop that is merely busy does not count.
type lagMonitor struct {
	tasks  *sched.Group
	engine store.Engine
	onSync func(time.Duration)

	mu        sync.Mutex
	samples   [lagWindow]time.Duration
	next      int
	syncBegan time.Time // of the log stage's sync, while one is under way
	lastSync  time.Duration
	syncedAt  time.Time
}

// median may be called by any goroutine.
func (m *lagMonitor) median() time.Duration {
	m.mu.Lock()
	samples := m.samples
	m.mu.Unlock()
	slices.Sort(samples[:])
	return samples[lagWindow/2]
}

// commit runs on the log stage. It commits a batch, and times it if it syncs.
func (m *lagMonitor) commit(batch store.Batch, sync bool) error {
	if !sync {
		return batch.Commit(false)
	}
	began := m.tasks.Now()
	m.mu.Lock()
	m.syncBegan = began
	m.mu.Unlock()
	err := batch.Commit(true)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.syncBegan = time.Time{}
	m.synced(began)
	return err
}

// synced notes the end of a sync. The caller holds m.mu.
func (m *lagMonitor) synced(began time.Time) {
	m.syncedAt = m.tasks.Now()
	m.lastSync = m.syncedAt.Sub(began)
	m.onSync(max(m.lastSync, 0))
}

func (m *lagMonitor) run() {
	last := m.tasks.Now()
	for sched.Sleep(m.tasks.Context(), m.tasks, lagInterval) {
		now := m.tasks.Now()
		stale := m.sample(now, max(now.Sub(last)-lagInterval, 0))
		last = now
		if stale {
			m.retest()
		}
	}
}

// sample records the time since the last sample, which came so much later than planned.
// It reports whether the disk was slow when last used, and has since been idle.
func (m *lagMonitor) sample(now time.Time, late time.Duration) (stale bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	lag := max(late, m.lastSync)
	idle := m.syncBegan.IsZero()
	if !idle {
		lag = max(lag, now.Sub(m.syncBegan))
	}
	for range min(1+late/lagInterval, maxPauseSamples) {
		m.samples[m.next] = lag
		m.next = (m.next + 1) % lagWindow
	}
	return idle && m.lastSync >= NoticeableLag && now.Sub(m.syncedAt).Abs() >= retestAfter
}

// retest times an empty sync, so that an idle node learns that its disk has recovered.
func (m *lagMonitor) retest() {
	began := m.tasks.Now()
	if err := m.engine.NewBatch().Commit(true); err != nil {
		m.tasks.Cancel(fmt.Errorf("syncing the Raft log: %w", err))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.synced(began)
}
