// Package memory bounds what a frontend's statements hold at once: the rows of their sorts,
// groups, joins and subqueries, and results that cannot be sent yet.
package memory

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// step is the least that a statement takes from the pool at once. It may hold that much
// without asking, so a small statement never fails because of a large one.
const step = 1 << 20

// Pool is the memory that all statements share.
type Pool struct {
	budget int64
	free   atomic.Int64
}

// NewPool returns the pool of a frontend that has a budget. That is half of it, since Go's
// collector needs room, and so do connections and the writes of open transactions.
func NewPool(budget int64) *Pool {
	p := &Pool{budget: budget}
	p.free.Store(budget / 2)
	return p
}

// account is one statement's use of a pool. It belongs to that statement's goroutine.
type account struct {
	pool        *Pool
	held, taken int64
}

type accountKey struct{}

// Open returns a context for a statement, and a function that gives back all that it has held.
func (p *Pool) Open(ctx context.Context) (_ context.Context, done func()) {
	a := &account{pool: p}
	return context.WithValue(ctx, accountKey{}, a), func() { _ = a.resize(0) } // It cannot fail to shrink.
}

func (a *account) resize(held int64) error {
	wanted := held / step * step
	if more := wanted - a.taken; more != 0 && a.pool.free.Add(-more) < 0 && more > 0 {
		a.pool.free.Add(more)
		return sqlerr.OutOfMemory.New(fmt.Sprintf("the statement holds %s of rows, and the frontend's --memory of %s has no room for more; "+
			"select fewer rows or columns, add an index that gives their order, or raise --memory", humanize.IBytes(uint64(held)), humanize.IBytes(uint64(a.pool.budget))))
	}
	a.held, a.taken = held, wanted
	return nil
}

// Hold is the memory of one buffer of a statement. The zero Hold has none.
type Hold struct {
	account *account
	bytes   int64
}

// Grow adds to what the buffer holds, unless the pool has no room. A context that is not from
// Pool.Open has no limit.
func (h *Hold) Grow(ctx context.Context, bytes int) error {
	if h.account == nil {
		h.account, _ = ctx.Value(accountKey{}).(*account)
	}
	if h.account == nil {
		return nil
	}
	err := h.account.resize(h.account.held + int64(bytes))
	if err == nil {
		h.bytes += int64(bytes)
	}
	return err
}

// Release gives the buffer's memory back. One that lasts as long as its statement need not.
func (h *Hold) Release() {
	if h.account != nil {
		_ = h.account.resize(max(h.account.held-h.bytes, 0)) // It cannot fail to shrink.
	}
	h.bytes = 0
}
