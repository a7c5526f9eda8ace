package sim

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/events"
)

// The steps of a protocol are milliseconds apart, and faults at random times seldom
// fall between them. These faults wait for a step.

var triggerSteps = []events.Step{
	voteGranted, events.SnapshotInstalled, events.ReplicaCreated, events.ReplicaRemoved, events.VotersChanged, events.RangeSplit,
	events.MergeBegun, events.FreezeConfirmed, events.RangesMerged, events.GarbageCollected,
}

// triggeredFault picks one kind of moment. Each call of the function that it returns arms
// two faults, which are injected just after the next two such moments.
func (n *faultInjector) triggeredFault() func() {
	what := pick(n.w, triggerSteps...)
	if n.w.chance(0.3) {
		what = pick(n.w, events.MergeBegun, events.FreezeConfirmed)
	}
	armed := 0
	var trigger func(moment)
	trigger = func(now moment) {
		n.w.after(n.w.between(0, pick(n.w, 0, 300*time.Microsecond, 5*time.Millisecond)), func() {
			if n.healed {
				return
			}
			n.w.note("triggered fault", what)
			n.injectAt(now)
			armed--
			if armed > 0 {
				n.watch.when(what, trigger)
			}
		})
	}
	return func() {
		armed += 2
		if armed == 2 {
			n.watch.when(what, trigger)
		}
	}
}

// injectAt injects a random fault, usually on the machine where the moment happened.
func (n *faultInjector) injectAt(now moment) {
	m := now.m
	if n.w.chance(0.3) {
		m = n.anyMachine()
	}
	switch n.w.IntN(11) {
	case 0:
		n.isolate(m)
	case 1:
		n.stallDisk(m)
	case 2:
		n.withholdFromReplica(n.anyMachine(), now.Range)
	case 3:
		n.withholdFromReplica(m, 0)
	case 4:
		n.crashAndRestart(m)
	case 5, 6, 7:
		n.crashInSync(m)
	case 8:
		n.crashAllNow()
	default:
		m.crash(false)
		n.w.after(n.w.between(0, 20*time.Millisecond), m.start)
	}
}

// withholdMergeOutcome keeps the end of a merge from a replica that has agreed to it, until
// only a snapshot can bring it.
func (n *faultInjector) withholdMergeOutcome() {
	n.watch.when(events.MergeBegun, func(left moment) {
		n.watch.when(events.FreezeConfirmed, func(now moment) {
			if now.m == left.m || n.healed {
				return
			}
			release := n.watch.withhold(func(_, to *machine, g kv.RangeID, msg *pb.Message) bool {
				return to == now.m && g == left.Range && (msg.GetType() == pb.MsgApp || msg.GetType() == pb.MsgHeartbeat)
			})
			n.w.note("merge outcome withheld", now.m.addr, left.Range)
			n.w.after(n.w.between(time.Second, 6*time.Second), release)
		})
	})
}

// withholdFromReplica keeps a replica behind, or with no group all of a machine's, while its
// node seems well to the others.
func (n *faultInjector) withholdFromReplica(m *machine, group kv.RangeID) {
	lost := pick(n.w, nil, []pb.MessageType{pb.MsgApp}, []pb.MessageType{pb.MsgApp, pb.MsgHeartbeat})
	n.w.note("replica kept behind", m.addr, group, lost)
	n.w.after(n.faultDuration()+n.faultDuration(), n.watch.withhold(func(_, to *machine, g kv.RangeID, msg *pb.Message) bool {
		return to == m && (group == 0 || g == group) && (lost == nil || slices.Contains(lost, msg.GetType()))
	}))
}

func (n *faultInjector) withholdFromAnyReplica() {
	if m, s := n.anyMachine(), n.holders()[n.w.IntN(len(keys))]; s.Desc != nil {
		n.withholdFromReplica(m, pick(n.w, 0, kv.SystemRange, s.Desc.ID, s.Desc.ID))
	}
}

// atWrite calls f as some client next sends one of some kinds of write.
func (n *faultInjector) atWrite(f func(*clientProgram), kinds ...kv.WriteKind) {
	c := pick(n.w, n.writers...)
	p := c.p
	p.onWrite = func(kind kv.WriteKind) {
		if slices.Contains(kinds, kind) {
			p.onWrite = nil
			f(c)
		}
	}
}

// killClient kills a client at some step of a commit, just after it is sent or answered.
func (n *faultInjector) killClient() {
	n.atWrite(func(c *clientProgram) {
		p := c.p
		n.w.after(n.w.between(0, pick(n.w, 0, 20*time.Millisecond)), func() {
			if c.p == p {
				n.w.note("client killed", p.name)
				n.net.hangUpAll(p, true)
				p.kill()
				c.start()
			}
		})
	}, pick(n.w, kv.OnePhaseCommit, kv.Prewrite, kv.Prewrite, kv.AsyncPrewrite, kv.AsyncPrewrite, kv.Commit, kv.LastAgentCommit, kv.ResolveLocks, kv.DropTxnRecords))
}

// stallClient stops a client in the middle of a write, for long enough to be given
// up for dead. It may also miss the answer.
func (n *faultInjector) stallClient() {
	n.atWrite(func(c *clientProgram) {
		p := c.p
		n.stall(p)
		if n.w.chance(0.5) {
			n.w.after(0, func() { n.net.hangUpAll(p, true) })
		}
	}, pick(n.w, []kv.WriteKind{kv.Prewrite}, []kv.WriteKind{kv.Prewrite, kv.AsyncPrewrite}, []kv.WriteKind{kv.AsyncPrewrite}, []kv.WriteKind{kv.Commit, kv.LastAgentCommit}, []kv.WriteKind{kv.Increment, kv.CompareAndSwap, kv.OnePhaseCommit})...)
}

// delayLock holds up what a client sends to one machine, from its next lock on, until
// the locks that it has elsewhere are given up.
func (n *faultInjector) delayLock() {
	n.atWrite(func(c *clientProgram) {
		link := [2]string{c.name, n.anyMachine().addr}
		n.net.delays[link] = n.w.between(2*time.Second, 4*time.Second)
		n.w.note("lock delayed", link)
		n.w.after(10*time.Millisecond, func() { delete(n.net.delays, link) })
	}, kv.Prewrite, kv.AsyncPrewrite)
}

// stallReader stops a client between two reads, so that its protected timestamp lapses.
func (n *faultInjector) stallReader() {
	n.workload.onReaderPause = func(p *process) {
		n.workload.onReaderPause = nil
		n.stall(p)
	}
}

func (n *faultInjector) stall(p *process) {
	p.pausedUntil = n.w.now + n.w.between(time.Second, 5*time.Second)
	n.w.note("client stalled", p.name, p.pausedUntil)
}
