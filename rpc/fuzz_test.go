package rpc

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/base/wire/wiretest"
)

// FuzzMessages checks that whatever decodes as a message survives another trip.
func FuzzMessages(f *testing.F) {
	seeds := []Message{
		&RequestFrame{Seq: 9, Requests: []api.Request{{Tag: 1, Op: api.OpGet, Range: 2, Key: []byte("key")}, {Body: []byte{0}}}},
		&ResponseFrame{[]api.Response{{Tag: 1, Code: api.Mismatch, Body: []byte("value")}, {Code: codeCreditGranted}}},
		&Record[Hello]{Hello{Protocol: Protocol, From: kv.Address{Node: 1, Addr: "a:1"}}},
		&Record[Acceptance]{Acceptance{Refusal: "no"}},
		&Record[api.SnapshotOffer]{api.SnapshotOffer{State: []byte("state")}},
		&Chunk{Payload: []byte("payload")},
	}
	for i, m := range seeds {
		f.Add(uint8(i), slices.Concat(Marshal(m)...))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		fresh := func() Message {
			return reflect.New(reflect.TypeOf(seeds[int(which)%len(seeds)]).Elem()).Interface().(Message)
		}
		var err error
		first, second := fresh(), fresh()
		wiretest.Frugal(t, data, func() { err = Unmarshal(data, first) })
		if err != nil {
			return
		}
		if err = Unmarshal(slices.Concat(Marshal(first)...), second); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v (%v)", first, second, err)
		}
	})
}

// body is one type of request or response.
type body struct {
	seed  []byte
	again func(data []byte) ([]byte, error) // decodes and encodes
}

func record[T any](seed T) body {
	return body{wire.Marshal(&seed), func(data []byte) ([]byte, error) {
		var v T
		err := wire.Unmarshal(data, &v)
		return wire.Marshal(&v), err
	}}
}

func packed[T interface{ Encode() []byte }](seed T, decode func([]byte) (T, error)) body {
	return body{seed.Encode(), func(data []byte) ([]byte, error) {
		v, err := decode(bytes.Clone(data))
		return v.Encode(), err
	}}
}

// FuzzBodies checks the same of the bodies that hold keys, lists or maps.
func FuzzBodies(f *testing.F) {
	span := kv.Span{Start: []byte("a"), End: []byte("b")}
	desc := &kv.Descriptor{ID: 2, Span: span, Members: kv.Members{{Replica: 1, Node: 1}}}
	roster := api.Roster{Cluster: 1, System: desc, Addresses: []kv.Address{{Node: 1, Addr: "a:1"}}, Fenced: []kv.NodeID{2}, Removed: []kv.NodeID{3}}
	bodies := []body{
		packed(api.ScanRequest{Span: span, Reverse: true, Limit: 3}, api.DecodeScanRequest),
		packed(api.Page{Pairs: []byte("\x02k\x02v"), Resume: []byte("l")}, api.DecodePage),
		packed(api.Validation{ReadTS: 1, Spans: kv.Spans{span}}, api.DecodeValidation),
		record(api.Hint{Reason: "moved", Routes: []api.Route{{Desc: desc}}, Addresses: roster.Addresses}),
		record(api.Description{Roster: roster}),
		record(api.Instructions{Roster: roster, Settings: map[string]string{"replicas": "3"}, Operators: []api.Operator{{Desc: desc, Nodes: []kv.NodeID{1}}}, Decommissioned: false, Slow: true}),
		record(api.NodeStatus{Replicas: []api.ReplicaStatus{{Route: api.Route{Desc: desc}, Lagging: []kv.NodeID{1}}}}),
		record(api.Cluster{Nodes: []api.NodeOverview{{}}}),
		record(api.UnsafeRecoverRequest{Roster: roster, Source: desc, Spans: kv.Spans{span}, Nodes: []kv.NodeRecord{{}}}),
		record(api.Observation{Events: []api.Event{{Kind: api.EventSplit, To: []kv.NodeID{1}}}}),
		record([]*kv.Descriptor{desc}),
		record(api.ClaimRequest{Spans: kv.Spans{span}.Append(nil)}),
		record(api.LowerRequest{Barrier: api.Barrier{Span: span}}),
		record(api.ReplicaDigest{}),
	}
	for i, b := range bodies {
		f.Add(uint8(i), b.seed)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		var (
			again = bodies[int(which)%len(bodies)].again
			first []byte
			err   error
		)
		wiretest.Frugal(t, data, func() { first, err = again(data) })
		if err != nil {
			return
		}
		if second, err := again(first); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%x came back as %x (%v)", first, second, err)
		}
	})
}

func TestDeepNestingIsMalformed(t *testing.T) {
	nested := append([]byte{0x92, 0}, bytes.Repeat([]byte{0x91}, MaxMessageBytes)...) // in a field that is skipped
	if err := wire.Unmarshal(append(nested, 0), new(api.TransferRequest)); err == nil {
		t.Error("it decodes")
	}
}
