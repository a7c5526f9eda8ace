package txn

import (
	"bytes"
	"context"
	"errors"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
)

// glance lets a statement that reads one key do so in one round trip, with no timestamp.
//
// It is planned by the cached catalog, and reads its key and the catalog's version side by
// side, as they are now. If the version still stands, the key was that of the row when the
// statement began, and the row there is current, or is the last that the table had before it
// was dropped or copied. Only erasing the table or widening a type can make the key mislead,
// and those show as an absent row or an error. The version is then read once more, afterwards.
//
// A statement that reads more becomes a transaction, which reads the version and that
// key again. If either differs, the statement starts afresh.
type glance struct {
	key, value []byte
	// version is the read that began with that of the key.
	version *versionRead
	stale   bool
}

var errStale = errors.New("the statement began on an old catalog or value")

func (t *Txn) getGlancing(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if t.glance.key != nil || len(keys) > 1 {
		return t.stopGlancing(ctx, keys)
	}
	version := t.store.version.start()
	value, err := t.store.db.Get(ctx, keys[0])
	if err != nil && !errors.Is(err, router.ErrNotFound) {
		return nil, err
	}
	*t.glance = glance{key: keys[0], value: value, version: version}
	return [][]byte{value}, nil
}

// BeforeEffect must be called before a query does what cannot be undone. It fails if the
// statement will be run again.
func (t *Txn) BeforeEffect(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.glance == nil {
		return nil
	}
	if t.catalog == nil { // It has assumed nothing.
		t.glance = nil
		return nil
	}
	_, err := t.stopGlancing(ctx, nil)
	return t.Fail(err)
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
	t.ofSnapshot = t.catalog
	return values[:n], nil
}

// endGlance reports whether the statement's outcome, even an error, must be dropped.
func (t *Txn) endGlance(ctx context.Context, outcome error) (stale bool, err error) {
	switch {
	case t.glance == nil, t.catalog == nil, t.failure.Load() != nil && !t.glance.stale:
		return false, nil
	case t.glance.stale:
		return true, nil
	}
	read := t.glance.version
	if t.glance.value == nil || outcome != nil {
		read = t.store.version.start()
	}
	version, err := read.wait(ctx)
	return err == nil && !bytes.Equal(version, t.catalog.StoredVersion()), err
}
