package sim

import "time"

// throttle lets a process run for only 50 ms in every 500, until the function that it returns is called.
func (p *process) throttle() (release func()) {
	const period, running = 500 * time.Millisecond, 50 * time.Millisecond
	released := false
	var pause func()
	pause = func() {
		if !released {
			p.pausedUntil = max(p.pausedUntil, p.w.now+period-running)
			p.w.after(period, pause)
		}
	}
	pause()
	return func() { released = true }
}

// slowNode throttles a node for long enough to lose its leaderships.
func (n *faultInjector) slowNode(m *machine) {
	if m.p != nil {
		n.w.note("node slowed", m.addr)
		n.w.after(n.w.between(2*time.Second, 6*time.Second), m.p.throttle())
	}
}
