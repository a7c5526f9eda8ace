package node

import (
	"sync"
	"time"
)

const (
	firstProbation = 5 * time.Second
	maxProbation   = 160 * time.Second
	// relapseWithin is how soon after one probation the next must begin to be twice as long.
	relapseWithin = 10 * time.Minute
)

// probation is the time for which a node counts as slow after placement last found it so.
// It doubles at each relapse, since a node may be slow only while it leads. The node itself
// keeps it, because finding a node slow may well move the placement driver to another.
// Any goroutine may use it.
type probation struct {
	mu     sync.Mutex
	length time.Duration
	// lastSlow is when the node was last found slow.
	lastSlow time.Time
}

// extend starts the probation afresh, and reports whether the node was not on one.
func (p *probation) extend(now time.Time) (began bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	since := now.Sub(p.lastSlow).Abs()
	began = since >= p.length
	if since >= p.length+relapseWithin {
		p.length = firstProbation
	} else if began {
		p.length = min(2*p.length, maxProbation)
	}
	p.lastSlow = now
	return began
}

func (p *probation) active(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return now.Sub(p.lastSlow).Abs() < p.length
}
