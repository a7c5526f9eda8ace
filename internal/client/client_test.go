package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// refusingNetwork fails every dial after a delay.
type refusingNetwork struct {
	delay time.Duration
	err   error
	dials atomic.Int32
}

func (n *refusingNetwork) Dial(ctx context.Context, _ string) (rpc.Stream, error) {
	n.dials.Add(1)
	if !sched.Sleep(ctx, sched.Real{}, n.delay) {
		return nil, ctx.Err()
	}
	return nil, n.err
}

func TestDialLeavesASlowAttemptRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := &refusingNetwork{delay: BriefTimeout + AttemptTimeout/2, err: api.ErrRefused}
		_, err := Dial(t.Context(), []string{"a:1", "b:1", "c:1"}, Config{Network: network})
		if dials := network.dials.Load(); !errors.Is(err, api.ErrRefused) || dials != 3 {
			t.Errorf("got %v after %d dials, want the answer to the first dial of each seed", err, dials)
		}
	})
}

func TestCallsThatFullNodesTurnAwayHearWhy(t *testing.T) {
	for name, call := range map[string]func(context.Context, *Client) error{
		"a write": func(ctx context.Context, c *Client) error {
			_, err := c.Write(ctx, &kv.Write{Kind: kv.Put, Key: []byte("k")}, nil)
			return err
		},
		"a lookup": func(ctx context.Context, c *Client) error {
			_, err := c.RangeSpan(ctx, api.Target{Key: []byte("k")})
			return err
		},
		"a timestamp": func(ctx context.Context, c *Client) error {
			_, err := c.Oracle.Next(ctx)
			return err
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := clientOfFullNodes()
			defer c.Stop()
			err := call(t.Context(), c)
			if !isTooManyClients(err) || errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: got %v, want a refusal for too many clients", name, err)
			}
		})
	}
}

func TestAWriteInDoubtIsNeverReportedAsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clientOfFullNodes()
		defer c.Stop()
		_, err := c.Write(t.Context(), &kv.Write{Kind: kv.Commit, Key: []byte("k"), Retry: true}, nil)
		if !errors.Is(err, kv.ErrUnknownOutcome) || errors.Is(err, api.ErrRefused) {
			t.Errorf("got %v, want an unknown outcome", err)
		}
	})
}

func clientOfFullNodes() *Client {
	roster := api.Roster{Cluster: 1, System: &kv.Descriptor{ID: kv.SystemRange, Generation: 1}}
	for node := kv.NodeID(1); node <= 3; node++ {
		roster.System.Members = append(roster.System.Members, kv.Member{Node: node, Replica: kv.ReplicaID(node), Role: kv.Voter})
		roster.Addresses = append(roster.Addresses, kv.Address{Node: node, Addr: fmt.Sprintf("n%d:1", node)})
	}
	directory := &rpc.NodeDirectory{}
	directory.Learn(roster)
	return New(directory, nil, Config{Network: &refusingNetwork{err: fmt.Errorf("%w: %w", api.ErrRefused, rpc.ErrTooManyClients)}})
}

func TestOracleSharesARequestOnlyAmongThoseWhoAskedBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks := sched.NewGroup(t.Context(), sched.Real{})
		defer tasks.Wait()
		defer tasks.Cancel(nil)
		issue := make(chan kv.OracleTS)
		oracle := startOracle(Scope{Tasks: tasks}, func(ctx context.Context) (kv.OracleTS, error) {
			select {
			case ts := <-issue:
				return ts, nil
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		})
		var got [3]kv.OracleTS
		for i := range got {
			oracle.NextAsync(func(ts kv.OracleTS, _ error) { got[i] = ts })
			synctest.Wait() // the first request is under way when the others ask
		}
		issue <- 10
		issue <- 20
		synctest.Wait()
		if want := [3]kv.OracleTS{10, 20, 20}; got != want {
			t.Errorf("got timestamps %v, want %v", got, want)
		}
	})
}
