package node

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	txncommit "github.com/shardd/shardd/internal/commit"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// env is the layers beneath a serving node.
type env struct {
	self     kv.Address
	tasks    *sched.Group
	log      *slog.Logger
	engine   store.Engine
	machine  *apply.Machine
	host     *multiraft.Host
	network  rpc.Network
	book     *rpc.NodeDirectory
	db       *client.Client
	resolver *txncommit.Resolver
	// tickWanted is the herald's queue.
	tickWanted *sched.Queue[func(kv.OracleTS, error)]
	defaults   settings.Settings
	disk       gauge
	journal    journal
	// settings is nil until placement has briefed the node.
	settings atomic.Pointer[settings.Settings]
}

// current returns the settings as far as they are known.
func (e *env) current() *settings.Settings { return cmp.Or(e.settings.Load(), &e.defaults) }

var systemRange = api.Target{System: true}

func attach(c Config, book *rpc.NodeDirectory) *client.Client {
	return client.New(book, c.Join, client.Config{Network: c.Network, Runtime: c.Runtime})
}

// fail stops the node for a fault of its disk, if err is one.
func (e *env) fail(err error) bool {
	if err != nil {
		e.tasks.Cancel(err)
	}
	return err != nil
}

// open starts a stream to another node.
func (e *env) open(ctx context.Context, to kv.NodeID, purpose rpc.Purpose) (rpc.Stream, error) {
	return e.book.Open(ctx, e.tasks, e.network, rpc.Hello{Purpose: purpose, To: to})
}

// await runs start on the loop, and waits for it or something later to resolve.
// It gives up only if the node stops, so what start took on is never orphaned.
func await[T any](e *env, start func(resolve func(T, error))) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	o, err := sched.Await(e.tasks.Context(), e.tasks, func(resolve func(outcome)) {
		e.host.Do(func() { start(func(v T, err error) { resolve(outcome{v, err}) }) })
	})
	if err != nil {
		return o.value, errStopped
	}
	return o.value, o.err
}

// onLoop runs f on the loop, and returns what it does.
func onLoop[T any](e *env, f func() (T, error)) (T, error) {
	return await(e, func(resolve func(T, error)) { resolve(f()) })
}
