// Package txn is how SQL statements use a cluster: transactions that know their
// catalog, counters, and the erasing of keys that no table owns.
//
// A Store is shared by all goroutines of a frontend. A Txn, with its Readers and Counters, a Job
// and a Locks each belong to one connection or background task, and have no lock.
package txn

import (
	"bytes"
	"cmp"
	"context"
	"sync/atomic"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
)

// Store is a frontend's use of a cluster. All that it holds is caches. It is safe for concurrent use.
type Store struct {
	db *router.DB
	// latest is the committed catalog that was loaded last. Nothing trusts it unchecked.
	latest  atomic.Pointer[catalog.Catalog]
	version versionReader
	floors  counterFloors
	// garbage tells the collector that there is work.
	garbage chan struct{}
	ids     idAllocator
}

// NewStore returns a store on db. Its caller should also run CollectGarbage.
func NewStore(db *router.DB) *Store {
	s := &Store{db: db, version: versionReader{db: db}, garbage: make(chan struct{}, 1)}
	s.latest.Store(catalog.Empty())
	return s
}

// Begin starts a transaction that the caller must end.
func (s *Store) Begin(ctx context.Context, c Client) (*Txn, error) {
	tx, err := s.db.BeginWith(ctx, c.routerOptions())
	if err != nil {
		return nil, err
	}
	return newTxn(s, tx, tx, c.Isolation), nil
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
func (s *Store) Present() *Txn { return newTxn(s, s.db, nil, Serializable) }

// Update runs f as the one statement of a transaction, until that commits or f fails.
func (s *Store) Update(ctx context.Context, o Options, f func(*Txn) error) error {
	o.Repeatable = true
	switch {
	case o.changesCatalog():
		o.Isolation = Serializable
	case o.Query || o.PointRead: // Reading one snapshot, it is serializable too.
		o.Isolation = RepeatableRead
	}
	t := new(Txn) // of the latest attempt
	defer func() { t.memory.Release() }()
	err := s.db.UpdateWith(ctx, o.routerOptions(), func(tx *router.Txn) error {
		t.memory.Release()
		run := func() error { return f(t) }
		if o.PointRead {
			o.PointRead = false
			t = newTxn(s, tx, tx, o.Isolation)
			t.alone, t.definitions.point = true, &pointRead{}
			err := t.Statement(ctx, o, run)
			stale, failure := t.definitions.endPointRead(ctx, err, t.failure != nil)
			if failure != nil || !stale {
				return cmp.Or(failure, err)
			}
		}
		t = newTxn(s, tx, tx, o.Isolation)
		t.alone = true
		return t.Statement(ctx, o, run)
	})
	if t.Editor.madeGarbage {
		s.wakeCollector()
	}
	return err
}

// catalogAt returns the catalog of a source, in which it has found a version.
func (s *Store) catalogAt(ctx context.Context, from source, version []byte) (*catalog.Catalog, error) {
	latest := s.latest.Load()
	if bytes.Equal(version, latest.StoredVersion()) {
		return latest, nil
	}
	var pairs []router.KeyValue
	for pair, err := range from.Scan(ctx, catalog.VersionKey, router.PrefixEnd(catalog.VersionKey)) {
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	loaded, err := latest.Reload(pairs)
	if err == nil { // versions have no order, so an old reader may cost the next one a reload
		s.latest.CompareAndSwap(latest, loaded)
	}
	return loaded, err
}
