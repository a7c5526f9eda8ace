package router

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/rpc"
)

// links is a router's connections: one client for each node that it has called.
// All attempts at a write go through these, which keeps them in order at a node.
type links struct {
	tasks   *sched.Group
	network rpc.Network
	book    *rpc.NodeDirectory
	seeds   []string
	// setup is how long Dial took to get its first answer. It is set before any call.
	setup time.Duration
	// pausedUntil is when rediscover may ask again, after a node had too many clients.
	pausedUntil atomic.Pointer[time.Time]

	mu      sync.RWMutex
	clients map[NodeID]*rpc.Client
}

func (l *links) client(node NodeID) *rpc.Client {
	l.mu.RLock()
	c := l.clients[node]
	l.mu.RUnlock()
	if c != nil {
		return c
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clients[node] == nil {
		l.clients[node] = rpc.NewClient(l.tasks, func(ctx context.Context, session rpc.SessionID) (rpc.Stream, error) {
			s, err := l.book.Open(ctx, l.tasks, l.network, rpc.Hello{Purpose: rpc.ForCalls, To: node, Session: session})
			if errors.Is(err, ErrRefused) {
				return nil, turnedAway{err}
			}
			if err != nil {
				return nil, errors.New(err.Error())
			}
			return s, nil
		})
	}
	return l.clients[node]
}

// turnedAway is a node's refusal of a stream. Unlike ErrRefused it is not final, since
// the node that was wanted may be back, or at another address, by the next attempt.
type turnedAway struct{ refusal error }

func (t turnedAway) Error() string { return t.refusal.Error() }

// Is lets through only the cause that tells a client to redial slowly.
func (t turnedAway) Is(target error) bool {
	return target == rpc.ErrTooManyClients && errors.Is(t.refusal, target)
}

// discover learns the cluster from whatever node is at addr.
func (l *links) discover(ctx context.Context, addr string) error {
	d, err := InvokeAt(ctx, l.tasks.Runtime, l.network, addr, api.Describe, api.None{})
	if err != nil {
		return err
	}
	if d.Node == 0 {
		return noClusterAt(addr)
	}
	l.book.Learn(d.Roster)
	return nil
}

// rediscover asks some node, at random, where the cluster is now.
func (l *links) rediscover(ctx context.Context) {
	addrs := slices.Clone(l.seeds)
	for _, a := range l.book.Roster().Addresses {
		addrs = append(addrs, a.Addr)
	}
	if until := l.pausedUntil.Load(); len(addrs) == 0 || (until != nil && l.tasks.Now().Before(*until)) {
		return
	}
	// After any failure, the caller's retries lead here again.
	err := l.discover(ctx, addrs[l.tasks.Uint64()%uint64(len(addrs))])
	if errors.Is(err, rpc.ErrTooManyClients) {
		l.pausedUntil.Store(new(l.tasks.Now().Add(rpc.FullPause)))
	}
}

// InvokeAt makes one attempt at a method of whatever node is at addr.
// It is for shardd's own nodes.
func InvokeAt[Q, R any](ctx context.Context, rt sched.Runtime, network rpc.Network, addr string, m api.Method[Q, R], q Q) (R, error) {
	tasks := sched.NewGroup(ctx, rt)
	defer tasks.Wait()
	defer tasks.Cancel(nil)
	client := rpc.NewClient(tasks, func(ctx context.Context, session rpc.SessionID) (rpc.Stream, error) {
		return rpc.Open(ctx, rt, network, addr, rpc.Hello{Purpose: rpc.ForCalls, Session: session})
	})
	r, err := invokeOnce(ctx, client, m, q, nil)
	if _, notReady := errors.AsType[*api.Hint](err); notReady {
		err = fmt.Errorf("the node at %s is not ready: %w", addr, err)
	} else if err != nil && !final(err) {
		err = noAnswerAt(addr, err)
	}
	return r, err
}

// InvokeNode makes one attempt at a method of a node, and gives up if the node is down,
// however long the method may take. It is for shardd's own nodes.
func InvokeNode[Q, R any](ctx context.Context, db *DB, node NodeID, m api.Method[Q, R], q Q) (R, error) {
	client := db.links.client(node)
	r, err := invokeOnce(ctx, client, m, q, func() bool { return client.Down(downAfter + db.links.setup) })
	if err != nil {
		err = fmt.Errorf("node %d: %w", node, err)
	}
	return r, err
}

func invokeOnce[Q, R any](ctx context.Context, c *rpc.Client, m api.Method[Q, R], q Q, giveUp func() bool) (r R, err error) {
	patience := max(m.Timeout, 2*firstPatience)
	wait := rpc.Wait{Timeout: patience, Limit: patience, SuspectAfter: rpc.SuspectAfter, GiveUp: giveUp}
	response, err := c.CallWithin(ctx, api.Request{Op: m.Op, Body: wire.Marshal(&q)}, wait)
	if err == nil {
		err = response.Err()
	}
	if err != nil {
		return r, err
	}
	if response.Code != api.OK {
		return r, decodeHint(response)
	}
	err = wire.Unmarshal(response.Body, &r)
	return r, err
}

func decodeHint(response api.Response) *api.Hint {
	var hint api.Hint
	if err := wire.Unmarshal(response.Body, &hint); err != nil {
		return &api.Hint{Reason: err.Error()}
	}
	return &hint
}
