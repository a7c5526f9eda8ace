package sim

import (
	"context"
	"slices"
	"time"
)

// faultInjector causes faults. Each seed has its own selection of them, since a fault
// that is always there can hide the bugs that need its absence.
type faultInjector struct {
	*simulation
	faults  []func()
	writers []*clientProgram
	healed  bool
	moved   bool // a node has changed its address
	// onHeal ends the faults that have no other end.
	onHeal []func()
}

func newFaultInjector(s *simulation, writers ...*clientProgram) *faultInjector {
	n := &faultInjector{simulation: s, writers: writers}
	all := []func(){
		n.onAnyMachine(n.crashAndRestart), n.onAnyMachine(n.crashInSync), n.crashAllInSync, n.onAnyMachine(n.isolate), n.cutLink, n.cutOneWay,
		n.onAnyMachine(n.partition), n.slowLink,
		n.pause, n.onAnyMachine(n.slowNode), n.onAnyMachine(n.stallDisk), n.makeNetworkUnreliable, n.breakStreams, n.jumpClock,
		n.restart, n.moveAddress, n.loseDisk, n.rollBack, n.runTwin, n.fillDisks, n.killClient, n.killClient,
		n.stallClient, n.stallClient, n.delayLock, n.stallReader, n.withholdFromAnyReplica, n.withholdFromAnyReplica, n.withholdMergeOutcome, n.triggeredFault(), n.triggeredFault(), n.triggeredFault(),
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

func (n *faultInjector) run() {
	pace := pick(n.w, 700*time.Millisecond, 1500*time.Millisecond, 3*time.Second)
	for _, c := range n.clients {
		if n.w.chance(0.3) { // it is far from one machine throughout
			n.net.delays[[2]string{c.name, n.anyMachine().addr}] = n.w.between(0, 100*time.Millisecond)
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
func (n *faultInjector) heal() {
	n.w.logf("healing")
	n.healed = true
	n.net.unreliability = 0
	clear(n.net.cuts)
	clear(n.net.delays)
	n.watch.dropRules = nil
	n.workload.onReaderPause = nil
	for _, c := range n.clients {
		c.p.onWrite = nil
	}
	for _, end := range n.onHeal {
		end()
	}
	for _, m := range n.machines {
		m.onNextSync = nil
		m.disk.stalledUntil = 0
		m.disk.free = 0
		m.start()
	}
}

func (n *faultInjector) anyMachine() *machine { return pick(n.w, n.machines...) }

// faultDuration returns how long a fault lasts: from almost nothing to well past every timeout.
func (n *faultInjector) faultDuration() time.Duration {
	return n.w.between(0, pick(n.w, 50*time.Millisecond, time.Second, 4*time.Second))
}

func (n *faultInjector) crashAndRestart(m *machine) {
	m.crash(n.w.chance(0.5))
	n.w.after(n.faultDuration(), m.start)
}

func (n *faultInjector) onAnyMachine(fault func(*machine)) func() {
	return func() { fault(n.anyMachine()) }
}

func (n *faultInjector) crashInSync(m *machine) { m.onNextSync = func() { n.crashAndRestart(m) } }

// crashAllInSync crashes every machine while one of them is syncing, when there is most to lose.
func (n *faultInjector) crashAllInSync() {
	n.anyMachine().onNextSync = func() { n.w.after(n.w.between(0, 5*time.Millisecond), n.crashAllNow) }
}

func (n *faultInjector) crashAllNow() {
	n.w.note("crash of all nodes")
	for _, m := range n.machines {
		n.crashAndRestart(m)
	}
}

func (n *faultInjector) cut(links ...[2]string) {
	n.w.note("links cut", links)
	for _, link := range links {
		n.net.cuts[link] = true
	}
	n.w.after(n.faultDuration(), func() {
		n.w.logf("links restored %v", links)
		for _, link := range links {
			delete(n.net.cuts, link)
		}
	})
}

// isolate cuts a machine from the others, in one direction or both, and leaves
// it its clients.
func (n *faultInjector) isolate(m *machine) {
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
func (n *faultInjector) partition(m *machine) {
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
func (n *faultInjector) slowLink() {
	from := pick(n.w, n.anyName(), pick(n.w, n.clients...).name)
	link := [2]string{from, n.anyMachine().addr}
	delay := n.w.between(10*time.Millisecond, 300*time.Millisecond)
	n.net.delays[link] = delay
	n.w.note("link slowed", link, delay)
	n.w.after(n.w.between(0, 6*time.Second), func() { delete(n.net.delays, link) })
}

func (n *faultInjector) anyName() string {
	if n.w.chance(0.3) {
		return pick(n.w, n.clients...).p.name
	}
	return n.anyMachine().addr
}

func (n *faultInjector) cutLink() {
	a, b := n.anyName(), n.anyMachine().addr
	n.cut([2]string{a, b}, [2]string{b, a})
}

func (n *faultInjector) cutOneWay() { n.cut([2]string{n.anyName(), n.anyName()}) }

func (n *faultInjector) anyProcess() *process {
	if m := n.anyMachine(); m.p != nil && n.w.chance(0.8) {
		return m.p
	}
	return pick(n.w, n.clients...).p
}

func (n *faultInjector) pause() {
	p := n.anyProcess()
	p.pausedUntil = n.w.now + n.faultDuration()
	n.w.note("pause", p.name, p.pausedUntil)
}

func (n *faultInjector) stallDisk(m *machine) {
	m.disk.stalledUntil = n.w.now + 2*n.faultDuration()
	n.w.note("disk stall", m.addr, m.disk.stalledUntil)
}

// fillDisks leaves some disks less than their reserve, as another program might.
func (n *faultInjector) fillDisks() {
	for range pick(n.w, 1, 1, 3) {
		m := n.anyMachine()
		m.disk.free = diskReserve * 7 / 8
		n.w.note("disk filled", m.addr)
		n.w.after(time.Second+n.faultDuration(), func() { m.disk.free = 0 })
	}
}

func (n *faultInjector) makeNetworkUnreliable() {
	n.net.unreliability = pick(n.w, 0, 0.002, 0.02, 0.1)
	n.w.logf("unreliability %v", n.net.unreliability)
}

func (n *faultInjector) breakStreams() {
	p := n.anyProcess()
	n.w.note("streams broken", p.name)
	n.net.hangUpAll(p, n.w.chance(0.7))
}

func (n *faultInjector) jumpClock() {
	p := n.anyProcess()
	p.skew += n.w.between(-2*time.Second, pick(n.w, 2*time.Second, time.Hour))
	n.w.note("clock jump", p.name, p.skew)
}

// restart stops a node as a signal would.
func (n *faultInjector) restart() {
	m := n.anyMachine()
	if p, node := m.p, m.node; node != nil {
		p.Go(func() {
			node.Retire(context.Background())
			_ = node.Stop() // the machine sees to failures
			n.w.note("clean stop", m.addr)
			n.w.after(0, func() {
				if m.p == p {
					n.crashAndRestart(m)
				}
			})
		})
	}
}

// moveAddress spares small clusters, whose clients might know of no node that has stayed. A
// cluster is small too until its first nodes have joined.
func (n *faultInjector) moveAddress() {
	joined := !slices.ContainsFunc(n.machines[:min(n.initialNodes, 3)], func(m *machine) bool { return m.id == 0 })
	if m := n.anyMachine(); !n.moved && n.initialNodes >= 3 && joined {
		n.crashAndRestart(m)
		n.moved = true
		m.addr = "moved-" + m.addr
		n.w.note("address changed", m.addr)
	}
}

func (n *faultInjector) loseDisk() {
	if m := n.anyMachine(); n.canLoseDisk {
		n.crashAndRestart(m)
		n.canLoseDisk = false
		m.replaceDisk()
		n.w.note("disk lost", m.addr)
	}
}
