package lineage

import "github.com/shardd/shardd/store"

var lossKey = store.NodeKey("loss accepted")

// AcceptLoss records that an operator has agreed to go on with what a directory holds. At
// its next start, the node is not stopped by peers that share no range with it.
func AcceptLoss(engine store.Engine) error {
	b := engine.NewBatch()
	store.Save(b, lossKey, new(true))
	return b.Commit(true)
}

// LossAccepted reports whether AcceptLoss has been called since the last Tracker.Begin.
func LossAccepted(v *store.View) bool { return store.Load(v, lossKey, new(bool)) }
