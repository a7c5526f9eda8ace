package shardd

import (
	"errors"
	"slices"

	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// The reasons why a node must not be started again on its directory. Open, Start and
// Close return them wrapped, with what to do.
var (
	// ErrDamaged says that the directory has lost some of what was written to it.
	ErrDamaged = store.ErrDamaged
	// ErrOutdated says that the node's peers have seen a later state of the directory.
	ErrOutdated = node.ErrOutdated
	// ErrTwin says that the node is already running on another copy of the directory.
	ErrTwin = node.ErrTwin
	// ErrInconsistent says that the node's Raft log contradicts another node's.
	ErrInconsistent = multiraft.ErrInconsistent
	// ErrDecommissioned says that the cluster has drained the node and let it go.
	ErrDecommissioned = node.ErrDecommissioned
	// ErrFenced says that a recovery has declared the node lost.
	ErrFenced = rpc.ErrFenced
)

// MustNotRestart reports whether err is one of those reasons. The shardd command then
// exits with status 78.
func MustNotRestart(err error) bool {
	reasons := []error{ErrDamaged, ErrOutdated, ErrTwin, ErrInconsistent, ErrDecommissioned, ErrFenced}
	return slices.ContainsFunc(reasons, func(reason error) bool { return errors.Is(err, reason) })
}
