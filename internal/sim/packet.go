package sim

import (
	"bytes"
	"slices"

	"github.com/shardd/shardd/rpc"
)

// packet is a message in flight, encoded or copied. It shares no bytes with its
// sender, or with any of its receivers.
type packet struct {
	data      []byte
	requests  rpc.RequestFrame
	responses rpc.ResponseFrame
}

func (n *network) pack(m rpc.Message) (p packet) {
	if !n.encodeAll {
		switch m := m.(type) {
		case *rpc.RequestFrame:
			p.requests = cloneRequests(m)
			for _, q := range p.requests.Requests {
				n.w.record(q.Key, q.Body)
			}
			return p
		case *rpc.ResponseFrame:
			p.responses = cloneResponses(m)
			for _, r := range p.responses.Responses {
				n.w.record(r.Body)
			}
			return p
		}
	}
	p.data = slices.Concat(rpc.Marshal(m))
	n.w.record(p.data)
	return p
}

func (p *packet) unpack(m rpc.Message) error {
	switch {
	case p.data != nil:
		return rpc.Unmarshal(bytes.Clone(p.data), m)
	case p.requests.Requests != nil:
		*m.(*rpc.RequestFrame) = cloneRequests(&p.requests)
	default:
		*m.(*rpc.ResponseFrame) = cloneResponses(&p.responses)
	}
	return nil
}

func cloneRequests(f *rpc.RequestFrame) rpc.RequestFrame {
	clone := *f
	clone.Requests = slices.Clone(f.Requests)
	for i, q := range f.Requests {
		clone.Requests[i].Key, clone.Requests[i].Body = bytes.Clone(q.Key), bytes.Clone(q.Body)
	}
	return clone
}

func cloneResponses(f *rpc.ResponseFrame) rpc.ResponseFrame {
	clone := *f
	clone.Responses = slices.Clone(f.Responses)
	for i, r := range f.Responses {
		clone.Responses[i].Body = bytes.Clone(r.Body)
	}
	return clone
}
