package node

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

var newcomer = kv.NodeRecord{Address: kv.Address{Incarnation: 1, Addr: "second:0"}, Token: 7}

// startFirst starts a cluster of one node that takes one client at a time.
func startFirst(t *testing.T) *Node {
	engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 1 << 20, Logger: quiet})
	must(t, err)
	n, err := Start(Config{Engine: engine, Advertise: "first:0", Logger: quiet, MaxClients: 1})
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(n.Stop(), engine.Close())) })
	return n
}

// joiningClient returns a client such as a node has before it knows its ID.
func joiningClient(t *testing.T, first *Node) *client.Client {
	_, _, roster := first.Client()
	nodes := &rpc.NodeDirectory{}
	nodes.Learn(roster)
	c := newClient(Config{Network: first.Local(), Runtime: sched.Real{}}, nodes)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestAJoiningNodeOutlastsTheClientLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := startFirst(t)
		_, err := client.Invoke(t.Context(), joiningClient(t, first), client.SystemRange, api.Overview, api.None{})
		must(t, err)

		tasks := sched.NewGroup(t.Context(), sched.Real{})
		if _, err := register(t.Context(), tasks, joiningClient(t, first), newcomer); !errors.Is(err, rpc.ErrTooManyClients) {
			t.Fatalf("got %v, want a refusal for too many clients", err)
		}
		if cause := context.Cause(tasks.Context()); cause != nil {
			t.Errorf("the node stopped: %v", cause)
		}
	})
}

func TestANodeThatIsDecommissionedBeforeItLearnsItsIDStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, c := t.Context(), joiningClient(t, startFirst(t))
		tasks := sched.NewGroup(ctx, sched.Real{})
		registration, err := register(ctx, tasks, c, newcomer)
		must(t, err)
		for drain := (api.Drain{}); drain.Membership != kv.Removed; {
			drain, err = client.Invoke(ctx, c, client.SystemRange, api.Decommission, api.DecommissionRequest{Node: registration.Node, Start: true})
			must(t, err)
			sched.Sleep(ctx, tasks, joinPause)
		}

		_, err = register(ctx, tasks, c, newcomer)
		if cause := context.Cause(tasks.Context()); err == nil || !errors.Is(cause, ErrDecommissioned) {
			t.Errorf("got %v and a stop for %v, want a stop for ErrDecommissioned", err, cause)
		}
	})
}
