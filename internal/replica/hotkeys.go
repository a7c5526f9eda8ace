package replica

import (
	"bytes"
	"time"

	"github.com/shardd/shardd/internal/api"
)

const (
	// hotKeyScans is how many scans back the samples go.
	hotKeyScans = 6
	// minHotSamples keeps a key that was sampled by chance from counting as hot.
	minHotSamples = 8
)

// hotKeys estimates which keys take the most of a node's requests. It samples about
// wantedSamples keys between two scans, however many ranges there are and however busy they
// are, so any other request costs it one comparison.
type hotKeys struct {
	current keySamples
	// nextSample is the count of requests at which the next sample is due.
	nextSample int
	// spacing is the mean number of requests for each sample.
	spacing int
	// jitter varies the spacing, which could otherwise fall in step with a client's pattern.
	jitter uint32

	past  [hotKeyScans]keySamples
	scans int
}

// keySamples is a sample of the requests between two scans.
type keySamples struct {
	keys     [][]byte
	requests int
	elapsed  time.Duration
}

// count notes a request for a key.
func (h *hotKeys) count(key []byte) {
	h.current.requests++
	if h.current.requests >= h.nextSample {
		h.sample(key)
	}
}

func (h *hotKeys) sample(key []byte) {
	h.current.keys = append(h.current.keys, bytes.Clone(key))
	if len(h.current.keys)%(2*wantedSamples) == 0 { // the load has risen since the last scan
		h.spacing = 8 * max(h.spacing, 1)
	}
	h.jitter = h.jitter*1664525 + 1013904223
	h.nextSample = h.current.requests + 1 + int(h.jitter>>8)%max(2*h.spacing-1, 1)
}

// endScan starts a new sample, whose spacing suits the load that the last one met.
func (h *hotKeys) endScan(elapsed time.Duration) {
	h.current.elapsed = elapsed
	h.past[h.scans%hotKeyScans] = h.current
	h.scans++
	h.spacing = h.current.requests / wantedSamples
	h.nextSample = h.spacing / 2
	h.current = keySamples{}
}

// hottest returns the keys that the past samples have most often.
func (h *hotKeys) hottest() []api.HotKey {
	type tally struct {
		samples  int
		requests float64
	}
	var elapsed time.Duration
	tallies := map[string]tally{}
	for _, past := range h.past {
		elapsed += past.elapsed
		for _, key := range past.keys {
			t := tallies[string(key)]
			tallies[string(key)] = tally{t.samples + 1, t.requests + float64(past.requests)/float64(len(past.keys))}
		}
	}
	var hot []api.HotKey
	for key, t := range tallies {
		if t.samples >= minHotSamples && key != "" { // a scan from the open end has no key
			hot = append(hot, api.HotKey{Key: []byte(key), Rate: t.requests / elapsed.Seconds()})
		}
	}
	return api.NotableKeys(hot)
}
