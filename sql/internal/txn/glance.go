package txn

import (
	"bytes"
	"context"
	"errors"

	"github.com/shardd/shardd/sql/internal/catalog"
)

// glance lets a statement that reads one key do so in two round trips, with no tick.
//
// It is planned by the cached catalog, reads its key as it is now, and then reads the
// catalog's version. That version was committed before the statement began, and
// versions never recur. So if it still stands, it stood when the key was read, and the
// statement takes effect at that moment.
//
// A statement that reads more becomes a transaction, which reads the version and that
// key again. If either differs, the statement starts afresh.
type glance struct {
	key, value []byte
	stale      bool
}

var errStale = errors.New("the statement began on an old catalog or value")

func (t *Txn) getGlancing(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if t.glance.key != nil || len(keys) > 1 {
		return t.stopGlancing(ctx, keys)
	}
	values, err := t.store.db.GetMany(ctx, keys)
	if err == nil {
		t.glance.key, t.glance.value = keys[0], values[0]
	}
	return values, err
}

// stopGlancing reads keys in the transaction, along with what it has assumed so far.
func (t *Txn) stopGlancing(ctx context.Context, keys [][]byte) ([][]byte, error) {
	g, n := t.glance, len(keys)
	keys = append(keys[:n:n], catalog.VersionKey)
	if g.key != nil {
		keys = append(keys, g.key)
	}
	values, err := t.tx.GetMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	g.stale = !bytes.Equal(values[n], t.catalog.StoredVersion()) ||
		g.key != nil && (!bytes.Equal(values[n+1], g.value) || (values[n+1] == nil) != (g.value == nil))
	if g.stale {
		return nil, errStale
	}
	t.glance = nil
	return values[:n], nil
}

// endGlance reports whether the statement's outcome, even an error, must be dropped.
func (t *Txn) endGlance(ctx context.Context) (stale bool, err error) {
	switch {
	case t.glance == nil, t.catalog == nil, t.failure.Load() != nil && !t.glance.stale:
		return false, nil
	case t.glance.stale:
		return true, nil
	}
	version, err := t.store.version.read(ctx)
	return err == nil && !bytes.Equal(version, t.catalog.StoredVersion()), err
}
