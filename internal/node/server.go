package node

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	txncommit "github.com/shardd/shardd/internal/commit"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
)

// server is the parts of a node that belongs to a cluster, and the wiring
// between them.
type server struct {
	*env
	table     *table
	readers   *readers
	snapshots *snapshots
	herald    *herald
	tracker   *lineage.Tracker
	// heeded is the latest stream of Raft frames from each node. It belongs to the loop.
	heeded map[kv.NodeID]rpc.Stream
	// asked is set by each request for the node's status.
	asked     atomic.Bool
	probation probation
}

func startServer(c Config, rows *rowcache.Cache, tasks *sched.Group, self kv.Address, id *identity) (*server, error) {
	book, counter := id.book, id.tracker.Counter()
	book.Learn(api.Roster{Addresses: []kv.Address{self}})
	book.SetSelf(self, id.tracker)
	e := &env{
		self: self, tasks: tasks, log: c.Logger.With("node", self.Node),
		engine: c.Engine, machine: apply.NewMachine(c.Engine, rows, self.Node),
		network: c.Network, book: book, db: attach(c, book),
		tickWanted: sched.NewQueue[func(kv.OracleTS, error)](tasks), defaults: cmp.Or(c.Defaults, settings.Defaults),
	}
	e.resolver = txncommit.NewResolver(e.db)
	s := &server{env: e, tracker: id.tracker, heeded: map[kv.NodeID]rpc.Stream{}}
	e.host = multiraft.NewHost(multiraft.Config{
		Node: self.Node, Incarnation: self.Incarnation, Engine: counter, StateMachine: s, VoteFloor: id.floors.At,
		Transport: rpc.NewPeers(tasks, 2*c.Limits.QueueBytes, counter.Syncs, func(ctx context.Context, to kv.NodeID) (rpc.Stream, error) {
			return e.open(ctx, to, rpc.ForRaft)
		}),
		Runtime: c.Runtime, Logger: e.log, Limits: c.Limits, Grows: ranges.Grows,
	})
	s.table = newTable(e, s)
	s.table.lockRoom.limit = 2 * c.Limits.QueueBytes
	s.readers = newReaders(e, s.table)
	s.snapshots = newSnapshots(e, s.table)
	s.herald = newHerald(e)
	startJanitor(e, s.table)
	tasks.Go(s.watchStanding)
	if err := cmp.Or(s.table.load(), s.table.watchSpace(c.Space)); err != nil {
		_ = e.db.Close()
		return nil, err
	}
	tasks.Go(func() {
		e.fail(e.host.Run(tasks.Context()))
		_ = e.db.Close()
	})
	return s, nil
}

// Apply implements multiraft.StateMachine.
func (s *server) Apply(work []multiraft.Committed) (func(), error) {
	effects, err := s.machine.Apply(work)
	if err != nil {
		return nil, err
	}
	for i := range effects {
		if e := &effects[i]; e.ChecksumView != nil {
			s.audit(e)
		}
	}
	return func() {
		for i := range effects {
			s.table.applied(&effects[i])
		}
	}, nil
}

// began implements events.
func (s *server) began(l *leader) {
	if l.replica.id == kv.SystemRange {
		l.system = newSystemLeader(l)
		return
	}
	if !l.writes.grounded {
		l.writes.ground()
	}
	s.herald.publish(l.replica.state.Desc)
}

// reshaped implements events.
func (s *server) reshaped(descs ...*kv.Descriptor) { s.herald.publish(descs...) }

// ship implements events.
func (s *server) ship(r *replica, shipment multiraft.SnapshotRequest) { s.snapshots.send(r, shipment) }

func (s *server) receiveRaft(from kv.Address, stream rpc.Stream) error {
	s.host.Do(func() { s.heeded[from.Node] = stream })
	defer s.host.Do(func() {
		if s.heeded[from.Node] == stream { // one that has been replaced may take long to end
			delete(s.heeded, from.Node)
			s.host.Suspect(from.Node)
		}
	})
	for {
		var chunk rpc.Chunk
		if err := cmp.Or(stream.Recv(&chunk), s.book.CheckFenced(from.Node)); err != nil {
			return err
		}
		if err := s.tracker.Observe(from, chunk.Syncs); err != nil {
			return err
		}
		if err := s.host.Receive(s.tasks.Context(), from.Node, chunk.Payload); err != nil {
			return err
		}
	}
}
