package rpc

import (
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// A frame's calls are packed as varints in its payload. Encoding a call with msgpack, by
// reflection, would cost as much as serving a cached read.

type frameHeader struct {
	Seq   uint64
	Calls int
	Asks  int
}

// minCallBytes is the least that a call takes in a frame.
const minCallBytes = 6

// callBytes is about the most that a call takes besides its key and body.
const callBytes = 32

func decodeCalls[T any](header, payload []byte, read func(*wire.Reader) T) (h frameHeader, calls []T, err error) {
	if err := wire.Unmarshal(header, &h); err != nil {
		return h, nil, err
	}
	if h.Asks < 0 || h.Asks > 2*MaxMessageBytes || h.Calls < 0 || h.Calls > min(maxFrameCalls, len(payload)/minCallBytes) {
		return h, nil, wire.ErrMalformed
	}
	r := wire.NewReader(payload)
	calls = make([]T, h.Calls)
	for i := range calls {
		calls[i] = read(r)
	}
	return h, calls, r.Err()
}

// RequestFrame is a batch of requests that were queued at the same time.
type RequestFrame struct {
	// Seq rises over a session. A node drops a frame unless its Seq is the highest so far, so it
	// sees a session's requests in order and at most once, even across reconnections.
	Seq      uint64
	Requests []api.Request
	// Asks is the credit, in bytes, that the client needs for its next frame. A frame that sets
	// it has no requests.
	Asks int
}

func (f *RequestFrame) encode() (header []byte, payload [][]byte) {
	size := 0
	for i := range f.Requests {
		size += len(f.Requests[i].Key) + copiedBytes(f.Requests[i].Body) + callBytes
	}
	p := payloadBuilder{tail: make([]byte, 0, size)}
	for i := range f.Requests {
		q := &f.Requests[i]
		b := wire.AppendUint(p.tail, q.Tag)
		b = append(b, byte(q.Op))
		b = wire.AppendUint(b, q.Range)
		b = wire.AppendUint(b, q.Generation)
		b = wire.AppendUint(b, q.Term)
		b = wire.AppendUint(b, q.ReadTS)
		b = wire.AppendBool(b, q.Witnessed)
		b = wire.AppendUint(b, q.Owner)
		b = wire.AppendBool(b, q.Ordered)
		p.tail = wire.AppendBytes(b, q.Key)
		p.appendBody(q.Body)
	}
	return wire.Marshal(&frameHeader{f.Seq, len(f.Requests), f.Asks}), p.finish()
}

func (f *RequestFrame) decode(header, payload []byte) error {
	h, requests, err := decodeCalls(header, payload, func(r *wire.Reader) api.Request {
		return api.Request{
			Tag:        r.Uint(),
			Op:         api.Op(r.Byte()),
			Range:      kv.RangeID(r.Uint()),
			Generation: kv.Generation(r.Uint()),
			Term:       kv.Term(r.Uint()),
			ReadTS:     kv.OracleTS(r.Uint()),
			Witnessed:  r.Bool(),
			Owner:      kv.LockOwner(r.Uint()),
			Ordered:    r.Bool(),
			Key:        r.Bytes(),
			Body:       r.Bytes(),
		}
	})
	*f = RequestFrame{h.Seq, requests, h.Asks}
	return err
}

// These result codes are the transport's own. A response that has one answers no call.
const (
	// codeWaiting is a heartbeat or, with a tag, has the reason for that call's delay in Body.
	codeWaiting api.Code = 253 + iota
	// codeCreditPending says that the node is alive, and cannot yet grant the credit asked for.
	codeCreditPending
	// codeCreditGranted lets the client send the frame that it has asked credit for.
	codeCreditGranted
)

// ResponseFrame is a batch of responses that were queued at the same time.
type ResponseFrame struct {
	Responses []api.Response
}

func (f *ResponseFrame) encode() (header []byte, payload [][]byte) {
	size := 0
	for i := range f.Responses {
		size += copiedBytes(f.Responses[i].Body) + callBytes
	}
	p := payloadBuilder{tail: make([]byte, 0, size)}
	for i := range f.Responses {
		r := &f.Responses[i]
		b := wire.AppendUint(p.tail, r.Tag)
		b = append(b, byte(r.Code))
		b = r.MaxWriteTS.Append(b)
		b = wire.AppendUint(b, r.Term)
		b = wire.AppendBool(b, r.Recent)
		b = wire.AppendBool(b, r.RecentAcrossRanges)
		p.tail = wire.AppendBool(b, r.Superseded)
		p.appendBody(r.Body)
	}
	return wire.Marshal(&frameHeader{Calls: len(f.Responses)}), p.finish()
}

func (f *ResponseFrame) decode(header, payload []byte) (err error) {
	_, f.Responses, err = decodeCalls(header, payload, func(r *wire.Reader) api.Response {
		return api.Response{
			Tag:                r.Uint(),
			Code:               api.Code(r.Byte()),
			MaxWriteTS:         kv.ReadTimestamp(r),
			Term:               kv.Term(r.Uint()),
			Recent:             r.Bool(),
			RecentAcrossRanges: r.Bool(),
			Superseded:         r.Bool(),
			Body:               r.Bytes(),
		}
	})
	return err
}

// frameLen returns how many of the first items go into one frame.
func frameLen[T any](items []T, size func(*T) int) int {
	bytes := 0
	for i := range items {
		if bytes >= api.FrameBytes || i == maxFrameCalls {
			return i
		}
		bytes += size(&items[i])
	}
	return len(items)
}
