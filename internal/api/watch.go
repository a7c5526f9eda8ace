package api

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// The methods that watchers use. Package watch explains how they fit together. Those whose
// response is a [Packed] carry bulk data, which is not put into msgpack.
var (
	// AwaitChanges reports whether the node's leaders may have changes. If none has, it waits a little.
	AwaitChanges = newMethod[AwaitRequest, bool](160, OpInfo{Name: "AwaitChanges", Scope: ScopeNode})
	// RaiseBarriers raises a barrier at each of the node's leaders, and lists those in a NodeChanges.
	RaiseBarriers = newMethod[CloseRequest, Packed](161, OpInfo{Name: "RaiseBarriers", Scope: ScopeNode})
	// CloseTimestamp closes a timestamp at the node's leaders, wakes none, and answers with a NodeChanges.
	CloseTimestamp = newMethod[CloseRequest, Packed](162, OpInfo{Name: "CloseTimestamp", Scope: ScopeNode})
	// ReadChanges closes a timestamp in one range, and answers with a ChangePage.
	ReadChanges = newMethod[ChangesRequest, Packed](163, OpInfo{Name: "ReadChanges", Scope: ScopeUserRange, Timeout: time.Minute})
	// GetEpoch returns the cluster's epoch.
	GetEpoch = newMethod[None, kv.Epoch](164, OpInfo{Name: "GetEpoch", Scope: ScopeSystemRange})
	// NoteRestore begins a new epoch, which ends every cursor.
	NoteRestore = newMethod[None, None](165, OpInfo{Name: "NoteRestore", Scope: ScopeSystemRange})
	// SetHold creates or moves a hold.
	SetHold = newMethod[kv.Hold, None](166, OpInfo{Name: "SetHold", Scope: ScopeSystemRange})
	// ReleaseHold removes the hold with a name, if there is one.
	ReleaseHold = newMethod[string, None](167, OpInfo{Name: "ReleaseHold", Scope: ScopeSystemRange, Changes: true})
	// ListHolds returns the hold with a name, if there is one, or all holds if the name is empty.
	ListHolds = newMethod[string, []HoldStatus](168, OpInfo{Name: "ListHolds", Scope: ScopeSystemRange})
)

// Packed is a response's body that has an encoding of its own.
type Packed []byte

// MaxChangeBytes is the most changes that one response carries, unless a single one is larger.
const MaxChangeBytes = 4 << 20

// HoldStatus is a hold, with its age by the clock that judges it.
type HoldStatus struct {
	Hold kv.Hold
	Age  time.Duration
}

// AwaitRequest is the request of AwaitChanges.
type AwaitRequest struct {
	// Spans is a packed kv.Spans.
	Spans []byte
	After kv.OracleTS
}

// CloseRequest is the request of RaiseBarriers and of CloseTimestamp.
type CloseRequest struct {
	// Spans is a packed kv.Spans. The request is for the ranges that overlap it.
	Spans []byte
	// Barrier names the barriers to raise or to lower, if any.
	Barrier kv.RequestID
	// Through is the timestamp to close. The changes above After are wanted.
	After, Through kv.OracleTS
}

// NodeChanges is a node's account of its replicas in some spans.
type NodeChanges struct {
	// Fenced is the node's kv.Epoch.Fenced.
	Fenced uint64
	// Leaders has those that did what was asked. None has confirmed its leadership.
	Leaders []LeaderChanges
	// Terms has every replica, leader or not, so that the caller can confirm other nodes' leaders.
	Terms []ReplicaTerm
	// Changes is in no order.
	Changes kv.Changes
}

// LeaderChanges is one leader's part of a NodeChanges.
type LeaderChanges struct {
	Range      kv.RangeID
	Generation kv.Generation
	Term       kv.Term
	Span       kv.Span
	Members    kv.Members
	// Since is the timestamp above which the response has all of the range's changes in the
	// request's spans, up to the closed one.
	Since kv.Timestamp
	// BarrierHeld is set if the request's barrier was still up.
	BarrierHeld bool
}

// ReplicaTerm says that a replica has not yet voted in any later term.
type ReplicaTerm struct {
	Range   kv.RangeID
	Replica kv.ReplicaID
	Term    kv.Term
}

