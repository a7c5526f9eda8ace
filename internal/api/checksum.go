package api

import (
	"github.com/shardd/shardd/internal/base/kv"
)

// ChecksumStarted is the response of Checksum.
type ChecksumStarted struct {
	Desc  *kv.Descriptor
	Index kv.Index
}

// DigestRequest is the request of Digest.
type DigestRequest struct {
	Range kv.RangeID
	Index kv.Index
}

// DigestState says how far a replica is with a digest.
type DigestState uint8

// The states of a digest.
const (
	DigestDone    DigestState = iota
	DigestRunning             // the replica is reading its data
	DigestBehind              // it has yet to apply the Checksum
)

// DigestResponse is the response of Digest.
type DigestResponse struct {
	State  DigestState
	Digest ReplicaDigest
	// Damage, in place of a digest, is why the replica cannot read its data.
	Damage string
}

// ReplicaDigest is a SHA-256 of all that a replica held at an index.
type ReplicaDigest [32]byte
