package rpc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// countedStream counts the bytes of requests that leave clients.
type countedStream struct {
	Stream
	bytes *atomic.Int64
}

func (m countedStream) Send(message Message) error {
	_, payload := message.encode()
	m.bytes.Add(int64(len(slices.Concat(payload...))))
	return m.Stream.Send(message)
}

func TestOverloadWaitsAtTheClientsAndKeepsItsTurn(t *testing.T) {
	for _, size := range []int{4 << 20, 100 << 10} {
		synctest.Test(t, func(t *testing.T) {
			const clients = 10
			var (
				sent    atomic.Int64
				calls   = 4 * queueBytes / size
				held    = make(chan []Call, calls)
				results = make(chan error, calls)
				body    = make([]byte, size)
			)
			open := opensLocal(serveCalls(t, func(calls []Call) {
				if len(calls) > 0 && calls[0].Body == nil {
					echo(calls)
				} else {
					held <- calls
				}
			}))
			var all []*Client
			for range clients {
				all = append(all, NewClient(newTasks(t), func(ctx context.Context, id SessionID) (Stream, error) {
					s, err := open(ctx, id)
					return countedStream{s, &sent}, err
				}))
			}
			for i := range calls {
				go func() {
					_, err := all[i%clients].CallWithin(t.Context(), api.Request{Body: body}, Wait{Timeout: time.Second, Limit: time.Hour})
					results <- err
				}()
			}
			synctest.Wait()
			if sent.Load() > int64(queueBytes/2+size+api.FrameBytes+clients*freeBytes) {
				t.Errorf("clients sent %d bytes to a node that answers nothing", sent.Load())
			}
			must(t, next(t, start(t.Context(), NewClient(newTasks(t), open), "a small call gets by")))

			// The last calls wait for several times their timeout.
			for answered := 0; answered < calls; {
				time.Sleep(900 * time.Millisecond)
				for range len(held) {
					for _, c := range <-held {
						c.Reply(api.Response{})
						answered++
					}
				}
			}
			for range calls {
				must(t, next(t, results))
			}
		})
	}
}

func TestCallThatWaitsForCreditNoticesASilentNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewClient(newTasks(t), opensLocal(func(s Stream) {
			for err := Accept(t.Context(), sched.Real{}, s, func(Hello) (*api.Credentials, error) { return nil, nil }); err == nil; {
				err = s.Recv(new(RequestFrame))
			}
		}))
		began := time.Now()
		_, err := c.CallWithin(t.Context(), api.Request{Body: make([]byte, 2*freeBytes)}, Wait{Timeout: time.Second, Limit: time.Hour})
		if !errors.Is(err, ErrNotSent) || time.Since(began) != time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestUnusedCreditComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := opensLocal(serveCalls(t, echo))
		for id := range SessionID(2) {
			s, err := open(t.Context(), id)
			must(t, err)
			must(t, s.Send(&RequestFrame{Asks: queueBytes / 4}))
		}
		synctest.Wait()
		began := time.Now()
		_, err := NewClient(newTasks(t), open).CallWithin(t.Context(), api.Request{Body: make([]byte, 2*freeBytes)}, Wait{Timeout: time.Second, Limit: time.Hour})
		if err != nil || time.Since(began) != creditTimeout {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestUntakenResponsesAreBoundedOverAllClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var given atomic.Int64
		value := make([]byte, 4<<20)
		open := opensLocal(serveCalls(t, func(calls []Call) {
			for _, c := range calls {
				if c.Congested(len(value)) {
					c.Reply(api.Response{Code: api.Redirect})
				} else {
					given.Add(1)
					c.Reply(api.Response{Body: value})
				}
			}
		}))
		var deaf []Stream
		for id := range SessionID(40) {
			s, err := open(t.Context(), id)
			must(t, err)
			must(t, s.Send(&RequestFrame{Seq: 1, Requests: make([]api.Request, 100)}))
			deaf = append(deaf, s)
			synctest.Wait()
		}
		if bytes := given.Load() * int64(len(value)); bytes == 0 || bytes > queueBytes {
			t.Errorf("clients that take nothing were given %d bytes", bytes)
		}
		for _, s := range deaf {
			s.Close()
		}
		synctest.Wait()
		if response, err := NewClient(newTasks(t), open).Call(t.Context(), api.Request{}, timeout); err != nil || response.Code != api.OK {
			t.Errorf("once they have gone, a read gets code %d (%v)", response.Code, err)
		}
	})
}

func TestClientsPastTheLimitAreRefusedAndNodesAreNot(t *testing.T) {
	for resource, limits := range map[string]struct{ descriptors, want int }{"--memory": {1000, 64}, "ulimit -n": {10, 10}} {
		sessions := NewSessions(newTasks(t), 1, limits.descriptors, echo)
		fill := func(h Hello, count int) (last *Conn) {
			t.Helper()
			for range count {
				var err error
				last, err = sessions.Register(h)
				must(t, err)
			}
			if _, err := sessions.Register(h); err == nil || !strings.Contains(err.Error(), resource) {
				t.Errorf("one too many of %+v: %v", h, err)
			}
			return last
		}
		fill(Hello{}, limits.want).Close()
		fill(Hello{}, 1)
		fill(Hello{Operator: true}, operatorStreams)
		_, err := sessions.Register(Hello{From: kv.Address{Node: 1}})
		must(t, err)
	}
}
