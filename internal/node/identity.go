package node

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

var (
	identityKey = store.NodeKey("identity")
	// The stored roster lets a whole cluster start at once, with nobody to ask for addresses.
	rosterKey = store.NodeKey("roster")
)

// identityRecord is stored. Node is zero until the directory belongs to a cluster.
type identityRecord struct {
	Token       kv.JoinToken
	Incarnation kv.Incarnation
	Node        kv.NodeID
	// Parent is the cluster of which this one began as a copy, if it did.
	Parent kv.ClusterID
	// Join is the join list of the latest start.
	Join []string
}

// Directory is what a node needs of its data directory besides the engine.
type Directory interface {
	// EnableWrites is called before the first write. Until then the files stay as they were.
	EnableWrites() error
	// Copied reports whether the files are a copy of those that the node last ran on.
	Copied() bool
	// MarkOriginal makes Copied false, durably.
	MarkOriginal() error
	// DamagedFiles describes the files that have been found damaged, and would stop the next start.
	DamagedFiles() ([]string, error)
}

// plainDirectory is writable from the start, and never known to be a copy or damaged.
type plainDirectory struct{}

func (plainDirectory) EnableWrites() error             { return nil }
func (plainDirectory) Copied() bool                    { return false }
func (plainDirectory) MarkOriginal() error             { return nil }
func (plainDirectory) DamagedFiles() ([]string, error) { return nil, nil }

// identity is which node a data directory is, and what it knows of its cluster. Any
// goroutine may use it.
type identity struct {
	engine    store.Engine
	directory Directory
	tasks     *sched.Group
	nodes     *rpc.NodeDirectory
	tracker   *lineage.Tracker
	// lossAccepted is set if an operator has agreed to go on with what the directory holds.
	lossAccepted bool
	// floors is set by confirm, before the node serves.
	floors lineage.Floors
	// changing is held by whichever of bootstrapping, joining and resuming is changing the record.
	changing *sched.Budget
	// saving keeps an older roster from being stored over a newer one.
	saving *sched.Budget
	record atomic.Pointer[identityRecord]
}

// loadIdentity writes nothing. The record has the incarnation that is about to begin.
func loadIdentity(engine store.Engine, directory Directory, tasks *sched.Group) (*identity, error) {
	v := store.NewView(engine)
	record, roster, found := loadRecords(v)
	lossAccepted := lineage.LossAccepted(v)
	if err := v.Close(); err != nil {
		return nil, err
	}
	// A copy from before the node had joined may have an original that has, under the same token.
	if !found || (record.Node == 0 && directory.Copied()) {
		record.Token = kv.JoinToken(tasks.Uint64())
	}
	record.Incarnation++
	tracker, err := lineage.Load(engine, tasks)
	if err != nil {
		return nil, err
	}
	id := &identity{
		engine: engine, directory: directory, tasks: tasks, nodes: &rpc.NodeDirectory{}, tracker: tracker, lossAccepted: lossAccepted,
		changing: sched.NewBudget(tasks, 1), saving: sched.NewBudget(tasks, 1),
	}
	id.record.Store(&record)
	id.nodes.Learn(roster)
	return id, id.checkFenced()
}

func loadRecords(v *store.View) (record identityRecord, roster api.Roster, found bool) {
	found = store.Load(v, identityKey, &record)
	store.Load(v, rosterKey, &roster)
	return record, roster, found
}

func (id *identity) current() identityRecord { return *id.record.Load() }

// address returns this incarnation at an address.
func (id *identity) address(addr string) kv.Address {
	record := id.current()
	return kv.Address{Node: record.Node, Incarnation: record.Incarnation, Addr: addr}
}

// nodeRecord returns what the system range should know of this incarnation.
func (id *identity) nodeRecord(c Config) kv.NodeRecord {
	return kv.NodeRecord{Address: id.address(c.Advertise), Zone: c.Zone, Token: id.current().Token}
}

// beginIncarnation is the directory's first write. It stores what the inquiry, if there was one, has found.
func (id *identity) beginIncarnation(c Config, found lineage.Outcome) error {
	if err := id.directory.EnableWrites(); err != nil {
		return err
	}
	record := id.current()
	record.Join = c.Join
	record.Incarnation = max(record.Incarnation, found.Forgotten+1)
	b := id.engine.NewBatch()
	if record.Node != 0 {
		if cluster := id.nodes.Cluster(); found.Roster.Cluster != cluster {
			record.Parent = cluster
		}
		id.nodes.Adopt(found.Roster)
		id.nodes.Learn(api.Roster{Addresses: []kv.Address{{Node: record.Node, Incarnation: record.Incarnation, Addr: c.Advertise}}})
		store.Save(b, rosterKey, new(id.nodes.Roster()))
	}
	store.Save(b, identityKey, &record)
	if err := id.tracker.Begin(b, record.Incarnation, found.Forgotten != 0); err != nil {
		return err
	}
	id.record.Store(&record)
	changed := id.tasks.NewSignal()
	id.nodes.Changed = changed.Notify
	id.tasks.Go(func() { id.keepSavingRoster(changed) })
	return nil
}

// confirm makes the directory the node's own, and no longer a copy, given the ends of its peers' logs.
func (id *identity) confirm(peerLogs []api.LogEnd) error {
	floors, err := lineage.RaiseFloors(id.engine, peerLogs)
	if err != nil {
		return err
	}
	id.floors = floors
	return id.directory.MarkOriginal()
}

// enterCluster commits b, with the directory's place in a cluster.
func (id *identity) enterCluster(b store.Batch, node kv.NodeID, roster api.Roster) error {
	record := id.current()
	record.Node = node
	store.Save(b, identityKey, &record)
	store.Save(b, rosterKey, &roster)
	if err := b.Commit(true); err != nil {
		return err
	}
	id.nodes.Learn(roster)
	id.record.Store(&record)
	return nil
}

// keepSavingRoster is a task. It also stops the node once it learns that it is fenced.
func (id *identity) keepSavingRoster(changed sched.Signal) {
	for ctx := id.tasks.Context(); changed.Wait(ctx, sched.Forever); {
		fenced := id.checkFenced() // first, so that a node that stops for it has saved it
		id.tasks.CancelOn(cmp.Or(id.saveRoster(ctx), fenced))
	}
}

func (id *identity) saveRoster(ctx context.Context) error {
	if err := id.saving.Acquire(ctx, 1); err != nil {
		return err
	}
	defer id.saving.Release(1)
	b := id.engine.NewBatch()
	store.Save(b, rosterKey, new(id.nodes.Roster()))
	return b.Commit(true)
}

// CheckAlone refuses an engine whose cluster has other nodes, and so cannot serve without a network.
func CheckAlone(engine store.Engine) error {
	v := store.NewView(engine)
	record, roster, _ := loadRecords(v)
	if err := v.Close(); err != nil {
		return err
	}
	if len(roster.Addresses) > 1 {
		return fmt.Errorf("it is node %d of a cluster that %d nodes have joined; run it with shardd start, and connect with router.Dial",
			record.Node, len(roster.Addresses))
	}
	return nil
}
