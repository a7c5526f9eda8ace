package api

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// GetStale reads a key from whichever of the node's replicas holds it, leader or not, and answers
// with a StaleValue.
var GetStale = newMethod[StaleRequest, Packed](169, OpInfo{Name: "GetStale", Scope: ScopeNode})

// StaleRequest is the request of GetStale.
type StaleRequest struct {
	Key []byte
	// Generation is that of the caller's route for the key, or zero.
	Generation kv.Generation
}

// StaleValue is the response of GetStale.
type StaleValue struct {
	Value []byte // nil if the key is absent
	// Hint is a Hint in msgpack, if the node has a later route than the caller.
	Hint []byte
}

// Encode returns v as a response's body.
func (v StaleValue) Encode() Packed {
	return wire.AppendBytes(wire.AppendBytes(make([]byte, 0, len(v.Value)+len(v.Hint)+16), v.Value), v.Hint)
}

// DecodeStaleValue undoes Encode. The result aliases body.
func DecodeStaleValue(body Packed) (StaleValue, error) {
	r := wire.NewReader(body)
	v := StaleValue{Value: r.Bytes(), Hint: r.Bytes()}
	return v, r.Err()
}
