package txn

import (
	"cmp"
	"context"
	"errors"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/memory"
)

// Txn is a transaction.
type Txn struct {
	store     *Store
	source    source
	tx        *router.Txn // nil if each read stands alone
	isolation Isolation
	// readOnly is set if none of its statements may write.
	readOnly bool
	// alone is set if it has only one statement.
	alone   bool
	failure error
	memory  memory.Writes
	used    bool // on more than the catalog

	// Editor is for a statement that changes the catalog.
	Editor Editor
	// Counters hands out numbers, which no rollback takes back.
	Counters    Counters
	definitions definitions
	statement
}

// newTxn returns a transaction that reads from a source, which is tx unless that is nil.
func newTxn(store *Store, from source, tx *router.Txn, isolation Isolation) *Txn {
	t := &Txn{store: store, source: from, tx: tx, isolation: isolation}
	t.Editor.t, t.Counters.t = t, t
	t.definitions = definitions{store: store, source: from, tx: tx, serializable: isolation == Serializable, options: &t.Options}
	return t
}

// Options is what is known of a statement before it runs.
type Options struct {
	Client
	// PointRead is for a statement that does not write, and may well read only one key.
	PointRead bool
	// Query is for one that is not expected to lock or write.
	Query bool
	// ReadOnly refuses writes.
	ReadOnly bool
	// Repeatable lets it be run again if it meets a definition that is newer than its catalog.
	Repeatable bool
	// Job is set if it changes the schema.
	Job *Job
	// ofJob is set if it is one of a job's own, which may change the catalog too.
	ofJob bool
}

func (o Options) changesCatalog() bool { return o.Job != nil || o.ofJob }

type statement struct {
	Options
	start   Savepoint
	written map[string]struct{}
	// unlocked has the keys that the statement must lock before it ends.
	unlocked [][]byte
}

// maxReloads bounds how often a statement starts again on a newer catalog.
const maxReloads = 3

// Statement runs f. If that fails or panics, none of its writes remain. Its locks do.
func (t *Txn) Statement(ctx context.Context, o Options, f func() error) error {
	if t.isolation == ReadCommitted {
		t.ForgetReads()
	}
	for reloads := 0; ; reloads++ {
		err := t.runOnce(ctx, o, f)
		if !errors.Is(err, errRedefined) || !o.Repeatable || reloads == maxReloads {
			return err
		}
		t.definitions.catalog = nil
		o.Query = false // The catalog of its snapshot would be as old.
	}
}

func (t *Txn) runOnce(ctx context.Context, o Options, f func() error) (err error) {
	t.statement = statement{Options: o, start: t.Savepoint()}
	t.failure = nil
	t.memory.Join(ctx)
	done := false
	defer func() {
		if !done {
			t.RollbackTo(t.start)
		}
		t.statement = statement{}
		clear(t.Counters.inUse)
	}()
	err = f()
	err = cmp.Or(err, t.Counters.publish(ctx)) // As in MySQL, even a statement that fails moves them.
	err = cmp.Or(t.failure, err)
	if err == nil && len(t.unlocked) > 0 {
		_, err = t.tx.GetManyForUpdate(ctx, t.unlocked, withTimeout(nil, t.RowWait)...)
	}
	done = err == nil
	return err
}

// ForgetReads has the next statement take a new catalog, and a new snapshot if plain reads come from one.
func (t *Txn) ForgetReads() {
	t.tx.RenewSnapshot()
	t.definitions.forget()
}

// Catalog returns the catalog, with the transaction's own changes.
func (t *Txn) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	if t.Loaded() == nil {
		c, err := t.definitions.load(ctx)
		if err != nil {
			return nil, t.Fail(err)
		}
		t.definitions.catalog, t.start.catalog = c, c
	}
	return t.Loaded(), nil
}

// Loaded is Catalog, once that has succeeded.
func (t *Txn) Loaded() *catalog.Catalog { return t.definitions.catalog }

// BeforeEffect must be called before a query does what cannot be undone. It fails if the
// statement will be run again.
func (t *Txn) BeforeEffect(ctx context.Context) error { return t.Fail(t.definitions.confirm(ctx)) }

