package replica

import "errors"

// Why a replica does not serve a request. The caller may try again, here or elsewhere.
var (
	// ErrNoReplica means that the node has no replica of the range.
	ErrNoReplica = errors.New("no replica of the range is here")
	// ErrNotLeader means that the replica does not lead, or that a handle's term has ended.
	ErrNotLeader = errors.New("it does not lead the range")
	// ErrQuarantined means that the replica's data is known to be wrong.
	ErrQuarantined = errors.New("its replica differs from the others, and is waiting to be rebuilt")
	// ErrDisputed means that the replicas differ, and that none is known to be right.
	ErrDisputed = errors.New("no majority of the range's replicas agrees with this one")
	// ErrStopped means that the node stopped before the loop could answer.
	ErrStopped = errors.New("the node is stopping")

	errNoLeader     = errors.New("it knows of no leader")
	errOldTerm      = errors.New("the range has a new leader")
	errTransferring = errors.New("it is handing its leadership over")
	// errInDoubt is the one refusal after which a request may still take effect.
	errInDoubt = errors.New("it lost its leadership with the command under way")
)
