package gateway

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/router"
)

const (
	// maxMessageBytes bounds a request, and the results in a response. It fits a compare-and-swap
	// of the largest values, in JSON.
	maxMessageBytes = 16 << 20
	// envelopeBytes is what gRPC puts before a message.
	envelopeBytes  = 5
	maxHeaderBytes = 64 << 10
	idleTimeout    = 2 * time.Minute
	// maxItems bounds the lists of a request, since an item takes far more memory than its encoding.
	maxItems = 100_000
	// itemBytes is what a decoded item of a list takes, beyond its key and its value.
	itemBytes = 96
	// callBytes is what a call is charged beyond its request and its results.
	callBytes = 4 << 10
	// smallCallBytes is the size up to which a call may use the memory that large ones must leave.
	smallCallBytes = 64 << 10
	// leastMemory lets the largest transaction through, even in JSON.
	leastMemory = 2 * router.MaxTxnSize
)

var (
	errRequestTooLarge = fmt.Errorf("%w: a request has more than %d bytes (16 MiB); send less at a time", router.ErrTooLarge, maxMessageBytes)
	errResultsTooLarge = fmt.Errorf("%w: the results have more than %d bytes (16 MiB); ask for less at a time", router.ErrTooLarge, maxMessageBytes)
	errOverloaded      = fmt.Errorf("%w: the node's API has no memory for more calls; try again, or use another node", router.ErrUnavailable)
)

// memory counts the bytes that calls hold. A call for which there are none is refused and does not
// wait, since calls that each hold a part could wait for one another.
type memory struct {
	used  atomic.Int64
	limit int64
}

func newMemory(limit int64) *memory { return &memory{limit: max(limit, leastMemory)} }

// account is one call's part of the memory. Only that call's goroutine uses it.
type account struct {
	memory *memory
	held   int64
}

func (a *account) charge(size int) error {
	a.held += int64(size)
	limit := a.memory.limit
	if a.held > smallCallBytes {
		limit -= limit / 4
	}
	if a.memory.used.Add(int64(size)) > limit {
		return errOverloaded
	}
	return nil
}

func (a *account) refund(size int) {
	a.held -= int64(size)
	a.memory.used.Add(-int64(size))
}

func (a *account) close() { a.refund(int(a.held)) }

type accountKey struct{}

func withAccount(ctx context.Context, a *account) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

func accountOf(ctx context.Context) *account { return ctx.Value(accountKey{}).(*account) }

// results measures what one response has read.
type results struct {
	account *account
	size    int
}

func newResults(ctx context.Context) results { return results{account: accountOf(ctx)} }

// add counts one key or pair of some size, and fails if the response cannot hold it.
func (r *results) add(size int) error {
	r.size += size + itemBytes
	err := r.account.charge(size + itemBytes)
	if r.size > maxMessageBytes {
		return errResultsTooLarge
	}
	return err
}

// drop forgets the results, which have been sent or given up.
func (r *results) drop() {
	r.account.refund(r.size)
	r.size = 0
}
