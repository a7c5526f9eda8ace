package replica

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/multiraft"
)

// groupHandler is a replica's multiraft.Handler.
type groupHandler struct {
	replica *replica
	terms   *termManager
}

// StatusChanged implements multiraft.Handler.
func (h groupHandler) StatusChanged() { h.terms.statusChanged(h.replica) }

// Propose implements multiraft.Handler.
func (h groupHandler) Propose() {
	if l := h.replica.leader; l != nil {
		l.writes.flush()
	}
}

// SendSnapshot implements multiraft.Handler.
func (h groupHandler) SendSnapshot(request multiraft.SnapshotRequest) {
	h.terms.snapshots.Send(newSnapshotSource(h.replica, request, h.terms.exec, h.terms.copies))
}

// termManager gives a replica a leader for each term in which it serves, and ends that
// leader with its term.
type termManager struct {
	self      kv.NodeID
	exec      executor
	activity  *activity
	refuser   *refuser
	copies    *copyGuard
	ops       RangeOps
	system    SystemClient
	methods   MethodRunner
	snapshots SnapshotSender
	clock     Clock
	expirer   Expirer
	log       *events.Log
	locks     *lockService
}

func (m *termManager) statusChanged(r *replica) {
	m.activity.markChanged(&r.member)
	if l := r.leader; l != nil {
		r.leader = nil
		l.end()
		m.locks.termEnded(l)
	}
	status, host := r.group.Status(), m.exec.host
	// A new leader needs the system range before it can write, which the old one may have led too.
	if last := r.leaders.last; status.Serving && last != 0 && !host.Live(last) {
		m.system.Suspect(last)
	}
	previous := r.leaders.last
	if event := r.leaders.observe(&r.member, m.self, host.Live); event != nil {
		m.log.Add(*event)
	}
	if status.Serving {
		m.begin(r, status.Term)
		m.locks.termBegan(r, previous)
	}
}

func (m *termManager) begin(r *replica, number kv.Term) {
	t := &term{member: &r.member, number: number, began: m.exec.tasks.Now()}
	l := &leader{
		term:       t,
		writes:     writePipeline{term: t, refuser: m.refuser, oracle: loopOracle{m.system, m.exec}},
		leadership: leadership{term: t, self: m.self, history: &r.leaders, activity: m.activity},
		load:       loadStats{quietSince: t.began},
	}
	l.operations = operations{term: t, exec: m.exec, ops: m.ops, activity: m.activity}
	l.expiry = expiryGate{term: t, exec: m.exec, clock: m.clock, expirer: m.expirer, notBefore: t.began}
	l.handle = newHandle(r, l, m.exec, m.refuser, m.copies)
	r.leader = l
	if r.id == kv.SystemRange {
		m.methods.SystemLeaderStarted(l.handle)
		return
	}
	// In a range's first term, nobody has led its keys since the leader that split it off.
	if number == multiraft.InitialPosition.Term+1 && !r.inheritedTS.IsZero() {
		l.writes.timestamps.initialize(r.inheritedTS)
	} else {
		l.writes.initialize()
		l.expiry.notBefore = t.began.Add(ExpiryGrace)
	}
	m.expirer.Lead(l.handle, l.expiry.notBefore)
	m.system.Publish(r.state.Desc)
}

// loopOracle fetches timestamps for the loop.
type loopOracle struct {
	system SystemClient
	exec   executor
}

// request has the loop call done with a timestamp that was issued after this call.
func (o loopOracle) request(done func(kv.OracleTS, error)) {
	o.system.RequestTimestamp(func(ts kv.OracleTS, err error) {
		o.exec.post(func() { done(ts, err) })
	})
}
