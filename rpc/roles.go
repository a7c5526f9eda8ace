package rpc

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// This file holds every restriction on a caller with a client's certificate. Plaintext and
// in-process streams have no roles, and are unrestricted. The checks run on the task that
// receives from the stream.

var errNotNode = errors.New("a client's certificate cannot speak as a node; a node needs one from shardd certs node")

// fromClient reports whether a stream that NewServer accepted is held to a client's rights.
func fromClient(s Stream) bool {
	accepted, ok := s.(*grpcStream)
	return ok && accepted.fromClient
}

// nodeOnly reports whether only a node may send this Hello.
func (h Hello) nodeOnly() bool { return h.Purpose != ForCalls || h.From != kv.Address{} }

// refuseNodeOnly answers the calls that a client may not make, and returns the rest.
func refuseNodeOnly(calls []Call) []Call {
	allowed := calls[:0]
	for _, call := range calls {
		if call.Op.Info().NodeOnly {
			call.Reply(api.Response{Code: api.Refused, Body: fmt.Appendf(nil, "operation %d: %v", call.Op, errNotNode)})
		} else {
			allowed = append(allowed, call)
		}
	}
	return allowed
}
