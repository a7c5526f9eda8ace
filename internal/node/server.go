package node

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/expiry"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/internal/rangeops"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/snapshot"
	"github.com/shardd/shardd/internal/system"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// server is the parts of a node that exist only once it serves as a member of a cluster.
type server struct {
	self      kv.Address
	loop      *replica.Loop
	client    *client.Client
	settings  *settings.Current
	events    *events.Log
	tracer    events.Tracer
	clock     *expiry.Clock
	agent     *placementAgent
	snapshots snapshot.Receiver
	syncs     *syncMonitor
	readers   clusterReaders
	diagnoser diagnoser
	// methods has those of the node itself.
	methods handlerTable
}

// startServer wires the parts together, loads the stored replicas, and starts the Raft loop.
func startServer(c Config, tasks *sched.Group, id *identity, rows *rowcache.Cache, sessions *rpc.Sessions) (*server, error) {
	self := id.address(c.Advertise)
	id.nodes.Learn(api.Roster{Addresses: []kv.Address{self}})
	id.nodes.SetSelf(self, id.tracker)
	log := c.Logger.With("node", self.Node)
	s := &server{
		self:     self,
		client:   newClient(c, id.nodes),
		settings: settings.NewCurrent(c.Defaults),
		events:   events.NewLog(tasks, log),
		syncs:    &syncMonitor{tasks: tasks, log: log},
		tracer:   events.Tracer{Node: self.Node, Log: log, Hook: c.OnTrace},
	}
	s.clock = expiry.NewClock(self.Node, tasks, s.client)
	s.loop = s.newLoop(c, tasks, id, rows)
	s.agent = &placementAgent{self: self.Node, tasks: tasks, loop: s.loop, client: s.client, nodes: id.nodes, settings: s.settings, log: s.tracer.Log}
	s.snapshots = snapshot.Receiver{Tasks: tasks, Engine: c.Engine, Loop: s.loop}
	s.diagnoser = diagnoser{
		clock: tasks, started: tasks.Now(), loop: s.loop, sessions: sessions, directory: id.directory, readers: &s.readers,
		certificateExpiry: c.CertificateExpiry,
	}
	s.methods = s.newMethods(c.Engine, tasks, id, sessions)

	if err := cmp.Or(s.loop.Load(), watchDiskSpace(tasks, c.Space, s.loop)); err != nil {
		_ = s.client.Close()
		return nil, err
	}
	tasks.Go(s.agent.watchMembership)
	tasks.Go(func() {
		defer func() { _ = s.client.Close() }()
		tasks.CancelOn(s.loop.Run())
	})
	return s, nil
}

func newClient(c Config, nodes *rpc.NodeDirectory) *client.Client {
	return client.New(nodes, c.Join, client.Config{Network: c.Network, Runtime: c.Runtime})
}

func (s *server) newLoop(c Config, tasks *sched.Group, id *identity, rows *rowcache.Cache) *replica.Loop {
	dialFor := func(purpose rpc.Purpose) func(context.Context, kv.NodeID) (rpc.Stream, error) {
		return func(ctx context.Context, to kv.NodeID) (rpc.Stream, error) {
			return id.nodes.Open(ctx, tasks, c.Network, rpc.Hello{Purpose: purpose, To: to})
		}
	}
	counter := id.tracker.Counter()
	machine := apply.NewMachine(c.Engine, rows, s.self.Node)
	systemClient := system.StartClient(tasks, s.client)
	ops := rangeops.NewRunner(rangeops.Config{Self: s.self.Node, Tasks: tasks, Engine: c.Engine, Client: s.client, Events: s.events, Tracer: s.tracer})
	return replica.NewLoop(replica.Config{
		Raft: multiraft.Config{
			Node: s.self.Node, Incarnation: s.self.Incarnation, Engine: counter, VoteFloor: id.floors.At,
			Transport: rpc.NewPeers(tasks, 2*c.Limits.QueueBytes, counter.Syncs, dialFor(rpc.ForRaft)),
			Runtime:   c.Runtime, Logger: s.tracer.Log, Limits: c.Limits,
			OnSync: s.syncs.observe, OnPeerChange: s.notePeerChange,
		},
		Tasks: tasks, Engine: c.Engine, Machine: machine, LockBytes: 2 * c.Limits.QueueBytes,
		Nodes: id.nodes, Settings: s.settings, Events: s.events, Tracer: s.tracer, SaveWitnessed: id.tracker.Save,
		Ops:       ops,
		System:    systemClient,
		LockPeers: lockPeers{s.client},
		Clock:     s.clock,
		Expirer:   expiry.StartScheduler(tasks, c.Engine, s.client, s.clock),
		Snapshots: snapshot.NewSender(tasks, c.Engine, dialFor(rpc.ForSnapshot), s.settings, s.tracer),
		Methods: newRangeMethods(ops, func() *replica.Loop { return s.loop }, &s.readers, system.Config{
			Tasks: tasks, Contents: machine.System(), Client: s.client, Nodes: id.nodes, Settings: s.settings,
			Publish: systemClient.Publish, Events: s.events, Log: s.tracer.Log,
		}),
	})
}

