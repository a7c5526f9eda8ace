package replica

import (
	"bytes"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/settings"
)

const (
	// wantedSamples is about how many keys a busy range samples between two scans.
	wantedSamples = 64
	// A range splits for load at a key that has left at least minShare of the requests on
	// each side, in confirmingScans scans in a row. One hot key, or keys that ascend, give
	// no such key, and splitting would not help them.
	minShare        = 0.2
	confirmingScans = 3
	// quietDivisor gives the part of the split-load setting below which a range is quiet.
	quietDivisor = 20
	// LoadWarmUp is how long a new leader needs to know its load. Its estimate starts at
	// zero, and halves its error at each scan.
	LoadWarmUp = 6 * ScanInterval
)

// loadStats measures a range's load, and looks for a key that divides it.
type loadStats struct {
	// requests counts those since the last scan.
	requests int
	// rate is the smoothed number of requests a second.
	rate       float64
	quietSince time.Time
	// cold is set once the range has been quiet for long enough to merge.
	cold bool
	// coldUnreported is set from when cold changes until placement has a reason to hear of it.
	coldUnreported bool

	// sampleEvery is how many requests give one sample. It is zero while the range is not busy.
	sampleEvery int
	samples     [][]byte
	candidate   []byte
	// confirmations counts the scans in a row whose samples the candidate has divided.
	confirmations int
}

// count notes a request for a key.
func (s *loadStats) count(key []byte) {
	s.requests++
	if s.sampleEvery > 0 && s.requests%s.sampleEvery == 0 && len(s.samples) < 2*wantedSamples {
		s.samples = append(s.samples, bytes.Clone(key))
	}
}

// update is called at each scan.
func (s *loadStats) update(now time.Time, elapsed time.Duration, set *settings.Settings, empty bool) {
	s.rate = (s.rate + float64(s.requests)/elapsed.Seconds()) / 2
	if s.rate < 0.5 {
		s.rate = 0
	}
	if s.rate*quietDivisor > float64(set.SplitLoad) {
		s.quietSince = now
	}
	coldAfter := set.MergeAfter
	if empty { // then merging it too early costs nothing
		coldAfter /= 10
	}
	s.cold = now.Sub(s.quietSince) > coldAfter
	if set.AutoSplit && s.rate >= float64(set.SplitLoad) {
		s.sampleEvery = max(1, s.requests/wantedSamples)
		s.testCandidate()
	} else {
		*s = loadStats{rate: s.rate, quietSince: s.quietSince, cold: s.cold, coldUnreported: s.coldUnreported}
	}
	s.requests = 0
}

// testCandidate tries the candidate on samples that came after it was chosen, and chooses
// another if it does not divide them.
func (s *loadStats) testCandidate() {
	n := len(s.samples)
	if n < wantedSamples/4 {
		return
	}
	slices.SortFunc(s.samples, bytes.Compare)
	smallerShare := func(key []byte) float64 {
		left, _ := slices.BinarySearchFunc(s.samples, key, bytes.Compare)
		return float64(min(left, n-left)) / float64(n)
	}
	s.confirmations++
	if smallerShare(s.candidate) < minShare {
		s.confirmations = 0
		for _, key := range s.samples {
			if smallerShare(key) > smallerShare(s.candidate) {
				s.candidate = key
			}
		}
	}
	s.samples = nil
}

// splitKey returns the key at which to split for load, or nil if it is not time to.
func (s *loadStats) splitKey() []byte {
	if s.confirmations < confirmingScans {
		return nil
	}
	return s.candidate
}

// resetAfterSplit starts afresh, with half of the load.
func (s *loadStats) resetAfterSplit(now time.Time) { *s = loadStats{rate: s.rate / 2, quietSince: now} }
