package node

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/rpc"
)

// A cluster always starts as one node that holds everything. The others join it,
// and placement gives them replicas. An empty directory that has a join list never
// founds a cluster unasked, since it may be an old node that lost its disk.

const joinPause = 100 * time.Millisecond

func (n *Node) boot() (err error) {
	if n.identity, err = loadIdentity(n.config.Engine, n.config.Directory, n.tasks); err != nil {
		return err
	}
	if record, _ := n.identity.get(); record.Node != 0 {
		return n.resume()
	}
	if err := n.identity.begin(n.config.Advertise, n.config.Join, lineage.Outcome{}); err != nil {
		return err
	}
	if err := n.identity.adopt(nil); err != nil {
		return err
	}
	if len(n.config.Join) == 0 {
		return n.found(nil)
	}
	n.config.Logger.Info("waiting to join a cluster, or for shardd init", "join", n.config.Join)
	n.tasks.Go(n.join)
	return nil
}

func (n *Node) record() kv.NodeRecord {
	id, _ := n.identity.get()
	address := kv.Address{Node: id.Node, Incarnation: id.Incarnation, Addr: n.config.Advertise}
	return kv.NodeRecord{Address: address, Zone: n.config.Zone, Token: id.Token}
}

func (n *Node) startServer() error {
	s, err := startServer(n.config, n.rows, n.tasks, n.record().Address, n.identity)
	if err == nil {
		n.server.Store(s)
		s.log.Info("serving", "cluster", s.book.Cluster(), "addr", s.self.Addr)
	}
	return err
}

func (n *Node) found(set map[string]string) error {
	first := n.record()
	first.Address.Node = 1
	b := n.config.Engine.NewBatch()
	roster := api.Roster{
		Cluster:   kv.ClusterID(max(n.tasks.Uint64(), 1)),
		System:    replicastore.Bootstrap(b, first, set),
		Addresses: []kv.Address{first.Address},
	}
	if err := n.identity.settle(b, first.Address.Node, roster); err != nil {
		return err
	}
	return n.startServer()
}

func (n *Node) describe(context.Context, api.None) (api.Description, error) {
	record, founding := n.identity.get()
	if record.Node != 0 && n.server.Load() == nil { // its roster may be of a cluster that it will never serve
		return api.Description{}, n.notServing()
	}
	return api.Description{Node: record.Node, Token: record.Token, Roster: n.identity.book.Roster(), Founding: founding, Zone: n.config.Zone}, nil
}

func (n *Node) ask(ctx context.Context, addr string) (api.Description, error) {
	return client.InvokeAt(ctx, n.config.Runtime, n.config.Network, addr, api.Describe, api.None{})
}

// initialize founds a cluster if no node of the join list has one or is founding
// one. It says that it is founding before it asks, so of two at once, at least one
// sees the other.
func (n *Node) initialize(ctx context.Context, q api.InitRequest) (none api.None, err error) {
	_, replicas, err := settings.Check(settings.Replicas, strconv.Itoa(q.Replicas))
	if err != nil {
		return none, err
	}
	if err := n.identity.settling.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer n.identity.settling.Release(1)
	n.identity.countFounder(1)
	defer n.identity.countFounder(-1)

	self, _ := n.identity.get()
	if self.Node != 0 {
		return none, alreadyFounded(n.config.Advertise, n.identity.book.Cluster())
	}
	for _, addr := range n.config.Join {
		switch d, err := n.ask(ctx, addr); {
		case err != nil:
			return none, fmt.Errorf("every node of the join list must be up for init: %s", err.Error())
		case d.Node != 0:
			return none, alreadyFounded(addr, d.Roster.Cluster)
		case d.Founding && d.Token != self.Token:
			return none, fmt.Errorf("another init is under way at %s", addr)
		}
	}
	if err := n.found(map[string]string{settings.Replicas: replicas}); err != nil {
		n.tasks.Cancel(err)
		return none, err
	}
	return none, nil
}

func alreadyFounded(addr string, cluster kv.ClusterID) error {
	return fmt.Errorf("%w: the cluster is already initialized (the node at %s belongs to cluster %v); init is needed only once, and new nodes join by themselves",
		api.ErrRefused, addr, cluster)
}

// join keeps asking the join list until this node belongs to a cluster.
func (n *Node) join() {
	ctx := n.Context()
	for i := 0; n.server.Load() == nil && ctx.Err() == nil; i++ {
		d, err := n.ask(ctx, n.config.Join[i%len(n.config.Join)])
		n.reportRefusal(err)
		if err == nil && d.Node != 0 {
			if err := n.joinThrough(ctx, d.Roster); err != nil && ctx.Err() == nil {
				n.config.Logger.Warn("cannot join yet", "cause", err)
			}
		}
		sched.Sleep(ctx, n.tasks, joinPause/time.Duration(len(n.config.Join)))
	}
}

func (n *Node) joinThrough(ctx context.Context, roster api.Roster) error {
	if err := n.identity.settling.Acquire(ctx, 1); err != nil {
		return err
	}
	defer n.identity.settling.Release(1)
	if n.server.Load() != nil {
		return nil
	}
	book := &rpc.NodeDirectory{}
	book.Learn(roster)
	db := attach(n.config, book)
	defer func() { _ = db.Close() }()
	ctx, cancel := n.tasks.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	joined, err := client.Invoke(ctx, db, systemRange, api.Register, n.record())
	if errors.Is(err, api.ErrRefused) { // it was decommissioned before it learnt its ID
		n.tasks.Cancel(err)
	}
	if err != nil {
		return err
	}
	if err = n.identity.settle(n.config.Engine.NewBatch(), joined.Node, joined.Roster); err == nil {
		err = n.startServer()
	}
	if err != nil {
		n.tasks.Cancel(err)
	}
	return err
}

// register tells the system range where this incarnation is.
func (n *Node) register() {
	s := n.server.Load()
	for ctx := n.Context(); ctx.Err() == nil; {
		r, err := client.Invoke(ctx, s.db, systemRange, api.Register, n.record())
		if errors.Is(err, api.ErrRefused) {
			n.tasks.Cancel(err)
		} else if err == nil {
			s.book.Learn(r.Roster)
			return
		}
	}
}
