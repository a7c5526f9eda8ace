package multiraft

import (
	"bytes"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/wire"
)

// A frame is a header and any number of envelopes, packed as varints. Decoding
// costs one allocation a message and copies no entry.

// maxEnvelopes is more than fit in a frame before its sender ends it.
const maxEnvelopes = frameBytes / 9

type frame struct {
	frameHeader
	envelopes []*envelope
}

type frameHeader struct {
	incarnation Incarnation
	interested  bool // the sender wants heartbeats
	full        bool // the sender's disk is nearly full
}

func (h frameHeader) append(b []byte) []byte {
	return wire.AppendBool(wire.AppendBool(wire.AppendUint(b, h.incarnation), h.interested), h.full)
}

type envelopeKind uint8

const (
	kindRaft    envelopeKind = iota // any other message of raft's
	kindQuiesce                     // a leader's last heartbeat before it quiesces
	kindUrgent                      // an append whose commit index is to be applied at once
	kindWake                        // a replica asks another to end its quiescence
	kindMissing                     // the replica that was addressed is not on its node
)

// extrasFlag, beside an envelope's kind, says that it has the fields which most appends and their
// answers leave at zero. They would be a quarter of such an envelope.
const extrasFlag = 0x80

// envelope is one group's message in a frame.
type envelope struct {
	kind  envelopeKind
	group GroupID
	// unneeded, in a heartbeat, is the index up to which the leader needs no entry.
	unneeded Index
	msg      pb.Message

	// What msg's fields point to.
	typ        pb.MessageType
	numbers    [6]uint64
	rejectHint uint64
	reject     bool
}

// detach lets go of the frame's buffer, for a message without entries.
func (e *envelope) detach() { e.msg.Context = bytes.Clone(e.msg.Context) }

func appendEnvelope(b []byte, kind envelopeKind, group GroupID, unneeded Index, m *pb.Message) []byte {
	first := byte(kind)
	if unneeded != 0 || m.GetRejectHint() != 0 || m.GetReject() || m.Context != nil {
		first |= extrasFlag
	}
	b = append(b, first, byte(m.GetType()))
	b = wire.AppendUint(b, group)
	for _, n := range [...]uint64{m.GetFrom(), m.GetTo(), m.GetTerm(), m.GetLogTerm(), m.GetIndex(), m.GetCommit()} {
		b = wire.AppendUint(b, n)
	}
	if first&extrasFlag != 0 {
		b = wire.AppendUint(b, unneeded)
		b = wire.AppendUint(b, m.GetRejectHint())
		b = wire.AppendBool(b, m.GetReject())
		b = wire.AppendBytes(b, m.Context)
	}
	b = wire.AppendUint(b, uint64(len(m.Entries)))
	for _, e := range m.Entries {
		b = wire.AppendBytes(append(wire.AppendUint(b, e.GetTerm()), byte(e.GetType())), e.Data)
	}
	return b
}

func decodeFrame(data []byte) (frame, error) {
	r := wire.NewReader(data)
	f := frame{frameHeader: frameHeader{Incarnation(r.Uint()), r.Bool(), r.Bool()}}
	for r.More() {
		e := readEnvelope(r)
		if !e.valid() || len(f.envelopes) == maxEnvelopes {
			return frame{}, fmt.Errorf("%w: a Raft message of kind %d and type %v", wire.ErrMalformed, e.kind, e.typ)
		}
		f.envelopes = append(f.envelopes, e)
	}
	return f, r.Err()
}

func readEnvelope(r *wire.Reader) *envelope {
	first := r.Byte()
	e := &envelope{kind: envelopeKind(first &^ extrasFlag), typ: pb.MessageType(r.Byte()), group: GroupID(r.Uint())}
	m := &e.msg
	n := &e.numbers
	for i := range n {
		n[i] = r.Uint()
	}
	if first&extrasFlag != 0 {
		e.unneeded = Index(r.Uint())
		e.rejectHint = r.Uint()
		e.reject = r.Bool()
		m.Context = r.Bytes()
	}
	m.Type = &e.typ
	m.Reject = &e.reject
	m.From = &n[0]
	m.To = &n[1]
	m.Term = &n[2]
	m.LogTerm = &n[3]
	m.Index = &n[4]
	m.Commit = &n[5]
	m.RejectHint = &e.rejectHint
	if count := r.Count(3); count > 0 {
		m.Entries = make([]*pb.Entry, count)
		for i := range m.Entries {
			pos := Position{Index: Index(m.GetIndex()) + 1 + Index(i), Term: Term(r.Uint())}
			m.Entries[i] = newEntry(pos, pb.EntryType(r.Byte()), r.Bytes())
		}
	}
	return e
}

// valid admits only the messages that one host sends to another.
func (e *envelope) valid() bool {
	switch e.kind {
	case kindWake, kindMissing:
		return e.typ == 0
	case kindRaft, kindQuiesce, kindUrgent:
		return e.validRaftMessage()
	default:
		return false
	}
}

func (e *envelope) validRaftMessage() bool {
	if e.msg.GetTerm() == 0 {
		return false
	}
	switch e.typ {
	case pb.MsgHeartbeat, pb.MsgHeartbeatResp:
		return len(e.msg.Context) == 0 || len(e.msg.Context) == 8
	case pb.MsgApp, pb.MsgAppResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgTimeoutNow:
		return true
	default:
		return false
	}
}

// newEntry makes an entry, and all that its fields point to, with one allocation.
func newEntry(pos Position, typ pb.EntryType, data []byte) *pb.Entry {
	e := &struct {
		pb.Entry
		index, term uint64
		typ         pb.EntryType
	}{index: uint64(pos.Index), term: uint64(pos.Term), typ: typ}
	e.Index = &e.index
	e.Term = &e.term
	e.Type = &e.typ
	e.Data = data
	return &e.Entry
}
