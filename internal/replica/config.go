package replica

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/locktable"
	"github.com/shardd/shardd/internal/replica/readpool"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// Config describes a node's loop.
type Config struct {
	// Raft is complete but for its StateMachine and Grows. Its engine is used only for the logs.
	Raft    multiraft.Config
	Tasks   *sched.Group
	Engine  store.Engine
	Machine *apply.Machine
	// LockBytes bounds the memory of all replicas' prewrite locks. The lock table has a quarter as much again.
	LockBytes int
	Nodes     *rpc.NodeDirectory
	Settings  *settings.Current
	Events    *events.Log
	Tracer    events.Tracer
	// SaveWitnessed stores how far this node has seen its peers' data directories get. It blocks.
	SaveWitnessed func() error

	Ops       RangeOps
	System    SystemClient
	Methods   MethodRunner
	Snapshots SnapshotSender
	LockPeers LockPeers
	Clock     Clock
	Expirer   Expirer
}

// NewLoop puts the loop's parts together. They do nothing before Loop.Run.
func NewLoop(c Config) *Loop {
	machine := &stateMachine{machine: c.Machine, ops: c.Ops}
	c.Raft.StateMachine = machine
	c.Raft.Grows = ranges.Grows
	self, log := c.Raft.Node, c.Tracer.Log
	exec := executor{host: multiraft.NewHost(c.Raft), tasks: c.Tasks}

	index := newIndex()
	activity := newActivity(c.Raft.Incarnation)
	locks := &lockMemory{limit: c.LockBytes}
	refuser := &refuser{index: index, nodes: c.Nodes}
	terms := &termManager{
		self: self, exec: exec, activity: activity, refuser: refuser, copies: &copyGuard{self: self, exec: exec, ops: c.Ops},
		ops: c.Ops, system: c.System, methods: c.Methods, snapshots: c.Snapshots, log: c.Events,
		clock: c.Clock, expirer: c.Expirer,
	}
	table := &table{
		self: self, exec: exec, engine: c.Engine, machine: c.Machine, nodes: c.Nodes,
		index: index, activity: activity, locks: locks, terms: terms, system: c.System, tracer: c.Tracer,
		saveWitnessed: c.SaveWitnessed,
	}
	table.changes = &changeLogs{exec: exec, recording: &c.Machine.Recording}
	machine.exec, machine.table = exec, table

	reads := &readPath{refuser: refuser, epoch: &c.Machine.Epoch}
	reads.pool = readpool.New(c.Tasks, c.Machine, func(read *readpool.Read, err error) {
		exec.post(func() { reads.refuse(read, err) })
	})
	// The lock table is kept small enough for the loop to release it all at once.
	terms.locks = &lockService{self: self, exec: exec, peers: c.LockPeers, reads: reads, table: locktable.New(c.LockBytes / 4), handovers: lockHandovers{clock: c.Tasks}}
	disk := &diskSpace{host: exec.host, activity: activity, log: log}
	drain := &drain{self: self, index: index, activity: activity, offered: map[kv.RangeID]kv.Term{}}
	hotKeys := &hotKeys{}
	return &Loop{
		exec: exec, table: table, disk: disk, drain: drain, streams: map[kv.NodeID]rpc.Stream{},
		dispatcher: &dispatcher{exec: exec, index: index, activity: activity, refuser: refuser, locks: locks, reads: reads, methods: c.Methods, waitingLocks: terms.locks, hotKeys: hotKeys},
		scanner:    &scanner{exec: exec, index: index, activity: activity, settings: c.Settings, ops: c.Ops, hotKeys: hotKeys, log: log},
		reporter:   &reporter{index: index, activity: activity, disk: disk, drain: drain},
		changes: &ChangeSource{
			exec: exec, index: index, logs: table.changes, engine: c.Engine, nodes: c.Nodes,
			scans: sched.NewBudget(c.Tasks, concurrentPages), logReads: sched.NewBudget(c.Tasks, concurrentPages),
		},
	}
}
