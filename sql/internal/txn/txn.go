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
	alone       bool
	failure     error
	memory      memory.Writes
	madeGarbage bool
	used        bool // on more than the catalog

	// point is set while the statement may get by with a point read.
	point *pointRead
	definitions
	statement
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
	start    Savepoint
	written  map[string]struct{}
	counters map[catalog.TableID]*Counter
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
		t.catalog = nil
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
	}()
	err = f()
	for _, c := range t.counters { // As in MySQL, even a statement that fails moves them.
		err = cmp.Or(err, c.publish(ctx))
	}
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
	t.catalog, t.ofSnapshot = nil, nil
	clear(t.plain)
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
		return Savepoint{catalog: t.catalog}
	}
	return Savepoint{t.tx.Savepoint(), t.catalog}
}

// RollbackTo restores a savepoint of this transaction.
func (t *Txn) RollbackTo(s Savepoint) {
	if t.changesCatalog() {
		t.catalog = s.catalog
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
