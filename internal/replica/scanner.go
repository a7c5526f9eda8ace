package replica

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	ranges "github.com/shardd/shardd/range"
)

const (
	// ScanInterval is the time between two scans. It is under a client's timeout, so a
	// request that waits is answered in time.
	ScanInterval = 500 * time.Millisecond
	// fullScanEvery is how often a scan visits the idle replicas too.
	fullScanEvery = 6
)

// scanner does whatever depends on time for all of a node's replicas, so that none has a
// timer of its own. It only decides: work that reads a range is handed to RangeOps.
type scanner struct {
	exec     executor
	index    *index
	activity *activity
	settings *settings.Current
	ops      RangeOps
	hotKeys  *hotKeys
	log      *slog.Logger

	scans    int
	lastScan time.Time
}

// run is a task. It has the loop scan at every interval.
func (s *scanner) run() {
	s.lastScan = s.exec.tasks.Now()
	for sched.Sleep(s.exec.tasks.Context(), s.exec.tasks, ScanInterval) {
		_ = s.exec.run(func() error { // it fails only as the node stops
			s.scan()
			return nil
		})
	}
}

func (s *scanner) scan() {
	now := s.exec.tasks.Now()
	elapsed := max(now.Sub(s.lastScan), ScanInterval)
	s.lastScan = now
	s.scans++
	if s.scans%fullScanEvery == 0 {
		for r := range s.index.all {
			s.visit(r, now, elapsed)
		}
	} else {
		for _, m := range s.activity.active {
			if r := s.index.byID[m.id]; r != nil && &r.member == m {
				s.visit(r, now, elapsed)
			}
		}
	}
	s.activity.endScan()
	s.hotKeys.endScan(elapsed)
}

func (s *scanner) visit(r *replica, now time.Time, elapsed time.Duration) {
	if r.quarantine != nil && !r.removing && r.quarantine.askForSnapshot() {
		s.activity.markActive(&r.member)
	}
	l := r.leader
	if l == nil {
		return
	}
	if len(l.leadership.lagging) > 0 || !r.group.Quiesced() { // a quiesced group's live followers have its whole log
		l.leadership.refreshLagging()
	}
	l.leadership.expireUserChoice(now)
	if period := s.settings.Get().CheckEvery; l.comparisons.takeTurn(r.id, now, period) {
		s.ops.QueueComparison(l.handle, period)
	}
	if r.id == kv.SystemRange {
		return
	}
	s.visitTransactions(l, now)
	l.operations.abortUndrivenMerge(l.handle)
	if known := s.settings.Known(); known != nil {
		s.measureLoad(r, now, elapsed, known)
		s.considerSplit(r, known)
		s.considerGC(l, now, known.History)
	}
}

func (s *scanner) visitTransactions(l *leader, now time.Time) {
	l.contention.lockWaits.answerAll()
	for _, c := range l.contention.claims.scan(s.settings.Get().ClaimTimeout) {
		s.log.Warn("a transaction that kept writers waiting lost its claim", "range", l.id, "keys", c.spans.Hull())
	}
	l.writes.barriers.expire(now)
	if l.writes.marks.needRefresh(l.state.MaxWriteTS) {
		l.writes.requestMark(func(ranges.AgeMark, error) {})
	}
	l.contention.txns.scan(&l.state, s.exec, s.ops)
}

func (s *scanner) measureLoad(r *replica, now time.Time, elapsed time.Duration, set *settings.Settings) {
	load := &r.leader.load
	rate, cold := load.rate, load.cold
	load.update(now, elapsed, set, r.state.Bytes == 0)
	load.coldUnreported = load.coldUnreported || load.cold != cold
	if load.rate != rate || (load.coldUnreported && !s.index.betweenManualSplits(r)) {
		load.coldUnreported = false
		s.activity.markChanged(&r.member)
	}
}

// considerSplit starts a split if the range is too busy or too large.
func (s *scanner) considerSplit(r *replica, set *settings.Settings) {
	l, size := r.leader, r.state.Bytes
	if !set.AutoSplit || !l.operations.idle() || r.state.Frozen {
		return
	}
	job := SplitJob{Leader: l.handle, Key: l.load.splitKey(), MaxBytes: set.RangeMaxBytes}
	switch {
	case job.Key != nil:
		job.Reason = fmt.Sprintf("busy with %.0f requests a second", l.load.rate)
	case size > set.RangeMaxBytes && size > r.singleKeyBytes*5/4 && !r.state.SizeEstimated:
		job.Reason = "grown to " + humanize.IBytes(uint64(size))
	default:
		r.singleKeyBytes = min(r.singleKeyBytes, size)
		return
	}
	end := l.operations.beginSplitOrMerge()
	job.Done = func(singleKey bool) {
		if singleKey {
			s.exec.post(func() { r.singleKeyBytes = size })
		}
		end()
	}
	s.ops.Split(job)
}

// considerGC takes the next step, if one is due, towards collecting a range's garbage.
func (s *scanner) considerGC(l *leader, now time.Time, history time.Duration) {
	gc, clock := &l.gc, s.exec.tasks
	diskFull := func() bool { return len(l.group.FullMembers()) > 0 }
	switch step := gc.nextStep(&l.state, now, history, diskFull); step {
	case gcWait:
	case gcTakeThreshold:
		if l.writes.marks.pending > 0 {
			return
		}
		l.writes.requestMark(func(mark ranges.AgeMark, err error) {
			if err == nil {
				gc.setThreshold(mark, clock.Now())
			}
		})
	case gcCollect, gcMeasure:
		job := GCJob{Leader: l.handle, Generation: l.state.Desc.Generation, Threshold: gc.start(step)}
		job.Done = func(cleanAt kv.Timestamp, err error) {
			s.exec.post(func() { gc.finish(step, cleanAt, err, clock.Now(), history) })
		}
		s.ops.CollectGarbage(job)
	}
}