// notePeerChange records an outage as an event. Unlike placement's events, it needs no quorum.
func (s *server) notePeerChange(peer kv.NodeID, up bool) {
	event := api.Event{Kind: api.EventDown, Node: peer, Reason: fmt.Sprintf("node %d cannot reach it", s.self.Node)}
	if up {
		event.Kind, event.Reason = api.EventBack, fmt.Sprintf("node %d hears it again", s.self.Node)
	}
	s.events.Add(event)
}

// newMethods returns the handlers of the methods that a serving node answers itself.
func (s *server) newMethods(engine store.Engine, tasks *sched.Group, id *identity, sessions *rpc.Sessions) handlerTable {
	compared := rangeops.ComparedNode{Tasks: tasks, Loop: s.loop, Client: s.client}
	promises := lineage.Promises{Self: s.self.Node, Tracker: id.tracker}
	freezes := rangeops.FreezeConfirmer{Tasks: tasks, Loop: s.loop, Promise: promises.Make, Tracer: s.tracer}
	recoverer := rangeops.Recoverer{Self: s.self.Node, Engine: engine, Loop: s.loop, Client: s.client, Nodes: id.nodes, Settings: s.settings}
	fencer := fencer{identity: id, loop: s.loop, log: s.tracer.Log}
	observer := observer{incarnation: s.self.Incarnation, events: s.events, sessions: sessions}
	return handlers(
		handle(api.Status, s.agent.status),
		handle(api.Instruct, s.agent.follow),
		handle(api.Observe, observer.observe),
		handle(api.Inspect, s.loop.Inspect),
		handle(api.DamagedFiles, func(context.Context, api.None) ([]string, error) { return id.directory.DamagedFiles() }),
		handle(api.Diagnose, s.diagnoser.diagnose),
		handle(api.ReadSystemReplica, func(_ context.Context, q api.SystemReplicaRequest) (api.SystemReplica, error) {
			return sysrange.ReadStored(engine, q)
		}),
		handle(api.Digest, compared.Digest),
		handle(api.TakeLocks, s.loop.TakeLocks),
		handle(api.ListLocks, s.loop.ListLocks),
		handle(api.Quarantine, compared.Quarantine),
		handle(api.AwaitFreeze, freezes.Confirm),
		handle(api.StorePromises, promises.Store),
		handle(api.ReadClock, s.clock.Read),
		handle(api.Fence, fencer.fence),
		handle(api.UnsafeRecover, recoverer.Recover),
		handle(api.AwaitChanges, s.loop.Changes().Await),
		handle(api.RaiseBarriers, s.loop.Changes().RaiseBarriers),
		handle(api.CloseTimestamp, s.loop.Changes().Close),
		handle(api.GetStale, replica.StaleReader{Loop: s.loop, Engine: engine, Nodes: id.nodes}.Get),
	)
}

// observer tells the dashboard of a node's traffic and events.
type observer struct {
	incarnation kv.Incarnation
	events      *events.Log
	sessions    *rpc.Sessions
}

func (o observer) observe(_ context.Context, seen api.EventCursor) (api.Observation, error) {
	if seen.Incarnation != o.incarnation { // events are counted afresh at each start
		seen.Events = 0
	}
	unseen, total := o.events.After(seen.Events)
	return api.Observation{Traffic: o.sessions.Traffic(), Events: unseen, Next: api.EventCursor{Incarnation: o.incarnation, Events: total}}, nil
}
