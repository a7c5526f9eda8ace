package demo

import (
	"sync"
	"time"
)

// Linger is how long a run without a duration outlasts its last page. A browser lets a hidden
// page ask only once a minute.
const Linger = 90 * time.Second

// audience is the pages that have the demo open, and what they have asked of the story. The
// HTTP server's goroutines write to it, and the story reads it at each frame.
type audience struct {
	mu     sync.Mutex
	linger time.Duration
	// lastSeen is zero until a page has been opened.
	lastSeen time.Time
	wishes   wishes
}

// wishes is what the story needs to know of the audience.
type wishes struct {
	// present is set while a page is open, and left once the last one has been closed.
	present, left bool
	paused        bool
	// arrived and replay are each reported once: the first page has been opened, and someone
	// wants the story again.
	arrived, replay bool
}

// seen notes a request from a page.
func (a *audience) seen() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wishes.arrived = a.wishes.arrived || a.lastSeen.IsZero()
	a.lastSeen = time.Now()
}

func (a *audience) pause(paused bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wishes.paused = paused
}

func (a *audience) paused() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.wishes.paused
}

func (a *audience) askForReplay() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wishes.replay, a.wishes.paused = true, false
}

// take returns the wishes since it was last called.
func (a *audience) take() wishes {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.wishes
	a.wishes.arrived, a.wishes.replay = false, false
	if !a.lastSeen.IsZero() {
		w.left = time.Since(a.lastSeen) > a.linger
		w.present = !w.left
	}
	return w
}
