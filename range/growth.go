package ranges

import (
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/raftcmd"
)

// WriteGrows reports whether a write brings new data, which a full disk must refuse.
// step is the write's own, if it is a step of a transaction.
func WriteGrows(w *kv.Write, step *kv.TxnStep) bool {
	if !w.Kind.MayGrow() {
		return false
	}
	if !w.Kind.IsTxnStep() {
		return true
	}
	return slices.ContainsFunc(step.Mutations, func(m kv.Mutation) bool { return m.Value != nil })
}

// Grows reports whether any write of an entry brings new data.
func Grows(entry []byte) bool {
	if !raftcmd.KindOf(entry).HoldsWrites() {
		return false
	}
	r := wire.NewReader(entry[1:])
	readWritesHeader(r)
	for r.More() {
		var step kv.TxnStep
		w := kv.ReadWrite(r)
		if w.Kind.IsTxnStep() {
			step, _ = kv.DecodeTxnStep(&w) // the leader checked it before proposing it
		}
		if WriteGrows(&w, &step) {
			return true
		}
	}
	return false
}
