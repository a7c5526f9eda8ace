// Package node wires a node together: its identity, its streams, its replicas and
// the duties of the ranges that it leads.
//
// Replicas and the table of them belong to multiraft's loop. Whatever has to wait,
// such as a split or a snapshot, is a task that visits the loop through onLoop.
// Everything runs on a sched.Runtime, so the simulator runs this code unchanged.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// Config describes a node.
type Config struct {
	Engine store.Engine
	// Advertise is the address at which others reach Node.Serve.
	Advertise string
	// Join lists nodes of the cluster. Without it, an empty engine founds one.
	Join []string
	Zone string

	// The rest is optional.
	// Directory is the one that holds Engine.
	Directory Directory
	// Offline is set if nothing but Node.Local can reach the node.
	Offline bool
	Network rpc.Network
	Runtime sched.Runtime
	Logger  *slog.Logger
	// Limits.QueueBytes scales the node's own queues too.
	Limits multiraft.Limits
	// Space measures the disk. Without it, the disk is never full.
	Space func() (store.Space, error)
	// RowCacheBytes is the size of the cache of newest versions.
	RowCacheBytes int
	// MaxClients is how many streams of clients there are descriptors for.
	MaxClients int
	// Defaults replaces settings.Defaults, on every node alike.
	Defaults settings.Settings
}

// Node is a running node. It may belong to no cluster yet.
type Node struct {
	config   Config
	tasks    *sched.Group
	identity *identity
	rows     *rowcache.Cache
	sessions *rpc.Sessions
	server   atomic.Pointer[server] // set once the node belongs to a cluster, and may serve
	// copied is set if the directory was a copy at the start, and relocated while a copy at
	// a new address has yet to begin. They are guarded by identity.settling.
	copied, relocated bool
	// obstacle is why the inquiry has not let the node serve yet.
	obstacle atomic.Pointer[string]
	refusals onceLog
}

const defaultRowCacheBytes = 384 << 20

var errStopped = errors.New("the node is stopping")

// Start starts a node on its engine, which the caller closes after Stop. A node that has
// peers serves only once it has asked them about its directory, and may stop instead.
func Start(c Config) (*Node, error) {
	c.Runtime = cmp.Or[sched.Runtime](c.Runtime, sched.Real{})
	c.Logger, c.Limits = cmp.Or(c.Logger, slog.Default()), c.Limits.WithDefaults()
	c.Directory = cmp.Or[Directory](c.Directory, plainDirectory{})
	rows, err := rowcache.New(cmp.Or(c.RowCacheBytes, defaultRowCacheBytes))
	if err != nil {
		return nil, fmt.Errorf("cannot reserve memory for the cache: %w", err)
	}
	n := &Node{rows: rows, tasks: sched.NewGroup(context.Background(), c.Runtime)}
	c.Network = peerNetwork{cmp.Or[rpc.Network](c.Network, rpc.GRPC{}), c.Advertise, n.Local(), n.reportRefusal}
	n.config, n.sessions = c, rpc.NewSessions(n.tasks, c.Limits.QueueBytes, c.MaxClients, n.handle)
	if err := n.boot(); err != nil {
		n.tasks.Cancel(err)
		_ = n.Stop()
		return nil, err
	}
	return n, nil
}

// Local returns a network on which every address is this node.
func (n *Node) Local() rpc.Network { return rpc.Local{Runtime: n.tasks.Runtime, Serve: n.Serve} }

// peerNetwork spares a node the network when it calls itself, and reports failed dials.
type peerNetwork struct {
	remote rpc.Network
	self   string
	local  rpc.Network
	report func(error)
}

func (p peerNetwork) Dial(ctx context.Context, addr string) (rpc.Stream, error) {
	if addr == p.self {
		return p.local.Dial(ctx, addr)
	}
	s, err := p.remote.Dial(ctx, addr)
	p.report(err)
	return s, err
}

// Context ends when the node stops, or fails and must be stopped.
func (n *Node) Context() context.Context { return n.tasks.Context() }

// Fail ends the node for a fault that was found outside it. Stop returns the cause.
func (n *Node) Fail(cause error) { n.tasks.Cancel(cause) }

// Stop stops the node and waits for it. It returns the failure, if any, that had
// already ended it.
func (n *Node) Stop() error {
	n.tasks.Cancel(errStopped)
	n.tasks.Wait()
	n.rows.Close()
	if cause := context.Cause(n.Context()); !errors.Is(cause, errStopped) {
		return cause
	}
	return nil
}

