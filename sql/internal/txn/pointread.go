package txn

import (
	"bytes"
	"context"
	"errors"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
)

// pointRead lets a statement that reads one key do so in one round trip, with no timestamp.
//
// It is planned by the cached catalog, and reads its key and the catalog's version side by
// side, as they are now. If the version still stands, the key was that of the row when the
// statement began, and the row there is current, or is the last that the table had before it
// was dropped or copied. But the catalog may change between the two reads. A row that is written
// after its table has been defined again has a later revision, and reading it is an error. After
// any error, an absent row or a read through a view, the version is therefore read once more.
//
// A statement that reads more becomes a transaction, which reads the version and that
// key again. If either differs, the statement starts afresh.
type pointRead struct {
	key, value []byte
	// version is the read that began with that of the key.
	version *versionRead
	stale   bool
	// throughView is set if the statement names a view, whose changes no row tells of.
	throughView bool
}

var errStale = errors.New("the statement began on an old catalog or value")

// canGet reports whether some keys are the one that a point read may have.
func (p *pointRead) canGet(keys [][]byte) bool { return p.key == nil && len(keys) == 1 }

// get reads the key.
func (p *pointRead) get(ctx context.Context, store *Store, key []byte) ([][]byte, error) {
	version := store.version.start()
	value, err := store.db.Get(ctx, key)
	if err != nil && !errors.Is(err, router.ErrNotFound) {
		return nil, err
	}
	p.key, p.value, p.version = key, value, version
	return [][]byte{value}, nil
}

// confirmIn reads keys in a transaction, along with what has been assumed so far.
func (p *pointRead) confirmIn(ctx context.Context, tx *router.Txn, plannedBy *catalog.Catalog, keys [][]byte) ([][]byte, error) {
	n := len(keys)
	keys = append(keys[:n:n], catalog.VersionKey)
	if p.key != nil {
		keys = append(keys, p.key)
	}
	values, err := tx.GetMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	p.stale = !bytes.Equal(values[n], plannedBy.StoredVersion()) ||
		p.key != nil && (!bytes.Equal(values[n+1], p.value) || (values[n+1] == nil) != (p.value == nil))
	if p.stale {
		return nil, errStale
	}
	return values[:n], nil
}

// catalogChanged reports whether the statement was planned by a catalog that was no longer current.
func (p *pointRead) catalogChanged(ctx context.Context, store *Store, plannedBy *catalog.Catalog, outcome error) (bool, error) {
	read := p.version
	if p.value == nil || outcome != nil || p.throughView {
		read = store.version.start()
	}
	version, err := read.wait(ctx)
	return err == nil && !bytes.Equal(version, plannedBy.StoredVersion()), err
}
