package sim

import (
	"context"
	"time"
)

// nemesis causes faults. Each seed has its own selection of them, since a fault
// that is always there can hide the bugs that need its absence.
type nemesis struct {
	*scenario
	faults  []func()
	writers []*client
	healed  bool
	moved   bool // a node has changed its address
	// onHeal ends the faults that have no other end.
	onHeal []func()
}

func newNemesis(s *scenario, writers ...*client) *nemesis {
	n := &nemesis{scenario: s, writers: writers}
	all := []func(){
		n.anyOne(n.bounce), n.anyOne(n.crashInSync), n.crashAll, n.anyOne(n.isolate), n.cutLink, n.cutOneWay,
		n.anyOne(n.partition), n.slowLink,
		n.pause, n.anyOne(n.slowNode), n.anyOne(n.stallDisk), n.garble, n.breakStreams, n.jumpClock,
		n.restart, n.moveAddress, n.loseDisk, n.rollBack, n.runTwin, n.fillDisks, n.killClient, n.killClient,
		n.stallClient, n.stallClient, n.delayLock, n.stallReader, n.starveAny, n.starveAny, n.missVerdict, n.ambush(), n.ambush(), n.ambush(),
	}
	for len(n.faults) == 0 {
		for _, fault := range all {
			if s.w.chance(0.4) {
				n.faults = append(n.faults, fault)
			}
		}
	}
	return n
}

func (n *nemesis) run() {
	pace := pick(n.w, 700*time.Millisecond, 1500*time.Millisecond, 3*time.Second)
	for _, c := range n.clients {
		if n.w.chance(0.3) { // it is far from one machine throughout
			n.net.delays[[2]string{c.name, n.victim().addr}] = n.w.between(0, 100*time.Millisecond)
		}
	}
	var next func()
	next = func() {
		if !n.healed {
			pick(n.w, n.faults...)()
			n.w.after(n.w.between(0, pace), next)
		}
	}
	n.w.after(n.w.between(0, pace), next)
}

// heal ends every fault.
func (n *nemesis) heal() {
	n.w.logf("healing")
	n.healed, n.net.unreliability = true, 0
	clear(n.net.cuts)
	clear(n.net.delays)
	n.watch.sieves, n.workload.onDawdle = nil, nil
	for _, c := range n.clients {
		c.p.onWrite = nil
	}
	for _, end := range n.onHeal {
		end()
	}
	for _, m := range n.machines {
		m.doomed, m.disk.stalledUntil, m.disk.free = nil, 0, 0
		m.start()
	}
}

func (n *nemesis) victim() *machine { return pick(n.w, n.machines...) }

// spell is how long a fault lasts: from a blink to well past every timeout.
func (n *nemesis) spell() time.Duration {
	return n.w.between(0, pick(n.w, 50*time.Millisecond, time.Second, 4*time.Second))
}

func (n *nemesis) bounce(m *machine) {
	m.crash(n.w.chance(0.5))
	n.w.after(n.spell(), m.start)
}

func (n *nemesis) anyOne(fault func(*machine)) func() { return func() { fault(n.victim()) } }

func (n *nemesis) crashInSync(m *machine) { m.doomed = func() { n.bounce(m) } }

// crashAll strikes while some machine is syncing, when there is most to lose.
func (n *nemesis) crashAll() {
	n.victim().doomed = func() { n.w.after(n.w.between(0, 5*time.Millisecond), n.blackout) }
}

func (n *nemesis) blackout() {
	n.w.note("crash of all nodes")
	for _, m := range n.machines {
		n.bounce(m)
	}
}

func (n *nemesis) cut(links ...[2]string) {
	n.w.note("links cut", links)
	for _, link := range links {
		n.net.cuts[link] = true
	}
	n.w.after(n.spell(), func() {
		n.w.logf("links mended %v", links)
		for _, link := range links {
			delete(n.net.cuts, link)
		}
	})
}

// isolate cuts a machine from the others, in one direction or both, and leaves
// it its clients.
func (n *nemesis) isolate(m *machine) {
	way := n.w.IntN(4)
	var links [][2]string
	for _, other := range n.machines {
		if way != 0 {
			links = append(links, [2]string{m.addr, other.addr})
		}
		if way != 1 {
			links = append(links, [2]string{other.addr, m.addr})
		}
	}
	n.cut(links...)
}

