package node

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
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
}

// identity is who the data directory is.
type identity struct {
	engine store.Engine
	book   *rpc.Book
	// settling is held by whichever of founding and joining is under way.
	settling *sched.Budget
	// saving keeps an older roster from being stored over a newer one.
	saving *sched.Budget

	mu       sync.Mutex
	record   identityRecord
	founders int // Inits being answered
}

// loadIdentity begins the node's next incarnation.
func loadIdentity(engine store.Engine, tasks *sched.Group) (*identity, error) {
	id := &identity{engine: engine, book: &rpc.Book{}, settling: sched.NewBudget(tasks, 1), saving: sched.NewBudget(tasks, 1)}
	var roster rpc.Roster
	v := store.NewView(engine)
	if !store.Load(v, identityKey, &id.record) {
		id.record.Token = kv.JoinToken(tasks.Uint64())
	}
	store.Load(v, rosterKey, &roster)
	if err := v.Close(); err != nil {
		return nil, err
	}
	id.book.Learn(roster)
	if err := id.checkBarred(); err != nil {
		return nil, err
	}
	changed := tasks.NewSignal()
	id.book.Changed = changed.Notify
	tasks.Go(func() {
		for changed.Wait(tasks.Context(), sched.Forever) {
			barred := id.checkBarred() // first, so that a node that stops for it has saved it
			if err := cmp.Or(id.saveRoster(tasks.Context()), barred); err != nil {
				tasks.Cancel(err)
			}
		}
	})

	id.record.Incarnation++
	b := engine.NewBatch()
	store.Save(b, identityKey, &id.record)
	return id, b.Commit(true)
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
func (id *identity) settle(b store.Batch, node kv.NodeID, roster rpc.Roster) error {
	record, _ := id.get()
	record.Node = node
	store.Save(b, identityKey, &record)
	store.Save(b, rosterKey, &roster)
	if err := b.Commit(true); err != nil {
		return err
	}
	id.book.Learn(roster)
	id.mu.Lock()
	defer id.mu.Unlock()
	id.record = record
	return nil
}

// CheckAlone refuses an engine whose cluster has other nodes, and so
// cannot serve without a network.
func CheckAlone(engine store.Engine) error {
	var (
		record identityRecord
		roster rpc.Roster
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
