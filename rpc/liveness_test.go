package rpc

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// unlessDown waits for an hour, unless the node is silent for a second.
func unlessDown(c *Client) Wait {
	return Wait{Timeout: time.Hour, Limit: time.Hour, SuspectAfter: SuspectAfter, GiveUp: func() bool { return c.Down(time.Second) }}
}

// frozenAfterGreeting accepts a stream, and then sends nothing.
func frozenAfterGreeting(ctx context.Context) func(Stream) {
	return func(s Stream) {
		err := Accept(ctx, sched.Real{}, s, func(Hello) (*api.Credentials, error) { return nil, nil })
		for err == nil {
			err = s.Recv(new(RequestFrame))
		}
	}
}

func TestNodeThatIsAtWorkIsNotDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewClient(newTasks(t), opensLocal(serveCalls(t, func(calls []Call) {
			time.AfterFunc(time.Minute, func() { echo(calls) })
		})))
		for range 2 { // heartbeats stop on an idle stream, and start again
			_, err := c.CallWithin(t.Context(), api.Request{}, unlessDown(c))
			must(t, err)
			time.Sleep(time.Minute)
			must(t, c.Unreachable())
		}
	})
}

func TestOverloadedNodeThatHasStoppedReadingIsNotDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := opensLocal(serveCalls(t, func(calls []Call) {
			time.AfterFunc(time.Minute, func() { echo(calls) })
		}))
		const clients = 2 * queueBytes / 2 / freeBytes // twice as many as the node admits
		results := make(chan error, clients)
		body := make([]byte, freeBytes)
		for range clients {
			c := NewClient(newTasks(t), open)
			go func() {
				_, err := c.CallWithin(t.Context(), api.Request{Body: body}, unlessDown(c))
				results <- err
			}()
		}
		for range clients {
			must(t, <-results)
		}
	})
}

func TestShortCallsAddUpToOneSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewClient(newTasks(t), opensLocal(frozenAfterGreeting(t.Context())))
		for range 9 {
			_, err := c.Call(t.Context(), api.Request{}, 100*time.Millisecond)
			inDoubt(t, "at a frozen node", err)
		}
		began := time.Now()
		_, err := c.CallWithin(t.Context(), api.Request{}, unlessDown(c))
		if _, silent := errors.AsType[silentFor](err); !silent || time.Since(began) > 2*confirmAfter {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		if c.Unreachable() == nil {
			t.Error("the node counts as reachable")
		}
	})
}