// Encode returns n as a response's body.
func (n *NodeChanges) Encode() Packed {
	b := make([]byte, 0, 16+64*len(n.Leaders)+8*len(n.Terms)+len(n.Changes))
	b = wire.AppendUint(b, n.Fenced)
	b = wire.AppendUint(b, uint64(len(n.Leaders)))
	for i := range n.Leaders {
		b = n.Leaders[i].append(b)
	}
	b = wire.AppendUint(b, uint64(len(n.Terms)))
	for _, t := range n.Terms {
		b = wire.AppendUint(b, t.Range)
		b = wire.AppendUint(b, t.Replica)
		b = wire.AppendUint(b, t.Term)
	}
	return append(b, n.Changes...)
}

func (l *LeaderChanges) append(b []byte) []byte {
	b = wire.AppendUint(b, l.Range)
	b = wire.AppendUint(b, l.Generation)
	b = wire.AppendUint(b, l.Term)
	b = wire.AppendBytes(b, l.Span.Start)
	b = wire.AppendBytes(b, l.Span.End)
	b = l.Since.Append(b)
	b = wire.AppendBool(b, l.BarrierHeld)
	b = wire.AppendUint(b, uint64(len(l.Members)))
	for _, m := range l.Members {
		b = wire.AppendUint(b, m.Replica)
		b = wire.AppendUint(b, m.Node)
		b = append(b, byte(m.Role))
	}
	return b
}

// DecodeNodeChanges undoes Encode. The result aliases body.
func DecodeNodeChanges(body Packed) (n NodeChanges, err error) {
	r := wire.NewReader(body)
	n.Fenced = r.Uint()
	n.Leaders = make([]LeaderChanges, r.Count(9))
	for i := range n.Leaders {
		n.Leaders[i] = readLeaderChanges(r)
	}
	n.Terms = make([]ReplicaTerm, r.Count(3))
	for i := range n.Terms {
		n.Terms[i] = ReplicaTerm{Range: kv.RangeID(r.Uint()), Replica: kv.ReplicaID(r.Uint()), Term: kv.Term(r.Uint())}
	}
	n.Changes = r.Rest()
	return n, r.Err()
}

func readLeaderChanges(r *wire.Reader) LeaderChanges {
	l := LeaderChanges{
		Range:       kv.RangeID(r.Uint()),
		Generation:  kv.Generation(r.Uint()),
		Term:        kv.Term(r.Uint()),
		Span:        kv.Span{Start: r.Bytes(), End: r.Bytes()},
		Since:       kv.ReadTimestamp(r),
		BarrierHeld: r.Bool(),
		Members:     make(kv.Members, r.Count(3)),
	}
	for i := range l.Members {
		l.Members[i] = kv.Member{Replica: kv.ReplicaID(r.Uint()), Node: kv.NodeID(r.Uint()), Role: kv.Role(r.Byte())}
	}
	return l
}

// ChangesRequest asks the range that holds Span.Start for its first changes in (After, Through].
type ChangesRequest struct {
	Span    kv.Span
	After   kv.ChangeID
	Through kv.OracleTS
	// Bytes bounds the size of the page. With AtLeastOne, its first change may be larger.
	Bytes      int
	AtLeastOne bool
}

// ChangePage is the response of ReadChanges.
type ChangePage struct {
	// Fenced is the node's kv.Epoch.Fenced.
	Fenced uint64
	// End is where the range's part of the span ends.
	End []byte
	// Next is the first change that did not fit. Its timestamp is zero if all did.
	Next kv.ChangeID
	// Changes is in order.
	Changes kv.Changes
}

// Encode returns p as a response's body.
func (p *ChangePage) Encode() Packed {
	b := make([]byte, 0, 64+len(p.End)+len(p.Next.Key)+len(p.Changes))
	b = wire.AppendUint(b, p.Fenced)
	b = wire.AppendBytes(b, p.End)
	b = p.Next.Append(b)
	return append(b, p.Changes...)
}

// DecodeChangePage undoes Encode. The result aliases body.
func DecodeChangePage(body Packed) (ChangePage, error) {
	r := wire.NewReader(body)
	p := ChangePage{Fenced: r.Uint(), End: r.Bytes(), Next: kv.ReadChangeID(r), Changes: r.Rest()}
	return p, r.Err()
}
