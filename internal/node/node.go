// Package node puts a node together: its identity, its way into a cluster, its streams, and
// the table of handlers that answers its calls. The replicas themselves are package replica's.
//
// Nothing here runs on the Raft loop, other than the two methods of rangeMethods that say so.
// Everything runs on a sched.Runtime, so the simulator runs this code unchanged.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// Config describes a node.
type Config struct {
	Engine store.Engine
	// Advertise is the address at which others reach Node.Serve.
	Advertise string
	// Join lists nodes of the cluster. Without it, an empty engine bootstraps a new one.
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
	// OnTrace is told of the steps of protocols, on whichever goroutine takes them.
	OnTrace func(events.Trace)
	// Limits.QueueBytes scales the node's own queues too.
	Limits multiraft.Limits
	// Space measures the disk. Without it, the disk is never full.
	Space func() (store.Space, error)
	// CertificateExpiry returns when the node's certificate ends, if it has one.
	CertificateExpiry func() time.Time
	// RowCacheBytes is the size of the cache of newest versions.
	RowCacheBytes int
	// MaxClients is how many streams of clients there are file descriptors for.
	MaxClients int
	// Defaults replaces settings.Defaults, on every node alike.
	Defaults settings.Settings
}

const defaultRowCacheBytes = 384 << 20

func (c Config) withDefaults() Config {
	c.Directory = cmp.Or[Directory](c.Directory, plainDirectory{})
	c.Network = cmp.Or[rpc.Network](c.Network, rpc.GRPC{})
	c.Runtime = cmp.Or[sched.Runtime](c.Runtime, sched.Real{})
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Limits = c.Limits.WithDefaults()
	c.RowCacheBytes = cmp.Or(c.RowCacheBytes, defaultRowCacheBytes)
	c.Defaults = cmp.Or(c.Defaults, settings.Defaults)
	return c
}

// Why a node stops by itself, and must not be started again on its directory.
var (
	ErrOutdated       = lineage.ErrOutdated
	ErrTwin           = lineage.ErrTwin
	ErrOtherCluster   = lineage.ErrOtherCluster
	ErrDecommissioned = lineage.ErrDecommissioned
)

// Node is a running node. It may belong to no cluster yet. Any goroutine may use it.
type Node struct {
	tasks    *sched.Group
	rows     *rowcache.Cache
	state    *servingState
	acceptor *acceptor
}

// Start starts a node on its engine, which the caller closes after Stop. A node that has
// peers serves only once it has asked them about its directory, and may stop instead.
func Start(c Config) (*Node, error) {
	c = c.withDefaults()
	rows, err := rowcache.New(c.RowCacheBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot reserve memory for the cache: %w", err)
	}
	n := &Node{rows: rows, tasks: sched.NewGroup(context.Background(), c.Runtime)}
	if err := n.start(c); err != nil {
		n.Fail(err)
		_ = n.Stop()
		return nil, err
	}
	return n, nil
}

func (n *Node) start(c Config) error {
	id, err := loadIdentity(c.Engine, c.Directory, n.tasks)
	if err != nil {
		return err
	}
	refusals := &refusalLog{log: c.Logger}
	c.Network = peerNetwork{remote: c.Network, self: c.Advertise, local: n.Local(), refusals: refusals}
	n.state = &servingState{identity: id}
	calls := &nodeMethods{tasks: n.tasks, log: c.Logger, state: n.state}
	sessions := rpc.NewSessions(n.tasks, c.Limits.QueueBytes, c.MaxClients, calls.handle)
	n.acceptor = &acceptor{tasks: n.tasks, identity: id, state: n.state, sessions: sessions, refusals: refusals, log: c.Logger}

	serve := func() (*server, error) {
		s, err := startServer(c, n.tasks, id, n.rows, sessions)
		if err == nil {
			n.state.server.Store(s)
			s.tracer.Emit(slog.LevelInfo, events.Trace{Step: events.Serving}, slog.Any("cluster", id.nodes.Cluster()), slog.String("addr", c.Advertise))
		}
		return s, err
	}
	joiner := &joiner{config: c, tasks: n.tasks, identity: id, state: n.state, refusals: refusals, serve: serve}
	resumer := &resumer{config: c, tasks: n.tasks, identity: id, state: n.state, refusals: refusals, serve: serve}
	calls.always = handlers(
		handle(api.Describe, joiner.describe),
		handle(api.Init, joiner.initCluster),
		handle(api.Attest, resumer.attest),
	)
	if id.current().Node != 0 {
		return resumer.start()
	}
	return joiner.start()
}

// Local returns a network on which every address is this node.
func (n *Node) Local() rpc.Network { return rpc.Local{Runtime: n.tasks.Runtime, Serve: n.Serve} }

// Serve runs an incoming stream to its end.
func (n *Node) Serve(s rpc.Stream) { n.acceptor.serve(s) }

// Context ends when the node stops, or fails and must be stopped.
func (n *Node) Context() context.Context { return n.tasks.Context() }

// Fail ends the node for a fault that was found outside it. Stop returns the cause.
func (n *Node) Fail(cause error) { n.tasks.Cancel(cause) }

// retireTimeout bounds Retire.
const retireTimeout = 5 * time.Second

// Retire hands the node's leaderships to others, so that stopping it delays no call.
// It returns when that is done, or has taken too long.
func (n *Node) Retire(ctx context.Context) {
	if s := n.state.server.Load(); s != nil {
		ctx, cancel := n.tasks.WithTimeout(ctx, retireTimeout)
		defer cancel()
		_ = s.loop.Drain(ctx) // the ranges that are left will hold elections
	}
}

// Stop stops the node and waits for it. It returns the failure, if any, that had
// already ended it.
func (n *Node) Stop() error {
	n.tasks.Cancel(replica.ErrStopped)
	n.tasks.Wait()
	n.rows.Close()
	if cause := context.Cause(n.Context()); !errors.Is(cause, replica.ErrStopped) {
		return cause
	}
	return nil
}
