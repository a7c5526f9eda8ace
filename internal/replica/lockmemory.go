package replica

import (
	"cmp"
	"errors"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// smallPrewriteBytes is the size up to which a prewrite is always admitted.
	smallPrewriteBytes = 32 << 10
	// preferenceLasts is how long a transaction stays preferred after its last prewrite.
	preferenceLasts = time.Second
)

var errNoLockMemory = errors.New("its memory for locks is taken by other large transactions")

// lockMemory bounds the locks of all of a node's replicas, which hold their values in
// memory. Past the limit only the oldest large transaction may take more. Every node
// prefers the same one, so it finishes and frees its memory.
type lockMemory struct {
	used, limit int

	preferred        kv.RequestID
	preferredStartTS kv.OracleTS
	preferredUntil   time.Time
}

// admit reports whether a prewrite may take its locks now.
func (m *lockMemory) admit(w *kv.Write, step *kv.TxnStep, clock sched.Runtime) bool {
	if m.used <= m.limit || len(w.Value) <= smallPrewriteBytes {
		return true
	}
	now := clock.Now()
	younger := cmp.Or(cmp.Compare(step.StartTS, m.preferredStartTS), w.ID.Compare(m.preferred)) > 0
	if younger && now.Before(m.preferredUntil) {
		return false
	}
	m.preferred = w.ID
	m.preferredStartTS = step.StartTS
	m.preferredUntil = now.Add(preferenceLasts)
	return true
}
