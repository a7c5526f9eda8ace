package multiraft

import (
	"encoding/binary"

	"go.etcd.io/raft/v3"

	"github.com/shardd/shardd/internal/base/kv"
)

// ReadIndex calls done(true) once a majority has shown that this replica still led
// at some moment after the call, and it has applied all that was committed by
// then. State read afterwards is linearizable; no clock is involved. It calls
// done(false) if this replica is not serving, or stops first.
func (g *Group) ReadIndex(done func(ok bool)) {
	if !g.status.Serving {
		done(false)
		return
	}
	g.reads.next = append(g.reads.next, done)
	g.wake()
	g.host.dirty.add(g)
}

// reads batches confirmations. One ReadIndex is in flight at a time, and a read
// never joins one that has been sent. Heartbeats repeat it until it is answered.
type reads struct {
	next    []func(bool)
	asked   []func(bool)
	context uint64 // of asked
	behind  []confirmedReads
}

type confirmedReads struct {
	index kv.Index
	done  []func(bool)
}

func (r *reads) idle() bool { return len(r.next)+len(r.asked)+len(r.behind) == 0 }

func (r *reads) canAsk() bool { return len(r.next) > 0 && len(r.asked) == 0 }

func (r *reads) ask(node *raft.RawNode) {
	if r.canAsk() {
		r.asked, r.next = r.next, nil
		r.context++
		node.ReadIndex(binary.BigEndian.AppendUint64(nil, r.context))
	}
}

func (r *reads) askAgain() {
	r.next, r.asked = append(r.asked, r.next...), nil
	r.context++
}

func (r *reads) confirmed(rs raft.ReadState) {
	if binary.BigEndian.Uint64(rs.RequestCtx) == r.context {
		r.behind = append(r.behind, confirmedReads{kv.Index(rs.Index), r.asked})
		r.asked = nil
	}
}

func (r *reads) release(applied kv.Index) {
	for len(r.behind) > 0 && r.behind[0].index <= applied {
		batch := r.behind[0].done
		r.behind[0].done, r.behind = nil, r.behind[1:]
		for _, done := range batch {
			done(true)
		}
	}
}

func (r *reads) fail() {
	all := append(r.behind, confirmedReads{done: r.asked}, confirmedReads{done: r.next})
	*r = reads{context: r.context + 1}
	for _, batch := range all {
		for _, done := range batch.done {
			done(false)
		}
	}
}
