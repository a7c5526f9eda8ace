package rpc

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/internal/api"
)

// slowToDial returns a client whose calls stay queued for a second, and the calls that arrive.
func slowToDial(t *testing.T) (*Client, <-chan []Call) {
	arrived := make(chan []Call, 8)
	open := opensLocal(serveCalls(t, func(calls []Call) { arrived <- calls }))
	return NewClient(newTasks(t), func(ctx context.Context, id SessionID) (Stream, error) {
		time.Sleep(time.Second)
		return open(ctx, id)
	}), arrived
}

func TestACallIsSharedOnlyUntilItIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, arrived := slowToDial(t)
		first, second := client.Share(api.OpWitness, 7), client.Share(api.OpWitness, 7)
		client.Share(api.OpWitness, 8)
		calls := next(t, arrived)
		if len(calls) != 2 {
			t.Fatalf("requests to two ranges took %d calls", len(calls))
		}
		late := client.Share(api.OpWitness, 7)
		calls[0].Reply(api.Response{Body: []byte("early")})
		next(t, arrived)[0].Reply(api.Response{Body: []byte("late")})
		for i, c := range []struct {
			call *SharedCall
			want string
		}{{first, "early"}, {second, "early"}, {late, "late"}} {
			if r, err := c.call.Await(t.Context(), timeout); err != nil || string(r.Body) != c.want {
				t.Errorf("caller %d got %q, %v, want %q", i, r.Body, err, c.want)
			}
		}
	})
}

func TestASharedCallLastsUntilAllHaveGivenItUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, arrived := slowToDial(t)
		hasty, patient := client.Share(api.OpWitness, 7), client.Share(api.OpWitness, 7)
		if _, err := hasty.Await(t.Context(), time.Millisecond); !errors.Is(err, ErrNoAnswer) {
			t.Errorf("the hasty caller got %v", err)
		}
		if _, err := client.Share(api.OpWitness, 8).Await(t.Context(), 0); !errors.Is(err, ErrNotSent) {
			t.Errorf("the only caller got %v", err)
		}
		again := client.Share(api.OpWitness, 8)
		calls := next(t, arrived)
		if len(calls) != 2 {
			t.Fatalf("%d calls arrived, want one for each range", len(calls))
		}
		echo(calls)
		for _, call := range []*SharedCall{patient, again} {
			_, err := call.Await(t.Context(), timeout)
			must(t, err)
		}
	})
}

func TestASlowCompanionDelaysACallBrieflyAndEndsNoLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, arrived := slowToDial(t)
		client := NewClient(newTasks(t), opensLocal(serveCalls(t, func(calls []Call) {
			if string(calls[0].Key) != "unanswered" {
				echo(calls)
			}
		})))
		began := time.Now()
		wait := Wait{Timeout: timeout, Limit: timeout, SuspectAfter: SuspectAfter, Companion: slow.Share(api.OpWitness, 7)}
		r, err := client.CallWithin(t.Context(), api.Request{Key: []byte("k")}, wait)
		if took := time.Since(began); err != nil || string(r.Body) != "k" || took != companionPatience {
			t.Errorf("got %q, %v after %v", r.Body, err, took)
		}

		ended := start(t.Context(), client, "unanswered")
		echo(next(t, arrived))
		synctest.Wait()
		if len(ended) > 0 {
			t.Errorf("the companion ended another call, with %v", <-ended)
		}
	})
}