// partition leaves a machine with some of the clients, and the other machines with the
// rest. Those know at once, so they elect while it still believes that it leads.
func (n *nemesis) partition(m *machine) {
	var links [][2]string
	apart := func(a, b string) { links = append(links, [2]string{a, b}, [2]string{b, a}) }
	for _, other := range n.machines {
		apart(m.addr, other.addr)
	}
	kept := pick(n.w, n.clients[0], pick(n.w, n.clients...))
	for _, c := range n.clients {
		if c != kept {
			apart(m.addr, c.name)
		}
	}
	n.cut(links...)
	for _, s := range n.net.streams {
		if s.peer.p == m.p && s.p != kept.p {
			s.hangUp(false)
		}
	}
}

// slowLink spreads out what a process sends to several machines at once.
func (n *nemesis) slowLink() {
	link, delay := [2]string{pick(n.w, n.anyName(), pick(n.w, n.clients...).name), n.victim().addr}, n.w.between(10*time.Millisecond, 300*time.Millisecond)
	n.net.delays[link] = delay
	n.w.note("link slowed", link, delay)
	n.w.after(n.w.between(0, 6*time.Second), func() { delete(n.net.delays, link) })
}

func (n *nemesis) anyName() string {
	if n.w.chance(0.3) {
		return pick(n.w, n.clients...).p.name
	}
	return n.victim().addr
}

func (n *nemesis) cutLink() {
	a, b := n.anyName(), n.victim().addr
	n.cut([2]string{a, b}, [2]string{b, a})
}

func (n *nemesis) cutOneWay() { n.cut([2]string{n.anyName(), n.anyName()}) }

func (n *nemesis) anyProcess() *process {
	if m := n.victim(); m.p != nil && n.w.chance(0.8) {
		return m.p
	}
	return pick(n.w, n.clients...).p
}

func (n *nemesis) pause() {
	p := n.anyProcess()
	p.pausedUntil = n.w.now + n.spell()
	n.w.note("pause", p.name, p.pausedUntil)
}

func (n *nemesis) stallDisk(m *machine) {
	m.disk.stalledUntil = n.w.now + 2*n.spell()
	n.w.note("disk stall", m.addr, m.disk.stalledUntil)
}

// fillDisks leaves some disks less than their reserve, as another program might.
func (n *nemesis) fillDisks() {
	for range pick(n.w, 1, 1, 3) {
		m := n.victim()
		m.disk.free = diskReserve * 7 / 8
		n.w.note("disk filled", m.addr)
		n.w.after(time.Second+n.spell(), func() { m.disk.free = 0 })
	}
}

func (n *nemesis) garble() {
	n.net.unreliability = pick(n.w, 0, 0.002, 0.02, 0.1)
	n.w.logf("unreliability %v", n.net.unreliability)
}

func (n *nemesis) breakStreams() {
	p := n.anyProcess()
	n.w.note("streams broken", p.name)
	n.net.hangUpAll(p, n.w.chance(0.7))
}

func (n *nemesis) jumpClock() {
	p := n.anyProcess()
	p.skew += n.w.between(-2*time.Second, pick(n.w, 2*time.Second, time.Hour))
	n.w.note("clock jump", p.name, p.skew)
}

// restart stops a node as a signal would.
func (n *nemesis) restart() {
	m := n.victim()
	if p, node := m.p, m.node; node != nil {
		p.Go(func() {
			node.Retire(context.Background())
			_ = node.Stop() // the machine sees to failures
			n.w.note("clean stop", m.addr)
			n.w.after(0, func() {
				if m.p == p {
					n.bounce(m)
				}
			})
		})
	}
}

// moveAddress spares small clusters, whose clients might know of no node that has stayed.
func (n *nemesis) moveAddress() {
	if m := n.victim(); !n.moved && n.founders >= 3 {
		n.bounce(m)
		n.moved, m.addr = true, "moved-"+m.addr
		n.w.note("address changed", m.addr)
	}
}

func (n *nemesis) loseDisk() {
	if m := n.victim(); n.spare {
		n.bounce(m)
		n.spare = false
		m.replaceDisk()
		n.w.note("disk lost", m.addr)
	}
}
