package system

import (
	"context"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system/sysrange"
)

// windowSize is how many timestamps one entry of the log reserves.
const windowSize = 1 << 20

// Oracle issues rising timestamps, which have nothing to do with any clock.
//
// It takes them from a window below a limit that it has logged. A term starts with no window,
// so all of its timestamps are above all of every earlier term's.
type Oracle struct {
	leader *replica.Handle
	window window
}

// Next runs only once the leadership has been confirmed for its call, since a later term may
// have issued higher timestamps. The operation's Witnessable flag sees to that.
func (o *Oracle) Next(context.Context, api.None) (kv.OracleTS, error) {
	for {
		if ts, ok := o.window.take(); ok {
			return ts, nil
		}
		effect, err := replica.Propose(o.leader, sysrange.Allocate{Counter: sysrange.Timestamps, Count: windowSize})
		if err != nil {
			return 0, err
		}
		o.window.moveTo(kv.OracleTS(effect.Number))
	}
}

// window is the timestamps in (last, limit]. It is safe for concurrent use.
type window struct {
	mu          sync.Mutex
	last, limit kv.OracleTS
}

func (w *window) take() (kv.OracleTS, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == w.limit {
		return 0, false
	}
	w.last++
	return w.last, true
}

// moveTo ignores a lower limit, since tasks that reserve at the same time can finish in any order.
func (w *window) moveTo(limit kv.OracleTS) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if limit > w.limit {
		w.last, w.limit = limit-windowSize, limit
	}
}
