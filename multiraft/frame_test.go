package multiraft

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/base/wire/wiretest"
)

func TestFrameKeepsEveryField(t *testing.T) {
	number := func(n uint64) *uint64 { return new(n << 33) }
	m := &pb.Message{
		Type: pb.MsgApp.Enum(), From: number(1), To: number(2), Term: number(3), LogTerm: number(4), Index: new(uint64(5)),
		Commit: number(6), RejectHint: number(7), Reject: new(true), Context: []byte("context"),
		Entries: []*pb.Entry{
			newEntry(Position{Index: 6, Term: 2}, pb.EntryNormal, nil),
			newEntry(Position{Index: 7, Term: 3}, pb.EntryConfChangeV2, []byte("data")),
		},
	}
	header := frameHeader{incarnation: 8, interested: true}
	data := appendEnvelope(header.append(nil), kindRaft, 9, 10, m)
	f, err := decodeFrame(data)
	if err != nil {
		t.Fatal(err)
	}
	if e := f.envelopes[0]; f.frameHeader != header || e.group != 9 || e.unneeded != 10 || !proto.Equal(&e.msg, m) {
		t.Errorf("got %+v and %+v", f.frameHeader, e)
	}
	for n := len(header.append(nil)) + 1; n < len(data); n++ {
		if _, err := decodeFrame(data[:n]); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
}

func TestEachExtraFieldIsKeptByItself(t *testing.T) {
	type sent struct {
		unneeded, rejectHint uint64
		reject               bool
		context              []byte
	}
	for _, want := range []sent{{}, {unneeded: 1}, {rejectHint: 1}, {reject: true}, {context: []byte("context")}} {
		m := &pb.Message{Type: pb.MsgAppResp.Enum(), Term: new(uint64(2)), RejectHint: &want.rejectHint, Reject: &want.reject, Context: want.context}
		f, err := decodeFrame(appendEnvelope(frameHeader{}.append(nil), kindRaft, 1, Index(want.unneeded), m))
		if err != nil {
			t.Fatal(err)
		}
		e := f.envelopes[0]
		if got := (sent{uint64(e.unneeded), e.msg.GetRejectHint(), e.msg.GetReject(), e.msg.Context}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestMessagesThatNoHostSendsAreRefused(t *testing.T) {
	term := new(uint64(2))
	for _, m := range []*pb.Message{
		{Type: pb.MsgProp.Enum(), Term: term},
		{Type: pb.MsgSnap.Enum(), Term: term},
		{Type: pb.MsgStorageAppendResp.Enum(), Term: term},
		{Type: pb.MsgHeartbeatResp.Enum(), Term: term, Context: []byte("short")},
		{Type: pb.MsgApp.Enum()},
	} {
		if _, err := decodeFrame(appendEnvelope(frameHeader{}.append(nil), kindRaft, 1, 0, m)); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%v: got %v", m, err)
		}
	}
}

func FuzzFrame(f *testing.F) {
	for _, typ := range []pb.MessageType{pb.MsgApp, pb.MsgHeartbeat, pb.MsgVote} {
		m := &pb.Message{Type: &typ, Term: new(uint64(2)), Entries: []*pb.Entry{newEntry(Position{Index: 1}, pb.EntryNormal, []byte("data"))}}
		f.Add(appendEnvelope(frameHeader{}.append(nil), kindRaft, 1, 0, m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var (
			first frame
			err   error
		)
		wiretest.Frugal(t, data, func() { first, err = decodeFrame(data) })
		if err != nil {
			return
		}
		again := first.append(nil)
		for _, e := range first.envelopes {
			again = appendEnvelope(again, e.kind, e.group, e.unneeded, &e.msg)
		}
		second, err := decodeFrame(again)
		same := func(a, b *envelope) bool {
			return a.kind == b.kind && a.group == b.group && proto.Equal(&a.msg, &b.msg)
		}
		if err != nil || first.frameHeader != second.frameHeader || !slices.EqualFunc(first.envelopes, second.envelopes, same) {
			t.Errorf("%x came back as another frame (%v)", data, err)
		}
	})
}

func TestFramesDenserThanAnyHostSendsAreRefused(t *testing.T) {
	const size = 16 << 20
	beat := appendEnvelope(nil, kindRaft, 1, 0, &pb.Message{Type: pb.MsgHeartbeat.Enum(), Term: new(uint64(2))})
	entries := append(wire.AppendUint(slices.Clone(beat[:len(beat)-1]), uint64(size/3)), make([]byte, size/3*3)...)
	for _, envelopes := range [][]byte{slices.Repeat(beat, size/len(beat)), entries} {
		var err error
		data := append(frameHeader{}.append(nil), envelopes...)
		if bytes := wiretest.Allocated(func() { _, err = decodeFrame(data) }); err == nil || bytes > 4*size {
			t.Errorf("%d bytes were allocated (%v)", bytes, err)
		}
	}
}