// NoteViews must be called once a query is planned. It calls namesView only if the answer matters.
func (t *Txn) NoteViews(namesView func() bool) {
	if d := &t.definitions; d.point != nil && d.catalog != nil && d.catalog.HasViews() {
		d.point.throughView = namesView()
	}
}

// Now returns a reader that sees all of the transaction's writes. In a statement that writes, it
// is for checking constraints: it locks what it finds, and at any level a phantom is a conflict.
func (t *Txn) Now(table catalog.TableID) Reader {
	if t.Job.Holds(catalog.Space{Table: table}) { // it was filled after the transaction began, and is ours alone
		return Reader{t: t, source: t.store.db}
	}
	r := Reader{t: t, source: t.source}
	if t.tx == nil || t.start.catalog == nil {
		return r
	}
	r.table = t.start.catalog.TableByID(table)
	switch {
	case r.table == nil || !t.Writable():
	case t.Job != nil:
		r.still = true
	default:
		r.lock.Mode = Exclusive
	}
	return r
}

// Before returns a reader that does not see the statement's own writes, so that an
// UPDATE or an INSERT ... SELECT never meets a row that it made. A change of schema
// goes in steps, and does see them.
//
// Without a lock it is a plain read. But at RepeatableRead, as in MySQL, a statement that
// writes takes shared locks on what it reads, since it must act on current rows.
func (t *Txn) Before(table catalog.TableID, lock Lock) Reader {
	r := t.Now(table)
	r.before = t.Job == nil
	r.still = false
	if lock.Mode == Unlocked && t.isolation == RepeatableRead && t.Writable() {
		lock.Mode = Shared
	}
	lock.phantoms = t.isolation == ReadCommitted
	r.lock = Lock{}
	if r.table != nil && t.Job == nil {
		r.lock = lock
	}
	return r
}

// Fail returns err and, unless it is nil or not the first, makes it the statement's
// outcome. The engine would turn it into text, or in places ignore it.
func (t *Txn) Fail(err error) error {
	t.failure = cmp.Or(t.failure, err)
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
		return Savepoint{catalog: t.definitions.catalog}
	}
	return Savepoint{t.tx.Savepoint(), t.definitions.catalog}
}

// RollbackTo restores a savepoint of this transaction.
func (t *Txn) RollbackTo(s Savepoint) {
	if t.changesCatalog() {
		t.definitions.catalog = s.catalog
	}
	if t.tx != nil {
		_ = t.Fail(t.tx.RollbackTo(s.writes))
		_ = t.Fail(t.memory.Resize(t.tx.Buffered()))
	}
}

// Commit ends a transaction from Begin or Snapshot.
func (t *Txn) Commit(ctx context.Context) error {
	defer t.memory.Release()
	return t.tx.Commit(ctx)
}

// Rollback ends a transaction from Begin or Snapshot, if it has not ended.
func (t *Txn) Rollback() {
	t.memory.Release()
	_ = t.tx.Rollback() // it cannot fail
}

// Writable reports whether the statement may write.
func (t *Txn) Writable() bool { return t.tx != nil && !t.readOnly && !t.ReadOnly }

// AheadOfSnapshot reports whether the rows that the transaction has locked may be newer than those
// of its plain reads. The index entries of its snapshot then need not fit the rows that it writes.
func (t *Txn) AheadOfSnapshot() bool { return t.tx != nil && t.tx.AheadOfSnapshot() }

// LockSoon locks, before the statement ends, a key of a unique index that it has written without
// reading. Another who wants the key then waits for this transaction, and not this commit for them.
func (t *Txn) LockSoon(key []byte) {
	if !t.alone {
		t.unlocked = append(t.unlocked, key)
	}
}

// Write sets the value of a key or, if that is nil, removes the key.
func (t *Txn) Write(key, value []byte) error {
	if !t.Writable() {
		return t.Fail(sql.ErrReadOnlyTransaction.New())
	}
	t.used = true
	if t.written == nil {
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
func (t *Txn) Started() bool { return t.used }
