package rpc

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

func TestPeersReconnect(t *testing.T) {
	arrived := make(chan string, 1000)
	addr := listen(t, func(s Stream) { // takes one frame and hangs up
		var chunk Chunk
		if s.Recv(&chunk) == nil {
			arrived <- string(chunk.Payload)
		}
	})
	dials := 0
	peers := NewPeers(newTasks(t), queueBytes, func() uint64 { return 0 }, func(ctx context.Context, _ kv.NodeID) (Stream, error) {
		dials++
		if dials == 1 {
			return nil, errors.New("not yet")
		}
		return GRPC{}.Dial(ctx, addr)
	})
	for deadline := time.Now().Add(timeout); len(arrived) < 3; time.Sleep(time.Millisecond) {
		peers.Send(2, []byte("frame"))
		if time.Now().After(deadline) {
			t.Fatalf("frames came on only %d streams", len(arrived))
		}
	}
	if got := <-arrived; got != "frame" {
		t.Errorf("got %q", got)
	}
}

func TestStuckPeerHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var received atomic.Int32
		peers := NewPeers(newTasks(t), queueBytes, func() uint64 { return 0 }, func(ctx context.Context, to kv.NodeID) (Stream, error) {
			return Local{sched.Real{}, func(s Stream) {
				if to == 2 {
					<-ctx.Done()
				}
				for to == 3 && s.Recv(new(Chunk)) == nil {
					received.Add(1)
				}
			}}.Dial(ctx, "")
		})
		frame := make([]byte, api.FrameBytes)
		for range 100 {
			peers.Send(2, frame)
			peers.Send(3, frame[:1])
			synctest.Wait()
		}
		if queued := peers.total.Load(); queued > queueBytes/3+2*api.FrameBytes || received.Load() != 100 {
			t.Errorf("%d bytes wait for the stuck peer, and the other got %d of 100 frames", queued, received.Load())
		}
	})
}
