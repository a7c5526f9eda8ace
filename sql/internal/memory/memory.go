// Package memory bounds what a frontend's statements hold at once: their trees, the rows of
// their sorts, groups, joins and subqueries, results that cannot be sent yet, and the writes of
// their transactions.
//
// The goroutines of all connections share one Pool, without a lock. Everything else here belongs to
// the goroutine of one connection.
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

// Pool is the memory that all statements share. It is safe for concurrent use.
type Pool struct {
	budget int64
	free   atomic.Int64
}

// NewPool returns the pool of a frontend that has a budget. That is half of it, since Go's
// collector needs room, and so do connections.
func NewPool(budget int64) *Pool {
	p := &Pool{budget: budget}
	p.free.Store(budget / 2)
	return p
}

// holder is a kind of user of the pool, and what it can do to need less.
type holder struct{ name, advice string }

var (
	statement   = &holder{"statement", "select fewer rows or columns, add an index that gives their order, send shorter statements"}
	transaction = &holder{"transaction", "write fewer rows in each transaction"}
)

// account is one statement's or one transaction's use of a pool. It belongs to the goroutine that runs that.
type account struct {
	pool        *Pool
	holder      *holder
	held, taken int64
}

type accountKey struct{}

// Open returns a context for a statement, and a function that gives back all that it has held.
func (p *Pool) Open(ctx context.Context) (_ context.Context, done func()) {
	a := &account{pool: p, holder: statement}
	return context.WithValue(ctx, accountKey{}, a), func() { _ = a.resize(0) } // It cannot fail to shrink.
}

func (a *account) resize(held int64) error {
	wanted := held / step * step
	if more := wanted - a.taken; more != 0 && a.pool.free.Add(-more) < 0 && more > 0 {
		a.pool.free.Add(more)
		return sqlerr.OutOfMemory.New(fmt.Sprintf("the %s needs %s, and the frontend's --memory of %s has no room for that; %s, or raise --memory",
			a.holder.name, humanize.IBytes(uint64(held)), humanize.IBytes(uint64(a.pool.budget)), a.holder.advice))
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

// Writes is the memory of a transaction's buffered writes, which outlasts its statements. The
// zero Writes has none, and no limit until it has joined a pool.
type Writes struct{ account account }

// keyOverhead is what a buffered key costs besides its bytes: its copies, and its places in a tree and a map.
const keyOverhead = 200

// Join makes the writes count against the pool of a statement's context, if that has one.
func (w *Writes) Join(ctx context.Context) {
	if a, ok := ctx.Value(accountKey{}).(*account); ok {
		w.account.pool, w.account.holder = a.pool, transaction
	}
}

// Resize sets how much is buffered, unless that is more than before and the pool has no room.
func (w *Writes) Resize(keys, bytes int) error {
	if w.account.pool == nil {
		return nil
	}
	return w.account.resize(int64(keys)*keyOverhead + int64(bytes))
}

// Release gives all of the memory back.
func (w *Writes) Release() { _ = w.Resize(0, 0) } // It cannot fail to shrink.
