package replica

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	ranges "github.com/shardd/shardd/range"
)

// lazyHistories is for how many times the history setting a little garbage may stay.
// Collecting reads the whole range, so otherwise it waits until a third may be garbage.
const lazyHistories = 120

// gcScheduler decides when a leader collects garbage. It takes a threshold, waits for the
// history setting, and then has the versions beneath the threshold collected.
// Package ranges has the protocol.
type gcScheduler struct {
	// threshold is zero until there is reason to take one.
	threshold ranges.AgeMark
	// since is when the threshold was taken or, without one, when there came to be garbage.
	since time.Time
	// pendingThreshold is a timestamp up to which versions will soon be collected.
	pendingThreshold kv.Timestamp
	// cleanAt is the range's latest write when it was last found to have no garbage.
	cleanAt kv.Timestamp
	// running keeps two jobs from both correcting the range's size.
	running bool
}

type gcStep uint8

const (
	gcWait gcStep = iota
	gcTakeThreshold
	gcCollect
	// gcMeasure reads the range only to replace an estimate of its size.
	gcMeasure
)

// nextStep is called at each scan.
func (g *gcScheduler) nextStep(state *ranges.State, now time.Time, history time.Duration, diskFull func() bool) gcStep {
	age := now.Sub(g.since)
	hasThreshold := g.threshold.OracleTS != 0
	hasRangeTombstones := state.RangeTombstones.Len() > 0
	switch {
	case g.running || state.Frozen:
	case hasThreshold && age >= history:
		return gcCollect
	case state.SizeEstimated:
		return gcMeasure
	case hasThreshold:
		if age >= history/4 {
			g.pendingThreshold = g.threshold.MaxWriteTS
		}
	case !hasRangeTombstones && (state.GarbageBytes == 0 || state.MaxWriteTS == g.cleanAt):
		g.since = time.Time{}
	case g.since.IsZero():
		g.since = now
	case hasRangeTombstones || 3*state.GarbageBytes >= state.Bytes || age/lazyHistories >= history || diskFull():
		return gcTakeThreshold
	}
	return gcWait
}

func (g *gcScheduler) setThreshold(mark ranges.AgeMark, now time.Time) {
	g.threshold = mark
	g.since = now
}

// start notes that a job is running, and returns its threshold.
func (g *gcScheduler) start(step gcStep) ranges.AgeMark {
	g.running = true
	if step == gcMeasure {
		return ranges.AgeMark{}
	}
	return g.threshold
}

// finish takes in the outcome of that job. After a failure the threshold is kept, and tried again soon.
func (g *gcScheduler) finish(step gcStep, cleanAt kv.Timestamp, err error, now time.Time, history time.Duration) {
	g.running = false
	if !cleanAt.IsZero() {
		g.cleanAt = cleanAt
	}
	switch {
	case step == gcMeasure:
	case err == nil:
		g.setThreshold(ranges.AgeMark{}, now)
	default:
		g.since = now.Add(-history * 7 / 8)
	}
}

// reset forgets what was known of the range before a merge.
func (g *gcScheduler) reset() {
	g.threshold = ranges.AgeMark{}
	g.cleanAt = kv.Timestamp{}
}

// mayCollectUpTo returns the timestamp up to which versions are gone, or soon may be.
func (g *gcScheduler) mayCollectUpTo(state *ranges.State) kv.Timestamp {
	return g.pendingThreshold.Max(state.GCThreshold.MaxWriteTS)
}