// Serve runs an incoming stream to its end.
func (n *Node) Serve(s rpc.Stream) {
	defer s.Close()
	n.tasks.Run(func() {
		defer rpc.Watch(n.Context(), n.tasks, s, sched.Forever).Stop()
		if err := n.serve(s); err != nil {
			n.config.Logger.Debug("stream ended", "cause", err)
		}
	})
}

func (n *Node) serve(s rpc.Stream) error {
	var (
		hello rpc.Hello
		conn  *rpc.Conn
	)
	err := rpc.Accept(n.Context(), n.tasks, s, func(h rpc.Hello) (credentials *api.Credentials, err error) {
		hello = h
		credentials, err = n.admit(h)
		if err == nil && h.Purpose == rpc.ForCalls {
			conn, err = n.sessions.Register(h)
		}
		return credentials, err
	})
	if errors.Is(err, rpc.ErrProtocol) || errors.Is(err, rpc.ErrTooManyClients) {
		n.refusals.warn(n.config.Logger, "refused a connection", err)
	}
	if conn != nil {
		defer conn.Close()
	}
	switch {
	case err != nil:
		return err
	case conn != nil:
		return conn.Serve(s)
	case hello.Purpose == rpc.ForRaft:
		return n.server.Load().receiveRaft(hello.From, s)
	default:
		return n.server.Load().snapshots.receive(hello.From, s)
	}
}

// admit checks that a stream is meant for this very node. To another node it returns
// credentials, whether or not it accepts the stream.
func (n *Node) admit(h rpc.Hello) (*api.Credentials, error) {
	switch h.Purpose {
	case rpc.ForCalls:
		if h.Cluster == 0 && h.To == 0 {
			return nil, nil
		}
	case rpc.ForRaft, rpc.ForSnapshot:
	default:
		return nil, fmt.Errorf("streams of purpose %d are not known", h.Purpose)
	}
	serving := n.server.Load() != nil
	record, _ := n.identity.get()
	book, tracker := n.identity.book, n.identity.tracker
	switch {
	case record.Node == 0:
		return nil, errNoCluster
	case h.Cluster != book.Cluster():
		n.reportStranger(h)
		return nil, fmt.Errorf("this node belongs to cluster %v, not %v", book.Cluster(), h.Cluster)
	case h.To != record.Node:
		return nil, fmt.Errorf("this is node %d, not node %d", record.Node, h.To)
	}
	if err := book.CheckFenced(h.From.Node); err != nil {
		return nil, err
	}
	var credentials *api.Credentials
	if h.From.Node != 0 && (serving || !n.identity.lossAccepted) { // or the inquiry weighs the loss
		err := tracker.Verify(h.From.Node, h.Credentials)
		if serving {
			credentials = new(tracker.Credentials(h.From.Node))
		}
		if err != nil {
			n.refusals.warn(n.config.Logger, "refused a node", err)
			return credentials, err
		}
	}
	if !serving {
		return nil, n.notServing()
	}
	if h.From.Node != 0 {
		book.Learn(api.Roster{Addresses: []kv.Address{h.From}})
	}
	return credentials, nil
}

// handle takes a frame's calls. Those for ranges go to the loop, in order.
func (n *Node) handle(calls []rpc.Call) {
	s, forRanges := n.server.Load(), false
	for i := range calls {
		switch call := &calls[i]; {
		case call.Range == 0:
			n.tasks.Go(func() { call.Reply(n.answer(call, s)) })
		case s == nil:
			call.Reply(failure(n.notServing()))
		default:
			forRanges = true
		}
	}
	if forRanges {
		s.host.Do(func() { s.dispatch(calls) })
	}
}

var errNoCluster = errors.New("the node belongs to no cluster yet")

// answer runs a method of the node itself.
func (n *Node) answer(call *rpc.Call, s *server) api.Response {
	ctx := n.Context()
	var (
		response api.Response
		err      error
	)
	switch op := call.Op; {
	case op == api.Describe.Op:
		response, err = run(ctx, call, api.Describe, n.describe)
	case op == api.Init.Op:
		response, err = run(ctx, call, api.Init, n.initialize)
	case op == api.Attest.Op:
		response, err = run(ctx, call, api.Attest, n.attest)
	case s == nil:
		err = n.notServing()
	case op == api.Fence.Op:
		response, err = run(ctx, call, api.Fence, n.bar)
	case op == api.Observe.Op:
		response, err = run(ctx, call, api.Observe, n.observe)
	default:
		response, err = s.answer(ctx, call)
	}
	if err != nil {
		return failure(err)
	}
	return response
}
