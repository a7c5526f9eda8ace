package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// connections has one rpc.Client for each node that has been called. All attempts at a
// write go through these, which keeps the attempts in order at a node.
type connections struct {
	client    kv.ClientID
	tasks     *sched.Group
	network   rpc.Network
	directory *rpc.NodeDirectory
	seeds     []string
	// dialTime is how long Dial took to get its first answer. It is set before any call.
	dialTime time.Duration
	// pausedUntil is when rediscover may ask again, after a node had too many clients.
	pausedUntil atomic.Pointer[time.Time]

	mu     sync.RWMutex
	byNode map[kv.NodeID]*rpc.Client
}

func newConnections(client kv.ClientID, tasks *sched.Group, network rpc.Network, directory *rpc.NodeDirectory, seeds []string) *connections {
	return &connections{client: client, tasks: tasks, network: network, directory: directory, seeds: seeds, byNode: map[kv.NodeID]*rpc.Client{}}
}

// existing returns nil for a node that has never been called.
func (cs *connections) existing(node kv.NodeID) *rpc.Client {
	cs.mu.RLock()
	defer cs.mu.RUnlock()
	return cs.byNode[node]
}

// to returns the connection to a node. It does not wait for a dial.
func (cs *connections) to(node kv.NodeID) *rpc.Client {
	if conn := cs.existing(node); conn != nil {
		return conn
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byNode[node] == nil {
		cs.byNode[node] = rpc.NewClient(cs.tasks, func(ctx context.Context, session rpc.SessionID) (rpc.Stream, error) {
			s, err := cs.directory.Open(ctx, cs.tasks, cs.network, rpc.Hello{Purpose: rpc.ForCalls, To: node, Session: session, Client: cs.client})
			if err != nil {
				return nil, &dialError{err}
			}
			return s, nil
		})
	}
	return cs.byNode[node]
}

// dialError is a failure to open a stream to a node. It hides its cause from errors.Is,
// because no such failure is final, not even a refusal: the node that was wanted may be
// back, or at another address, by the next attempt.
type dialError struct{ cause error }

func (e *dialError) Error() string { return e.cause.Error() }

// Is lets through only the cause that tells an rpc.Client to redial slowly.
func (e *dialError) Is(target error) bool {
	return target == rpc.ErrTooManyClients && errors.Is(e.cause, target)
}

// wasRefused reports whether err is a dial to which a running node said no.
func wasRefused(err error) bool {
	e, ok := errors.AsType[*dialError](err)
	return ok && errors.Is(e.cause, api.ErrRefused)
}

// isTooManyClients reports whether err has ended a call because nodes had too many clients.
func isTooManyClients(err error) bool {
	return errors.Is(err, api.ErrRefused) && errors.Is(err, rpc.ErrTooManyClients)
}

// allAtClientLimit reports whether every voter of a range has lately refused a dial because
// it has too many clients.
func (cs *connections) allAtClientLimit(desc *kv.Descriptor) bool {
	return !slices.ContainsFunc(desc.Members.Voters(), func(node kv.NodeID) bool {
		return !errors.Is(cs.unreachable(node), rpc.ErrTooManyClients)
	})
}

// discover learns the cluster from whatever node is at addr.
func (cs *connections) discover(ctx context.Context, addr string) error {
	d, err := InvokeAt(ctx, cs.tasks.Runtime, cs.network, addr, api.Describe, api.None{})
	if err != nil {
		return err
	}
	if d.Node == 0 {
		return noClusterAt(addr)
	}
	cs.directory.Learn(d.Roster)
	return nil
}

// rediscover asks one node, chosen at random, where the cluster is now. It returns no
// error, since after a failure the caller's retries lead here again.
func (cs *connections) rediscover(ctx context.Context) {
	addrs := slices.Clone(cs.seeds)
	for _, a := range cs.directory.Roster().Addresses {
		addrs = append(addrs, a.Addr)
	}
	until := cs.pausedUntil.Load()
	if len(addrs) == 0 || (until != nil && cs.tasks.Now().Before(*until)) {
		return
	}
	err := cs.discover(ctx, addrs[cs.tasks.Uint64()%uint64(len(addrs))])
	if errors.Is(err, rpc.ErrTooManyClients) {
		cs.pausedUntil.Store(new(cs.tasks.Now().Add(rpc.ClientLimitPause)))
	}
}
