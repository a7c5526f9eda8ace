package ranges

import (
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// WriteGrows reports whether a write, with its step if it has one, brings new data.
// The steps that finish a commit do not: its locks hold the values already.
func WriteGrows(w *kv.Write, step *kv.TxnStep) bool {
	switch w.Kind {
	case kv.Put, kv.CompareAndSwap, kv.Increment:
		return true
	case kv.OnePhaseCommit, kv.Prewrite:
		return slices.ContainsFunc(step.Mutations, func(m kv.Mutation) bool { return m.Value != nil })
	default:
		return false
	}
}

// Grows reports whether any write of an entry brings new data.
func Grows(entry []byte) bool {
	if len(entry) == 0 || !kind(entry[0]).holdsWrites() {
		return false
	}
	r := wire.NewReader(entry[1:])
	r.Uint()
	kv.ReadTimestamp(r)
	for r.More() {
		var step kv.TxnStep
		w := kv.ReadWrite(r)
		if w.Kind.IsTxnStep() {
			step, _ = kv.DecodeTxnStep(&w) // its leader has checked it
		}
		if WriteGrows(&w, &step) {
			return true
		}
	}
	return false
}
