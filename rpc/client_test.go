package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

func TestCallersShareFramesAndGetTheirOwnAnswers(t *testing.T) {
	for name, c := range map[string]struct{ callers, size, mostFrames int }{
		"small": {500, 10, 1},
		// Together these are more than a stream takes at once.
		"largest": {3, 2 * kv.MaxValueSize, 3},
	} {
		t.Run(name, func(t *testing.T) {
			var frames atomic.Int32
			open := opens(GRPC{}, listen(t, serveCalls(t, func(calls []Call) {
				frames.Add(1)
				echo(calls)
			})))
			var client *Client
			client = NewClient(newTasks(t), func(ctx context.Context, id SessionID) (Stream, error) {
				for client.queued() < c.callers && sched.Sleep(ctx, sched.Real{}, time.Millisecond) {
				}
				return open(ctx, id)
			})
			var callers sync.WaitGroup
			for i := range c.callers {
				callers.Go(func() {
					key, body := fmt.Append(nil, i), bytes.Repeat([]byte{byte(i)}, c.size)
					r, err := client.Call(t.Context(), api.Request{Key: key, Body: body}, timeout)
					if err != nil || !bytes.Equal(r.Body, append(key, body...)) {
						t.Errorf("caller %d got %.20q, %v", i, r.Body, err)
					}
				})
			}
			callers.Wait()
			if int(frames.Load()) > c.mostFrames {
				t.Errorf("%d waiting calls took %d frames", c.callers, frames.Load())
			}
		})
	}
}

func (c *Client) queued() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue.calls)
}

func inDoubt(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || errors.Is(err, ErrNotSent) {
		t.Errorf("%s: got %v, want an error that leaves the outcome in doubt", what, err)
	}
}

func TestOnlyCallsThatNeverLeftAreNotSent(t *testing.T) {
	var (
		refusing atomic.Bool
		streams  = make(chan Stream, 8)
		arrived  = make(chan []Call, 8)
		serve    = serveCalls(t, func(calls []Call) { arrived <- calls })
		tasks    = newTasks(t)
		ctx      = t.Context()
	)
	client := NewClient(tasks, opens(GRPC{}, listen(t, func(s Stream) {
		if !refusing.Load() {
			streams <- s
			serve(s)
		}
	})))

	impatient, cancel := context.WithCancel(ctx)
	ended := start(impatient, client, "given up")
	late := next(t, arrived)
	cancel()
	inDoubt(t, "after giving up", next(t, ended))

	ended = start(ctx, client, "cut off")
	next(t, arrived)
	echo(late) // must not pass for the answer to the new call
	refusing.Store(true)
	next(t, streams).Close()
	inDoubt(t, "after losing the connection", next(t, ended))

	if err := next(t, start(ctx, client, "refused")); !errors.Is(err, ErrNotSent) {
		t.Errorf("with the node down: got %v, want ErrNotSent", err)
	}

	refusing.Store(false)
	for ended = start(ctx, client, "again"); len(arrived) == 0; time.Sleep(time.Millisecond) {
		if len(ended) > 0 {
			if err := <-ended; !errors.Is(err, ErrNotSent) {
				t.Fatalf("while reconnecting: %v", err)
			}
			ended = start(ctx, client, "again")
		}
	}
	calls := <-arrived
	if len(calls) != 1 || string(calls[0].Key) != "again" {
		t.Errorf("the new stream began with %+v", calls)
	}
	echo(calls)
	must(t, next(t, ended))

	ended = start(ctx, client, "under way")
	next(t, arrived)
	tasks.Cancel(nil)
	inDoubt(t, "after closing the client", next(t, ended))
	tasks.Wait()
	if err := next(t, start(ctx, client, "closed")); !errors.Is(err, ErrNotSent) {
		t.Errorf("on a closed client: got %v, want ErrNotSent", err)
	}
}

func TestCallsGivenUpWhileQueuedAreFreedAndNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var keys []string
		open := opensLocal(serveCalls(t, func(calls []Call) {
			for _, c := range calls {
				keys = append(keys, string(c.Key))
			}
			echo(calls)
		}))
		client := NewClient(newTasks(t), func(ctx context.Context, id SessionID) (Stream, error) {
			time.Sleep(10 * time.Second)
			return open(ctx, id)
		})
		ended := start(t.Context(), client, "patient")
		for range 5 {
			if _, err := client.Call(t.Context(), api.Request{Key: []byte("hasty")}, time.Second); !errors.Is(err, ErrNotSent) {
				t.Errorf("got %v, want ErrNotSent", err)
			}
		}
		if n := client.queued(); n > 2 { // they are dropped once they are most of the queue
			t.Errorf("%d calls are queued for one caller", n)
		}
		must(t, <-ended)
		if fmt.Sprint(keys) != "[patient]" {
			t.Errorf("the node saw %q", keys)
		}
	})
}

func TestSilentStreamIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var streams atomic.Int32
		silent, working := serveCalls(t, func([]Call) {}), serveCalls(t, echo)
		client := NewClient(newTasks(t), opensLocal(func(s Stream) {
			if streams.Add(1) == 1 {
				silent(s)
			} else {
				working(s)
			}
		}))
		for range 2 {
			_, err := client.Call(t.Context(), api.Request{}, deadSilence*2/3)
			inDoubt(t, "on a silent stream", err)
			synctest.Wait()
		}
		must(t, <-start(t.Context(), client, "k"))
	})
}
