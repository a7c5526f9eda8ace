package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// A cluster always starts as one node that holds everything. The others join it, and
// placement gives them replicas. An empty directory that has a join list never bootstraps
// a cluster unasked, since it may be an old node that has lost its disk.

const (
	// joinPause is the time between two rounds of asking the join list.
	joinPause   = 100 * time.Millisecond
	joinTimeout = 3 * time.Second
)

// joiner brings a directory that belongs to no cluster into one. Its methods run on tasks.
type joiner struct {
	config   Config
	tasks    *sched.Group
	identity *identity
	state    *servingState
	refusals *refusalLog
	serve    func() (*server, error)
	// inits counts the Init calls that are being answered.
	inits atomic.Int32
}

// start does not wait for a cluster to join.
func (j *joiner) start() error {
	if err := j.identity.beginIncarnation(j.config, lineage.Outcome{}); err != nil {
		return err
	}
	if err := j.identity.confirm(nil); err != nil {
		return err
	}
	if len(j.config.Join) == 0 {
		return j.bootstrap(nil)
	}
	j.config.Logger.Info("waiting to join a cluster, or for shardd init", "join", j.config.Join)
	j.tasks.Go(j.keepJoining)
	return nil
}

// bootstrap makes this node the first of a new cluster with some settings.
func (j *joiner) bootstrap(changedSettings map[string]string) error {
	first := j.identity.nodeRecord(j.config)
	first.Address.Node = 1
	b := j.config.Engine.NewBatch()
	roster := api.Roster{
		Cluster:   kv.NewClusterID(j.tasks.Uint64()),
		System:    replicastore.Bootstrap(b, first, changedSettings),
		Addresses: []kv.Address{first.Address},
	}
	return j.enterAndServe(b, first.Address.Node, roster)
}

func (j *joiner) enterAndServe(b store.Batch, node kv.NodeID, roster api.Roster) error {
	err := j.identity.enterCluster(b, node, roster)
	if err == nil {
		_, err = j.serve()
	}
	j.tasks.CancelOn(err)
	return err
}

// describe says who this node is, to clients and to nodes that want to join.
func (j *joiner) describe(context.Context, api.None) (api.Description, error) {
	bootstrapping := j.inits.Load() > 0 // first, or an init that ends meanwhile would show as neither under way nor done
	record := j.identity.current()
	if record.Node != 0 && !j.state.serving() { // its roster may be of a cluster that it will never serve
		return api.Description{}, j.state.whyNotServing()
	}
	return api.Description{Node: record.Node, Token: record.Token, Roster: j.identity.nodes.Roster(), Bootstrapping: bootstrapping, Zone: j.config.Zone}, nil
}

func (j *joiner) ask(ctx context.Context, addr string) (api.Description, error) {
	description, err := client.InvokeAt(ctx, j.config.Runtime, j.config.Network, addr, api.Describe, api.None{})
	j.refusals.outgoing(err)
	return description, err
}

// initCluster bootstraps a cluster if no node of the join list has one or is bootstrapping
// one. It says that it is bootstrapping before it asks, so of two at once, at least one
// sees the other.
func (j *joiner) initCluster(ctx context.Context, q api.InitRequest) (api.None, error) {
	_, replicas, err := settings.Check(settings.Replicas, strconv.Itoa(q.Replicas))
	if err != nil {
		return api.None{}, err
	}
	if err := j.identity.changing.Acquire(ctx, 1); err != nil {
		return api.None{}, err
	}
	defer j.identity.changing.Release(1)
	j.inits.Add(1)
	defer j.inits.Add(-1)
	if err := j.checkNoCluster(ctx); err != nil {
		return api.None{}, err
	}
	return api.None{}, j.bootstrap(map[string]string{settings.Replicas: replicas})
}

func (j *joiner) checkNoCluster(ctx context.Context) error {
	self := j.identity.current()
	if self.Node != 0 {
		return alreadyInitialized(j.config.Advertise, j.identity.nodes.Cluster())
	}
	for _, addr := range j.config.Join {
		switch other, err := j.ask(ctx, addr); {
		case err != nil:
			return fmt.Errorf("every node of the join list must be up for init: %w", api.Transient(err))
		case other.Node != 0:
			return alreadyInitialized(addr, other.Roster.Cluster)
		case other.Bootstrapping && other.Token != self.Token:
			return fmt.Errorf("another init is under way at %s", addr)
		}
	}
	return nil
}

func alreadyInitialized(addr string, cluster kv.ClusterID) error {
	return fmt.Errorf("%w: the cluster is already initialized (the node at %s belongs to cluster %v); init is needed only once, and new nodes join by themselves",
		api.ErrRefused, addr, cluster)
}

// keepJoining asks the nodes of the join list in turn, until this one belongs to a cluster.
func (j *joiner) keepJoining() {
	ctx, join := j.tasks.Context(), j.config.Join
	for i := 0; !j.state.serving() && ctx.Err() == nil; i++ {
		if other, err := j.ask(ctx, join[i%len(join)]); err == nil && other.Node != 0 {
			if err := j.join(ctx, other.Roster); err != nil && ctx.Err() == nil {
				j.refusals.warn("cannot join yet", err)
			}
		}
		sched.Sleep(ctx, j.tasks, joinPause/time.Duration(len(join)))
	}
}

// join gets an ID from a cluster's system range.
func (j *joiner) join(ctx context.Context, roster api.Roster) error {
	if err := j.identity.changing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.identity.changing.Release(1)
	if j.state.serving() {
		return nil
	}
	nodes := &rpc.NodeDirectory{}
	nodes.Learn(roster)
	c := newClient(j.config, nodes)
	defer func() { _ = c.Close() }()
	ctx, cancel := j.tasks.WithTimeout(ctx, joinTimeout)
	defer cancel()
	registration, err := register(ctx, j.tasks, c, j.identity.nodeRecord(j.config))
	if err != nil {
		return err
	}
	return j.enterAndServe(j.config.Engine.NewBatch(), registration.Node, registration.Roster)
}

// register tells the system range of this incarnation. It stops the node if that has been
// decommissioned, or is refused for a reason that will not pass.
func register(ctx context.Context, tasks *sched.Group, c *client.Client, record kv.NodeRecord) (api.Registration, error) {
	registration, err := client.Invoke(ctx, c, client.SystemRange, api.Register, record)
	switch {
	case err == nil && slices.Contains(registration.Roster.Removed, registration.Node):
		err = fmt.Errorf("node %d %w; to add its machine again, start it with an empty directory", registration.Node, ErrDecommissioned)
		tasks.Cancel(err)
	case errors.Is(err, rpc.ErrTooManyClients): // a node counts as a client until it has an ID
	case errors.Is(err, api.ErrRefused):
		tasks.Cancel(fmt.Errorf("cannot register with the cluster: %w", err))
	}
	return registration, err
}
