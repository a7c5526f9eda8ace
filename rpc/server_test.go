package rpc

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/version"
)

func TestLateAndRepeatedFramesAreDropped(t *testing.T) {
	open := opens(GRPC{}, listen(t, serveCalls(t, echo)))
	dial := func(id SessionID) Stream {
		s, err := open(t.Context(), id)
		must(t, err)
		t.Cleanup(s.Close)
		return s
	}
	// Frames are answered in order, so the first answer tells which were dropped.
	onlyLastIsServed := func(s Stream, seqs ...uint64) {
		t.Helper()
		for i, seq := range seqs {
			must(t, s.Send(&RequestFrame{Seq: seq, Requests: []api.Request{{Tag: uint64(len(seqs) - i)}}}))
		}
		var frame ResponseFrame
		must(t, s.Recv(&frame))
		if len(frame.Responses) != 1 || frame.Responses[0].Tag != 1 {
			t.Fatalf("frames %v were answered with %+v", seqs, frame)
		}
	}
	older, newer := dial(7), dial(7)
	onlyLastIsServed(newer, 5)
	onlyLastIsServed(newer, 5, 6)
	onlyLastIsServed(older, 4, 6, 7)
	newer.Close()
	onlyLastIsServed(dial(7), 7, 8)
	onlyLastIsServed(dial(8), 1)
}

func TestNodeStopsReadingWhileCallsPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		arrived := make(chan []Call, 100)
		s, err := opensLocal(serveCalls(t, func(calls []Call) { arrived <- calls }))(t.Context(), 1)
		must(t, err)
		defer s.Close()
		const frames = streamCalls / maxFrameCalls
		for seq := range uint64(frames + 2) {
			must(t, s.Send(&RequestFrame{Seq: seq + 1, Requests: make([]api.Request, maxFrameCalls)}))
		}
		synctest.Wait()
		if len(arrived) != frames+1 {
			t.Fatalf("%d frames were taken with none answered, want %d", len(arrived), frames+1)
		}
		echo(<-arrived)
		synctest.Wait()
		if len(arrived) != frames+1 {
			t.Errorf("answering a frame did not admit the next")
		}
	})
}

func TestRefusalsSayWhy(t *testing.T) {
	addr := listen(t, func(s Stream) {
		_ = Accept(t.Context(), sched.Real{}, s, func(Hello) (*api.Credentials, error) { return nil, errors.New("this is node 2") })
	})
	if _, err := opens(GRPC{}, addr)(t.Context(), 1); !errors.Is(err, api.ErrRefused) || err.Error() != addr+": refused: this is node 2" {
		t.Errorf("a stream for another node: %v", err)
	}
	s, err := GRPC{}.Dial(t.Context(), addr)
	must(t, err)
	defer s.Close()
	must(t, s.Send(&Record[Hello]{Hello{Protocol: Protocol + 1, From: kv.Address{Node: 3}, Build: "v9.9.9"}}))
	want := fmt.Sprintf(`this node is shardd %s with protocol %d, and node 3 is shardd "v9.9.9" with protocol %d`, version.Build(), Protocol, Protocol+1)
	if err := AwaitAcceptance(s); !errors.Is(err, api.ErrRefused) || !strings.Contains(err.Error(), want) {
		t.Errorf("a stream of another protocol: %v", err)
	}
}

func TestRefusesTheFirstProtocolByName(t *testing.T) {
	type firstHello struct {
		Protocol int
		Purpose  Purpose
		Cluster  kv.ClusterID
		To       kv.NodeID
		From     kv.Address
		Session  SessionID
	}
	s, err := Local{sched.Real{}, serveCalls(t, echo)}.Dial(t.Context(), "")
	must(t, err)
	defer s.Close()
	must(t, s.Send(&Record[firstHello]{firstHello{Protocol: 1, Purpose: ForCalls}}))
	if err := AwaitAcceptance(s); !errors.Is(err, api.ErrRefused) || !strings.Contains(err.Error(), "a client is an earlier shardd with protocol 1") {
		t.Errorf("got %v", err)
	}
}

func TestNeitherEndWaitsLongForAGreeting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := opensLocal(func(s Stream) {
			for s.Recv(new(Record[Hello])) == nil {
			}
		})(t.Context(), 1)
		if err == nil || !strings.Contains(err.Error(), "no answer to a greeting") {
			t.Errorf("greeting a silent node: %v", err)
		}
		s, err := Local{sched.Real{}, serveCalls(t, echo)}.Dial(t.Context(), "")
		must(t, err)
		if err := s.Recv(new(Chunk)); !errors.Is(err, ErrStreamClosed) {
			t.Errorf("staying silent: %v", err)
		}
	})
}

func TestBadFrameEndsOnlyItsStream(t *testing.T) {
	open := opens(GRPC{}, listen(t, serveCalls(t, echo)))
	bystander := NewClient(newTasks(t), open)
	for name, m := range map[string]Message{
		"no header":    &Chunk{Payload: []byte("GET / HTTP/1.1")},
		"wrong header": &Record[string]{"text"},
		"too large":    &RequestFrame{Seq: 1, Requests: []api.Request{{Body: make([]byte, MaxMessageBytes)}}},
	} {
		s, err := open(t.Context(), 1)
		must(t, err)
		if s.Send(m) == nil && s.Recv(new(ResponseFrame)) == nil {
			t.Errorf("%s: the frame was answered", name)
		}
		s.Close()
		must(t, next(t, start(t.Context(), bystander, "k")))
	}
}

func TestSilentConnectionDoesNotHoldUpStop(t *testing.T) {
	t.Parallel()
	listener := newListener(t)
	server := NewServer(func(Stream) {}, nil, listener)
	go func() { _ = server.Serve(listener) }()
	idle, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer func() { _ = idle.Close() }()
	_, err = idle.Read(make([]byte, 1)) // the server has begun its handshake
	must(t, err)
	stopped := make(chan struct{})
	go func() {
		server.Stop()
		close(stopped)
	}()
	next(t, stopped)
}
