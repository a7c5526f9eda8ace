package multiraft

import (
	"errors"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/wire"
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
	if e := f.envelopes[0]; f.frameHeader != header || e.group != 9 || e.settled != 10 || !proto.Equal(&e.msg, m) {
		t.Errorf("got %+v and %+v", f.frameHeader, e)
	}
	for n := len(header.append(nil)) + 1; n < len(data); n++ {
		if _, err := decodeFrame(data[:n]); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("cut to %d bytes: %v", n, err)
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
