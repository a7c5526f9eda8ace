package replica

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/settings"
)

// measured is a loadStats under the default settings, on a clock of its own.
type measured struct {
	loadStats
	now   time.Time
	sent  int
	empty bool
}

// run offers so many requests a second, and returns the first split key called for.
func (m *measured) run(d time.Duration, rate int, key func(request int) int) (split string) {
	for range d / ScanInterval {
		for range time.Duration(rate) * ScanInterval / time.Second {
			m.sent++
			m.count(fmt.Appendf(nil, "%07d", key(m.sent)))
		}
		m.now = m.now.Add(ScanInterval)
		m.update(m.now, ScanInterval, &settings.Defaults, m.empty)
		if split == "" {
			split = string(m.splitKey())
		}
	}
	return split
}

func TestLoadSplitsOnlyWhereThatDividesTheLoad(t *testing.T) {
	random, busy := rand.New(rand.NewPCG(1, 1)), 2*settings.Defaults.SplitLoad
	for name, c := range map[string]struct {
		rate        int
		key         func(int) int
		least, most string // of the split key
	}{
		"uniform":      {busy, func(int) int { return random.IntN(1000) }, "0000300", "0000700"},
		"not busy":     {busy / 3, func(int) int { return random.IntN(1000) }, "", ""},
		"one hot key":  {busy, func(int) int { return max(0, random.IntN(1000)-950) }, "", ""},
		"ascending":    {busy, func(i int) int { return i }, "", ""},
		"two hot keys": {busy, func(int) int { return random.IntN(2) }, "0000001", "0000001"},
	} {
		if split := new(measured).run(10*time.Second, c.rate, c.key); split < c.least || split > c.most {
			t.Errorf("%s: the split is at %q, want from %q to %q", name, split, c.least, c.most)
		}
	}
}

func TestALullDoesNotMakeARangeCold(t *testing.T) {
	var m measured
	wait, key := settings.Defaults.MergeAfter, func(int) int { return 0 }
	for range 2 {
		m.run(2*time.Second, 1000, key)
		m.run(wait-time.Minute, 0, key)
		if m.cold {
			t.Fatal("a lull made the range cold")
		}
	}
	m.run(2*time.Minute, 10, key)
	if !m.cold {
		t.Error("a trickle keeps the range from being cold")
	}
	m.run(ScanInterval, 1000, key)
	if m.cold {
		t.Error("the range is still cold under load")
	}
	m.empty = true
	m.run(wait/5, 0, key)
	if !m.cold {
		t.Error("an empty range waits as long as any")
	}
}
