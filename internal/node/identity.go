package node

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

var (
	identityKey = store.NodeKey("identity")
	// The roster lets a cluster start cold, with nobody to ask for addresses.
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
}

// plainDirectory is writable from the start, and never known to be a copy.
type plainDirectory struct{}

func (plainDirectory) EnableWrites() error { return nil }
func (plainDirectory) Copied() bool        { return false }
func (plainDirectory) MarkOriginal() error { return nil }

// identity is who the data directory is.
type identity struct {
	engine    store.Engine
	directory Directory
	tasks     *sched.Group
	book      *rpc.NodeDirectory
	tracker   *lineage.Tracker
	// floors is set by adopt.
	floors       lineage.Floors
	lossAccepted bool
	// settling is held by whichever of founding, joining and resuming is under way.
	settling *sched.Budget
	// saving keeps an older roster from being stored over a newer one.
	saving *sched.Budget

	mu       sync.Mutex
	record   identityRecord
	founders int // Inits being answered
}

// loadIdentity writes nothing. The record has the incarnation that is about to begin.
func loadIdentity(engine store.Engine, directory Directory, tasks *sched.Group) (id *identity, err error) {
	id = &identity{
		engine: engine, directory: directory, tasks: tasks, book: &rpc.NodeDirectory{},
		settling: sched.NewBudget(tasks, 1), saving: sched.NewBudget(tasks, 1),
	}
	var roster api.Roster
	v := store.NewView(engine)
	known := store.Load(v, identityKey, &id.record)
	store.Load(v, rosterKey, &roster)
	id.lossAccepted = lineage.LossAccepted(v)
	if err := v.Close(); err != nil {
		return nil, err
	}
	// A copy from before the node had joined may have an original that has, under the same token.
	if !known || (id.record.Node == 0 && directory.Copied()) {
		id.record.Token = kv.JoinToken(tasks.Uint64())
	}
	id.record.Incarnation++
	id.book.Learn(roster)
	if id.tracker, err = lineage.Load(engine, tasks); err != nil {
		return nil, err
	}
	return id, id.checkBarred()
}

// begin stores the start of an incarnation, with what the inquiry into it has found.
// It is the directory's first write.
func (id *identity) begin(addr string, join []string, found lineage.Outcome) error {
	if err := id.directory.EnableWrites(); err != nil {
		return err
	}
	record, _ := id.get()
	record.Join = join
	record.Incarnation = max(record.Incarnation, found.Forgotten+1)
	b := id.engine.NewBatch()
	if record.Node != 0 {
		if cluster := id.book.Cluster(); found.Roster.Cluster != cluster {
			record.Parent = cluster
		}
		id.book.Adopt(found.Roster)
		id.book.Learn(api.Roster{Addresses: []kv.Address{{Node: record.Node, Incarnation: record.Incarnation, Addr: addr}}})
		store.Save(b, rosterKey, new(id.book.Roster()))
	}
	store.Save(b, identityKey, &record)
	if err := id.tracker.Begin(b, record.Incarnation, found.Forgotten != 0); err != nil {
		return err
	}
	id.set(record)
	changed := id.tasks.NewSignal()
	id.book.Changed = changed.Notify
	id.tasks.Go(func() { id.keepRoster(changed) })
	return nil
}

// adopt makes the directory the node's own, given the ends of its peers' logs.
func (id *identity) adopt(logs []api.LogEnd) (err error) {
	if id.floors, err = lineage.RaiseFloors(id.engine, logs); err != nil {
		return err
	}
	return id.directory.MarkOriginal()
}

// barSelf stores that a recovery has declared this node lost, and returns that as an error.
// Otherwise the lost nodes could form a majority again while the survivors were away.
func (id *identity) barSelf(ctx context.Context) error {
	record, _ := id.get()
	id.book.Learn(api.Roster{Fenced: []kv.NodeID{record.Node}})
	if err := id.directory.EnableWrites(); err != nil {
		return err
	}
	return cmp.Or(id.saveRoster(ctx), id.checkBarred())
}

func (id *identity) keepRoster(changed sched.Signal) {
	for ctx := id.tasks.Context(); changed.Wait(ctx, sched.Forever); {
		barred := id.checkBarred() // first, so that a node that stops for it has saved it
		if err := cmp.Or(id.saveRoster(ctx), barred); err != nil {
			id.tasks.Cancel(err)
		}
	}
}

func (id *identity) saveRoster(ctx context.Context) error {
	if err := id.saving.Acquire(ctx, 1); err != nil {
		return err
	}
	defer id.saving.Release(1)
	b := id.engine.NewBatch()
	store.Save(b, rosterKey, new(id.book.Roster()))
	return b.Commit(true)
}

func (id *identity) get() (record identityRecord, founding bool) {
	id.mu.Lock()
	defer id.mu.Unlock()
	return id.record, id.founders > 0
}

func (id *identity) countFounder(n int) {
	id.mu.Lock()
	defer id.mu.Unlock()
	id.founders += n
}

// settle commits b, with the directory's place in a cluster.
func (id *identity) settle(b store.Batch, node kv.NodeID, roster api.Roster) error {
	record, _ := id.get()
	record.Node = node
	store.Save(b, identityKey, &record)
	store.Save(b, rosterKey, &roster)
	if err := b.Commit(true); err != nil {
		return err
	}
	id.book.Learn(roster)
	id.set(record)
	return nil
}

func (id *identity) set(record identityRecord) {
	id.mu.Lock()
	defer id.mu.Unlock()
	id.record = record
}

// CheckAlone refuses an engine whose cluster has other nodes, and so
// cannot serve without a network.
func CheckAlone(engine store.Engine) error {
	var (
		record identityRecord
		roster api.Roster
	)
	v := store.NewView(engine)
	store.Load(v, identityKey, &record)
	store.Load(v, rosterKey, &roster)
	if err := v.Close(); err != nil {
		return err
	}
	if len(roster.Addresses) > 1 {
		return fmt.Errorf("it is node %d of a cluster that %d nodes have joined; run it with shardd start, and connect with router.Dial",
			record.Node, len(roster.Addresses))
	}
	return nil
}
