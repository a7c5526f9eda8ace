package sim

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// watcher follows what nodes trace and send. It counts rare paths, holds replicas to
// their promises, and lets faults and scripts strike at chosen moments.
type watcher struct {
	*cluster
	triggers  map[events.Step][]func(moment)
	dropRules []*dropRule
	// checksVotes is set in the runs that pay for reading every Raft frame.
	checksVotes bool
	// rangeTombstoneMinKeys replaces a DeleteRange's own threshold, which a run's few keys never reach.
	rangeTombstoneMinKeys int64
	// awaited holds the calls whose answers are counted.
	awaited map[openCall]api.Op
	// raftBytes counts the Raft traffic, beyond bare heartbeats.
	raftBytes int
	// damaged is set once a script has changed a replica behind its node's back.
	damaged bool
}

// moment is a step that a node has just taken.
type moment struct {
	events.Trace
	m *machine
}

// voteGranted is a step that the watcher sees on the network, since Raft does not trace it.
const voteGranted events.Step = "vote granted"

// dropRule reports whether a Raft message is to be lost.
type dropRule func(from, to *machine, group kv.RangeID, m *pb.Message) bool

type openCall struct {
	caller, server *process
	tag            uint64
}

// vote is one that a replica has told another of.
type vote struct {
	voter, candidate kv.ReplicaID
	term             kv.Term
}

func newWatcher(c *cluster) *watcher {
	return &watcher{
		cluster: c, triggers: map[events.Step][]func(moment){}, awaited: map[openCall]api.Op{},
		checksVotes: c.w.chance(0.5), rangeTombstoneMinKeys: pick[int64](c.w, 0, 1, 256),
	}
}

// when calls f once, at the next such moment. It runs on the node's task.
func (wt *watcher) when(step events.Step, f func(moment)) {
	wt.triggers[step] = append(wt.triggers[step], f)
}

// withhold loses Raft messages until it is released.
func (wt *watcher) withhold(s dropRule) (release func()) {
	wt.dropRules = append(wt.dropRules, &s)
	return func() {
		wt.dropRules = slices.DeleteFunc(wt.dropRules, func(other *dropRule) bool { return other == &s })
	}
}

func (wt *watcher) happen(now moment) {
	wt.w.reached[string(now.Step)]++
	id := replicaName{now.Range, now.Replica}
	switch now.Step {
	case events.Serving:
		now.m.id = now.Node
	case events.ReplicasDiffer:
		if !wt.damaged {
			wt.w.failf("%s finds that the replicas of range %d differ", now.m.addr, id.group)
		}
	case events.ReplicaRemoved:
		now.m.disk.removed[id] = true
	case events.ReplicaCreated:
		if now.m.disk.removed[id] {
			wt.w.failf("replica %d of range %d was removed from %s, and has come back", id.replica, id.group, now.m.addr)
		}
		if wt.behindLog(now.m, now.Range) {
			wt.w.note("replica created behind a truncated log")
		}
	}
	if traps := wt.triggers[now.Step]; traps != nil {
		delete(wt.triggers, now.Step)
		for _, f := range traps {
			f(now)
		}
	}
}

func (wt *watcher) behindLog(m *machine, group kv.RangeID) bool {
	s, _ := m.disk.replica(group)
	return slices.ContainsFunc(wt.machines, func(other *machine) bool { return other.disk.truncated(group) > s.Applied.Index })
}

// sent returns the message that is to cross in place of m.
func (wt *watcher) sent(from, to *process, purpose rpc.Purpose, m rpc.Message) rpc.Message {
	switch m := m.(type) {
	case *rpc.Chunk:
		if purpose == rpc.ForRaft && len(m.Payload) > 4 {
			return wt.raftSent(from.machine, to.machine, m)
		}
	case *rpc.RequestFrame:
		for i := range m.Requests {
			wt.requestSent(from, to, &m.Requests[i])
		}
	case *rpc.ResponseFrame:
		for _, r := range m.Responses {
			wt.responseSent(openCall{to, from, r.Tag}, r)
		}
	}
	return m
}

