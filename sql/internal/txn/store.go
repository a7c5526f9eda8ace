// Package txn is how SQL statements use a cluster: transactions that know their
// catalog, counters, and the erasing of keys that no table owns.
package txn

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
)

// idBlock is how many IDs a frontend takes at once.
const idBlock = 1024

// Store is a frontend's use of a cluster. All that it holds is caches.
type Store struct {
	db *router.DB
	// latest is the committed catalog that was loaded last. Nothing trusts it unchecked.
	latest  atomic.Pointer[catalog.Catalog]
	version versionReader
	floors  counterFloors
	// litter tells the sweeper that there is work.
	litter chan struct{}

	mu             sync.Mutex
	nextID, idsEnd uint64
}

// NewStore returns a store on db. Its caller should also run Sweep.
func NewStore(db *router.DB) *Store {
	s := &Store{db: db, version: versionReader{db: db}, litter: make(chan struct{}, 1)}
	s.latest.Store(catalog.Empty())
	return s
}

// Begin starts a transaction that the caller must end.
func (s *Store) Begin(ctx context.Context, c Client) (*Txn, error) {
	tx, err := s.db.BeginWith(ctx, c.routerOptions())
	if err != nil {
		return nil, err
	}
	return &Txn{store: s, source: tx, tx: tx, isolation: c.Isolation}, nil
}

// BeginOnSnapshot starts a transaction at RepeatableRead, and takes its snapshot now.
func (s *Store) BeginOnSnapshot(ctx context.Context, c Client) (*Txn, error) {
	c.Isolation = RepeatableRead
	t, err := s.Begin(ctx, c)
	if err != nil {
		return nil, err
	}
	t.used = true
	t.Query = true
	if _, err := t.Catalog(ctx); err != nil {
		t.Rollback()
		return nil, err
	}
	return t, nil
}

// Snapshot is BeginOnSnapshot for a transaction that cannot write.
func (s *Store) Snapshot(ctx context.Context, c Client) (*Txn, error) {
	t, err := s.BeginOnSnapshot(ctx, c)
	if err == nil {
		t.readOnly = true
	}
	return t, err
}

// Present returns a stand-in for a transaction, each of whose reads stands alone. It
// cannot write, and need not be ended.
func (s *Store) Present() *Txn { return &Txn{store: s, source: s.db} }

// Update runs f as the one statement of a transaction, until that commits or f fails.
func (s *Store) Update(ctx context.Context, o Options, f func(*Txn) error) error {
	o.Repeatable = true
	switch {
	case o.changesCatalog():
		o.Isolation = Serializable
	case o.Query || o.Glance: // Reading one snapshot, it is serializable too.
		o.Isolation = RepeatableRead
	}
	t := new(Txn) // of the latest attempt
	defer func() { t.memory.Release() }()
	err := s.db.UpdateWith(ctx, o.routerOptions(), func(tx *router.Txn) error {
		t.memory.Release()
		run := func() error { return f(t) }
		if o.Glance {
			o.Glance = false
			t = &Txn{store: s, source: tx, tx: tx, isolation: o.Isolation, alone: true, glance: &glance{}}
			err := t.Statement(ctx, o, run)
			if stale, failure := t.endGlance(ctx, err); failure != nil {
				return failure
			} else if !stale {
				return err
			}
		}
		t = &Txn{store: s, source: tx, tx: tx, isolation: o.Isolation, alone: true}
		return t.Statement(ctx, o, run)
	})
	if t.littered {
		s.wakeSweeper()
	}
	return err
}

// NewTableID returns an ID that no table has had. It does not come from the frontend's block,
// which the counter would hand out again if a backup had been restored since it was taken.
func (t *Txn) NewTableID(ctx context.Context) (uint64, error) {
	end, err := t.store.db.Increment(ctx, catalog.IDsKey, 1)
	return catalog.FirstTable + uint64(end) - 1, t.Fail(err)
}

// NewID returns a number that no frontend has had or will have.
func (t *Txn) NewID(ctx context.Context) (uint64, error) {
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nextID == s.idsEnd {
		end, err := s.db.Increment(ctx, catalog.IDsKey, idBlock)
		if err != nil {
			return 0, t.Fail(err)
		}
		s.nextID, s.idsEnd = uint64(end)-idBlock, uint64(end)
	}
	s.nextID++
	return catalog.FirstTable + s.nextID - 1, nil
}
