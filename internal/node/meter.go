package node

import (
	"bytes"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/settings"
)

const (
	wantedSamples = 64
	// A range splits for load at a key that has left at least this share of the
	// requests on each side, for this many samplings in a row. One hot key, or keys
	// that ascend, give no such cut, and splitting would not help them.
	leastShare    = 0.2
	samplingsKept = 3
	// A range is quiet below this part of the load that would split it.
	quietDivisor = 20
	// A new leader's meter starts at zero, and halves its error in each round.
	meterWarmUp = 6 * janitorRound
)

// meter measures a range's load, and looks for a key that divides it.
type meter struct {
	requests   int     // since the janitor's last round
	rate       float64 // a second, smoothed
	quietSince time.Time
	cold       bool

	stride    int // every so many requests give a sample; zero while the range is not busy
	samples   [][]byte
	candidate []byte
	kept      int
}

func (m *meter) count(key []byte) {
	m.requests++
	if m.stride > 0 && m.requests%m.stride == 0 && len(m.samples) < 2*wantedSamples {
		m.samples = append(m.samples, bytes.Clone(key))
	}
}

func (m *meter) tend(now time.Time, elapsed time.Duration, set *settings.Settings, empty bool) {
	m.rate = (m.rate + float64(m.requests)/elapsed.Seconds()) / 2
	if m.rate < 0.5 {
		m.rate = 0
	}
	if m.rate*quietDivisor > float64(set.SplitLoad) {
		m.quietSince = now
	}
	wait := set.MergeAfter
	if empty { // then a wrong guess costs nothing
		wait /= 10
	}
	m.cold = now.Sub(m.quietSince) > wait
	if set.AutoSplit && m.rate >= float64(set.SplitLoad) {
		m.stride = max(1, m.requests/wantedSamples)
		m.weigh()
	} else {
		m.stride, m.samples, m.candidate, m.kept = 0, nil, nil, 0
	}
	m.requests = 0
}

// weigh tries the candidate on samples that came after it was chosen.
func (m *meter) weigh() {
	n := len(m.samples)
	if n < wantedSamples/4 {
		return
	}
	slices.SortFunc(m.samples, bytes.Compare)
	share := func(key []byte) float64 {
		left, _ := slices.BinarySearchFunc(m.samples, key, bytes.Compare)
		return float64(min(left, n-left)) / float64(n)
	}
	m.kept++
	if share(m.candidate) < leastShare {
		m.kept = 0
		for _, key := range m.samples {
			if share(key) > share(m.candidate) {
				m.candidate = key
			}
		}
	}
	m.samples = nil
}

// cut returns the key at which to split for load, if it is time to.
func (m *meter) cut() []byte {
	if m.kept < samplingsKept {
		return nil
	}
	return m.candidate
}

// halved starts afresh after a split.
func (m *meter) halved(now time.Time) { *m = meter{rate: m.rate / 2, quietSince: now} }