func (wt *watcher) raftSent(from, to *machine, frame *rpc.Chunk) *rpc.Chunk {
	wt.raftBytes += len(frame.Payload)
	if !wt.checksVotes && len(wt.dropRules) == 0 {
		return frame
	}
	filtered, err := multiraft.FilterFrame(frame.Payload, func(group kv.RangeID, m *pb.Message) bool {
		switch v := (vote{kv.ReplicaID(m.GetFrom()), kv.ReplicaID(m.GetTo()), kv.Term(m.GetTerm())}); {
		case m.GetType() == pb.MsgVote:
			v.candidate = v.voter
			fallthrough
		case m.GetType() == pb.MsgVoteResp && !m.GetReject():
			from.votes[group] = v
			wt.happen(moment{events.Trace{Step: voteGranted, Node: from.id, Range: group, Replica: v.voter}, from})
		}
		return !slices.ContainsFunc(wt.dropRules, func(lose *dropRule) bool { return (*lose)(from, to, group, m) })
	})
	if err != nil {
		wt.w.failf("%s sent a bad frame: %v", from.addr, err)
	}
	return &rpc.Chunk{Payload: filtered, Syncs: frame.Syncs}
}

// checkVotes fails the run if a crash has left a replica free to vote again.
func (m *machine) checkVotes() {
	m.disk.read(func(v *store.View) {
		for _, group := range slices.Sorted(maps.Keys(m.votes)) {
			cast, stored := m.votes[group], v.HardState(group)
			kept := stored.Term > cast.term || (stored.Term == cast.term && stored.Vote == cast.candidate)
			if !kept && ranges.MinReplicaID(v, group) <= cast.voter {
				m.w.failf("%s has forgotten its vote in term %d of range %d", m.addr, cast.term, group)
			}
		}
	})
	clear(m.votes)
}

func (wt *watcher) requestSent(from, to *process, q *api.Request) {
	switch q.Op {
	case api.OpWrite:
		w := kv.ReadWrite(wire.NewReader(q.Body))
		switch w.Kind {
		case kv.DeleteRange:
			w.Delta = wt.rangeTombstoneMinKeys
			q.Body = w.Encode()
		case kv.Prewrite, kv.AsyncPrewrite:
			wt.awaited[openCall{from, to, q.Tag}] = q.Op
		case kv.PinLocks:
			wt.w.reached["async commit recovered"]++
		case kv.DemoteLock:
			wt.w.reached["async lock demoted"]++
		}
		wt.writes.sent(from, &w)
		if from.onWrite != nil {
			from.onWrite(w.Kind)
		}
	case api.LowerBarrier.Op:
		if lower := new(api.LowerRequest); wire.Unmarshal(q.Body, lower) == nil && lower.ReadTS != 0 { // or it has been given up
			wt.awaited[openCall{from, to, q.Tag}] = q.Op
		}
	case api.Claim.Op:
		wt.w.reached["keys claimed"]++
	}
}

func (wt *watcher) responseSent(call openCall, r api.Response) {
	op := wt.awaited[call]
	delete(wt.awaited, call)
	var lowered api.Lowered
	switch {
	case r.Code == api.OutcomeCollected:
		wt.w.note("retry's record was collected")
	case r.Code == api.TooOld:
		wt.w.note("reader too old")
	case op == api.OpWrite && r.Code == api.Aborted:
		wt.w.note("late lock refused")
	case op == api.LowerBarrier.Op && r.Code == api.OK && wire.Unmarshal(r.Body, &lowered) == nil && !lowered.Held:
		wt.w.note("barrier lapsed")
	}
}

// logHandler counts a node's messages, for scenarios about what operators are told, and
// copies them to the run's log.
type logHandler struct{ *machine }

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || h.w.log != nil
}

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	h.w.logged[r.Message]++
	if h.w.log == nil {
		return nil
	}
	line := r.Message
	for a := range r.Attrs {
		line += " " + a.String()
	}
	h.w.logf("%s %s", h.addr, line)
	return nil
}

func (h logHandler) WithAttrs([]slog.Attr) slog.Handler { return h }

func (h logHandler) WithGroup(string) slog.Handler { return h }
