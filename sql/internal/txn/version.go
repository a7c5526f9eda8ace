package txn

import (
	"context"
	"sync"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
)

// versionReader lets a frontend's statements share reads of the catalog's version. Each is
// answered by a read that began after it asked, so sharing makes no answer older.
//
// Any goroutine may call start. The reads are sent by one that lasts while any is wanted.
type versionReader struct {
	db *router.DB

	mu      sync.Mutex
	reading bool
	next    *versionRead // that has not begun
}

// versionRead is written by the goroutine that sends it, and is only read once done is closed.
type versionRead struct {
	done   chan struct{}
	values [][]byte
	err    error
}

// start returns a read that has yet to be sent.
func (v *versionReader) start() *versionRead {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.next == nil {
		v.next = &versionRead{done: make(chan struct{})}
	}
	if !v.reading {
		v.reading = true
		go v.serve()
	}
	return v.next
}

func (r *versionRead) wait(ctx context.Context) ([]byte, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-r.done:
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.values[0], nil
}

func (v *versionReader) serve() {
	for r := v.take(); r != nil; r = v.take() {
		r.values, r.err = v.db.GetMany(context.Background(), [][]byte{catalog.VersionKey})
		close(r.done)
	}
}

func (v *versionReader) take() (r *versionRead) {
	v.mu.Lock()
	defer v.mu.Unlock()
	r, v.next, v.reading = v.next, nil, v.next != nil
	return r
}
