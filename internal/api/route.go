package api

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// Route is what a replica knows of its range.
type Route struct {
	Desc *kv.Descriptor
	// Leader leads in Term. Both are zero if no leader is known.
	Leader     kv.NodeID
	Term       kv.Term
	MaxWriteTS kv.Timestamp
}

// Hint says why a request was not served, and where to try instead.
type Hint struct {
	Reason    string
	Routes    []Route
	Addresses []kv.Address
}

func (h *Hint) Error() string { return h.Reason }

// Response returns a response that carries the hint.
func (h *Hint) Response(code Code) Response { return Response{Code: code, Body: wire.Marshal(h)} }

// LookupRequest asks for the route of Key, or of the keys just before it, and for
// some of the routes that follow.
type LookupRequest struct {
	Key    []byte
	Before bool
}
