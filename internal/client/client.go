// Package client delivers calls to a cluster, for package router and for nodes alike. It
// caches routes, keeps one connection to each node, retries, fans work out over ranges,
// batches requests for timestamps, and sends keepalives.
//
// A call runs on its caller's goroutine and blocks it, so the Raft loop may use only
// [Oracle.NextAsync] and [Client.Suspect]. A Client has background tasks of its own: the
// oracle's, the keepalive timer, those of each connection, and short ones that refresh
// routes or clean up. All types are safe for concurrent use.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// DefaultTimeout bounds a call whose context has no deadline.
const DefaultTimeout = 10 * time.Second

// ErrClosed is the error of a call to a Client that has been closed.
var ErrClosed = errors.New("the router is closed")

// SystemRange is the target of the system range's methods.
var SystemRange = api.Target{System: true}

// Config configures a Client. Every field is optional.
type Config struct {
	// Timeout replaces DefaultTimeout.
	Timeout time.Duration
	// Network replaces gRPC over TCP.
	Network rpc.Network
	// Runtime replaces goroutines and the clock.
	Runtime sched.Runtime
	// OnClose is the last thing that Close calls. Close returns its error.
	OnClose func() error
}

// Client is a connection to a cluster.
type Client struct {
	Scope
	Directory   *rpc.NodeDirectory
	Oracle      *Oracle
	Keepalives  *Keepalives
	Protections *Protections
	Cleanup     *Cleanup

	id        kv.ClientID
	lastSeq   atomic.Uint64
	conns     *connections
	routes    *routeCache
	witnesses *witnesses
	// lookupTurn admits one lookup of an unknown key at a time, since its answer is
	// likely to cover the keys of the other callers too.
	lookupTurn *sched.Budget
	onClose    func() error
}

// New returns a client of the cluster that directory describes. It asks the seeds only
// when the directory does not lead to the system range.
func New(directory *rpc.NodeDirectory, seeds []string, config Config) *Client {
	if config.Network == nil {
		config.Network = rpc.GRPC{}
	}
	if config.Runtime == nil {
		config.Runtime = sched.Real{}
	}
	tasks := sched.NewGroup(context.Background(), config.Runtime)
	id := kv.ClientID(tasks.Uint64())
	c := &Client{
		Scope:      Scope{Tasks: tasks, Timeout: cmp.Or(config.Timeout, DefaultTimeout)},
		Directory:  directory,
		Cleanup:    newCleanup(tasks),
		id:         id,
		conns:      newConnections(id, tasks, config.Network, directory, seeds),
		routes:     &routeCache{directory: directory},
		lookupTurn: sched.NewBudget(tasks, 1),
		onClose:    config.OnClose,
	}
	c.witnesses = &witnesses{tasks: tasks, conns: c.conns, failedAt: map[kv.NodeID]time.Time{}}
	c.Oracle = startOracle(c.Scope, func(ctx context.Context) (kv.OracleTS, error) {
		return Invoke(ctx, c, SystemRange, api.GetTimestamp, api.None{})
	})
	c.Protections = newProtections(tasks, c.id, func(ctx context.Context, q api.ProtectRequest) (time.Duration, error) {
		return Invoke(ctx, c, SystemRange, api.ProtectTimestamp, q)
	})
	c.Keepalives = startKeepalives(tasks)
	c.Keepalives.EveryRound(c.Protections.startRenewal)
	return c
}

// Network returns the network over which the client reaches nodes.
func (c *Client) Network() rpc.Network { return c.conns.network }

// NewRequestID returns an ID that no other write or transaction has.
func (c *Client) NewRequestID() kv.RequestID {
	return kv.RequestID{Client: c.id, Seq: c.lastSeq.Add(1)}
}

// Close gives clean-up a moment to finish, and then fails the calls under way.
func (c *Client) Close() error {
	c.Cleanup.drain()
	first := c.Stop()
	if first && c.onClose != nil {
		return c.onClose()
	}
	return nil
}

// Stop ends the client's tasks at once, and does not call Config.OnClose. It reports
// whether the client was still running.
func (c *Client) Stop() (first bool) {
	// Each call makes a distinct cause, and the group keeps only the first.
	cause := fmt.Errorf("%w", ErrClosed)
	c.Tasks.Cancel(cause)
	c.Tasks.Wait()
	return errors.Is(context.Cause(c.Tasks.Context()), cause)
}

// Handle lets a public type that embeds it give its Client to [Of], without exporting anything.
type Handle struct{ client *Client }

// Handle returns a handle on the client.
func (c *Client) Handle() Handle { return Handle{c} }

func (h Handle) unwrap() *Client { return h.client }

// Of returns the Client beneath a router.DB, for tools and tests that call methods directly.
func Of(db interface{ unwrap() *Client }) *Client { return db.unwrap() }
