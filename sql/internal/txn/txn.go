package txn

import (
	"bytes"
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/memory"
)

// Txn is a transaction. It reads the catalog's version like any other key, so a write
// commits only if the catalog that it was made by is still the current one.
type Txn struct {
	store    *Store
	source   source
	tx       *router.Txn // nil if it cannot write
	snapshot *router.Snapshot
	failure  atomic.Pointer[error]
	memory   memory.Writes
	littered bool
	used     bool // on more than the catalog

	// mu orders reads: the engine may compute a query's columns on a second goroutine.
	mu      sync.Mutex
	catalog *catalog.Catalog // nil until it is needed
	glance  *glance
	statement
}

// Options is what is known of a statement before it runs.
type Options struct {
	// Glance is for a statement that does not write, and may well read only one key.
	Glance bool
	// ReadOnly refuses writes.
	ReadOnly bool
	// Job is set if it changes the schema.
	Job *Job
}

type statement struct {
	Options
	start    Savepoint
	written  map[string]struct{}
	counters map[catalog.TableID]*Counter
}

// Statement runs f. If that fails or panics, none of its writes remain.
func (t *Txn) Statement(ctx context.Context, o Options, f func() error) (err error) {
	t.statement = statement{Options: o, start: t.Savepoint()}
	t.failure.Store(nil)
	t.memory.Join(ctx)
	done := false
	defer func() {
		if !done {
			t.RollbackTo(t.start)
		}
		t.statement = statement{}
	}()
	err = f()
	for _, c := range t.counters { // As in MySQL, even a statement that fails moves them.
		err = cmp.Or(err, c.publish(ctx))
	}
	if failure := t.failure.Load(); failure != nil {
		err = *failure
	}
	done = err == nil
	return err
}

// Fail returns err and, unless it is nil or not the first, makes it the statement's
// outcome. The engine would turn it into text, or in places ignore it.
func (t *Txn) Fail(err error) error {
	if err != nil {
		t.failure.CompareAndSwap(nil, new(err))
	}
	return err
}

// Savepoint is a transaction's writes at some moment.
type Savepoint struct {
	writes  router.Savepoint
	catalog *catalog.Catalog
}

// Savepoint notes the writes so far.
func (t *Txn) Savepoint() Savepoint {
	if t.tx == nil {
		return Savepoint{catalog: t.catalog}
	}
	return Savepoint{t.tx.Savepoint(), t.catalog}
}

// RollbackTo restores a savepoint of this transaction.
func (t *Txn) RollbackTo(s Savepoint) {
	if t.catalog = s.catalog; t.tx != nil {
		_ = t.Fail(t.tx.RollbackTo(s.writes))
		_ = t.Fail(t.memory.Resize(t.tx.Buffered()))
	}
}

// Commit ends a transaction from Begin or Snapshot.
func (t *Txn) Commit(ctx context.Context) error {
	defer t.Rollback()
	if t.tx == nil {
		return nil
	}
	return t.tx.Commit(ctx)
}

// Validate fails if the reads so far may have found a later commit without an earlier one.
func (t *Txn) Validate(ctx context.Context) error {
	if t.tx == nil {
		return nil
	}
	return t.tx.Validate(ctx)
}

// Rollback ends a transaction from Begin or Snapshot, if it has not ended.
func (t *Txn) Rollback() {
	t.memory.Release()
	if t.tx != nil {
		_ = t.tx.Rollback() // it cannot fail
	} else {
		t.snapshot.Close()
	}
}

// Writable reports whether the statement may write.
func (t *Txn) Writable() bool { return t.tx != nil && !t.ReadOnly }

// Write sets the value of a key or, if that is nil, removes the key.
func (t *Txn) Write(key, value []byte) error {
	if !t.Writable() {
		return t.Fail(sql.ErrReadOnlyTransaction.New())
	}
	if t.used = true; t.written == nil {
		t.written = map[string]struct{}{}
	}
	t.written[string(key)] = struct{}{}
	var err error
	if value == nil {
		err = t.tx.Delete(key)
	} else {
		err = t.tx.Put(key, value)
	}
	if err == nil {
		err = t.memory.Resize(t.tx.Buffered())
	}
	return t.Fail(err)
}

// Wrote reports whether the statement has written key.
func (t *Txn) Wrote(key []byte) bool {
	_, ok := t.written[string(key)]
	return ok
}

// Started reports whether the transaction has used rows, or is tied to a moment anyway.
func (t *Txn) Started() bool { return t.used || t.snapshot != nil }

// Catalog returns the catalog, with the transaction's own changes.
func (t *Txn) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.catalog == nil {
		c, err := t.loadCatalog(ctx)
		if err != nil {
			return nil, t.Fail(err)
		}
		t.catalog, t.start.catalog = c, c
	}
	return t.catalog, nil
}

// Loaded is Catalog, once that has succeeded.
func (t *Txn) Loaded() *catalog.Catalog { return t.catalog }

// Unchanged returns the catalog as the statement found it. Catalog must have succeeded.
func (t *Txn) Unchanged() *catalog.Catalog { return t.start.catalog }

func (t *Txn) loadCatalog(ctx context.Context) (*catalog.Catalog, error) {
	latest := t.store.latest.Load()
	if t.glance != nil {
		return latest, nil
	}
	version, err := t.source.GetMany(ctx, [][]byte{catalog.VersionKey})
	if err != nil || bytes.Equal(version[0], latest.StoredVersion()) {
		return latest, err
	}
	var pairs []router.KeyValue
	for pair, err := range t.source.Scan(ctx, catalog.VersionKey, router.PrefixEnd(catalog.VersionKey)) {
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	loaded, err := latest.Reload(pairs)
	if err == nil { // versions have no order, so an old reader may cost the next one a reload
		t.store.latest.CompareAndSwap(latest, loaded)
	}
	return loaded, err
}

// Define makes a name stand for e or, if that is empty, for nothing.
func (t *Txn) Define(ctx context.Context, name catalog.Name, e catalog.Entry) error {
	c, err := t.Catalog(ctx)
	if err != nil {
		return err
	}
	c, text, err := c.With(name, e)
	if err != nil {
		return err
	}
	if err := t.Write(name.Key(), text); err != nil {
		return err
	}
	t.catalog = c
	return t.Write(catalog.VersionKey, c.StoredVersion())
}

// DefineTable stores a table's definition under its name.
func (t *Txn) DefineTable(ctx context.Context, table *catalog.Table) error {
	return t.Define(ctx, catalog.NameOf(table.Database, table.Name), catalog.Entry{Table: table})
}
